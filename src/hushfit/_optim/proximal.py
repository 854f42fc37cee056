"""Minimise a convex function that is public. No row is involved, so nothing here is charged."""

from collections.abc import Callable

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.constraints import Constraint, Unconstrained
from hushfit.penalties import L2, Penalty

Prox = Callable[[Floats, float], Floats]

_MOST_STEPS = 5000
_MOST_HALVINGS = 200


def prox_of(penalty: Penalty | None, constraint: Constraint, bound: np.ndarray) -> Prox:
    """The proximal step of a penalty and a set, on the columns that `bound` flags."""
    if not bound.any() or (isinstance(constraint, Unconstrained) and penalty is None):
        return lambda weights, _step: weights

    def prox(weights: Floats, step: float) -> Floats:
        moved = weights.copy()
        moved[:, bound] = (penalty or L2(0)).prox(weights[:, bound], step, constraint=constraint)
        return moved

    return prox


def ridge_prox(ridges: Floats) -> Prox:
    """The proximal step of an L2 penalty with its own strength on each column."""
    return lambda weights, step: weights / (1 + step * ridges)


def descend(
    gradient: Callable[[Floats], Floats], prox: Prox, start: Floats, tolerance: float
) -> tuple[Floats, bool]:
    """The minimiser, and whether the proximal gradient fell to `tolerance`.

    Accelerated proximal descent (Beck and Teboulle 2009), restarted when it overshoots. Steps are
    sized from gradients alone, since a user's loss may have no value.
    """
    weights = ahead = prox(start, 0.0)
    step, streak = 1.0, 0
    for _ in range(_MOST_STEPS):
        slope = gradient(ahead)
        for _ in range(_MOST_HALVINGS):
            candidate = prox(ahead - step * slope, step)
            move = candidate - ahead
            length = np.vdot(move, move)
            if step * np.vdot(gradient(candidate) - slope, move) <= length:
                break
            step /= 2
        else:
            break
        if length <= (tolerance * step) ** 2:
            return candidate, True
        streak = 0 if np.vdot(move, candidate - weights) < 0 else streak + 1
        ahead = candidate + streak / (streak + 3) * (candidate - weights)
        weights, step = candidate, step * 1.1
    return weights, False
