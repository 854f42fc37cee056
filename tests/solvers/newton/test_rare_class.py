"""A rare class on a large table, whose likely rows have many times the mean curvature."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss

import hushfit as hf


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
def test_a_heavy_tailed_column_does_not_throw_the_levels_off():
    rng, rows = np.random.default_rng(1), 300_000
    first, other = rng.normal(size=(2, rows))
    second, odds = 0.8 * first + 0.6 * other, 1 / np.arange(1, 201) ** 1.8
    level = rng.choice(200, rows, p=odds / odds.sum())
    margins = np.sin(2 * first) + second / 2 + rng.normal(size=200)[level]
    y = rng.random(rows) < expit(margins - margins.mean() - 5.3)
    X = pd.DataFrame({"a": first, "b": np.exp(1.3 * second), "kind": pd.Categorical(level)})

    plain = np.column_stack([first, np.minimum(X.b, 50) / 4, np.eye(21)[np.minimum(level, 20)]])
    best = log_loss(y, LogisticRegression().fit(plain, y).predict_proba(plain))
    constant = log_loss(y, np.full(rows, y.mean()))
    for seed in range(4):
        model = hf.LogisticRegression(classes=[False, True], random_state=seed).fit(X, y)
        assert (constant - log_loss(y, model.predict_proba(X))) / (constant - best) > 0.9
