"""The schedule: rounds that each estimate the curvature and then release some gradients.

The stage's privacy filter admits each release, so the next may be chosen from the last: how much
to clip, how far to step, and how long to go on.
"""

import dataclasses
import math

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.losses._facts import Link
from hushfit.solvers._newton.check import checked
from hushfit.solvers._newton.curvature import CurvatureEstimate
from hushfit.solvers._newton.debias import debiased
from hushfit.solvers._newton.iteration import NewtonIteration
from hushfit.solvers._newton.prior import constant_model
from hushfit.solvers._newton.rounds import Rounds, relative_size
from hushfit.solvers._newton.tuning import TUNING


def descend(
    problem: Problem, curator: Curator, warm_start: Floats | None = None, thinning: int = 1
) -> Floats:
    """`thinning` is for a warm start: the first round and the check then read such a sample."""
    problem = dataclasses.replace(problem, start=constant_model(problem))
    allocator, facts = BudgetAllocator(curator, problem.rows), problem.objective.loss._facts
    steps = _steps(problem, curator)
    curvature = CurvatureEstimate(problem, allocator, 4 * steps[0] if allocator.is_pure else 1)
    size = relative_size(problem)
    # Some of a warm start's noise stays in the fit, so it is taken only where it saves passes.
    newton = NewtonIteration(problem, curvature, warm_start if max(size, thinning) > 1 else None)
    rounds = Rounds(allocator, curvature, newton, steps)
    if thinning > 1:
        last = rounds.from_a_sample(thinning)
    elif warm_start is not None and size > 1:
        last = rounds.shortened(size)
    else:
        last = rounds.whole(size)

    debiases = (
        facts.models_mean
        and facts.target.is_number
        and problem.design.intercept is not None
        and curvature.whitening.axes is not None
        and curvature.snr < TUNING.unbiased_snr
        and not curvature.low_snr
    )
    debias_share = TUNING.debias_share * curvature.tail_ratio * debiases * allocator.left
    if last.updates:
        curvature.update(newton.weights, 0.0)
    newton.run(allocator.left - debias_share - TUNING.check_share, last.steps)
    weights = newton.weights
    if debiases:
        weights = debiased(problem, allocator, curvature, weights, debias_share)
    spread = max(curvature.residual_scale, curvature.target_spread)
    with allocator.thinned(thinning):
        weights = checked(problem, allocator, weights, spread, newton.decrement)
    penalty = problem.objective.penalty
    if facts.link is Link.SOFTMAX and not (penalty and penalty.l1):
        # What all classes have in common changes no prediction, and holds only noise.
        weights = weights - weights.mean(axis=0)
    # Rotating back leaves rounding errors where an L1 penalty put zeros.
    return np.where(np.abs(weights) < 1e-12 * np.abs(weights).max(), 0.0, weights)


def _steps(problem: Problem, curator: Curator) -> tuple[int, int, int, int]:
    """Of each round. Under Laplace noise they are few, since splitting a budget adds variance."""
    if curator.filter.rule != "pure":
        return TUNING.steps
    snr = problem.rows * curator.filter.epsilon / problem.start.size**1.5
    steps = min(max(math.log10(snr) - 1, 1), 4)
    return round(steps), round(steps), round(2 * steps), round(2 * steps)
