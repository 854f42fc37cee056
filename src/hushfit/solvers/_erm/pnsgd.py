"""Projected noisy SGD that releases its last iterate only."""

import dataclasses
import math

from hushfit._core.curator import Curator
from hushfit._core.mechanisms.erm import HiddenNoise, LastIterate
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.accounting import calibrate, gaussian_mu
from hushfit.accounting._events import Order
from hushfit.constraints import Hull
from hushfit.exceptions import InputError
from hushfit.solvers._base import FitRequest, Needs, Rule
from hushfit.solvers._erm.base import CONVEXITY, ErmSolver, SizeEstimate, regulariser_of, shaped
from hushfit.solvers._options import check_choice

_LONGEST_STEP = 1.9  # times the smoothness; at 2 a step stops being a contraction
_REASONS = (
    CONVEXITY,
    ("replace", "adding a row would shift the position of every later one"),
    ("delta", "its proof is for Gaussian noise"),
    ("single_rows", "a person's rows would take many positions"),
    ("unweighted", "with weights the row count is not public"),
)


@dataclasses.dataclass(frozen=True, kw_only=True)
class PNSGD(ErmSolver):
    """Noisy steps through the rows, each followed by a projection. Only the last point is released.

    Later noise hides earlier rows. It takes any built-in loss, and needs neighbors="replace". One
    pass adds the noise of a whole release to every row, so prefer many epochs. An option left at
    None is chosen from public or released figures.

    Parameters
    ----------
    order
        "shuffled" visits the rows in a secret order. "random_stop" keeps their order and stops at
        a secret time. "fixed" keeps their order: the receipt then shows the guarantee by position,
        and claims the worst.
    epochs
        The number of passes, all over the same batches.
    batch_size
        The rows of one step: by default 1 for one pass, and more for more passes. Within a
        `Hull`, where each pass is paid for in full, more passes take all the rows at each step.
    step_size
        A constant multiple of a batch's mean gradient. It is lowered if it would not contract.
    clip
        The largest L2 norm of one row's gradient.
    row_norm
        A longer row is weighted down, so that it bends the objective as one of this L2 norm.

    Notes
    -----
    For a shuffled or randomly stopped pass, delta is the average over positions.
    `hushfit.accounting.position_deltas` gives it for every row. With the default batches, all
    epochs together cost about as much as two.

    The proof needs each step to be a contraction, so a kink in the loss is rounded to suit the step
    size. A computed step need not contract within a `Hull`, whose projection is inexact, or when
    one row's step is under 1e-10 of the starting weights. Each pass is then paid for as one
    Gaussian release.
    """

    name = "pnsgd"

    order: Order = "shuffled"
    epochs: int = 1
    batch_size: int | None = None
    step_size: float | None = None

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("order", self.order, ("shuffled", "random_stop", "fixed"))
        if self.order == "random_stop" and (self.epochs, self.batch_size or 1) != (1, 1):
            raise InputError("order='random_stop' is for one pass, row by row; use 'shuffled'")

    @property
    def _needs(self) -> Needs:
        return Needs(
            loss=("built_in",),
            replace=True,
            delta=True,
            single_rows=True,
            unweighted=True,
            sequential=True,
            because=_REASONS,
        )

    def _rule(self, request: FitRequest) -> Rule:
        return "planned"

    def _release(self, problem: Problem, curator: Curator) -> Floats:
        stage, setting = curator.planned, curator.setting
        query = self._course(problem, curator.public_row_count() or 0, stage.epsilon, stage.delta)
        multiplier = calibrate(
            lambda noise: HiddenNoise(noise, stage.epsilon).event(query),
            epsilon=stage.epsilon,
            delta=stage.delta,
            neighbors=setting.neighbors,
        )
        mechanism = HiddenNoise(multiplier, stage.epsilon)
        stage.plan({mechanism.event(query): 1})
        return shaped(problem, curator.release(query, mechanism, "weights"))

    def _course(self, problem: Problem, records: int, epsilon: float, delta: float) -> LastIterate:
        rows, epochs = max(records, 1), self.epochs
        # With as many batches as passes, all the passes together cost about as much as two.
        # Within a hull every pass is paid for in full, and then one batch bears the least noise.
        hidden = not isinstance(problem.objective.constraint, Hull)
        usual = -(-rows // epochs) if hidden else rows
        batch = min(self.batch_size or (1 if epochs == 1 else usual), rows)
        batches = -(-rows // batch)
        if hidden and epochs == batch == 1 and self.order != "fixed":
            delta = min(0.3, delta * rows / 2) if rows > 2 else delta  # few rows come last
        uses = 1 + (epochs - 1) / batches if hidden else epochs
        multiplier = 2 * math.sqrt(uses) / gaussian_mu(epsilon, delta)
        steps, size = epochs * batches, problem.start.size
        noise = multiplier * math.sqrt(size) / batch  # in one step, over the bound on a gradient
        guess = SizeEstimate(problem, math.sqrt(steps) / math.hypot(noise, 1 / math.sqrt(batch)))
        loss = guess.row_loss(self, width=0.0, curved=True)
        scatter = loss.lipschitz * math.hypot(noise, 0.3 / math.sqrt(batch))
        # The classical step suits any curvature. With little noise, a shorter one settles better.
        classical = 0.7 * guess.reach / (scatter * math.sqrt(steps))
        share = noise**2 / (noise**2 + 1 / batch)
        step = share * classical + (1 - share) * guess.settling_step(steps, scatter) / 2
        if not problem.objective.loss.is_smooth:
            step = min(step, guess.reach / (loss.lipschitz * math.sqrt(steps)))
        step = self.step_size or step
        penalty = regulariser_of(problem, 1.0)
        ridge = float(penalty.l2.max())
        if not problem.objective.loss.is_smooth:
            # The narrowest rounding of the kink at which a step still contracts.
            width = max(step * loss.row_norm**2, guess.kink_width)
            loss = guess.row_loss(self, width=width, curved=True)
        step = min(step, (_LONGEST_STEP if self.step_size else 1.0) / (loss.smoothness + ridge))
        return LastIterate(loss, penalty, problem.start, records, step, self.order, epochs, batch)
