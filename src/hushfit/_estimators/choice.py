"""Choose between classification and regression from the privately learned type of the target."""

from typing import Any

from hushfit._estimators.base import LinearModel
from hushfit._preprocess.classes import learn_target_type
from hushfit._schema.columns import Boolean, Categorical, with_codes_of


def fit_either(
    classifier: LinearModel, regressor: LinearModel, X: Any, y: Any, sample_weight: Any, groups: Any
) -> LinearModel:
    """Fit one of two estimators that share their privacy arguments, under one charge."""
    table = regressor._table(X, y, sample_weight, groups)
    plan = regressor._plan(table, None)
    # A declared target settles the choice, so that model's own refusals come before the charge.
    if isinstance(declared := plan.columns[-1], Categorical | Boolean):
        classifier._plan(table, classifier._role)
    elif declared is not None:
        regressor._plan(table, regressor._role)
    with plan.begin() as fit:
        target = learn_target_type(fit.allocator, fit.allocator.header.width, fit.columns[-1])
        fit.columns[-1] = with_codes_of(declared, target)
        return (classifier if isinstance(target, Categorical) else regressor)._finish(fit)
