"""A rough linear fit, at which curves are scored.

At the constant model, the line of one column would pass for a curve of any column that depends on
it, and a logistic link would bend every strong line.
"""

import dataclasses
from typing import NamedTuple

from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.solvers._newton.curvature import CurvatureEstimate
from hushfit.solvers._newton.iteration import NewtonIteration
from hushfit.solvers._newton.prior import constant_model
from hushfit.solvers._newton.rounds import relative_size


class Pilot(NamedTuple):
    """Among many correlated columns, a rough fit is far from the answer."""

    weights: Floats
    is_correlated: bool


def pilot_fit(problem: Problem, curator: Curator, thinning: int) -> Pilot:
    """One round of the default solver."""
    problem = dataclasses.replace(problem, start=constant_model(problem))
    with (
        curator.filter.limited_to(TUNING.pilot_share),
        (allocator := BudgetAllocator(curator, problem.rows)).thinned(thinning),
    ):
        steps = TUNING.large_pilot_steps if relative_size(problem) > 1 else TUNING.pilot_steps
        steps = 2 if allocator.is_pure else steps
        curvature = CurvatureEstimate(problem, allocator, steps if allocator.is_pure else 1)
        newton, assumed = NewtonIteration(problem, curvature), curvature.whitening.variances.max()
        curvature.update(newton.weights, TUNING.pilot_hessian)
        newton.run(allocator.left, steps)
    rise = curvature.whitening.variances.max() / assumed
    return Pilot(newton.weights, not curvature.has_hessian or rise > TUNING.correlated_rise)
