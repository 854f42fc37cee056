import pickle
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
import statsmodels.formula.api as smf

import hushfit as hf
from hushfit.audit import replay

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py"))
MODELS = ["linear", "logistic", "poisson"]


def skewed(model, rows=6000):
    rng = np.random.default_rng(1)
    X = BENCHMARK["features"]("skewed", rows, rng)
    return X, BENCHMARK["target"](model, "skewed errors", X, rng)


@pytest.mark.parametrize("model", MODELS)
def test_intervals_cover(model):
    coverage, _ = BENCHMARK["simulate"](model, "skewed errors", 0.5, 40, seed=5)
    assert coverage.mean() >= 0.9


@pytest.mark.long
@pytest.mark.parametrize("epsilon", [0.5, 1, 4])
@pytest.mark.parametrize("model", MODELS)
def test_intervals_cover_in_500_simulations(model, epsilon):
    coverage, width = BENCHMARK["simulate"](model, "skewed errors", epsilon, 500)
    assert coverage.mean() >= 0.93
    assert epsilon < 4 or width.max() <= 1.5


@pytest.mark.parametrize("model", MODELS)
def test_with_no_noise_it_is_statsmodels(model):
    rng = np.random.default_rng(0)
    X = BENCHMARK["features"]("normal", 6000, rng) * [1, 1e3, 1e-3, 1, 1] + [0, 0, 0, 100, 0]
    y = BENCHMARK["target"](model, "skewed errors", (X - X.mean(0)) / X.std(0), rng)
    ours = BENCHMARK["estimator"](model, epsilon=1e5, random_state=0).fit(X, y).summary(0.1)
    theirs = sm.GLM(y, sm.add_constant(X), BENCHMARK["FAMILIES"][model]()).fit(cov_type="HC0")
    assert np.abs((ours.conf_int() - theirs.conf_int(0.1)).T / theirs.bse).max() < 0.2
    assert ours.pvalues == pytest.approx(theirs.pvalues, abs=0.1)
    scale = np.outer(theirs.bse, theirs.bse)
    assert ours.cov_params() / scale == pytest.approx(theirs.cov_params() / scale, abs=0.06)


@pytest.mark.parametrize("intercept", [True, False])
def test_levels_are_contrasts_and_weights_are_a_surveys(visits, intercept):
    model = hf.LinearRegression(
        epsilon=1e5, intervals=True, max_weight=8, fit_intercept=intercept, random_state=0
    )
    ours = model.fit(visits[["ward", "age"]], visits.cost, visits.weight).summary()
    formula = "cost ~ ward + age" + ("" if intercept else " - 1")
    theirs = smf.wls(formula, visits, weights=visits.weight).fit(cov_type="HC0")
    free = ours.bse > 0
    assert [name for name, f in zip(ours.names, free, strict=True) if not f] == [
        "ward=a"
    ] * intercept
    assert np.abs((ours.params[free] - theirs.params) / theirs.bse).max() < 0.1
    assert ours.bse[free] == pytest.approx(theirs.bse, rel=0.03)


def test_copies_of_a_persons_row_do_not_narrow_the_intervals(visits):
    def errors(frame, groups):
        model = hf.LinearRegression(epsilon=1e4, intervals=True, random_state=0)
        return model.fit(frame[["age"]], frame.cost, groups=groups).summary().bse

    once = visits.drop_duplicates("id")
    copies = pd.concat([once] * 4)
    assert errors(copies, copies.id) == pytest.approx(errors(once, None), rel=0.03)


def test_rows_beyond_declared_bounds_do_not_bias_the_slope():
    rng = np.random.default_rng(0)
    X = rng.lognormal(size=(8000, 1))
    schema = hf.Schema({0: hf.Numeric(0, 3)})
    model = hf.LinearRegression(epsilon=4, intervals=True, schema=schema, random_state=0)
    assert model.fit(X, X[:, 0] + rng.normal(size=8000)).coef_ == pytest.approx(1, abs=0.08)


def test_a_duplicated_column_is_undetermined():
    rng = np.random.default_rng(0)
    X = rng.normal(size=(8000, 2))[:, [0, 0, 1]]
    model = hf.LinearRegression(epsilon=4, intervals=True, random_state=0)
    summary = model.fit(X, X.sum(axis=1) + rng.normal(size=8000)).summary()
    assert (summary.bse[1:3] > 0.5).all()
    assert summary.bse[3] < 0.02


@pytest.mark.parametrize("options", [{}, {"delta": 0}, {"neighbors": "replace"}])
@pytest.mark.parametrize("model", MODELS)
def test_replay(model, options):
    X, y = skewed(model)
    other = X.copy(), y.copy()
    other[0][0], other[1][0] = [2.5, 4, 15, 6, 1], 1 if model == "logistic" else 10**9
    table = (X, y) if options.get("neighbors") else (X[1:], y[1:])
    estimator = BENCHMARK["estimator"](model, epsilon=2, random_state=3, **options)
    assert replay(lambda t: estimator.fit(*t), table, other).faults == ()


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
@pytest.mark.filterwarnings("error::RuntimeWarning")
@pytest.mark.parametrize("declared", [False, True])
@pytest.mark.parametrize("rows", [0, 1, 30, 400])
@pytest.mark.parametrize("model", MODELS)
def test_any_table_gives_a_model_that_can_be_saved(model, rows, declared, tmp_path):
    X, y = skewed(model, rows)
    X[:4, 0] = [-1e308, np.inf, np.nan, 1e-320][:rows]
    schema = hf.Schema(dict.fromkeys(range(5), hf.Numeric(-5, 5))) if declared else None
    for epsilon in (0.01, 1, 1e6):
        estimator = BENCHMARK["estimator"](model, epsilon=epsilon, schema=schema, random_state=0)
        estimator.fit(X, y).save(tmp_path / "m.json")
        assert np.isfinite(hf.load(tmp_path / "m.json").summary().params).all()


def test_the_summary_survives_the_file_and_a_pickle(run):
    status, out, _ = run(
        "fit visits.csv --target ill --drop id,cost --intervals --epsilon 4 --out m.json"
    )
    model = hf.load("m.json")
    text = str(model.summary())
    assert status == 0
    assert f"{model.summary().conf_int()[1, 0]:.4g}" in out
    assert str(pickle.loads(pickle.dumps(model)).summary()) == text
    assert "reference" in text


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"C": 0.1}, "penalty"),
        ({"solver": "noisy_gd"}, "solver"),
        ({"classes": [0, 1, 2]}, "two classes"),
        ({"schema": hf.Schema({0: hf.Categorical(range(500))})}, "at most"),
        ({}, "dense"),
    ],
)
def test_what_has_no_intervals_is_refused_before_the_charge(tmp_path, options, words):
    X, y = skewed("logistic", 50)
    ledger = hf.Ledger(tmp_path / "budget.db", 5, 1e-5)
    with pytest.raises(hf.InputError, match=words):
        hf.LogisticRegression(intervals=True, ledger=ledger, **options).fit(
            X if options else scipy.sparse.csr_array(X), y
        )
    assert ledger.entries() == []


def test_three_learned_classes_still_give_a_model(visits):
    model = hf.LogisticRegression(intervals=True, random_state=0)
    with pytest.warns(hf.DataWarning, match="two classes"):
        model.fit(visits[["age"]], visits.ward)
    with pytest.raises(hf.InputError, match="intervals=True"):
        model.summary()
