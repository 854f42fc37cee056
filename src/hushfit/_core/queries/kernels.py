"""The compiled loops over encoded rows. Their NumPy twins are in tests/core/test_kernels.py.

Floating point is used only within one row, by the same instructions wherever the row stands.
Across rows, only integers are added.
"""

import math

import numpy as np

from hushfit._utils.arrays import Array, Floats, Integers, kernel, reordering_kernel
from hushfit.losses import _kernels

LARGEST_SLOPE = 2**16 - 1  # times an int16 cell, times 2**32 rows, fits an int64
_TILE = 128  # rows whose cells stay in the first-level cache between two loops
_SAFE = 1 - 1e-9  # far more than the rounding of the few operations on one row
_LARGEST_SIZE = 1e150  # of a slope; beyond it a factor could be subnormal, and so round up

# `dense`, `starts`, `slots` and `values` of a Block.
Stored = tuple[Array, Array, Array, Array]


@reordering_kernel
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


@kernel
def _accumulate(stored: Stored, slopes: Array, first: int, total: Integers) -> None:
    dense, starts, slots, values = stored
    whole = slopes.size - slopes.size % 4
    for k in range(0, whole, 4):
        row = np.uint64(first + k)
        one, two, three = np.uint64(1), np.uint64(2), np.uint64(3)
        a, b, c, d = slopes[k], slopes[k + 1], slopes[k + 2], slopes[k + 3]
        for j in range(dense.shape[1]):
            total[j] += (
                a * dense[row, j]
                + b * dense[row + one, j]
                + c * dense[row + two, j]
                + d * dense[row + three, j]
            )
    for k in range(whole, slopes.size):
        for j in range(dense.shape[1]):
            total[j] += slopes[k] * dense[first + k, j]
    if slots.size:
        for k in range(slopes.size):
            slope = slopes[k]
            for entry in range(np.uint64(starts[first + k]), np.uint64(starts[first + k + 1])):
                total[np.uint32(slots[entry])] += slope * values[entry]


@kernel
def margins(stored: Stored, weights: Array) -> Floats:
    """One row of margins for each row of `weights`, which are float32 and for one unit of cell."""
    out = np.empty((weights.shape[0], stored[0].shape[0]))
    for first in range(0, out.shape[1], _TILE):
        for output in range(out.shape[0]):
            _margins(stored, weights[output], first, out[output, first : first + _TILE])
    return out


@kernel
def _shrinkage(size: float, norm: float, weight: float, limits: Floats) -> float:
    """The factor that takes a slope of this size to the integer grid, within its limit.

    The row is first weighted down to the norm `limits[0]`. Then size * norm is clipped to
    `limits[1]`, and size to `limits[2]`, which is LARGEST_SLOPE on the grid. Where the two labels'
    sizes add up to `limits[4]`, the larger is clipped and the other shrinks alike.
    """
    size = max(size, limits[4] - size)
    allowed = min(limits[1] / norm, limits[2])
    factor = min(min(1.0, limits[0] / norm), allowed / size) * (weight * limits[3])
    return float(factor) if size < _LARGEST_SIZE else 0.0


@kernel
def slope_limits(row_norm: float, clip: float, slope_cap: float, span: float = 0.0) -> Floats:
    return np.array([row_norm, clip, slope_cap, _SAFE * LARGEST_SLOPE / slope_cap, span])


@kernel
def _truncated(value: float) -> int:
    """Toward zero, which can only shorten a vector. A value that is not finite becomes zero."""
    return int(value) if abs(value) <= LARGEST_SLOPE else 0


@kernel
def clipped_gradient(
    stored: Stored,
    targets: Floats,
    row_weights: Floats,
    norms: Floats,
    weights: Array,
    code: int,
    parameter: float,
    limits: Floats,
) -> Integers:
    """Margins, slopes, clipping and the sum in one pass, for a compiled loss with one margin."""
    total = np.zeros(weights.size, np.int64)
    tile, slopes = np.empty(_TILE), np.empty(_TILE, np.int32)
    for first in range(0, targets.size, _TILE):
        count = min(_TILE, targets.size - first)
        _margins(stored, weights, first, tile[:count])
        y, norm, weight = targets[first:], norms[first:], row_weights[first:]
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
    limits: Floats,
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
    roots, width = np.sqrt(np.diag(gram)), dense.shape[1]
    cells, places = np.empty(roots.size), np.arange(roots.size).astype(np.uint64)
    norms = np.empty(dense.shape[0])
    for row in range(dense.shape[0]):
        count = width
        for j in range(width):
            cells[j] = dense[row, j]
        for entry in range(starts[row], starts[row + 1]):
            cells[count], places[count] = values[entry], slots[entry]
            count += 1
        square, size = 0.0, 0.0
        for i in range(count):
            place, earlier = places[i], 0.0
            for j in range(np.uint64(i)):
                earlier += cells[j] * gram[place, places[j]]
            square += cells[i] * (2 * earlier + cells[i] * gram[place, place])
            size += abs(cells[i]) * roots[place]
        norms[row] = math.sqrt(square + (count + 2) * 2.0**-50 * size * size)
    return norms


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
        factor = factors[k] * _SAFE if math.isfinite(factors[k]) else 0.0
        for j in range(images.shape[1]):
            images[k, j] = np.trunc(images[k, j] * factor)
