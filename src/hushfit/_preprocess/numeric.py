"""Learn the distributions of numbers, dates and booleans, at any magnitude.

A first release counts each column by order of magnitude. Later ones split the bins that leave its
spread in doubt, and count all its bins again, so that a tail that was once seen is never lost.
Where nearly all rows hold one value, the others are counted again by their distance from it.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import BinCounts, Magnitudes
from hushfit._core.queries.histograms import MISSING_BIN, ONE_BIN
from hushfit._preprocess.distribution import Distribution, Split, just_below
from hushfit._preprocess.magnitudes import distribution_of, share_one_unit
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import Boolean, Numeric, NumericColumn
from hushfit._schema.layout import ParseOptions, reading_of

_MOST_ROUNDS = 16  # eight pieces a round reach the precision of a float in fewer
TRUTH_EDGES = [just_below(0.0), 0.0, just_below(1.0), 1.0]


@dataclasses.dataclass
class Average:
    """The inverse-variance average of some releases of the same counts."""

    value: Any = 0.0
    std_error: float = math.inf

    def add(self, value: Any, noise_std: float) -> None:
        weight = 1 / (1 + (noise_std / self.std_error) ** 2)
        self.value = self.value + (value - self.value) * weight
        self.std_error = noise_std * math.sqrt(weight)

    def above(self, std_errors: float) -> float:
        """The count if it is so far above zero, or else zero."""
        return float(self.value) if self.value > std_errors * self.std_error else 0.0

    @property
    def is_counted(self) -> bool:
        return self.std_error < math.inf


def bounds_of(column: NumericColumn) -> tuple[float, float]:
    """Infinite where there is none."""
    if isinstance(column, Boolean):
        return 0.0, 1.0
    lower: Any = -math.inf if column.lower is None else column.lower
    upper: Any = math.inf if column.upper is None else column.upper
    return lower, upper


@dataclasses.dataclass(eq=False)
class Estimate:
    """What is known so far of one column or, if `pooled`, of several that are counted together."""

    readings: Sequence[ParseOptions]
    declared: NumericColumn
    pooled: bool = False
    distribution: Distribution | None = None
    magnitudes: Average = dataclasses.field(default_factory=Average)
    empty: Average = dataclasses.field(default_factory=Average)  # the cells with no number
    overflows: bool = False  # whether the last release saw rows beyond all the known bins

    @property
    def is_bounded(self) -> bool:
        return all(map(math.isfinite, bounds_of(self.declared)))

    @property
    def needs_moments(self) -> bool:
        return self.declared.mean is None or getattr(self.declared, "spread", 1.0) is None

    def adopt(self, found: Distribution | None) -> None:
        self.distribution = found and found.clamped(*bounds_of(self.declared))


def learn_target(allocator: BudgetAllocator, index: int, column: NumericColumn) -> Estimate:
    estimate = Estimate([reading_of(index, column)], column)
    if estimate.needs_moments:
        rules = TUNING.target_counts, TUNING.target_counts_again, TUNING.target_bins
        _Learner(allocator, "the target", is_target=True).learn([estimate], *rules)
    return estimate


def learn_features(
    allocator: BudgetAllocator, columns: Mapping[int, NumericColumn], truths: Mapping[int, Noisy]
) -> dict[int, Estimate]:
    """`truths` are the counts of empty, false and true cells that are released already."""
    estimates = {k: Estimate([reading_of(k, column)], column) for k, column in columns.items()}
    for index, ((empty, false, true), noise_std) in truths.items():
        estimates[index].empty.add(empty, noise_std)
        if max(false, true) > 0:
            counts, errors = np.array([false, 0, true]), np.full(3, noise_std)
            estimates[index].adopt(Distribution.of(np.array(TRUTH_EDGES), counts.clip(0), errors))
    unknown = {
        index: estimate
        for index, estimate in estimates.items()
        if index not in truths and (estimate.needs_moments or not estimate.is_bounded)
    }
    if pooled := _pool(allocator, list(unknown.values())):
        for reading in pooled.readings:
            estimates[reading.column] = pooled
            del unknown[reading.column]
    rules = TUNING.magnitudes, TUNING.magnitudes_again, TUNING.bins
    _Learner(allocator, "columns").learn(list(unknown.values()), *rules)
    return estimates


def poolable(estimates: list[Estimate]) -> list[Estimate]:
    estimates = [e for e in estimates if not isinstance(e.declared, Boolean)]
    if len({bounds_of(e.declared) for e in estimates if e.is_bounded}) > 1:
        # Bounds that differ tell more of their own columns than all columns together would.
        return [e for e in estimates if not e.is_bounded]
    return estimates


def is_surely_constant(found: Distribution) -> bool:
    """Whether a second value would have been seen in as many rows as are worth a warning."""
    return found.is_one_value and TUNING.sure * found.noise < TUNING.many


def _pool(allocator: BudgetAllocator, estimates: list[Estimate]) -> Estimate | None:
    """One scale for many columns, where it is all that can be afforded."""
    if len(estimates := poolable(estimates)) < TUNING.fewest_pooled:
        return None
    noise = allocator.noise_std(TUNING.magnitudes, len(estimates)) / allocator.rows
    if noise <= TUNING.pooling_noise:
        return None
    readings = [estimate.readings[0] for estimate in estimates]
    return learn_together(allocator, readings, forced=noise > TUNING.forced_pooling_noise)


def learn_together(
    allocator: BudgetAllocator, readings: Sequence[ParseOptions], *, forced: bool
) -> Estimate | None:
    """Unless it is `forced`, None if the columns turn out to differ in their units."""
    pooled = Estimate(readings, Numeric(), pooled=True)
    learner = _Learner(allocator, "all columns together")
    learner.count_magnitudes([pooled], TUNING.pooled)
    if not (forced or (pooled.distribution and share_one_unit(pooled.distribution))):
        return None
    learner.refine(learner.count_bins([pooled], TUNING.pooled))
    return pooled


def _readings_of(estimates: Sequence[Estimate]) -> Sequence[ParseOptions]:
    """A pooled estimate is counted by itself."""
    return estimates[0].readings if estimates[0].pooled else [e.readings[0] for e in estimates]


@dataclasses.dataclass(frozen=True)
class _Learner:
    """Makes one release at a time for some columns, which the receipt calls `subject`."""

    allocator: BudgetAllocator
    subject: str
    is_target: bool = False  # whose scale sets that of every prediction, and so is worth more

    def learn(
        self,
        estimates: list[Estimate],
        magnitudes: AllocationRule,
        again: AllocationRule,
        bins: AllocationRule,
    ) -> None:
        rows = self.allocator.rows
        for estimate in estimates:
            lower, upper = bounds_of(estimate.declared)
            if isinstance(estimate.declared, Boolean):
                estimate.adopt(Distribution.guessed(TRUTH_EDGES, [rows / 2, 0, rows / 2]))
            elif estimate.is_bounded:
                estimate.adopt(Distribution.guessed([just_below(lower), upper], [rows]))
        self.count_magnitudes([e for e in estimates if not e.is_bounded], magnitudes)
        counted = self.count_bins(estimates, bins)
        self.count_magnitudes([e for e in counted if _has_loose_bounds(e)], magnitudes)
        lost = [e for e in estimates if e.magnitudes.is_counted and self._is_lost(e)]
        # A second release is worth its share only if it has less noise than the first.
        if lost and self.allocator.noise_std(again, len(lost)) < lost[0].magnitudes.std_error:
            self.count_magnitudes(lost, again)
            counted += [e for e in lost if e not in counted]
        self.refine(counted)
        spiked = [e for e in estimates if e.magnitudes.is_counted and self._hides_a_tail(e)]
        self.count_distances(spiked, again)
        self.refine(spiked)

    def _present(self, estimate: Estimate) -> float:
        return self.allocator.rows - estimate.empty.above(TUNING.likely)

    def _is_lost(self, estimate: Estimate) -> bool:
        """Whether rows were not found, or all that surely were hold zero or one."""
        found = estimate.distribution
        if found is None or estimate.overflows or 2 * found.total < self._present(estimate):
            return True
        return not found.widths[found.counts.argmax()] and _is_thin(found, estimate)

    def _hides_a_tail(self, estimate: Estimate) -> bool:
        """Whether the few rows beside a spike may share its order of magnitude."""
        found = estimate.distribution
        return found is not None and found.spike not in (None, 0, 1) and _is_thin(found, estimate)

    def refine(self, estimates: list[Estimate]) -> None:
        spent = 0.0
        most = TUNING.most_for_target_bins if self.is_target else TUNING.most_for_more_bins
        for _ in range(_MOST_ROUNDS):
            estimates = self.count_bins(estimates, TUNING.more_bins)
            if not estimates:
                return
            spent += self.allocator.share(TUNING.more_bins, len(estimates))
            if spent > most:
                return

    def count_magnitudes(self, estimates: Sequence[Estimate], rule: AllocationRule) -> None:
        if not estimates:
            return
        allocator, readings = self.allocator, _readings_of(estimates)
        query = Magnitudes(readings, estimates[0].pooled)
        noisy = allocator.ask(query, rule, len(estimates), f"sizes of {self.subject}")
        for estimate, counts in zip(estimates, noisy.value, strict=True):
            estimate.empty.add(counts[MISSING_BIN], noisy.deviation)
            estimate.magnitudes.add(counts, noisy.deviation)
            seen = estimate.magnitudes.value, estimate.magnitudes.std_error, self._present(estimate)
            found = distribution_of(*seen, laplace=allocator.is_pure)
            estimate.adopt(found or estimate.distribution)

    def count_distances(self, estimates: Sequence[Estimate], rule: AllocationRule) -> None:
        """From each column's spike, by order of magnitude."""
        if not estimates:
            return
        allocator = self.allocator
        spikes = np.array([e.distribution and e.distribution.spike for e in estimates])
        query = Magnitudes([e.readings[0] for e in estimates], False, spikes)
        noisy = allocator.ask(query, rule, len(estimates), f"sizes of {self.subject}")
        for estimate, counts, spike in zip(estimates, noisy.value, spikes, strict=True):
            # One is expected beside zero, but not one more than any other value.
            counts[ONE_BIN] *= counts[ONE_BIN] > TUNING.evident * noisy.deviation
            seen = counts, noisy.deviation, self._present(estimate)
            if found := distribution_of(*seen, laplace=allocator.is_pure):
                estimate.adopt(found.shifted(spike))

    def count_bins(self, estimates: Sequence[Estimate], rule: AllocationRule) -> list[Estimate]:
        """Of those columns that have a bin to split or were never counted, which it returns."""
        noise_std = self.allocator.noise_std(rule, max(1, len(estimates)))
        splits: dict[Estimate, Split] = {}
        for estimate in estimates:
            if known := estimate.distribution:
                pieces = known.pieces(noise_std, 1.0 if self.is_target else math.inf)
                if pieces.max() > 1 or not estimate.empty.is_counted:
                    splits[estimate] = Split.of(known, pieces, *bounds_of(estimate.declared))
        if not splits:
            return []
        readings = _readings_of(list(splits))
        query = BinCounts(readings, estimates[0].pooled, [s.edges[1:-1] for s in splits.values()])
        noisy = self.allocator.ask(query, rule, len(splits), f"mean and spread of {self.subject}")
        histograms = np.split(noisy.value, query.starts[1:-1])
        for (estimate, split), counts in zip(splits.items(), histograms, strict=True):
            estimate.empty.add(counts[MISSING_BIN], noisy.deviation)
            estimate.adopt(split.counted(counts[1:], noisy.deviation))
            estimate.overflows = split.beyond(counts[1:]) > TUNING.sure * noisy.deviation
        return list(splits)


def _is_thin(found: Distribution, estimate: Estimate) -> bool:
    """Whether too few rows lie outside the commonest bin for the first release to place them."""
    others = found.total - found.counts.max()
    return bool(others < TUNING.thin_tail * estimate.magnitudes.std_error)


def _has_loose_bounds(estimate: Estimate) -> bool:
    """Whether the numbers hide near zero within declared bounds, where splitting is slow."""
    found = estimate.distribution
    if isinstance(estimate.declared, Boolean) or not (found and estimate.is_bounded):
        return False
    commonest = found.counts.argmax()
    near_zero = np.abs(found.edges[commonest : commonest + 2]).min() <= found.widths[commonest]
    return bool(near_zero) and not found.body.least_spread
