"""Add noise to the objective, then solve."""

import dataclasses
import math

import numpy as np

from hushfit._core.curator import Curator
from hushfit._core.filters import Filter, RenyiFilter
from hushfit._core.mechanisms.additive import GaussianNoise, LaplaceNoise
from hushfit._core.mechanisms.erm import Minimiser, ObjectiveNoise, RowLoss, is_rank_one
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.constraints import Hull
from hushfit.solvers._base import FitRequest, Needs, Rule
from hushfit.solvers._calibration import least_noise, plan_if_unused, precision
from hushfit.solvers._erm.base import CONVEXITY, ErmSolver, SizeEstimate, regulariser_of, shaped
from hushfit.solvers._options import check_choice

_OUTPUT_SHARE = 0.01  # of a pure epsilon, for the noise that hides the solver's error
_OUTPUT_MU = 0.03  # the same, as a share of the Gaussian mu
_HULL_FACTOR = 5.0  # on both, since a solve within a hull is certified less finely
_FOLDED = 0.94  # about what the folded privacy loss leaves of a Gaussian mu
_RENYI_ROOM = 1.5  # noise grows as the root of a divergence, so the Jacobian may take more of it
_MOST_JACOBIAN = 20.0  # a smaller ridge would gain nothing
_FARTHEST_PUSH = 3.0  # in likely distances to the optimum
_SHORTER_PUSH = 1 / 30  # whitening stretches a column of mostly zeros, whose few rows hold little
_KINKS = "with a kink, the output falls on a point set by one row with positive probability"


@dataclasses.dataclass(frozen=True, kw_only=True)
class ObjectivePerturbation(ErmSolver):
    """Minimise the loss plus a ridge plus a secret, random linear term, to a certified accuracy.

    It takes any smooth built-in loss. An option left at None is chosen from public or released
    figures.

    Parameters
    ----------
    regularization
        The least L2 penalty on the mean loss, for every weight and the intercept. It is raised if
        the curvature of one row would otherwise cost more than half of its budget, or
        three quarters of a Renyi divergence.
    noise
        "gamma" is pure. "auto" is Gaussian, unless delta is 0, a row has several margins, or the
        unit is a person: the Gaussian proof covers none of those.
    clip
        The largest L2 norm of one row's gradient.
    row_norm
        A longer row is weighted down, so that it bends the objective as one of this L2 norm.
    textbook
        Leave out the whitening and the last refit of the scale, as setting any other option does.

    Notes
    -----
    With a ridge m on the summed loss and a tolerance t, discrete noise for the distance 2 t / m
    hides the solver's error. One row's curvature b costs log(1 + b / m) of epsilon.

    With several margins or a person as the unit, one unit's Hessian has a rank above one. The pure
    proof covers that at a cost of the Hessian's trace over m, and the receipt's event states the b
    that costs as much.

    A loss with a kink is refused, because the output would land exactly on a point set by one row
    with positive probability, at any epsilon. Use the smoothed hinge, the Huber loss or another
    solver.
    """

    name = "objective_perturbation"

    regularization: float | None = None
    noise: str = "auto"
    textbook: bool = False

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("noise", self.noise, ("auto", "gamma"))

    @property
    def _needs(self) -> Needs:
        return Needs(
            loss=("built_in", "smooth"), sequential=True, because=(CONVEXITY, ("smooth", _KINKS))
        )

    def _rule(self, request: FitRequest) -> Rule:
        # A Renyi filter has no good price for Gamma noise.
        one_margin = request.objective.loss.outputs == 1 and request.header.unit == "row"
        return "renyi" if self.noise == "auto" and one_margin else "pure"

    def _release(self, problem: Problem, curator: Curator) -> Floats:
        plan_if_unused(curator)
        stage, setting, size = curator.stage_budget, curator.setting, problem.start.size
        epsilon = stage.divergence if isinstance(stage, RenyiFilter) else stage.epsilon
        epsilon *= stage.left if isinstance(stage, Filter) else 1.0
        mu = precision(curator) * setting.kappa if stage.delta else epsilon / size**0.5
        guess = SizeEstimate(problem, problem.rows * mu / setting.kappa / math.sqrt(size))
        loss = guess.row_loss(self, width=0.0, curved=True)
        rank_one = is_rank_one(loss, setting)
        gaussian = self.noise == "auto" and stage.delta > 0 and rank_one
        room = epsilon * (_RENYI_ROOM if gaussian and isinstance(stage, RenyiFilter) else 1.0)
        budget = _Budget(loss, room, _FOLDED * mu * gaussian, setting.kappa, rank_one)
        more = _HULL_FACTOR if isinstance(problem.objective.constraint, Hull) else 1.0

        ridge = problem.rows * self.regularization if self.regularization else budget.ridge(guess)
        regulariser = regulariser_of(problem, problem.rows, max(ridge, budget.least_ridge(guess)))
        output_mu, output_epsilon = more * _OUTPUT_MU * mu, more * _OUTPUT_SHARE * epsilon
        output = GaussianNoise(output_mu) if gaussian else LaplaceNoise(output_epsilon)
        # The last noise is to be far smaller than what the linear term does to any weight.
        stiffness = 1 + problem.rows * loss.smoothness / regulariser.modulus
        tolerance = max(
            0.1 * _OUTPUT_SHARE * loss.lipschitz / stiffness * math.sqrt(loss.shape[1]),
            guess.least_tolerance(loss, regulariser),
        )
        query = Minimiser(loss, regulariser, tolerance)
        multiplier = least_noise(curator, lambda z: ObjectiveNoise(z, output).event(query, setting))
        mechanism = ObjectiveNoise(multiplier, output)
        return shaped(problem, curator.release(query, mechanism, "weights"))


@dataclasses.dataclass(frozen=True)
class _Budget:
    """A larger ridge adds bias, but lowers the Jacobian's cost and so leaves more for the noise."""

    loss: RowLoss
    epsilon: float
    mu: float  # zero for Gamma noise
    kappa: int
    rank_one: bool

    @property
    def deviation(self) -> float:
        """Of each entry of the linear term, were the Jacobian free."""
        bound = self.kappa * self.loss.lipschitz
        if self.mu:
            return bound / self.mu
        return bound * math.sqrt(self.loss.size + 1) / self.epsilon

    def least_ridge(self, guess: SizeEstimate) -> float:
        loss, jacobian = self.loss, min(self.epsilon / 2, _MOST_JACOBIAN)
        paid = loss.smoothness / math.expm1(jacobian) if self.rank_one else loss.trace / jacobian
        # Where the rows say nothing, only the ridge holds a weight against the linear term.
        push = _FARTHEST_PUSH * guess.problem.shortening(_SHORTER_PUSH) * guess.reach
        return max(paid, self.deviation / push, guess.least_ridge)

    def ridge(self, guess: SizeEstimate) -> float:
        loss, rows, deviation = self.loss, guess.problem.rows, self.deviation

        def noise_cost(ridges: Floats, curvatures: Floats) -> Floats:
            jacobians = np.log1p(loss.smoothness / ridges) if self.rank_one else loss.trace / ridges
            left = np.maximum(1 - jacobians / self.epsilon, 1e-3)
            errors = deviation / left / (rows * curvatures + ridges)
            return np.asarray(loss.size * curvatures / 2 * errors**2)

        return guess.best_ridge(noise_cost)
