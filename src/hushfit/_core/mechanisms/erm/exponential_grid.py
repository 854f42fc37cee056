"""The exponential mechanism on a public list of points.

Guarded by tests/core/erm/test_samplers.py.
"""

import dataclasses
import math
from typing import Any, ClassVar

import numpy as np

from hushfit._core.mechanisms.additive import Setting
from hushfit._core.mechanisms.erm.row_kernels import grid_scores
from hushfit._core.mechanisms.erm.row_losses import RowLoss, SummedLoss
from hushfit._core.randomness.samplers import MAX_SCALE
from hushfit._core.randomness.source import SecretSource
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.storage.partitions import Partitions
from hushfit._receipt.lines import Release
from hushfit._utils.arrays import Floats, Integers
from hushfit.accounting import BoundedRange
from hushfit.exceptions import InputError

_TOP = 2**28  # steps in the span of one row's loss; times 2**32 rows, it fits an int64
_MARGIN = 1 + 1e-9


@dataclasses.dataclass(frozen=True)
class GridLosses:
    """Each point's summed loss. A row's part is cut off `span` above its least.

    Assumes public points, and that a unit's weights add up to one at most.
    Claim: a row of weight a adds an integer from 0 to a * _TOP to each score, whatever its loss.
    """

    loss: RowLoss
    points: Floats  # one flat vector of weights in each row
    penalties: Floats  # of each point, on the summed loss
    span: float

    reads: ClassVar[str] = "rows"

    def partial(self, part: EncodedBatch, _number: int) -> Integers:
        summed, points = SummedLoss(self.loss, [part]), self.points.reshape(-1, *self.loss.shape)
        return grid_scores(summed.rows, self.loss.form, summed.weights, points, self.span, _TOP)


@dataclasses.dataclass(frozen=True)
class GridChoice:
    """Claim: a unit adds an integer from 0 to _TOP to each score, so the privacy losses span
    kappa * _TOP / scale (McSherry and Talwar 2007). It holds in floating point too.
    """

    epsilon: float

    def scale(self, setting: Setting) -> int:
        scale = setting.kappa * _TOP / self.epsilon * _MARGIN
        if not scale <= MAX_SCALE:
            raise InputError("epsilon is too small for its noise to be drawn; raise it")
        return math.ceil(scale)

    def charge(self, query: GridLosses, setting: Setting, purpose: str) -> Release:
        return Release(
            purpose=purpose,
            mechanism="exponential mechanism on a grid",
            sensitivity=setting.kappa * query.span,
            noise=self.scale(setting) * query.span / _TOP,
            event=BoundedRange(self.epsilon),
            note=f"one of {len(query.points):,} points",
        )

    def exact(self, query: GridLosses, parts: Partitions[Any], secret: SecretSource) -> Integers:
        return parts.total(query.partial)

    def randomise(
        self, query: GridLosses, exact: Integers, setting: Setting, secret: SecretSource
    ) -> Floats:
        # fmin also catches NaN, whose integer would wrap round for some scores and not others.
        prior = np.fmin((query.penalties - query.penalties.min()) / query.span * _TOP, 2.0**61)
        chosen = secret.select(-(exact + prior.astype(np.int64)), self.scale(setting))
        return np.array(query.points[chosen])

    def distance_ratio(
        self, query: GridLosses, a: Integers, b: Integers, setting: Setting
    ) -> float:
        """For audits: the span of the changes in the scores, over what is allowed for."""
        return float(np.ptp(a - b)) / (setting.kappa * _TOP)
