"""Whatever public facts can refuse is refused before the charge, on every route."""

import functools
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import scipy.sparse

import hushfit as hf
from hushfit import online, workspace
from hushfit._estimators.registry import ESTIMATORS
from hushfit._utils.limits import MAX_CLASSES, MAX_COLUMNS, MAX_SPARSE_COLUMNS
from hushfit.evaluation import evaluate, search

ROWS = 2000
FRAME = pd.DataFrame(np.random.default_rng(0).normal(size=(ROWS, 2)), columns=["a", "b"])
Y = (FRAME["a"] > 0).to_numpy() * 1
LABELS = list(range(MAX_CLASSES + 1))
IGNORED = hf.Schema({"a": hf.Ignore(), "b": hf.Ignore()})


def fitting(kind):
    def fit(X, y, sample_weight=None, groups=None, **options):
        return kind(**options).fit(X, y, sample_weight, groups)

    return fit


def streaming(kind):
    return lambda X, y, **options: kind(horizon=4, **options).partial_fit(X, y)


def searching(X, y, sample_weight=None, groups=None, **options):
    estimator = hf.LogisticRegression(**options)
    return search(estimator, {"C": [1.0]}, X, y, sample_weight=sample_weight, groups=groups)


@functools.cache
def fitted():
    return hf.LogisticRegression(classes=[0, 1], random_state=0).fit(FRAME, Y)


def asking(X, y, **options):
    return workspace.Workspace(X, {"a": [-1, 1], "b": [-1, 1]}, problems=3, **options)


ROUTES = {name: fitting(kind) for name, kind in ESTIMATORS.items()} | {
    "logistic intervals": fitting(functools.partial(hf.LogisticRegression, intervals=True)),
    "linear intervals": fitting(functools.partial(hf.LinearRegression, intervals=True)),
    "online logistic": streaming(online.OnlineLogisticRegression),
    "online linear": streaming(online.OnlineLinearRegression),
    "search": searching,
    "minimize": functools.partial(hf.minimize, "squared"),
    "evaluate": lambda X, y, epsilon=1, **more: evaluate(fitted(), X, y, epsilon=epsilon, **more),
    "workspace": asking,
}
ALL = set(ROUTES)
DECLARING = ALL - {"evaluate", "workspace"}
LINEAR = DECLARING - {"median"}
ONLINE = {"online logistic", "online linear"}
WEIGHING = DECLARING - ONLINE - {"minimize"}
CLASSIFIERS = {"logistic", "svm", "logistic intervals", "online logistic", "search"}

# The routes that take the arguments, the arguments, and words of the message.
REFUSALS = {
    "epsilon": (ALL, {"epsilon": -1}, "epsilon"),
    "tiny epsilon": (ALL, {"epsilon": 1e-12, "delta": 1e-30}, "epsilon"),
    "tiny pure epsilon": (ALL - CLASSIFIERS, {"epsilon": 1e-8, "delta": 0}, "epsilon"),
    "tiny score": ({"search"}, {"epsilon": 1e-6, "delta": 0, "classes": [0, 1]}, "epsilon"),
    "delta": (ALL, {"delta": 1}, "delta"),
    "neighbors": (ALL, {"neighbors": "swap"}, "neighbors"),
    "seed": (ALL, {"random_state": -1}, "random_state"),
    "one dimension": (ALL, {"X": np.zeros(ROWS)}, "two dimensions"),
    "wide": (ALL, {"X": np.zeros((1, MAX_COLUMNS + 1))}, "100,000"),
    "wide sparse": (ALL, {"X": scipy.sparse.csr_array((1, MAX_SPARSE_COLUMNS + 1))}, "1,048,576"),
    "short y": (ALL - {"median", "workspace"}, {"y": Y[1:]}, "inconsistent"),
    "absent column": (DECLARING, {"schema": hf.Schema({"c": hf.Numeric()})}, "lacks"),
    "remote bound": (
        DECLARING,
        {"schema": hf.Schema({"a": hf.Numeric(-1e99, spread=1)})},
        "spread",
    ),
    "close bounds": (DECLARING, {"schema": hf.Schema({"a": hf.Numeric(0, 1e-320)})}, "too close"),
    "no column": (LINEAR, {"schema": IGNORED, "fit_intercept": False}, "no column|no plain"),
    "ignored target": (LINEAR - CLASSIFIERS, {"schema": hf.Schema(target=hf.Ignore())}, "Ignore"),
    "pure levels": (DECLARING, {"X": FRAME.astype({"a": "category"}), "delta": 0}, "'a'"),
    "pure classes": (CLASSIFIERS, {"delta": 0}, "classes"),
    "one class": (CLASSIFIERS, {"classes": [0]}, "from 2"),
    "many classes": (CLASSIFIERS, {"classes": LABELS}, "1,000"),
    "many levels": (CLASSIFIERS, {"schema": hf.Schema(target=hf.Categorical(LABELS))}, "1,000"),
    "solver": (DECLARING - ONLINE, {"solver": "pnsgd"}, "solver .pnsgd. needs"),
    "short groups": (WEIGHING | {"evaluate"}, {"groups": Y[1:]}, "each row"),
    "huge cap": (WEIGHING, {"sample_weight": Y, "max_weight": 1e308}, "max_weight"),
    "tiny cap": (WEIGHING, {"sample_weight": Y, "max_weight": 1e-320}, "max_weight"),
    "class weight": (CLASSIFIERS - ONLINE, {"class_weight": {0: 1e308}}, "class_weight"),
    "threshold": ({"huber"}, {"threshold": 1e-320}, "threshold"),
    "metric": ({"evaluate"}, {"metrics": "lift"}, "no metric"),
    "three classes": ({"logistic intervals"}, {"classes": [0, 1, 2]}, "two classes"),
}


