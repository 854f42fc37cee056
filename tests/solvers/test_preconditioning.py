"""A name alone whitens and rescales, and keeps its guarantee and the meaning of a penalty."""

import functools

import numpy as np
import pandas as pd
import pytest
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import log_loss

import hushfit as hf
from hushfit import solvers
from hushfit._core.mechanisms.erm import row_losses
from hushfit._core.randomness.source import SecretSource
from hushfit._receipt.verify import verify
from hushfit.audit import audit_canaries, replay

WHITENED = ["output_perturbation", "objective_perturbation", "exponential", "pnsgd", "frank_wolfe"]
CALL = {"neighbors": "replace", "random_state": 0}


@functools.cache
def correlated(rows=6000):
    """The signal is in the difference of two columns that are nearly alike."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(rows, 1)) + 0.15 * rng.normal(size=(rows, 3)) + [5.0, -3.0, 0.0]
    return X, 4 * (X[:, 0] - X[:, 1]) + 0.5 * rng.normal(size=rows)


def purposes(model):
    return {line.purpose for line in model.receipt_.releases}


@pytest.mark.parametrize("name", WHITENED)
def test_a_name_finds_a_signal_in_a_faint_direction(name):
    X, y = correlated()
    model = hf.LinearRegression(solver=name, epsilon=3, **CALL).fit(X, y)
    assert model.score(X, y) > 0.95 * Ridge(0).fit(X, y).score(X, y)
    assert {"covariance", "rescaling"} <= purposes(model)
    assert not verify(model.receipt_).faults


def kept(model, X, y):
    """The share of the non-private gain over a constant."""
    plain = pd.get_dummies(pd.DataFrame(X)).to_numpy(float)
    best = log_loss(y, LogisticRegression().fit(plain, y).predict_proba(plain))
    constant = log_loss(y, np.tile(np.bincount(y) / len(y), (len(y), 1)))
    return (constant - log_loss(y, model.predict_proba(X))) / (constant - best)


@functools.cache
def five_classes(strength):
    rng = np.random.default_rng(0)
    X = rng.normal(size=(16_000, 8))
    margins = strength * X[:, :2] @ rng.normal(size=(2, 5)) + np.linspace(-1, 1, 5)
    return X, (margins + rng.gumbel(size=margins.shape)).argmax(axis=1)


@pytest.mark.parametrize(
    ("name", "strength"), [("output_perturbation", 3.0), ("exponential", 0.3), ("frank_wolfe", 3.0)]
)
def test_the_scale_of_a_multinomial_model_is_refitted(name, strength):
    X, y = five_classes(strength)
    model = hf.LogisticRegression(solver=name, classes=range(5), **CALL).fit(X, y)
    assert "rescaling" in purposes(model)
    assert kept(model, X, y) > 0.8


def test_objective_noise_does_not_pile_up_on_columns_of_mostly_zeros():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(20_000, 6))
    X[:, 3:] = rng.lognormal(0, 1.5, (len(X), 3)) * (rng.random((len(X), 3)) < 0.01)
    y = 0.4 * X[:, 0] + rng.normal(size=len(X))
    model = hf.LinearRegression(solver="objective_perturbation", neighbors="replace")
    scores = [model.set_params(random_state=seed).fit(X, y).score(X, y) for seed in range(6)]
    assert min(scores) > 0.8 * Ridge().fit(X, y).score(X, y)


def test_laplace_noise_does_not_refit_a_multinomial_model():
    model = hf.LogisticRegression(solver="objective_perturbation", classes=range(5), **CALL)
    X, y = five_classes(0.3)
    assert "rescaling" not in purposes(model.fit(X[:, :2], y))


def test_laplace_sgd_finds_the_levels_that_predict_a_rare_class():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(20_000, 5))).add_prefix("noise")
    speed = rng.choice(5, len(X), p=[0.05, 0.5, 0.3, 0.1, 0.05])
    X["speed"] = np.array(list("abcde"))[speed]
    y = (1.2 * speed - 5.5 + rng.logistic(size=len(X)) > 0).astype(int)
    assert kept(hf.LogisticRegression(solver="laplace_sgd", **CALL).fit(X, y), X, y) > 0.8


def test_a_penalty_keeps_its_meaning_where_levels_are_scaled():
    rng = np.random.default_rng(0)
    level = rng.choice(3, 6000, p=[0.7, 0.2, 0.1])
    X, y = pd.DataFrame({"town": np.array(list("abc"))[level]}), level + rng.normal(size=6000)
    model = hf.Ridge(alpha=2000, solver="laplace_sgd", epsilon=20, **CALL).fit(X, y)
    plain = pd.get_dummies(X)
    assert model.predict(X) == pytest.approx(Ridge(2000).fit(plain, y).predict(plain), abs=0.1)


@pytest.mark.parametrize("name", [*WHITENED, "laplace_sgd"])
def test_a_penalty_is_on_the_standardised_columns(name):
    X, y = correlated()
    X = (X - X.mean(axis=0)) / X.std(axis=0)
    schema = hf.Schema(dict.fromkeys(range(3), hf.Numeric(-6, 6, mean=0.0, spread=1.0)))
    model = hf.Ridge(alpha=200, solver=name, epsilon=20, schema=schema, **CALL).fit(X, y)
    assert model.coef_ == pytest.approx(Ridge(200).fit(X, y).coef_, abs=0.1)  # 4 with no penalty


@pytest.mark.parametrize(
    "solver",
    [
        solvers.OutputPerturbation(textbook=True),
        solvers.OutputPerturbation(regularization=0.1),
        solvers.FrankWolfe(steps=5),
        solvers.LaplaceSGD(textbook=True),
        solvers.PNSGD(),
    ],
)
def test_an_option_gives_the_plain_method(solver):
    model = hf.LinearRegression(solver=solver, **CALL).fit(*correlated())
    assert not {"covariance", "rescaling"} & purposes(model)


def replayed(name):
    """The changed row is far out along the direction that whitening stretches most."""
    X, y = correlated(2000)

    def fit(table):
        model = hf.LinearRegression(solver=name, epsilon=3, **CALL).fit(*table)
        assert "rescaling" in purposes(model)
        return model

    far = np.array([1e9, -1e9, 0.0])
    return replay(fit, *((np.vstack([X, far]), np.append(y, side)) for side in (1e9, -1e9)))


@pytest.mark.parametrize("name", [*WHITENED, "laplace_sgd"])
def test_a_replay_finds_no_fault(name):
    found = replayed(name)
    assert (found.faults, found.error) == ((), None)


def test_a_replay_of_a_multinomial_refit_finds_no_fault():
    X, y = (part[:4000] for part in five_classes(3.0))

    def fit(table):
        model = hf.LogisticRegression(solver="output_perturbation", epsilon=4, **CALL).fit(*table)
        assert "rescaling" in purposes(model)
        return model

    far = np.full(X.shape[1], 1e9)
    found = replay(fit, *((np.vstack([X, s * far]), np.append(y, 2 + 2 * s)) for s in (1, -1)))
    assert (found.faults, found.error) == ((), None)


@pytest.mark.parametrize("name", ["output_perturbation", "pnsgd"])
def test_a_replay_notices_whitened_rows_that_are_not_weighted_down(name, monkeypatch):
    gather = row_losses.SummedLoss.__init__

    def unbounded(summed, *arguments):
        gather(summed, *arguments)
        summed.shares[:] = 1.0

    monkeypatch.setattr(row_losses.SummedLoss, "__init__", unbounded)
    assert "sensitivity" in {fault.kind for fault in replayed(name).faults}


@pytest.mark.long
@pytest.mark.parametrize("noisy", [True, False])
def test_an_audit_of_whitened_rows(noisy, monkeypatch):
    if not noisy:
        monkeypatch.setattr(SecretSource, "discrete_gaussian", lambda s, v, n: np.zeros(n, int))
    count, seeds = 10, np.random.default_rng(0)
    X = np.vstack([np.eye(count), np.zeros((3000, count))])
    unit = hf.Numeric(-1, 1, mean=0.0, spread=1.0)
    model = hf.LinearRegression(
        solver="output_perturbation",
        schema=hf.Schema(dict.fromkeys(range(count), unit), unit),
        neighbors="replace",
        random_state=seeds,
    )

    def scores(included):
        model.fit(X, np.append(2.0 * included - 1, np.zeros(3000)))
        assert "covariance" in purposes(model)
        return model.coef_

    found = audit_canaries(scores, count, epsilon=1.0, delta=1e-6, runs=60, random_state=0)
    assert (found.epsilon_lower_bound <= 1) == noisy
