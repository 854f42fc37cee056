import pickle
import re
import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
import statsmodels.api as sm
import statsmodels.formula.api as smf

import hushfit as hf
from hushfit._inference.sandwich import Estimate
from hushfit.audit import replay

BENCHMARK = runpy.run_path(str(Path(__file__).parents[2] / "benchmarks" / "interval_coverage.py"))
MODELS = ["linear", "logistic", "poisson"]


def skewed(model, rows=6000):
    rng = np.random.default_rng(1)
    X = BENCHMARK["features"]("skewed", rows, rng)
    return X, BENCHMARK["target"](model, "skewed errors", X, rng)


@pytest.mark.parametrize("model", MODELS)
def test_intervals_cover(model):
    coverage, _ = BENCHMARK["simulate"](model, "skewed errors", 0.5, 20, seed=5)
    assert coverage.mean() >= 0.9


@pytest.mark.long
@pytest.mark.parametrize("epsilon", [0.5, 1, 4])
@pytest.mark.parametrize("model", MODELS)
def test_intervals_cover_in_500_simulations(model, epsilon):
    coverage, width = BENCHMARK["simulate"](model, "skewed errors", epsilon, 500)
    assert coverage.mean() >= 0.93
    # The allowance for a hidden tail widens the lognormal column's interval, and the intercept's.
    assert epsilon < 4 or (width <= [2.5, 1.8, 1.8, 3.6, 1.8, 1.8]).all(), width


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
    with pytest.warns(hf.DataWarning, match=r"1\d\.\d% .* 'x0' are beyond .* left out"):
        model.fit(X, X[:, 0] + rng.normal(size=8000))
    assert model.coef_ == pytest.approx(1, abs=0.08)
    printed = model.summary().title.split("about ")[1].split()[0].replace(",", "")
    assert int(printed) == pytest.approx((X <= 3).sum(), rel=0.02)
    assert len(model.warnings_) == 1


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        (hf.Schema({"ward": hf.Categorical(["a", "b"])}), "'ward' hold none of its levels"),
        (hf.Schema({}, hf.Numeric(0, 4)), "'cost' are beyond .* clamped"),
        (hf.Schema({"age": hf.Numeric(missing=False)}), "'age' are empty"),
    ],
)
def test_other_rows_that_are_left_out_or_altered_are_reported(visits, schema, words):
    X = visits[["age", "ward"]].assign(age=visits.age.where(visits.id % 40 > 0))
    with pytest.warns(hf.DataWarning) as caught:
        hf.LinearRegression(epsilon=8, intervals=True, schema=schema, random_state=0).fit(
            X, visits.cost
        )
    assert any(re.search(words, str(warning.message)) for warning in caught)


def misspecified(model, rows=6000):
    """The square of a skewed column, in a mean model that is wrong where leverage is high."""
    rng = np.random.default_rng(2)
    x, z = rng.lognormal(0, 0.6, rows), rng.normal(size=rows)
    margins = np.sin(x) + 0.3 * z
    y = {
        "linear": margins + rng.normal(size=rows) * x,
        "logistic": rng.logistic(size=rows) < margins,
        "poisson": rng.poisson(np.exp(margins) * rng.gamma(2, 0.5, rows)),
    }[model].astype(float)
    X = np.column_stack([x, x**2, z])
    return X, y, sm.GLM(y, sm.add_constant(X), BENCHMARK["FAMILIES"][model]()).fit(cov_type="HC0")


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("model", MODELS)
def test_a_wrong_mean_model_still_gives_the_coefficients_of_statsmodels(model):
    X, y, theirs = misspecified(model)
    ours = BENCHMARK["estimator"](model, epsilon=1e6, random_state=0).fit(X, y).summary()
    assert np.abs((ours.params - theirs.params) / theirs.bse).max() < 0.05
    assert ours.bse == pytest.approx(theirs.bse, rel=0.05)


@pytest.mark.parametrize("epsilon", [1, 4])
def test_a_square_that_rests_on_a_few_rows_is_covered(epsilon):
    """The truth is a logarithm, which a parabola fits worst in the last rows of the tail."""
    rng = np.random.default_rng(0)
    x, z = rng.lognormal(0, 0.6, 10_000), rng.normal(size=10_000)
    X, y = np.column_stack([x, x**2, z]), np.log(x) + z + 0.1 * rng.normal(size=10_000)
    truth = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC0")
    for seed in range(4):
        model = hf.LinearRegression(epsilon=epsilon, intervals=True, random_state=seed)
        ours = model.fit(X, y).summary()
        assert abs(ours.params[2] - truth.params[2]) < 2 * ours.bse[2] < 20 * truth.bse[2]


