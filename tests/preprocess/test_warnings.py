"""What a fit leaves out, clamps or cannot see is said by name, and kept with the model."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pytest

import hushfit as hf

ROWS = 10000
RNG = np.random.default_rng(0)
SIGNAL, NOISE, CHANCE = RNG.normal(size=ROWS), RNG.normal(size=ROWS), RNG.random(ROWS)
Y = SIGNAL + NOISE
TOWNS = np.where(CHANCE < 0.7, [f"village {k % 2000}" for k in range(ROWS)], "Bern")


def fit(column=NOISE, y=Y, kind=hf.LinearRegression, **options):
    """The model, which must keep just the warnings that it gave."""
    with warnings.catch_warnings(record=True) as given:
        warnings.simplefilter("always")
        model = kind(**{"epsilon": 2, "random_state": 0, **options})
        model.fit(pd.DataFrame({"x": SIGNAL, "odd": column}), pd.Series(y, name="cost"))
    assert all(warning.category is hf.DataWarning for warning in given)
    assert model.warnings_ == tuple(str(warning.message) for warning in given)
    return model


def assert_says(model, pattern):
    assert len(model.warnings_) == 1, model.warnings_
    assert re.search(pattern, model.warnings_[0]), model.warnings_


@pytest.mark.parametrize(
    "column",
    [
        NOISE,
        np.exp(NOISE),
        CHANCE < 0.3,
        np.where(CHANCE < 0.2, np.exp(7 + NOISE), 0),
        np.where(CHANCE < 0.6, np.nan, NOISE),
        np.where(CHANCE < 0.4, "", NOISE.round(2).astype(str)),
        np.where(CHANCE < 0.2, "refused", NOISE.round(2).astype(str)),
    ],
    ids=["normal", "skewed", "boolean", "zeros", "empty", "blank", "spelled out"],
)
def test_a_clean_table_is_quiet(column):
    assert [fit(column, random_state=seed).warnings_ for seed in range(3)] == [()] * 3


@pytest.mark.parametrize(
    ("column", "pattern"),
    [
        (7.0, "no coefficient for column 'odd', where no two values"),
        ([f"person {k}" for k in range(ROWS)], "no coefficient for column 'odd', where no level"),
        (TOWNS, "most cells of column 'odd' are unused"),
        (np.where(CHANCE < 0.04, -999, NOISE), r"about [3-5]% of column 'odd' lies far below"),
        (np.where(CHANCE < 0.95, np.nan, NOISE), r"about 9\d% of column 'odd' is empty"),
        (0.0, "no coefficient for column 'odd', where no two values"),
        (np.where(CHANCE < 0.2, "<5", NOISE.round(2).astype(str)), "'odd' is empty or unreadable"),
        (
            np.select([CHANCE < 0.2, CHANCE < 0.35], ["", "under 5"], NOISE.round(2).astype(str)),
            r"about 1\d% of column 'odd' is unreadable",
        ),
    ],
    ids=["constant", "id", "rare levels", "code", "sparse", "zeros", "limit", "words"],
)
def test_a_learned_column(column, pattern):
    assert_says(fit(column), pattern)


def test_an_empty_column_is_named_with_the_cause():
    cause, effect = fit(np.full(ROWS, np.nan)).warnings_
    assert "100% of column 'odd' is empty" in cause
    assert "no coefficient for column 'odd'" in effect


@pytest.mark.parametrize(
    ("column", "declared", "pattern"),
    [
        (NOISE, hf.Numeric(-5, 1), r"about 1\d% of column 'odd' lies outside its declared bounds"),
        (NOISE, hf.Numeric(-5, 1, 0, 1, False), "outside its declared bounds"),
        (np.where(CHANCE < 0.3, np.nan, NOISE), hf.Numeric(-9, 9, 0, 1, False), "is empty"),
        (np.where(CHANCE < 0.5, "Male", "Female"), hf.Categorical(["M", "F"]), "none of its"),
    ],
    ids=["bounds", "whole description", "empty cells", "levels"],
)
def test_a_declared_column(column, declared, pattern):
    assert_says(fit(column, schema=hf.Schema({"odd": declared})), pattern)


def test_true_declarations_are_quiet():
    schema = hf.Schema({"x": hf.Numeric(-9, 9), "odd": hf.Categorical([0, 1])}, hf.Numeric(-9, 9))
    assert fit(CHANCE < 0.5, schema=schema).warnings_ == ()


@pytest.mark.parametrize(
    ("y", "options", "pattern"),
    [
        (np.where(CHANCE < 0.03, np.nan, Y), {}, "3% of column 'cost' holds no number"),
        (Y, {"schema": hf.Schema(target=hf.Numeric(-1, 9))}, "'cost' lies outside its declared"),
        (np.full(ROWS, 5.0), {}, "no two values of the target 'cost'"),
        (np.where(CHANCE < 0.15, np.exp(NOISE), 0), {"epsilon": 0.15}, "the target 'cost'"),
        (np.exp(8 + 1.7 * NOISE), {"epsilon": 0.06}, "too few rows hold the total"),
    ],
    ids=["empty", "declared bounds", "constant", "few rows hold the total", "hidden tail"],
)
def test_a_target(y, options, pattern):
    assert_says(fit(y=y, **options), pattern)


def test_a_code_in_the_target_is_clamped_and_named():
    model = fit(y=np.where(CHANCE < 0.02, 9999, Y))
    assert_says(model, "2% of column 'cost' lies far above the rest and is clamped")
    assert model.schema_.target.upper < 10
    assert model.coef_[0] == pytest.approx(1, rel=0.1)


def test_a_class_that_is_too_rare_for_the_budget():
    options = {"kind": hf.LogisticRegression, "classes": [False, True]}
    assert_says(fit(y=CHANCE < 0.005, epsilon=0.3, **options), "too few rows of True")
    assert fit(y=CHANCE < 0.005, epsilon=10, **options).warnings_ == ()


def test_warnings_stay_in_the_file_the_pickle_and_the_report(run):
    with warnings.catch_warnings(action="ignore"):
        model = hf.LinearRegression(random_state=0).fit(pd.DataFrame({"x": SIGNAL, "odd": 7}), Y)
    assert_says(model, "no coefficient")
    model.save("m.json")
    assert hf.load("m.json").warnings_ == model.warnings_
    assert pickle.loads(pickle.dumps(model)).warnings_ == model.warnings_
    assert "no coefficient for column" in model._repr_html_()
    run("report m.json --out m.html")
    with open("m.html", encoding="utf-8") as page:
        assert "no coefficient for column" in page.read()
