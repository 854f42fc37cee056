"""Noisy mirror descent (Talwar, Thakurta, Zhang 2015). It post-processes `NoisyGD`'s releases."""

import dataclasses
import math
from typing import Literal

import numpy as np
from scipy.special import softmax

from hushfit._utils.arrays import Floats
from hushfit.constraints import Unconstrained
from hushfit.exceptions import InputError
from hushfit.solvers._base import FitRequest, Needs
from hushfit.solvers._gradient.defaults import ScaleEstimate
from hushfit.solvers._gradient.loop import Descent
from hushfit.solvers._gradient.steppers import Schedule, Stepper
from hushfit.solvers._gradient.vertices import Vertices, corners_of
from hushfit.solvers._options import check_choice

_LEAST_LOG_SHARE = -1e100


@dataclasses.dataclass(frozen=True, kw_only=True)
class MirrorDescent(Descent):
    """`NoisyGD`'s gradients, with steps in a geometry that suits the set.

    Parameters
    ----------
    steps, step_size, clip, momentum, average
        As in `NoisyGD`.
    geometry
        "entropic" keeps a share for each vertex of a polytope, and multiplies it by
        exp(-step_size <gradient, vertex>). "euclidean" takes projected steps. By default it is
        entropic on an L1 ball, a simplex or a hull, or if `radius` is given.
    radius
        Of the L1 ball on which entropic steps are taken when there is no set.
    """

    geometry: Literal["entropic", "euclidean"] | None = None
    radius: float | None = None

    name = "mirror_descent"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.geometry is not None:
            check_choice("geometry", self.geometry, ("entropic", "euclidean"))
        if self.geometry == "euclidean" and self.radius is not None:
            raise InputError("radius is for entropic steps; leave it out, or give a constraint")

    @property
    def _needs(self) -> Needs:
        return Needs(constraint="polytope" if self.geometry == "entropic" else "any")

    def _obstacle(self, request: FitRequest) -> str | None:
        return radius_obstacle(self.radius, request) or super()._obstacle(request)

    def _stepper(self, scale_estimate: ScaleEstimate, course: Schedule, signal: float) -> Stepper:
        constraint = scale_estimate.problem.objective.constraint
        suits = self.radius is not None or (constraint.is_polytope and not constraint.is_product)
        if self.geometry == "entropic" or (self.geometry is None and suits):
            radius = self.radius or scale_estimate.ball_radius(signal)
            return Entropic(corners_of(scale_estimate.problem, radius), course)
        return super()._stepper(scale_estimate, course, signal)


def radius_obstacle(radius: float | None, request: FitRequest) -> str | None:
    if radius is not None and not isinstance(request.objective.constraint, Unconstrained):
        return "takes a radius or a constraint, not both"
    return None


class Entropic:
    """Exponential weights on the corners. The default step, sqrt(log V / T) over the size of the
    costs, is made adaptive as in `Euclidean`.
    """

    def __init__(self, corners: Vertices, course: Schedule) -> None:
        self._corners, self._course = corners, course
        self._logs = self._logs_ahead = self._last_costs = np.zeros(corners.tolls.shape)
        self.ahead = self._point(self._logs)
        lengths = np.sqrt(corners.offsets.power(2).sum(axis=1)).reshape(corners.tolls.shape)
        noise = course.deviation * lengths.max(axis=1, keepdims=True)
        self._roughness = noise * math.sqrt(course.steps) / (1 - course.momentum)
        self._reach = 2 * math.sqrt(math.log(2 * corners.tolls.shape[1]))

    def _point(self, logs: Floats) -> Floats:
        return self._corners.point(softmax(logs, axis=1))

    def step(self, gradient: Floats) -> Floats:
        costs = self._corners.costs(gradient) + self._corners.penalty_costs(self.ahead)
        # A corner with no share moves nothing, however much its cost changes.
        change, shares = costs - self._last_costs, softmax(self._logs_ahead, axis=1)
        change -= (shares * change).sum(axis=1, keepdims=True)
        felt = np.sqrt((shares * change**2).sum(axis=1, keepdims=True))
        self._roughness, self._last_costs = np.hypot(self._roughness, 2 * felt), costs
        size = self._course.step_size or self._reach / np.maximum(self._roughness, 1e-100)
        logs = self._logs_ahead - size * costs
        logs = np.maximum(logs - logs.max(axis=1, keepdims=True), _LEAST_LOG_SHARE)
        self._logs_ahead, self._logs = logs + self._course.momentum * (logs - self._logs), logs
        self.ahead = self._point(self._logs_ahead)
        return self._point(logs)
