"""Sets given by their vertices."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils.arrays import Floats
from hushfit.constraints import _codes, _widths
from hushfit.constraints._base import VertexList, finite_array
from hushfit.exceptions import InputError

_BLOCK = 256
_WIDTH_BLOCKS = 32


@dataclass(frozen=True)
class Simplex(VertexList):
    """Weights of zero or more that sum to one. Vertex j is 1 on axis j."""

    name = "simplex"
    _code = _codes.SIMPLEX

    def _parameters(self, d: int) -> Floats:
        return np.ones(1)

    def diameter(self, d: int) -> float:
        return math.sqrt(2) if self._checked(d) > 1 else 0.0

    def radius_bound(self, d: int) -> float:
        return 1.0

    def gaussian_width(self, d: int) -> float:
        return _widths.largest_coordinate(self._checked(d), absolute=False)

    def gauge(self, w: ArrayLike) -> float:
        point = self._point("w", w)
        return float(point.sum()) if (point >= 0).all() else math.inf

    def vertex_count(self, d: int) -> int:
        return self._checked(d)

    def vertex_scores(self, gradient: ArrayLike) -> Floats:
        return self._point("gradient", gradient).ravel()

    def mixture(self, weights: ArrayLike) -> Floats:
        return finite_array("weights", weights).ravel()

    def vertex_l1_bound(self, d: int) -> float:
        return 1.0


@dataclass(frozen=True, init=False, eq=False, repr=False)
class Hull(VertexList):
    """The convex hull of given points.

    Projection is by Wolfe's method, and the Gaussian width is simulated. The proximal step of an L1
    penalty within it is solved by iteration, to about 1e-13 or for 20,000 steps.

    Parameters
    ----------
    vertices
        A matrix with one point in each row.
    """

    vertices: Floats

    name = "hull"
    _code = _codes.HULL

    def __init__(self, vertices: ArrayLike) -> None:
        points = finite_array("vertices", vertices) + 0.0  # -0.0 would hash apart from 0.0.
        if points.ndim != 2:
            raise InputError(f"vertices must have one vertex in each row, not shape {points.shape}")
        points.flags.writeable = False
        object.__setattr__(self, "vertices", points)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hull) and np.array_equal(self.vertices, other.vertices)

    def __hash__(self) -> int:
        return hash(self.vertices.tobytes())

    def __repr__(self) -> str:
        return f"Hull(<{len(self.vertices)} vertices in {self.dimension} dimensions>)"

    @property
    def dimension(self) -> int:
        return int(self.vertices.shape[1])

    def _vertices(self, d: int) -> Floats:
        self._checked(d)
        return self.vertices

    def _parameters(self, d: int) -> Floats:
        return self._vertices(d).flatten()

    def diameter(self, d: int) -> float:
        from scipy.spatial.distance import cdist

        points = self._vertices(d)
        return max(
            float(cdist(points[start : start + _BLOCK], points[start:]).max())
            for start in range(0, len(points), _BLOCK)
        )

    def radius_bound(self, d: int) -> float:
        return float(np.hypot.reduce(self._vertices(d), axis=1, initial=0.0).max())

    def gaussian_width(self, d: int) -> float:
        """Simulated from 8,192 fixed, public directions and their opposites: good to about 1%."""
        points, public = self._vertices(d), np.random.default_rng(0)
        spans = [
            np.ptp(points @ public.standard_normal((d, _BLOCK)), axis=0).mean()
            for _ in range(_WIDTH_BLOCKS)
        ]
        return float(np.mean(spans)) / 2

    def gauge(self, w: ArrayLike) -> float:
        from scipy.optimize import linprog

        point, ones = self._point("w", w).ravel(), np.ones(len(self.vertices))
        # The solver's tolerances are absolute, so both sides are brought to unit size.
        size, unit = float(np.abs(point).max()) or 1.0, float(np.abs(self.vertices).max()) or 1.0
        result = linprog(ones, A_eq=self.vertices.T / unit, b_eq=point / size, bounds=(0, None))
        return float(result.fun) * size / unit if result.success else math.inf

    def vertex_count(self, d: int) -> int:
        return len(self._vertices(d))

    def vertex(self, index: int, d: int) -> Floats:
        return np.array(self.vertices[self._checked_index(index, d)])

    def vertex_scores(self, gradient: ArrayLike) -> Floats:
        return self.vertices @ self._point("gradient", gradient).ravel()

    def mixture(self, weights: ArrayLike) -> Floats:
        shares = finite_array("weights", weights).ravel()
        if shares.size != len(self.vertices):
            raise InputError(f"this Hull needs {len(self.vertices)} weights, not {shares.size}")
        return shares @ self.vertices

    def vertex_l1_bound(self, d: int) -> float:
        return float(np.abs(self._vertices(d)).sum(axis=1).max())
