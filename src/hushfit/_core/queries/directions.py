"""The gradient of the distance to the rows, in coordinates that suit each column.

Assumes that the point and all limits are public or released.
Source: clipping each row's part bounds the sensitivity of a sum (Abadi et al. 2016).
Guarded by tests/core/test_sensitivity.py; the kernel's twin is in tests/core/test_kernels.py.
"""

import dataclasses
import math

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.kernels import Stored
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Floats, Integers, kernel

_SAFE = 1 - 1e-9  # far more than the rounding of the operations on one row


@kernel
def _sum_directions(
    stored: Stored, weights: Floats, steps: Floats, point: Floats, sizes: Floats, clip: float
) -> Integers:
    dense, starts, slots, values = stored
    total, offset = np.zeros(point.size, np.int64), np.empty(point.size)
    for row in range(weights.size):
        for j in range(point.size):
            offset[j] = point[j] - (dense[row, j] * steps[j] if j < dense.shape[1] else 0.0)
        for entry in range(starts[row], starts[row + 1]):
            offset[slots[entry]] -= values[entry] * steps[slots[entry]]
        length, distance = 0.0, 0.0
        for j in range(point.size):
            length += offset[j] ** 2
            distance += (offset[j] * sizes[j]) ** 2
        # A row at the point adds nothing, nor does one whose squares underflow or overflow.
        if 1e-200 < length < 1e200:
            reach = max(math.sqrt(length), clip * math.sqrt(distance))
            factor = _SAFE * ONE * weights[row] / reach
            for j in range(point.size):
                total[j] += int(offset[j] * factor)
    return total


@dataclasses.dataclass(frozen=True)
class Directions(Query):
    """The sum over rows of z / |sizes * z|, clipped to `clip`, where z is `point` minus the row.

    If `sizes` turn features into the user's units, each entry is a fixed multiple of the gradient
    of the distance in those units. A column of small numbers thus gets small noise.

    Claim: a row's vector is scaled to a norm of one at most, then truncated toward zero.
    """

    point: Floats
    steps: Floats
    sizes: Floats
    clip: float

    bound = ONE

    @property
    def size(self) -> int:
        return len(self.point)

    @property
    def unit(self) -> float:
        return self.clip / ONE

    def partial(self, part: EncodedBatch) -> Integers:
        return _sum_directions(
            part.stored, part.weights, self.steps, self.point, self.sizes, float(self.clip)
        )
