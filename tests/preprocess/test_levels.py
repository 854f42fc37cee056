"""Category levels and class labels are declared, or named only when many rows have them."""

import pickle
import warnings
from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import hushfit as hf
from hushfit._data.columns import from_numpy
from hushfit._data.table.matching import EMPTY, OTHER, Matcher

ROWS = 6000
RNG = np.random.default_rng(0)
COLOURS = RNG.choice(np.array(["red", "green", "blue"], dtype=object), ROWS)
NOISE = 0.3 * RNG.normal(size=ROWS)
Y = 1.0 * (COLOURS == "red") - 1.0 * (COLOURS == "blue") + NOISE


def fit(column, y=Y, **options):
    return hf.LinearRegression(epsilon=2, random_state=0, **options).fit(frame(column), y)


def frame(column):
    return pd.DataFrame({"c": column})


def test_levels_are_learned_and_an_unseen_one_is_no_error():
    model = fit(COLOURS)
    assert list(model.coef_names_) == ["c=blue", "c=green", "c=red"]
    predictions = model.predict(frame(["red", " RED", "blue", "mauve", None]))
    np.testing.assert_allclose(predictions[:3], [1, 1, -1], atol=0.1)
    assert list(predictions[3:]) == [model.intercept_] * 2


def test_spellings_that_differ_in_case_are_one_level():
    shouted = np.where(np.arange(ROWS) % 3 == 0, [colour.upper() for colour in COLOURS], COLOURS)
    assert fit(shouted).schema_.columns["c"].levels == ("blue", "green", "red")


def test_empty_cells_are_a_level_of_their_own():
    model = fit(np.where(COLOURS == "red", None, COLOURS))
    assert list(model.coef_names_) == ["c=blue", "c=green", "c is missing"]
    np.testing.assert_allclose(model.predict(frame([None, "", "N/A"])), 1, atol=0.1)


def test_the_level_list_of_a_dtype_plays_no_part():
    plain = fit(pd.Categorical(COLOURS))
    padded = fit(pd.Categorical(COLOURS, ["secret", "red", "blue", "green"], ordered=True))
    assert pickle.dumps(plain) == pickle.dumps(padded)


def test_identifiers_give_no_level():
    table = frame(COLOURS).assign(id=[f"patient-{k}" for k in range(ROWS)])
    model = hf.LinearRegression(epsilon=2, random_state=0).fit(table, Y)
    assert model.schema_.columns["id"].levels == ()
    assert b"patient" not in pickle.dumps(model)


@pytest.mark.parametrize("neighbors", ["add_remove", "replace"])
@pytest.mark.parametrize("dtype", [object, "category"])
def test_a_level_and_a_label_of_one_row_in_600_appear_nowhere(dtype, neighbors, tmp_path):
    table = pd.DataFrame({"c": COLOURS[:600], "y": np.where(Y[:600] > 0, "high", "low")})
    odd = table.copy()
    odd.loc[17] = "zebra"
    models = []
    for rows in (table.astype(dtype), odd.astype(dtype)):
        with warnings.catch_warnings():
            warnings.simplefilter("error")
            model = hf.LogisticRegression(epsilon=20, neighbors=neighbors, random_state=0)
            models.append(model.fit(rows[["c"]], rows["y"]))
    assert models[0].coef_.shape == models[1].coef_.shape == (1, 3)
    models[1].save(tmp_path / "model.json")
    assert b"zebra" not in pickle.dumps(models[1]) + (tmp_path / "model.json").read_bytes()


@pytest.mark.parametrize(("common", "rare"), [("yes", "zebra"), (1, 7), (False, True)])
def test_one_class_looks_the_same_with_or_without_a_lone_second(common, rare):
    models = []
    for last in (common, rare):
        # The two labels of a boolean dtype are public.
        with nullcontext() if rare is True else pytest.warns(hf.DataWarning, match="fewer than"):
            model = hf.LogisticRegression(epsilon=4, random_state=0)
            models.append(model.fit(NOISE[:600, None], np.array([common] * 599 + [last])))
    assert list(models[0].classes_) == list(models[1].classes_)
    assert models[1].predict_proba([[0.0]]).shape == (1, 2)
    assert models[1].predict([[0.0]])[0] == common


def test_declared_classes_keep_their_order_and_other_labels_are_left_out():
    model = hf.LogisticRegression(classes=["red", "blue", "unseen"], random_state=0)
    with pytest.warns(hf.DataWarning, match="none of the classes"):
        model.fit(Y[:, None], COLOURS)
    assert list(model.classes_) == ["red", "blue", "unseen"]
    assert list(model.predict_proba([[1.0], [-1.0]]).argmax(axis=1)) == [0, 1]


@pytest.mark.parametrize("labels", [[3, 10], [0.5, 2.5], [False, True], ["1", "2"], ["no", "yes"]])
@pytest.mark.parametrize("container", [np.array, list])
def test_learned_labels_keep_their_type(labels, container):
    y = container([labels[int(value > 0)] for value in Y])
    model = hf.LogisticRegression(random_state=0).fit(Y[:, None], y)
    assert repr(model.classes_.tolist()) == repr(labels)
    assert np.mean(model.predict(Y[:, None]) == np.array(y)) > 0.9


@pytest.mark.parametrize(
    ("levels", "cells", "expected"),
    [
        (("a", "A"), ["A", "a", " a\xa0", "b", "", None], [1, 0, 0, OTHER, EMPTY, EMPTY]),
        (("NA", "ZA"), ["NA", "N/A", np.nan], [0, EMPTY, EMPTY]),
        (("caf\xe9",), ["CAFE\u0301", b"caf\xc3\xa9"], [0, 0]),
        ((0, 1), ["1.0", "1,0", True, "No", "y", 2, np.inf], [1, 1, 1, 0, 1, OTHER, OTHER]),
        (("maybe", "no", "yes"), [True, "N", "0"], [2, 1, 1]),
        (("F", "M"), ["f", "N", "no", 0], [0, OTHER, OTHER, OTHER]),
        (("F", "Y"), ["N", "T"], [OTHER, OTHER]),
        ((0, 1, 2), ["F", "T", "2e0"], [OTHER, OTHER, 2]),
        (("007", "12"), [7, "1_2"], [0, OTHER]),
        (("9007199254740993",), ["9007199254740992", 9007199254740993], [OTHER, 0]),
    ],
)
def test_how_cells_match_levels(levels, cells, expected):
    assert list(Matcher(levels).positions(from_numpy(np.array(cells, dtype=object)))) == expected


def test_a_narrow_float_matches_the_level_that_it_prints_as():
    assert list(Matcher((0.1, 0.2)).positions(from_numpy(np.float32([0.2, 0.1])))) == [1, 0]
