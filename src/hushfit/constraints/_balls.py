"""The whole space, and the norm balls about the origin."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.constraints import _codes, _widths
from hushfit.constraints._base import Constraint, VertexList, finite_array
from hushfit.exceptions import InputError


@dataclass(frozen=True)
class Unconstrained(Constraint):
    """Every vector of weights."""

    name = "unconstrained"
    _code = _codes.UNCONSTRAINED

    @property
    def is_bounded(self) -> bool:
        return False

    def _parameters(self, d: int) -> Floats:
        return np.zeros(1)

    def linear_minimizer(self, gradient: ArrayLike) -> Floats:
        raise InputError("a linear function has no minimum without a constraint; use a bounded set")

    def diameter(self, d: int) -> float:
        return math.inf

    def radius_bound(self, d: int) -> float:
        return math.inf

    def gaussian_width(self, d: int) -> float:
        return math.inf

    def gauge(self, w: ArrayLike) -> float:
        return 0.0


@dataclass(frozen=True)
class _Ball(Constraint):
    radius: float = 1.0

    def __post_init__(self) -> None:
        object.__setattr__(self, "radius", validation.positive("radius", self.radius))

    def _parameters(self, d: int) -> Floats:
        return np.array([self.radius])

    def diameter(self, d: int) -> float:
        return 2 * self.radius

    def radius_bound(self, d: int) -> float:
        return self.radius


@dataclass(frozen=True)
class L2Ball(_Ball):
    """Weights of Euclidean norm at most `radius`. Projection rescales them.

    Parameters
    ----------
    radius : float, default 1.0
        The largest norm.
    """

    name = "l2_ball"
    _code = _codes.L2_BALL

    def linear_minimizer(self, gradient: ArrayLike) -> Floats:
        direction = self._point("gradient", gradient)
        if not direction.any():
            return direction
        direction /= np.abs(direction).max()
        return direction * (-self.radius / float(np.linalg.norm(direction)))

    def gaussian_width(self, d: int) -> float:
        return self.radius * _widths.l2_ball(self._checked(d))

    def gauge(self, w: ArrayLike) -> float:
        return math.hypot(*self._point("w", w).flat) / self.radius


@dataclass(frozen=True)
class L1Ball(_Ball, VertexList):
    """Weights whose absolute values sum to at most `radius`. Projection is by Michelot's method.

    Vertex j is +radius on axis j, and vertex d + j is -radius on it.

    Parameters
    ----------
    radius : float, default 1.0
        The largest sum.

    Examples
    --------
    >>> from hushfit.constraints import L1Ball
    >>> L1Ball(1).project([2.0, -1.5]).tolist()
    [0.75, -0.25]
    """

    name = "l1_ball"
    _code = _codes.L1_BALL

    def gaussian_width(self, d: int) -> float:
        return self.radius * _widths.largest_coordinate(self._checked(d), absolute=True)

    def gauge(self, w: ArrayLike) -> float:
        return float(np.abs(self._point("w", w)).sum()) / self.radius

    def vertex_count(self, d: int) -> int:
        return 2 * self._checked(d)

    def vertex_scores(self, gradient: ArrayLike) -> Floats:
        scores = self.radius * self._point("gradient", gradient).ravel()
        return np.concatenate([scores, -scores])

    def mixture(self, weights: ArrayLike) -> Floats:
        shares = finite_array("weights", weights).ravel()
        if shares.size % 2:
            raise InputError(f"an L1Ball needs two weights for each axis, not {shares.size} in all")
        return self.radius * (shares[: shares.size // 2] - shares[shares.size // 2 :])

    def vertex_l1_bound(self, d: int) -> float:
        return self.radius
