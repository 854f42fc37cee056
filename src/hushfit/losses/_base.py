"""What every loss states about itself."""

import math
from abc import ABC, abstractmethod

from numpy.typing import ArrayLike

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.losses._codes import NOT_COMPILED
from hushfit.losses._facts import Facts


def _bound(name: str, value: float) -> float:
    return value if value == math.inf else validation.non_negative(name, value)


def _product(first: float, second: float) -> float:
    """A product of bounds, in which zero beats infinity."""
    return first * second if first and second else 0.0


def _checked(row_norm: float, weight_norm: float, target: float) -> tuple[float, float, float]:
    """Bounds on the row's norm, the margin and the target."""
    row_norm = _bound("row_norm", row_norm)
    margin = _product(row_norm, _bound("weight_norm", weight_norm))
    return row_norm, margin, _bound("target", target)


class Loss(ABC):
    """The loss of one row, as a function of its margin <x, w>. It holds no data.

    The constants take public bounds on the L2 norm of a row (intercept included), the L2 norm of
    the weights and the size of the target. A constant that does not exist is infinite.

    Attributes
    ----------
    name : str
        As it appears in receipts and messages.
    is_margin : bool
        Whether the loss sees the weights through a row's margins alone.
    is_smooth : bool
        Whether it is known to have a continuous derivative.
    is_convex : bool
        Whether it is known to be convex in the weights.

    See Also
    --------
    MarginLoss, GradientLoss : Fit a loss of your own.
    """

    name: str
    is_margin: bool = True
    is_smooth: bool = True
    is_convex: bool = True
    _code: int = NOT_COMPILED

    @property
    def _facts(self) -> Facts:
        raise NotImplementedError(f"{type(self).__name__} must state its `_facts`")

    def _initial_intercept(self, class_shares: Floats | None) -> Floats | float | None:
        """The best constant margins, where they are not the link of the target's mean."""
        return None

    def _curvature(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        """Each row's second derivative in its one margin."""
        raise NotImplementedError(f"the {self.name} loss states no second derivative")

    def _in_units(self, unit: float) -> "Loss":
        """The same loss, up to a factor, for a target and margins in multiples of `unit`."""
        return self

    def _check_settings(self) -> None:  # noqa: B027
        """Refuse, before any charge, settings that are valid but too extreme for a fit."""

    @property
    def _per_margin(self) -> "Loss":
        """The loss of each margin, if this is a sum of such losses; otherwise this loss."""
        return self

    @property
    def _smoothing_width(self) -> float:
        """Over which a kink has been rounded, in margins."""
        return 0.0

    @property
    def _parameter(self) -> float:
        return 0.0

    @property
    def outputs(self) -> int:
        """The number of margins that one row has."""
        return 1

    @property
    def slope_bound(self) -> float:
        """The largest L2 norm of the slope, at any margin and target."""
        return math.inf

    @property
    def curvature_bound(self) -> float:
        """The largest second derivative (or eigenvalue of it), at any margin and target."""
        return math.inf

    @abstractmethod
    def value(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        """The loss of each row."""

    @abstractmethod
    def slope(self, margins: ArrayLike, y: ArrayLike) -> Floats:
        """Each row's derivative, or a subgradient, in its margins."""

    def lipschitz(
        self, *, row_norm: float, weight_norm: float = math.inf, target: float = math.inf
    ) -> float:
        """A bound on the L2 norm of one row's gradient in the weights."""
        row_norm, margin, target = _checked(row_norm, weight_norm, target)
        largest = self._largest_derivative(margin, target)
        return _product(row_norm, largest) if self.is_margin else largest

    def smoothness(
        self, *, row_norm: float, weight_norm: float = math.inf, target: float = math.inf
    ) -> float:
        """A bound on the eigenvalues of one row's Hessian in the weights."""
        row_norm, margin, target = _checked(row_norm, weight_norm, target)
        largest = self._largest_curvature(margin, target)
        return _product(row_norm * row_norm, largest) if self.is_margin else largest

    def strong_convexity(
        self,
        *,
        row_norm: float,
        weight_norm: float = math.inf,
        target: float = math.inf,
        least_eigenvalue: float = 0.0,
    ) -> float:
        """The strong convexity of the mean loss, given a floor under the eigenvalues of X'X / n.

        One row curves one direction only, so without such a floor this is zero. A guarantee may
        not rest on a floor that was read from the rows: use an L2 penalty for that.
        """
        _, margin, _ = _checked(row_norm, weight_norm, target)
        floor = validation.non_negative("least_eigenvalue", least_eigenvalue)
        return floor * self._least_curvature(margin)

    def _largest_derivative(self, margin: float, target: float) -> float:
        return self.slope_bound

    def _largest_curvature(self, margin: float, target: float) -> float:
        return self.curvature_bound

    def _least_curvature(self, margin: float) -> float:
        return 0.0
