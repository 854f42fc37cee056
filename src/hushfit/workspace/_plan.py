"""How a workspace spends its budget. It follows from the arguments and from releases alone."""

import collections
import dataclasses
import functools
import math
from collections.abc import Sequence

from hushfit._core.filters import Filter, GaussianFilter
from hushfit._core.mechanisms.additive import AdditiveNoise, GaussianNoise, LaplaceNoise
from hushfit._receipt.multi_answer import MU_PER_EPSILON
from hushfit._schema.domain import Axis
from hushfit._utils.validation import Neighbors
from hushfit.accounting import Composed, Event, PureDP, Repeated, calibrate
from hushfit.exceptions import InputError

MOST_UPDATES = 10_000
PAIRS_OF_A_PROBLEM = 10  # of one with five columns

# The factored method's shares of the budget. Pairs of columns get all that these leave.
BINNING_SHARE = 0.25  # at most
CENSUS_SHARE = 0.005
CHECKING_SHARE = 0.15
# A pair with a learned number claims less for its counts, which then give only the shape. The
# moments of the numbers claim a multiple of what all such pairs do.
NUMBERS_CLAIM = 0.3
MOMENTS_CLAIM = 1.5

_MEASURING = 0.5  # the strength of a measurement, beside that of a run of comparisons
_COUNTING = 0.02  # the census's share of the budget
_LEAST_EPSILON = 1e-7  # of one step; below it the noise is too wide to draw
_SIGNAL_PER_UPDATE = 400  # rows, in standard errors of a count made with all the checks' budget
_RISK = 0.05


def default_updates(axes: Sequence[Axis], problems: int) -> int:
    """About as many as it takes to learn how the columns go together in pairs."""
    freedom = sum(math.log2(len(axis.levels)) for axis in axes)
    return min(math.ceil(freedom**2 / 4) + 8, 2 * problems + 1)


@dataclasses.dataclass(frozen=True)
class WorkspacePlan:
    """Each of `updates` runs of comparisons is `run_epsilon`-DP, and may end in a measurement."""

    problems: int
    updates: int
    run_epsilon: float
    pure: bool
    kappa: int

    def _noise(self, strength: float) -> AdditiveNoise:
        return LaplaceNoise(strength) if self.pure else GaussianNoise(strength)

    @property
    def measuring(self) -> AdditiveNoise:
        return self._noise(_MEASURING * self.run_epsilon)

    @property
    def counting(self) -> AdditiveNoise:
        share = _COUNTING * self.updates
        return self._noise(self.run_epsilon * (share if self.pure else math.sqrt(share)))

    @property
    def share_of_comparisons(self) -> float:
        """In the cost to a filter of one run and its measurement."""
        if self.pure:
            return 1 / (1 + _MEASURING)
        return MU_PER_EPSILON**2 / (MU_PER_EPSILON**2 + _MEASURING**2)

    def events(self) -> collections.Counter[Event]:
        events = collections.Counter[Event]({PureDP(self.run_epsilon): self.updates})
        events[self.counting._step_event(self.kappa)] += 1
        events[self.measuring._step_event(self.kappa)] += self.updates
        return events

    @property
    def _comparison_noise(self) -> float:
        return 4 * self.kappa / self.run_epsilon

    def level(self, weights: int) -> float:
        """The length, in rows, from which a summed error is worth an update.

        It is high enough that noise alone spends few updates, and that a measurement can help.
        """
        chance = self._comparison_noise * (2.5 + math.log1p(self.problems / self.updates))
        spread = math.sqrt(2 * weights) if self.pure else 1.0
        measured = self.kappa * spread * math.sqrt(weights) / (_MEASURING * self.run_epsilon)
        return max(chance, 2 * measured)

    def thrift(self, left: int) -> float:
        """The factor on the level, which saves the last updates for the worst errors."""
        return float(max(1.0, self.updates / (3 * left)) ** 1.5)

    def margin(self, number: int) -> float:
        """By how many rows the noise may have hidden an error in answer `number`, counted from one.

        A Laplace tail is at most exp(-t / scale) / 2, and these add up to under the risk: half of
        it over the offsets, a quarter over the planned problems, and a quarter over later ones.
        """
        later = max(1.0, number / self.problems) ** 2
        fresh = math.log(2 * self.problems * later / _RISK)
        return self._comparison_noise * (fresh + math.log(self.updates / _RISK) / 2)


def refuse_too_many_updates(updates: int, epsilon: float) -> None:
    if updates > MOST_UPDATES:
        raise InputError(f"updates must be at most {MOST_UPDATES:,}, not {updates:,}")
    if epsilon / updates < _LEAST_EPSILON:
        raise InputError("epsilon is too small for its noise to be drawn; raise it")


def plan_within(budget: Filter, problems: int, updates: int | None, rows: float) -> WorkspacePlan:
    """The factored method's checks. With more rows they can see smaller faults of the model, so
    by default more updates are paid for.
    """
    share, pure = CHECKING_SHARE * (1 - 1e-6), budget.rule == "pure"
    strength = (
        budget.mu * share**0.5 if isinstance(budget, GaussianFilter) else budget.epsilon * share
    )
    if updates is None:
        wanted = rows * strength / _SIGNAL_PER_UPDATE
        updates = max(4, min(round(wanted**0.5 if pure else wanted), 2 * problems, MOST_UPDATES))
    cost = updates * (1 + _MEASURING)
    if not pure:
        cost = math.sqrt(updates) * math.hypot(MU_PER_EPSILON, _MEASURING)
    kappa = 2 if budget.neighbors == "replace" else 1
    return WorkspacePlan(problems, updates, strength / cost, pure, kappa)


@functools.lru_cache(maxsize=32)
def plan_for(
    problems: int, updates: int, epsilon: float, delta: float, neighbors: Neighbors
) -> WorkspacePlan:
    def at(noise: float) -> WorkspacePlan:
        run_epsilon = 1 / (noise * (math.sqrt(updates) if delta else updates))
        return WorkspacePlan(
            problems, updates, run_epsilon, delta == 0, 2 if neighbors == "replace" else 1
        )

    def whole(noise: float) -> Event:
        return Composed(tuple(Repeated(*entry) for entry in at(noise).events().items()))

    refuse_too_many_updates(updates, epsilon)
    return at(calibrate(whole, epsilon=epsilon, delta=delta, neighbors=neighbors))
