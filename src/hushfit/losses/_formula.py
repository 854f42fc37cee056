"""The two ways to write a loss with one margin a row: in NumPy, or as a compiled kernel."""

from abc import abstractmethod

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError
from hushfit.losses._base import Loss


class SingleMargin(Loss):
    def value(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        return self._derivatives(0, margins, y)

    def slope(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        return self._derivatives(1, margins, y)

    def _curvature(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        return self._derivatives(2, margins, y)

    def _derivatives(self, order: int, margins: ArrayLike, y: ArrayLike) -> Floats:
        at, targets = np.asarray(margins, np.float64), np.asarray(y, np.float64)
        if at.ndim and targets.ndim and at.shape != targets.shape:
            raise InputError(
                f"margins of shape {at.shape} need y of that shape, not {targets.shape}"
            )
        at, targets = np.broadcast_arrays(at, targets)
        return self._evaluate(order, at.flatten(), targets.flatten()).reshape(at.shape)

    @abstractmethod
    def _evaluate(self, order: int, margins: Floats, y: Floats) -> Floats: ...


class Formula(SingleMargin):
    """A loss in NumPy. No result warns, and an overflow gives the largest finite number.

    Each entry of a result must depend on its own row alone, and no value may raise: the core clips
    each row's derivative, which bounds a row's effect only then.
    """

    @abstractmethod
    def _value(self, margins: Floats, y: Floats) -> Floats: ...

    @abstractmethod
    def _derivative(self, margins: Floats, y: Floats) -> Floats: ...

    @abstractmethod
    def _second_derivative(self, margins: Floats, y: Floats) -> Floats: ...

    def _evaluate(self, order: int, margins: Floats, y: Floats) -> Floats:
        formula = (self._value, self._derivative, self._second_derivative)[order]
        with np.errstate(all="ignore"):
            return np.nan_to_num(formula(margins, y))


class Compiled(SingleMargin):
    """A loss whose formula is in `hushfit.losses._kernels`, under its `_code`."""

    def _evaluate(self, order: int, margins: Floats, y: Floats) -> Floats:
        from hushfit.losses import (
            _kernels,  # Numba is slow to import, and naming a loss does not need it.
        )

        return _kernels.derivatives(order, self._code, self._parameter, margins, y)
