"""The rules that keep the releases of one stage within its part of the budget.

Guarded by tests/core/test_filters.py.
"""

import collections
import contextlib
import dataclasses
import functools
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from typing import ClassVar, Literal

from hushfit._core.mechanisms.additive import AdditiveNoise, GaussianNoise, LaplaceNoise
from hushfit._ledger.records import NAMING_SHARE
from hushfit._utils.validation import Neighbors
from hushfit.accounting import (
    Accountant,
    ApproximateDP,
    BoundedRange,
    Composed,
    DiscreteLaplace,
    Event,
    FixedSizeSampled,
    Gaussian,
    GaussianDP,
    Laplace,
    PoissonSampled,
    PureDP,
    PureObjectivePerturbation,
    Repeated,
    gaussian_mu,
)
from hushfit.accounting._renyi_filter import cost_at, epsilon_at, filter_order
from hushfit.accounting._tally import leaves
from hushfit.exceptions import InputError

# Shares are handed out a hair short, so that rounding cannot carry their sum over the whole.
_SHORT = 1 - 1e-8
_WHOLE = 1 - 1e-9


class Overspent(AssertionError):
    """A solver asked for more than its stage holds. That is a bug, and nothing was released."""


class StageBudget(ABC):
    rule: ClassVar[Literal["gaussian", "renyi", "pure", "planned"]]
    stops = 1  # the sizes at which it may end, each at its delta; see `FitBudget.handed_over`

    def __init__(self, epsilon: float, delta: float, neighbors: Neighbors) -> None:
        self.epsilon = epsilon
        self.delta = delta
        self.neighbors = neighbors
        self._kappa = 2 if neighbors == "replace" else 1

    @abstractmethod
    def admit(self, event: Event) -> None:
        """Count the event, or raise `Overspent` and change nothing."""


class Filter(StageBudget):
    """A stage whose releases may each be sized after the last. They are sized in shares of one."""

    spent = 0.0
    _held_back = 0.0

    @property
    def left(self) -> float:
        return max(0.0, 1 - self._held_back - self.spent / _SHORT)

    @contextlib.contextmanager
    def limited_to(self, part: float) -> Iterator[None]:
        """For a while, offer only this part of what is `left`. What is admitted does not change."""
        before = self._held_back
        self._held_back += (1 - part) * self.left
        try:
            yield
        finally:
            self._held_back = before

    @property
    def threshold_delta(self) -> float:
        """The delta that is left for naming levels."""
        return 0.0

    @abstractmethod
    def noise(self, share: float) -> AdditiveNoise: ...

    @abstractmethod
    def share_for(self, deviation: float, contributions: float = 1) -> float:
        """The share that gives this noise to a row that adds one to each of that many counts."""

    @abstractmethod
    def _fraction(self, share: float) -> "Filter":
        """An unspent filter that admits this share of what this one does, and no extra delta."""

    def shared_out(self, groups: int, groups_per_unit: int) -> list["Filter"]:
        """Spend all that is left on a filter for each group. `_core/groups.py` has the proof."""
        share = self.left * _SHORT
        self._spend(share)
        return [self._fraction(share / groups_per_unit) for _ in range(groups)]

    def _spend(self, share: float) -> None:
        if not self.spent + share <= _WHOLE:
            raise Overspent("a release would exceed the budget of its stage")
        self.spent += share


class GaussianNoiseFilter(Filter):
    """A filter that offers Gaussian noise, of `mu` in all, and an `extra_delta` to name levels."""

    mu: float

    def __init__(
        self, epsilon: float, delta: float, neighbors: Neighbors, extra_delta: float
    ) -> None:
        super().__init__(epsilon, delta, neighbors)
        self.extra_delta = extra_delta
        self._delta_spent = 0.0

    @property
    def threshold_delta(self) -> float:
        return max(0.0, self.extra_delta * _SHORT - self._delta_spent)

    def noise(self, share: float) -> GaussianNoise:
        return GaussianNoise(self.mu * math.sqrt(share * _SHORT))

    def share_for(self, deviation: float, contributions: float = 1) -> float:
        return self._kappa * contributions / (deviation * self.mu) ** 2

    @abstractmethod
    def _cost(self, event: Event) -> tuple[float, float]:
        """Its share, and its extra delta."""

    def admit(self, event: Event) -> None:
        share, delta = self._cost(event)
        if not self._delta_spent + delta <= self.extra_delta * _WHOLE:
            raise Overspent("a release would exceed the delta of its stage")
        self._spend(share)
        self._delta_spent += delta


