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
    problem: Problem, allocator: BudgetAllocator, curvature: CurvatureEstimate, weights: Floats
) -> Floats:
    """Spends what is left."""
    design, loss, penalty = problem.design, problem.objective.loss, problem.objective.penalty
    whitening, residual, snr = curvature.whitening, curvature.residual_scale, curvature.snr
    coordinates, scaling = whitening.coordinates(weights), TUNING.debias_intercept_scaling
    spread = max(math.sqrt(whitening.margin_variance(coordinates)), 1e-9)
    directions = [(1 - design.penalised) * scaling, coordinates[0] * design.penalised / spread]
    basis = whitening.weights(np.array(directions))
    metric, share = Preconditioner(basis, design.steps), allocator.left
    noise_std = allocator.mean_noise_std(ClippedGradient(None, metric, 1.0, 1.0), share)
    clip = residual * min(TUNING.debias_clip.at(1 / noise_std), 256)
    hessian = np.array([scaling**2, 1.0])
    if loss._facts.link is Link.LOG:
        # The expected curvature is exp(degree * margin): take its mean over normal margins.
        degree, centre = loss._facts.degree or 0.0, float(coordinates[0, design.intercept])
        mean = math.exp(min(degree * centre + (degree * spread) ** 2 / 2, 100))
        hessian, residual = hessian * (1.3 * mean + 0.2 * residual), 1.0
    intercept_prior = (TUNING.intercept_bias.at(snr) * residual / scaling) ** 2
    slope_prior = (TUNING.slope_bias.at(snr) * min(spread, residual)) ** 2
    # What the user's penalty takes off the margins is meant to stay off.
    slopes = weights * design.penalised
    held = (penalty.value(slopes) + penalty.l2 / 2 * np.vdot(slopes, slopes)) if penalty else 0.0
    shift, solutions = np.zeros(2), []
    for step in range(1, TUNING.debias_steps + 1):
        point = Point(loss, weights + shift @ basis)
        query = ClippedGradient(
            point, metric, clip, 3 * clip, TUNING.debias_row_norm.at(max(1, snr))
        )
        noisy = allocator.mean(query, share / TUNING.debias_steps, "bias correction")
        solutions.append(shift - (noisy.value[0] + [0.0, held / spread]) / hessian)
        found, variance = np.mean(solutions, axis=0), (noisy.deviation / hessian) ** 2 / step
        # A heavy-tailed prior: most tables need no shift and a few need a large one.
        most = (TUNING.max_intercept_bias * residual / scaling) ** 2
        prior = min(intercept_prior + found[0] ** 2, most)
        shift[0] = found[0] * prior / (prior + variance[0])
        # Skew that took something off the intercept took a like part off the margins.
        factor, relative_variance = TUNING.slope_bias_per_shift
        expected = factor * abs(shift[0]) * scaling / residual * min(spread, residual)
        prior = slope_prior + relative_variance * expected**2
        shift[1] = expected + (found[1] - expected) * prior / (prior + variance[1])
    return weights + np.maximum(shift, [-np.inf, -spread]) @ basis
