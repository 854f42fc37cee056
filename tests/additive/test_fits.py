"""Additive models find what no line can, and are linear when noise is high."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from additive.tables import NEW, X, Y, fitted, regressor, truth
from scipy.special import expit, softmax
from sklearn.metrics import roc_auc_score

import hushfit as hf

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::hushfit.DataWarning")


def unexplained(found, expected):
    return np.var(found - expected) / np.var(expected)


def test_a_curve_a_spike_a_date_effect_and_an_interaction_are_found():
    model = fitted()
    assert unexplained(model.predict(NEW), truth(NEW)) < 0.1
    assert {"dose & town", "town & dose"} & set(model.term_names_)
    hours = model.shape("hour(time)")["effect"]
    assert hours[1:5].mean() - hours[8:22].mean() == pytest.approx(1, abs=0.2)
    assert 0 in model.shape("gain")["point"]
    assert all(knot == round(knot) for knot in model.shape("age")["point"][1:-1])


def test_a_curve_is_flat_outside_the_data():
    rows = pd.concat([NEW[:1]] * 4).assign(age=[95, 110, 1e3, 1e300], gain=[0, -1, -500, -1e9])
    predicted = fitted().predict(rows)
    assert np.ptp(predicted) < 1e-9
    assert predicted[0] == pytest.approx(truth(rows.assign(age=79))[0], abs=0.7)


def test_high_noise_gives_the_linear_model():
    options = {"epsilon": 0.1, "random_state": 3}
    additive, linear = (
        kind(**options).fit(X[:3000], Y[:3000])
        for kind in (hf.AdditiveRegressor, hf.LinearRegression)
    )
    np.testing.assert_array_equal(additive.coef_, linear.coef_)


@pytest.mark.parametrize("classes", [2, 3])
def test_a_classifier_finds_the_probabilities(classes):
    def utilities(rows):
        return np.column_stack([0 * rows.age, 2 * np.cos(rows.age / 10), rows.dose**2 - 1])

    columns, gumbel = ["age", "dose"], np.random.default_rng(0).gumbel(size=(len(X), classes))
    y = np.argmax(utilities(X)[:, :classes] + gumbel, axis=1)
    model = hf.AdditiveClassifier(random_state=0).fit(X[columns], y)
    expected = softmax(utilities(NEW)[:, :classes], axis=1)
    assert np.abs(model.predict_proba(NEW) - expected).mean() < 0.04
    total = model.predict_terms(NEW).sum(axis=1) + model.baseline_
    np.testing.assert_allclose(total, model.decision_function(NEW), atol=1e-9)


@pytest.mark.parametrize("loss", ["poisson", "tweedie"])
def test_a_log_link_finds_the_mean(loss):
    y = np.random.default_rng(0).poisson(3 * np.exp(np.cos(X.age / 10)))
    model = regressor(loss=loss).fit(X[["age"]], y)
    assert np.abs(np.log(model.predict(NEW) / 3) - np.cos(NEW.age / 10)).mean() < 0.1
    assert model.score(X, y) > 0.4


@pytest.mark.parametrize("joined", [np.add, np.multiply])
def test_nights_and_weekends_are_found_in_one_date(joined):
    def chances(rows):
        night, weekend = 1.0 * (rows.time.dt.hour < 8), 1.0 * (rows.time.dt.day_of_week > 4)
        return expit(joined(2 * night, 2 * weekend) - 1.5)

    y = np.random.default_rng(0).random(len(X)) < chances(X)
    model = hf.AdditiveClassifier(classes=[False, True], random_state=0).fit(X[["time"]], y)
    found = model.predict_proba(NEW)[:, 1]
    assert unexplained(found, chances(NEW)) < 0.3
    labels, weights = np.repeat([1, 0], len(NEW)), np.append(chances(NEW), 1 - chances(NEW))
    own, best = (
        roc_auc_score(labels, np.tile(scores, 2), sample_weight=weights)
        for scores in (found, chances(NEW))
    )
    assert own > best - 0.01
    assert joined is np.multiply or own > 0.76


def test_a_rare_class_falls_back_where_an_even_one_does_not():
    draws = np.random.default_rng(0).random(3000)

    def purposes(share):
        model = hf.AdditiveClassifier(classes=[False, True], random_state=0)
        return {line.purpose for line in model.fit(X[:3000], draws < share).receipt_.releases}

    assert "knots" in purposes(0.5) - purposes(0.02)


def test_a_weak_signal_falls_back_where_a_strong_one_does_not():
    rows = np.random.default_rng(0).normal(size=(2100, 11))

    def has_curves(slope):
        model = regressor().fit(rows[:, 1:], rows[:, 0] + slope * rows[:, 1])
        return "knots" in {line.purpose for line in model.receipt_.releases}

    assert has_curves(1.0)
    assert not has_curves(0.0)


@pytest.mark.parametrize("bend", [0, 1])
def test_correlated_lines_do_not_pass_for_curves_and_hide_no_curve(bend):
    rng = np.random.default_rng(0)
    normals = 0.7 * rng.normal(size=(20_000, 1)) + 0.7 * rng.normal(size=(20_000, 24))
    rows = np.column_stack([normals[:, :12], np.maximum(normals[:, 12:], 0)])
    chances = expit(rows.sum(axis=1) / 8 - 1.5 + bend * (np.abs(rows[:, 0]) < 0.6))
    y = rng.random(len(rows)) < chances
    additive, linear = (
        unexplained(kind(random_state=0).fit(rows, y).predict_proba(rows)[:, 1], chances)
        for kind in (hf.AdditiveClassifier, hf.LogisticRegression)
    )
    assert additive < (linear / 3 if bend else linear + 0.005)


@pytest.mark.parametrize("seed", range(3))
def test_skewed_counts_on_correlated_columns_get_no_interaction(seed):
    rng = np.random.default_rng(0)
    rows = 0.6 * rng.normal(size=(100_000, 1)) + rng.normal(size=(100_000, 5))
    margins = 0.1 * rows[:, 0]
    counts = rng.poisson(0.2 * np.exp(margins) * rng.gamma(2, 0.5, len(rows)))
    model = hf.AdditiveRegressor(loss="poisson", random_state=seed).fit(rows, counts)
    pairs = model.predict_terms(rows)[:, ["&" in name for name in model.term_names_]]
    assert pairs.sum(axis=1).var() < 0.1 * margins.var()


def test_a_rough_interaction_is_fitted_on_all_its_values():
    rng = np.random.default_rng(0)
    first, second = rng.integers(0, 10, (2, 30_000))
    effects = rng.normal(size=(10, 10))
    rows, y = np.column_stack([first, second]), effects[first, second]
    model = regressor().fit(rows, y + rng.normal(size=len(y)))
    assert unexplained(model.predict(rows), y) < 0.1


@pytest.mark.parametrize("loss", ["poisson", "tweedie", "multinomial"])
def test_an_interaction_is_found_under_a_link(loss):
    rng = np.random.default_rng(0)
    rows = rng.uniform(-1, 1, (30_000, 2))
    margins = 1.5 * rows[:, 0] * rows[:, 1]
    if loss == "multinomial":
        utilities = np.outer(margins, [-1, 0, 1])
        y = np.argmax(utilities + rng.gumbel(size=utilities.shape), axis=1)
        found = hf.AdditiveClassifier(random_state=0).fit(rows, y).predict_proba(rows)
        assert unexplained(found, softmax(utilities, axis=1)) < 0.1
    else:
        found = regressor(loss=loss).fit(rows, rng.poisson(2 * np.exp(margins))).predict(rows)
        assert unexplained(found, 2 * np.exp(margins)) < 0.1
        assert found.mean() == pytest.approx(2 * np.exp(margins).mean(), rel=0.04)


def test_a_sparse_matrix_is_said_to_give_a_linear_model():
    with pytest.warns(hf.DataWarning, match="sparse matrix gets no curves"):
        regressor().fit(scipy.sparse.csr_array(X[["dose", "gain"]].to_numpy()), Y)


def test_too_many_features_are_said_to_give_a_linear_model():
    schema = hf.Schema({"town": hf.Categorical([*map(str, range(4100)), "Bern"])})
    with pytest.warns(hf.DataWarning, match="over 4,096 features, so it is linear"):
        regressor(schema=schema).fit(X[["age", "town"]], Y)


@pytest.mark.parametrize("epsilon", [0.05, 1])
def test_a_monotone_column_moves_every_prediction_one_way(epsilon):
    columns = ["age", "dose", "town"]
    model = regressor(epsilon=epsilon, monotone={"age": 1, 1: -1}).fit(X[columns], Y)
    for town in ("Bern", "Chur"):
        rows = NEW[:200].assign(age=40, dose=0.0, town=town)
        assert np.diff(model.predict(rows.assign(age=np.linspace(0, 120, 200)))).min() > -1e-12
        assert np.diff(model.predict(rows.assign(dose=np.linspace(-9, 9, 200)))).max() < 1e-12
    if epsilon == 1:
        assert np.ptp(model.shape("age")["effect"]) > 0.5


@pytest.mark.parametrize("rows", [600, 12_000])
def test_a_correlated_column_takes_over_what_a_monotone_one_gives_up(rows):
    first, other = np.random.default_rng(0).normal(size=(2, rows))
    table = pd.DataFrame({"first": first, "second": 0.8 * first + 0.6 * other})
    y = 2 * table.second - first
    model = regressor(epsilon=2, monotone={"first": 1}).fit(table, y)
    # Without `first`, the best slope of `second` is 1.2. Left at 2, it would score 0.44.
    assert model.score(table, y) > 0.72
    assert np.diff(model.shape("first")["effect"]).min() >= 0


def test_a_constraint_that_cannot_hold_is_warned_of():
    with pytest.warns(hf.DataWarning, match="'town' was not read as numbers"):
        regressor(monotone={"town": 1}).fit(X[["town"]], Y)


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (regressor(loss="huber"), "loss must be"),
        (regressor(loss="tweedie", power=3), "power"),
        (regressor(solver="noisy_sgd"), "cannot fit an additive"),
        (regressor(monotone=[1]), "must be a dict"),
        (regressor(monotone={"height": 1}), "no input column"),
        (regressor(monotone={"age": 2}), "1 or -1"),
        (regressor(monotone={"town": 1}, schema=hf.Schema({"town": hf.Categorical()})), "categ"),
        (hf.AdditiveClassifier(monotone={"age": 1}, classes=[0, 1, 2]), "two classes"),
    ],
)
def test_a_wrong_argument_is_refused_before_the_charge(model, message, tmp_path):
    ledger = hf.Ledger(tmp_path / "ledger.db", epsilon=2, delta=1e-5)
    with pytest.raises(hf.InputError, match=message):
        model.set_params(ledger=ledger).fit(X, Y)
    assert not ledger.entries()


def test_a_tail_of_many_thin_intervals_keeps_its_shape():
    rng = np.random.default_rng(0)
    x = (rng.random(20_000) < 0.06) * rng.uniform(100, 200, 20_000)
    y = np.where(x > 150, 1.0, -1.0) * (x > 0) + 0.3 * rng.normal(size=len(x))
    low, high = regressor().fit(x[:, np.newaxis], y).predict([[120], [180]])
    assert high - low > 1.2
