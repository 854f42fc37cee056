"""Sums over encoded rows, from which a linear model is fitted.

Assumes that the point and all limits are public or released.
Source: clipping each row's part bounds the sensitivity of a sum (Abadi et al. 2016).
Guarded by tests/core/test_sensitivity.py, on extreme neighbours under both relations.
"""

import dataclasses
import functools
import math

import numpy as np

from hushfit._core.queries import kernels
from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.counts import bins_of, fixed_point
from hushfit._core.queries.preconditioner import ROUNDING, Preconditioner
from hushfit._data.encoding.rows import EncodedBatch, Labelled
from hushfit._utils.arrays import Array, Floats, Integers
from hushfit.losses import Loss, _kernels
from hushfit.losses._codes import DISTANCE, LOGISTIC, MULTINOMIAL, NOT_COMPILED

_GRID_BITS = 26  # a clipped gradient spans at most 2**26 grid steps


@dataclasses.dataclass(frozen=True)
class Point:
    """A loss at public weights: one row of them for each margin, in the units of the features."""

    loss: Loss
    weights: Floats

    def for_cells(self, metric: Preconditioner) -> Array:
        return np.ascontiguousarray(self.weights * metric.steps, dtype=np.float32)

    def margins(self, block: EncodedBatch, metric: Preconditioner) -> Floats:
        """One row for each row of the block. A margin that overflows is zero."""
        margins = np.ascontiguousarray(kernels.margins(block.stored, self.for_cells(metric)).T)
        margins[~np.isfinite(margins)] = 0.0
        return margins

    def slopes(self, block: EncodedBatch, metric: Preconditioner) -> Floats:
        return self.slopes_at(self.margins(block, metric), block)

    def slopes_at(self, margins: Floats, block: Labelled) -> Floats:
        """It may overwrite the margins."""
        if self.loss._code == MULTINOMIAL:
            _kernels.multinomial_rows_in_place(margins, block.targets)
            return margins
        if self.loss._code == LOGISTIC:  # NumPy's `exp` is vectorised, and the compiled one is not
            np.exp(np.negative(margins, out=margins), out=margins)
            np.reciprocal(np.add(margins, 1, out=margins), out=margins)
            return np.asarray(np.subtract(margins, block.targets[:, np.newaxis], out=margins))
        counted = block.weights > 0
        if self.loss._code not in (DISTANCE, NOT_COMPILED):
            code, parameter = self.loss._code, float(self.loss._parameter)
            found = _kernels.derivatives(1, code, parameter, margins.ravel(), block.targets)
            return np.where(counted, found, 0.0)[:, np.newaxis]
        slopes = np.zeros_like(margins)
        given = self.for_loss(margins)[counted]
        found = self.loss.slope(given, block.targets[counted])
        self.for_loss(slopes)[counted] = np.reshape(found, given.shape)
        return slopes

    def for_loss(self, margins: Floats) -> Floats:
        """A view in the shape that the loss takes, which is flat if a row has one margin."""
        return margins if self.loss.outputs > 1 else margins[:, 0]


@dataclasses.dataclass(frozen=True)
class ClippedGradient(Query):
    """The sum over rows of slope * A f, one row of it for each margin. With no `point`, every
    slope is one.

    A row longer than `row_norm` is weighted down to it, which depends on features alone and so
    does not bias a correct model. The gradient is then clipped to norm `clip`, in the metric's
    norm, and the slope to `slope_cap`, of which 2**-16 is the resolution.

    `even_handed` is for the logistic loss: a row shrinks as much as the worse of the two labels
    would need, so a correct model stays unbiased (Kuensch, Stefanski, Carroll 1989).

    Claim: a row's slopes are integers r with |r| |A f| within the clip (`kernels._shrinkage`), so
    the exact sum moves by the clip at most. `Preconditioner.apply` then errs by under ROUNDING
    steps in each coordinate, on the same side for both tables, which is added to the bound.
    """

    point: Point | None
    metric: Preconditioner
    clip: float
    slope_cap: float
    row_norm: float = math.inf
    even_handed: bool = False

    def __post_init__(self) -> None:
        if not (0 < self.clip < math.inf and 1e-100 < self.slope_cap < 1e100 and self.row_norm > 0):
            raise ValueError("the limits of a gradient must be positive and finite")

    @property
    def _margin_count(self) -> int:
        return 1 if self.point is None else len(self.point.weights)

    @property
    def size(self) -> int:
        return self._margin_count * self.metric.outputs

    @property
    def _finest_unit(self) -> float:
        return self.metric.unit * self.slope_cap / kernels.LARGEST_SLOPE

    @functools.cached_property
    def _shift(self) -> int:
        # Negative when the clip is small: the grid is then finer than the sum needs.
        return max(-20, math.ceil(math.log2(self.clip / self._finest_unit)) - _GRID_BITS)

    @property
    def unit(self) -> float:
        return math.ldexp(self._finest_unit, self._shift)

    @property
    def bound(self) -> float:
        return self.clip / self.unit + ROUNDING * math.sqrt(self.size)

    @property
    def l1_bound(self) -> float:
        if self.metric.order == 1:
            return self.clip / self.unit + ROUNDING * self.size
        return super().l1_bound

    @functools.cached_property
    def _limits(self) -> kernels.Limits:
        limits = self.row_norm, self.clip, self.slope_cap, self.even_handed
        return kernels.slope_limits(*map(float, limits))

    def partial(self, part: EncodedBatch) -> Integers:
        point, norms = self.point, self.metric.norms(part)
        if point and point.loss._code not in (MULTINOMIAL, NOT_COMPILED):
            weights, loss = point.for_cells(self.metric)[0], point.loss
            return kernels.clipped_gradient(
                part.stored,
                part.targets,
                part.weights,
                norms,
                weights,
                loss._code,
                float(loss._parameter),
                self._limits,
            )[np.newaxis]
        slopes = point.slopes(part, self.metric) if point else np.ones((part.rows, 1))
        return kernels.clipped_sum(
            part.stored,
            slopes,
            part.weights,
            norms,
            self._limits,
            self.metric.order,
            part.dimension,
        )

    def finish(self, total: Integers) -> Integers:
        return self.metric.apply(total, self._shift)


@dataclasses.dataclass(frozen=True)
class AbsoluteSum(ClippedGradient):
    """As `ClippedGradient` with no point and a diagonal metric, over the features' absolute values.

    Claim: that of `ClippedGradient`, since such a metric gives both rows one norm.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.point is not None or self.metric.matrix.ndim != 1:
            raise ValueError("an absolute sum needs a diagonal metric and no point")

    def partial(self, part: EncodedBatch) -> Integers:
        dense, values = np.abs(part.dense), np.abs(part.values)
        return super().partial(dataclasses.replace(part, dense=dense, values=values, cache={}))


@dataclasses.dataclass(frozen=True)
class Sizes(Query):
    """A histogram, between the increasing `edges` and beyond each end, of the norms of the rows'
    images or, given a `point`, of their slopes.

    Claim: a row adds one to one bin.
    """

    point: Point | None
    metric: Preconditioner
    edges: Floats

    nonnegative_inner_products = True
    bound = ONE
    l1_bound = ONE

    @property
    def size(self) -> int:
        return len(self.edges) + 1

    def partial(self, part: EncodedBatch) -> Integers:
        if self.point is None:
            sizes = self.metric.norms(part)
        else:
            slopes = self.point.slopes(part, self.metric)
            sizes = np.sqrt(functools.reduce(np.add, (slopes * slopes).T))
        bins = bins_of(self.edges, sizes)
        return np.bincount(bins, fixed_point(part.weights), self.size).astype(np.int64)
