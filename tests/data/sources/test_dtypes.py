"""Each dtype is read as what it means."""

import datetime as dt
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from typed_columns import FAR, zoned

import hushfit as hf
from hushfit._data.sources.memory import training_table
from hushfit._data.table.identifiers import identities
from hushfit._data.table.matching import Matcher
from hushfit._schema.layout import ParseOptions
from hushfit.evaluation import evaluate
from hushfit.online import OnlineLinearRegression
from hushfit.workspace import Workspace


def cells_of(column):
    (cells,) = training_table(np.zeros((len(column), 1)), column).open()
    return cells


def people(column):
    return list(map(tuple, identities(1, cells_of(column), 0).tolist()))


DOSES = [Decimal("0.35"), Decimal("0.70"), Decimal("1.15"), Decimal(10**18), Decimal(10**18 + 1)]


@pytest.mark.parametrize(
    "column",
    [
        DOSES,
        pa.array(DOSES, pa.decimal128(30, 2)),
        pa.array(DOSES, pa.decimal256(60, 25)).dictionary_encode(),
        pl.Series(DOSES, dtype=pl.Decimal(30, 4)),
    ],
)
def test_decimals_are_their_own_levels(column):
    read, levels = cells_of(column).column(1), [0.35, 0.7, 1.15, 10**18, 10**18 + 1]
    assert list(read.values(read.distinct()[0])) == levels
    assert read.numbers(ParseOptions(1, decimal=",")).tolist() == list(map(float, DOSES))
    # Earlier models hold the levels as Arrow rounded them, or as text.
    for first in ([0.35000000000000003, 0.7000000000000001], ["0.35", "0.70"]):
        assert Matcher((*first, *levels[2:])).positions(read).tolist() == [0, 1, 2, 3, 4]


SMALL = [k.to_bytes(2, "big") for k in range(1, 2**16, 7)]
NEAR = [Decimal(1), Decimal("1.00000000000000000001"), Decimal("1.00000000000000000002")]


@pytest.mark.parametrize(
    "column",
    [
        SMALL,
        np.array(SMALL),
        np.array(SMALL, "V2"),
        pa.array(SMALL),
        pa.array(SMALL, pa.binary(2)),
        pl.Series(SMALL),
        pd.Categorical(SMALL),
        [b"ab", b"AB", b" ab", b"NA", b"7", b"7.0"],
        ["a\ud800", "a\ud801"],
        NEAR,
        pa.array(NEAR),
        pl.Series([2**100, 2**100 + 1, -(2**127)], dtype=pl.Int128),
        np.ma.array([2**60, 2**60 + 1]),
    ],
    ids=lambda column: type(column).__name__,
)
def test_distinct_identifiers_are_distinct_people(column):
    assert len(set(people(column)) - {(0, 0)}) == len(column)


def test_one_identifier_is_one_person_in_every_dtype():
    one = uuid.UUID(int=2**100 + 171)
    typed = pa.array([one.bytes], pa.uuid())
    uuids = [[one], [str(one).upper()], typed, pd.arrays.ArrowExtensionArray(typed)]
    numbers = [[700], ["700"], [b"700"], [Decimal("7E+2")], pa.array([Decimal("700.00")])]
    for columns in (uuids, [*numbers, pl.Series([700], dtype=pl.Int128)]):
        assert len({people(column)[0] for column in columns} - {(0, 0)}) == 1
        assert (0, 0) not in [people(column)[0] for column in columns]


@pytest.mark.parametrize(
    ("column", "kind", "days"),
    [
        ([dt.timedelta(hours=36)], "number", 1.5),
        ([pd.Timedelta(hours=-6)], "number", -0.25),
        ([np.timedelta64(36, "h")], "number", 1.5),
        ([dt.time(18)], "number", 0.75),
        (pa.array([dt.time(18)]), "number", 0.75),
        (pl.Series([dt.time(18)]), "number", 0.75),
        ([dt.date.max], "date", 2932896),
        ([np.datetime64("1971")], "date", 365),
        ([pd.Timestamp(np.datetime64(4_000_000, "D"))], "date", 4_000_000),
        ([dt.datetime(1970, 1, 2, tzinfo=dt.timezone(dt.timedelta(hours=6)))], "date", 0.75),
        (np.ma.array(np.array(["1971"], "M8[ns]")), "date", 365),
        (zoned([FAR]), "date", FAR / 86400),
        (pd.Categorical(zoned([FAR])), "date", FAR / 86400),
    ],
)
def test_dates_times_and_durations_are_days(column, kind, days):
    assert cells_of(column).column(1).numbers(ParseOptions(1, kind)).tolist() == [days]


def test_a_time_keeps_its_text_as_a_level():
    column = cells_of([dt.time(9), dt.date(2024, 1, 2), dt.timedelta(1)]).column(1)
    levels = ("09:00:00", "2024-01-02", "1 day, 0:00:00")
    assert Matcher(levels).positions(column).tolist() == [0, 1, 2]


@pytest.mark.parametrize(
    "X",
    [
        pa.table({"x": pa.DictionaryArray.from_arrays([0], pa.array([[1]]))}),
        pa.table({"x": pa.nulls(1, pa.decimal128(5, 60))}),
        pl.DataFrame({"x": pl.Series([[1]], dtype=pl.List(pl.Int128))}),
        np.zeros(1, [("x", "f8", 2)]),
    ],
)
def test_a_type_that_cannot_be_read_is_refused_before_any_cell_is(X):
    with pytest.raises(hf.InputError, match="column 'x' has type"):
        training_table(X)


@pytest.mark.filterwarnings("ignore::hushfit.DataWarning", "ignore:.*composition")
def test_every_entry_point_reads_a_short_first_row_as_empty_cells():
    rows = np.random.default_rng(0).integers(2, size=(400, 2)).tolist()
    y, seeded = [1.0, *(row[0] for row in rows)], {"epsilon": 9, "random_state": 0}

    def results(X):
        model = hf.LinearRegression(**seeded).fit(X, y)
        learner = OnlineLinearRegression(horizon=2, **seeded).partial_fit(X, y)
        space = Workspace(X, {"x0": [0, 1], "x1": [0, 1]}, problems=500, **seeded)
        return [
            *model.coef_,
            evaluate(model, X[:1], y[:1], **seeded).scores,
            *hf.minimize("squared", X, y, bounds=(0, 1), **seeded).weights,
            *learner.partial_fit(X[:1], y[:1]).coef_,
            *space.solve("squared", ["x0"], "x1").weights,
            *hf.GeometricMedian(**seeded).fit(X).location_,
        ]

    assert results([[1], *rows]) == results([[1, None], *rows])
