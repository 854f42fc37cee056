"""How hard to clip each kind of loss.

`room` is the number of rows for each unit of noise and each weight that is being learned. Every
limit widens with it, so that bias and noise fall together and both vanish in the end.
"""

import math
from typing import NamedTuple

from hushfit._core.queries import ClippedGradient, Point, Preconditioner, WorkingWeights
from hushfit.losses import Loss
from hushfit.losses._facts import Derivative

_LOGISTIC_CLIP, _LOGISTIC_POWER = 0.43, 0.33
_ROW_REACH, _ROW_POWER = 0.57, 0.25
_RESIDUAL_CLIP, _RESIDUAL_POWER = 1.0, 0.38
_CLASSES_CLIP, _CLASSES_POWER = 0.9, 0.15
_CLASSES_BEND = 1.6
_RESIDUAL_BEND = 2.4
_LEAST_GAIN = 0.25


class Limits(NamedTuple):
    """The first four are as in `ClippedGradient`."""

    clip: float
    slope_cap: float
    row_norm: float
    even_handed: bool
    width: float  # over which a response is taken
    height: float  # hardly any response is larger
    bend: float  # the change of margins over which the gradient stays nearly linear
    weight: float  # what clipping leaves of a typical row
    # Some losses are straight far from a kink. Their gain is never taken to be less than this.
    least_gain: float = 0.0

    def gradient(self, point: Point, metric: Preconditioner) -> ClippedGradient:
        return ClippedGradient(point, metric, *self[:4])

    def response(self, point: Point) -> WorkingWeights:
        return WorkingWeights(point, self.width, self.clip, self.row_norm, self.even_handed)


def limits_for(loss: Loss, length: float, room: float, residual: float) -> Limits:
    """For rows of about this `length`, and residuals of about this size."""
    shape, largest = loss._facts.derivative, loss.slope_bound
    if shape is Derivative.SIGMOID:
        clip = length * _LOGISTIC_CLIP * room**_LOGISTIC_POWER
        weight = min(1.0, 1.5 * clip / length)
        height = min(0.25, 0.6 * clip / length)
        return Limits(clip, 1.0, math.inf, True, 0.1, height, _CLASSES_BEND, weight)
    reach = length * _ROW_REACH * room**_ROW_POWER
    weight, most = min(1.0, reach / length), min(1.0, 1.2 * reach / length)
    if shape in (Derivative.LINEAR, Derivative.CLIPPED_LINEAR, Derivative.EXPONENTIAL):
        size = min(residual * _RESIDUAL_CLIP * room**_RESIDUAL_POWER, largest)
        # A wider cap would only coarsen the grid on which slopes are summed.
        size = min(size, 64 * residual)
        cap = min(4 * size, largest)
        if shape is Derivative.EXPONENTIAL:
            return Limits(reach * size, cap, reach, False, 0.2, 8 * most, 0.7, weight)
        width = 0.5 * min(size, 2 * residual)
        bend = _RESIDUAL_BEND * max(size, residual)
        least = _LEAST_GAIN * weight * (shape is Derivative.CLIPPED_LINEAR)
        return Limits(reach * size, cap, reach, False, width, most, bend, weight, least)
    size = largest if loss.outputs == 1 else min(largest, _CLASSES_CLIP * room**_CLASSES_POWER)
    if shape is Derivative.SOFTMAX:
        return Limits(reach * size, largest, reach, False, 0.1, 0.36 * most, _CLASSES_BEND, weight)
    if shape is not Derivative.STEP:
        raise NotImplementedError(f"no clipping rule for a derivative of shape {shape.name}")
    width = 0.5 * residual if loss._facts.target.is_number else 0.5
    height = most * min(loss.outputs, 2) ** 0.5 / (2 * width)
    least = _LEAST_GAIN * weight / (2 * width)
    return Limits(reach * size, largest, reach, False, width, height, width, weight, least)
