"""The sums behind a weighted estimating equation and its sandwich variance.

Assumes that the point and all limits are public or released.
Claim: each only chooses slopes or heights, from one row, its weight and public values, and leaves
the bounding to the query that it extends.
Source: clipping each row's part bounds the sensitivity of a sum (Abadi et al. 2016).
Guarded by tests/core/test_score_sensitivity.py, on extreme neighbours under both relations.
"""

import dataclasses

import numpy as np

from hushfit._core.queries import kernels
from hushfit._core.queries.counts import fixed_point
from hushfit._core.queries.curvature import WorkingWeights
from hushfit._core.queries.gradients import ClippedGradient, Point, Sizes
from hushfit._core.queries.preconditioner import Preconditioner
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Floats, Integers
from hushfit.losses._codes import LOGISTIC, POISSON, POISSON_MARGIN_CAP

_TAPER = 2.0  # from the leverage over this, a row's weight falls with the root of its own


@dataclasses.dataclass(frozen=True)
class Equation:
    """A row's score is weight * slope * A f, for the squared, logistic or Poisson loss.

    The weight keeps the row's part in the Hessian within `leverage` and, for the logistic loss,
    its score within `clip`. It ignores the target, so a correct model's scores have mean zero.
    """

    point: Point
    leverage: float
    clip: float

    def terms(self, block: EncodedBatch, metric: Preconditioner) -> tuple[Floats, Floats]:
        """Each row's weighted slope, and its weighted second derivative."""
        margins, norms = self.point.margins(block, metric)[:, 0], metric.norms(block)
        means, heights, most = margins, np.ones(block.rows), np.ones(block.rows)
        if self.point.loss._code == POISSON:
            means = heights = np.exp(np.minimum(margins, POISSON_MARGIN_CAP))
        elif self.point.loss._code == LOGISTIC:
            means = 1 / (1 + np.exp(-margins))
            heights = means * (1 - means)
            most = np.minimum(1.0, self.clip / (norms * np.maximum(means, 1 - means)))
        room = self.leverage / (heights * norms**2)
        weights = np.minimum(most, np.minimum(room, np.sqrt(room / _TAPER)))
        return weights * (means - block.targets), weights * heights


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoreSum(ClippedGradient):
    """Claim: that of `ClippedGradient`, whose kernel bounds any slopes."""

    equation: Equation

    def partial(self, part: EncodedBatch) -> Integers:
        slopes = self.equation.terms(part, self.metric)[0][:, np.newaxis].copy()
        norms, order = self.metric.norms(part), self.metric.order
        return kernels.clipped_sum(
            part.stored, slopes, part.weights, norms, self._limits, order, part.dimension
        )


@dataclasses.dataclass(frozen=True, kw_only=True)
class ScoreSizes(Sizes):
    """A histogram of the norms of the scores. Claim: a row casts one vote in one bin."""

    equation: Equation

    def partial(self, part: EncodedBatch) -> Integers:
        sizes = np.abs(self.equation.terms(part, self.metric)[0]) * self.metric.norms(part)
        bins = np.searchsorted(self.edges, sizes)
        return np.bincount(bins, fixed_point(part.weights), self.size).astype(np.int64)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Bread(WorkingWeights):
    """Makes `Curvature` the derivative of the summed scores."""

    equation: Equation

    def of(self, block: EncodedBatch, metric: Preconditioner, norms: Floats) -> Floats:
        return _usable(self.equation.terms(block, metric)[1])


@dataclasses.dataclass(frozen=True, kw_only=True)
class Meat(WorkingWeights):
    """Makes `Curvature` the variance of the summed scores.

    `Curvature` applies a row's weight once, and `independent` rows get it a second time. With it
    once, the sum bounds the variance however a person's rows are correlated (Jensen's inequality).
    """

    equation: Equation
    independent: bool

    def of(self, block: EncodedBatch, metric: Preconditioner, norms: Floats) -> Floats:
        squares = self.equation.terms(block, metric)[0] ** 2
        return _usable(squares * block.weights if self.independent else squares)


def _usable(heights: Floats) -> Floats:
    return np.where(heights > 0, np.minimum(heights, 1e100), 0.0)[:, np.newaxis]
