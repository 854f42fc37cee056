"""Noisy Newton descent in rounds. Each takes its bearings and then releases some gradients.

It sees releases only, and each is admitted by the stage's filter, so it may choose the next from
the last: how much to clip, how far to step, and how long to go on.
"""

import dataclasses
import math

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.queries import Point
from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.losses._facts import Link
from hushfit.solvers._newton.averaging import Blend, Sighting, blend
from hushfit.solvers._newton.curvature import Bearings
from hushfit.solvers._newton.debias import calibrated
from hushfit.solvers._newton.prior import constant_model
from hushfit.solvers._newton.quadratic import Quadratic

_FIRST_SHARE, _SECOND_SHARE, _EXTRA_SHARE = 0.07, 0.14, 0.06
_FIRST_CURVATURE, _SECOND_CURVATURE = 0.03, 0.033
_CALIBRATION_SHARE, _ROOM_WITHOUT_BIAS = 0.1, 300.0
_MOST_EXTRA_ROUNDS = 12
_AMPLE_ROOM, _LARGE = 8.0, 2e6
_UNSETTLED = 3.0  # the square of a step, in those of its noise
_NEGLIGIBLE = 1e-3  # of the excess risk that sampling the rows already causes
_SHARE_GROWTH = 0.33
_LONGEST_STEP = 2.1  # in bends
_OVERSHOOT, _OVERSHOOT_GROWTH = 2.0, 0.42
_JITTER = 0.02  # of the margins, in squared bends
_FREE_STEP, _MOMENTUM, _INERTIA = 0.8, 0.8, 2.0
_PACE_CAUTION, _PACE_GROWTH, _PACE_SLACK, _FASTEST_PACE = 1.5, 1.2, 1.2, 1.0
_RECLIPPING_BIAS = 0.012  # of the signal


def descend(problem: Problem, curator: Curator) -> Floats:
    problem = dataclasses.replace(problem, start=constant_model(problem))
    allocator = BudgetAllocator(curator, problem.rows)
    first, second, extra, last = _steps(problem, curator)
    descent = _Descent(problem, allocator, 4 * first if allocator.is_pure else 1)
    descent.run(_FIRST_SHARE * (1 + allocator.is_pure), first, _FIRST_CURVATURE)
    # On a large table with little noise, a pass over the rows is dearer than what it could add.
    hurries = descent.bearings.room > _AMPLE_ROOM and problem.rows * problem.start.size > _LARGE
    if hurries:
        second, last = min(second, 4), min(last, 4)
    descent.run(_SECOND_SHARE, second, 0.0 if hurries else _SECOND_CURVATURE)
    for number in range(_MOST_EXTRA_ROUNDS):
        if descent.is_settled:
            break
        curvature = 0.02 * allocator.left * (number % 2 != hurries)
        descent.run(_EXTRA_SHARE * allocator.left, extra, curvature)

    bearings, design = descent.bearings, problem.design
    facts = problem.objective.loss._facts
    calibrates = (
        facts.models_mean
        and facts.target.is_number
        and design.intercept is not None
        and bearings.geometry.axes is not None
        and bearings.room < _ROOM_WITHOUT_BIAS
        and not bearings.is_drowned
    )
    last_steps = min(last, 4) if descent.has_converged else last
    descent.run(None, last_steps, 0.0, kept=_CALIBRATION_SHARE * calibrates * allocator.left)
    weights = descent.weights
    if calibrates:
        geometry, residual, room = bearings.geometry, bearings.residual, bearings.room
        weights = calibrated(problem, allocator, geometry, weights, residual, room)
    penalty = problem.objective.penalty
    if facts.link is Link.SOFTMAX and not (penalty and penalty.l1):
        # What all classes have in common changes no prediction, and holds only noise.
        weights = weights - weights.mean(axis=0)
    # Turning the axes back leaves rounding where an L1 penalty put zeros.
    return np.where(np.abs(weights) < 1e-12 * np.abs(weights).max(), 0.0, weights)


def _steps(problem: Problem, curator: Curator) -> tuple[int, int, int, int]:
    """Of each round. Steps are few under Laplace noise, which does not average out freely."""
    if curator.filter.rule != "pure":
        return 4, 6, 8, 12
    plenty = problem.rows * curator.filter.epsilon / problem.start.size**1.5
    many = min(max(math.log10(plenty) - 1, 1), 4)
    return round(many), round(many), round(2 * many), round(2 * many)


