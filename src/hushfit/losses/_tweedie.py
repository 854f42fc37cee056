"""The Tweedie losses with a log link, from Poisson's (power 1) to the gamma (power 2)."""

from dataclasses import dataclass

import numpy as np

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError
from hushfit.losses._codes import LOG_LINK_MARGIN_CAP
from hushfit.losses._facts import Derivative, Facts, Link, TargetKind
from hushfit.losses._formula import Formula


def _capped(margins: Floats) -> Floats:
    return np.clip(margins, -LOG_LINK_MARGIN_CAP, LOG_LINK_MARGIN_CAP)


def _integral(rate: float, end: Floats) -> Floats:
    """Of exp(rate * t), from zero to `end`."""
    return np.expm1(rate * end) / rate if rate else end


class _PowerVariance(Formula):
    """The derivative is (mean - y) / mean**(power - 1), where the mean is exp(margin).

    A negative y is read as zero, which keeps the loss convex.
    """

    power: float

    @property
    def _facts(self) -> Facts:
        return Facts(
            target=TargetKind.NON_NEGATIVE,
            link=Link.LOG,
            derivative=Derivative.EXPONENTIAL,
            models_mean=True,
            degree=2 - self.power,
        )

    def _terms(self, margins: Floats, y: Floats) -> tuple[Floats, Floats]:
        """The mean and the target, each over mean**(power - 1)."""
        at = _capped(margins)
        return np.exp((2 - self.power) * at), np.maximum(y, 0) * np.exp((1 - self.power) * at)

    def _value(self, margins: Floats, y: Floats) -> Floats:
        at = _capped(margins)
        within = _integral(2 - self.power, at) - np.maximum(y, 0) * _integral(1 - self.power, at)
        return within + np.where(margins == at, 0.0, (margins - at) * self._derivative(at, y))

    def _derivative(self, margins: Floats, y: Floats) -> Floats:
        mean, target = self._terms(margins, y)
        return mean - target

    def _second_derivative(self, margins: Floats, y: Floats) -> Floats:
        mean, target = self._terms(margins, y)
        curvature = (2 - self.power) * mean + (self.power - 1) * target
        return np.where(np.abs(margins) <= LOG_LINK_MARGIN_CAP, curvature, 0.0)

    def _largest_derivative(self, margin: float, target: float) -> float:
        """The derivative rises with the margin and falls with the target."""
        if margin > LOG_LINK_MARGIN_CAP or target == np.inf:
            return np.inf
        return float(max(self.slope(margin, 0.0), -self.slope(-margin, target)))

    def _largest_curvature(self, margin: float, target: float) -> float:
        """The curvature is convex in the margin, and rises with the target unless power is 1."""
        if margin > LOG_LINK_MARGIN_CAP or (target == np.inf and self.power > 1):
            return np.inf
        return float(self._curvature([-margin, margin], target if self.power > 1 else 0.0).max())

    def _least_curvature(self, margin: float) -> float:
        return float(self._curvature(-margin, 0.0))


@dataclass(frozen=True)
class Tweedie(_PowerVariance):
    """Half the Tweedie deviance with a log link, up to a term in y alone.

    It models the mean of a target of zero or more whose variance grows as `mean ** power`. A
    negative y is read as zero. The loss is linear beyond a margin of 300 to either side.

    Parameters
    ----------
    power : float, default=1.5
        From 1 (Poisson) to 2 (gamma). Between them lie amounts that are often exactly zero.

    Examples
    --------
    >>> from hushfit.losses import Tweedie
    >>> Tweedie(1.5).slope([0.0, 0.0], [0.0, 3.0]).tolist()
    [1.0, -2.0]
    """

    power: float = 1.5

    name = "tweedie"

    def __post_init__(self) -> None:
        object.__setattr__(self, "power", validation.non_negative("power", self.power))
        if not 1 <= self.power <= 2:
            raise InputError(f"power must be from 1 (Poisson) to 2 (gamma), not {self.power:g}")


@dataclass(frozen=True)
class Gamma(_PowerVariance):
    """Half the gamma deviance with a log link, up to a term in y alone: `Tweedie(2)`.

    The loss of a row is margin + y (exp(-margin) - 1). A negative y is read as zero.

    Examples
    --------
    >>> from hushfit.losses import Gamma
    >>> Gamma().slope([0.0, 0.0], [0.5, 3.0]).tolist()
    [0.5, -2.0]
    """

    name = "gamma"
    power = 2.0
