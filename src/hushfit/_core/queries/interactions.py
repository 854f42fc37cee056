"""The sums that choose interactions.

Assumes that the point, the metric and the limits are public or released.
Source: clipping each row's part bounds the sensitivity of a sum (Abadi et al. 2016).
Guarded by tests/additive/test_privacy.py, on extreme rows under both relations.
"""

import dataclasses
import math

import numpy as np

from hushfit._core.queries import kernels
from hushfit._core.queries.base import Query
from hushfit._core.queries.gradients import Point
from hushfit._core.queries.preconditioner import Preconditioner
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.encoding.subset import hashes, taken
from hushfit._utils.arrays import Integers

_LONGEST_IMAGE = 2**12


@dataclasses.dataclass(frozen=True)
class ProductGradient(Query):
    """For each margin, the entries above the diagonal of the sum over rows of slope * z z', where
    z is A f. A row's |slopes| |z|^2 is clipped to `clip`.

    For speed, a row whose slopes are shorter than `least_slope` counts only with the probability of
    that ratio, by the hash of its cells, and is then scaled up by it (Fithian and Hastie 2014).
    That comes before the clip, so it adds sampling error and no sensitivity.

    Claim: margin k adds ±y y' for integers y, with |y|^2 at most s_k L^2, where L is
    `_LONGEST_IMAGE` and the vector s is no longer than the row's weight. As |y y'|_F = |y|^2, all
    the matrices have a norm of at most that weight times L^2. They are symmetric, so the entries
    above their diagonals hold at most half of its square.
    """

    point: Point
    metric: Preconditioner
    clip: float
    least_slope: float = 0.0

    bound = _LONGEST_IMAGE**2 / math.sqrt(2) + 1  # the one covers rounding in s

    def __post_init__(self) -> None:
        if not (1e-100 < self.clip < 1e100 and self.metric.matrix.ndim == 2):
            raise ValueError("products need a full metric, and a positive and finite clip")

    @property
    def size(self) -> int:
        return len(self.point.weights) * math.comb(self.metric.outputs, 2)

    @property
    def unit(self) -> float:
        return self.clip / _LONGEST_IMAGE**2

    def partial(self, part: EncodedBatch) -> Integers:
        slopes = self.point.slopes(part, self.metric)
        if self.least_slope:
            chances = np.minimum(np.sqrt(sum(own * own for own in slopes.T)) / self.least_slope, 1)
            kept = np.flatnonzero(hashes(part) < chances * 2**32)
            part, slopes = taken(part, kept), slopes[kept] / chances[kept, np.newaxis]
        slopes = np.nan_to_num(slopes).clip(-1e100, 1e100)
        total = np.zeros((slopes.shape[1], self.metric.outputs, self.metric.outputs))
        for at, images, norms in self.metric.images(part):
            sizes = slopes[at].T * np.minimum(norms * self.metric.unit, 1e20) ** 2
            lengths = np.sqrt(sum(size * size for size in sizes))
            shares = sizes / np.maximum(lengths, self.clip) * part.weights[at]
            for matrix, share in zip(total, shares, strict=True):
                rounded = images.copy()
                kernels.scale_and_truncate(rounded, np.sqrt(np.abs(share)) * _LONGEST_IMAGE / norms)
                # Exact in float64, in any order: a piece's sums stay under 2**53.
                matrix += (rounded.T * np.sign(share)) @ rounded
        first, second = np.triu_indices(self.metric.outputs, 1)
        return total[:, first, second].astype(np.int64)
