"""Losses that the user writes. Nothing they claim is believed, so clipping alone bounds a row."""

import functools
import itertools
from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError
from hushfit.losses._base import Loss
from hushfit.losses._facts import Derivative, Facts, Link, TargetKind
from hushfit.losses._isolation import each_row, rehearse

_MADE_UP_TARGETS = (0.0, 1.0, -1.0, 2.0, 0.5, 10.0)
_DIFFERENCE_STEP = 1e-5


class _Own(Loss):
    is_smooth = False
    is_convex = False
    _facts = Facts(
        target=TargetKind.UNKNOWN,
        link=Link.NONE,
        derivative=Derivative.UNKNOWN,
        models_mean=False,
        degree=None,
    )


class MarginLoss(_Own):
    """Your own loss for a linear model, convex or not. Give `value`, `slope` or both.

    Each is called as `f(margin, y)` for one row at a time. A row on which it raises, or returns
    anything but finite numbers, adds nothing. It must keep no state and have no side effect.

    Parameters
    ----------
    value : callable, optional
        The loss of the row. Without `slope`, its central differences are used.
    slope : callable, optional
        The derivative of the loss in the margin.
    outputs : int, default=1
        The number of margins of a row. Above one, `margin` and the slope are vectors.

    Examples
    --------
    >>> from hushfit.losses import MarginLoss
    >>> MarginLoss(slope=lambda margin, y: margin - y).slope([3.0], [1.0]).tolist()
    [2.0]
    """

    name = "own_margin"

    def __init__(
        self,
        value: Callable[[Any, float], Any] | None = None,
        *,
        slope: Callable[[Any, float], Any] | None = None,
        outputs: int = 1,
    ) -> None:
        self._outputs = validation.whole("outputs", outputs)
        self._shape = () if self._outputs == 1 else (self._outputs,)
        margins = np.random.default_rng(0).normal(size=(4, *self._shape))
        calls = list(itertools.product(margins, _MADE_UP_TARGETS))
        self._value = value
        if value is not None:
            rehearse("value", value, calls, ())
        if slope is not None:
            rehearse("slope", slope, calls, self._shape)
        elif value is None:
            raise InputError("a MarginLoss needs a function value(margin, y) or slope(margin, y)")
        self._slope = functools.partial(_central_difference, value) if slope is None else slope

    def __repr__(self) -> str:
        return f"<MarginLoss of {self._outputs} margin(s)>"

    @property
    def outputs(self) -> int:
        return self._outputs

    def value(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        if self._value is None:
            raise InputError("this MarginLoss has a slope only; give it value= as well")
        return self._each(self._value, margins, y, ())

    def slope(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        return self._each(self._slope, margins, y, self._shape)

    def _each(
        self, function: Callable[..., Any], margins: ArrayLike, y: ArrayLike, shape: tuple[int, ...]
    ) -> Floats:
        at, targets = np.asarray(margins, np.float64), np.asarray(y, np.float64)
        if at.shape != (expected := (*targets.shape, *self._shape)):
            raise InputError(f"margins must have shape {expected} for this y, not {at.shape}")
        calls = list(zip(at.reshape(-1, *self._shape), targets.ravel(), strict=True))
        return each_row(function, calls, shape).reshape((*targets.shape, *shape))


def _central_difference(value: Any, margin: Any, y: float) -> Any:
    if isinstance(margin, float):
        step = _DIFFERENCE_STEP * max(1.0, abs(margin))
        return (value(margin + step, y) - value(margin - step, y)) / (2 * step)
    steps = _DIFFERENCE_STEP * np.maximum(1.0, np.abs(margin))
    rises = [value(margin + move, y) - value(margin - move, y) for move in np.diag(steps)]
    return np.array(rises) / (2 * steps)


class GradientLoss(_Own):
    """Your own model of any form, such as a neural network, given by the gradient of one row.

    Parameters
    ----------
    gradient : callable
        `gradient(weights, x, y)` is called for one row at a time, and returns an array in the shape
        of `weights`. A row on which it raises, or returns anything else, adds nothing. It must keep
        no state and have no side effect.
    start : array-like
        The first weights. Choose them without looking at the rows.

    Examples
    --------
    >>> from hushfit.losses import GradientLoss
    >>> loss = GradientLoss(lambda w, x, y: (w @ x - y) * x, start=[0.0, 0.0])
    >>> loss.gradients(loss.start, [[1.0, 2.0]], [3.0]).tolist()
    [[-3.0, -6.0]]
    """

    name = "own_gradient"
    is_margin = False

    def __init__(self, gradient: Callable[[Floats, Floats, float], Any], start: ArrayLike) -> None:
        if not callable(gradient):
            raise InputError(f"gradient must be a function of (weights, x, y), not {gradient!r}")
        try:
            first = np.array(start, np.float64)
        except (TypeError, ValueError):
            first = np.empty(0)
        if not (first.ndim and first.size and np.isfinite(first).all()):
            raise InputError("start must be one array of finite weights, such as np.zeros(5)")
        self._gradient, self._start = gradient, first

    def __repr__(self) -> str:
        return f"<GradientLoss of {self._start.size} weight(s)>"

    @property
    def start(self) -> Floats:
        """A copy of the starting weights."""
        return self._start.copy()

    def value(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        raise InputError("a GradientLoss has no margins; use gradients(weights, X, y)")

    slope = value

    def gradients(self, weights: ArrayLike, X: ArrayLike, y: ArrayLike) -> Floats:
        """Each row's gradient, unclipped and exact: this is not private."""
        at = np.asarray(weights, np.float64).reshape(self._start.shape)
        rows = zip(np.asarray(X, np.float64), np.asarray(y, np.float64), strict=True)
        return each_row(self._gradient, [(at, x, target) for x, target in rows], at.shape)

    def _rehearse(self, features: int) -> None:
        """Refuse, before any charge, a function that cannot handle rows of this width."""
        rows = np.random.default_rng(0).uniform(-1, 1, (2, features))
        calls = list(itertools.product([self._start], [*rows, np.abs(rows[0])], _MADE_UP_TARGETS))
        rehearse("gradient", self._gradient, calls, self._start.shape)
