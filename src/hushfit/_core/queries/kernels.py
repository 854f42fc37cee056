"""The compiled loops over encoded rows. Their NumPy twins are in tests/core/test_kernels.py.

Floating point is used only within one row, by the same instructions wherever the row stands.
Across rows, only integers are added.
"""

import math

import numpy as np

from hushfit._utils.arrays import (
    Array,
    Floats,
    Integers,
    kernel,
    reordering_kernel,
    reordering_subroutine,
    subroutine,
)
from hushfit.losses import _kernels
from hushfit.losses._codes import LOGISTIC

LARGEST_SLOPE = 2**16 - 1  # times an int16 cell, times 2**32 rows, fits an int64
_TILE = 128  # rows whose cells stay in the first-level cache between two loops
SAFE = 1 - 1e-9  # far more than the rounding of the few operations on one row
_LARGEST_LOGIT = 40.0  # beyond it a probability is within 1e-17 of zero or one
_LARGEST_SIZE = 1e150  # of a slope; beyond it a factor could be subnormal, and so round up

# `dense`, `starts`, `slots` and `values` of a Block.
Stored = tuple[Array, Array, Array, Array]
Limits = tuple[float, float, float, float, float]


@reordering_subroutine
def _margins(stored: Stored, weights: Array, first: int, out: Floats) -> None:
    dense, starts, slots, values = stored
    for k in range(out.size):
        row = np.uint64(first + k)
        margin = np.float32(0)
        for j in range(dense.shape[1]):
            margin += np.float32(dense[row, j]) * weights[j]
        out[k] = margin
    if slots.size:
        for k in range(out.size):
            margin = np.float32(0)
            for entry in range(np.uint64(starts[first + k]), np.uint64(starts[first + k + 1])):
                margin += np.float32(values[entry]) * weights[np.uint32(slots[entry])]
            out[k] += margin


@subroutine
def _accumulate(stored: Stored, slopes: Array, first: int, total: Integers) -> None:
    dense, starts, slots, values = stored
    for k in range(slopes.size):
        row, slope = np.uint64(first + k), slopes[k]
        for j in range(dense.shape[1]):
            total[j] += slope * dense[row, j]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + np.uint64(1)])):
            total[np.uint32(slots[entry])] += slope * values[entry]


@kernel
def margins(stored: Stored, weights: Array) -> Floats:
    """One row of margins for each row of `weights`, which are float32 and for one unit of cell."""
    out = np.empty((weights.shape[0], stored[0].shape[0]))
    for first in range(0, out.shape[1], _TILE):
        for output in range(out.shape[0]):
            _margins(stored, weights[output], first, out[output, first : first + _TILE])
    return out


@subroutine
def _shrinkage(size: float, norm: float, weight: float, limits: Limits) -> float:
    """The factor that takes a slope of this size to the integer grid, within its limit.

    The row is first weighted down to the norm `limits[0]`. Then size * norm is clipped to
    `limits[1]`, and size to `limits[2]`, which is LARGEST_SLOPE on the grid. Where the two labels'
    sizes add up to `limits[4]`, the larger is clipped and the other shrinks alike.
    """
    size = max(size, limits[4] - size)
    allowed = min(limits[1] / norm, limits[2])
    factor = min(min(1.0, limits[0] / norm), allowed / size) * (weight * limits[3])
    return float(factor) if size < _LARGEST_SIZE else 0.0


def slope_limits(row_norm: float, clip: float, slope_cap: float, span: float = 0.0) -> Limits:
    return row_norm, clip, slope_cap, SAFE * LARGEST_SLOPE / slope_cap, span


@subroutine
def _logistic(margin: float) -> float:
    """Within 1e-13, by a series and squaring. Unlike a call of `exp`, that vectorises."""
    x = min(max(margin, -_LARGEST_LOGIT), _LARGEST_LOGIT) / -256
    power = 1 / 24 + x * (1 / 120 + x * (1 / 720 + x * (1 / 5040)))
    power = 1 + x * (1 + x * (1 / 2 + x * (1 / 6 + x * power)))
    for _ in range(8):
        power *= power
    return 1 / (1 + power)


