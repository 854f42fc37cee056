"""Evaluate the terms of a layout on raw cells, for fitting and for predicting alike.

Claim: whatever a term returns or raises, each row sets only that term's slots, each once; at most
one indicator of a group; and finite sparse values within the term's norm bound. Dense values are
clamped where they are used. No error or warning depends on the rows.
Assumes: a term computes each row by itself. No check can prove that, but `check_term` tries it on
synthetic rows before any real one is encoded. Guarded by tests/pipeline/test_terms.py.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple, TypeGuard

import numpy as np

from hushfit._data.encoding.splines import grid_entries, positions_on
from hushfit._data.table.matching import EMPTY, Matcher
from hushfit._data.table.table import RawBatch
from hushfit._schema.layout import Layout, ParseOptions
from hushfit._schema.splines import Axis, Knots, Period, Spline
from hushfit._schema.terms import (
    DenseTerm,
    Factor,
    HashedFactor,
    IndicatorTerm,
    LevelIndicators,
    SparseTerm,
    Term,
    is_plain,
)
from hushfit._utils.arrays import Array, Floats, kernel
from hushfit._utils.silence import no_warnings

_SYNTHETIC_ROWS = 32


class Evaluated(NamedTuple):
    """The features of a batch, in the user's units. A slot of -1 stands for none."""

    dense: list[tuple[DenseTerm, slice, Floats]]  # each term, its slots, and its unclamped values
    indicators: Array  # for each row and each of the layout's groups, the slot that is set
    sparse: list[tuple[SparseTerm, Array, Floats]]  # each term, and each row's slots and values
    curves: list[tuple[slice, Floats]]  # each spline of one axis: its slots, and `positions_on` it


class TermEvaluator:
    """`readings` stand in for the layout's `inputs`, for a file saved in another style."""

    def __init__(self, layout: Layout, readings: Sequence[ParseOptions] | None = None) -> None:
        self._layout = layout
        self.readings = layout.inputs if readings is None else readings
        self._matchers = {f: Matcher(f.levels) for term in layout.terms for f in term.factors}
        self._terms = [
            (term, at, self._inputs_of(term), [self._matchers[f] for f in term.factors])
            for term, at in layout.placed
        ]
        # A spline reads each of its columns by itself.
        others = [t for t in layout.terms if not (t is layout.numeric or _is_compiled(t))]
        places = layout.positions_of([reading for term in others for reading in term.readings])
        count = max([len(layout.readings), *(place + 1 for place in places)])
        self._read_together = self.readings[:count] if count < len(self.readings) else self.readings

    def _inputs_of(self, term: Term) -> slice | Array:
        """Any other term gets a copy, since the numbers may be the caller's own array."""
        if term is self._layout.numeric and is_plain(term):
            return slice(len(term.readings))
        return np.array(self._layout.positions_of(term.readings), np.intp)

    def __call__(self, cells: RawBatch, numbers: Floats | None = None) -> Evaluated:
        """`numbers` are the cells under `readings`, if they have been read already."""
        numbers = cells.numbers(self._read_together) if numbers is None else numbers
        groups = iter(enumerate(self._layout.groups))
        found = Evaluated([], np.empty((len(self._layout.groups), cells.rows), np.int32).T, [], [])
        axes: dict[Axis, Floats] = {}
        for term, at, inputs, matchers in self._terms:
            if not isinstance(term, DenseTerm | SparseTerm | IndicatorTerm):
                continue
            if type(term) is LevelIndicators:  # once for each distinct value, not for each row
                codes, of_row = _distinct_codes(cells, term.factors[0], matchers[0])
                levels = term.evaluate(np.empty((len(codes), 0)), codes[:, np.newaxis])
                found.indicators[:, next(groups)[0]] = _slots(levels[:, 0], at).take(of_row)
                continue
            if _is_compiled(term):
                first, *others = self._located(term, cells, axes)
                if others:
                    found.sparse.append((term, *grid_entries(term, first, others[0], at.start)))
                else:
                    found.curves.append((at, first))
                continue
            read = numbers[:, inputs], _codes(cells, term.factors, matchers)
            results: list[Any]
            results = [term.evaluate(*read)] if is_plain(term) else _without_errors(term, *read)
            if isinstance(term, DenseTerm):
                found.dense.append((term, at, np.ascontiguousarray(results[0])))
            elif isinstance(term, SparseTerm):
                positions, values = results
                _keep_within_bounds(positions, values, at.start, term.width, float(term.bound))
                found.sparse.append((term, positions, values))
            else:
                for positions, (k, group) in zip(results[0].T, groups, strict=False):
                    found.indicators[:, k] = _slots(positions, group)
        return found

    def positions(self, cells: RawBatch) -> dict[Axis, Floats]:
        """Where the rows lie on each axis of the layout's splines, as in `positions_on`."""
        axes: dict[Axis, Floats] = {}
        for term in filter(_is_compiled, self._layout.terms):
            self._located(term, cells, axes)
        return axes

    def _located(self, term: Spline, cells: RawBatch, known: dict[Axis, Floats]) -> list[Floats]:
        """The positions on each of its axes, which are added to those `known` from other terms."""
        places, factors = iter(self._layout.positions_of(term.readings)), iter(term.factors)
        for axis in term.axes:
            source = next(places) if isinstance(axis, Knots | Period) else next(factors)
            if axis in known:
                continue
            if isinstance(source, Factor):
                codes, of_row = _distinct_codes(cells, source, self._matchers[source])
                known[axis] = positions_on(axis, codes).take(of_row)
            else:
                known[axis] = positions_on(axis, cells.numbers([self.readings[source]])[:, 0])
        return [known[axis] for axis in term.axes]


