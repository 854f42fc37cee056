"""The sums that fit an interaction, over rows that are reduced to their margins and positions.

Assumes that the point, the axes, the effects and the clip are public or released.
Source: clipping each row's part bounds the sensitivity of a sum (Abadi et al. 2016).
Guarded by tests/additive/test_privacy.py, on extreme rows under both relations.
"""

import dataclasses
import math
from collections.abc import Mapping
from typing import Any, Literal

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.curvature import WorkingWeights
from hushfit._core.queries.gradients import Point
from hushfit._core.queries.kernels import SAFE
from hushfit._core.queries.preconditioner import Preconditioner
from hushfit._data.encoding.evaluation import TermEvaluator
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.table.table import RawBatch
from hushfit._schema.layout import Layout
from hushfit._schema.splines import Axis
from hushfit._utils.arrays import Array, Floats, Integers, kernel, subroutine

_TILE = 256

# An interaction's two axes. None is an axis with one point.
Axes = tuple[Axis | None, Axis | None]
INTERCEPT: Axes = None, None


@dataclasses.dataclass(frozen=True)
class GridBatch:
    """`margins` has a row for each margin. `positions` are those of `positions_on`, plus one."""

    margins: Floats
    positions: dict[Axis | None, Array]  # float32
    targets: Floats
    weights: Floats


class Placement:
    """Makes a `GridBatch`: the margins at `point` of rows that are encoded with these `steps`, and
    the positions on the axes of the splines in `grids`. Claim: it treats each row by itself.
    """

    def __init__(self, point: Point, steps: Floats, grids: Layout) -> None:
        self._point, self._metric = point, Preconditioner.identity(steps)
        self._evaluator = TermEvaluator(grids)

    def __call__(self, cells: RawBatch, rows: EncodedBatch) -> GridBatch:
        positions: dict[Axis | None, Array] = {None: np.ones(rows.rows, np.float32)}
        for axis, own in self._evaluator.positions(cells).items():
            positions[axis] = np.add(own, 1, dtype=np.float32)
        margins = np.ascontiguousarray(self._point.margins(rows, self._metric).T)
        # Copies, since the batch that they come from may be unmapped from memory.
        return GridBatch(margins, positions, rows.targets.copy(), rows.weights.copy())


@subroutine
def _corner(first: float, second: float, shape: tuple[int, ...]) -> tuple[Any, float, float]:
    """The first of the four points round a row in a flat table, and how far beyond it the row is.

    Whatever the positions, all four are in the table, and both fractions are in [0, 1).
    """
    first = min(first, shape[0] - 2.0) if first > 0 else 0.0
    second = min(second, shape[1] - 2.0) if second > 0 else 0.0
    i, j = np.floor(first), np.floor(second)
    return np.uint32(np.int32(i * shape[1] + j)), first - i, second - j


@kernel
def _add_effects(first: Array, second: Array, table: Floats, margins: Floats) -> None:
    flat, width, one = table.reshape(-1), np.uint64(table.shape[1]), np.uint64(1)
    places, downs, acrosses = np.empty(_TILE, np.uint32), np.empty(_TILE), np.empty(_TILE)
    for top in range(0, margins.size, _TILE):
        own, slow, fast = margins[top : top + _TILE], first[top:], second[top:]
        for k in range(own.size):
            places[k], downs[k], acrosses[k] = _corner(slow[k], fast[k], table.shape)
        for k in range(own.size):
            upper, lower = flat[places[k]], flat[places[k] + width]
            upper += acrosses[k] * (flat[places[k] + one] - upper)
            lower += acrosses[k] * (flat[places[k] + width + one] - lower)
            own[k] += upper + downs[k] * (lower - upper)


