"""Sums that say how fast a clipped gradient changes with the weights.

Assumes that the point and all limits are public or released.
Source: clipping each row's part bounds the sensitivity of a sum (Abadi et al. 2016).
Guarded by tests/core/test_sensitivity.py, on extreme neighbours under both relations.
"""

import dataclasses
import functools
import math
from abc import abstractmethod

import numpy as np

from hushfit._core.queries import kernels
from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.gradients import Point
from hushfit._core.queries.preconditioner import (
    LIMB_BITS,
    MOST_MIXED_FEATURES,
    Preconditioner,
    limbs_of,
)
from hushfit._data.encoding.rows import EncodedBatch, Labelled
from hushfit._data.encoding.subset import thinned
from hushfit._utils.arrays import Array, Floats, Integers
from hushfit.losses import _kernels
from hushfit.losses._facts import Link

_LONGEST_IMAGE = 2**12  # in a curvature sum; 7 * 2**24 * 2**32 rows fits an int64
# Weights of the diagonal and of the entries above it. Their ratio is just under sqrt(2).
_ON_DIAGONAL, _OFF_DIAGONAL = 5, 7
_FACTOR_BITS = 17  # such a factor times two cells, times the rows of a batch, fits an int64
_LARGEST_FACTOR = 2**_FACTOR_BITS - 1
_LARGEST_WEIGHT = 64.0  # in typical working weights; the clip lets hardly any row keep as much


@dataclasses.dataclass(frozen=True)
class WorkingWeights:
    """How much each row's slope changes with its margin, under the limits of a `ClippedGradient`.

    The change is taken over `width` to each side, so a loss with a kink has one too.
    """

    point: Point
    width: float
    clip: float = math.inf
    row_norm: float = math.inf
    even_handed: bool = False

    def of(self, block: EncodedBatch, metric: Preconditioner) -> Floats:
        """One row for each row of the block, with an entry of zero or more for each margin."""
        is_limited = min(self.clip, self.row_norm) < math.inf
        norms = metric.norms(block) if is_limited else np.ones(1)
        return self.at(self.point.margins(block, metric), block, norms)

    def at(self, margins: Floats, block: Labelled, norms: Floats) -> Floats:
        """The same from the point's margins, which it may overwrite."""
        norms = norms[:, np.newaxis]
        weights, allowed = np.minimum(1.0, self.row_norm / norms), self.clip / norms
        if self.point.loss._facts.link is Link.SOFTMAX:
            _kernels.multinomial_rows_in_place(margins, np.full(len(margins), -1.0))
            curvatures = weights * margins * (1 - margins)
        elif self.even_handed:
            likelier = 1 / (1 + np.exp(-np.abs(margins)))
            curvatures = np.minimum(weights, allowed / likelier) * likelier * (1 - likelier)
        else:
            below, above = (
                np.clip(weights * self.point.slopes_at(margins + shift, block), -allowed, allowed)
                for shift in (-self.width, self.width)
            )
            curvatures = (above - below) / (2 * self.width)
        return np.where((curvatures > 0) & (curvatures < 1e100), curvatures, 0.0)


@dataclasses.dataclass(frozen=True)
class MeanCurvature(Query):
    """The sum of the rows' working weights, one for each margin.

    Claim: a row's weights are not negative, are clipped to the L2 norm `clip`, and are then
    rounded down.
    """

    response: WorkingWeights
    metric: Preconditioner
    clip: float

    nonnegative_inner_products = True
    bound = ONE

    def __post_init__(self) -> None:
        if not 1e-100 < self.clip < 1e100:
            raise ValueError("the clip of a mean curvature must be positive and finite")

    @property
    def size(self) -> int:
        return len(self.response.point.weights)

    @property
    def unit(self) -> float:
        return self.clip / ONE

    def partial(self, part: EncodedBatch) -> Integers:
        curvatures = self.response.of(part, self.metric)
        sizes = np.sqrt(functools.reduce(np.add, (curvatures * curvatures).T))
        kernels.scale_and_truncate(curvatures, part.weights * ONE / np.maximum(sizes, self.clip))
        return curvatures.astype(np.int64).sum(axis=0)  # type: ignore[no-any-return]


class SymmetricSum(Query):
    """A sum of positive semi-definite matrices, where a trace of `clip` is 2**24 steps.

    Claim: the entries on and above the diagonal, weighted 5 and 7, have a norm of at most 5 times
    the Frobenius norm (Dwork, Talwar, Thakurta, Zhang 2014). Two such matrices have a
    non-negative inner product, and the weights only shrink their difference.
    """

    clip: float

    nonnegative_inner_products = True
    unit_bound = _ON_DIAGONAL * _LONGEST_IMAGE**2
    OFF_DIAGONAL_NOISE = _ON_DIAGONAL / _OFF_DIAGONAL  # of the stated deviation

    @property
    @abstractmethod
    def width(self) -> int: ...

    @property
    def size(self) -> int:
        return self.width * (self.width + 1) // 2

    @property
    def unit(self) -> float:
        return self.clip / self.unit_bound

    @property
    def rounding_bound(self) -> float:
        """What an error of under one step in each entry can add."""
        return _OFF_DIAGONAL * math.sqrt(self.size)

    @functools.cached_property
    def _triangle(self) -> tuple[tuple[Array, Array], Integers]:
        rows, columns = np.triu_indices(self.width)
        return (rows, columns), np.where(rows == columns, _ON_DIAGONAL, _OFF_DIAGONAL)

    def finish(self, total: Integers) -> Integers:
        entries, weights = self._triangle
        return total[entries] * weights

    def decode(self, noisy: Integers) -> Floats:
        """A symmetric matrix."""
        entries, weights = self._triangle
        matrix = np.empty((self.width, self.width))
        matrix[entries] = matrix.T[entries] = noisy * (self.unit * _ON_DIAGONAL / weights)
        return matrix


