"""A table held as exact counts over a declared finite domain, and the sums that it answers.

Assumes that the domain was chosen without the rows, and that each row is one unit of weight one.
Source: the sensitivity of histograms and linear queries (Dwork, McSherry, Nissim, Smith 2006).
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
from hushfit._schema.domain import Axis, marginal
from hushfit._schema.header import Header
from hushfit._schema.layout import ParseOptions
from hushfit._utils.arrays import Array, Floats, Integers

_SAFE = 1 - 1e-7  # more than the rounding in a norm


@dataclasses.dataclass(frozen=True)
class DomainCounts:
    """The rows at each point, and for each axis the rows that it was the first to shut out."""

    points: Integers
    outside: Integers


def _positions(cells: RawBatch, reading: ParseOptions, axis: Axis) -> Array:
    """Each cell's level, or a negative number. A number takes the nearest level."""
    column = cells.column(reading.column)
    if axis.numbers is None:
        return Matcher(axis.levels).positions(column)
    values, order = column.numbers(reading), np.argsort(axis.numbers)
    halves = axis.numbers[order] / 2
    nearest = order[np.searchsorted(halves[:-1] + halves[1:], values)]
    return np.where(np.isfinite(values), nearest, -1)


def _count(
    axes: Sequence[Axis], readings: Sequence[ParseOptions], cells: RawBatch, _: int
) -> Integers:
    size = math.prod(len(axis.levels) for axis in axes)
    point, outside = np.zeros(cells.rows, np.int64), np.full(cells.rows, -1)
    for number, (axis, reading) in enumerate(zip(axes, readings, strict=True)):
        positions = _positions(cells, reading, axis)
        point = point * len(axis.levels) + positions
        outside[(positions < 0) & (outside < 0)] = size + number
    return np.bincount(np.where(outside < 0, point, outside), minlength=size + len(axes))


def count_domain(
    parts: Partitions[RawBatch], header: Header, axes: Sequence[Axis], columns: Sequence[int]
) -> DomainCounts:
    readings = [ParseOptions(k, decimal=header.dialect.decimal or ".") for k in columns]
    counts = parts.total(functools.partial(_count, axes, readings))
    points = counts[: -len(axes)].reshape([len(axis.levels) for axis in axes])
    return DomainCounts(points, counts[-len(axes) :])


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
        return np.append(part.points.sum(), part.outside) * ONE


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
        return marginal(part.points, self.kept).reshape(self.points) * ONE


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
        return np.asarray(marginal(part.points, self.kept).ravel() @ self._integers)
