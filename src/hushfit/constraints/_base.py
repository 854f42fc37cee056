"""What every constraint set can answer."""

from abc import ABC, abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError


def finite_array(name: str, values: ArrayLike) -> Floats:
    """A fresh float array of finite numbers."""
    try:
        array = np.array(values, np.float64, order="C")
    except (TypeError, ValueError):
        raise InputError(f"{name} must be a rectangular array of numbers") from None
    if array.size == 0 or not np.isfinite(array).all():
        raise InputError(f"{name} must hold at least one number, and only finite ones")
    return array


class Constraint(ABC):
    """A closed convex set of weights, chosen without looking at the rows.

    A matrix of weights counts as one long vector. Sizes of an unbounded set are infinite.
    The vertex methods need `is_polytope`. If `is_product` is also true the set is a product of
    intervals with 2^d vertices, so work on its `intervals` one coordinate at a time.
    """

    name: str
    is_product: bool = False
    _code: int

    @property
    def is_bounded(self) -> bool:
        """Whether the set has a finite diameter."""
        return True

    @property
    def is_polytope(self) -> bool:
        """Whether the set is the convex hull of finitely many vertices."""
        return False

    @property
    def dimension(self) -> int | None:
        """The only number of weights that the set fits, or None if it fits any."""
        return None

    @abstractmethod
    def _parameters(self, d: int) -> Floats:
        """The flat array that goes with `_code` into the compiled projections."""

    @abstractmethod
    def linear_minimizer(self, gradient: ArrayLike) -> Floats:
        """A point of the set with the least inner product with `gradient`."""

    @abstractmethod
    def diameter(self, d: int) -> float:
        """The largest L2 distance between two points."""

    @abstractmethod
    def radius_bound(self, d: int) -> float:
        """The largest L2 norm of a point."""

    @abstractmethod
    def gaussian_width(self, d: int) -> float:
        """The mean, over standard normal g, of the largest <g, w> in the set."""

    @abstractmethod
    def gauge(self, w: ArrayLike) -> float:
        """The least t >= 0 with `w` in t times the set, or infinity."""

    def centre(self, d: int) -> Floats:
        """A point of the set from which a solver can start."""
        return np.zeros(self._checked(d))

    def project(self, w: ArrayLike) -> Floats:
        """The nearest point of the set."""
        from hushfit.constraints._projections import project_in_place  # Numba imports slowly.

        point = self._point("w", w)
        project_in_place(self._code, self._parameters(point.size), point.reshape(-1))
        return point

    def contains(self, w: ArrayLike, *, tolerance: float = 1e-9) -> bool:
        """Whether projecting moves no entry by more than `tolerance` (relative, above size 1)."""
        point = self._point("w", w)
        allowed = validation.non_negative("tolerance", tolerance) * max(1.0, np.abs(point).max())
        return bool(np.abs(self.project(point) - point).max() <= allowed)

    def intervals(self, d: int) -> tuple[Floats, Floats]:
        """The lower and upper end in each coordinate, for a product of intervals."""
        raise InputError(f"{type(self).__name__} is not a product of intervals; use a Box")

    def vertex_count(self, d: int) -> int:
        """The number of vertices in d dimensions."""
        raise self._no_vertex_list()

    def vertex(self, index: int, d: int) -> Floats:
        """One vertex, numbered as in `vertex_scores`."""
        weights = np.zeros(self.vertex_count(d))
        weights[self._checked_index(index, d)] = 1.0
        return self.mixture(weights)

    def vertex_scores(self, gradient: ArrayLike) -> Floats:
        """The inner product of `gradient` with every vertex. The best vertex has the least."""
        raise self._no_vertex_list()

    def mixture(self, weights: ArrayLike) -> Floats:
        """The sum of the vertices, each times its weight."""
        raise self._no_vertex_list()

    def vertex_l1_bound(self, d: int) -> float:
        """The largest L1 norm of a vertex."""
        raise self._no_vertex_list()

    def _no_vertex_list(self) -> InputError:
        return InputError(
            f"{type(self).__name__} has no list of vertices; use L1Ball, Simplex or Hull"
        )

    def _checked(self, d: int) -> int:
        d = validation.whole("d", d)
        if self.dimension not in (None, d):
            raise InputError(
                f"this {type(self).__name__} has {self.dimension} coordinates but there are {d} "
                "weights; give it one for each weight"
            )
        return d

    def _checked_index(self, index: int, d: int) -> int:
        if validation.whole("index", index, least=0) >= self.vertex_count(d):
            raise InputError(f"there is no vertex {index}; keep the index below vertex_count(d)")
        return int(index)

    def _point(self, name: str, values: ArrayLike) -> Floats:
        point = finite_array(name, values)
        self._checked(point.size)
        return point


class VertexList(Constraint):
    """A polytope with few enough vertices to score them all."""

    @property
    def is_polytope(self) -> bool:
        return True

    def linear_minimizer(self, gradient: ArrayLike) -> Floats:
        slopes = self._point("gradient", gradient)
        best = int(self.vertex_scores(slopes).argmin())
        return self.vertex(best, slopes.size).reshape(slopes.shape)

    def centre(self, d: int) -> Floats:
        count = self.vertex_count(d)
        return self.mixture(np.full(count, 1 / count))
