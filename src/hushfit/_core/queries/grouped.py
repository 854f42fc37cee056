"""Counts and moments of raw cells, for each of some disjoint groups at the cost of one.

Assumes that a row's group depends on its own cell and a public list of levels alone.
Claim: grouping adds nothing to a sensitivity. A row of weight w adds its vector v, of norm at most
w * bound, to its own group's block and zeros to the others, which has the norm of v.
- Adding or removing a row moves the sum by that vector.
- Replacing a row moves it by the difference of two. In one group that is as without groups. Across
  groups they are orthogonal, which gives sqrt(2) bounds in L2 and two in L1: no more than
  `Query.sensitivity` states.
- A person's rows may span groups. Their weights are set over the whole table and add up to one at
  most, so by the triangle inequality their sum is within one bound. For counts it is also
  non-negative, so two people's sums are within sqrt(2) bounds of each other.
All groups get their noise in one release, so this does not rest on parallel composition, which
fails for a replaced row and for a person.
Guarded by tests/descriptive/test_privacy.py.
"""

import dataclasses
import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.counts import bins_of, fixed_point
from hushfit._data.table.matching import EMPTY, OTHER, Matcher
from hushfit._data.table.table import RawBatch
from hushfit._schema.columns import Label
from hushfit._schema.layout import ParseOptions
from hushfit._utils.arrays import Array, Floats, Integers

# Of the first four powers, and of the rows below and above the bounds. The higher powers only size
# an interval, so they get little. Powers of two, by which a product is exact.
MOMENT_WEIGHTS = np.array([1.0, 1.0, 0.25, 0.25, 1.0, 1.0])


class LevelBins(NamedTuple):
    """Empty cells, each level in turn, and all other cells."""

    column: int
    levels: tuple[Label, ...]

    @property
    def size(self) -> int:
        return len(self.levels) + 2

    def of(self, part: RawBatch) -> Array:
        positions = Matcher(self.levels).positions(part.column(self.column))
        return np.select(
            [positions == EMPTY, positions == OTHER], [0, self.size - 1], positions + 1
        )


class NumberBins(NamedTuple):
    """Cells with no number, those up to each of the increasing `cuts` in turn, and the rest."""

    reading: ParseOptions
    cuts: Floats

    @property
    def size(self) -> int:
        return len(self.cuts) + 2

    def of(self, part: RawBatch) -> Array:
        numbers = part.column(self.reading.column).numbers(self.reading)
        return np.where(np.isfinite(numbers), 1 + bins_of(self.cuts, numbers), 0)


class Clipping(NamedTuple):
    """A number is clamped to at most `below` under `centre` and `above` over it."""

    reading: ParseOptions
    centre: float
    below: float
    above: float

    @property
    def radius(self) -> float:
        return max(self.below, self.above)


@dataclasses.dataclass(frozen=True)
class _Grouped(Query):
    """One block for each level of `by`, and a last one for the rows with none of them."""

    by: LevelBins | None

    reads = "cells"

    @property
    def groups(self) -> int:
        return 1 if self.by is None else len(self.by.levels) + 1

    def _groups_of(self, part: RawBatch) -> Array:
        if self.by is None:
            return np.zeros(part.rows, np.int64)
        bins = self.by.of(part).astype(np.int64)
        return np.where(bins == 0, self.groups, bins) - 1

    def _sums(self, slots: Array, amounts: Array, width: int) -> Integers:
        # Exact: the amounts of one batch add up to far less than 2**53.
        return np.bincount(slots, amounts, self.groups * width).astype(np.int64).reshape(-1, width)


@dataclasses.dataclass(frozen=True)
class GroupedCounts(_Grouped):
    """For each group: its size, and then a histogram for each of k columns.

    Claim: a row adds one to each of k + 1 histograms, so its L2 norm is sqrt(k + 1).
    """

    histograms: Sequence[LevelBins | NumberBins]

    nonnegative_inner_products = True

    @property
    def size(self) -> int:
        return self.groups * (1 + sum(bins.size for bins in self.histograms))

    @property
    def bound(self) -> float:
        return ONE * math.sqrt(1 + len(self.histograms))

    @property
    def l1_bound(self) -> float:
        return ONE * (1 + len(self.histograms))

    def partial(self, part: RawBatch) -> Integers:
        groups, increments = self._groups_of(part), fixed_point(part.weights)
        counts = [
            self._sums(groups * b.size + b.of(part), increments, b.size) for b in self.histograms
        ]
        return np.hstack([self._sums(groups, increments, 1), *counts])


@dataclasses.dataclass(frozen=True)
class GroupedMoments(_Grouped):
    """For each group and column: the sums of u to u**4, and the rows clamped from below and above.

    u is a clamped number's distance from the centre, in radii, and zero for a cell with no number.
    Claim: |u| <= 1, a row is clamped on one side at most, and each entry is rounded toward zero. So
    in each column a row adds at most the first five `MOMENT_WEIGHTS`.
    """

    clippings: Sequence[Clipping]

    def __post_init__(self) -> None:
        for _, centre, below, above in self.clippings:
            if not (
                math.isfinite(centre + below + above) and min(below, above) >= 0 < below + above
            ):
                raise ValueError("a clipping must be finite, and hold its centre and more")

    @property
    def size(self) -> int:
        return self.groups * len(self.clippings) * len(MOMENT_WEIGHTS)

    @property
    def bound(self) -> float:
        return ONE * math.sqrt(len(self.clippings) * (MOMENT_WEIGHTS[:5] ** 2).sum())

    @property
    def l1_bound(self) -> float:
        return float(ONE * len(self.clippings) * MOMENT_WEIGHTS[:5].sum())

    def partial(self, part: RawBatch) -> Integers:
        groups, increments = self._groups_of(part), fixed_point(part.weights)
        sums = []
        for clipping in self.clippings:
            reading, centre, below, above = clipping
            numbers = part.column(reading.column).numbers(reading).astype(np.float64)
            distances = np.where(np.isfinite(numbers), numbers - centre, 0.0)
            u = np.clip(distances, -below, above) / clipping.radius
            square = u * u
            entries = u, square, square * u, square * square, distances < -below, distances > above
            for weight, entry in zip(MOMENT_WEIGHTS, entries, strict=True):
                sums.append(self._sums(groups, np.trunc(increments * weight * entry), 1))
        return np.hstack(sums).reshape(self.groups, len(self.clippings), -1)
