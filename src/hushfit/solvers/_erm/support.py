"""Where the exponential mechanism draws from. All of it is public or released."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import gammainccinv

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.mechanisms.additive import LaplaceNoise
from hushfit._core.mechanisms.erm import GammaOutputNoise
from hushfit._utils.arrays import Floats
from hushfit.constraints import Box, Constraint, Hull
from hushfit.solvers._erm.base import ErmSolver, SizeEstimate, regulariser_of
from hushfit.solvers._erm.output import minimiser_of

_MISS = 0.01  # the probability that a localised ball misses the optimum, which costs accuracy only
_FREE_REACHES = 100.0  # a ridge keeps a draw far nearer than this
_MOST_REACHES = 1e6  # on a wider ball, floats may not resolve the density and rejection stalls


class Ball(NamedTuple):
    centre: Floats
    radius: float


def support(guess: SizeEstimate, radius: float | None, *, free: bool, coarse: bool) -> Ball:
    """A ball about the start, or one about the whole set if that is smaller.

    A pure draw pays for its width, and a grid is coarser for it. A `free` one does not.
    """
    problem, size = guess.problem, guess.size
    constraint = problem.objective.constraint
    widening = min(max(0.5 * guess.signal**0.25, 0.7), 2.0 if coarse else _FREE_REACHES)
    wanted = radius or guess.margin / guess.feature * (_FREE_REACHES if free else widening)
    wanted = min(wanted, _MOST_REACHES * guess.margin / guess.feature)
    balls = [Ball(constraint.project(problem.start).ravel(), wanted)]
    if constraint.is_bounded:
        centre = constraint.centre(size)
        if isinstance(constraint, Hull):
            around = float(np.linalg.norm(constraint.vertices - centre, axis=1).max())
        else:
            around = (
                constraint.diameter(size) / 2
                if constraint.is_product
                else constraint.radius_bound(size)
            )
        balls.append(Ball(centre, around or 1e-9 * wanted))
    return min(balls, key=lambda ball: ball.radius)


def largest_operand(constraint: Constraint, ball: Ball) -> float:
    """The size against which a point near the centre is rounded. A hull mixes its vertices."""
    vertices = float(np.abs(constraint.vertices).max()) if isinstance(constraint, Hull) else 0.0
    return max(float(np.linalg.norm(ball.centre)), vertices)


def localised_radius(scale: float, size: int, error: float, miss: float = _MISS) -> float:
    """The solver's error, plus all but `miss` of the length of Gamma noise of this scale."""
    return error + scale * float(gammainccinv(size, miss))


def localised(
    guess: SizeEstimate, solver: ErmSolver, ball: Ball, ridge: float, curator: Curator
) -> tuple[Ball, float]:
    """A ball from output perturbation at half of epsilon (Bassily, Smith, Thakurta 2014), and the
    ridge of the objective whose optimum it holds.
    """
    problem = guess.problem
    ridge = max(ridge, float(regulariser_of(problem, problem.rows).l2.max()))
    query = minimiser_of(guess, guess.row_loss(solver, width=guess.kink_width), ridge)
    half = BudgetAllocator(curator).noise(0.5)
    assert isinstance(half, LaplaceNoise)
    mechanism = GammaOutputNoise(half.epsilon)
    radius = localised_radius(mechanism.scale(query, curator.setting), guess.size, query.error)
    if radius >= ball.radius:
        return ball, ridge  # It would narrow nothing, so the draw keeps all of epsilon.
    centre = curator.release(query, mechanism, "rough weights")
    return Ball(problem.objective.constraint.project(centre), radius), ridge


def interval(constraint: Constraint, ball: Ball) -> Ball:
    """The part of a set on the line that is within the ball."""
    lower, upper = (constraint.project(ball.centre + side * ball.radius) for side in (-1, 1))
    return Ball(lower / 2 + upper / 2, float(upper[0] - lower[0]) / 2 or 1e-9 * ball.radius)


def lattice(constraint: Constraint, ball: Ball, most: int) -> Floats:
    """Even points, each moved into the ball and then into the set, which keeps it in the ball."""
    size = ball.centre.size
    lower, upper = ball.centre - ball.radius, ball.centre + ball.radius
    if isinstance(constraint, Box):
        lower, upper = constraint.project(lower), constraint.project(upper)
    each = max(2, math.floor(most ** (1 / size) + 1e-9))
    offsets = np.array(list(itertools.product(*np.linspace(lower, upper, each).T))) - ball.centre
    offsets /= np.maximum(np.linalg.norm(offsets, axis=1, keepdims=True) / ball.radius, 1.0)
    return np.unique([constraint.project(ball.centre + offset) for offset in offsets], axis=0)