def test_a_tail_that_ends_in_three_hidden_rows_is_allowed_for():
    rng = np.random.default_rng(0)
    x, z = rng.lognormal(0, 0.4, 5000), rng.normal(size=5000)
    x[:3] = 5.0
    X, y = np.column_stack([x, x**2, z]), np.log(x) + 0.1 * z + 0.05 * rng.normal(size=5000)
    truth = sm.OLS(y, sm.add_constant(X)).fit(cov_type="HC0")
    for seed in range(4):
        ours = hf.LinearRegression(epsilon=4, intervals=True, random_state=seed).fit(X, y).summary()
        assert abs(ours.params[2] - truth.params[2]) < 2 * ours.bse[2] < 20 * truth.bse[2]


def test_a_strong_effect_that_fits_its_tail_gets_no_allowance():
    rng = np.random.default_rng(0)
    x = rng.lognormal(0, 0.5, 8000)
    y = 30 * x + rng.normal(size=8000)
    models = (hf.LinearRegression(epsilon=4, intervals=True, random_state=s) for s in range(5))
    errors = [model.fit(x[:, np.newaxis], y).summary().bse[1] for model in models]
    assert np.median(errors) < 2 * sm.OLS(y, sm.add_constant(x)).fit(cov_type="HC0").bse[1]


def test_a_false_alarm_of_the_bias_check_widens_an_interval_only_a_little():
    def error(deviations):
        one, none = np.ones((1, 1)), np.zeros((0, 1))
        bias = np.array([4.0 * deviations])
        estimate = Estimate(np.zeros(1), one, one, bias, 4 * one, none, one, np.zeros(1, bool))
        return estimate.uncertainty(one).errors[0]

    assert error(3.9) == error(0) < error(4.1) < 3 * error(0)
    assert error(50) == pytest.approx(200, rel=0.01)


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
def test_a_column_that_is_nearly_always_zero_does_not_diverge():
    rng = np.random.default_rng(0)
    z, days = rng.normal(size=15_000), rng.integers(1, 30, 15_000) * (np.arange(15_000) < 80)
    X, y = np.column_stack([z, days, days**2]), z + 0.1 * days + rng.normal(size=15_000)
    schema = hf.Schema({1: hf.Numeric(mean=0, spread=1), 2: hf.Numeric(mean=0, spread=25)})
    for seed in range(3):
        model = hf.LinearRegression(epsilon=4, intervals=True, schema=schema, random_state=seed)
        ours = model.fit(X, y).summary()
        assert np.abs(ours.params).max() < 1000
        assert ours.bse[2] == np.inf or ours.bse[2] < 20


def test_weights_that_depend_on_the_target_are_honoured():
    """A few rows without an event stand for 200 each, so the unweighted fit is far off."""
    rng = np.random.default_rng(0)
    X = np.column_stack([rng.normal(size=20_000), rng.random(20_000) < 0.5])
    y = (rng.logistic(size=20_000) < X[:, 0] - 2) * 1
    weights = np.where((y == 0) & (X[:, 1] == 0) & (rng.random(20_000) < 0.03), 200.0, 1.0)
    family = sm.families.Binomial()
    truth = sm.GLM(y, sm.add_constant(X), family, var_weights=weights).fit(cov_type="HC0")
    for seed in range(3):
        model = BENCHMARK["estimator"]("logistic", epsilon=4, random_state=seed)
        ours = model.fit(X, y, weights).summary()
        assert abs(ours.params[2] - truth.params[2]) < 2.5 * ours.bse[2] < 12.5 * truth.bse[2]


def test_far_values_are_not_clamped():
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, 6000))
    x[:100], noise[100:200] = 999, 9999
    model = hf.LinearRegression(epsilon=1e6, intervals=True, random_state=0)
    with pytest.warns(hf.DataWarning, match="far above"):
        ours = model.fit(x[:, np.newaxis], x + noise).summary()
    theirs = sm.OLS(x + noise, sm.add_constant(x)).fit(cov_type="HC0")
    assert np.abs((ours.params - theirs.params) / theirs.bse).max() < 0.1


def test_a_poor_centre_and_spread_change_nothing():
    X, y, theirs = misspecified("linear")
    schema = hf.Schema({0: hf.Numeric(mean=40, spread=0.5), 2: hf.Numeric(mean=0, spread=300)})
    model = hf.LinearRegression(epsilon=50, intervals=True, schema=schema, random_state=0)
    ours = model.fit(X, y).summary()
    assert np.abs((ours.params - theirs.params) / ours.bse).max() < 3
    assert (ours.bse < 3 * theirs.bse).all()