class _Descent:
    def __init__(self, problem: Problem, allocator: BudgetAllocator, steps: int) -> None:
        self._problem, self._allocator = problem, allocator
        self.bearings = Bearings(problem, allocator, steps)
        self.weights = problem.start
        self._sightings: list[Sighting] = []
        self._pace = 1.0
        self.is_settled = self.has_converged = False

    def run(self, share: float | None, steps: int, curvature: float, kept: float = 0.0) -> None:
        """One round. With no `share`, it spends all that is left but `kept`."""
        bearings, before = self.bearings, self.bearings.geometry
        bearings.take(self.weights, curvature)
        geometry = bearings.geometry
        self._sightings = [sighting.rebased(before, geometry) for sighting in self._sightings]
        self._estimate = here = geometry.coordinates(self.weights)
        self._l1_pull: Floats = np.zeros_like(here)
        share = self._allocator.left - kept if share is None else share
        parts = np.arange(1, steps + 1) ** _SHARE_GROWTH
        landing, speed, jolt = here, 0, 0.0
        for step, part in enumerate(parts / parts.sum() * share):
            self._look_from(here, part)
            model = self._model(1 / np.sum([1 / each.noise for each in self._sightings], axis=0))
            if step:
                self._check_pace(model, jolt)
            mixed = self._update(model)
            latest = self._sightings[-1]
            if model.step_noise @ latest.noise[:, 0] < _JITTER * bearings.limits.bend**2:
                # Noise cannot throw the point far, so it runs on with momentum (Nesterov).
                previous, landing = landing, self._stepped(model, latest, _FREE_STEP)
                uphill = np.vdot((here - landing) * model.stiffness, landing - previous) > 0
                speed = 0 if uphill else speed + 1
                momentum = min(_MOMENTUM, speed / (speed + _INERTIA))
                here, jolt = landing + momentum * (landing - previous), _FREE_STEP * (1 + momentum)
            else:
                # Looking beyond the estimate drags the blend toward it.
                overshoot = min(max(_OVERSHOOT_GROWTH / mixed.latest, 1.0), _OVERSHOOT)
                centre = mixed.sighting.point
                here = landing = centre + overshoot * (self._estimate - centre)
                jolt = overshoot * mixed.latest
        mixed = self._update(self._model(mixed.sighting.noise))
        self.weights = geometry.weights(self._estimate)
        bias = _RECLIPPING_BIAS * geometry.signal(self._estimate)
        self._sightings = [mixed.sighting._replace(bias=bias)]
        slopes = bearings.residual**2 if bearings.has_residuals else 1.0
        sampling = slopes * here.size / self._allocator.rows
        self.has_converged = mixed.signal < _NEGLIGIBLE * sampling
        self.is_settled = self.has_converged or mixed.signal < _UNSETTLED * mixed.noise

    def _look_from(self, here: Floats, share: float) -> None:
        bearings, geometry = self.bearings, self.bearings.geometry
        point = Point(self._problem.objective.loss, geometry.weights(here))
        noisy = self._allocator.mean(
            bearings.limits.gradient(point, bearings.metric), share, "gradient"
        )
        pull = geometry.unstretched(noisy.value, bearings.stretch) / bearings.gain
        self._sightings.append(Sighting(here, pull, (noisy.deviation / bearings.gain) ** 2))

    def _model(self, noise: Floats) -> Quadratic:
        return Quadratic(self._problem, self.bearings, noise, self._estimate)

    def _stepped(self, model: Quadratic, sighting: Sighting, size: float = 1.0) -> Floats:
        move = model.aim(sighting, size * self._pace) - sighting.point
        length = math.sqrt((move**2 * model.importance).sum()) + 1e-300
        return sighting.point + move * min(1.0, _LONGEST_STEP * self.bearings.limits.bend / length)

    def _update(self, model: Quadratic) -> Blend:
        """Move the estimate to the posterior mode."""
        steps = np.array([model.step(each, self._l1_pull) for each in self._sightings])
        bend = self.bearings.limits.bend
        mixed = blend(
            self._sightings, steps, model.step_noise, model.importance, self._estimate, bend
        )
        self._estimate = self._stepped(model, mixed.sighting)
        self._l1_pull = model.l1_pull(mixed.sighting, self._estimate, self._pace)
        self.bearings.prior.learn(self._estimate, model.determined)
        return mixed

    def _check_pace(self, model: Quadratic, jolt: float) -> None:
        """Slow down if the loss curved more than the model between the last two points, the
        second of which moved by `jolt` times the noise in the step from the first.
        """
        first, second = self._sightings[-2:]
        move, gain = second.point - first.point, self.bearings.gain
        expected = (gain * model.stiffness * move**2).sum()
        found = (gain * (model.force(second) - model.force(first)) * move).sum()
        noise = gain / self.bearings.stretch**2
        echo = jolt * self._pace * noise * first.noise / model.stiffness
        doubt = (gain * noise * (first.noise + second.noise) * move**2).sum() + 2 * (echo**2).sum()
        surely = found - echo.sum() - _PACE_CAUTION * math.sqrt(doubt)
        self._pace = min(self._pace * _PACE_GROWTH, _FASTEST_PACE)
        if surely * self._pace > expected * _PACE_SLACK:
            self._pace = max(expected * _PACE_SLACK / surely, self._pace / 10)
