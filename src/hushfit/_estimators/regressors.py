"""Least-squares regressors."""

from typing import Any, ClassVar, Self

from sklearn.base import RegressorMixin

from hushfit._estimators.arguments import LinearArguments, with_arguments
from hushfit._estimators.base import LinearModel
from hushfit._estimators.intervals import WithIntervals
from hushfit._model.model import Model
from hushfit._optim.problem import Objective
from hushfit._pipeline.fit import TargetRole
from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.losses import Squared
from hushfit.penalties import L2

LARGEST_STRENGTH = 1e30  # zeroes every coefficient long before; keeps a huge target finite


class LinearRegressor(RegressorMixin, LinearModel):  # type: ignore[misc]
    _role: ClassVar[TargetRole] = "number"

    def _adopt(self, model: Model) -> Self:
        super()._adopt(model)
        self.coef_, self.intercept_ = self.coef_[0], model.intercepts[0]
        return self

    def predict(self, X: Any) -> Floats:
        return self._predictions(self._margins(X))

    def _predictions(self, margins: Floats) -> Floats:
        return margins[:, 0]

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The exact R squared. It is not private, and no receipt covers it."""
        return float(super().score(X, *self._observed(X, y, sample_weight)))


@with_arguments
class LinearRegression(LinearArguments, WithIntervals, LinearRegressor):
    """Differentially private least squares on a raw table.

    `intervals` fits for `summary`. The other arguments are shared by all estimators: see
    docs/guide/estimators.md.
    """

    intervals: bool = False

    def _objective(self, rows: float, target_spread: float, classes: int) -> Objective:
        return Objective(Squared())


@with_arguments
class Ridge(LinearArguments, LinearRegressor):
    """Differentially private least squares with an L2 penalty.

    `alpha` weighs the squared coefficients of standardised columns against the summed squared
    error, as in scikit-learn after scaling. The other arguments are shared by all estimators: see
    docs/guide/estimators.md.
    """

    alpha: float = 1.0

    def _objective(self, rows: float, target_spread: float, classes: int) -> Objective:
        return Objective(Squared(), L2(validation.non_negative("alpha", self.alpha) / rows))
