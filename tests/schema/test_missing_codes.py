"""A cell that holds a declared code is an empty cell, everywhere."""

import datetime as dt
import json
import pickle
from decimal import Decimal
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
import scipy.sparse
from msgspec.structs import replace

import hushfit as hf
from hushfit._data.sources import training_table, without_codes
from hushfit._schema.text import CellType
from hushfit.evaluation import evaluate, search

pytestmark = pytest.mark.filterwarnings("ignore::hushfit.DataWarning")

SAMPLES = Path(__file__).parent / "samples"
SCHEMA = hf.Schema(
    {
        "age": hf.Numeric(missing_codes=[-999, "refused"]),
        "seen": hf.Date(missing_codes=[dt.date(9999, 12, 31)]),
        "ward": hf.Categorical(missing_codes=[9]),
    },
    target=hf.Numeric(missing_codes=[-1]),
)


@pytest.fixture(scope="module")
def frames():
    """With codes, and with empty cells in their place."""
    rng, rows = np.random.default_rng(0), 3000
    age, ward = rng.integers(20, 80, rows), rng.integers(1, 4, rows)
    seen = (np.datetime64("2020-01-01") + rng.integers(0, 900, rows)).astype(str)
    whole = pd.DataFrame({"age": age, "seen": seen, "ward": ward, "y": age + 5 * ward}).astype(str)
    gaps = rng.random(whole.shape) < 0.15
    gaps[gaps.all(axis=1)] = False  # a file's blank record is no row
    codes = pd.DataFrame({"age": rng.choice(["-999.0", "Refused "], rows)})
    return whole.mask(gaps, codes.assign(seen="12/31/9999", ward="9", y="-1")), whole.mask(gaps, "")


def without(schema):
    columns = {name: replace(entry, missing_codes=()) for name, entry in schema.columns.items()}
    return hf.Schema(columns, replace(schema.target, missing_codes=()))


def uses(data, schema):
    arguments = {"epsilon": 5, "schema": schema, "random_state": 0}
    model = hf.Ridge(**arguments).fit(data, "y")
    stream = hf.online.OnlineLinearRegression(horizon=2, **arguments)
    return [
        model.coef_,
        model.predict(data),
        model.score(data, "y"),
        evaluate(model, data, "y", epsilon=1, random_state=0).scores["squared_error"],
        search(hf.Ridge(**arguments), {"alpha": [1]}, data, "y").score,
        stream.partial_fit(data, "y").partial_fit(data, "y").predict(data),
    ]


@pytest.mark.parametrize("saved", [False, True], ids=["frame", "file"])
def test_every_use_reads_a_code_as_an_empty_cell(frames, tmp_path, saved):
    coded, blank = frames
    if saved:
        for frame, name in zip(frames, "ab", strict=True):
            frame.to_csv(tmp_path / f"{name}.csv", index=False)
        coded, blank = tmp_path / "a.csv", tmp_path / "b.csv"
    for found, expected in zip(uses(coded, SCHEMA), uses(blank, without(SCHEMA)), strict=True):
        np.testing.assert_array_equal(found, expected)


@pytest.mark.parametrize(
    ("cells", "described"),
    [
        (np.array([-99.9, 1], np.float32), hf.Numeric(missing_codes=[-99.9, 1e300])),
        (np.array([-9, 1]), hf.Categorical(missing_codes=["-9"])),
        (np.array([-9, "a"], object), hf.Categorical(missing_codes=[-9])),
        (pa.array([Decimal("9.9"), Decimal(1)]), hf.Numeric(missing_codes=[9.9])),
        (np.array(["1900-01-01", "2000"], "datetime64[s]"), hf.Date(missing_codes=["1900-01-01"])),
        (["Don\u2019t know", "no"], hf.Boolean(missing_codes=["don't know"])),
    ],
)
def test_a_code_matches_in_any_type(cells, described):
    (piece,) = without_codes(training_table(np.zeros((2, 1)), cells), [None, described]).open()
    picks, forms = piece.column(1).distinct()
    assert (forms[picks] == CellType.MISSING).tolist() == [True, False]
    assert piece.column(1).values(picks)[0] is None


def test_an_array_is_read_without_its_codes_and_is_left_as_it_was():
    X = np.random.default_rng(0).normal(size=(2000, 2))
    y, blank, coded = X.sum(axis=1), np.where(X > 1, np.nan, X), np.where(X > 1, -9, X)
    schema = hf.Schema(dict.fromkeys(range(2), hf.Numeric(missing_codes=[-9])))
    model = hf.Ridge(schema=schema, random_state=0).fit(coded, y)
    np.testing.assert_array_equal(model.coef_, hf.Ridge(random_state=0).fit(blank, y).coef_)
    np.testing.assert_array_equal(model.predict(coded), model.predict(blank))
    assert coded.min() == -9
    with pytest.raises(hf.InputError, match="sparse matrix cannot have missing_codes"):
        hf.Ridge(schema=schema).fit(scipy.sparse.csr_array(coded), y)


def test_a_code_of_the_target_is_no_class(frames):
    schema = hf.Schema(target=hf.Numeric(missing_codes=[9]))
    model = hf.LogisticRegression(epsilon=5, schema=schema, random_state=0)
    assert model.fit(frames[0][["y", "ward"]], "ward").classes_.tolist() == ["1", "2", "3"]
    assert model.schema_.target.missing_codes == (9,)


def test_version_2_of_the_schema_file():
    assert hf.Schema.load(SAMPLES / "schema-2.toml") == SCHEMA


def test_version_2_of_the_model_file_keeps_the_codes(tmp_path):
    model = hf.load(SAMPLES / "model-2-missing-codes.json")
    coded, blank, known = model.predict([[-999], [np.nan], [2]])
    assert (coded, known) == (blank, pytest.approx(2, abs=0.1))
    pickle.loads(pickle.dumps(model)).save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes())["version"] == 2
    assert hf.load(tmp_path / "again.json").schema_.columns["x0"].missing_codes == (-999,)


def test_version_2_of_a_stream_s_state_keeps_the_codes(tmp_path):
    (state := tmp_path / "s").write_bytes((SAMPLES / "stream-2-missing-codes.state").read_bytes())
    stream = hf.online.resume(state).partial_fit([[1.0], [-999]], [1, 0])
    assert stream.batches_ == 2
    assert stream.predict([[-999]]) == stream.predict([[np.nan]]) != stream.predict([[-3]])


@pytest.mark.parametrize(
    ("column", "message"),
    [
        (hf.Numeric(missing_codes=-999), "must be a list"),
        (hf.Numeric(missing_codes=[np.nan]), "finite numbers"),
        (hf.Categorical([1, 9], missing_codes=["9"]), "a level and a missing code"),
    ],
)
def test_bad_codes_are_refused(column, message):
    with pytest.raises(hf.InputError, match=message):
        hf.Schema({"a": column})
