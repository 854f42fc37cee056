"""The geometry that a descent starts from."""

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import AbsoluteSum, ClippedGradient, Preconditioner
from hushfit._optim.problem import Design
from hushfit._utils.arrays import Flags, Floats
from hushfit.solvers._newton.whitening import Geometry

# Up to here, mixing a row's features costs less than the steps that it saves.
_WIDEST_MIXED, _WIDEST_MIXED_SPARSE = 1024, 256
_INDICATOR_SCALE = 1.8  # a level's likely effect, beside that of one spread of a measure
_MEANS_SHARE = 0.04
_CLEAR = 3.5  # deviations


def first_geometry(design: Design, allocator: BudgetAllocator) -> Geometry:
    indicators = np.zeros(design.dimension, bool)
    for group in design.groups:
        indicators[group] = True
    measures = ~indicators & (design.penalised > 0)
    ones = len(design.groups) + (design.intercept is not None)
    squares = np.ones(design.dimension)
    squares[measures] = max(design.typical_norm**2 - ones, 0.01) / max(1, measures.sum())
    means = design.means if design.means is not None else _means(design, indicators, allocator)
    centre = means * (design.intercept is not None)
    if design.sparse:
        # Stored entries are scaled to about one, so a mean size is near a mean square.
        sizes = _mean_of(AbsoluteSum, design, allocator, "feature sizes")
        found = _cleaned(Noisy(sizes.value[measures], sizes.deviation))
        squares[measures] = np.maximum(found, 0.1 * squares[measures])
    squares[indicators] = means[indicators]
    variances = np.maximum(squares - centre**2, 0.01 * squares + 1e-9)
    scales = np.where(indicators, _INDICATOR_SCALE, 1.0)
    turns = design.dimension <= (_WIDEST_MIXED_SPARSE if design.sparse else _WIDEST_MIXED)
    return Geometry.uncorrelated(design, centre, variances, scales, turns=turns)


def _means(design: Design, indicators: Flags, allocator: BudgetAllocator) -> Floats:
    means = np.zeros(design.dimension)
    if design.intercept is None and not design.groups:
        return means
    noisy = _mean_of(ClippedGradient, design, allocator, "feature means")
    measures = ~indicators & (design.penalised > 0)
    means[measures] = _cleaned(Noisy(noisy.value[measures], noisy.deviation))
    for group in design.groups:
        even = 1 / max(2, group.stop - group.start)
        shares = even + _cleaned(Noisy(noisy.value[group] - even, noisy.deviation))
        shares = np.clip(shares, 0.02 * even, 0.999)
        means[group] = shares / max(1.0, shares.sum())
    return means


def _mean_of(
    kind: type[ClippedGradient], design: Design, allocator: BudgetAllocator, purpose: str
) -> Noisy:
    length = 1.2 * design.typical_norm
    query = kind(None, Preconditioner.identity(design.steps), length, 1.0)
    share = _MEANS_SHARE
    if allocator.mean_noise_std(query, share) * design.dimension < 0.01 * length:
        share /= 10
    noisy = allocator.mean(query, share, purpose)
    return Noisy(noisy.value[0], noisy.deviation)


def _cleaned(noisy: Noisy) -> Floats:
    """Keep the entries that stand out, and draw the others together as far as noise explains."""
    faint = np.abs(noisy.value) < _CLEAR * noisy.deviation
    if not faint.any():
        return noisy.value
    rest = noisy.value[faint]
    middle = rest.mean() * len(rest) / (len(rest) + 2)
    kept = max(0.0, 1 - noisy.deviation**2 / max(float(np.mean((rest - middle) ** 2)), 1e-300))
    return np.where(faint, middle + kept * (noisy.value - middle), noisy.value)
