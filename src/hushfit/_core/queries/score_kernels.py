"""The compiled loops behind the estimating equation, over rows that are grouped into units.

Floating point is used only within one unit, by the same instructions wherever the unit stands.
Guarded by tests/core/test_score_sensitivity.py, against plain NumPy.
"""

import math

import numpy as np

from hushfit._utils.arrays import Floats, Integers, kernel, reordering_kernel

_SAFE = 1 - 1e-9  # far more than the rounding of the operations on one unit
LARGEST = 1e100  # a unit with a larger size, or none, adds nothing


@kernel
def products(numbers: Floats, slots: Integers, matrix: Floats) -> Floats:
    """Each row's features times `matrix`, which has one row for each feature."""
    out = np.zeros((numbers.shape[0], matrix.shape[1]))
    for row in range(out.shape[0]):
        for j in range(numbers.shape[1]):
            value = numbers[row, j]
            for k in range(out.shape[1]):
                out[row, k] += value * matrix[j, k]
        for j in range(slots.shape[1]):
            slot = slots[row, j]
            if slot >= 0:
                for k in range(out.shape[1]):
                    out[row, k] += matrix[slot, k]
    return out


@reordering_kernel
def squared_norms(vectors: Floats) -> Floats:
    out = np.empty(vectors.shape[0])
    for row in range(vectors.shape[0]):
        total = 0.0
        for k in range(vectors.shape[1]):
            total += vectors[row, k] * vectors[row, k]
        out[row] = total
    return out


@kernel
def unit_sums(vectors: Floats, factors: Floats, starts: Integers) -> Floats:
    """For each unit, the sum of its rows' vectors times their factors."""
    out = np.zeros((starts.size - 1, vectors.shape[1]))
    for unit in range(out.shape[0]):
        for row in range(starts[unit], starts[unit + 1]):
            factor = factors[row]
            for k in range(out.shape[1]):
                out[unit, k] += factor * vectors[row, k]
    return out


@kernel
def clip_to_grid(vectors: Floats, starts: Integers, clip: float, longest: float) -> None:
    """Scale each unit's rows so that together they have a Frobenius norm of `clip` at most, then
    scale `clip` to `longest`, and truncate toward zero, which can only shorten them.
    """
    squares = squared_norms(vectors)
    for unit in range(starts.size - 1):
        total = 0.0
        for row in range(starts[unit], starts[unit + 1]):
            total += squares[row]
        size = math.sqrt(total)
        factor = _SAFE * longest / max(size, clip)
        for row in range(starts[unit], starts[unit + 1]):
            if size < LARGEST:
                for k in range(vectors.shape[1]):
                    vectors[row, k] = np.trunc(vectors[row, k] * factor)
            else:
                vectors[row] = 0.0
