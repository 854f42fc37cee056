"""The two halves of a step on one row, compiled. They hold no row and draw no noise."""

import math

from hushfit._utils.arrays import Floats, kernel
from hushfit.constraints._projections import prox_in_place
from hushfit.losses import _kernels
from hushfit.losses._codes import DISTANCE, MULTINOMIAL

_LARGEST_WEIGHT = 1e100


@kernel
def row_gradient(
    code: int, parameter: float, weights: Floats, x: Floats, y: float, slopes: Floats, out: Floats
) -> None:
    """Of a built-in loss. `weights` and `out` are flat; `slopes` has room for each margin."""
    d = x.size
    if code == DISTANCE:
        squares = 0.0
        for j in range(d):
            squares += (weights[j] - x[j]) ** 2
        for j in range(d):
            out[j] = (weights[j] - x[j]) / math.sqrt(squares) if squares > 0 else 0.0
        return
    for k in range(slopes.size):
        slopes[k] = 0.0
        for j in range(d):
            slopes[k] += weights[k * d + j] * x[j]
    if code == MULTINOMIAL:
        _kernels.multinomial_in_place(slopes, y)
    else:
        slopes[0] = _kernels.slope(code, parameter, slopes[0], y)
    for k in range(slopes.size):
        for j in range(d):
            out[k * d + j] = slopes[k] * x[j]


@kernel
def proximal_step(
    weights: Floats,
    gradient: Floats,
    size: float,
    rule: tuple[int, Floats, float, float, Floats],
) -> None:
    """`rule` is the set's code and parameters, the L1 and L2 strengths, and a one for each weight
    that they apply to. The others are intercepts, which come with no set. Overwrites `gradient`.
    """
    set_code, set_parameters, l1, l2, penalised = rule
    for j in range(weights.size):
        weights[j] = min(max(weights[j] - size * gradient[j], -_LARGEST_WEIGHT), _LARGEST_WEIGHT)
        gradient[j] = weights[j]
    prox_in_place(set_code, set_parameters, size * l1, size * l2, weights)
    for j in range(weights.size):
        if not penalised[j]:
            weights[j] = gradient[j]
