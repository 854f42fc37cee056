"""What the default solver keeps of the true model's gain, on tables that are hard in one way."""

import warnings

import numpy as np
import pytest
from scipy.special import expit, softmax
from sklearn.datasets import load_digits
from sklearn.linear_model import QuantileRegressor
from sklearn.metrics import log_loss, mean_pinball_loss, mean_squared_error
from sklearn.utils import shuffle

import hushfit as hf


def features(rows, width, correlation=0.0):
    rng = np.random.default_rng(0)
    own, shared = rng.normal(size=(rows, width)), rng.normal(size=(rows, 1))
    return own * (1 - correlation) ** 0.5 + shared * correlation**0.5, rng


def kept(estimator, X, y, truth, constant, loss, seeds=5):
    shares = []
    for seed in range(seeds):
        with warnings.catch_warnings():
            warnings.simplefilter("ignore", hf.DataWarning)
            model = estimator.set_params(random_state=seed).fit(X, y)
        found = model.predict_proba(X)[:, 1] if loss is log_loss else model.predict(X)
        worst = loss(y, np.full(len(y), constant))
        shares.append((worst - loss(y, found)) / (worst - loss(y, truth)))
    return np.array(shares)


def logistic_kept(X, margins, rng, epsilon, seeds=5):
    y = rng.random(len(X)) < expit(margins)
    estimator = hf.LogisticRegression(epsilon=epsilon, classes=[False, True])
    return kept(estimator, X, y, expit(margins), y.mean(), log_loss, seeds)


def test_a_signal_between_two_columns_that_nearly_agree():
    X, rng = features(20_000, 6, correlation=0.98)
    assert logistic_kept(X, 8 * (X[:, 0] - X[:, 1]), rng, epsilon=1).min() > 0.95


def test_a_rare_class():
    X, rng = features(20_000, 8)
    assert logistic_kept(X, X[:, 0] + X[:, 1] - 4.5, rng, epsilon=0.5).min() > 0.9


def test_a_weak_signal_for_three_unequal_classes_beats_the_constant():
    X, rng = features(15_000, 20)
    truth = softmax(0.15 * X[:, :3] @ rng.normal(size=(3, 3)) + np.log([0.12, 0.56, 0.32]), axis=1)
    y = (rng.random((len(X), 1)) > truth.cumsum(axis=1)).sum(axis=1)
    models = (
        hf.LogisticRegression(epsilon=0.1, classes=[0, 1, 2], random_state=s) for s in range(5)
    )
    losses = [log_loss(y, model.fit(X, y).predict_proba(X)) for model in models]
    assert np.median(losses) < log_loss(y, np.tile(truth.mean(axis=0), (len(y), 1)))


def test_sampling_error_does_not_pass_for_a_weak_signal():
    X, rng = features(2000, 20)
    truth = softmax(0.1 * X[:, :3] @ rng.normal(size=(3, 3)) + np.log([0.12, 0.56, 0.32]), axis=1)
    y = (rng.random((len(X), 1)) > truth.cumsum(axis=1)).sum(axis=1)
    models = (hf.LogisticRegression(classes=[0, 1, 2], random_state=s) for s in range(7))
    ratios = [model.fit(X, y).predict_proba(X) / truth.mean(axis=0) for model in models]
    gains = [(truth * np.log(ratio)).sum(axis=1).mean() for ratio in ratios]
    assert np.median(gains) > -0.006


def test_with_too_few_rows_it_is_near_a_constant():
    X, rng = features(400, 20)
    shares = logistic_kept(X, X[:, 0] - 1, rng, epsilon=0.3, seeds=11)
    assert np.median(shares) > -0.15


def test_skewed_residuals_do_not_shrink_the_model():
    X, rng = features(20_000, 8)
    means = 3 + X[:, 0].clip(-2.5, 2.5)
    y = means * rng.gamma(0.4, 1 / 0.4, len(X))
    shares = kept(hf.LinearRegression(epsilon=0.2), X, y, means, y.mean(), mean_squared_error, 9)
    assert np.median(shares) > 0.85


@pytest.mark.parametrize("epsilon", [0.5, 100])
def test_a_far_quantile(epsilon):
    X, rng = features(10_000, 4)
    y = X[:, 0] + rng.normal(size=len(X))

    def loss(y, found):
        return mean_pinball_loss(y, found, alpha=0.95)

    estimator = hf.QuantileRegressor(quantile=0.95, epsilon=epsilon)
    assert kept(estimator, X, y, X[:, 0] + 1.645, np.quantile(y, 0.95), loss).min() > 0.9


def test_many_correlated_columns_on_few_rows_do_not_diverge():
    X, rng = features(2300, 40, correlation=0.6)
    assert logistic_kept(X, X[:, :8].sum(axis=1) / 5, rng, epsilon=0.4).min() > 0.2


def test_digits():
    X, y = shuffle(*load_digits(return_X_y=True), random_state=0)
    models = (hf.LogisticRegression(classes=list(range(10)), random_state=s) for s in range(3))
    with warnings.catch_warnings(action="ignore", category=hf.DataWarning):
        scores = [model.fit(X[:1400], y[:1400]).score(X[1400:], y[1400:]) for model in models]
    assert np.median(scores) > 0.87


@pytest.mark.parametrize("kind", [hf.LinearRegression, hf.PoissonRegressor])
def test_a_mostly_zero_target_keeps_its_mean(kind):
    X, rng = features(20_000, 3)
    y = np.where(X[:, 0] + rng.normal(size=len(X)) > 2, rng.lognormal(7, 0.5, len(X)), 0.0)
    for seed in range(3):
        assert kind(random_state=seed).fit(X, y).predict(X).mean() == pytest.approx(
            y.mean(), rel=0.1
        )


def test_rates_weighted_by_exposure_keep_their_total():
    X, rng = features(20_000, 1)
    years = rng.integers(1, 366, len(X)) / 365
    claims = rng.poisson(np.exp(-2 + 0.4 * X[:, 0]) * years)
    for seed in range(3):
        model = hf.PoissonRegressor(random_state=seed).fit(X, claims / years, sample_weight=years)
        assert model.predict(X) @ years == pytest.approx(claims.sum(), rel=0.12)


@pytest.mark.parametrize("threshold", [1e-2, 1e-4, 1e-30])
def test_a_huber_loss_with_a_tiny_threshold_is_the_absolute_loss(threshold):
    X, rng = features(5000, 3)
    y = X[:, 0] + rng.laplace(size=len(X))
    loss, penalty = hf.losses.Huber(threshold), hf.penalties.L1(0.05 * threshold)
    found = hf.minimize(loss, X, y, penalty=penalty, epsilon=5, random_state=0)
    oracle = QuantileRegressor(alpha=0.025, fit_intercept=False).fit(X[:1000], y[:1000])
    np.testing.assert_allclose(found.weights, oracle.coef_, atol=0.1)


@pytest.mark.filterwarnings("error::RuntimeWarning")
def test_the_largest_ridge_penalty_gives_the_constant_model():
    X, _ = features(2000, 3)
    model = hf.Ridge(alpha=1e308, random_state=0).fit(X, X[:, 0] + 5)
    np.testing.assert_allclose(model.predict(X), 5, atol=0.2)
