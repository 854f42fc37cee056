"""The schedule: rounds that each estimate the curvature and then release some gradients.

The stage's privacy filter admits each release, so the next may be chosen from the last: how much
to clip, how far to step, and how long to go on.
"""

import dataclasses
import math
from typing import NamedTuple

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


class _Last(NamedTuple):
    """The last round's gradients, and whether it first estimates the curvature again."""

    steps: int
    updates: bool = True


def descend(
    problem: Problem, curator: Curator, warm_start: Floats | None = None, thinning: int = 1
) -> Floats:
    """`thinning` is for a warm start: the first round and the check then read such a sample."""
    problem = dataclasses.replace(problem, start=constant_model(problem))
    allocator, facts = BudgetAllocator(curator, problem.rows), problem.objective.loss._facts
    steps = _steps(problem, curator)
    curvature = CurvatureEstimate(problem, allocator, 4 * steps[0] if allocator.is_pure else 1)
    newton = NewtonIteration(problem, curvature, warm_start)
    rounds = _Rounds(allocator, curvature, newton, steps)
    size = _size(problem)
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


@dataclasses.dataclass(frozen=True)
class _Rounds:
    """All rounds but the last."""

    allocator: BudgetAllocator
    curvature: CurvatureEstimate
    newton: NewtonIteration
    steps: tuple[int, int, int, int]

    def whole(self, size: float) -> _Last:
        first, second, _, last = self.steps
        self._first(TUNING.hessian_shares[0], first)
        # On a large table with little noise, a pass over the rows costs more than it could add.
        is_large = size > 1 and self.curvature.snr > TUNING.large_snr
        if is_large:
            second, last = min(second, TUNING.large_steps), min(last, TUNING.large_steps)
        self.curvature.update(self.newton.weights, 0.0 if is_large else TUNING.hessian_shares[1])
        self.newton.run(TUNING.round_shares[1], second)
        return self._until_settled(last, needs_hessian=is_large)

    def shortened(self, size: float) -> _Last:
        """One Hessian serves, as it is taken near the answer, and rounds shorten as rows grow."""
        first, second, _, last = (
            min(steps, max(round(steps / size), TUNING.warm_steps)) for steps in self.steps
        )
        self._first(sum(TUNING.hessian_shares[:2]), first)
        self.curvature.refresh(self.newton.weights)
        self.newton.run(TUNING.round_shares[1], second)
        if self.newton.is_settled:
            return _Last(last, updates=False)
        return self._until_settled(last, needs_hessian=True)

    def from_a_sample(self, thinning: int) -> _Last:
        """A sample's Hessian would be mostly noise. If the steps need one, all rows show that."""
        _, second, _, last = self.steps
        with self.allocator.thinned(thinning):
            self._first(0.0, second)
            self.curvature.refresh(self.newton.weights)
        self.newton.forget_gradients()
        self.newton.run(TUNING.round_shares[1], TUNING.warm_steps)
        if self.newton.excess_step < TUNING.warm_tolerance:
            return _Last(1, updates=False)
        return self._until_settled(min(last, TUNING.large_steps), needs_hessian=True)

    def _first(self, hessian_share: float, steps: int) -> None:
        self.curvature.update(self.newton.weights, hessian_share)
        self.newton.run(TUNING.round_shares[0] * (1 + self.allocator.is_pure), steps)

    def _until_settled(self, last: int, *, needs_hessian: bool) -> _Last:
        """Every other round has a Hessian."""
        for number in range(TUNING.max_extra_rounds):
            if self.newton.is_settled:
                break
            left, has_hessian = self.allocator.left, number % 2 != needs_hessian
            self.curvature.update(
                self.newton.weights, TUNING.hessian_shares[2] * left * has_hessian
            )
            self.newton.run(TUNING.round_shares[2] * left, self.steps[2])
        return _Last(min(last, TUNING.large_steps) if self.newton.has_converged else last)


def _size(problem: Problem) -> float:
    """Its rows times weights, in those of a large table. A rare class makes it count as smaller,
    since the curvature then changes much from step to step.
    """
    rarest = 1.0 if problem.class_shares is None else float(problem.class_shares.min())
    cells = problem.rows * problem.start.size * min(1.0, rarest / TUNING.rare_share)
    return cells / TUNING.large_cells


def _steps(problem: Problem, curator: Curator) -> tuple[int, int, int, int]:
    """Of each round. Under Laplace noise they are few, since splitting a budget adds variance."""
    if curator.filter.rule != "pure":
        return TUNING.steps
    snr = problem.rows * curator.filter.epsilon / problem.start.size**1.5
    steps = min(max(math.log10(snr) - 1, 1), 4)
    return round(steps), round(steps), round(2 * steps), round(2 * steps)
