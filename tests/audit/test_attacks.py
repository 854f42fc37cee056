import re
import runpy
from pathlib import Path

import numpy as np
import pytest
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import SVC

import hushfit as hf
from hushfit import audit


def table(seed, rows=120, classes=None):
    rng = np.random.default_rng(seed)
    X = rng.normal(size=(rows, 6))
    y = X[:, 0] + rng.normal(size=rows)
    return X, y if classes is None else np.array(["a", "b", "c"])[
        np.digitize(y, [0, 1][: classes - 1])
    ]


def test_each_attack_of_the_example_succeeds_only_on_the_ordinary_fit(capsys):
    runpy.run_path(str(Path(__file__).parents[2] / "examples" / "attacks.py"), run_name="__main__")
    figures = re.findall(r"ordinary fit: (\S+) +private fit: (\S+)", capsys.readouterr().out)
    membership, median, vectors, error = (tuple(map(float, pair)) for pair in figures)
    assert membership[0] > 0.62
    assert membership[1] < 0.58
    assert median == (1, 0)
    assert vectors[0] >= 15
    assert vectors[1] == 0
    assert error[0] < 1e-6
    assert error[1] > 0.8


@pytest.mark.parametrize("classes", [None, 2, 3])
def test_membership_is_the_area_under_the_curve_of_the_loss(classes):
    members, others = table(0, 40, classes), table(1, 70, classes)
    model = (LogisticRegression() if classes else Ridge()).fit(*members)
    X, y = (np.concatenate(parts) for parts in zip(members, others, strict=True))
    if classes:
        fits = model.predict_proba(X)[y[:, None] == model.classes_]
    else:
        fits = -((model.predict(X) - y) ** 2)
    expected = roc_auc_score(np.arange(len(y)) < 40, fits)
    assert audit.membership_by_loss(model, members, others) == pytest.approx(expected)


def test_a_record_must_match_in_every_column():
    assert audit.records_equal_to([1, 2], [[1, 3], [1, 2], [2, 2]]).tolist() == [1]


def test_the_rows_found_are_the_free_support_vectors():
    X, y = table(0, classes=2)
    model = SVC(kernel="linear", tol=1e-8).fit(X, y)
    free = model.support_[np.abs(model.dual_coef_[0]) < 1 - 1e-6]
    assert set(audit.support_vectors_among(model, X)) == set(free) != set()


@pytest.mark.parametrize("row", [0, 1, 2])
@pytest.mark.parametrize("classes", [None, 2])
def test_a_record_is_rebuilt_from_a_penalised_fit(classes, row):
    X, y = table(0, classes=classes)
    exact = LogisticRegression(C=0.5, solver="newton-cholesky", tol=1e-12)
    model = (exact if classes else Ridge(alpha=2)).fit(X, y)
    record = audit.reconstruct_record(model, (np.delete(X, row, 0), np.delete(y, row)), alpha=2)
    assert record.features == pytest.approx(X[row], abs=1e-6)
    assert record.target == pytest.approx(float(y[row] == "b") if classes else y[row])


def test_attacks_that_do_not_apply_are_refused():
    X, y = table(0, classes=3)
    model = LogisticRegression().fit(X, y)
    with pytest.raises(hf.InputError, match="two classes"):
        audit.support_vectors_among(model, X)
    with pytest.raises(hf.InputError, match="one margin"):
        audit.reconstruct_record(model, (X, y))
    with pytest.raises(hf.InputError, match="2 numbers"):
        audit.records_equal_to([1, 2], X)


@pytest.mark.parametrize(
    ("rows", "words"),
    [
        (np.eye(3), "a pair"),
        ((np.eye(3), ["a", "b"]), "for each row"),
        ((np.eye(3), [0, 1, 1]), "none of the model's classes"),
    ],
)
def test_rows_that_do_not_suit_the_model_are_refused(rows, words):
    fitted = np.eye(3), ["a", "b", "b"]
    model = LogisticRegression().fit(*fitted)
    with pytest.raises(hf.InputError, match=words):
        audit.membership_by_loss(model, fitted, rows)
    with pytest.raises(hf.InputError, match=words):
        audit.reconstruct_record(model, rows)


def test_a_record_is_rebuilt_from_a_raw_frame(visits):
    X, y = visits[["age", "ward"]][:300], visits.ill[:300]
    encoder = make_column_transformer((OneHotEncoder(), ["ward"]), remainder="passthrough")
    exact = LogisticRegression(solver="newton-cholesky", tol=1e-12)
    model = make_pipeline(encoder, exact).fit(X, y)
    record = audit.reconstruct_record(model, (X[1:], y[1:]), alpha=1)
    assert record.features == pytest.approx(encoder.transform(X)[0], abs=1e-5)
    with pytest.raises(hf.InputError, match="X must hold numbers"):
        audit.reconstruct_record(exact, (X, y))


def test_a_private_model_is_attacked_on_the_features_of_its_coefficients(visits):
    X, y = visits[["age", "ward"]], visits.cost
    model = hf.LinearRegression(random_state=0).fit(X, y)
    record = audit.reconstruct_record(model, (X[1:], y[1:]))
    residuals = (model.predict(X) - y)[1:]
    found = dict(zip(model.coef_names_, record.features, strict=True))
    assert found["ward=b"] == pytest.approx(residuals[X.ward == "b"].sum() / residuals.sum())
    assert 0.45 < audit.membership_by_loss(model, (X[::2], y[::2]), (X[1::2], y[1::2])) < 0.55
