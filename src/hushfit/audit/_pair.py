"""Audit any function by telling two neighbouring tables apart in many runs."""

import itertools
from collections.abc import Callable
from typing import TypeVar

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.audit._bounds import checked_risk, epsilon_from_rates, highest_rate, mu_from_rates
from hushfit.audit._result import Audit, curve_of, errors_at
from hushfit.audit._runs import Progress, Runner
from hushfit.exceptions import InputError

Data = TypeVar("Data")

# Among many thresholds one is lucky by chance, so the pilot judges each of them strictly.
_PILOT_RISK = 1e-3
_LARGEST = 1e100


def audit_pair(
    release: Callable[[Data], ArrayLike],
    table: Data,
    neighbor: Data,
    *,
    epsilon: float,
    delta: float = 0.0,
    runs: int = 10_000,
    confidence: float = 0.95,
    progress: Progress | None = None,
) -> Audit:
    """Test the claim that a function is (epsilon, delta)-DP on one pair of tables.

    Clopper-Pearson intervals bound the errors of a test that separate runs have chosen.

    Parameters
    ----------
    release
        A function of a table that returns a number or an array. Every call must draw fresh noise.
    table, neighbor
        Neighbours in the claimed relation.
    epsilon, delta
        The claim.
    runs
        The calls on each table that are counted. Half as many again choose the test.
    confidence
        The confidence level of the bound.
    progress
        A function of the runs done and the runs in all.

    Examples
    --------
    >>> import numpy as np
    >>> from hushfit.audit import audit_pair
    >>> rng = np.random.default_rng(0)
    >>> def count_with_half_the_noise(table):
    ...     return len(table) + rng.laplace(scale=0.5)
    >>> audit_pair(count_with_half_the_noise, [1, 2], [1, 2, 3], epsilon=1).refuted
    True
    """
    epsilon, delta = (
        validation.non_negative("epsilon", epsilon),
        validation.fraction("delta", delta),
    )
    runs, risk = validation.whole("runs", runs), checked_risk(confidence)
    pilot_runs = max(2, runs // 2)
    runner = Runner(2 * (pilot_runs + runs), progress)

    def sample(count: int) -> tuple[Floats, Floats]:
        tables = itertools.chain.from_iterable(itertools.repeat((table, neighbor), count))
        scores = np.nan_to_num(runner.scores(release, tables), nan=-_LARGEST)
        scores = np.clip(scores, -_LARGEST, _LARGEST)
        return scores[::2], scores[1::2]

    direction, threshold = _best_test(*sample(pilot_runs), delta)
    counted = sample(runs)
    if counted[0].shape[1] != direction.size:
        raise InputError("the audited function must return as many numbers in every run")
    absent, present = (scores @ direction for scores in counted)
    errors = np.concatenate(errors_at(np.array([threshold]), absent, present))
    alarms, misses = highest_rate(errors, runs, risk)
    return Audit(
        epsilon_lower_bound=float(epsilon_from_rates(alarms, misses, delta)),
        mu_lower_bound=mu_from_rates(alarms, misses),
        epsilon=epsilon,
        delta=delta,
        confidence=confidence,
        runs=2 * runs,
        pilot_runs=2 * pilot_runs,
        canaries=1,
        guesses=2 * runs,
        right=2 * runs - int(errors.sum()),
        curve=curve_of(absent, present),
    )


def _best_test(absent: Floats, present: Floats, delta: float) -> tuple[Floats, float]:
    """Weights for the released numbers, and the threshold above which to guess the neighbour."""
    tests = []
    for direction in _directions(absent, present):
        scores = absent @ direction, present @ direction
        seen = np.unique(np.concatenate(scores))
        # Midway, so that two laws that do not overlap are told apart in later runs too.
        thresholds = np.append(seen[:-1] / 2 + seen[1:] / 2, seen[-1])
        rates = highest_rate(np.arange(len(absent) + 1), len(absent), _PILOT_RISK)
        alarms, misses = (rates[count.astype(int)] for count in errors_at(thresholds, *scores))
        merits = epsilon_from_rates(alarms, misses, delta) - 1e-6 * (alarms + misses)
        tests.append((merits.max(), direction, float(thresholds[merits.argmax()])))
    return max(tests, key=lambda test: test[0])[1:]


def _directions(absent: Floats, present: Floats) -> tuple[Floats, Floats]:
    """The linear discriminant, which also cancels noise that several numbers share."""
    if absent.shape[1] == 1:
        return np.ones(1), -np.ones(1)
    shift = present.mean(axis=0) - absent.mean(axis=0)
    centred = np.concatenate([absent - absent.mean(axis=0), present - present.mean(axis=0)])
    sizes = np.maximum(np.hypot(centred.std(axis=0), shift), 1 / _LARGEST)
    _, spreads, axes = np.linalg.svd(centred / sizes / np.sqrt(len(centred)), full_matrices=False)
    direction = axes.T @ (axes @ (shift / sizes) / (spreads**2 + 1e-9)) / sizes
    return direction, -direction
