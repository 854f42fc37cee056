"""Audit any function by guessing which of many canaries it was given, in one run or several.

Each canary has a fair coin of its own, and one coin changes one record of one run. Independent
runs are therefore together as private in the coins as one run is, and their guesses are pooled.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

from hushfit._utils import validation
from hushfit._utils.arrays import Flags, Floats
from hushfit.audit._bounds import checked_risk, epsilon_from_guesses
from hushfit.audit._result import Audit, curve_of
from hushfit.audit._runs import Progress, Runner
from hushfit.exceptions import InputError

CanaryRelease = Callable[[Flags], ArrayLike]

# Standard errors by which the pilot's accuracy is marked down, since one of its many options is
# lucky by chance (Agresti and Coull 1998).
_PILOT_DOUBT = 3.0


class Claim(NamedTuple):
    epsilon: float
    delta: float
    confidence: float

    @classmethod
    def checked(cls, epsilon: object, delta: object, confidence: float) -> "Claim":
        checked_risk(confidence)
        budget = validation.non_negative("epsilon", epsilon), validation.fraction("delta", delta)
        return cls(*budget, float(confidence))


class Trials(NamedTuple):
    """The coin and the score of each canary, one row for each run."""

    coins: Flags
    scores: Floats

    @classmethod
    def of(
        cls, release: CanaryRelease, runs: int, canaries: int, rng: np.random.Generator, by: Runner
    ) -> "Trials":
        coins = rng.integers(2, size=(runs, canaries), dtype=np.bool_)
        scores = by.scores(release, (row.copy() for row in coins))
        if scores.shape != coins.shape:
            raise InputError(f"the audited function must return {canaries:,} scores, one a canary")
        known = scores[np.isfinite(scores)]
        return cls(coins, np.nan_to_num(scores, nan=np.median(known) if known.size else 0.0))

    def ranked(self, sign: int) -> Flags:
        """The coins from the lowest score to the highest. Ties go by place, never by coin."""
        return self.coins.ravel()[np.argsort(sign * self.scores.ravel(), kind="stable")]


class Guessing(NamedTuple):
    """Guess "absent" for the `low` lowest of `sign * scores`, "present" for the `high` highest."""

    sign: int
    low: int
    high: int


def audit_canaries(
    release: CanaryRelease,
    canaries: int,
    *,
    epsilon: float,
    delta: float = 0.0,
    runs: int = 1,
    guesses: int | None = None,
    confidence: float = 0.95,
    random_state: int | None = None,
    progress: Progress | None = None,
) -> Audit:
    """Test the claim that a function is (epsilon, delta)-DP, in as little as one run.

    Parameters
    ----------
    release
        `release(included)` fits on a table that holds canary i where `included[i]` (under replace,
        its second version), and returns a score for each canary. The scores must come from the
        fit's output alone, and every call must draw fresh noise.
    canaries
        The number of canaries in each run.
    epsilon, delta
        The claim.
    runs
        The runs that are counted.
    guesses
        The highest scores are guessed to be included, and as many of the lowest not to be. By
        default, separate runs choose how many.
    confidence
        With delta above 0, a level much over 0.99 weakens the bound sharply.
    random_state
        The seed of the coins that include the canaries.
    progress
        A function of the runs done and the runs in all.

    Examples
    --------
    >>> import numpy as np
    >>> from hushfit.audit import audit_canaries
    >>> rng = np.random.default_rng(0)
    >>> def histogram(included):
    ...     return included + rng.laplace(size=included.size)
    >>> audit_canaries(histogram, 10_000, epsilon=2, guesses=2_000).refuted
    False
    """
    claim = Claim.checked(epsilon, delta, confidence)
    canaries, runs = validation.whole("canaries", canaries), validation.whole("runs", runs)
    if guesses is not None and validation.whole("guesses", guesses) > canaries * runs:
        raise InputError(f"guesses cannot exceed canaries times runs ({canaries * runs:,})")
    rng = generator_of(random_state)
    pilot_runs = pilot_runs_for(runs) if guesses is None else 0
    runner = Runner(pilot_runs + runs, progress)
    if guesses is None:
        pilot = Trials.of(release, pilot_runs, canaries, rng, runner)
        guessing = best_guessing(pilot, runs * canaries, claim)
    else:
        guessing = Guessing(1, guesses // 2, guesses - guesses // 2)
    return judge(Trials.of(release, runs, canaries, rng, runner), guessing, claim, pilot_runs)


def generator_of(random_state: int | None) -> np.random.Generator:
    seed = None if random_state is None else validation.whole("random_state", random_state, least=0)
    return np.random.default_rng(seed)


def pilot_runs_for(runs: int) -> int:
    return -(-runs // 4)


def best_guessing(pilot: Trials, counted: int, claim: Claim) -> Guessing:
    """The guesses that promise the highest bound from `counted` new trials. Any would be valid."""
    size, risk = pilot.coins.size, 1 - claim.confidence
    counts = np.union1d([0], np.geomspace(1, size, 80).astype(int))
    low, high = np.meshgrid(counts, counts)
    allowed = (low + high > 0) & (low + high <= size)
    low, high = low[allowed], high[allowed]
    guesses = (low + high) * counted / size
    options = []
    for sign in (1, -1):
        present = np.concatenate([[0], np.cumsum(pilot.ranked(sign))])
        right = low - present[low] + present[-1] - present[size - high]
        accuracy = (right + _PILOT_DOUBT**2 / 2) / (low + high + _PILOT_DOUBT**2)
        variance = accuracy * (1 - accuracy)
        # Roughly what `epsilon_from_guesses` takes off for chance, and for delta.
        margin = np.hypot(
            ndtri(risk) * np.sqrt(variance * guesses), 2 * counted * claim.delta / risk
        )
        merits = accuracy - margin / guesses - _PILOT_DOUBT * np.sqrt(variance / (low + high))
        best = merits.argmax()
        chosen = (int(count[best]) * counted // size for count in (low, high))
        options.append((merits[best], Guessing(sign, *chosen)))
    return max(options)[1]


def judge(trials: Trials, guessing: Guessing, claim: Claim, pilot_runs: int) -> Audit:
    sign, low, high = guessing
    coins, scores = trials.ranked(sign), sign * trials.scores
    right = low - int(coins[:low].sum()) + int(coins[coins.size - high :].sum())
    bound = epsilon_from_guesses(
        right, low + high, canaries=coins.size, delta=claim.delta, confidence=claim.confidence
    )
    return Audit(
        epsilon_lower_bound=bound,
        **claim._asdict(),
        runs=trials.coins.shape[0],
        pilot_runs=pilot_runs,
        canaries=trials.coins.shape[1],
        guesses=low + high,
        right=right,
        curve=curve_of(scores[~trials.coins], scores[trials.coins]),
    )
