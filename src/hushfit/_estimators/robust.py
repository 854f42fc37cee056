"""Regressors that outlying targets sway little."""

import dataclasses

from hushfit._estimators.arguments import LinearArguments, with_arguments
from hushfit._estimators.regressors import LARGEST_STRENGTH, LinearRegressor
from hushfit._optim.problem import Objective
from hushfit._pipeline.fit import Fit, Prepared, encode
from hushfit._preprocess.learning import learn_schema
from hushfit._preprocess.quartiles import by_quartiles
from hushfit._schema.columns import Numeric
from hushfit._utils import validation
from hushfit.losses import Huber, Quantile
from hushfit.penalties import L1, L2


@with_arguments
class HuberRegressor(LinearArguments, LinearRegressor):
    """Differentially private regression with the Huber loss, which resists outliers in the target.

    The objective is scikit-learn's, except that the scale of the residuals is not estimated. It is
    fixed at the target's spread: as declared, or else learned, from noisy quartiles where the tails
    are heavy.

    Parameters
    ----------
    threshold : float, default 1.35
        A residual beyond this many spreads counts linearly. Lower it if the residuals are far
        smaller than the target's spread. scikit-learn calls it `epsilon`, which here is the budget.
    alpha : float, default 1e-4
        The strength of an L2 penalty on the coefficients of standardised columns.

    Notes
    -----
    The privacy arguments (`epsilon`, `delta` and the rest) and the other fitted attributes are
    those of [`LinearRegression`][hushfit.LinearRegression].
    """

    threshold: float = 1.35
    alpha: float = 1e-4

    def _objective(self, rows: float, target_spread: float, classes: int) -> Objective:
        strength = validation.non_negative("alpha", self.alpha) * target_spread / rows
        return Objective(Huber(self.threshold), L2(min(strength, LARGEST_STRENGTH)))

    def _prepare(self, fit: Fit) -> Prepared:
        """Wild targets would widen a plain spread, and with it the threshold against them."""
        learned = learn_schema(fit.allocator, fit.columns, to_predict=True)
        declared = fit.columns[-1]
        undeclared = all(getattr(declared, name, None) is None for name in ("mean", "spread"))
        if undeclared and isinstance(learned.target, Numeric):
            target = by_quartiles(fit.allocator, fit.curator.header.width, learned.target)
            learned = dataclasses.replace(learned, target=target)
        return encode(fit, learned, self._role, intercept=bool(self.fit_intercept))


@with_arguments
class QuantileRegressor(LinearArguments, LinearRegressor):
    """Differentially private regression of one quantile of the target.

    It minimises the mean pinball loss + alpha ‖w‖₁, for the coefficients w of standardised columns.

    Parameters
    ----------
    quantile : float, default 0.5
        The quantile to predict, between 0 and 1.
    alpha : float, default 0.0
        The strength of the penalty. Unlike in scikit-learn, there is none by default.

    Notes
    -----
    The privacy arguments (`epsilon`, `delta` and the rest) and the other fitted attributes are
    those of [`LinearRegression`][hushfit.LinearRegression].
    """

    quantile: float = 0.5
    alpha: float = 0.0

    def _objective(self, rows: float, target_spread: float, classes: int) -> Objective:
        strength = min(validation.non_negative("alpha", self.alpha), LARGEST_STRENGTH)
        return Objective(Quantile(self.quantile), L1(strength) if strength else None)