def _is_compiled(term: Term) -> TypeGuard[Spline]:
    return type(term) is Spline and len(term.axes) <= 2


def _distinct_codes(cells: RawBatch, factor: Factor, matcher: Matcher) -> tuple[Array, Array]:
    """The code of each distinct value, and which of those each row holds."""
    column = cells.column(factor.column)
    if isinstance(factor, HashedFactor):
        return matcher.distinct_hashes(column), column.distinct()[0]
    codes = matcher.distinct_positions(column)
    codes[codes == EMPTY] = len(factor.levels)
    return codes, column.distinct()[0]


def _codes(cells: RawBatch, factors: Sequence[Factor], matchers: Sequence[Matcher]) -> Array:
    codes = np.empty((cells.rows, len(factors)), np.int32)
    for column, factor, matcher in zip(codes.T, factors, matchers, strict=True):
        column[:] = np.take(*_distinct_codes(cells, factor, matcher))
    return codes


def _slots(positions: Array, run: slice) -> Array:
    inside = (positions >= 0) & (positions < run.stop - run.start)
    return np.asarray((positions + (run.start + 1)) * inside - 1)


def _blank(term: Term, rows: int) -> list[Array]:
    """What a term gives for rows of which it knows nothing, in the shapes that it declared."""
    if isinstance(term, SparseTerm):
        return [np.full((rows, term.entries), -1, np.int64), np.zeros((rows, term.entries))]
    if isinstance(term, IndicatorTerm):
        return [np.full((rows, len(term.sizes)), -1, np.int64)]
    return [np.full((rows, term.width), np.nan)]


def _results(term: Term, numbers: Floats, codes: Array) -> list[Array]:
    results = _blank(term, len(numbers))
    with no_warnings():  # converting what it gives can warn too
        given = term.evaluate(numbers.copy(), codes.copy())
        parts = given if isinstance(term, SparseTerm) else [given]
        for result, part in zip(results, parts, strict=True):
            if np.shape(part) != result.shape:
                raise ValueError(f"it gave the shape {np.shape(part)}, not {result.shape}")
            np.copyto(result, part, casting="same_kind")
    return results


def _without_errors(term: Term, numbers: Floats, codes: Array) -> list[Array]:
    """An error would tell of a row. So the rows that raise one are found, and left blank."""
    try:
        return _results(term, numbers, codes)
    except KeyboardInterrupt:
        raise
    except BaseException:  # SystemExit too
        if len(numbers) <= 1:
            return _blank(term, len(numbers))
    middle = len(numbers) // 2
    first = _without_errors(term, numbers[:middle], codes[:middle])
    second = _without_errors(term, numbers[middle:], codes[middle:])
    return [np.concatenate(halves) for halves in zip(first, second, strict=True)]


@kernel
def _keep_within_bounds(
    positions: Array, values: Floats, first: int, width: int, bound: float
) -> None:
    """In place, a row's positions become slots, each once, and its norm is clipped to `bound`."""
    for row in range(positions.shape[0]):
        for k in range(positions.shape[1]):
            is_valid = 0 <= positions[row, k] < width and math.isfinite(values[row, k])
            # In bounds, so that no square overflows.
            value = min(max(values[row, k], -bound), bound) / bound if is_valid else 0.0
            for earlier in range(k):
                if positions[row, earlier] == positions[row, k]:
                    value += values[row, earlier]
                    values[row, earlier] = 0.0
            values[row, k] = value
        squares = 0.0
        for k in range(positions.shape[1]):
            squares += values[row, k] ** 2
        factor = bound / math.sqrt(squares) if squares > 1 else bound
        for k in range(positions.shape[1]):
            values[row, k] *= factor
            positions[row, k] = first + positions[row, k] if values[row, k] else -1


def check_term(term: Term) -> None:
    """Refuse a term that is ill declared, or that fails or mixes rows on synthetic cells."""
    title = type(term).__name__
    if not _is_well_declared(term):
        raise ValueError(
            f"{title} must be a dense, sparse or indicator term, with a finite scale or a place in "
            "a group for each name"
        )
    generator = np.random.default_rng(0)
    shape = _SYNTHETIC_ROWS, len(term.readings)
    numbers = generator.normal(size=shape) * 10.0 ** generator.integers(-1, 10, shape)
    codes = np.empty((_SYNTHETIC_ROWS, len(term.factors)), np.int32)
    for column, factor in zip(codes.T, term.factors, strict=True):
        column[:] = generator.integers(-1, len(factor.levels) + 1, _SYNTHETIC_ROWS)
    with_gaps = numbers.copy()
    with_gaps[:4] = [[np.nan], [np.inf], [-np.inf], [0.0]]
    for sample in (numbers, with_gaps):
        try:
            whole = _results(term, sample, codes)
            alone = [_results(term, sample[[row]], codes[[row]]) for row in range(len(sample))]
        except Exception as error:
            raise ValueError(f"{title} fails on synthetic rows: {error}") from error
        for part, rows in zip(whole, zip(*alone, strict=True), strict=True):
            if not np.array_equal(part, np.concatenate(rows), equal_nan=True):
                raise ValueError(f"{title} must compute each row from that row alone")


def _is_well_declared(term: Term) -> bool:
    if isinstance(term, IndicatorTerm):
        return sum(term.sizes) == term.width and min(term.sizes, default=0) >= 0
    if not isinstance(term, DenseTerm | SparseTerm) or len(term.scales) != term.width:
        return False
    lower, upper, _, spread, _ = term.limits
    ordered = lower < upper if isinstance(term, SparseTerm) else lower <= upper
    return bool(np.isfinite(term.limits).all() and ordered.all() and (spread > 0).all())
