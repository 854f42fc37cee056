"""The losses that take a vector for each row."""

import math
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError
from hushfit.losses import _codes
from hushfit.losses._base import Loss
from hushfit.losses._facts import Derivative, Facts, Link, TargetKind


@dataclass(frozen=True)
class Multinomial(Loss):
    """Softmax cross-entropy. A row has one margin for each class, and y is the class index.

    Parameters
    ----------
    classes : int
        The number of classes: two or more.

    Examples
    --------
    >>> from hushfit.losses import Multinomial
    >>> Multinomial(2).slope([[0.0, 0.0]], [1]).tolist()
    [[0.5, -0.5]]
    """

    classes: int

    name = "multinomial"
    _code = _codes.MULTINOMIAL
    _facts = Facts(
        target=TargetKind.CLASS_INDEX,
        link=Link.SOFTMAX,
        derivative=Derivative.SOFTMAX,
        models_mean=True,
        degree=None,
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "classes", validation.whole("classes", self.classes, least=2))

    @property
    def outputs(self) -> int:
        return self.classes

    @property
    def slope_bound(self) -> float:
        return math.sqrt(2)

    @property
    def curvature_bound(self) -> float:
        return 0.5

    def value(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        return self._values_and_derivatives(margins, y)[0]

    def slope(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        return self._values_and_derivatives(margins, y)[1]

    def _values_and_derivatives(self, margins: ArrayLike, y: ArrayLike) -> tuple[Floats, Floats]:
        from hushfit.losses import (
            _kernels,  # Numba is slow to import, and naming a loss does not need it.
        )

        slopes, labels = np.array(margins, np.float64, order="C"), np.asarray(y, np.float64)
        if slopes.shape != (expected := (*labels.shape, self.classes)):
            raise InputError(f"margins must have shape {expected} for this y, not {slopes.shape}")
        rows = slopes.reshape(-1, self.classes)
        values = _kernels.multinomial_rows_in_place(rows, labels.flatten())
        return values.reshape(labels.shape), slopes


@dataclass(frozen=True)
class OneVersusRest(Loss):
    """The sum over classes of a binary loss, each with its own margin. y is the class index."""

    binary: Loss
    classes: int

    def __post_init__(self) -> None:
        object.__setattr__(self, "name", f"one-versus-rest {self.binary.name}")
        object.__setattr__(self, "is_smooth", self.binary.is_smooth)

    @property
    def _facts(self) -> Facts:
        return replace(self.binary._facts, target=TargetKind.CLASS_INDEX)

    @property
    def _per_margin(self) -> Loss:
        return self.binary

    def _initial_intercept(self, class_shares: Floats | None) -> Floats | None:
        if class_shares is None:
            return None
        pairs = np.column_stack([1 - class_shares, class_shares])
        return np.ravel([self.binary._initial_intercept(pair) for pair in pairs])

    @property
    def outputs(self) -> int:
        return self.classes

    @property
    def slope_bound(self) -> float:
        return math.sqrt(self.classes) * self.binary.slope_bound

    @property
    def curvature_bound(self) -> float:
        return self.binary.curvature_bound

    def value(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        return np.asarray(self.binary.value(margins, self._memberships(y)).sum(axis=-1))

    def slope(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        return self.binary.slope(margins, self._memberships(y))

    def _memberships(self, y: ArrayLike) -> Floats:
        return np.equal.outer(y, np.arange(self.classes)).astype(np.float64)


@dataclass(frozen=True)
class Distance(Loss):
    """||w - x||, whose minimiser is the geometric median.

    It has no margin and no target: `value` and `slope` take the offsets w - x, one in each row.

    Examples
    --------
    >>> from hushfit.losses import Distance
    >>> Distance().value([[3.0, 4.0]]).tolist()
    [5.0]
    """

    name = "distance"
    is_margin = False
    is_smooth = False
    _code = _codes.DISTANCE
    _facts = Facts(
        target=TargetKind.NONE,
        link=Link.NONE,
        derivative=Derivative.RADIAL,
        models_mean=False,
        degree=None,
    )

    @property
    def slope_bound(self) -> float:
        return 1.0

    def value(self, margins: ArrayLike, y: ArrayLike | None = None) -> Floats:
        return np.asarray(np.hypot.reduce(np.asarray(margins, np.float64), axis=-1, initial=0.0))

    def slope(self, margins: ArrayLike, y: ArrayLike | None = None) -> Floats:
        offsets = np.asarray(margins, np.float64)
        # Scaling first keeps the direction of an offset whose length overflows or underflows.
        largest = np.abs(offsets).max(axis=-1, keepdims=True)
        scaled = offsets / np.where(largest > 0, largest, 1.0)
        return np.asarray(scaled / np.maximum(self.value(scaled), 1.0)[..., None])
