"""Numbers, dates and booleans are placed privately, at any magnitude."""

import datetime
import warnings

import numpy as np
import pandas as pd
import pytest

import hushfit as hf

ROWS = 8000
RNG = np.random.default_rng(0)
SIGNAL, NOISE = RNG.normal(size=(2, ROWS))
Y = SIGNAL + 0.3 * NOISE
COLUMNS = {
    "years": np.rint(2000 + 8 * SIGNAL),
    "dollars": 5e4 + 1e4 * SIGNAL,
    "nanometres": 1e-9 * SIGNAL,
    "negative": -300 + SIGNAL,
    "seconds since 1970": 1.7e9 + 600 * SIGNAL,
    "tiny": 1e-200 * (5 + SIGNAL),
    "huge": 1e250 * SIGNAL,
}


def fit(column, y=Y, **options):
    options = {"epsilon": 4.0, "random_state": 0, **options}
    return hf.LinearRegression(**options).fit(pd.DataFrame({"x": column}), y)


@pytest.mark.parametrize("neighbors", ["add_remove", "replace"])
@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_is_placed_and_its_coefficient_is_in_its_own_units(name, neighbors):
    column = COLUMNS[name]
    unit = np.ptp(column) / np.ptp(SIGNAL)
    model = fit(column, neighbors=neighbors)
    learned = model.schema_.columns["x"]
    assert learned.mean == pytest.approx(np.median(column), abs=0.3 * unit, rel=0)
    assert learned.spread / unit == pytest.approx(1, rel=0.4)
    assert np.mean((learned.lower <= column) & (column <= learned.upper)) > 0.99
    assert model.coef_[0] * unit == pytest.approx(1, rel=0.1)
    assert model.score(pd.DataFrame({"x": column}), Y) > 0.88


@pytest.mark.parametrize("name", COLUMNS)
def test_a_target_of_any_magnitude(name):
    target = COLUMNS[name]
    unit = np.ptp(target) / np.ptp(SIGNAL)
    predictions = fit(SIGNAL, target).predict(pd.DataFrame({"x": SIGNAL}))
    assert np.std((predictions - target) / unit) < 0.15


def test_a_column_of_mostly_zeros_with_a_heavy_tail_is_kept():
    gains = np.where(np.arange(ROWS) % 12 == 0, np.exp(8 + 0.7 * SIGNAL), 0.0)
    y = gains / 1000 + 0.3 * NOISE
    assert fit(gains, y).score(pd.DataFrame({"x": gains}), y) > 0.75


def test_a_constant_column_does_no_harm():
    frame = pd.DataFrame({"x": SIGNAL, "seven": 7.0, "zero": 0, "empty": np.nan})
    with pytest.warns(hf.DataWarning, match="'empty'"):
        model = hf.LinearRegression(epsilon=2.0, random_state=0).fit(frame, Y)
    assert model.score(frame, Y) > 0.88


def test_missing_cells_get_a_coefficient():
    gone = np.arange(ROWS) % 4 == 0
    y = np.where(gone, 3 + 0.3 * NOISE, Y)
    model = fit(np.where(gone, np.nan, SIGNAL), y)
    assert model.warnings_ == ()
    assert list(model.coef_names_) == ["x", "x is missing"]
    asked = pd.DataFrame({"x": [1.0, np.nan, np.inf, None, "oops"]})
    np.testing.assert_allclose(model.predict(asked), [1, 3, 3, 3, 3], atol=0.2)


def test_a_few_bad_cells_raise_nothing_and_say_nothing():
    cells = SIGNAL.astype(object)
    cells[:6] = [None, "oops", np.inf, 10**400, [1], b"\xff"]
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        model = fit(cells)
    assert model.coef_ == pytest.approx([1], rel=0.1)


def test_rows_without_a_target_are_left_out():
    with pytest.warns(hf.DataWarning, match="left out"):
        model = fit(SIGNAL, np.where(np.arange(ROWS) % 3, Y + 50, np.nan))
    assert (model.coef_[0], model.intercept_) == pytest.approx((1, 50), abs=0.1)


TRUTHS = SIGNAL > 0.5


@pytest.mark.parametrize(
    "column",
    [TRUTHS, pd.array(TRUTHS, "boolean"), TRUTHS.astype(object), np.where(TRUTHS, "Yes", " no")],
    ids=["bool", "nullable", "objects", "words"],
)
def test_a_boolean_has_one_coefficient(column):
    model = fit(column, 2.0 * TRUTHS + 0.3 * NOISE)
    assert model.schema_.columns["x"] == hf.Boolean(pytest.approx(0.31, abs=0.04), False)
    assert model.coef_ == pytest.approx([2], rel=0.1)


DAYS = pd.Series(pd.Timestamp("2021-06-01") + pd.to_timedelta(np.rint(100 * SIGNAL), "D"))


@pytest.mark.parametrize(
    "column",
    [
        DAYS.dt.as_unit("ns"),
        DAYS.dt.as_unit("s").dt.tz_localize("UTC").dt.tz_convert("Asia/Tokyo"),
        DAYS.dt.date,
        DAYS.dt.strftime("%Y-%m-%d"),
        DAYS.dt.strftime("%d/%m/%Y"),
        DAYS.dt.strftime("%m/%d/%Y"),
    ],
    ids=["naive", "zoned", "objects", "iso", "day first", "month first"],
)
def test_a_date_is_a_count_of_days(column):
    model = fit(column)
    assert isinstance(model.schema_.columns["x"], hf.Date)
    assert model.coef_ == pytest.approx([0.01], rel=0.1)
    later = pd.DataFrame({"x": [datetime.date(2021, 9, 9)]})
    assert model.predict(later) == pytest.approx([1], abs=0.15)


def test_dates_that_read_both_ways_are_left_out_until_the_order_is_declared():
    months = np.clip(np.rint(6 + 2 * SIGNAL), 1, 12).astype(int)
    column = [f"01/{month:02}/2021" for month in months]
    with pytest.warns(hf.DataWarning, match="day_first"):
        assert not fit(column).coef_.size
    with pytest.raises(hf.InputError, match="day_first"):
        fit(column, schema=hf.Schema({"x": hf.Date()}))
    model = fit(column, schema=hf.Schema({"x": hf.Date(day_first=True)}))
    assert model.coef_ == pytest.approx([1 / 61], rel=0.15)


@pytest.mark.parametrize("mark", [".", ","])
def test_numbers_in_text_are_read_under_the_learned_decimal_mark(mark):
    model = fit([f"{value:.2f}".replace(".", mark) for value in SIGNAL])
    assert model.schema_.columns["x"].decimal == mark
    assert model.coef_ == pytest.approx([1], rel=0.1)
