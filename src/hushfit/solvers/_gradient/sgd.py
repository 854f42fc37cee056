"""Noisy stochastic gradient descent, with Gaussian or Laplace noise."""

import dataclasses
import math
from abc import abstractmethod
from typing import Literal

from hushfit._core.curator import Curator
from hushfit._core.filters import RenyiFilter
from hushfit._core.mechanisms.additive import AdditiveNoise, GaussianNoise, LaplaceNoise, exact_rate
from hushfit._core.mechanisms.single_row_sgd import OneRowSteps, RowSchedule
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError
from hushfit.solvers._base import FitRequest, Needs, Rule
from hushfit.solvers._calibration import calibrated, is_pure, precision, signal_of
from hushfit.solvers._gradient.defaults import estimate_scale, planned_pilot
from hushfit.solvers._gradient.loop import Descent
from hushfit.solvers._options import averaged_steps, check_choice
from hushfit.solvers._preconditioning import preconditioned

_MULTIPLIER = 3.0  # with less noise than this in a step, sampling starts to cost accuracy
_LEAST_EPOCHS, _LARGEST_RATE = 2.0, 0.25
_MOST_ROW_STEPS = 10**8


@dataclasses.dataclass(frozen=True, kw_only=True)
class _Stochastic(Descent):
    sampling_rate: float | None = None
    schedule: Literal["poisson", "one_row"] = "poisson"

    def __post_init__(self) -> None:
        super().__post_init__()
        check_choice("schedule", self.schedule, ("poisson", "one_row"))
        if self.schedule == "one_row" and (self.sampling_rate is not None or self.momentum):
            raise InputError("schedule='one_row' has no sampling_rate or momentum; leave them out")

    @abstractmethod
    def _mechanism(self, noise: float, rate: float = 1.0) -> AdditiveNoise:
        """With this noise for each unit of sensitivity."""

    @property
    def _needs(self) -> Needs:
        sampled = ("single_rows", "it samples rows, not people")
        if self.schedule == "poisson":
            return Needs(single_rows=True, because=(sampled,))
        counted = "schedule='one_row' draws from a public number of rows"
        return Needs(
            loss=("built_in",),
            replace=True,
            single_rows=True,
            unweighted=True,
            sequential=True,
            because=(sampled, ("replace", counted), ("built_in", "schedule='one_row' is compiled")),
        )

    def _rule(self, request: FitRequest) -> Rule:
        # Renyi bounds are loose for the little noise that very small samples need.
        is_own_sample = self.sampling_rate is not None or self.schedule == "one_row"
        return "planned" if request.delta and is_own_sample else "renyi"

    def _noise(
        self, problem: Problem, curator: Curator, steps: int, pilot: AdditiveNoise | None
    ) -> AdditiveNoise:
        spread = steps if is_pure(curator) else math.sqrt(steps)
        # With this many epochs, sampling adds about a third as much variance as the noise does.
        epochs = 3 * signal_of(problem, curator) ** 2 / problem.rows * steps / spread**2
        stage, least = curator.stage_budget, _MULTIPLIER
        if isinstance(stage, RenyiFilter):
            # A sampled step's divergence soars at orders above about twice the squared multiplier.
            least = max(least, math.sqrt(stage.order * curator.setting.kappa / 2))
        wanted = max(least * precision(curator) / spread, max(epochs, _LEAST_EPOCHS) / steps)
        rate = exact_rate(self.sampling_rate or min(wanted, _LARGEST_RATE))
        return calibrated(curator, lambda noise: self._mechanism(noise, rate), steps, pilot)

    def _solve(self, problem: Problem, curator: Curator) -> Floats:
        if self.schedule == "poisson":
            return super()._solve(problem, curator)
        rows = max(1, curator.public_row_count() or 0)
        # Pure epsilons add: n * epsilon steps leave each about one before sampling.
        wanted = math.ceil(rows * curator.stage_budget.epsilon) if is_pure(curator) else rows * rows
        steps = self.steps or min(wanted, rows * rows, _MOST_ROW_STEPS)
        signal = signal_of(problem, curator) / (math.sqrt(steps) if is_pure(curator) else 1.0)
        pilot = planned_pilot(problem, curator, wanted=None in (self.clip, self.step_size))
        mechanism = calibrated(
            curator, lambda noise: OneRowSteps(self._mechanism(noise), rows), steps, pilot
        )
        scale_estimate, order = estimate_scale(problem, curator, pilot), mechanism.noise._norm
        clip, averaged = (
            self.clip or scale_estimate.clip(order, signal),
            averaged_steps(self.average, steps),
        )
        walk = RowSchedule(problem, clip, order, steps, averaged, self.step_size or 1.0, 0.0, 0.0)
        if self.step_size is None:
            noise = mechanism.noise.deviation(walk, curator.setting) * math.sqrt(walk.size)
            first = scale_estimate.reach / math.hypot(min(clip, scale_estimate.clip(2, 0.0)), noise)
            penalty = problem.objective.penalty
            curving = penalty.l2 if penalty and problem.design.intercept is None else 0.0
            walk = dataclasses.replace(walk, first_size=first, decay=0.5, curving=curving)
        return curator.release(walk, mechanism, "gradient")