@pytest.fixture
def ledger(tmp_path):
    return hf.Ledger(tmp_path / "budget.db", epsilon=100, delta=1e-4)


def call(route, ledger, **changes):
    return ROUTES[route](**{"X": FRAME, "y": Y, "ledger": ledger, "random_state": 0} | changes)


@pytest.mark.filterwarnings("ignore::hushfit.workspace.CompositionWarning")
@pytest.mark.parametrize("refusal", REFUSALS)
def test_a_refusal_leaves_the_ledger_empty(refusal, ledger):
    routes, changes, words = REFUSALS[refusal]
    for route in sorted(routes):
        with pytest.raises(hf.InputError, match=words):
            call(route, ledger, **changes)
        assert not ledger.entries(), route


@pytest.mark.parametrize("model", ["", "--model logistic", "--intervals", "--model ridge"])
@pytest.mark.parametrize(
    ("schema", "flags"),
    [
        (f'[target]\ntype = "categorical"\nlevels = {LABELS}', ""),
        ('[target]\ntype = "categorical"\nlevels = [1]', ""),
        ('[columns.age]\ntype = "numeric"\nlower = -1e99\nspread = 1', ""),
        ('[columns.age]\ntype = "ignore"', "--drop town,cost,outcome --set fit_intercept=false"),
        ("rows = 3000", "--epsilon 1e-12 --delta 1e-30"),
        ("rows = 3000", "--weight cost --max-weight 1e308"),
    ],
    ids=["many classes", "one class", "remote bound", "no column", "tiny epsilon", "huge cap"],
)
def test_the_command_refuses_with_or_without_a_model(hushfit, folder, ledger, model, schema, flags):
    Path("s.toml").write_text(schema)
    line = "fit data.csv --target visits --epsilon 1 --out m.json --ledger budget.db"
    outcome = hushfit(f"{line} --schema s.toml {model} {flags}")
    assert (outcome.status, outcome.err[:6]) == (1, "error:")
    assert not ledger.entries()


def test_a_formula_refuses_a_flag_that_it_would_ignore(hushfit, folder, ledger):
    line = "fit data.csv --formula cost~age --epsilon 1 --out m.json --ledger budget.db"
    assert "--monotone does not go with" in hushfit(f"{line} --monotone age=1").err
    assert not ledger.entries()


def test_the_command_refuses_an_ignored_target(hushfit, folder, ledger):
    Path("s.toml").write_text('[target]\ntype = "ignore"')
    line = "fit data.csv --target cost --epsilon 1 --out m.json --ledger budget.db --schema s.toml"
    assert "Ignore" in hushfit(line).err
    assert not ledger.entries()


@pytest.mark.parametrize(
    "flags", ["--metrics lift", "--epsilon 1e-12 --delta 0", "--target c", "--person c"]
)
def test_the_evaluate_command_refuses_first(hushfit, folder, ledger, flags):
    fitted().save("m.json")
    FRAME.assign(y=Y).to_csv("t.csv", index=False)
    assert hushfit(f"evaluate m.json t.csv --epsilon 1 --ledger budget.db {flags}").status == 1
    assert not ledger.entries()


