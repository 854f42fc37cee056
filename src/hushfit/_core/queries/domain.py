"""A table held as exact counts over a public finite domain, and the sums that it answers.

Assumes that the domain was declared or released, and that each row is one unit of weight one.
Source: the sensitivity of histograms and linear queries (Dwork, McSherry, Nissim, Smith 2006).
The moments of its numbers are read from the cells (Dwork, Talwar, Thakurta, Zhang 2014).
Guarded by tests/workspace/test_privacy.py.
"""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._data.storage.partitions import Partitions
from hushfit._data.table.matching import Matcher
from hushfit._data.table.table import RawBatch
from hushfit._schema.domain import Axis, looked_up
from hushfit._schema.header import Header
from hushfit._schema.layout import ParseOptions
from hushfit._utils.arrays import Array, Floats, Integers

_SAFE = 1 - 1e-7  # more than the rounding in a norm
_BATCH = 2048
_GRID = math.isqrt(ONE)  # the length of a row's numbers, so that their products are in counts


@dataclasses.dataclass(frozen=True)
class DomainCounts:
    """The points that hold rows, as a row of `codes` for each axis, and the `counts` there.

    `outside` has, for each axis, the rows that it was the first to shut out.
    """

    shape: tuple[int, ...]
    codes: Array
    counts: Integers
    outside: Integers

    def marginal(self, kept: Sequence[int]) -> Integers:
        """The rows at each point of the `kept` axes, with the last axis running fastest."""
        points = np.zeros(len(self.counts), np.int64)
        for axis in kept:
            points = points * self.shape[axis] + self.codes[axis]
        counts = np.zeros(math.prod(self.shape[axis] for axis in kept), np.int64)
        np.add.at(counts, points, self.counts)
        return counts


def _merged(codes: Array, counts: Integers) -> tuple[Array, Integers]:
    """Each distinct column of `codes` once, with the sum of its counts."""
    order = np.lexsort(codes)
    codes = codes[:, order]
    is_first = np.ones(len(order), bool)
    is_first[1:] = (codes[:, 1:] != codes[:, :-1]).any(axis=0)
    starts = np.flatnonzero(is_first)
    return np.ascontiguousarray(codes[:, starts]), np.add.reduceat(counts[order], starts)


def _positions(cells: RawBatch, reading: ParseOptions, axis: Axis) -> Array:
    """Each cell's level, or a negative number. A number takes the nearest level."""
    column = cells.column(reading.column)
    if axis.numbers is None:
        return Matcher(axis.levels).positions(column)
    values, order = column.numbers(reading), np.argsort(axis.numbers)
    halves = axis.numbers[order] / 2
    nearest = order[np.searchsorted(halves[:-1] + halves[1:], values)]
    return np.where(np.isfinite(values), nearest, -1)


def _codes(axes: Sequence[Axis], readings: Sequence[ParseOptions], cells: RawBatch) -> Array:
    """A row of codes for each axis. A negative one puts its row outside the domain."""
    codes = np.empty((len(axes), cells.rows), np.int32)
    for own, axis, reading in zip(codes, axes, readings, strict=True):
        positions = _positions(cells, reading, axis)
        own[:] = np.where(positions < 0, -1 if axis.rest is None else axis.rest, positions)
    return codes


def _count(
    axes: Sequence[Axis], readings: Sequence[ParseOptions], cells: RawBatch, _: int
) -> list[tuple[Array, Integers, Integers]]:
    codes = _codes(axes, readings, cells)
    inside = (codes >= 0).all(axis=0)
    outside = np.bincount((codes[:, ~inside] < 0).argmax(axis=0), minlength=len(axes))
    return [(*_merged(codes[:, inside], np.ones(inside.sum(), np.int64)), outside)]


def readings_of(
    header: Header, axes: Sequence[Axis], columns: Sequence[int]
) -> tuple[ParseOptions, ...]:
    return tuple(
        axis.reading or ParseOptions(k, decimal=header.dialect.decimal or ".")
        for axis, k in zip(axes, columns, strict=True)
    )


