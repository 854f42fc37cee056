"""Undo what clipping did to a model of the mean: to its intercept and to the size of its margins.

With skewed residuals, a clipped fit finds a good direction but too small a size. Two numbers are
cheap enough to learn under a far wider clip.
"""

import math

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries import ClippedGradient, Point, Preconditioner
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.losses._facts import Link
from hushfit.solvers._newton.whitening import Geometry

_STEPS = 3
_LARGEST_SHIFT = 0.4  # that is likely, in residuals
_SIZE_PER_SHIFT, _SIZE_TAIL = 1.5, 0.3
_INTERCEPT_STRETCH = 2.5
_CLIP, _CLIP_POWER = 2.0, 0.48
_ROW_NORM = 3.5
# The likely size of each correction with a room of one, in residuals and in margins.
_INTERCEPT_DOUBT, _SIZE_DOUBT, _DOUBT_POWER = 0.08, 0.12, 0.25


def calibrated(
    problem: Problem,
    allocator: BudgetAllocator,
    geometry: Geometry,
    weights: Floats,
    residual: float,
    room: float,
) -> Floats:
    """Spends what is left."""
    design, loss, penalty = problem.design, problem.objective.loss, problem.objective.penalty
    coordinates = geometry.coordinates(weights)
    spread = max(math.sqrt(geometry.signal(coordinates)), 1e-9)
    directions = [(1 - design.penalised) * _INTERCEPT_STRETCH, coordinates[0] * design.penalised]
    basis = geometry.weights(np.array(directions) / [[1.0], [spread]])
    metric, share = Preconditioner(basis, design.steps), allocator.left
    noise = allocator.mean_noise_std(ClippedGradient(None, metric, 1.0, 1.0), share)
    clip = residual * min(_CLIP * noise**-_CLIP_POWER, 256)
    heights = np.array([_INTERCEPT_STRETCH**2, 1.0])
    if loss._facts.link is Link.LOG:
        # The expected curvature is exp(degree * margin): take its mean over normal margins.
        degree, centre = loss._facts.degree or 0.0, float(coordinates[0, design.intercept])
        mean = math.exp(min(degree * centre + (degree * spread) ** 2 / 2, 100))
        heights, residual = heights * (1.3 * mean + 0.2 * residual), 1.0
    doubts = [_INTERCEPT_DOUBT * residual / _INTERCEPT_STRETCH, _SIZE_DOUBT * min(spread, residual)]
    prior = (np.array(doubts) / room**_DOUBT_POWER) ** 2
    # What the user's penalty takes off the margins is meant to stay off.
    slopes = weights * design.penalised
    held = (penalty.value(slopes) + penalty.l2 / 2 * np.vdot(slopes, slopes)) if penalty else 0.0
    shift, aims = np.zeros(2), []
    for step in range(1, _STEPS + 1):
        point = Point(loss, weights + shift @ basis)
        query = ClippedGradient(point, metric, clip, 3 * clip, _ROW_NORM * max(1, room) ** 0.25)
        noisy = allocator.mean(query, share / _STEPS, "calibration")
        aims.append(shift - (noisy.value[0] + [0.0, held / spread]) / heights)
        aim, variance = np.mean(aims, axis=0), (noisy.deviation / heights) ** 2 / step
        # Most tables need no shift and a few need a large one.
        likely = min(prior[0] + aim[0] ** 2, (_LARGEST_SHIFT * residual / _INTERCEPT_STRETCH) ** 2)
        shift[0] = aim[0] * likely / (likely + variance[0])
        # Skew that took something off the intercept took a like part off the margins.
        usual = (
            _SIZE_PER_SHIFT * abs(shift[0]) * _INTERCEPT_STRETCH / residual * min(spread, residual)
        )
        likely = prior[1] + _SIZE_TAIL * usual**2
        shift[1] = usual + (aim[1] - usual) * likely / (likely + variance[1])
    return weights + np.maximum(shift, [-np.inf, -spread]) @ basis
