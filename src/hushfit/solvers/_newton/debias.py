"""Undo what clipping did to a model of the mean: to its intercept and to the scale of its margins.

With skewed residuals, a clipped fit finds a good direction but too small a scale. Two numbers are
cheap enough to learn under a far wider clip.
"""

import math

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries import ClippedGradient, Point, Preconditioner
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.losses._facts import Link
from hushfit.solvers._newton.curvature import CurvatureEstimate
from hushfit.solvers._newton.tuning import TUNING


def debiased(
    problem: Problem,
    allocator: BudgetAllocator,
    curvature: CurvatureEstimate,
    weights: Floats,
    share: float,
) -> Floats:
    """Newton steps on the two numbers, shrunk toward what clipping usually does to them."""
    design, loss = problem.design, problem.objective.loss
    whitening, residual, snr = curvature.whitening, curvature.residual_scale, curvature.snr
    coordinates = whitening.coordinates(weights)
    spread = max(math.sqrt(whitening.margin_variance(coordinates)), 1e-9)
    is_log = loss._facts.link is Link.LOG
    # A row's expected curvature is exp(degree * margin). The margins are taken to be normal.
    degree = (loss._facts.degree or 0.0) * is_log
    centre, tilt = float(coordinates[0, design.intercept]), min(degree * spread, 2.0)
    mean_curvature = math.exp(np.clip(degree * centre + tilt**2 / 2, -100, 100))
    # Standardised margins, less their mean under that weighting, so that the Hessian is diagonal.
    constant = 1 - design.penalised
    margins = coordinates[0] * design.penalised / spread - tilt * constant
    basis = whitening.weights(np.array([constant, margins]))
    scaling = np.array([TUNING.debias_intercept_scaling, 1.0])
    metric = Preconditioner(basis * scaling[:, np.newaxis], design.steps)
    noise_std = allocator.mean_noise_std(ClippedGradient(None, metric, 1.0, 1.0), share)
    clip = residual * min(TUNING.debias_clip.at(1 / noise_std), 256)
    row_norm, penalised = TUNING.debias_row_norm.at(max(1, snr)), _penalty_slope(problem, weights)
    shift, solutions, variances = np.zeros(2), [], []
    for _ in range(TUNING.debias_steps):
        query = ClippedGradient(
            Point(loss, weights + shift @ basis), metric, clip, 3 * clip, row_norm
        )
        noisy = allocator.mean(query, share / TUNING.debias_steps, "bias correction")
        hessian = mean_curvature * math.exp(degree * shift[0])
        step = -(noisy.value[0] / scaling + [0.0, penalised / spread]) / hessian
        # Under a log link the equation for the intercept is linear in the factor exp(shift).
        factor = math.exp(shift[0] * is_log)
        solutions.append(
            [factor * (1 + step[0]) - 1 if is_log else shift[0] + step[0], shift[1] + step[1]]
        )
        variances.append((noisy.deviation / scaling / hessian * [factor, 1.0]) ** 2)
        found, variance = np.mean(solutions, axis=0), np.mean(variances, axis=0) / len(variances)
        shift = _posterior_mean(found, variance, residual / mean_curvature, spread, snr, is_log)
        if is_log:
            shift[0] = math.log1p(max(shift[0], -0.5))
    return weights + shift @ basis


def _posterior_mean(
    found: Floats, variance: Floats, residual: float, spread: float, snr: float, is_log: bool
) -> Floats:
    """Of the two shifts. `residual` is the scale of the residuals in the units of the margins."""
    # A heavy-tailed prior: most tables need no shift of the intercept, and a few a large one.
    prior = (TUNING.intercept_bias.at(snr) * residual) ** 2 + found[0] ** 2
    intercept = found[0] * prior / (prior + variance[0])
    # Skew that took something off the intercept took a like part off the margins.
    factor, relative_variance = TUNING.slope_bias_per_shift
    expected = factor * abs(intercept) / residual * min(spread, residual)
    prior = (TUNING.slope_bias.at(snr) * min(spread, residual)) ** 2
    # Under a log link that may go either way, by how the residuals grow with the mean.
    prior += (1.0 if is_log else relative_variance) * expected**2
    expected *= not is_log
    scale = expected + (found[1] - expected) * prior / (prior + variance[1])
    return np.array([intercept, max(scale, -spread)])


def _penalty_slope(problem: Problem, weights: Floats) -> float:
    """Its derivative as all slopes grow by one factor. What a penalty takes off must stay off."""
    penalty, slopes = problem.objective.penalty, weights * problem.design.penalised
    return (
        penalty.value(slopes) + penalty.l2 / 2 * float(np.vdot(slopes, slopes)) if penalty else 0.0
    )
