"""Release the sums of a descriptive table, and turn them into its lines."""

import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries.grouped import GroupedCounts, GroupedMoments, LevelBins, NumberBins
from hushfit._descriptive.columns import Number, Range, learn_ranges, quantile_bins
from hushfit._descriptive.intervals import (
    LAPLACE_WIDENING,
    UNKNOWN,
    Histogram,
    Interval,
    count_interval,
    mean_and_sd,
)
from hushfit._descriptive.settings import SETTINGS
from hushfit._model.description import Line, Statistic
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import Label

_QUARTILES: dict[Statistic, float] = {"q25": 0.25, "median": 0.5, "q75": 0.75}

_Figures = Iterator[tuple[Label | None, Statistic, Interval]]


@dataclasses.dataclass(frozen=True)
class Group:
    """The released sums of one group, or of all rows, whose `label` is None."""

    label: Label | None
    size: float
    size_variance: float
    histograms: dict[int, Histogram]
    moments: dict[int, Noisy]


@dataclasses.dataclass(frozen=True)
class Released:
    """By column: how it was counted and clamped. `groups` begins with that of all rows."""

    bins: dict[int, LevelBins | NumberBins]
    ranges: dict[int, Range]
    groups: list[Group]
    ungrouped: Group

    def lists_others(self, index: int) -> bool:
        """Whether some cells of this category evidently hold none of its levels."""
        overall = self.groups[0].histograms[index]
        return bool(overall.counts[-1] > TUNING.sure * math.sqrt(overall.variance_of(1)))


def release(
    allocator: BudgetAllocator,
    order: Sequence[int],
    categories: Mapping[int, LevelBins],
    numbers: Mapping[int, Number],
    by: LevelBins | None,
) -> Released:
    """Three releases spend what is left. Within each, the columns' squared sensitivities add."""
    found = sum(number.distribution is not None for number in numbers.values())
    counting = SETTINGS.histogram * (1 + len(order))
    unit = allocator.left / (counting + found * (SETTINGS.tails + SETTINGS.moments))
    ranges = learn_ranges(allocator, numbers, unit * found * SETTINGS.tails)
    share = allocator.left * counting / (counting + len(ranges) * SETTINGS.moments)

    bins: dict[int, LevelBins | NumberBins] = {
        k: categories.get(k) or NumberBins(numbers[k].reading, np.zeros(0)) for k in order
    }
    coarse = GroupedCounts(by, list(bins.values()))
    noise = allocator.mean_noise_std(coarse, share) * max(1, coarse.groups - 1)
    bins |= {k: quantile_bins(number, ranges.get(k), 1 / noise) for k, number in numbers.items()}
    counts = allocator.release(
        GroupedCounts(by, list(bins.values())), share, "counts and quartiles"
    )
    moments = Noisy(np.zeros((coarse.groups, 0, 0)), 0.0)
    if ranges:
        query = GroupedMoments(by, [reach.clipping for reach in ranges.values()])
        moments = allocator.release(query, allocator.left, "means and standard deviations")

    def group(label: Label | None, blocks: slice) -> Group:
        widening = math.sqrt(len(counts.value[blocks]))
        widening *= LAPLACE_WIDENING if allocator.is_pure else 1.0
        variance = (widening * counts.deviation) ** 2
        sizes = np.array([1, *(column.size for column in bins.values())])
        histograms = np.split(counts.value[blocks].sum(axis=0), np.cumsum(sizes)[:-1])
        # Every histogram counts the group, the more precisely the fewer bins it has.
        size = float(np.average([each.sum() for each in histograms], weights=1 / sizes))
        size_variance = variance / float((1 / sizes).sum())
        shifted = [each + (size - each.sum()) / len(each) for each in histograms[1:]]
        sums = moments.value[blocks].sum(axis=0)
        return Group(
            label,
            size,
            size_variance,
            {k: Histogram(c, variance, size_variance) for k, c in zip(bins, shifted, strict=True)},
            {k: Noisy(s, widening * moments.deviation) for k, s in zip(ranges, sums, strict=True)},
        )

    named = [group(level, slice(k, k + 1)) for k, level in enumerate(by.levels if by else ())]
    return Released(bins, ranges, [group(None, slice(None)), *named], group(None, slice(-1, None)))


@dataclasses.dataclass(frozen=True)
class Tabulator:
    """`weight_unit` is the user's weight that counts as one whole row."""

    released: Released
    allocator: BudgetAllocator
    numbers: Mapping[int, Number]
    weight_unit: float

    def lines(self) -> Iterator[Line]:
        names = self.allocator.header.names
        for group in self.released.groups:
            size = self._count(group.size, group.size_variance)
            yield Line.of(group.label, None, None, "count", *size)
            for index in self.released.bins:
                for level, statistic, interval in self._column(group, index):
                    yield Line.of(group.label, names[index], level, statistic, *interval)

    def _count(self, count: float, noise_variance: float) -> Interval:
        # The number of rows or people is taken as fixed, but their total weight is random.
        total = math.inf if self.allocator.header.weighted else self.released.groups[0].size
        return Interval(
            *(self.weight_unit * v for v in count_interval(count, noise_variance, total))
        )

    def _column(self, group: Group, index: int) -> _Figures:
        bins, histogram = self.released.bins[index], group.histograms[index]
        filled = self._count(histogram.present, histogram.present_variance)
        most = max(self.weight_unit * group.size, filled.lower)
        yield None, "count", filled._replace(estimate=min(filled.estimate, most))
        yield None, "missing", histogram.share(0)
        if isinstance(bins, LevelBins):
            for place, level in enumerate(bins.levels, 1):
                count = float(histogram.counts[place])
                yield level, "count", self._count(count, histogram.variance_of(1))
                yield level, "share", histogram.share(place)
            if self.released.lists_others(index):
                yield None, "share", histogram.share(bins.size - 1)
            return
        bounds = self.numbers[index].bounds
        mean, sd = UNKNOWN.within(*bounds), UNKNOWN.within(0, math.inf)
        if reach := self.released.ranges.get(index):
            header = self.allocator.header
            whole_rows = header.unit == "row" and not header.weighted
            mean, sd = mean_and_sd(*group.moments[index], histogram, reach, whole_rows=whole_rows)
        yield None, "mean", mean
        yield None, "sd", sd
        for statistic, rank in _QUARTILES.items():
            yield None, statistic, histogram.quantile(bins.cuts, rank, bounds)
