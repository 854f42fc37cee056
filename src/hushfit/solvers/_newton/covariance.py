"""Estimate the means and covariance of the features, as a whitening."""

import math

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import AbsoluteSum, ClippedGradient, Preconditioner
from hushfit._optim.problem import Design
from hushfit._schema.layout import LARGEST_CELL
from hushfit._utils.arrays import Flags, Floats
from hushfit.solvers._newton.frequencies import column_sizes
from hushfit.solvers._newton.tuning import TUNING
from hushfit.solvers._whitening import Whitening, denoised_spectrum

_SIGNIFICANT = 3.5  # standard deviations, which noise passes in one of 2,000 entries


def initial_whitening(design: Design, allocator: BudgetAllocator) -> Whitening:
    """From what preprocessing learned. The one correlation is that levels exclude each other."""
    indicators = np.zeros(design.dimension, bool)
    for group in design.groups:
        indicators[group] = True
    numeric = ~indicators & (design.penalised > 0)
    ones = len(design.groups) + (design.intercept is not None)
    squares = np.ones(design.dimension)
    squares[numeric] = max(design.typical_norm**2 - ones, 0.01) / max(1, numeric.sum())
    squares = squares if design.variances is None else design.variances.copy()
    means = design.means if design.means is not None else _means(design, numeric, allocator)
    centre = means * (design.intercept is not None)
    if design.sparse:
        # Stored entries are scaled to about one, so a mean size is near a mean square.
        sizes = _mean_of(AbsoluteSum, design, allocator, "mean absolute features")
        if design.dimension > TUNING.max_sparse_features:
            noisy = Noisy(sizes.value[numeric], sizes.deviation)
            return _of_wide_matrix(design, centre, noisy, squares[numeric].sum(), allocator.rows)
        found = _shrunk(sizes.value[numeric], sizes.deviation)
        squares[numeric] = np.maximum(found, 0.1 * squares[numeric])
    squares[indicators] = means[indicators]
    variances = np.maximum(squares - centre**2, 0.01 * squares + 1e-9)
    scales = np.where(indicators, TUNING.indicator_scale, 1.0)
    scales = scales if design.effects is None else scales * design.effects
    widest = TUNING.max_dense_features
    if design.dimension > widest or not design.groups:
        axes = None if design.dimension > widest else np.eye(design.dimension)
        return Whitening(design.intercept, centre, scales, axes, variances * scales**2)
    covariance = np.diag(variances)
    for group in design.groups:
        shares = centre[group]
        covariance[group, group] -= np.outer(shares, shares) - np.diag(shares**2)
    floor = TUNING.assumed_floor * float(np.mean(variances))
    return Whitening.of(covariance, scales, floor, centre=centre, intercept=design.intercept)


def _of_wide_matrix(
    design: Design, centre: Floats, sizes: Noisy, total: float, rows: float
) -> Whitening:
    """`sizes` are the mean absolute values of its columns, whose squares add up to `total`."""
    squares, given_use = np.ones((2, design.dimension))
    numeric = design.penalised > 0
    squares[numeric], given_use[numeric] = column_sizes(sizes, total, rows)
    variances = np.maximum(given_use - centre**2, 0.01 * given_use + 1e-9)
    scales = np.ones(design.dimension)
    return Whitening(design.intercept, centre, scales, None, variances, squares / given_use)


def least_variances(design: Design, noise_std: float) -> Floats:
    """Of the standardised features, given the noise in a mean over the rows.

    The variance of a spiked column lies in a few rows, which a Hessian clips. Whitening would then
    scale the column up, so that the next Hessian clips them more, and so on.
    """
    if (design.means is None and design.variances is None) or design.sparse:
        return np.zeros(design.dimension)
    largest = design.steps * LARGEST_CELL
    least = np.minimum(TUNING.spike_rows * noise_std * largest**2, TUNING.least_variance)
    for group in design.groups:
        least[group] = 0.0
    return least * design.penalised * (1.0 if design.variances is None else design.variances)


def updated_whitening(
    old: Whitening, moments: Noisy, scaling: Floats, least: Floats | float = 0.0
) -> Whitening:
    """After a release of the second moments of the rows' images under `old.matrix(scaling)`."""
    size, noise_std = len(scaling), moments.deviation
    expected = np.diag(old.variances * scaling**2)
    bandwidth = TUNING.spectrum_bandwidth * size ** (1 / 6)
    values, vectors = denoised_spectrum(moments.value - expected, noise_std, bandwidth)
    values *= values**2 / (values**2 + size * noise_std**2)
    found = (expected + (vectors * values) @ vectors.T) / np.outer(scaling, scaling)
    shift = np.zeros(size)
    if (slot := old.intercept) is not None:
        # The intercept's row holds the means of the components, which were taken to be zero.
        mass = max(found[slot, slot], 0.3)
        shift = found[slot] / mass * old.slopes
        found = found - mass * np.outer(shift, shift)
        found[slot] = found[:, slot] = 0.0
    covariance = old.feature_moments(found, np.ones(size))
    covariance += np.diag(np.maximum(least - np.diag(covariance), 0) * np.sign(least))
    centre = old.centre + old.along_features(shift[np.newaxis])[0]
    floor = TUNING.noise_floor * noise_std * math.sqrt(size) / float(np.quantile(scaling, 0.8)) ** 2
    return Whitening.of(covariance, old.scales, floor, centre=centre, intercept=slot)


def _means(design: Design, numeric: Flags, allocator: BudgetAllocator) -> Floats:
    means = np.zeros(design.dimension)
    if design.intercept is None and not design.groups:
        return means
    noisy = _mean_of(ClippedGradient, design, allocator, "feature means")
    means[numeric] = _shrunk(noisy.value[numeric], noisy.deviation)
    for group in design.groups:
        even = 1 / max(2, group.stop - group.start)
        shares = even + _shrunk(noisy.value[group] - even, noisy.deviation)
        shares = np.clip(shares, 0.02 * even, 0.999)
        means[group] = shares / max(1.0, shares.sum())
    return means


def _mean_of(
    kind: type[ClippedGradient], design: Design, allocator: BudgetAllocator, purpose: str
) -> Noisy:
    clip = 1.2 * design.typical_norm
    query = kind(None, Preconditioner.identity(design.steps), clip, 1.0)
    share = TUNING.means_share
    if allocator.mean_noise_std(query, share) * design.dimension < 0.01 * clip:
        share /= 10
    noisy = allocator.mean(query, share, purpose)
    return Noisy(noisy.value[0], noisy.deviation)


def _shrunk(values: Floats, noise_std: float) -> Floats:
    """Keep the significant entries, and shrink the others toward their mean (James-Stein)."""
    faint = np.abs(values) < _SIGNIFICANT * noise_std
    if not faint.any():
        return values
    rest = values[faint]
    middle = rest.mean() * len(rest) / (len(rest) + 2)
    kept = max(0.0, 1 - noise_std**2 / max(float(np.mean((rest - middle) ** 2)), 1e-300))
    return np.where(faint, middle + kept * (values - middle), values)
