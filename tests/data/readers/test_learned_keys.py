"""`hushfit fit` on JSON Lines whose columns nobody named."""

import collections
import contextlib
import gzip
import io
import json

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st

import hushfit as hf
from hushfit._cli.main import main
from hushfit._core.queries.base import ONE
from hushfit._core.queries.keys import NewKeys
from hushfit._data.columns.keys import KeyColumn
from hushfit._data.parsing import UNREADABLE_CELL
from hushfit._data.readers import ReadOptions, open_table
from hushfit._data.table.table import RawBatch
from hushfit.audit import replay

pytestmark = pytest.mark.filterwarnings("default::hushfit._errors.DataWarning")

SECRET = "only Ann has this"


def records(rows=3000):
    rng = np.random.default_rng(0)
    x, noise = rng.normal(size=(2, rows))
    towns = rng.choice(["Bern", "Sion"], rows).tolist()
    return [{"x": x[k], "Town": towns[k], "y": 2 * x[k] + noise[k] / 4} for k in range(rows)]


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


@pytest.fixture
def fit(tmp_path):
    """The status, what is printed, and the model file."""

    def fit(content, *options, name="t.jsonl"):
        path, out, printed = tmp_path / name, tmp_path / "m.json", io.StringIO()
        path.write_bytes(content)
        out.unlink(missing_ok=True)
        words = ["--target", "y", "--epsilon", "1", "--seed", "1", "--out", str(out), *options]
        with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
            status = main(["fit", str(path), *words])
        said = [line for line in printed.getvalue().splitlines() if not line.startswith("...")]
        return status, "\n".join(said), out.read_text() if out.exists() else ""

    return fit


def test_keys_are_learned_under_one_charge_and_a_lone_key_appears_nowhere(fit, tmp_path):
    ledger, rows = tmp_path / "ledger", records()
    assert main(["ledger", "create", str(ledger), "--epsilon", "1", "--delta", "1e-6"]) == 0
    rows[0] = {SECRET: 1, **rows[0]}
    status, said, saved = fit(lines(rows), "--ledger", str(ledger))
    assert status == 0
    assert SECRET.lower() not in (said + saved).lower()
    assert SECRET.encode() not in ledger.read_bytes()
    model = hf.load(tmp_path / "m.json")
    assert list(model.feature_names_in_) == ["Town", "x"]
    assert model.coef_[-1] == pytest.approx(2, abs=0.2)
    assert "column names" in {line.purpose for line in model.receipt_.releases}
    assert main(["verify", str(tmp_path / "m.json")]) == 0
    assert fit(lines(rows), "--ledger", str(ledger))[0] == 1


def test_records_may_omit_and_reorder_keys(fit, tmp_path):
    rng = np.random.default_rng(1)
    rows = [
        {**{f"k{k}": 1 for k in rng.permutation(12)[:4]}, **row, f"own {number}": 1}
        for number, row in enumerate(records(6000))
    ]
    status, said, _ = fit(lines(rows))
    assert status == 0
    assert "too rare to be named" in said
    found = set(hf.load(tmp_path / "m.json").feature_names_in_)
    assert found == {"x", "Town", *(f"k{k}" for k in range(12))}


def test_a_schema_and_dropped_columns_apply(fit, tmp_path):
    schema = tmp_path / "s.toml"
    schema.write_text('version = 1\n[columns.X]\ntype = "numeric"\nlower = -7\nupper = 7\n')
    status, said, _ = fit(lines(records()), "--schema", str(schema), "--drop", "town,gone")
    assert status == 0
    assert "few records or none have the key 'gone'" in said
    columns = hf.load(tmp_path / "m.json").schema_.columns
    assert list(columns) == ["x"]
    assert columns["x"].upper == 7


@pytest.mark.parametrize(
    ("rows", "options"),
    [(0, []), (20, []), (3000, ["--delta", "0"]), (3000, ["--target", "why"])],
)
def test_where_keys_cannot_be_learned_one_line_names_the_option(fit, rows, options):
    status, said, _ = fit(lines(records(rows)), *options)
    assert (status, said.count("\n")) == (1, 0)
    assert "--column-names" in said


def assert_replays(run, first, second):
    for pair in ((first, second), (second, first)):
        outcome = replay(run, *pair, redraws=32)
        assert not outcome.faults
        assert outcome.releases > 10  # the whole fit, not an early refusal