@subroutine
def _truncated(value: float) -> int:
    """Toward zero, which can only shorten a vector. A value that is not finite becomes zero."""
    return np.int32(value if abs(value) <= LARGEST_SLOPE else 0.0)  # type: ignore[return-value]


@kernel
def clipped_gradient(
    stored: Stored,
    targets: Floats,
    row_weights: Floats,
    norms: Floats,
    weights: Array,
    code: int,
    parameter: float,
    limits: Limits,
) -> Integers:
    """Margins, slopes, clipping and the sum in one pass, for a compiled loss with one margin."""
    total = np.zeros(weights.size, np.int64)
    tile, slopes = np.empty(_TILE), np.empty(_TILE, np.int32)
    for first in range(0, targets.size, _TILE):
        count = min(_TILE, targets.size - first)
        _margins(stored, weights, first, tile[:count])
        y, norm, weight = targets[first:], norms[first:], row_weights[first:]
        if code == LOGISTIC:
            for k in range(count):
                tile[k] = _logistic(tile[k]) - y[k]
        else:
            for k in range(count):
                tile[k] = _kernels.slope(code, parameter, tile[k], y[k])
        for k in range(count):
            slopes[k] = _truncated(tile[k] * _shrinkage(abs(tile[k]), norm[k], weight[k], limits))
        _accumulate(stored, slopes[:count], first, total)
    return total


@kernel
def clipped_sum(
    stored: Stored,
    slopes: Floats,
    row_weights: Floats,
    norms: Floats,
    limits: Limits,
    order: int,
    dimension: int,
) -> Integers:
    """The same for any slopes, one row of them for each table row, sized in the L`order` norm."""
    rows, outputs = slopes.shape
    total = np.zeros((outputs, dimension), np.int64)
    tile = np.empty((outputs, _TILE), np.int32)
    for first in range(0, rows, _TILE):
        count = min(_TILE, rows - first)
        for k in range(count):
            row, size = first + k, 0.0
            for output in range(outputs):
                size += abs(slopes[row, output]) if order == 1 else slopes[row, output] ** 2
            # The floor keeps a size whose square underflowed from passing for zero.
            size = max(size if order == 1 else math.sqrt(size), 1e-150) if size >= 0 else math.inf
            factor = _shrinkage(size, norms[row], row_weights[row], limits)
            for output in range(outputs):
                tile[output, k] = _truncated(slopes[row, output] * factor)
        for output in range(outputs):
            _accumulate(stored, tile[output, :count], first, total[output])
    return total


@reordering_kernel
def diagonal_norms(stored: Stored, scales: Floats, order: int) -> Floats:
    dense, starts, slots, values = stored
    norms = np.empty(dense.shape[0])
    for row in range(dense.shape[0]):
        squares, sizes = 0.0, 0.0
        for j in range(dense.shape[1]):
            value = dense[row, j] * scales[j]
            squares += value * value
            sizes += abs(value)
        for entry in range(starts[row], starts[row + 1]):
            value = values[entry] * scales[slots[entry]]
            squares += value * value
            sizes += abs(value)
        norms[row] = sizes if order == 1 else math.sqrt(squares)
    return norms