def count_domain(
    parts: Partitions[RawBatch], header: Header, axes: Sequence[Axis], columns: Sequence[int]
) -> DomainCounts:
    batches = parts.total(functools.partial(_count, axes, readings_of(header, axes, columns)))
    codes, counts, outside = zip(*batches, strict=True)
    merged = _merged(np.hstack(codes), np.hstack(counts))
    return DomainCounts(tuple(axis.codes for axis in axes), *merged, np.sum(outside, axis=0))


@dataclasses.dataclass(frozen=True)
class DomainHistogram(Query):
    """The rows inside the domain, then those that each axis shut out. Claim: a row counts once."""

    axes: int

    reads = "counts"
    nonnegative_inner_products = True
    bound = ONE
    l1_bound = ONE

    @property
    def size(self) -> int:
        return self.axes + 1

    def partial(self, part: DomainCounts) -> Integers:
        return np.append(part.counts.sum(), part.outside) * ONE


@dataclasses.dataclass(frozen=True)
class MarginalCounts(Query):
    """The rows at each of the `points` of the `kept` axes. Claim: a row counts once at most."""

    kept: tuple[int, ...]
    points: int

    reads = "counts"
    nonnegative_inner_products = True
    bound = ONE
    l1_bound = ONE

    @property
    def size(self) -> int:
        return self.points

    def partial(self, part: DomainCounts) -> Integers:
        return part.marginal(self.kept).reshape(self.points) * ONE


@dataclasses.dataclass(frozen=True)
class TableLookup(Query):
    """The sum over rows of a public vector for each point of the `kept` axes.

    Claim: each vector is cut to norm one and truncated toward zero, and a row adds one at most.
    """

    kept: tuple[int, ...]
    vectors: Floats

    reads = "counts"
    bound = ONE

    @property
    def size(self) -> int:
        return int(self.vectors.shape[1])

    @functools.cached_property
    def _integers(self) -> Integers:
        vectors = np.clip(np.nan_to_num(self.vectors), -1.0, 1.0)
        norms = np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1.0)
        return np.asarray(vectors * (ONE * _SAFE / norms), np.int64)

    def partial(self, part: DomainCounts) -> Integers:
        return np.asarray(part.marginal(self.kept) @ self._integers)


@dataclasses.dataclass(frozen=True)
class ProductLookup(Query):
    """As `TableLookup`, for the vectors outer(slopes, features) - `centre`, over `longest`.

    No table of all those vectors is made. `slopes` has an array axis for each of the `kept` axes
    and then one for its entries. The features are looked up in `blocks`, each on a few of the
    axes, and joined. A row with a code beyond the end of `slopes` adds nothing.

    Claim: a row adds a vector of norm one at most, which follows from its own codes. `longest`
    bounds the norm by the triangle inequality, from the public tables alone; the arithmetic on a
    row is entry by entry; and truncation toward zero shortens. No caller's function sees a row.
    """

    kept: tuple[int, ...]
    slopes: Floats
    blocks: tuple[tuple[tuple[int, ...], Floats], ...]
    centre: Floats

    reads = "counts"
    bound = ONE

    def __post_init__(self) -> None:
        # Outside this range a square could overflow or underflow.
        if not 1e-100 < self.longest < 1e100:
            raise ValueError("the tables of a lookup must be finite and of moderate size")

    @property
    def size(self) -> int:
        return self.centre.size

    @functools.cached_property
    def longest(self) -> float:
        def greatest_square(table: Floats) -> float:
            return float(np.einsum("...k,...k", table, table).max()) + 1e-99

        features = sum(greatest_square(table) for _, table in self.blocks)
        centre = math.sqrt(greatest_square(self.centre.ravel()))
        return math.sqrt(greatest_square(self.slopes) * features) + centre

    def partial(self, part: DomainCounts) -> Integers:
        codes = part.codes[list(self.kept)]
        inside = (codes < np.array(self.slopes.shape[:-1])[:, None]).all(axis=0)
        total = np.zeros(self.centre.shape, np.int64)
        codes, counts, factor = codes[:, inside], part.counts[inside], ONE * _SAFE / self.longest
        for start in range(0, len(counts), _BATCH):
            own = dict(zip(self.kept, codes[:, start : start + _BATCH], strict=True))
            weights = counts[start : start + _BATCH]
            slopes = looked_up(self.kept, self.slopes, own, len(weights))
            features = np.hstack([looked_up(*block, own, len(weights)) for block in self.blocks])
            for output, centre in enumerate(self.centre):
                vectors = (slopes[:, output, None] * features - centre) * factor
                total[output] += np.einsum("i,ij", weights, vectors.astype(np.int64))
        return total.ravel()


