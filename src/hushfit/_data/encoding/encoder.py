"""Encode raw cells by a public layout. A row's encoding depends on that row alone."""

import functools
import math

import numpy as np

from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.table.matching import EMPTY, Matcher
from hushfit._data.table.table import RawBatch
from hushfit._schema.layout import LARGEST_CELL, UNIT_CELL, Layout, Target
from hushfit._utils.arrays import Array, Floats, kernel

_LARGEST_TARGET = 1e100  # in spreads; keeps every loss finite


@kernel
def _quantised(value: float, lower: float, upper: float, mean: float, reach: float) -> int:
    if not (math.isfinite(value) and reach > 0):
        return 0
    cell = np.rint((min(max(value, lower), upper) - mean) / reach * LARGEST_CELL)
    return int(min(max(cell, -LARGEST_CELL), LARGEST_CELL))


@kernel
def _quantise_dense(numbers: Floats, limits: Floats, out: Array) -> None:
    lower, upper, mean, reach = limits[0], limits[1], limits[2], limits[3]
    for row in range(numbers.shape[0]):
        for j in range(numbers.shape[1]):
            out[row, j] = _quantised(numbers[row, j], lower[j], upper[j], mean[j], reach[j])


@kernel
def _quantise_entries(values: Floats, columns: Array, limits: Floats) -> Array:
    out = np.empty(values.size, np.int16)
    for k in range(values.size):
        j = columns[k]
        out[k] = _quantised(values[k], limits[0, j], limits[1, j], limits[2, j], limits[3, j])
    return out


class Encoder:
    def __init__(self, layout: Layout, target: Target | None = None) -> None:
        self._layout = layout
        self._target = target
        limits = [(s.lower, s.upper, s.mean, s.reach) for s in layout.scales]
        self._limits = np.ascontiguousarray(np.array(limits, dtype=np.float64).reshape(-1, 4).T)
        self._matchers = [Matcher(category.levels) for category in layout.categories]

    def __call__(self, cells: RawBatch, _number: int = 0) -> EncodedBatch:
        targets, usable = self._targets(cells)
        encode = self._sparse_cells if self._layout.sparse else self._dense_cells
        return EncodedBatch(*encode(cells), targets, cells.weights * usable, self._layout.dimension)

    def _with_intercept(self, rows: int, measures: int) -> Array:
        dense = np.empty((rows, measures + (self._layout.intercept is not None)), np.int16)
        dense[:, measures:] = UNIT_CELL
        return dense

    def _dense_cells(self, cells: RawBatch) -> tuple[Array, Array, Array, Array]:
        numbers = cells.numbers(self._layout.readings)
        dense = self._with_intercept(*numbers.shape)
        _quantise_dense(numbers, self._limits, dense)
        slots = self.indicator_slots(cells, numbers)
        present = slots >= 0
        starts = np.zeros(cells.rows + 1, np.int64)
        np.cumsum(np.count_nonzero(present, axis=1), out=starts[1:])
        return dense, starts, slots[present], np.full(starts[-1], UNIT_CELL, np.int16)

    def indicator_slots(self, cells: RawBatch, numbers: Floats) -> Array:
        """For each row, the slot that each flag and category sets, or a negative number."""
        layout = self._layout
        first_flag = len(layout.readings) + (layout.intercept is not None)
        slots = np.empty((cells.rows, len(layout.flagged) + len(layout.categories)), np.int32)
        for k, position in enumerate(layout.flagged):
            slots[:, k] = np.where(np.isfinite(numbers[:, position]), -1, first_flag + k)
        for k, category in enumerate(layout.categories):
            column = cells.column(category.column)
            positions = self._matchers[k].distinct_positions(column)
            if category.missing:
                positions[positions == EMPTY] = len(category.levels)
            positions[positions >= 0] += category.first
            slots[:, len(layout.flagged) + k] = positions[column.distinct()[0]]
        return slots

    def _sparse_cells(self, cells: RawBatch) -> tuple[Array, Array, Array, Array]:
        entries = cells.entries(self._layout.readings)
        dense = self._with_intercept(cells.rows, 0)
        columns = entries.indices.astype(np.int32)
        values = _quantise_entries(entries.data, columns, self._limits)
        return dense, entries.indptr.astype(np.int64), columns + np.int32(dense.shape[1]), values

    @functools.cached_property
    def _class_matcher(self) -> Matcher:
        return Matcher(self._target.classes or () if self._target else ())

    def _targets(self, cells: RawBatch) -> tuple[Floats, Array]:
        """Each row's target, and the weight in [0, 1] that it gives the row; zero with none."""
        target = self._target
        if target is None:
            return np.zeros(cells.rows), np.ones(cells.rows, bool)
        column = cells.column(target.column)
        if target.reading is None or target.scale is None:
            positions = self._class_matcher.positions(column)
            labels, weights = np.maximum(positions, 0), positions >= 0
            if target.class_weights is not None:
                weights = weights * np.clip(target.class_weights, 0.0, 1.0)[labels]
            return labels.astype(np.float64), weights
        values, scale = column.numbers(target.reading).astype(np.float64), target.scale
        usable = np.isfinite(values)
        standardised = (np.clip(values, scale.lower, scale.upper) - scale.mean) / scale.spread
        bounded = np.clip(standardised, -_LARGEST_TARGET, _LARGEST_TARGET)
        return np.where(usable, bounded, 0.0), usable
