"""Evaluate splines of one or two axes in compiled loops, locating each axis once for all terms.

Claim: the result is that of `Spline.evaluate`, up to rounding. A row's values are not negative and
add up to one at most, and each is at another slot of the term, so they need no clipping.
Guarded by tests/additive/test_privacy.py.
"""

import math

import numpy as np

from hushfit._schema.splines import Axis, Knots
from hushfit._utils.arrays import Array, Floats, kernel

_TILE = 256

# A row has its first position, and a value there and at each following one.
Located = tuple[Array, Floats]


def located(axis: Axis, cells: Array) -> Located:
    if isinstance(axis, Knots):
        return _between_knots(np.ascontiguousarray(cells), np.array(axis.knots, np.float64))
    ((positions, values),) = axis.locate(cells)
    return positions.astype(np.int32), values.reshape(-1, 1)


@kernel
def _between_knots(cells: Floats, knots: Floats) -> Located:
    lefts, values = np.empty(cells.size, np.int32), np.empty((cells.size, 2))
    tile = np.empty(_TILE)
    for top in range(0, cells.size, _TILE):
        own, left, out = cells[top : top + _TILE], lefts[top:], values[top:]
        for k in range(own.size):
            tile[k] = min(max(own[k], knots[0]), knots[-1]) if math.isfinite(own[k]) else knots[0]
            left[k] = 0
        # The binary searches of a tile advance together, so that none waits for its last step.
        count = knots.size - 1
        while count > 1:
            half = count >> 1
            for k in range(own.size):
                left[k] += half * (knots[np.uint32(left[k] + half)] <= tile[k])
            count -= half
        for k in range(own.size):
            below, above = knots[np.uint32(left[k])], knots[np.uint32(left[k] + 1)]
            beyond = (tile[k] - below) / (above - below)
            out[k, 0], out[k, 1] = math.isfinite(own[k]) - beyond, beyond
    return lefts, values


@kernel
def curve_entries(axis: Located, first_slot: int) -> tuple[Array, Floats]:
    """Each row's slots, with -1 for a value of zero, and its values."""
    lefts, values = axis
    slots = np.empty(values.shape, np.int32)
    for k in range(values.shape[1]):
        for row in range(lefts.size):
            slots[row, k] = (first_slot + lefts[row] + k + 1) * (values[row, k] != 0) - 1
    return slots, values


@kernel
def grid_entries(slow: Located, fast: Located, size: int, first_slot: int) -> tuple[Array, Floats]:
    """The same for the product of two axes, of which the `fast` one has `size` points."""
    count = fast[1].shape[1]
    slots = np.empty((slow[0].size, slow[1].shape[1] * count), np.int32)
    values = np.empty(slots.shape)
    for k in range(slots.shape[1]):
        i, j = divmod(k, count)
        for row in range(slots.shape[0]):
            values[row, k] = value = slow[1][row, i] * fast[1][row, j]
            slot = first_slot + (slow[0][row] + i) * size + fast[0][row] + j
            slots[row, k] = (slot + 1) * (value != 0) - 1
    return slots, values