def degenerate(kind):
    """A model, a table in which only `z` is determined, and a coefficient that is not."""
    rng = np.random.default_rng(0)
    z, x = rng.normal(size=(2, 5000))
    level = rng.choice(["a", "b", "c"], 5000, p=[0.6, 0.3, 0.1])
    label, count = (rng.logistic(size=5000) < z - 1) * (level != "c"), rng.poisson(np.exp(z / 2))
    size = pd.Series(level).map({"a": 3.3, "b": 1.7, "c": 8.1})
    return {
        "copy": ("linear", {"x": x, "copy": 3 * x + 1}, z + x, "copy"),
        "near copy": ("linear", {"x": x, "near": x + 1e-7 * count}, z + count, "near"),
        "level and number": ("linear", {"g": level, "size": size}, z + x, "g=b"),
        "level without events": ("logistic", {"g": level}, label, "g=c"),
        "flag without events": ("logistic", {"flag": (level == "c") * 1.0}, label, "flag"),
        "level without counts": ("poisson", {"g": level}, count * (level != "c"), "g=c"),
        "separating number": ("logistic", {"x": x}, x > 0, "x"),
    }[kind], z


@pytest.mark.parametrize("epsilon", [4, 1e6])
@pytest.mark.parametrize(
    "kind",
    [
        "copy",
        "near copy",
        "level and number",
        "level without events",
        "flag without events",
        "level without counts",
        "separating number",
    ],
)
def test_collinearity_and_separation_are_undetermined(kind, epsilon):
    (model, columns, y, name), z = degenerate(kind)
    model = BENCHMARK["estimator"](model, epsilon=epsilon, random_state=0)
    with pytest.warns(hf.DataWarning, match=f"undetermined .*'{name}'.*drop a column"):
        summary = model.fit(pd.DataFrame({"z": z, **columns}), y * 1).summary()
    assert summary.bse[summary.names.index(name)] == np.inf
    assert kind == "separating number" or summary.bse[1] < 0.1
    lines = str(summary).splitlines()
    assert [name, "undetermined"] in [line.split() for line in lines]
    assert any("raise epsilon" in line for line in lines)


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
def test_separation_is_undetermined_when_noise_adds_events():
    """Noise of three deviations can pass for events, so one fit in 200 or so is finite."""
    finite = 0
    for kind in ("separating number", "level without counts", "flag without events"):
        (model, columns, y, name), z = degenerate(kind)
        for seed in range(25, 45):
            estimator = BENCHMARK["estimator"](model, epsilon=0.5, random_state=seed)
            summary = estimator.fit(pd.DataFrame({"z": z, **columns}), y * 1).summary()
            finite += name in summary.names and summary.bse[summary.names.index(name)] < np.inf
    assert finite <= 1


def test_an_undetermined_pair_still_predicts():
    (_, columns, y, _), z = degenerate("copy")
    X = pd.DataFrame({"z": z, **columns})
    with pytest.warns(hf.DataWarning, match="undetermined"):
        model = hf.LinearRegression(intervals=True, random_state=0).fit(X, y + z[::-1])
    assert np.abs(model.coef_).max() < 3
    assert model.score(X, y) > 0.95


def test_a_level_with_three_events_has_the_error_of_statsmodels():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"z": rng.normal(size=6000), "g": np.where(np.arange(6000) < 600, "b", "a")})
    y = np.where(X.g == "b", np.arange(6000) < 3, rng.logistic(size=6000) < X.z - 2) * 1
    theirs = smf.logit("y ~ z + g", X.assign(y=y)).fit(cov_type="HC0", disp=False)
    ours = BENCHMARK["estimator"]("logistic", epsilon=1e6, random_state=0).fit(X, y).summary()
    assert ours.params[-1] == pytest.approx(theirs.params["g[T.b]"], abs=0.03)
    assert ours.bse[-1] == pytest.approx(theirs.bse["g[T.b]"], rel=0.05)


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


def test_the_file_and_the_report_keep_the_warning_and_show_no_estimate(run, visits):
    visits.assign(months=12 * visits.age).to_csv("twice.csv", index=False)
    run("fit twice.csv --target cost --drop id,ill --intervals --epsilon 4 --seed 0 --out m.json")
    assert run("report m.json --out m.html")[0] == 0
    page, model = Path("m.html").read_text(), hf.load("m.json")
    assert "undetermined at this budget" in page
    assert page.count("<circle") == np.isfinite(model.summary().bse[1:]).sum() == 4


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
