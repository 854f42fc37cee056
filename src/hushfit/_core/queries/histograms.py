"""Histograms of raw numbers, from which their location and scale are learned.

Claim: in each of k columns a row spreads a count of at most one over non-negative bins, so its
L2 norm is at most sqrt(k) and its L1 norm k. Pooled, its cells share that count in one histogram.
Guarded by tests/core/test_sensitivity.py; the kernels' twins are in tests/core/test_kernels.py.
"""

import dataclasses
import functools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.counts import fixed_point
from hushfit._data.table.table import RawBatch
from hushfit._schema.layout import ParseOptions
from hushfit._schema.scales import columns_read
from hushfit._utils.arrays import Floats, Integers, kernel

MISSING_BIN = 0
ZERO_BIN = 1
ONE_BIN = 2
FIRST_POWER_BIN = 3
LOWEST_POWER = -498
POWERS = 996  # bin b of one sign holds sizes in (4**p, 4**(p + 1)], with p = LOWEST_POWER + b
_TILE = 256  # rows whose numbers stay in a near cache while each column is read
_MOST_RUNS = 12
_BITS_OF_ONE = 0x3FF0_0000_0000_0000


@kernel
def _count_magnitudes(bits: Integers, increments: Integers, pooled: bool, counts: Integers) -> None:
    for row in range(bits.shape[0]):
        for j in range(bits.shape[1]):
            size = bits[row, j] & 0x7FFF_FFFF_FFFF_FFFF
            power = (((size - 1) >> 52) - 1023) >> 1
            index = FIRST_POWER_BIN + min(max(power - LOWEST_POWER, 0), POWERS - 1)
            index += POWERS * (bits[row, j] < 0)
            if size == 0:
                index = ZERO_BIN
            if bits[row, j] == _BITS_OF_ONE:
                index = ONE_BIN
            if size >= 0x7FF0_0000_0000_0000:
                index = MISSING_BIN
            counts[0 if pooled else j, index] += increments[row]


@kernel
def _count_on_grid(
    numbers: Floats,
    lower: Floats,
    upper: Floats,
    increments: Integers,
    pooled: bool,
    counts: Integers,
) -> None:
    intervals = counts.shape[1] - 2
    density = intervals / (upper - lower)
    for row in range(numbers.shape[0]):
        for j in range(numbers.shape[1]):
            place = 0 if pooled else j
            if not math.isfinite(numbers[row, j]):
                counts[place, MISSING_BIN] += increments[row]
                continue
            position = (numbers[row, j] - lower[place]) * density[place]
            position = min(position, intervals) if position > 0 else 0.0
            left = min(int(position), intervals - 1)
            right_part = int((position - left) * increments[row])
            counts[place, 1 + left] += increments[row] - right_part
            counts[place, 2 + left] += right_part


@kernel
def _count_in_bins(
    numbers: Floats, cuts: Floats, starts: Integers, increments: Integers, counts: Integers
) -> None:
    """Histogram h has the slots from `starts[h]`. Slot k holds the numbers over `cuts[k]`.

    Comparisons with a few cuts, which vectorise, place each number in a run of slots. The binary
    searches within the runs advance together, so that none waits for its last step. Whatever the
    comparisons say, a run lies within its histogram, and a search within its run.
    """
    column, slots = np.empty(_TILE), np.empty(_TILE, np.uint64)
    for top in range(0, numbers.shape[0], _TILE):
        tile, added = numbers[top : top + _TILE], increments[top:]
        for j in range(numbers.shape[1]):
            place = j if len(starts) > 2 else 0
            first, end, run = starts[place], starts[place + 1], 1
            while run * _MOST_RUNS < end - first - 1:
                run *= 2
            for k in range(len(tile)):
                column[k], slots[k] = tile[k, j], first + 1
            for start in range(first + 1 + run, end, run):
                slot = np.uint64(min(start, end - run))
                cut = cuts[slot]
                for k in range(len(tile)):
                    slots[k] = slot if column[k] > cut else slots[k]
            while run > 1:
                run >>= 1
                ahead = cuts[run:]
                for k in range(len(tile)):
                    slots[k] += np.uint64(run * (column[k] > ahead[slots[k]]))
            for k in range(len(tile)):
                counts[slots[k] if math.isfinite(column[k]) else np.uint64(first)] += added[k]


