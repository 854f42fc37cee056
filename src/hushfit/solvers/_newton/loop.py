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
from hushfit.solvers._newton.tuning import TUNING


def descend(
    problem: Problem, curator: Curator, *, warm_start: Floats | None = None, thinning: int = 1
) -> Floats:
    """The first two rounds and the check may read a sample of one row in `thinning`."""
    problem = dataclasses.replace(problem, start=constant_model(problem))
    allocator, facts = BudgetAllocator(curator, problem.rows), problem.objective.loss._facts
    first, second, extra, last = _steps(problem, curator)
    curvature = CurvatureEstimate(problem, allocator, 4 * first if allocator.is_pure else 1)
    newton = NewtonIteration(problem, curvature, warm_start)
    shares, hessian_shares = TUNING.round_shares, TUNING.hessian_shares
    # On a large table, a pass over the rows costs more than it could add if the first Hessian is
    # already taken near the answer, or if there is little noise.
    size = problem.rows * problem.design.dimension / TUNING.large_cells
    if is_near := size > 1 and warm_start is not None:
        first, second, last = (_shortened(steps, size) for steps in (first, second, last))

    with allocator.thinned(thinning):
        curvature.update(newton.weights, hessian_shares[0] + is_near * hessian_shares[1])
        newton.run(shares[0] * (1 + allocator.is_pure), first)
        if is_large := size * len(problem.start) > 1 and curvature.snr > TUNING.large_snr:
            second, last = min(second, TUNING.large_steps), min(last, TUNING.large_steps)
        skips_hessian = is_near or is_large
        curvature.update(newton.weights, 0.0 if skips_hessian else hessian_shares[1])
        newton.run(shares[1], second)
    if thinning > 1:
        newton.forget_gradients()
    is_ready = thinning > 1 and newton.is_settled
    for number in range(TUNING.max_extra_rounds):
        if newton.is_settled:
            break
        left = allocator.left
        curvature.update(newton.weights, hessian_shares[2] * left * (number % 2 != skips_hessian))
        newton.run(shares[2] * left, extra)

    debiases = (
        facts.models_mean
        and facts.target.is_number
        and problem.design.intercept is not None
        and curvature.whitening.axes is not None
        and curvature.snr < TUNING.unbiased_snr
        and not curvature.low_snr
    )
    debias_share = TUNING.debias_share * curvature.tail_ratio * debiases * allocator.left
    steps = min(last, TUNING.large_steps) if newton.has_converged else last
    if not is_ready:
        curvature.update(newton.weights, 0.0)
    newton.run(allocator.left - debias_share - TUNING.check_share, steps)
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


def _shortened(steps: int, size: float) -> int:
    """As many as take the time that all would on a table `size` times smaller, but a few."""
    return min(steps, max(round(steps / size), TUNING.warm_steps))


def _steps(problem: Problem, curator: Curator) -> tuple[int, int, int, int]:
    """Of each round. Under Laplace noise they are few, since splitting a budget adds variance."""
    if curator.filter.rule != "pure":
        return TUNING.steps
    snr = problem.rows * curator.filter.epsilon / problem.start.size**1.5
    steps = min(max(math.log10(snr) - 1, 1), 4)
    return round(steps), round(steps), round(2 * steps), round(2 * steps)
