"""Minimise a summed objective until a certificate holds. No cap, warning or error ends it.

Assumes a smooth convex loss and a regulariser of modulus m > 0.
Claim: the result is within tolerance / m of the minimiser. If u is the proximal step from v with
step size t, then r = gradient(u) - gradient(v) + (v - u) / t is an e-subgradient at u, where e is
the step's gap (Nesterov 2013, for e = 0). Strong convexity at u and at the minimiser, a distance d
apart, gives m d^2 <= |r| d + e, and so m d <= |r| + sqrt(m e). That it ends is not claimed for
floats. Guarded by tests/core/erm/test_certified.py.
"""

import itertools
import math

import numpy as np

from hushfit._core.mechanisms.erm.regulariser import Regulariser
from hushfit._core.mechanisms.erm.row_losses import SummedLoss
from hushfit._utils.arrays import Floats

_HASTY_STEPS = 20_000
_ROUNDING = 2.0**-51  # a step that rounding swallows must not pass for a small gradient


def certified_minimiser(
    summed: SummedLoss, regulariser: Regulariser, tolerance: float, hasty_steps: int = _HASTY_STEPS
) -> Floats:
    """Accelerated proximal descent, with restarts and a step size that may grow.

    Those two have no proof. After `hasty_steps` it turns to the constant scheme, which converges
    linearly (Nesterov 2004).
    """
    modulus = regulariser.modulus
    safe = step = 1 / (summed.smoothness + modulus)
    w = ahead = regulariser.minimiser()
    slope, streak = summed.gradient(ahead), 0
    for count in itertools.count():
        hasty = count < hasty_steps
        step = min(step * (1.2 if count > 10 else 3), 1 / modulus) if hasty else safe
        while True:
            target = ahead - step * slope
            found = regulariser.prox(target, step)
            move, next_slope = found - ahead, summed.gradient(found)
            change = next_slope - slope
            if step <= safe or step * (change @ change) <= change @ move:
                break
            step = max(step / 2, safe)
        residual = np.linalg.norm(change - move / step)
        residual += _ROUNDING * (np.linalg.norm(target) + np.linalg.norm(found)) / step
        # The other half of the tolerance is left for the rounding of the sums.
        room = tolerance / 2 - residual
        if room >= 0 and math.sqrt(modulus * regulariser.prox_gap(target, step, found)) <= room:
            break
        streak = 0 if move @ (found - w) < 0 else streak + 1
        root = math.sqrt(modulus * step / (1 + modulus * step))
        momentum = min(streak / (streak + 3) if hasty else 1.0, (1 - root) / (1 + root))
        ahead, w = found + momentum * (found - w), found
        slope = summed.gradient(ahead) if momentum else next_slope
    return found