@pytest.mark.long
@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
def test_a_sparse_matrix_wider_than_any_dense_table_is_fitted(ledger, tmp_path):
    X = scipy.sparse.csr_array((np.ones(ROWS), (range(ROWS), Y)), shape=(ROWS, MAX_COLUMNS + 1))
    call("logistic", ledger, X=X, classes=[0, 1]).save(tmp_path / "m.json")
    assert hf.load(tmp_path / "m.json").coef_.shape == (1, MAX_COLUMNS + 1)


def test_a_schema_can_describe_a_sparse_matrix_wider_than_any_dense_table():
    columns = dict.fromkeys(map(str, range(MAX_COLUMNS + 1)), hf.Ignore())
    assert len(hf.Schema(columns).columns) == MAX_COLUMNS + 1


def test_minimize_refuses_a_vanishing_threshold(ledger):
    with pytest.raises(hf.InputError, match="threshold"):
        hf.minimize(hf.losses.Huber(1e-320), FRAME, Y, ledger=ledger)
    assert not ledger.entries()
    assert np.isfinite(hf.minimize(hf.losses.Huber(1e-90), FRAME, Y, random_state=0).weights).all()


def test_the_widest_bounds_of_a_target_give_a_model(ledger):
    schema = hf.Schema(target=hf.Numeric(-1e301, 1e301))
    model = call("linear", ledger, y=2 * FRAME["a"], schema=schema, epsilon=10)
    assert model.coef_ == pytest.approx([2, 0], abs=0.2)


@pytest.mark.parametrize("route", ["ridge", "lasso", "huber", "quantile", "poisson"])
def test_the_largest_penalty_gives_a_flat_model(route, ledger):
    assert call(route, ledger, alpha=1e308).coef_ == pytest.approx([0, 0], abs=1e-6)


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
@pytest.mark.parametrize("route", ["linear", "linear intervals", "online linear", "minimize"])
@pytest.mark.parametrize("spread", [1e-160, 1e200])
def test_a_spread_that_is_far_from_the_rows_gives_a_model(route, spread, ledger):
    schema = hf.Schema({"b": hf.Numeric(spread=spread)})
    found = call(route, ledger, y=FRAME["a"] + FRAME["b"], schema=schema, epsilon=10)
    assert (found.weights if route == "minimize" else found.coef_).min() > 0


@pytest.mark.parametrize(
    "fit",
    [
        *map(ROUTES.get, ["linear", "linear intervals", "online linear"]),
        fitting(hf.AdditiveRegressor),
    ],
)
def test_a_column_of_ambiguous_dates_is_left_out(fit):
    X = FRAME.assign(b=[f"01/{1 + row % 12:02}/2024" for row in range(ROWS)])
    with pytest.warns(hf.DataWarning, match="left out: column 'b' holds dates"):
        model = fit(X, X["a"], epsilon=10, random_state=0)
    assert np.corrcoef(model.predict(X), X["a"])[0, 1] > 0.9


def test_an_error_after_the_charge_says_so(ledger):
    with pytest.raises(hf.InputError, match=r"no label .* the ledger was charged"):
        call("logistic", ledger, y=[f"person {row}" for row in range(ROWS)])
    assert len(ledger.entries()) == 1


def test_a_name_that_utf8_cannot_hold_is_saved(ledger, tmp_path):
    X = FRAME.set_axis(pd.Index(["a\ud800", "b"], dtype=object), axis=1)
    call("linear", ledger, X=X).save(tmp_path / "m.json")
    assert hf.load(tmp_path / "m.json").feature_names_in_.tolist() == ["a\ud800", "b"]


@pytest.mark.parametrize(
    "route",
    ["ridge", "median", "linear intervals", "online linear", "search", "minimize", "workspace"],
)
def test_a_warning_that_is_an_error_carries_the_result(route, ledger):
    holed = FRAME.assign(b=FRAME["b"].where(FRAME.index % 25 == 0))
    with warnings.catch_warnings(), np.errstate(under="raise"):
        warnings.simplefilter("ignore")
        warnings.simplefilter("error", hf.DataWarning)
        with pytest.raises(hf.DataWarning, match="'b'") as caught:
            call(route, ledger, X=holed, epsilon=50)
    result = caught.value.result
    assert (getattr(result, "receipt_", None) or result.receipt).epsilon == 50
    assert len(ledger.entries()) == 1