class GaussianFilter(GaussianNoiseFilter):
    """Claim: if the mu^2 of the releases never add up to more than `mu`^2, and their extra deltas
    to more than `extra_delta`, the stage is mu-GDP composed with (0, extra_delta)-DP, however
    adaptively each was chosen (Smith and Thakurta 2022; Koskela, Tobaben, Honkela 2023).
    """

    rule = "gaussian"

    def __init__(
        self, epsilon: float, delta: float, neighbors: Neighbors, extra_delta: float = 0.0
    ) -> None:
        super().__init__(epsilon, delta, neighbors, extra_delta)
        self.mu = gaussian_mu(epsilon, delta - extra_delta)

    def limit_extra_delta(self, limit: float) -> None:
        """Before any release. `mu` stays, so the stage costs less than its epsilon and delta."""
        self.extra_delta = min(self.extra_delta, limit)

    def _fraction(self, share: float) -> "GaussianFilter":
        part = GaussianFilter(self.epsilon, self.delta, self.neighbors)
        part.mu = self.mu * math.sqrt(share)
        return part

    def _cost(self, event: Event) -> tuple[float, float]:
        match event:
            case Gaussian():
                return (self._kappa / event.noise_multiplier / self.mu) ** 2, 0.0
            case GaussianDP():
                return (event.mu / self.mu) ** 2, 0.0
            case ApproximateDP(epsilon=0):
                return 0.0, event.delta
            case Composed():
                costs = [self._cost(part) for part in event.events]
                return sum(share for share, _ in costs), sum(delta for _, delta in costs)
            case Repeated():
                share, delta = self._cost(event.event)
                return share * event.count, delta * event.count
        raise Overspent(f"{type(event).__name__} has no place in a Gaussian stage")


class RenyiFilter(GaussianNoiseFilter):
    """Takes any release, at a price: Gaussian noise is about 7% larger than in a `GaussianFilter`.

    Claim: if the releases' Renyi divergences of one `order`, which is fixed beforehand, never add
    up to more than `divergence`, that bounds the stage's, however adaptively each was chosen
    (Feldman and Zrnic 2021). A release with an extra delta reveals everything with that
    probability, alike for both tables. The argument holds for the measures that leave those
    outcomes out, and so does the conversion to epsilon, which is pointwise (Canonne, Kamath,
    Steinke 2020). What is left out is `extra_delta` at most. The stage is not `mu`-GDP.
    Guarded by tests/core/test_renyi_filter.py.
    """

    rule = "renyi"

    def __init__(
        self, epsilon: float, delta: float, neighbors: Neighbors, extra_delta: float = 0.0
    ) -> None:
        super().__init__(epsilon, delta, neighbors, extra_delta)
        self.order = filter_order(epsilon, delta)
        self.divergence = epsilon - epsilon_at(self.order, 0.0, delta - extra_delta)
        if not self.divergence > 0:
            raise InputError("epsilon is too small for this solver at this delta; raise either")
        self.mu = math.sqrt(2 * self.divergence / self.order)

    def _fraction(self, share: float) -> Filter:
        raise Overspent("a Renyi stage is not shared out among groups")

    def _cost(self, event: Event) -> tuple[float, float]:
        divergence, failure = cost_at(self.order, event, self.neighbors)
        return divergence / self.divergence, failure


class PureFilter(Filter):
    """Claim: pure epsilons add, however adaptively each was chosen (Rogers, Roth, Ullman, Vadhan
    2016). A sampled event counts at its amplified epsilon, so its sample must be fresh and secret.
    """

    rule = "pure"

    def __init__(self, epsilon: float, neighbors: Neighbors) -> None:
        super().__init__(epsilon, 0.0, neighbors)

    def noise(self, share: float) -> LaplaceNoise:
        return LaplaceNoise(self.epsilon * share * _SHORT)

    def share_for(self, deviation: float, contributions: float = 1) -> float:
        return math.sqrt(2) * self._kappa * contributions / (deviation * self.epsilon)

    def _fraction(self, share: float) -> "PureFilter":
        return PureFilter(self.epsilon * share, self.neighbors)

    def _cost(self, event: Event) -> float:
        match event:
            case DiscreteLaplace() | Laplace():
                return self._kappa / event.noise_multiplier
            case PureDP() | BoundedRange():
                return event.epsilon
            case PoissonSampled() | FixedSizeSampled() | PureObjectivePerturbation():
                return _pure_epsilon(event, self.neighbors)
            case Composed():
                return sum(map(self._cost, event.events))
            case Repeated():
                return self._cost(event.event) * event.count
        raise Overspent(f"{type(event).__name__} has no place in a pure stage")

    def admit(self, event: Event) -> None:
        self._spend(self._cost(event) / self.epsilon)