@dataclasses.dataclass(frozen=True, kw_only=True)
class NoisySGD(_Stochastic):
    """`NoisyGD` on a fresh, secret sample of the rows at each step. It needs delta above 0.

    It divides by the expected size of a sample, never the actual one.

    Parameters
    ----------
    steps, step_size, clip, momentum, average
        As in `NoisyGD`.
    sampling_rate
        The probability that a row is in a step's sample. By default it is large enough that
        sampling adds little error, up to 0.25.
    schedule
        "poisson", or "one_row" for the schedule of Bassily, Smith and Thakurta (2014).

    Notes
    -----
    "one_row" takes n^2 steps (by default 10^8 at most) on one uniformly drawn row each, of a size
    that falls as 1 / sqrt(t), or as 1 / t under an L2 penalty. The noise comes from the accountant,
    and is far less than the paper's formula asks. It needs neighbors="replace", a built-in loss and
    unweighted rows. It streams from disk, but refuses a cluster.
    """

    name = "noisy_sgd"

    @property
    def _needs(self) -> Needs:
        return dataclasses.replace(super()._needs, delta=True)

    def _mechanism(self, noise: float, rate: float = 1.0) -> AdditiveNoise:
        return GaussianNoise(1 / noise, rate=rate)


@dataclasses.dataclass(frozen=True, kw_only=True)
class LaplaceSGD(_Stochastic):
    """SGD with gradients clipped in the L1 norm, and Laplace noise.

    It is pure if delta is 0, and otherwise uses delta to compose its steps more cheaply.

    Parameters
    ----------
    steps, step_size, clip, momentum, average, sampling_rate, schedule
        As in `NoisySGD`, but `clip` is an L1 norm. With delta=0, the "one_row" schedule takes n *
        epsilon steps by default.
    textbook
        Leave out the scaling of the columns and the last refit, as setting any other option does.
    """

    textbook: bool = False

    name = "laplace_sgd"

    def _solve(self, problem: Problem, curator: Curator) -> Floats:
        if not self._is_named:
            return super()._solve(problem, curator)
        # Whitened rows are dense, and so longer in the L1 norm.
        return preconditioned(super()._solve, problem, curator, whiten=False)

    def _default_steps(self, signal: float, *, pure: bool) -> int:
        # Sampling amplifies a pure step best when its epsilon is small.
        return super()._default_steps(signal if pure else 4 * signal, pure=pure)

    def _mechanism(self, noise: float, rate: float = 1.0) -> AdditiveNoise:
        return LaplaceNoise(1 / noise, rate=rate)
