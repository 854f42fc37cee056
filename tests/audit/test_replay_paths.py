"""Replay fits with enough signal to reach the releases that small tables never make."""

import numpy as np
import pandas as pd
import pytest
import scipy.sparse
from audit.neighbours import RELATIONS, assert_replays

import hushfit as hf
from hushfit.audit import replay

ROWS = 3000


def neighbours(relation, columns, density=1.0, classes=None):
    """The last row is the one that differs."""
    rng = np.random.default_rng(0)
    X = rng.normal(size=(ROWS, columns)) * (rng.random((ROWS, columns)) < density)
    y = X[:, :3].sum(axis=1) + rng.exponential(size=ROWS)
    y = np.abs(y) if classes is None else np.digitize(y, [0.5, 1.5][: classes - 1])
    X[-1], y[-1] = 1e9, 1e9 if classes is None else 0
    if relation == "add_remove":
        return (X, y), (X[:-1], y[:-1])
    return (X, y), (np.vstack([X[:-1], -X[-1]]), np.append(y[:-1], 0))


def purposes(estimator, tables, features=np.asarray):
    report = assert_replays(lambda table: estimator.fit(features(table[0]), table[1]), tables, 64)
    assert report.error is None
    assert report.largest_ratio > 0.9
    return {line.purpose for line in estimator.receipt_.releases}


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("delta", [1e-6, 0])
def test_curvature_and_calibration(relation, delta):
    estimator = hf.LinearRegression(epsilon=3, delta=delta, neighbors=relation, random_state=0)
    found = purposes(estimator, neighbours(relation, 3))
    assert {"residual histogram", "mean curvature", "gradient", "bias correction"} <= found
    assert "check of the fit" in found
    assert "Hessian" in found or delta == 0


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize(
    ("kind", "classes"),
    [
        (hf.LogisticRegression, 2),
        (hf.LogisticRegression, 3),
        (hf.PoissonRegressor, None),
        (hf.GammaRegressor, None),
    ],
)
def test_the_curvature_of_other_losses(kind, classes, relation):
    estimator = kind(epsilon=10, neighbors=relation, random_state=0)
    assert "Hessian" in purposes(estimator, neighbours(relation, 3, classes=classes))


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize("columns", [20, 300])
def test_sparse_matrices(relation, columns):
    estimator = hf.Lasso(epsilon=10, neighbors=relation, random_state=0)
    found = purposes(estimator, neighbours(relation, columns, 0.1), scipy.sparse.csr_array)
    assert {"mean absolute features", "feature means"} <= found
    assert ("Hessian" in found) == (columns == 20)


@pytest.mark.parametrize("relation", RELATIONS)
def test_more_levels_than_a_curvature_is_kept_for(relation):
    def with_levels(X):
        return pd.DataFrame({"size": X[:, 0], "code": np.rint(X[:, 1] * 300)})

    schema = hf.Schema({"code": hf.Categorical(tuple(range(-600, 600)))})
    estimator = hf.LogisticRegression(epsilon=10, neighbors=relation, schema=schema, random_state=0)
    assert "Hessian" not in purposes(estimator, neighbours(relation, 3, classes=2), with_levels)
    assert estimator.coef_.size > 1200


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize(
    ("kind", "classes"),
    [(hf.LinearRegression, None), (hf.LogisticRegression, 2), (hf.PoissonRegressor, None)],
)
def test_intervals(kind, classes, relation):
    estimator = kind(epsilon=10, neighbors=relation, intervals=True, random_state=0)
    purposes(estimator, neighbours(relation, 3, classes=classes))
    assert estimator.summary() is not None


@pytest.mark.parametrize("relation", RELATIONS)
@pytest.mark.parametrize(("kind", "classes"), [(hf.Ridge, None), (hf.LogisticRegression, 2)])
def test_evaluation(kind, classes, relation):
    tables = neighbours(relation, 3, classes=classes)
    model = kind(epsilon=10, neighbors=relation, random_state=0).fit(*tables[0])
    report = assert_replays(
        lambda table: hf.evaluation.evaluate(model, *table, epsilon=3, random_state=1), tables, 64
    )
    assert report.releases > 0


def test_tables_that_are_not_neighbours_fail():
    (X, y), _ = neighbours("add_remove", 3)
    found = replay(lambda table: hf.Ridge(random_state=0).fit(*table), (X, y), (X[2:], y[2:]))
    assert not found.passed
    assert found.largest_ratio > 1.9


@pytest.mark.parametrize(
    ("fit", "complaint"),
    [(hf.Ridge(), "a function of one table"), (len, "no hushfit release")],
)
def test_a_replay_of_nothing_is_refused(fit, complaint):
    with pytest.raises(hf.InputError, match=complaint):
        replay(fit, [1], [2])
