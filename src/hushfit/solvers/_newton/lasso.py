"""Add an L1 penalty to a quadratic model whose minimiser is known. No row is involved."""

import numpy as np

from hushfit._utils.arrays import Floats, kernel
from hushfit.solvers._whitening import Whitening

_MOST_SWEEPS = 500


def thresholded(whitening: Whitening, free: Floats, hessian: Floats, strength: Floats) -> Floats:
    """The coordinates c that minimise hessian (c - free)^2 / 2 + strength |weights|, by rows."""
    thresholds = strength * whitening.scales * whitening.slopes
    if (axes := whitening.axes) is None:
        return np.sign(free) * np.maximum(np.abs(free) - thresholds / hessian, 0)
    weights = free @ axes
    for row in range(len(free)):
        _descend_by_coordinates((axes.T * hessian[row]) @ axes, thresholds[row], weights[row])
    return weights @ axes.T


@kernel
def _descend_by_coordinates(hessian: Floats, thresholds: Floats, weights: Floats) -> None:
    gradient = np.zeros(weights.size)
    for _ in range(_MOST_SWEEPS):
        largest = 0.0
        for j in range(weights.size):
            free = weights[j] * hessian[j, j] - gradient[j]
            change = np.sign(free) * max(abs(free) - thresholds[j], 0) / hessian[j, j] - weights[j]
            if change:
                weights[j] += change
                largest = max(largest, change * change * hessian[j, j])
                for k in range(weights.size):
                    gradient[k] += change * hessian[j, k]
        if largest < 1e-16:
            return
