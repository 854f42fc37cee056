"""The rounds before the last: all of them, or fewer passes where a large table can spare them."""

import dataclasses
from typing import NamedTuple

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._optim.problem import Problem
from hushfit.solvers._newton.curvature import CurvatureEstimate
from hushfit.solvers._newton.iteration import NewtonIteration
from hushfit.solvers._newton.tuning import TUNING


class LastRound(NamedTuple):
    """The last round's gradients, and whether it first estimates the curvature again."""

    steps: int
    updates: bool = True


@dataclasses.dataclass(frozen=True)
class Rounds:
    """`steps` are as in the tuning, and a `size` is that of `relative_size`."""

    allocator: BudgetAllocator
    curvature: CurvatureEstimate
    newton: NewtonIteration
    steps: tuple[int, int, int, int]

    def whole(self, size: float) -> LastRound:
        first, second, _, last = self.steps
        self._first(TUNING.hessian_shares[0], first)
        # On a large table with little noise, a pass over the rows costs more than it could add.
        is_large = size > 1 and self.curvature.snr > TUNING.large_snr
        if is_large:
            second, last = min(second, TUNING.large_steps), min(last, TUNING.large_steps)
        self.curvature.update(self.newton.weights, 0.0 if is_large else TUNING.hessian_shares[1])
        self.newton.run(TUNING.round_shares[1], second)
        return self._until_settled(last, needs_hessian=is_large)

    def shortened(self, size: float) -> LastRound:
        """One Hessian serves, as it is taken near the answer, and rounds shorten as rows grow.
        The last is only halved, since in fewer steps a poor one is not undone.
        """
        first, second = (
            min(steps, max(round(steps / size), TUNING.warm_steps)) for steps in self.steps[:2]
        )
        self._first(sum(TUNING.hessian_shares[:2]), first)
        self.curvature.update(self.newton.weights, 0.0)
        self.newton.run(TUNING.round_shares[1], second)
        return self._until_settled(self.steps[3] // 2, needs_hessian=True)

    def from_a_sample(self, thinning: int) -> LastRound:
        """A sample's Hessian would be mostly noise. If the steps need one, all rows show that."""
        _, second, _, last = self.steps
        with self.allocator.thinned(thinning):
            self._first(0.0, second)
            self.curvature.refresh(self.newton.weights)
        self.newton.forget_gradients()
        self.newton.run(TUNING.round_shares[1], TUNING.warm_steps)
        whitening = self.curvature.whitening
        signal = whitening.margin_variance(whitening.coordinates(self.newton.weights))
        if self.newton.excess_step <= TUNING.warm_tolerance * min(signal, TUNING.warm_signal):
            return LastRound(1, updates=False)
        return self._until_settled(min(last, TUNING.large_steps), needs_hessian=True)

    def _first(self, hessian_share: float, steps: int) -> None:
        self.curvature.update(self.newton.weights, hessian_share)
        self.newton.run(TUNING.round_shares[0] * (1 + self.allocator.is_pure), steps)

    def _until_settled(self, last: int, *, needs_hessian: bool) -> LastRound:
        """Every other round has a Hessian."""
        for number in range(TUNING.max_extra_rounds):
            if self.newton.is_settled:
                break
            left, has_hessian = self.allocator.left, number % 2 != needs_hessian
            self.curvature.update(
                self.newton.weights, TUNING.hessian_shares[2] * left * has_hessian
            )
            self.newton.run(TUNING.round_shares[2] * left, self.steps[2])
        return LastRound(min(last, TUNING.large_steps) if self.newton.has_converged else last)


def relative_size(problem: Problem) -> float:
    """Its rows times weights, in those of a large table. A rare class makes it count as smaller,
    since the curvature then changes much from step to step.
    """
    rarest = 1.0 if problem.class_shares is None else float(problem.class_shares.min())
    cells = problem.rows * problem.start.size * min(1.0, rarest / TUNING.rare_share)
    return cells / TUNING.large_cells
