"""A table in awkward units, with a target for each kind of estimator."""

import numpy as np
import pandas as pd

import hushfit as hf
from hushfit._estimators.registry import ESTIMATORS

ROWS = 8000
_RNG = np.random.default_rng(0)
STANDARD = _RNG.normal(size=(ROWS, 4))
STANDARD[:, 1] = 0.6 * STANDARD[:, 0] + 0.8 * STANDARD[:, 1]
UNITS = np.array([10, 1e4, 1e-3, 1])
X = STANDARD * UNITS + [40, 5e4, 0, -3]
_SIGNAL = STANDARD @ [1, -0.7, 0.4, 0]
_UTILITIES = np.column_stack([2 * _SIGNAL, 2 * STANDARD[:, 2], np.zeros(ROWS)])
TARGETS = {
    "number": 100 + 30 * (_SIGNAL + 0.5 * _RNG.normal(size=ROWS)),
    "binary": (_SIGNAL + 0.5 + 0.5 * _RNG.logistic(size=ROWS) > 0).astype(int),
    "multiclass": np.argmax(_UTILITIES + _RNG.gumbel(size=(ROWS, 3)), axis=1),
    "count": _RNG.poisson(np.exp(1 + 0.4 * _SIGNAL)),
    "amount": np.random.default_rng(1).gamma(4, 50 * np.exp(0.5 * _SIGNAL)),
}
FRAME = pd.DataFrame(X, columns=["age", "income", "dose", "noise"]).assign(
    town=np.where(_SIGNAL + _RNG.normal(size=ROWS) > 0, "east", "west")
)

ALL = list(ESTIMATORS.values())
PREDICTORS = [kind for kind in ALL if kind is not hf.GeometricMedian]
CLASSIFIERS = [hf.LogisticRegression, hf.LinearSVC]
LOG_LINKED = {
    hf.PoissonRegressor: "count",
    hf.GammaRegressor: "amount",
    hf.TweedieRegressor: "amount",
}


def target_for(kind):
    if kind in CLASSIFIERS:
        return TARGETS["binary"]
    return TARGETS[LOG_LINKED.get(kind, "number")]


def table_for(kind):
    return FRAME.drop(columns="town") if kind is hf.GeometricMedian else FRAME


def released(model):
    if isinstance(model, hf.GeometricMedian):
        return model.location_
    return np.append(model.coef_, model.intercept_)
