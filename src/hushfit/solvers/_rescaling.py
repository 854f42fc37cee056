"""Refit a few numbers of a model: its intercepts, and one factor on all its slopes.

A ridge, a ball or a tight clip leaves a good direction too short, and noise leaves it too long.
So few numbers are cheap to learn under a wide clip. All of it is noisy sums.
"""

import math

import numpy as np
from scipy.special import softmax

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.queries import ClippedGradient, Curvature, Point, Preconditioner
from hushfit._core.queries.curvature import WorkingWeights
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.losses._facts import Derivative, Link
from hushfit.solvers._calibration import is_pure, precision
from hushfit.solvers._whitening import Whitening

_SHAPES = (Derivative.LINEAR, Derivative.CLIPPED_LINEAR, Derivative.SIGMOID)
_SHARE = 0.08  # and twice that where epsilons add
_STEP_SHARES = (0.2, 0.3, 0.5)  # a quarter of each is for the Hessian
_LEAST_ROWS = 40.0  # for each deviation of a step's noise
_DRAWS = 1000  # of margins, for the Hessian of a multinomial model


def rescaling_share(problem: Problem, curator: Curator) -> float:
    """Of what is left of the stage. It is zero where Newton steps would be unsafe or all noise."""
    loss, share = problem.objective.loss, _SHARE * (1 + is_pure(curator))
    if loss.outputs == 1:
        is_safe, least = loss._facts.derivative in _SHAPES, _LEAST_ROWS
    else:
        # Laplace noise would grow with the classes, since each has a gradient for every margin.
        is_safe = loss._facts.link is Link.SOFTMAX and not is_pure(curator)
        least = _LEAST_ROWS * loss.outputs / 2
    if not is_safe or problem.design.intercept is None:
        return 0.0
    return share * (problem.rows * precision(curator, share / 4) > least)


def rescaled(problem: Problem, whitening: Whitening, weights: Floats, curator: Curator) -> Floats:
    """Newton steps on the objective, for the rest of the stage. Each is shrunk by its noise."""
    design, loss, penalty = problem.design, problem.objective.loss, problem.objective.penalty
    allocator, coordinates = BudgetAllocator(curator, problem.rows), whitening.coordinates(weights)
    spread = math.sqrt(whitening.margin_variance(coordinates))
    if not 1e-30 < spread < 1e30:
        return weights
    if loss.outputs > 1:
        return _rescaled_classes(problem, whitening, weights, curator)
    # The constant one, and the standardised margin.
    basis = whitening.weights(
        np.array([1 - design.penalised, coordinates[0] * design.penalised / spread])
    )
    metric = Preconditioner(basis, design.steps)
    ridge = (penalty.l2 if penalty else 0.0) * design.ridge_factors
    # The limits widen with the rows for each deviation of noise, so that their bias fades.
    rows = problem.rows * precision(curator)
    row_norm = _row_norm(rows)
    size = problem.target_size if loss._facts.link is Link.IDENTITY else 0.25
    slope = min(loss.slope_bound, size * 0.5 * rows ** (1 / 3))
    clip = slope * min(row_norm, max(1.6, 0.3 * rows**0.25))
    for share in _STEP_SHARES:
        point = Point(loss, weights)
        working = WorkingWeights(point, 0.1 * size, clip, row_norm)
        bends = Curvature(working, metric, loss.curvature_bound * row_norm**2)
        hessian, noise_std = allocator.mean(bends, share * 0.25, "rescaling")
        inverse = _inverse(hessian + (basis * ridge) @ basis.T, 3 * noise_std)
        query = ClippedGradient(point, metric, clip, min(clip, loss.slope_bound), row_norm)
        gradient, noise_std = allocator.mean(query, share * 0.75, "rescaling")
        gradient = gradient[0] + basis @ (ridge * weights[0])
        weights = weights + _step(inverse, gradient, noise_std, 4 * size + spread) @ basis
    return weights


def _rescaled_classes(
    problem: Problem, whitening: Whitening, weights: Floats, curator: Curator
) -> Floats:
    """The Hessian is not released. It is that of Gaussian margins with the rows' covariance."""
    design, loss, penalty = problem.design, problem.objective.loss, problem.objective.penalty
    allocator, classes = BudgetAllocator(curator, problem.rows), len(weights)
    slopes = whitening.coordinates(weights - weights.mean(axis=0)) * design.penalised
    spread = math.sqrt(classes * whitening.margin_variance(slopes))
    if not spread > 1e-30:
        return weights
    slopes /= spread
    # The constant one, and the centred margins, whose variances add up to one.
    basis = whitening.weights(np.vstack([1 - design.penalised, slopes]))
    directions = np.array([*(np.outer(unit, basis[0]) for unit in np.eye(classes)), basis[1:]])
    ridged = directions * (penalty.l2 if penalty else 0.0) * design.ridge_factors
    draws = np.random.default_rng(0).normal(size=(_DRAWS, design.dimension))
    draws = np.where(design.penalised, draws * np.sqrt(whitening.mean_variances), 1.0)
    moves = np.array([draws @ whitening.coordinates(direction).T for direction in directions])
    metric, slope = Preconditioner(basis, design.steps), loss.slope_bound
    row_norm = _row_norm(problem.rows * precision(curator))
    for share in _STEP_SHARES:
        chances = softmax(draws @ whitening.coordinates(weights).T, axis=1)
        centred = moves - (moves * chances).sum(axis=2, keepdims=True)
        hessian = np.einsum("ink,jnk->ij", centred * chances, centred) / _DRAWS
        hessian += np.einsum("ikd,jkd->ij", ridged, directions)
        hessian[:-1, :-1] += 1 / classes  # A shift of all intercepts changes nothing.
        query = ClippedGradient(Point(loss, weights), metric, slope * row_norm, slope, row_norm)
        found, noise_std = allocator.mean(query, share, "rescaling")
        gradient = np.append(found[:, 0], np.trace(found[:, 1:]))
        gradient += np.einsum("ikd,kd->i", ridged, weights)
        noise = noise_std * np.append(np.ones(classes), math.sqrt(classes))
        step = _step(_inverse(hessian, noise_std), gradient, noise, 1 + spread)
        weights = weights + np.tensordot(step, directions, 1)
    return weights


def _row_norm(rows: float) -> float:
    return max(0.45 * float(rows**0.25), 1.5)


def _inverse(hessian: Floats, least: float) -> Floats:
    values, vectors = np.linalg.eigh(hessian)
    return np.asarray((vectors / np.maximum(values, least)) @ vectors.T)


def _step(inverse: Floats, gradient: Floats, noise_std: Floats | float, longest: float) -> Floats:
    step = -inverse @ gradient
    step *= step**2 / (step**2 + 2 * ((inverse * noise_std) ** 2).sum(axis=1))
    return np.asarray(step / max(1.0, float(np.linalg.norm(step)) / longest))
