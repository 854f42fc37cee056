"""Encode raw cells by a public layout. A row's encoding depends on that row alone.

Claim: every cell is an int16 within ±LARGEST_CELL, a row sets each slot once, and no row is longer
than `Design.largest_norm`, whatever the terms return.
Guarded by tests/pipeline/test_terms.py.
"""

import functools
import math

import numpy as np

from hushfit._data.encoding.evaluation import Evaluated, TermEvaluator, check_term
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.table.matching import Matcher
from hushfit._data.table.table import RawBatch
from hushfit._schema.layout import LARGEST_CELL, UNIT_CELL, Layout, Scale, Target
from hushfit._schema.splines import Spline
from hushfit._schema.terms import is_plain
from hushfit._utils.arrays import Array, Floats, kernel, subroutine

_LARGEST_TARGET = 1e100  # in spreads; keeps every loss finite


@subroutine
def _quantised(value: float, lower: float, upper: float, mean: float, reach: float) -> int:
    if not (math.isfinite(value) and reach > 0):
        return 0
    cell = np.rint((min(max(value, lower), upper) - mean) / reach * LARGEST_CELL)
    return int(min(max(cell, -LARGEST_CELL), LARGEST_CELL))


@kernel
def _quantise_dense(numbers: Floats, limits: Floats, out: Array, first: int) -> None:
    lower, upper, mean, reach = limits[0], limits[1], limits[2], limits[4]
    for row in range(numbers.shape[0]):
        cells = out[row, first:]
        for j in range(numbers.shape[1]):
            cells[j] = _quantised(numbers[row, j], lower[j], upper[j], mean[j], reach[j])


@kernel
def _quantise_entries(values: Floats, columns: Array, limits: Floats) -> Array:
    out = np.empty(values.size, np.int16)
    for k in range(values.size):
        j = columns[k]
        out[k] = _quantised(values[k], limits[0, j], limits[1, j], limits[2, j], limits[4, j])
    return out


@kernel
def _packed(
    slots: Array, cells: Array, positions: Floats, firsts: Array, most: int
) -> tuple[Array, Array, Array]:
    """From a column for each row: its `slots` and `cells`, and its `positions` on the curves that
    begin at the slots `firsts`. There are `most` entries in all, or fewer.
    """
    starts = np.zeros(slots.shape[1] + 1, np.int64)
    places, values = np.empty(most + 1, np.int32), np.empty(most + 1, np.int16)
    end = np.uint64(0)
    # An entry that is not set is written too, and then overwritten, which saves a branch.
    for row in range(slots.shape[1]):
        for k in range(slots.shape[0]):
            places[end], values[end] = slots[k, row], cells[k, row]
            end += np.uint64(slots[k, row] >= 0)
        for k in range(firsts.size):
            scaled = np.int64(positions[k, row] * 2**15)
            left, beyond = scaled >> 15, scaled & LARGEST_CELL
            places[end], values[end] = firsts[k] + left, LARGEST_CELL - beyond
            end += np.uint64(left >= 0)
            places[end], values[end] = firsts[k] + left + 1, beyond
            end += np.uint64(beyond > 0)
        starts[row + 1] = end
    return starts, places[:end], values[:end]


def _stored(found: Evaluated) -> tuple[Array, Array, Array]:
    """The starts, slots and values of the indicators, sparse terms and curves."""
    runs, rows = [found.indicators.T, *(own.T for _, own, _ in found.sparse)], len(found.indicators)
    ends = np.cumsum([len(run) for run in runs])
    slots = np.concatenate(runs, out=np.empty((ends[-1], rows), np.int32))
    cells = np.full(slots.shape, UNIT_CELL, np.int16)
    for (term, _, values), out in zip(found.sparse, np.split(cells, ends)[1:], strict=False):
        # Rounding toward zero keeps a row within the bound on its norm.
        np.multiply(values.T / term.bound, LARGEST_CELL, out=out, casting="unsafe")
    firsts = np.array([at.start for at, _ in found.curves], np.int64)
    positions = np.reshape([own for _, own in found.curves], (len(firsts), rows))
    most = int(np.count_nonzero(slots >= 0)) + 2 * positions.size
    return _packed(slots, cells, positions, firsts, most)


class Encoder:
    def __init__(self, layout: Layout, target: Target | None = None) -> None:
        self._layout = layout
        self._target = target
        for term in layout.terms:
            if not (is_plain(term) or type(term) is Spline):  # tests check these
                check_term(term)
        self.evaluate = TermEvaluator(layout)

    def __call__(self, cells: RawBatch, _number: int = 0) -> EncodedBatch:
        targets, usable = self.targets(cells)
        encode = self._sparse_cells if self._layout.sparse else self._dense_cells
        return EncodedBatch(*encode(cells), targets, cells.weights * usable, self._layout.dimension)

    def _with_intercept(self, rows: int) -> Array:
        dense = np.empty((rows, self._layout.dense_width), np.int16)
        if self._layout.intercept is not None:
            dense[:, self._layout.intercept] = UNIT_CELL
        return dense

    def _dense_cells(self, cells: RawBatch) -> tuple[Array, Array, Array, Array]:
        found, dense = self.evaluate(cells), self._with_intercept(cells.rows)
        for term, at, values in found.dense:
            _quantise_dense(values, term.limits, dense, at.start)
        return dense, *_stored(found)

    def _sparse_cells(self, cells: RawBatch) -> tuple[Array, Array, Array, Array]:
        entries = cells.entries(self._layout.numeric.columns)
        dense = self._with_intercept(cells.rows)
        columns = entries.indices.astype(np.int32)
        values = _quantise_entries(entries.data, columns, self._layout.numeric.limits)
        return dense, entries.indptr.astype(np.int64), columns + np.int32(dense.shape[1]), values

    @functools.cached_property
    def _class_matcher(self) -> Matcher:
        return Matcher(self._target.classes or () if self._target else ())

    def targets(self, cells: RawBatch) -> tuple[Floats, Array]:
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
        return np.where(usable, standardised_targets(values, scale), 0.0), usable


def standardised_targets(values: Floats, scale: Scale) -> Floats:
    standardised = (np.clip(values, scale.lower, scale.upper) - scale.mean) / scale.spread
    return np.asarray(np.clip(standardised, -_LARGEST_TARGET, _LARGEST_TARGET))
