"""The loop that the noisy gradient methods share: ask for a clipped gradient, step, average."""

import dataclasses
import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from hushfit._core.curator import Curator
from hushfit._core.mechanisms.additive import AdditiveNoise, LaplaceNoise
from hushfit._core.queries import ClippedGradient, Point, Preconditioner, Query
from hushfit._core.queries.custom_gradients import ClippedOwnGradient
from hushfit._core.queries.directions import Directions
from hushfit._optim.problem import Problem
from hushfit._optim.proximal import prox_of, ridge_prox
from hushfit._utils.arrays import Floats
from hushfit.losses import GradientLoss
from hushfit.losses._facts import Derivative
from hushfit.solvers._base import Solver
from hushfit.solvers._calibration import full_batch_noise, is_pure, signal_of
from hushfit.solvers._gradient.defaults import ScaleEstimate, estimate_scale, planned_pilot
from hushfit.solvers._gradient.steppers import Euclidean, Schedule, Stepper
from hushfit.solvers._options import averaged_steps, check_options

_LEAST_STEPS, _MOST_STEPS = 4, 400
_TIGHTER_CLIP = 0.3
_LARGEST_SUM = 1e100  # reached only by the noise on absurd bounds
_SHORTEST_ROW = 1 / 16  # of a typical one; the slope of a shorter row is cut before its clip


@dataclasses.dataclass(frozen=True, kw_only=True)
class Descent(Solver):
    steps: int | None = None
    step_size: float | None = None
    clip: float | None = None
    momentum: float | None = None
    average: float | None = None

    def __post_init__(self) -> None:
        check_options(self)

    def _default_steps(self, signal: float, *, pure: bool) -> int:
        # Pure epsilons add, so each further step costs far more.
        wanted = 2.5 * signal**0.35 if pure else 4 * math.sqrt(signal)
        return round(min(max(wanted, _LEAST_STEPS), _MOST_STEPS))

    def _noise(
        self, problem: Problem, curator: Curator, steps: int, pilot: AdditiveNoise | None
    ) -> AdditiveNoise:
        return full_batch_noise(curator, steps, pilot)

    def _stepper(self, scale_estimate: ScaleEstimate, course: Schedule, signal: float) -> Stepper:
        problem = scale_estimate.problem
        bound = np.ones(problem.start.shape[1], bool)
        if problem.design.intercept is not None:
            bound[problem.design.intercept] = False
        penalty, design = problem.objective.penalty, problem.design
        prox = prox_of(penalty, problem.objective.constraint, bound)
        if penalty and design.whitening_scales is not None:
            prox = ridge_prox(penalty.l2 * design.ridge_factors)
        return Euclidean(problem.start, prox, course, scale_estimate.reach, scale_estimate.span)

    def _solve(self, problem: Problem, curator: Curator) -> Floats:
        pure = is_pure(curator)
        signal = signal_of(problem, curator)
        steps = self.steps or self._default_steps(signal, pure=pure)
        pilot = planned_pilot(problem, curator, wanted=None in (self.clip, self.step_size))
        noise = self._noise(problem, curator, steps, pilot)
        scale_estimate = estimate_scale(problem, curator, pilot)
        signal /= math.sqrt(steps) if pure else 1.0
        order: Literal[1, 2] = 1 if isinstance(noise, LaplaceNoise) else 2
        if order == 1 and not pure:
            # Laplace noise for an L1 bound is this much larger than Gaussian noise for an L2 bound.
            signal /= math.sqrt(2 * scale_estimate.entries)
        clip = self.clip or scale_estimate.clip(order, signal) * problem.shortening(_TIGHTER_CLIP)
        plain = self.clip is not None or not problem.objective.loss.is_margin
        row_norm, weight = (math.inf, 1.0) if plain else scale_estimate.row_norm(clip, order)
        query_at = gradient_queries(scale_estimate, clip, order, row_norm)
        batch = problem.rows * noise.rate * weight  # never the size of the batch that was drawn
        deviation = noise.deviation(query_at(problem.start), curator.setting) / batch
        spread = min(clip, scale_estimate.clip(2, 0.0)) * math.sqrt((1 - noise.rate) / batch)
        deviation = math.hypot(deviation, spread / math.sqrt(problem.start.size))
        course = Schedule(
            steps, self.step_size, self._momentum(steps), deviation, scale_estimate.directions
        )
        stepper = self._stepper(scale_estimate, course, signal)
        kept, total = averaged_steps(self.average, steps), np.zeros_like(problem.start)
        for step in range(steps):
            answer = curator.release(query_at(stepper.ahead), noise, "gradient")
            gradient = np.clip(answer.value, -_LARGEST_SUM, _LARGEST_SUM) / batch
            weights = stepper.step(gradient.reshape(total.shape))
            if step >= steps - kept:
                total += weights
        return total / kept

    def _momentum(self, steps: int) -> float:
        if self.momentum is not None:
            return self.momentum
        # Whoever sets the step size expects steps of that size.
        return min(max(1 - 8 / steps, 0.0), 0.95) if self.step_size is None else 0.0


def gradient_queries(
    scale_estimate: ScaleEstimate, clip: float, order: Literal[1, 2], row_norm: float
) -> Callable[[Floats], Query]:
    """The summed gradient at given weights, each row's part clipped in the L`order` norm."""
    loss, design = scale_estimate.problem.objective.loss, scale_estimate.problem.design
    if isinstance(loss, GradientLoss):
        return lambda weights: ClippedOwnGradient(loss, weights, design.steps, clip, order)
    if loss._facts.derivative is Derivative.RADIAL:
        # This query clips in L2 only, so it is given the L2 ball that fits within the L1 ball.
        ones = np.ones(design.dimension)
        length = clip / math.sqrt(design.dimension) if order == 1 else clip
        return lambda weights: Directions(weights[0], design.steps, ones, length)
    metric = Preconditioner.identity(design.steps, order)
    steepest = loss.slope_bound * (math.sqrt(loss.outputs) if order == 1 else 1.0)
    cap = min(max(min(steepest, clip / design.typical_norm / _SHORTEST_ROW), 1e-90), 1e90)
    return lambda weights: ClippedGradient(Point(loss, weights), metric, clip, cap, row_norm)