FIRST_LINES = {
    "own key": lines([{SECRET: 1, "y": 3}]),
    "many keys": lines([{f"{SECRET} {k}": 1 for k in range(20_000)}]),
    "twins": lines([{"x": 1, "X": 2, " x": 3, "\ud800": 4, "": 5, "\0keys": 6}]),
    "array": b'[{"x": 1}]\n',
    "gzip": b"\x1f\x8b\n",
    "utf-16": b"\xff\xfe\n",
    "zip": b"PK\x03\x04\n",
    "pdf": b"%PDF-\n",
}


@pytest.mark.parametrize("name", FIRST_LINES)
def test_a_first_line_decides_nothing(fit, name):
    rest = lines(records(1500))
    assert_replays(fit, rest, FIRST_LINES[name] + rest)


def test_a_replaced_row_decides_nothing(fit):
    rest = lines(records(1500))
    pair = FIRST_LINES["own key"] + rest, lines([{"x": 1}]) + rest
    assert_replays(lambda content: fit(content, "--neighbors", "replace"), *pair)


def test_a_key_of_one_person_with_many_rows_appears_nowhere(fit):
    rows = [{**row, "id": number // 2, "w": 1} for number, row in enumerate(records(4000))]
    ann = [{SECRET: 1, "id": "Ann", "w": 1, "y": 0}] * 2000

    def run(content):
        return fit(content, "--person", "id", "--weight", "w")

    status, said, saved = run(lines(ann + rows))
    assert status == 0
    assert SECRET not in said + saved
    assert json.loads(saved)["columns"] == ["Town", "x"]
    assert_replays(run, lines(rows), lines(ann + rows))


@pytest.mark.parametrize(("role", "twin"), [("id", "ID"), ("w", "W"), ("y", "Y")])
def test_a_later_key_that_differs_in_case_does_not_take_a_named_role(fit, role, twin):
    rows = [{**row, "id": number // 2, "w": 1} for number, row in enumerate(records(4000))]

    def saved(value):
        content = lines([{**row, twin: value(number, row)} for number, row in enumerate(rows)])
        return fit(content, "--person", "id", "--weight", "w")[2]

    copied = saved(lambda number, row: row[role])
    assert copied
    assert saved(lambda number, row: number / 4000) == copied


def test_rival_spellings_of_a_key_are_unreadable_unless_they_agree(tmp_path):
    path = tmp_path / "t.jsonl"
    path.write_bytes(lines([{"id": 1, "ID": 2}, {"id": 3, "ID": 3}, {"id": 4, "Id": 5}]))
    (batch,) = open_table(path, ReadOptions(column_names=("Id",))).batches(["Id"])
    assert batch["Id"].to_pylist() == [UNREADABLE_CELL, "3", "5"]


def test_packing_comes_from_the_name_and_encoding_from_the_option(fit):
    plain = lines(records())
    expected = fit(plain)[2]
    assert expected
    assert fit(gzip.compress(plain), name="t.ndjson.gz")[2] == expected
    assert fit(b"\xef\xbb\xbf" + plain.replace(b"\n", b"\n\xef\xbb\xbf", 5))[2] == expected
    wide = plain.decode().encode("utf-16")
    assert fit(wide, "--encoding", "utf-16")[2] == expected
    status, said, _ = fit(wide)
    assert status == 1
    assert "--encoding" in said


KEY_LISTS = st.lists(st.sampled_from("abcdefg"), unique=True)


@given(st.lists(KEY_LISTS, max_size=5), KEY_LISTS, KEY_LISTS, st.floats(0, 1))
def test_a_row_moves_the_counts_by_its_weight_at_most(others, own, known, weight):
    def counts(rows, weights):
        column = KeyColumn(pa.array(rows, pa.list_(pa.string())))
        cells = RawBatch(len(rows), lambda _: column, weights=np.array(weights))
        tally = NewKeys((0,), tuple(known)).partial(cells)
        return tally.named + collections.Counter(bin=int(tally.bins[0]))

    ones = [1.0] * len(others)
    change = counts([*others, own], [*ones, weight])
    change.subtract(counts(others, ones))
    assert weight * ONE - 3 <= np.linalg.norm([*change.values()]) <= weight * ONE * (1 + 1e-12)
