"""The default solver."""

import dataclasses

from hushfit._core.curator import Curator
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.constraints import Unconstrained
from hushfit.losses._facts import Derivative
from hushfit.solvers._base import Solver
from hushfit.solvers._gradient.gd import NoisyGD
from hushfit.solvers._newton import descend


@dataclasses.dataclass(frozen=True)
class Auto(Solver):
    """Noisy full-batch descent, preconditioned by a noisy curvature, with nothing to tune.

    With a constraint set, the distance loss or a loss of your own, it is `NoisyGD()`.
    """

    name = "auto"

    def _solve(self, problem: Problem, curator: Curator) -> Floats:
        loss, region = problem.objective.loss, problem.objective.constraint
        has_curvature = loss.is_margin and loss._facts.derivative is not Derivative.UNKNOWN
        if has_curvature and isinstance(region, Unconstrained):
            return descend(problem, curator)
        return NoisyGD()._solve(problem, curator)
