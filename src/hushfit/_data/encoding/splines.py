"""Evaluate splines of one or two axes quickly, from the rows' positions on each axis.

Claim: the result is that of `Spline.evaluate`, up to rounding. A row's values are not negative and
add up to one at most, and each is at another slot of the term, so they need no clipping.
Guarded by tests/additive/test_privacy.py.
"""

import math

import numpy as np

from hushfit._schema.splines import Axis, Knots, Spline
from hushfit._utils.arrays import Array, Floats, kernel

ABSENT = -1.0

_TILE = 256


def positions_on(axis: Axis, cells: Array) -> Floats:
    """The number of each row's point, with a fraction between two knots, or else `ABSENT`."""
    if isinstance(axis, Knots):
        return _between_knots(np.ascontiguousarray(cells), np.array(axis.knots, np.float64))
    ((positions, values),) = axis.locate(cells)
    return np.where(values > 0, positions, ABSENT)


@kernel
def _between_knots(cells: Floats, knots: Floats) -> Floats:
    positions, tile, left = np.empty(cells.size), np.empty(_TILE), np.empty(_TILE, np.int64)
    inner = np.empty((knots.size + 5) // 8 * 8)
    for j in range(inner.size):
        inner[j] = knots[j + 1] if j < knots.size - 2 else math.inf
    for top in range(0, cells.size, _TILE):
        own, out = cells[top : top + _TILE], positions[top:]
        for k in range(own.size):
            tile[k] = min(max(own[k], knots[0]), knots[-1]) if math.isfinite(own[k]) else knots[0]
            left[k] = 0
        # Knots are few, so counting them eight at a time is quicker than a search.
        for j in range(0, inner.size, 8):
            a, b, c, d = inner[j], inner[j + 1], inner[j + 2], inner[j + 3]
            p, q, r, s = inner[j + 4], inner[j + 5], inner[j + 6], inner[j + 7]
            for k in range(own.size):
                x = tile[k]
                left[k] += (a <= x) + (b <= x) + (c <= x) + (d <= x)
                left[k] += (p <= x) + (q <= x) + (r <= x) + (s <= x)
        for k in range(own.size):
            below, above = knots[np.uint32(left[k])], knots[np.uint32(left[k] + 1)]
            beyond = (tile[k] - below) / (above - below)
            out[k] = left[k] + beyond if math.isfinite(own[k]) else ABSENT
    return positions


def curve_values(positions: Floats, heights: Floats) -> Floats:
    """Of a curve that has a row of `heights` at each point."""
    points = np.arange(ABSENT, len(heights))
    return np.column_stack([np.interp(positions, points, np.append(0, own)) for own in heights.T])


def grid_entries(term: Spline, slow: Floats, fast: Floats, first_slot: int) -> tuple[Array, Floats]:
    """Each row's slots, with -1 for a value of zero, and its values, from its two positions."""
    (downs, heights), (acrosses, widths) = map(_axis_entries, term.axes, (slow, fast))
    values = heights[:, np.newaxis] * widths
    slots = np.where(values > 0, (first_slot + downs * term.sizes[1])[:, np.newaxis] + acrosses, -1)
    shape = term.entries, len(slow)
    return slots.reshape(shape).T, values.reshape(shape).T


def _axis_entries(axis: Axis, positions: Floats) -> tuple[Array, Floats]:
    left = np.floor(positions)
    count, beyond = 1 + isinstance(axis, Knots), positions - left
    points = left.astype(np.int32) + np.arange(count, dtype=np.int32)[:, np.newaxis]
    return points, np.array([(left >= 0) - beyond, beyond][:count])