@dataclasses.dataclass(frozen=True)
class _OfNumbers(Query):
    """A sum over the unrounded numbers of the rows in the domain: those of the axes with a scale.

    Each is clamped, centred and divided by its reach, and an empty cell counts as zero. A row's
    numbers are multiplied by `whitening` and cut to norm one.
    """

    axes: tuple[Axis, ...]
    readings: tuple[ParseOptions, ...]
    whitening: Floats

    reads = "cells"

    def __post_init__(self) -> None:
        if not np.abs(self.whitening).max() < 1e100:  # or a square could overflow
            raise ValueError("a whitening must be finite and of moderate size")

    def _vectors(self, cells: RawBatch) -> tuple[Floats, list[Array]]:
        """A column of whole numbers for each row, and the codes of the axes with no scale.

        Claim: a column has norm `_GRID` at most, and follows from its own row. The inputs lie in
        [-1, 1], the arithmetic is entry by entry, and truncation toward zero shortens. A row that
        is outside the domain, which its own codes decide, is left out.
        """
        numbers, others = [], []
        for axis, reading in zip(self.axes, self.readings, strict=True):
            if axis.scale is None:
                others.append(_codes([axis], [reading], cells)[0])
                continue
            lower, upper, mean, _ = axis.scale
            values = cells.column(reading.column).numbers(reading)
            clamped = np.where(np.isfinite(values), np.clip(values, lower, upper), mean)
            numbers.append((clamped - mean) / axis.scale.reach)
        vectors = np.zeros((len(self.whitening), cells.rows))
        for weights, values in zip(self.whitening.T, numbers, strict=True):
            vectors += weights[:, None] * values
        vectors *= _GRID * _SAFE / np.sqrt(np.maximum(sum(vectors**2), 1.0))
        inside = np.all([np.ones(cells.rows, bool), *(own >= 0 for own in others)], axis=0)
        return np.trunc(vectors[:, inside]), [own[inside] for own in others]


@dataclasses.dataclass(frozen=True)
class NumberProducts(_OfNumbers):
    """The sum of the outer products of each row's numbers v with themselves.

    Claim: a product has norm |v|^2, and two have the inner product (v . w)^2, which is not
    negative. A batch's sums are whole and under 2**53, so they are exact in any order.
    """

    nonnegative_inner_products = True
    bound = ONE

    @property
    def size(self) -> int:
        return len(self.whitening) ** 2

    def partial(self, part: RawBatch) -> Integers:
        vectors, _ = self._vectors(part)
        return np.asarray(vectors @ vectors.T, np.int64).ravel()


@dataclasses.dataclass(frozen=True)
class NumberSums(_OfNumbers):
    """The sum of the numbers over all rows, and then at each code of each axis with no scale.

    Claim: a row adds its numbers once to each of these `tables`, and the sums are exact as above.
    """

    @property
    def tables(self) -> list[int]:
        """The length of each."""
        return [1, *(axis.codes for axis in self.axes if axis.scale is None)]

    @property
    def unit(self) -> float:
        return 1 / _GRID

    @property
    def bound(self) -> float:
        return _GRID * math.sqrt(len(self.tables))

    @property
    def l1_bound(self) -> float:
        return _GRID * len(self.tables) * math.sqrt(len(self.whitening))

    @property
    def size(self) -> int:
        return sum(self.tables) * len(self.whitening)

    def partial(self, part: RawBatch) -> Integers:
        vectors, codes = self._vectors(part)
        sums = [
            np.column_stack([np.bincount(own, values, length) for values in vectors])
            for own, length in zip(
                [np.zeros(vectors.shape[1], int), *codes], self.tables, strict=True
            )
        ]
        return np.asarray(np.vstack(sums), np.int64).ravel()