@functools.lru_cache(maxsize=16)
def _pure_epsilon(event: Event, neighbors: Neighbors) -> float:
    return Accountant(neighbors).add(event).epsilon(0.0)


class Planned(StageBudget):
    """A stage that is priced whole before its first release, by the best bound that is known.

    Such bounds do not hold when a release is sized after an earlier one of the same stage, so the
    plan is set once. It may depend on earlier stages, because stages add up.

    Claim: no leaf event runs more often than planned. Their order may follow the answers, since
    composition bounds hold for interleaved mechanisms too (Lyu 2022; Vadhan and Zhang 2023).
    """

    rule = "planned"

    _remaining: collections.Counter[Event] | None = None

    def plan(self, counts: Mapping[Event, int]) -> None:
        if self._remaining is not None:
            raise Overspent("a stage is planned once")
        whole = Composed(tuple(Repeated(event, count) for event, count in counts.items()))
        if not Accountant(self.neighbors).add(whole).epsilon(self.delta) <= self.epsilon:
            raise Overspent("the plan exceeds the budget of its stage")
        self._remaining = leaves(whole, self.neighbors)

    def admit(self, event: Event) -> None:
        parts = leaves(event, self.neighbors)
        if self._remaining is None or not parts <= self._remaining:
            raise Overspent("a release is not in the plan of its stage")
        self._remaining -= parts


@dataclasses.dataclass(frozen=True)
class FitBudget:
    """A guarantee, and its split into stages."""

    epsilon: float
    delta: float
    stages: Sequence[StageBudget]

    def __post_init__(self) -> None:
        if (
            math.fsum(stage.epsilon for stage in self.stages) > self.epsilon
            or math.fsum(stage.delta * stage.stops for stage in self.stages) > self.delta
            or len({stage.neighbors for stage in self.stages}) != 1
        ):
            raise Overspent("the stages do not add up to the budget")

    def as_one_stage(self) -> "FitBudget":
        """All of it for the last stage, which is planned unless it was pure."""
        return FitBudget(self.epsilon, self.delta, [self._last_stage(self.epsilon, self.delta)])

    def handed_over(self) -> "FitBudget":
        """End the first of two stages at the least of its `stops` epsilons that covers what it has
        spent, and give the rest of epsilon to the last stage.

        Claim: the whole is (epsilon, delta)-DP, although the split follows the answers, since delta
        covers the last stage's d2 and `stops` times the first one's d1. Let A_j be the first
        stage's outcomes that end it at e_j. Cut off before it passes the mu of e_j, that stage is
        (e_j, d1)-DP by its filter, and unchanged on A_j. After an outcome o in A_j, the last stage
        has P(S | o) <= g(o) + d2, for g = min(1, exp(epsilon - e_j) Q(S | o)). The mean of g on A_j
        under P is at most exp(e_j) times that under Q, plus d1. Summed over j, that gives
        P(S) <= exp(epsilon) Q(S) + stops d1 + d2. Guarded by tests/core/test_handing_over.py.
        """
        first, last = self.stages
        if not isinstance(first, GaussianFilter):
            return self
        for stop in range(1, first.stops + 1):
            epsilon = first.epsilon * (stop / first.stops)
            ended = GaussianFilter(epsilon, first.delta, first.neighbors, first.extra_delta)
            if first.spent * first.mu**2 <= _WHOLE * ended.mu**2:
                break
        ended.stops = first.stops
        rest = self._last_stage(math.nextafter(self.epsilon - epsilon, 0.0), last.delta)
        return FitBudget(self.epsilon, self.delta, [ended, rest])

    def _last_stage(self, epsilon: float, delta: float) -> StageBudget:
        last = self.stages[-1]
        if isinstance(last, PureFilter):
            return PureFilter(epsilon, last.neighbors)
        return Planned(epsilon, delta, last.neighbors)


def filter_for(epsilon: float, delta: float, neighbors: Neighbors, names_levels: bool) -> Filter:
    if delta == 0:
        return PureFilter(epsilon, neighbors)
    return GaussianFilter(epsilon, delta, neighbors, delta * NAMING_SHARE if names_levels else 0.0)
