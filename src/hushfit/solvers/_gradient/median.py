"""What `solver="auto"` does for the geometric median of columns in different units."""

import math

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.queries.directions import Directions
from hushfit._utils.arrays import Floats

_STEP_COUNTS = (48, 32, 24, 16, 12, 8, 6, 4, 2)
_TARGET_NOISE = 0.05  # in one step, in spreads
_LONGEST_STEP = 2.0


def search_median(curator: Curator, steps: Floats, sizes: Floats, rows: float) -> Floats:
    """Start at the means. `sizes`, of norm one, are the columns' spreads in the user's units.

    The distance has no known curvature, and none at all at a value that many rows share. So each
    coordinate has its own step size, which is halved when its gradient changes sign.
    """
    allocator, point = BudgetAllocator(curator, rows), np.zeros(len(steps))

    def noise(clip: float, count: int) -> float:
        return allocator.mean_noise_std(Directions(point, steps, sizes, clip), 1 / count)

    # Columns of one size need the first clip exactly, and no row needs more than the second.
    tight, loose = math.sqrt(len(steps)), 1 / max(float(sizes.min()), 1e-100)
    clip = min(loose, tight * max(1.0, 0.25 / noise(tight, 1) ** 0.3))
    count = next((n for n in _STEP_COUNTS if noise(clip, n) < _TARGET_NOISE), 2)
    # With more noise than a spread, the means are the better guess.
    longest = _LONGEST_STEP / (1 + (4 * noise(clip, count)) ** 2)
    rates, previous, path = np.full(len(steps), longest / 2), np.zeros(len(steps)), []
    for _ in range(count):
        query = Directions(point, steps, sizes, clip)
        gradient = allocator.mean(query, 1 / count, "gradient").value
        rates *= np.select([gradient * previous < 0, gradient * previous > 0], [0.5, 1.25], 1.0)
        rates = np.minimum(rates, longest)
        point, previous = point - rates * gradient, gradient
        path.append(point)
    return np.asarray(np.mean(path[count // 2 :], axis=0))