@dataclasses.dataclass(frozen=True)
class _Histogram(Query):
    readings: Sequence[ParseOptions]
    pooled: bool

    reads = "cells"
    nonnegative_inner_products = True

    @property
    def _histograms(self) -> int:
        return 1 if self.pooled else len(self.readings)

    @property
    def bound(self) -> float:
        return ONE * math.sqrt(self._histograms)

    @property
    def l1_bound(self) -> float:
        return ONE * self._histograms

    def _empty_counts(self) -> Integers:
        return np.zeros((self._histograms, self.size // self._histograms), np.int64)

    def _weighted_numbers(self, part: RawBatch) -> Iterator[tuple[slice, Floats, Integers]]:
        """Some of the histograms at a time, a matrix of their numbers, and what each number in each
        of its rows adds to a count.
        """
        increments, every = fixed_point(part.weights), slice(0, self._histograms)
        if part.matrix is None and not self.pooled:  # a matrix would take time to put together
            for k, reading in enumerate(self.readings):
                yield slice(k, k + 1), part.numbers([reading]), increments
        # The target of a sparse matrix is a column of its own.
        elif not part.sparse or self.readings[0].column >= part.matrix.shape[1]:
            each = increments // (len(self.readings) // self._histograms)
            yield every, part.numbers(self.readings), each
        elif self.pooled:
            entries = part.entries(columns_read(self.readings))
            stored = np.diff(entries.indptr)
            each = np.repeat(increments // np.maximum(stored, 1), stored)
            yield every, entries.data.reshape(-1, 1), each
        else:
            raise AssertionError("the columns of a sparse matrix are counted together")


@dataclasses.dataclass(frozen=True)
class Magnitudes(_Histogram):
    """Bins: missing, zero, one, then `POWERS` positive and `POWERS` negative powers of four.

    With `origins`, one for each reading, the bins are of the number less its origin. That is
    worked out cell by cell, so a number still falls in exactly one bin.
    """

    origins: Floats | None = None

    def __post_init__(self) -> None:
        if self.origins is not None and self.pooled:
            raise ValueError("pooled columns have no origins of their own")

    @property
    def size(self) -> int:
        return self._histograms * (FIRST_POWER_BIN + 2 * POWERS)

    def partial(self, part: RawBatch) -> Integers:
        counts = self._empty_counts()
        for at, numbers, increments in self._weighted_numbers(part):
            with np.errstate(all="ignore"):
                shifted = numbers if self.origins is None else numbers - self.origins[at]
            _count_magnitudes(shifted.view(np.int64), increments, self.pooled, counts[at])
        return counts


@dataclasses.dataclass(frozen=True)
class GridCounts(_Histogram):
    """Bins: missing, then the `intervals + 1` points of an even grid from `lower` to `upper`.

    A number is clamped to the grid and splits its count between the two nearest points, in the
    proportion that keeps the mean exact.
    """

    lower: Sequence[float]
    upper: Sequence[float]
    intervals: int

    @property
    def size(self) -> int:
        return self._histograms * (self.intervals + 2)

    def partial(self, part: RawBatch) -> Integers:
        counts = self._empty_counts()
        lower, upper = np.array(self.lower, np.float64), np.array(self.upper, np.float64)
        for at, numbers, increments in self._weighted_numbers(part):
            _count_on_grid(numbers, lower[at], upper[at], increments, self.pooled, counts[at])
        return counts


@dataclasses.dataclass(frozen=True)
class BinCounts(_Histogram):
    """For each histogram in turn: missing, then one bin more than it has increasing `cuts`.

    A number that equals a cut falls in the bin below it. Whatever the cuts are, a number falls in
    exactly one bin of its own histogram.
    """

    cuts: Sequence[Floats]

    def __post_init__(self) -> None:
        if len(self.cuts) != self._histograms:
            raise ValueError("each histogram needs its own cuts")

    @functools.cached_property
    def starts(self) -> Integers:
        """Where each histogram begins in the sum, and where the last one ends."""
        return np.cumsum([0, *(len(cuts) + 2 for cuts in self.cuts)])

    @property
    def size(self) -> int:
        return int(self.starts[-1])

    @functools.cached_property
    def _by_slot(self) -> Floats:
        return np.concatenate([part for cuts in self.cuts for part in ([np.nan, -np.inf], cuts)])

    def partial(self, part: RawBatch) -> Integers:
        counts = np.zeros(self.size, np.int64)
        for at, numbers, increments in self._weighted_numbers(part):
            starts = self.starts[at.start : at.stop + 1]
            _count_in_bins(numbers, self._by_slot, starts, increments, counts)
        return counts
