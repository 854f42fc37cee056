"""The sums that choose interactions, and those that fit one.

Assumes that the point, the metric and the limits are public or released.
Source: clipping each row's part bounds the sensitivity of a sum (Abadi et al. 2016).
Guarded by tests/additive/test_privacy.py, on extreme rows under both relations.
"""

import dataclasses
import math

import numpy as np

from hushfit._core.queries import kernels
from hushfit._core.queries.base import Query
from hushfit._core.queries.curvature import WorkingWeights
from hushfit._core.queries.gradients import ClippedGradient, Point
from hushfit._core.queries.preconditioner import Preconditioner
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Floats, Integers
from hushfit.losses._facts import Derivative

_LONGEST_IMAGE = 2**12


@dataclasses.dataclass(frozen=True)
class ProductGradient(Query):
    """For each margin, the entries above the diagonal of the sum over rows of slope * z z', where
    z is A f. A row's |slopes| |z|^2 is clipped to `clip`.

    Claim: margin k adds ±y y' for integers y, with |y|^2 at most s_k L^2, where L is
    `_LONGEST_IMAGE` and the vector s is no longer than the row's weight. As |y y'|_F = |y|^2, all
    the matrices have a norm of at most that weight times L^2. They are symmetric, so the entries
    above their diagonals hold at most half of its square.
    """

    point: Point
    metric: Preconditioner
    clip: float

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
        slopes = np.nan_to_num(self.point.slopes(part, self.metric)).clip(-1e100, 1e100)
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


@dataclasses.dataclass(frozen=True, kw_only=True)
class TermSums(ClippedGradient):
    """The gradient of one sparse term, and under it the same sums of the working weights times
    `curvature_scale`. The margins come from all features, whose `steps` are given, and the metric
    is for those at `place` alone.

    Claim: that of `ClippedGradient`, which holds for any slopes and any cells that a row computes
    by itself. Here its cells are those of the term, and its slopes and weights are clipped as one.
    """

    point: Point = dataclasses.field(kw_only=False)
    steps: Floats
    place: slice
    curvature_scale: float

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.metric.matrix.shape != (self.place.stop - self.place.start,):
            raise ValueError("a term needs a diagonal metric of its own width")

    @property
    def _margin_count(self) -> int:
        return 2 * len(self.point.weights)

    def partial(self, part: EncodedBatch) -> Integers:
        margins = self.point.margins(part, Preconditioner.identity(self.steps))
        is_sigmoid = self.point.loss._facts.derivative is Derivative.SIGMOID
        response = WorkingWeights(self.point, 0.1, even_handed=is_sigmoid)
        curvatures = response.at(margins.copy(), part, np.ones(part.rows))
        both = np.hstack([self.point.slopes_at(margins, part), self.curvature_scale * curvatures])
        starts, slots, values = kernels.entries_between(
            part.stored, self.place.start, self.place.stop
        )
        no_dense, width = np.empty((part.rows, 0), np.int16), self.metric.outputs
        own = EncodedBatch(no_dense, starts, slots, values, part.targets, part.weights, width)
        norms, order = self.metric.norms(own), self.metric.order
        return kernels.clipped_sum(own.stored, both, own.weights, norms, self._limits, order, width)
