"""Regression of counts."""

from typing import Any, ClassVar

import numpy as np
from sklearn.metrics import d2_tweedie_score

from hushfit._estimators.arguments import LinearArguments, with_arguments
from hushfit._estimators.intervals import WithIntervals
from hushfit._estimators.regressors import LARGEST_STRENGTH, LinearRegressor
from hushfit._optim.problem import Objective
from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.losses import Poisson
from hushfit.penalties import L2

_LARGEST_MARGIN = 700.0  # its exponential is finite, and that of its negative is above zero


@with_arguments
class PoissonRegressor(LinearArguments, WithIntervals, LinearRegressor):
    """Differentially private Poisson regression with a log link. A negative target is read as 0.

    `alpha` weighs half the squared coefficients of standardised columns against half the mean
    deviance, as in scikit-learn after scaling. `intervals` fits for `summary`. The other
    arguments are shared by all estimators: see docs/guide/estimators.md.
    """

    _penalty_default: ClassVar[dict[str, float]] = {"alpha": 0.0}

    alpha: float = 0.0
    intervals: bool = False

    def _objective(self, rows: float, target_spread: float, classes: int) -> Objective:
        strength = validation.non_negative("alpha", self.alpha) / target_spread
        return Objective(Poisson(), L2(min(strength, LARGEST_STRENGTH)) if strength else None)

    def _predictions(self, margins: Floats) -> Floats:
        return np.exp(np.clip(margins[:, 0], -_LARGEST_MARGIN, _LARGEST_MARGIN))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The exact share of deviance explained. It is not private, and no receipt covers it."""
        y, sample_weight = self._observed(X, y, sample_weight)
        return float(d2_tweedie_score(y, self.predict(X), sample_weight=sample_weight, power=1))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = True
        return tags
