"""A two-class fit of a large table starts from the pilot, and takes fewer steps."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import hushfit as hf
from hushfit._additive import fit

pytestmark = pytest.mark.filterwarnings("ignore::hushfit.DataWarning")


def errors_with_and_without(monkeypatch, X, margins, seeds):
    y = np.random.default_rng(1).random(len(X)) < expit(margins)
    weights = expit(margins) * expit(-margins)

    def error(seed):
        model = hf.AdditiveClassifier(classes=[False, True], random_state=seed).fit(X, y)
        return np.average((model.decision_function(X) - margins) ** 2, weights=weights)

    warm = [error(seed) for seed in range(seeds)]
    descend = fit.descend
    monkeypatch.setattr(fit, "descend", lambda problem, curator, *_: descend(problem, curator))
    return warm, [error(seed) for seed in range(seeds)]


def test_levels_with_no_effect_are_shrunk_as_from_a_cold_start(monkeypatch):
    rng = np.random.default_rng(0)
    numbers, levels = rng.normal(size=(2, 70_000)), rng.integers(0, 150, (2, 70_000))
    X = pd.DataFrame(dict(zip("ab", numbers, strict=True)))
    X[["c", "d"]] = np.char.add("k", levels.T.astype(str))
    warm, cold = errors_with_and_without(monkeypatch, X, numbers[0] - 3.3, seeds=5)
    assert np.median(warm) < 1.4 * np.median(cold)


def test_a_small_table_does_not_start_from_the_pilot(monkeypatch):
    X = np.random.default_rng(0).normal(size=(20_000, 2))
    warm, cold = errors_with_and_without(monkeypatch, X, np.sin(2 * X[:, 0]) - 2, seeds=1)
    assert warm == cold