@kernel
def _add_clipped(
    first: Array,
    second: Array,
    vectors: Floats,
    row_weights: Floats,
    clip: float,
    order: int,
    total: Integers,
) -> None:
    """`vectors` has a column for each row, and `total` a table for each of their entries."""
    shape, width, one = total.shape[1:], np.uint64(total.shape[2]), np.uint64(1)
    sizes, places, shares = np.empty(_TILE), np.empty(_TILE, np.uint32), np.empty((4, _TILE))
    for top in range(0, first.size, _TILE):
        slow, fast, weights = first[top : top + _TILE], second[top:], row_weights[top:]
        for k in range(slow.size):
            sizes[k] = 0.0
        for entry in range(len(vectors)):
            own = vectors[entry, top:]
            for k in range(slow.size):
                sizes[k] += abs(own[k]) if order == 1 else own[k] * own[k]
        for k in range(slow.size):
            places[k], u, v = _corner(slow[k], fast[k], shape)
            squares = (u * u + (1 - u) * (1 - u)) * (v * v + (1 - v) * (1 - v))
            size = sizes[k] if order == 1 else math.sqrt(sizes[k] * squares)
            factor = SAFE * ONE * weights[k] / max(size, clip)
            shares[0, k], shares[1, k] = factor * (1 - u) * (1 - v), factor * (1 - u) * v
            shares[2, k], shares[3, k] = factor * u * (1 - v), factor * u * v
        for entry in range(len(vectors)):
            own, flat = vectors[entry, top:], total[entry].reshape(-1)
            for k in range(slow.size):
                if sizes[k] < 1e200:
                    place, value = places[k], own[k]
                    flat[place] += np.int64(value * shares[0, k])
                    flat[place + one] += np.int64(value * shares[1, k])
                    flat[place + width] += np.int64(value * shares[2, k])
                    flat[place + width + one] += np.int64(value * shares[3, k])


@dataclasses.dataclass(frozen=True)
class GridSums(Query):
    """At each point of the grid on `axes`, the sum of the rows' slopes, and under those the same
    sums of their working weights times `curvature_scale`. A row is shared among the four points
    round it, as in a `Spline`.

    The margins are those of the batch plus the `effects` of some grids, among which is this one.
    Each has a table for each margin. Only the loss of `point` is used.

    Claim: a row adds the outer product of its slopes and working weights with its four shares.
    That is clipped as a whole to the norm `clip` of this `order`, and truncated toward zero. A row
    whose size is not finite adds nothing.
    """

    point: Point
    effects: Mapping[Axes, Floats]
    axes: Axes
    curvature_scale: float
    clip: float
    order: Literal[1, 2]

    bound = ONE

    def __post_init__(self) -> None:
        if not 1e-100 < self.clip < 1e100:
            raise ValueError("the clip of a grid's sums must be positive and finite")

    @property
    def size(self) -> int:
        return 2 * self.effects[self.axes].size

    @property
    def unit(self) -> float:
        return self.clip / ONE

    @property
    def l1_bound(self) -> float:
        return self.bound if self.order == 1 else super().l1_bound

    def partial(self, part: GridBatch) -> Integers:
        margins = part.margins.copy()
        for (first, second), tables in self.effects.items():
            for own, table in zip(margins, _bordered(tables), strict=True) if tables.any() else ():
                _add_effects(part.positions[first], part.positions[second], table, own)
        vectors = self._vectors(np.ascontiguousarray(margins.T), part)
        _, height, width = self.effects[self.axes].shape
        total = _bordered(np.zeros((len(vectors), height, width), np.int64))
        slow, fast = (part.positions[axis] for axis in self.axes)
        _add_clipped(slow, fast, vectors, part.weights, float(self.clip), self.order, total)
        return total[:, 1:-1, 1:-1].copy()

    def _vectors(self, margins: Floats, part: GridBatch) -> Floats:
        vectors = np.empty((2 * margins.shape[1], len(margins)))
        slopes, curvatures = np.split(vectors, 2)
        if self.point.loss._facts.target.is_number:
            curvatures[:] = WorkingWeights(self.point, 0.1).at(margins, part, np.ones(1)).T
            slopes[:] = self.point.slopes_at(margins, part).T
        else:
            # A slope's size is a class's probability p, or else 1 - p.
            slopes[:] = self.point.slopes_at(margins, part).T
            np.abs(slopes, out=curvatures)
            curvatures -= slopes * slopes
        curvatures *= self.curvature_scale
        return vectors


def _bordered(tables: Array) -> Array:
    """With zeros all round: before for the rows that are absent, and after for the last points."""
    bordered = np.zeros((len(tables), tables.shape[1] + 2, tables.shape[2] + 2), tables.dtype)
    bordered[:, 1:-1, 1:-1] = tables
    return bordered