@kernel
def gram_norms(stored: Stored, gram: Floats) -> Floats:
    """Upper bounds on the root of c' G c, for the cells c of each row and an exact Gram matrix G.

    With k cells, the nested sums err by under (2k + 4) 2**-53 |c|' |G| |c| (Higham 2002, chapter
    3), and |G[i, j]| is at most the root of G[i, i] G[j, j]. Four times that error is added.
    """
    dense, starts, slots, values = stored
    roots, cells = np.empty(len(gram)), np.zeros(len(gram) + 3)
    places, one = np.zeros(len(cells), np.uint32), np.uint64(1)
    for slot in range(len(gram)):
        roots[slot] = math.sqrt(gram[slot, slot])
    norms = np.empty(dense.shape[0])
    for row in range(norms.size):
        count = np.uint64(dense.shape[1])
        for column in range(count):
            places[column], cells[column] = column, dense[row, column]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            places[count], cells[count] = slots[entry], values[entry]
            count += np.uint64(roots[np.uint32(slots[entry])] > 0)  # or else the map ignores it
        cells[count] = cells[count + one] = cells[count + one + one] = 0.0
        square, size = 0.0, 0.0
        # Four cells at a time, so that four sums advance together. Zeros fill the last four.
        for first in range(0, count, 4):
            i = np.uint64(first)
            j, k, m = i + one, i + np.uint64(2), i + np.uint64(3)
            p, q, r, s = places[i], places[j], places[k], places[m]
            a = b = c = d = 0.0
            for earlier in range(i):
                cell, place = cells[earlier], places[earlier]
                a, b = a + cell * gram[p, place], b + cell * gram[q, place]
                c, d = c + cell * gram[r, place], d + cell * gram[s, place]
            b = b + cells[i] * gram[q, p]
            c = c + cells[i] * gram[r, p] + cells[j] * gram[r, q]
            d = d + cells[i] * gram[s, p] + cells[j] * gram[s, q] + cells[k] * gram[s, r]
            square += cells[i] * (2 * a + cells[i] * gram[p, p])
            square += cells[j] * (2 * b + cells[j] * gram[q, q])
            square += cells[k] * (2 * c + cells[k] * gram[r, r])
            square += cells[m] * (2 * d + cells[m] * gram[s, s])
            size = size + abs(cells[i]) * roots[p] + abs(cells[j]) * roots[q]
            size = size + abs(cells[k]) * roots[r] + abs(cells[m]) * roots[s]
        norms[row] = math.sqrt(square + (count + 2) * 2.0**-50 * size * size)
    return norms


@kernel
def add_cell_products(stored: Stored, factors: Array, total: Integers) -> None:
    """Add each pair of a row's cells once, times the row's factor, to `total`."""
    dense, starts, slots, values = stored
    places, cells = np.empty(len(total), np.uint32), np.empty(len(total), np.int64)
    flat, one = total.reshape(-1), np.uint64(1)
    for row in range(dense.shape[0]):
        # As in `gram_norms`. A call for each row would add a quarter to the time.
        count = np.uint64(dense.shape[1])
        for column in range(count):
            places[column], cells[column] = column, dense[row, column]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            places[count], cells[count] = slots[entry], values[entry]
            count += one
        for i in range(count):
            line, scaled = places[i] * np.uint64(len(total)), factors[row] * cells[i]
            for j in range(i + one):
                flat[line + places[j]] += scaled * cells[j]


@kernel
def check_sums(excess: Floats, slopes: Floats, row_weights: Floats, longest: float) -> Integers:
    """The sums of a `FitCheck`, from entries in units of their caps. A row is `longest` long."""
    total, entries = np.zeros(2 + slopes.shape[1], np.int64), np.empty(1 + slopes.shape[1])
    for row in range(excess.size):
        squares = 0.0
        for k in range(entries.size):
            entry = slopes[row, k - 1] if k else excess[row]
            entries[k] = 0.0 if math.isnan(entry) else min(max(entry, -1e100), 1e100)
            squares += entries[k] ** 2 if k else 0.0
        norm = max(math.sqrt(squares + entries[0] ** 2), 1.0)
        factor = row_weights[row] * longest / norm * SAFE
        total[0] += np.int64((squares > 1) * norm * factor)
        for k in range(entries.size):
            total[k + 1] += np.int64(entries[k] * factor)
    return total


@reordering_kernel
def complete_images(stored: Stored, columns: Floats, first: int, images: Floats) -> Floats:
    """Add the stored entries' part to each row's image under a matrix, and return its norm."""
    _, starts, slots, values = stored
    norms = np.empty(images.shape[0])
    for k in range(images.shape[0]):
        image = images[k]
        for entry in range(starts[first + k], starts[first + k + 1]):
            value, column = np.float64(values[entry]), columns[slots[entry]]
            for j in range(image.size):
                image[j] += value * column[j]
        squares = 0.0
        for j in range(image.size):
            squares += image[j] * image[j]
        norms[k] = math.sqrt(squares)
    return norms


@kernel
def scale_and_truncate(images: Floats, factors: Floats) -> None:
    for k in range(images.shape[0]):
        factor = factors[k] * SAFE if math.isfinite(factors[k]) else 0.0
        for j in range(images.shape[1]):
            images[k, j] = np.trunc(images[k, j] * factor)
