"""Sums that show whether a fitted model is worse than a baseline, or off in its mean.

Assumes that both models and both caps are public or released.
Source: clipping each row's part bounds the sensitivity of a sum (Abadi et al. 2016).
Guarded by tests/core/test_score_sensitivity.py, on extreme neighbours under both relations.
"""

import dataclasses
import math

import numpy as np

from hushfit._core.queries import kernels
from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.gradients import Point
from hushfit._core.queries.preconditioner import Preconditioner
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Floats, Integers


@dataclasses.dataclass(frozen=True)
class FitCheck(Query):
    """The count of rows whose derivative is longer than `derivative_cap`; the sum of the loss at
    `point` less that at the `baseline` weights, in units of `loss_cap`; and the sum of the
    derivatives, one for each margin, in units of `derivative_cap`.

    Claim: a row's count is zero or one, its other entries together are clipped to L2 norm one,
    and all are truncated toward zero. An entry that is not a number counts as zero.
    """

    point: Point
    baseline: Floats
    metric: Preconditioner
    loss_cap: float
    derivative_cap: float

    bound = ONE * math.sqrt(2)

    def __post_init__(self) -> None:
        if not (0 < self.loss_cap < math.inf and 0 < self.derivative_cap < math.inf):
            raise ValueError("the caps of a check must be positive and finite")

    @property
    def size(self) -> int:
        return 2 + len(self.baseline)

    def partial(self, part: EncodedBatch) -> Integers:
        point, counted = self.point, part.weights > 0
        margins, targets = point.margins(part, self.metric), part.targets[counted]
        own, other = (
            point.for_loss(each)[counted]
            for each in (margins, Point(point.loss, self.baseline).margins(part, self.metric))
        )
        excess = np.zeros(part.rows)
        with np.errstate(all="ignore"):
            excess[counted] = point.loss.value(own, targets) - point.loss.value(other, targets)
            slopes = point.slopes_at(margins, part) / self.derivative_cap
            return kernels.check_sums(excess / self.loss_cap, slopes, part.weights, float(ONE))
