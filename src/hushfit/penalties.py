"""Penalties on the weights. Each is added to the mean loss, not to the sum."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.constraints import Constraint, Unconstrained

__all__ = ["L1", "L2", "ElasticNet", "Penalty"]


@dataclass(frozen=True)
class Penalty(ABC):
    """The base of all penalties: l1 ||w||_1 + l2 ||w||^2 / 2.

    Parameters
    ----------
    strength : float
        Zero or more. It weighs the penalty against the mean loss.
    """

    strength: float

    def __post_init__(self) -> None:
        object.__setattr__(self, "strength", validation.non_negative("strength", self.strength))

    @property
    @abstractmethod
    def l1(self) -> float:
        """The coefficient of ||w||_1."""

    @property
    @abstractmethod
    def l2(self) -> float:
        """The coefficient of ||w||^2 / 2, which is the penalty's strong convexity."""

    def value(self, w: ArrayLike) -> float:
        """The penalty at the weights `w`."""
        sizes = np.abs(np.asarray(w, np.float64))
        return float((sizes * (self.l1 + self.l2 / 2 * sizes)).sum())

    def prox(
        self, w: ArrayLike, step: float = 1.0, *, constraint: Constraint | None = None
    ) -> Floats:
        """The u in the constraint set that minimises ||u - w||^2 / 2 + step * value(u)."""
        from hushfit.constraints._projections import prox_in_place  # Numba imports slowly.

        step, region = validation.non_negative("step", step), constraint or Unconstrained()
        point = region._point("w", w)
        parameters = region._parameters(point.size)
        prox_in_place(region._code, parameters, step * self.l1, step * self.l2, point.reshape(-1))
        return point


@dataclass(frozen=True)
class L2(Penalty):
    """The ridge penalty: strength ||w||^2 / 2.

    Parameters
    ----------
    strength : float
        Zero or more. It weighs the penalty against the mean loss.

    Examples
    --------
    >>> from hushfit.penalties import L2
    >>> L2(0.5).value([2.0, 0.0])
    1.0
    """

    @property
    def l1(self) -> float:
        return 0.0

    @property
    def l2(self) -> float:
        return self.strength


@dataclass(frozen=True)
class L1(Penalty):
    """The lasso penalty: strength ||w||_1.

    Parameters
    ----------
    strength : float
        Zero or more. It weighs the penalty against the mean loss.

    Examples
    --------
    >>> from hushfit.penalties import L1
    >>> L1(0.5).prox([2.0, 0.25]).tolist()
    [1.5, 0.0]
    """

    @property
    def l1(self) -> float:
        return self.strength

    @property
    def l2(self) -> float:
        return 0.0


@dataclass(frozen=True)
class ElasticNet(Penalty):
    """strength (l1_ratio ||w||_1 + (1 - l1_ratio) ||w||^2 / 2), as in scikit-learn.

    Parameters
    ----------
    strength : float
        Zero or more. It weighs the penalty against the mean loss.
    l1_ratio : float, default=0.5
        From 0, which is `L2`, to 1, which is `L1`.

    Examples
    --------
    >>> from hushfit.penalties import ElasticNet
    >>> ElasticNet(2.0, l1_ratio=0.25).l1
    0.5
    """

    l1_ratio: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        object.__setattr__(self, "l1_ratio", validation.fraction("l1_ratio", self.l1_ratio))

    @property
    def l1(self) -> float:
        return self.strength * self.l1_ratio

    @property
    def l2(self) -> float:
        return self.strength * (1 - self.l1_ratio)
