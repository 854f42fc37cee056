"""A product of intervals."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils.arrays import Floats
from hushfit.constraints import _codes
from hushfit.constraints._base import Constraint
from hushfit.exceptions import InputError

_Ends = float | Sequence[float] | Floats


@dataclass(frozen=True)
class Box(Constraint):
    """Weights between a lower and an upper end.

    Bit j of a vertex's index says whether it takes the upper end in coordinate j.

    Parameters
    ----------
    lower, upper : float or sequence of float
        One number for all weights, or one for each. An end may be infinite, as in Box(0, inf) for
        weights that are never negative.
    """

    lower: _Ends
    upper: _Ends

    name = "box"
    is_product = True
    _code = _codes.BOX

    def __post_init__(self) -> None:
        try:
            lower, upper = np.broadcast_arrays(
                np.asarray(self.lower, np.float64), np.asarray(self.upper, np.float64)
            )
        except (TypeError, ValueError):
            raise InputError("lower and upper must be numbers, or lists of one length") from None
        if lower.ndim > 1 or lower.size == 0:
            raise InputError("lower and upper must be numbers, or flat lists that are not empty")
        if not ((lower <= upper) & (lower < math.inf) & (upper > -math.inf)).all():
            raise InputError("this Box is empty or has a missing end; give lower <= upper")
        for field, ends in (("lower", lower), ("upper", upper)):
            object.__setattr__(self, field, tuple(ends.tolist()) if ends.ndim else float(ends))

    @property
    def is_bounded(self) -> bool:
        return bool(np.isfinite(self.lower).all() and np.isfinite(self.upper).all())

    @property
    def is_polytope(self) -> bool:
        return self.is_bounded

    @property
    def dimension(self) -> int | None:
        return len(self.lower) if isinstance(self.lower, tuple) else None

    def intervals(self, d: int) -> tuple[Floats, Floats]:
        d = self._checked(d)
        return np.full(d, self.lower, np.float64), np.full(d, self.upper, np.float64)

    def _parameters(self, d: int) -> Floats:
        return np.concatenate(self.intervals(d))

    def linear_minimizer(self, gradient: ArrayLike) -> Floats:
        slopes = self._point("gradient", gradient)
        lower, upper = self._finite_intervals(slopes.size)
        return np.where(slopes.ravel() < 0, upper, lower).reshape(slopes.shape)

    def diameter(self, d: int) -> float:
        lower, upper = self.intervals(d)
        return float(np.hypot.reduce(upper - lower))

    def radius_bound(self, d: int) -> float:
        return float(np.hypot.reduce(self._reach(d)))

    def gaussian_width(self, d: int) -> float:
        lower, upper = self.intervals(d)
        return float((upper - lower).sum()) / math.sqrt(2 * math.pi)

    def centre(self, d: int) -> Floats:
        lower, upper = self.intervals(d)
        point, finite = np.clip(0.0, lower, upper), np.isfinite(lower) & np.isfinite(upper)
        point[finite] = lower[finite] / 2 + upper[finite] / 2
        return np.asarray(point)

    def gauge(self, w: ArrayLike) -> float:
        point = self._point("w", w).ravel()
        lower, upper = self.intervals(point.size)
        # Each face asks for t * end >= entry: a floor under t if the end is positive, else a cap.
        ends, entries = np.concatenate([upper, -lower]), np.concatenate([point, -point])
        outward = ends > 0
        least = float((entries[outward] / ends[outward]).max(initial=0.0))
        fits = (least * ends[~outward] * (1 - 1e-12) >= entries[~outward]).all()
        return least if fits else math.inf

    def vertex_count(self, d: int) -> int:
        return 1 << self._finite_intervals(d)[0].size

    def vertex(self, index: int, d: int) -> Floats:
        index = self._checked_index(index, d)
        lower, upper = self._finite_intervals(d)
        return np.where([index >> j & 1 for j in range(d)], upper, lower)

    def vertex_l1_bound(self, d: int) -> float:
        return float(self._reach(d).sum())

    def _reach(self, d: int) -> Floats:
        lower, upper = self.intervals(d)
        return np.maximum(np.abs(lower), np.abs(upper))

    def _finite_intervals(self, d: int) -> tuple[Floats, Floats]:
        if not self.is_bounded:
            raise InputError("a Box with an infinite end has no corners; give it finite ends")
        return self.intervals(d)

    def _no_vertex_list(self) -> InputError:
        return InputError("a Box has too many vertices to list; work on its intervals(d)")
