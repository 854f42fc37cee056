"""Noisy Frank-Wolfe (Talwar, Thakurta, Zhang 2015)."""

import dataclasses
import math

import numpy as np

from hushfit._core.curator import Curator
from hushfit._core.mechanisms.exponential_vertex import VertexChoice, VertexScores
from hushfit._core.queries import Point, Preconditioner
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.constraints import Hull
from hushfit.solvers._base import FitRequest, Needs, Rule, Solver
from hushfit.solvers._calibration import calibrated, is_pure, precision
from hushfit.solvers._gradient.defaults import estimate_scale, planned_pilot
from hushfit.solvers._gradient.mirror_descent import radius_obstacle
from hushfit.solvers._gradient.vertices import corners_of
from hushfit.solvers._options import check_options
from hushfit.solvers._preconditioning import preconditioned

_LEAST_STEPS, _MOST_STEPS = 2, 1000
_SMALLER_LIMITS = 0.7


@dataclasses.dataclass(frozen=True, kw_only=True)
class FrankWolfe(Solver):
    """Each step privately chooses one vertex of a polytope, and moves 2 / (t + 2) of the way to it.

    Only the choices are released, so the error grows with the logarithm of the number of vertices.
    An option left at None is chosen from public or released figures.

    Parameters
    ----------
    steps
        The number of vertices chosen.
    clip
        The largest size of one entry of one row's gradient.
    radius
        Of the L1 ball that is used when there is no set. It holds the change of the intercept too.
    textbook
        Leave out the whitening and the last refit of the scale, as setting any other option does.

    Notes
    -----
    Vertices are chosen by the exponential mechanism. On a box it chooses an end for each
    coordinate, and pays for each. The default `steps` (up to 1,000) and `radius` grow with rows
    times epsilon.
    """

    steps: int | None = None
    clip: float | None = None
    radius: float | None = None
    textbook: bool = False

    name = "frank_wolfe"

    def __post_init__(self) -> None:
        check_options(self)

    @property
    def _needs(self) -> Needs:
        reason = "it can stall at a kink"
        return Needs(
            loss=("margin", "smooth"), constraint="polytope", because=(("smooth", reason),)
        )

    def _obstacle(self, request: FitRequest) -> str | None:
        penalty = request.objective.penalty
        if isinstance(request.objective.constraint, Hull) and penalty and penalty.l1:
            return "cannot take an L1 penalty on a Hull (its best step need not be to a vertex)"
        return radius_obstacle(self.radius, request) or super()._obstacle(request)

    def _rule(self, request: FitRequest) -> Rule:
        return "renyi"

    def _solve(self, problem: Problem, curator: Curator) -> Floats:
        if self._is_named:
            return preconditioned(self._walk, problem, curator)
        return self._walk(problem, curator)

    def _walk(self, problem: Problem, curator: Curator) -> Floats:
        pure = is_pure(curator)
        groups, choices = corners_of(problem, 1.0).tolls.shape
        signal = problem.rows * precision(curator) / math.log(2 * choices)
        signal /= groups if pure else math.sqrt(groups)
        # The error of a quadratic falls as 1 / T, while a choice's noise grows as T or its root.
        # The former grows with the margins, which share the steps and widen the ball.
        outputs = problem.objective.loss.outputs
        wanted = (outputs * signal) ** (1 / 2 if pure else 2 / 3)
        steps = self.steps or round(min(max(wanted, _LEAST_STEPS), _MOST_STEPS))
        signal /= math.sqrt(steps) if pure else 1.0
        pilot = planned_pilot(problem, curator, wanted=self.clip is None)
        mechanism = calibrated(curator, lambda noise: VertexChoice(1 / noise, groups), steps, pilot)
        scale_estimate = estimate_scale(problem, curator, pilot)
        shorter = problem.shortening(_SMALLER_LIMITS)
        radius = shorter * scale_estimate.ball_radius(outputs**2 * signal)
        corners = corners_of(problem, self.radius or radius)
        clip = self.clip or shorter * scale_estimate.clip(math.inf, signal)
        metric = Preconditioner.identity(problem.design.steps)
        shares = np.full((groups, choices), 1 / choices)
        for step in range(steps):
            weights = corners.point(shares)
            handicaps = corners.penalty_costs(weights) * problem.rows
            point = Point(problem.objective.loss, weights)
            query = VertexScores(point, metric, clip, corners.offsets, handicaps)
            chosen = curator.release(query, mechanism, "vertex")
            shares *= step / (step + 2)
            shares[np.arange(groups), chosen] += 2 / (step + 2)
        return corners.point(shares)
