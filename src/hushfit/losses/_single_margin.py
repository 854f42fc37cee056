"""The losses with one margin a row. Their formulas are in `hushfit.losses._kernels`."""

import math
from dataclasses import dataclass

from hushfit._schema.columns import LARGEST_BOUND
from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError
from hushfit.losses import _codes
from hushfit.losses._facts import Derivative, Facts, Link, TargetKind
from hushfit.losses._formula import Compiled

_LEAST_THRESHOLD = 1e-90  # a gradient's limits must stay above 1e-100


@dataclass(frozen=True)
class Squared(Compiled):
    """The loss of least squares: (margin - y)^2 / 2.

    Examples
    --------
    >>> from hushfit.losses import Squared
    >>> Squared().value([1.0, 3.0], [0.0, 1.0]).tolist()
    [0.5, 2.0]
    """

    name = "squared"
    _code = _codes.SQUARED
    _facts = Facts(
        target=TargetKind.REAL,
        link=Link.IDENTITY,
        derivative=Derivative.LINEAR,
        models_mean=True,
        degree=2,
    )

    @property
    def curvature_bound(self) -> float:
        return 1.0

    def _largest_derivative(self, margin: float, target: float) -> float:
        return margin + target

    def _least_curvature(self, margin: float) -> float:
        return 1.0


@dataclass(frozen=True)
class Logistic(Compiled):
    """The log loss: log(1 + exp(margin)) - y margin, for y in {0, 1}.

    Examples
    --------
    >>> from hushfit.losses import Logistic
    >>> Logistic().slope([0.0, 0.0], [0, 1]).tolist()
    [0.5, -0.5]
    """

    name = "logistic"
    _code = _codes.LOGISTIC
    _facts = Facts(
        target=TargetKind.BINARY,
        link=Link.LOGIT,
        derivative=Derivative.SIGMOID,
        models_mean=True,
        degree=None,
    )

    @property
    def slope_bound(self) -> float:
        return 1.0

    @property
    def curvature_bound(self) -> float:
        return 0.25

    def _least_curvature(self, margin: float) -> float:
        return float(self._curvature(margin, 0.0))


class _HingeLike(Compiled):
    _facts = Facts(
        target=TargetKind.BINARY,
        link=Link.NONE,
        derivative=Derivative.STEP,
        models_mean=False,
        degree=None,
    )

    @property
    def slope_bound(self) -> float:
        return 1.0

    def _initial_intercept(self, class_shares: Floats | None) -> Floats | None:
        return None if class_shares is None else 0.8 * (2 * class_shares[-1:] - 1)


@dataclass(frozen=True)
class Hinge(_HingeLike):
    """The loss of a support vector machine: max(0, 1 - (2y - 1) margin), for y in {0, 1}.

    Examples
    --------
    >>> from hushfit.losses import Hinge
    >>> Hinge().value([2.0, 0.5], [1, 0]).tolist()
    [0.0, 1.5]
    """

    name = "hinge"
    is_smooth = False
    _code = _codes.HINGE


@dataclass(frozen=True)
class SmoothedHinge(_HingeLike):
    """The hinge, with a parabola in place of the part within `width` of its kink.

    Parameters
    ----------
    width : float, default=0.5
        Above zero. A narrower parabola is nearer to the hinge, and curves more.

    Examples
    --------
    >>> from hushfit.losses import SmoothedHinge
    >>> SmoothedHinge(0.25).curvature_bound
    2.0
    """

    width: float = 0.5

    name = "smoothed_hinge"
    _code = _codes.SMOOTHED_HINGE

    def __post_init__(self) -> None:
        object.__setattr__(self, "width", validation.positive("width", self.width))

    @property
    def _parameter(self) -> float:
        return self.width

    @property
    def curvature_bound(self) -> float:
        return 0.5 / self.width

    @property
    def _smoothing_width(self) -> float:
        return self.width


@dataclass(frozen=True)
class Huber(Compiled):
    """Half the squared residual up to `threshold`, and its tangent beyond.

    Parameters
    ----------
    threshold : float, default=1.0
        Above zero, in the units of y. It is also the largest derivative.

    Examples
    --------
    >>> from hushfit.losses import Huber
    >>> Huber(0.5).slope([0.25, 3.0], [0.0, 0.0]).tolist()
    [0.25, 0.5]
    """

    threshold: float = 1.0

    name = "huber"
    _code = _codes.HUBER
    _facts = Facts(
        target=TargetKind.REAL,
        link=Link.IDENTITY,
        derivative=Derivative.CLIPPED_LINEAR,
        models_mean=False,
        degree=2,
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "threshold", validation.positive("threshold", self.threshold))

    @property
    def _parameter(self) -> float:
        return self.threshold

    @property
    def slope_bound(self) -> float:
        return self.threshold

    @property
    def curvature_bound(self) -> float:
        return 1.0

    def _largest_derivative(self, margin: float, target: float) -> float:
        return min(self.threshold, margin + target)

    def _in_units(self, unit: float) -> "Huber":
        return Huber(min(self.threshold / unit, LARGEST_BOUND))

    def _check_settings(self) -> None:
        if self.threshold < _LEAST_THRESHOLD:
            raise InputError(f"threshold must be at least {_LEAST_THRESHOLD:g}, such as 1.35")


@dataclass(frozen=True)
class Quantile(Compiled):
    """The pinball loss: a unit of shortfall costs `quantile`, one of excess 1 - `quantile`.

    Parameters
    ----------
    quantile : float, default=0.5
        The quantile of y to predict: above 0 and below 1.

    Examples
    --------
    >>> from hushfit.losses import Quantile
    >>> Quantile(0.75).value([0.0, 2.0], [1.0, 1.0]).tolist()
    [0.75, 0.25]
    """

    quantile: float = 0.5

    name = "quantile"
    is_smooth = False
    _code = _codes.QUANTILE
    _facts = Facts(
        target=TargetKind.REAL,
        link=Link.IDENTITY,
        derivative=Derivative.STEP,
        models_mean=False,
        degree=1,
    )

    def __post_init__(self) -> None:
        object.__setattr__(self, "quantile", validation.fraction("quantile", self.quantile))
        if self.quantile in (0, 1):
            raise InputError(f"quantile must be above 0 and below 1, not {self.quantile:g}")

    @property
    def _parameter(self) -> float:
        return self.quantile

    @property
    def slope_bound(self) -> float:
        return max(self.quantile, 1 - self.quantile)

    def _initial_intercept(self, class_shares: Floats | None) -> float:
        from scipy.special import ndtri  # slow to import

        return 0.8 * float(ndtri(self.quantile))


@dataclass(frozen=True)
class Poisson(Compiled):
    """The loss of counts: exp(margin) - y margin, for y of zero or more.

    It is linear beyond a margin of 300.

    Examples
    --------
    >>> from hushfit.losses import Poisson
    >>> Poisson().slope([0.0, 0.0], [0, 3]).tolist()
    [1.0, -2.0]
    """

    name = "poisson"
    _code = _codes.POISSON
    _facts = Facts(
        target=TargetKind.NON_NEGATIVE,
        link=Link.LOG,
        derivative=Derivative.EXPONENTIAL,
        models_mean=True,
        degree=1,
    )

    def _largest_derivative(self, margin: float, target: float) -> float:
        return max(self._largest_curvature(margin, target), target - math.exp(-margin))

    def _largest_curvature(self, margin: float, target: float) -> float:
        return math.exp(margin) if margin <= _codes.POISSON_MARGIN_CAP else math.inf

    def _least_curvature(self, margin: float) -> float:
        return 1 / self._largest_curvature(margin, 0.0)
