"""Codes that look like booleans or decimals, and labels that scikit-learn would misread."""

import warnings

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import get_scorer
from sklearn.model_selection import cross_val_predict

import hushfit as hf

RNG = np.random.default_rng(0)
X = RNG.normal(size=(3000, 1))
ILL = X[:, 0] + 0.3 * RNG.logistic(size=len(X)) > 0


def learned(cells, shares=None, **arguments):
    picks = np.random.default_rng(1).choice(len(cells), len(X), p=shares)
    frame = pd.DataFrame({"code": np.array(cells, object)[picks]}, dtype=object)
    model = hf.Ridge(epsilon=3, random_state=0, **arguments).fit(frame, picks + 0.1 * X[:, 0])
    return model.schema_.columns["code"], model.warnings_


@pytest.mark.parametrize(
    ("cells", "shares"),
    [
        (["F", "N"], None),
        (["T", "Y"], [0.1, 0.9]),
        (["F", "N", "Y"], [0.1, 0.45, 0.45]),
        (["1", "1,2,4", "1,3", "2"], None),
        (["1", "1;3", "2", "3"], None),
    ],
)
def test_codes_are_levels(cells, shares):
    assert learned(cells, shares)[0].levels == tuple(cells)


@pytest.mark.parametrize(
    ("cells", "delta"), [(["f", "t"], 1e-6), (["N", "Y"], 1e-6), (["F", "true"], 0)]
)
def test_false_and_true_stay_a_boolean(cells, delta):
    column = learned(cells, [0.7, 0.3], delta=delta)[0]
    assert column == hf.Boolean(pytest.approx(0.3, abs=0.05), False)


def test_lists_that_are_each_too_rare_to_be_named_make_a_column_categorical():
    rare = [f"1,2,{k}" for k in range(3, 63)]
    assert learned(["1", "1,2", "2", *rare], [0.7 / 3] * 3 + [0.005] * 60)[0].levels == (
        "1",
        "1,2",
        "2",
    )


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
def test_pairs_that_read_as_decimals_are_told_and_true_decimals_are_not():
    assert "declare it Categorical" in learned(["1", "2", "1,2"])[1][0]
    column, told = learned(["1,5", "2,25", "3,75"])
    assert (column.decimal, told) == (",", ())


def test_unsorted_classes_keep_their_order_and_the_warning_s_fix_works():
    y, auc = np.where(ILL, "ill", "well"), get_scorer("roc_auc")
    with pytest.warns(hf.DataWarning, match=r"not sorted.*classes=\['ill', 'well'\]"):
        model = hf.LogisticRegression(classes=["well", "ill"], random_state=0).fit(X, y)
    assert model.classes_.tolist() == ["well", "ill"]
    with warnings.catch_warnings(action="error"):
        model.set_params(classes=["ill", "well"]).fit(X, y)
    assert auc(model, X, y) > 0.9


def test_the_command_line_says_nothing_of_scikit_learn(run):
    status, _, errors = run("fit visits.csv --target ill --classes yes,no --epsilon 3 --out m.json")
    assert (status, "scikit-learn" in errors) == (0, False)


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
@pytest.mark.parametrize("classes", [["ill", "well"], [1, 2]])
def test_labels_that_cross_val_predict_recoded_are_told(classes):
    y, model = np.where(ILL, *classes), hf.LogisticRegression(classes=classes, random_state=0)
    with pytest.warns(hf.DataWarning, match="cross_val_predict recodes them as 0 to 1"):
        cross_val_predict(model, X, y, cv=2, method="predict_proba")
    with warnings.catch_warnings(action="error"):
        model.set_params(classes=[0, 1])
        chances = cross_val_predict(model, X, y, cv=2, method="predict_proba")
    assert np.mean((chances[:, 0] > 0.5) == ILL) > 0.8