@dataclasses.dataclass(frozen=True)
class Curvature(SymmetricSum):
    """The sum over rows of z z', where z is A f times the root of the row's mean working weight,
    which is one with no `response`. |z|^2 is clipped to `clip`. For speed, it may count only one
    row in `thinning`, as `thinned` chooses them.

    Claim: that of `SymmetricSum`, since z is truncated to integers and |z z'|_F = |z|^2.
    """

    response: WorkingWeights | None
    metric: Preconditioner
    clip: float
    thinning: int = 1
    typical_weight: float = 1.0  # sets the resolution of a `SparseCurvature`

    bound = SymmetricSum.unit_bound

    def __post_init__(self) -> None:
        if not (0 < self.clip < math.inf and self.metric.matrix.ndim == 2):
            raise ValueError("a curvature needs a full metric, and a positive and finite clip")

    @property
    def width(self) -> int:
        return self.metric.outputs

    def _working_weights(self, part: EncodedBatch) -> tuple[EncodedBatch, Floats]:
        """The rows that count, and the mean working weight of each."""
        if self.thinning > 1:
            part = thinned(self.thinning, part)
        if self.response is None:
            return part, np.ones(part.rows)
        each = self.response.of(part, self.metric)
        return part, functools.reduce(np.add, each.T) / each.shape[1]

    def partial(self, part: EncodedBatch) -> Integers:
        part, curvatures = self._working_weights(part)
        # Exact in float64, in any order: a piece's sums stay under 2**53.
        total = np.zeros((self.metric.outputs, self.metric.outputs))
        for at, images, norms in self.metric.images(part):
            squares = curvatures[at] * (norms * self.metric.unit) ** 2
            shares = np.minimum(squares / self.clip, 1.0) * part.weights[at]
            kernels.scale_and_truncate(images, np.sqrt(shares) * _LONGEST_IMAGE / norms)
            total += images.T @ images
        return total.astype(np.int64)


@dataclasses.dataclass(frozen=True)
class SparseCurvature(Curvature):
    """The same sum, in time that follows the square of a row's non-zero cells and not of its width.

    It adds up r c c' for the cells c and a fixed-point r of each row, and maps the total once.
    Claim: r is rounded down so that r |A c|^2 is within the clip, and the map is exact. Its result
    is rounded down, by under one step in each entry, which is added to the bound.
    """

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.width > MOST_MIXED_FEATURES or not 0 < self.typical_weight < math.inf:
            raise ValueError("this metric has too many outputs, or the typical weight is no size")

    @property
    def bound(self) -> float:  # type: ignore[override]
        return self.unit_bound + self.rounding_bound

    @functools.cached_property
    def _shift(self) -> int:
        """Of the sum, which gives the largest factor to a row of `_LARGEST_WEIGHT` or more."""
        steps = _LARGEST_FACTOR / (_LARGEST_WEIGHT * _LONGEST_IMAGE**2)
        ratio = math.log2(self.clip) - math.log2(self.typical_weight)
        return math.floor(math.log2(steps) + ratio - 2 * math.log2(self.metric.unit))

    def partial(self, part: EncodedBatch) -> Integers:
        """The limbs of the sum, of which the first is a fraction. Each pair of cells stands on one
        side of the diagonal.
        """
        part, curvatures = self._working_weights(part)
        # A norm may be short by a relative 1e-9.
        shares = np.minimum(curvatures / self.clip, (1 - 1e-8) / self.metric.norms(part) ** 2)
        mantissa, exponent = math.frexp(self.metric.unit)
        scale = math.ldexp((_LONGEST_IMAGE * mantissa) ** 2, self._shift + 2 * exponent)
        factors = np.minimum(shares * scale, _LARGEST_FACTOR) * part.weights
        fraction, whole = np.modf(np.where(factors > 0, factors, 0.0))
        # A row of small weight, such as one of a person's many, would be lost in whole steps.
        lower = fraction * (part.weights < 1) * 2**_FACTOR_BITS
        limbs = np.zeros((4, part.dimension, part.dimension), np.int64)
        for place, limb in enumerate(_cell_products(part, whole), 1):
            limbs[place] = limb
        for place, limb in enumerate(_cell_products(part, lower) if lower.any() else ()):
            limbs[place] += limb << (LIMB_BITS - _FACTOR_BITS)
        return limbs

    def finish(self, total: Integers) -> Integers:
        first = int(not total[0].any())
        limbs = (half + half.T - np.diag(half.diagonal()) for half in total[first:])
        return super().finish(self.metric.apply_twice(limbs, self._shift + LIMB_BITS * (1 - first)))


def _cell_products(part: EncodedBatch, factors: Floats) -> list[Integers]:
    """With the factors rounded down."""
    total = np.zeros((part.dimension, part.dimension), np.int64)
    kernels.add_cell_products(part.stored, factors.astype(np.int64), total)
    return limbs_of(total)
