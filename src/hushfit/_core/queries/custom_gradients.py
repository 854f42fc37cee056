"""The summed gradient of a model that the user wrote.

Guarded by tests/losses/test_isolation.py, on extreme neighbours and hostile functions.
"""

import dataclasses
import math

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Floats, Integers
from hushfit.losses import GradientLoss

_SAFE = 1 - 1e-7  # more than the rounding in the norm of 2**28 entries
_ENTRIES_AT_ONCE = 2**20


@dataclasses.dataclass(frozen=True)
class ClippedOwnGradient(Query):
    """The sum of the rows' gradients at public `weights`, each clipped to `clip` in the L`order`
    norm (1 or 2). The answer has the shape of `weights`. `steps` are the design's.

    Assumption: the function keeps no state and has no side effect.
    Claim: it is called with one row at a time, and whatever it returns is scaled to the row's
    weight times the clip at most, then truncated toward zero (as in Abadi et al. 2016).
    """

    loss: GradientLoss
    weights: Floats
    steps: Floats
    clip: float
    order: int = 2

    bound = ONE

    def __post_init__(self) -> None:
        if not (0 < self.clip < math.inf and self.order in (1, 2)):
            raise ValueError("a gradient is clipped to a positive, finite L1 or L2 norm")

    @property
    def size(self) -> int:
        return self.weights.size

    @property
    def l1_bound(self) -> float:
        return ONE if self.order == 1 else super().l1_bound

    @property
    def unit(self) -> float:
        return self.clip / ONE

    def partial(self, part: EncodedBatch) -> Integers:
        total = np.zeros(self.size, np.int64)
        features, present = part.features(self.steps), np.flatnonzero(part.weights)
        count = max(1, _ENTRIES_AT_ONCE // max(self.size, part.dimension))
        for first in range(0, len(present), count):
            at = present[first : first + count]
            gradients = self.loss.gradients(self.weights, features[at].toarray(), part.targets[at])
            shares = self._in_clips(gradients.reshape(len(at), -1))
            total += (shares * (part.weights[at, None] * ONE * _SAFE)).astype(np.int64).sum(axis=0)
        return total.reshape(self.weights.shape)

    def _in_clips(self, gradients: Floats) -> Floats:
        """Each row over the larger of its norm and the clip, with no square that can overflow."""
        scales = np.maximum(np.abs(gradients).max(axis=1, keepdims=True), self.clip)
        scaled = gradients / scales
        norms = np.linalg.norm(scaled, self.order, axis=1, keepdims=True)
        return np.asarray(scaled / np.maximum(norms, 1.0))
