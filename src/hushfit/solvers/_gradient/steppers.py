"""What is done with a gradient once it is released. All of it is post-processing."""

import math
from typing import NamedTuple, Protocol

import numpy as np

from hushfit._optim.proximal import Prox
from hushfit._utils.arrays import Floats

_LARGEST_WEIGHT = 1e100
_STABLE = 1.2  # step size times curvature; momentum diverges at 4/3
_BRAKE, _RELEASE = 0.6, 1.05


class Schedule(NamedTuple):
    steps: int
    step_size: float | None
    momentum: float
    deviation: float  # of the noise in one entry of one mean gradient
    directions: float  # roughly how many of those entries the set lets through


class Stepper(Protocol):
    ahead: Floats  # where the next gradient is wanted

    def step(self, gradient: Floats) -> Floats:
        """The next iterate, which lies in the set."""
        ...


class Euclidean:
    """Proximal steps with Nesterov's momentum.

    The default step is D / (G sqrt(T)) made adaptive (Duchi, Hazan, Singer 2011). G counts the
    known noise and the changes of the gradient, so it stays small for a smooth loss. D starts at
    `reach` and grows with the distance travelled (Ivgi, Hinder, Carmon 2023), up to `span`.
    """

    def __init__(self, start: Floats, prox: Prox, course: Schedule, reach: float, span: float):
        self.ahead = self._start = self._weights = prox(start, 0.0)
        self._prox, self._course, self._reach, self._span = prox, course, reach, span
        self._noise = course.deviation * math.sqrt(start.size)
        amplified = math.hypot(1, 1 / (1 - course.momentum))
        self._roughness = course.deviation * math.sqrt(course.directions * course.steps) * amplified
        self._last: tuple[Floats, Floats] | None = None
        self._brake = 1.0

    def step(self, gradient: Floats) -> Floats:
        size, momentum = self._course.step_size, self._course.momentum
        if size is None:
            size, overshot = self._adapted(gradient)
            momentum *= not overshot
        moved = np.clip(self.ahead - size * gradient, -_LARGEST_WEIGHT, _LARGEST_WEIGHT)
        weights = self._prox(moved, size)
        self.ahead, self._weights = weights + momentum * (weights - self._weights), weights
        return weights

    def _adapted(self, gradient: Floats) -> tuple[float, bool]:
        """The step size, and whether the last step met more curvature than it could bear."""
        before, at = self._last or (np.zeros_like(gradient), None)
        change = max(0.0, _length(gradient - before) - 1.5 * self._noise)
        self._roughness = math.hypot(self._roughness, change)
        self._reach = min(max(self._reach, _length(self._weights - self._start) / 2), self._span)
        size = self._reach / (self._roughness or 1.0)
        felt = size * self._brake * (change - 1.5 * self._noise)
        overshot = at is not None and felt > _STABLE * _length(self.ahead - at)
        self._brake = min(1.0, self._brake * (_BRAKE if overshot else _RELEASE))
        self._last = gradient, self.ahead
        return size * self._brake, overshot


def _length(vector: Floats) -> float:
    return float(np.linalg.norm(vector))
