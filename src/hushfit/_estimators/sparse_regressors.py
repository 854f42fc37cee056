"""Least squares with an L1 penalty, which sets some coefficients to zero."""

import math
from typing import Literal

from hushfit import penalties
from hushfit._estimators.arguments import LinearArguments, with_arguments
from hushfit._estimators.regressors import LinearRegressor
from hushfit._optim.problem import Objective
from hushfit._utils import validation
from hushfit.losses import Squared

_STANDARD_ERRORS = 0.5  # of a coefficient: what alpha="auto" shrinks it by
_LARGEST_STRENGTH = 1e100  # zeroes every coefficient long before; keeps a tiny target finite


def _strengths(alpha: object, rows: float, target_spread: float) -> tuple[float, float]:
    """Of the L1 and L2 parts. Dividing the target by its spread rescales only the first."""
    if isinstance(alpha, str) and alpha == "auto":
        return _STANDARD_ERRORS / math.sqrt(rows), _STANDARD_ERRORS / math.sqrt(rows)
    strength = validation.non_negative("alpha", alpha)
    return min(strength / target_spread, _LARGEST_STRENGTH), strength


@with_arguments
class Lasso(LinearArguments, LinearRegressor):
    """Differentially private least squares with an L1 penalty.

    It minimises half the mean squared error + alpha ‖w‖₁, for the coefficients w of standardised
    columns.

    Parameters
    ----------
    alpha : float or "auto", default "auto"
        The strength of the penalty. "auto" is half the target's spread over the square root of the
        row count, both noisy.

    Notes
    -----
    The privacy arguments (`epsilon`, `delta` and the rest) and the other fitted attributes are
    those of [`LinearRegression`][hushfit.LinearRegression].

    Examples
    --------
    >>> import numpy as np
    >>> import hushfit as hf
    >>> X = np.random.default_rng(0).normal(size=(2000, 3))
    >>> model = hf.Lasso(alpha=0.1).fit(X, X[:, 0])
    >>> model.coef_.shape
    (3,)
    """

    alpha: float | Literal["auto"] = "auto"

    def _objective(self, rows: float, target_spread: float, classes: int) -> Objective:
        return Objective(Squared(), penalties.L1(_strengths(self.alpha, rows, target_spread)[0]))


@with_arguments
class ElasticNet(LinearArguments, LinearRegressor):
    """Differentially private least squares with L1 and L2 penalties.

    It minimises half the mean squared error + alpha (l1_ratio ‖w‖₁ + (1 - l1_ratio) ‖w‖² / 2), for
    the coefficients w of standardised columns.

    Parameters
    ----------
    alpha : float or "auto", default "auto"
        The strength of the penalty, as in `Lasso`.
    l1_ratio : float, default 0.5
        The share of it that goes to the L1 term.

    Notes
    -----
    The privacy arguments (`epsilon`, `delta` and the rest) and the other fitted attributes are
    those of [`LinearRegression`][hushfit.LinearRegression].
    """

    alpha: float | Literal["auto"] = "auto"
    l1_ratio: float = 0.5

    def _objective(self, rows: float, target_spread: float, classes: int) -> Objective:
        share = validation.fraction("l1_ratio", self.l1_ratio)
        l1, l2 = _strengths(self.alpha, rows, target_spread)
        whole = l1 * share + l2 * (1 - share)
        return Objective(Squared(), penalties.ElasticNet(whole, l1 * share / (whole or 1.0)))
