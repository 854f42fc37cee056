"""Each estimator is a scikit-learn estimator, on every kind of table."""

import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse
from estimators.raw_tables import (
    ALL,
    CLASSIFIERS,
    FRAME,
    PREDICTORS,
    STANDARD,
    TARGETS,
    X,
    released,
    table_for,
    target_for,
)
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.exceptions import NotFittedError
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.utils.estimator_checks import check_estimator

import hushfit as hf

MANUAL = Path(__file__).parents[2] / "docs" / "guide/estimators.md"
FORCED_BY_PRIVACY = set(re.findall(r"`(check_\w+)`", MANUAL.read_text())) - {"check_estimator"}


def fitted(kind, table=None, **options):
    model = kind(**{"random_state": 0, **options})
    return model.fit(table_for(kind) if table is None else table, target_for(kind))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize(
    "kind",
    [
        kind
        if kind in (hf.LogisticRegression, hf.Ridge)
        else pytest.param(kind, marks=pytest.mark.long)
        for kind in ALL
    ],
)
def test_scikit_learns_checks_pass_but_for_those_in_the_manual(kind):
    # The checks fit on a few dozen rows, which a usual epsilon would drown.
    results = check_estimator(kind(epsilon=1e4, random_state=0), on_fail=None)
    failed = {r["check_name"]: r["exception"] for r in results if r["status"] == "failed"}
    assert len(results) > 35
    assert {name: failed[name] for name in failed.keys() - FORCED_BY_PRIVACY} == {}


@pytest.mark.parametrize("kind", ALL)
def test_every_container_gives_the_same_model(kind):
    frame = table_for(kind)
    expected = fitted(kind)
    for table in (pl.from_pandas(frame), pa.Table.from_pandas(frame)):
        model = fitted(kind, table)
        assert list(model.feature_names_in_) == list(frame.columns)
        np.testing.assert_array_equal(released(model), released(expected))
    from_array = fitted(kind, X)
    assert (from_array.n_features_in_, hasattr(from_array, "feature_names_in_")) == (4, False)
    np.testing.assert_array_equal(released(from_array), released(fitted(kind, frame.iloc[:, :4])))


@pytest.mark.parametrize("store", [scipy.sparse.csr_array, scipy.sparse.csc_matrix])
@pytest.mark.parametrize("kind", ALL)
def test_a_sparse_matrix_gives_the_dense_result(kind, store):
    matrix = np.where(STANDARD > -0.5, STANDARD + 0.5, 0)
    dense, sparse = (released(fitted(kind, m, epsilon=1e6)) for m in (matrix, store(matrix)))
    np.testing.assert_allclose(sparse, dense, atol=0.03 * abs(dense[:4]).max())


@pytest.mark.parametrize("kind", ALL)
def test_clones_pickles_and_files_are_the_same_model(kind, tmp_path):
    model, table = fitted(kind), table_for(kind)
    model.save(tmp_path / "model.json")
    refitted = clone(model).fit(table, target_for(kind))
    for twin in (refitted, pickle.loads(pickle.dumps(model)), hf.load(tmp_path / "model.json")):
        assert type(twin) is kind
        assert (twin.receipt_, twin.schema_) == (model.receipt_, model.schema_)
        np.testing.assert_array_equal(released(twin), released(model))
        if kind in PREDICTORS:
            np.testing.assert_array_equal(twin.predict(table), model.predict(table))


@pytest.mark.parametrize("kind", PREDICTORS)
def test_in_a_pipeline(kind):
    logs = FunctionTransformer(np.arcsinh, feature_names_out="one-to-one")
    columns = make_column_transformer(
        (logs, ["noise"]), remainder="passthrough", verbose_feature_names_out=False
    )
    pipeline = make_pipeline(columns.set_output(transform="pandas"), kind(random_state=0))
    y = target_for(kind)
    assert pipeline.fit(FRAME, y).score(FRAME, y) > fitted(kind).score(FRAME, y) - 0.05
    assert list(pipeline[-1].coef_names_[[0, -1]]) == ["noise", "town=west"]


def test_predictions_match_columns_by_name():
    model = fitted(hf.Ridge)
    shuffled = FRAME[FRAME.columns[::-1]].assign(extra="unused")
    for table in (shuffled, pl.from_pandas(shuffled), FRAME.to_numpy()):
        np.testing.assert_allclose(model.predict(table), model.predict(FRAME))
    assert model.predict(FRAME[:0]).shape == (0,)
    with pytest.raises(hf.InputError, match="income"):
        model.predict(FRAME.drop(columns="income"))
    with pytest.raises(hf.InputError, match="expecting 5 features"):
        model.predict(X)


@pytest.mark.parametrize("kind", CLASSIFIERS)
def test_outputs_follow_the_declared_order_of_classes(kind):
    y = pd.Series(np.array(["a", "b", "c"])[TARGETS["multiclass"]])
    model = kind(classes=["c", "a", "b"], random_state=0).fit(FRAME, y)
    assert list(model.classes_) == ["c", "a", "b"]
    assert np.mean(model.classes_[model.decision_function(FRAME).argmax(axis=1)] == y) > 0.65


def test_multinomial_coefficients_add_up_to_zero_over_the_classes():
    model = hf.LogisticRegression(random_state=0).fit(STANDARD, TARGETS["multiclass"])
    np.testing.assert_allclose(model.coef_.sum(axis=0), 0, atol=1e-12)
    np.testing.assert_allclose(np.exp(model.predict_log_proba(X)).sum(axis=1), 1)


@pytest.mark.parametrize("kind", ALL)
def test_an_unfitted_model_cannot_be_saved(kind, tmp_path):
    with pytest.raises(NotFittedError):
        kind().save(tmp_path / "model.json")


@pytest.mark.parametrize(
    ("kind", "name", "value"),
    [
        *((hf.Ridge, "epsilon", value) for value in (np.nan, 0, -1, np.inf, "1", None, True)),
        *((hf.Ridge, "delta", value) for value in (1, -1e-9, np.nan, None)),
        *((kind, "epsilon", 0) for kind in ALL),
        *((kind, "alpha", -1) for kind in ALL if "alpha" in kind().get_params()),
        *((kind, "C", 0) for kind in CLASSIFIERS),
        *((kind, "classes", value) for kind in CLASSIFIERS for value in ([1], [1, 1], "01")),
        (hf.Ridge, "neighbors", "swap"),
        (hf.Ridge, "solver", "lbfgs"),
        (hf.Ridge, "schema", {"age": (0, 1)}),
        (hf.Ridge, "random_state", -1),
        (hf.Ridge, "fit_intercept", "no"),
        (hf.Ridge, "ledger", "budget.db"),
        (hf.Lasso, "alpha", "best"),
        (hf.ElasticNet, "l1_ratio", 2),
        (hf.HuberRegressor, "threshold", 0),
        (hf.QuantileRegressor, "quantile", 1),
        (hf.LinearSVC, "loss", "squared_hinge"),
        (hf.LinearSVC, "penalty", None),
    ],
)
def test_a_bad_argument_is_refused_by_name_and_free_of_charge(kind, name, value, tmp_path):
    ledger = hf.Ledger(tmp_path / "ledger", epsilon=9, delta=1e-4)
    with pytest.raises(hf.InputError, match=name):
        fitted(kind, **{"ledger": ledger, name: value})
    assert not ledger.entries()


def test_a_large_delta_is_warned_of():
    with pytest.warns(hf.PrivacyWarning, match="delta=0.1"):
        fitted(hf.Ridge, delta=0.1)
