"""One null changes nothing but its own row, though Dask's reader retypes its whole partition."""

import subprocess
import sys

import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from dask.dataframe.utils import make_meta

import hushfit as hf
from hushfit._data.sources import training_table
from hushfit._pipeline.weights import table_with_units
from hushfit._schema.layout import ParseOptions
from hushfit.exceptions import DataWarning

pytestmark = pytest.mark.filterwarnings("error")

CELLS = {
    "int64": [7, 2**53 + 1, 2**53, -(2**63)],
    "uint64": [7, 2**64 - 1],
    "int8": [7, -128],
    "bool": [True, False],
}


def read(folder, *parts, dtype="int64", **options):
    folder.mkdir()
    for k, cells in enumerate(parts):
        columns = {"x": pa.array(cells, dtype), "other": np.zeros(len(cells))}
        pq.write_table(pa.table(columns), folder / f"{k}.parquet")
    return dd.read_parquet(folder, **options)


def cells_of(table, index):
    rows = []
    for batch in table.open():
        column = batch.column(index)
        codes, forms = column.distinct()
        labels = column.values(codes.astype(int))
        numbers = column.numbers(ParseOptions(index))
        rows += map(repr, zip(forms[codes], labels, column.hashes()[codes], numbers, strict=True))
    return rows


def hidden(lazy):
    return lazy.persist().dropna(subset=["other"]).persist()


def mapped(lazy):
    """Dask turns the objects that a function returns into text."""
    return dd.from_map(lambda part: part, [lazy.compute()], meta=make_meta(lazy))


ROUTES = {
    "feature": lambda lazy, rows: cells_of(training_table(lazy), 0),
    "named target": lambda lazy, rows: cells_of(training_table(lazy, "x"), 1),
    "target": lambda lazy, rows: cells_of(training_table(lazy[["other"]], lazy["x"]), 1),
    "beside an array": lambda lazy, rows: cells_of(training_table(np.ones((rows, 1)), lazy.x), 1),
    "array": lambda lazy, rows: cells_of(training_table(lazy[["x"]].to_dask_array()), 0),
    "persisted": lambda lazy, rows: cells_of(training_table(lazy.persist()), 0),
    "source hidden": lambda lazy, rows: cells_of(training_table(hidden(lazy)), 0),
    "as text": lambda lazy, rows: cells_of(training_table(mapped(lazy)), 0),
}


@pytest.mark.parametrize("route", ROUTES)
@pytest.mark.parametrize("dtype", CELLS)
def test_a_null_changes_no_other_cell(tmp_path, dtype, route):
    cells = CELLS[dtype]
    without = ROUTES[route](read(tmp_path / "a", cells, dtype=dtype), len(cells))
    beside = ROUTES[route](read(tmp_path / "b", [*cells, None], dtype=dtype), len(cells) + 1)
    assert beside[:-1] == without
    assert "None" in beside[-1]


def test_a_null_changes_no_other_column_of_an_array(tmp_path):
    def doses(name, codes):
        columns = {"code": pa.array(codes, "int16"), "dose": np.full(len(codes), 0.1, "f4")}
        pq.write_table(pa.table(columns), tmp_path / name)
        return cells_of(training_table(dd.read_parquet(tmp_path / name).to_dask_array()), 1)

    assert doses("a", [1, None])[:1] == doses("b", [1])


JOINS = {
    "computed": lambda cells: cells_of(training_table(np.ones((4, 1)), cells), 1),
    "cut like X": lambda cells: cells_of(training_table(da.ones((4, 1)), cells), 1),
    "stacked": lambda cells: cells_of(training_table(da.stack([cells, cells], 1)), 0),
}


@pytest.mark.parametrize("join", JOINS)
@pytest.mark.parametrize("dtype", CELLS)
def test_an_arrays_first_block_does_not_decide_how_later_nulls_are_read(tmp_path, dtype, join):
    cell = CELLS[dtype][0]
    without, beside = (
        JOINS[join](read(tmp_path / name, first, [cell, None], dtype=dtype).x.to_dask_array(True))
        for name, first in (("a", [cell, cell]), ("b", [None, cell]))
    )
    assert beside[1:] == without[1:]
    assert "None" in without[-1]


@pytest.mark.parametrize("dtype", ["boolean", pd.CategoricalDtype([False, True])])
def test_a_null_changes_no_other_cell_of_an_array_of_objects(dtype):
    def cells(last):
        frame = pd.DataFrame({"x": pd.array([True, False, True, last], dtype)})
        array = dd.from_pandas(frame, chunksize=2).to_dask_array(lengths=True)
        return cells_of(training_table(array), 0)[:3], JOINS["computed"](array[:, 0])[:3]

    assert cells(None) == cells(True)


def weights_of(X, groups):
    table = table_with_units(lambda extras: training_table(X, None, extras), X, groups, None, 1)
    return np.concatenate([batch.weights for batch in table.open()]).round(6).tolist()


@pytest.mark.parametrize("given", ["name", "hidden", "column", "column beside an array"])
@pytest.mark.parametrize("last", [9, None])
def test_a_null_neither_splits_nor_merges_people(tmp_path, given, last):
    people = [2**53 - 1, 2**60 + 1, 2**60 + 2]
    lazy = read(tmp_path / "a", people, [*people, last])
    lazy = hidden(lazy) if given == "hidden" else lazy
    X = np.ones((7, 1)) if "array" in given else lazy
    with pytest.warns(DataWarning, match="dtype_backend='pyarrow'"):
        weights = weights_of(X, "X" if given == "name" else lazy["x"])
    assert weights[:-1] == [0.5, 0, 0] * 2


@pytest.mark.parametrize("dtype", ["Int64", "int64[pyarrow]"])
@pytest.mark.parametrize("last", [9, None])
def test_a_null_splits_nobody_in_an_array_of_nullable_integers(dtype, last):
    frame = pd.DataFrame({"x": pd.array([2**60 + 1, 7, 2**60 + 1, 7, last], dtype)})
    groups = dd.from_pandas(frame, chunksize=2).to_dask_array(lengths=True)
    with pytest.warns(DataWarning, match="dtype_backend='pyarrow'"):
        assert weights_of(np.ones((5, 1)), groups)[:-1] == [0, 0.5] * 2


def test_identifiers_keep_every_digit_where_dask_keeps_them(tmp_path):
    people = [2**60 + 1, 2**60 + 2]
    typed = read(tmp_path / "a", people, [*people, None], dtype_backend="pyarrow")
    assert weights_of(typed, "x") == [0.5] * 4 + [0]
    frame = pd.DataFrame({"x": people * 2, "other": 0.0})
    assert weights_of(dd.from_pandas(frame, npartitions=2), "x") == [0.5] * 4
    array = da.from_array(np.array([*people, *people, 9]), 2)
    assert weights_of(np.ones((4, 1)), array[np.array([True] * 4 + [False])]) == [0.5] * 4


@pytest.mark.parametrize("times", [[1, 2, 3, 4], [1, 3, 4, 2]])
def test_identifiers_keep_every_digit_whether_or_not_a_sort_must_shuffle(times):
    frame = pd.DataFrame({"x": [2**60 + 1, 2**60 + 2] * 2, "time": times})
    assert weights_of(dd.from_pandas(frame, npartitions=2).sort_values("time"), "x") == [0.5] * 4


def test_dask_keeps_its_settings_if_a_fit_is_the_first_to_need_a_cluster_module():
    program = (
        "import dask; from hushfit._data.storage.cluster import without_quoting_rows\n"
        "with without_quoting_rows(''): import distributed\n"
        "dask.config.get('distributed.comm')"
    )
    assert subprocess.run([sys.executable, "-c", program], check=False).returncode == 0


def test_a_series_beside_a_frame_that_dask_may_have_sorted_is_warned_of():
    frame = pd.DataFrame({"x": [1.0, 2.0]}, index=[1, 0])
    lazy = dd.from_pandas(frame, npartitions=1)
    with pytest.warns(DataWarning, match="from_pandas sorts"):
        training_table(lazy, frame["x"])
    assert cells_of(training_table(lazy, lazy["x"]), 1) == cells_of(training_table(lazy), 0)


def test_the_model_is_that_of_memory(tmp_path):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"n": rng.integers(0, 90, 3000), "flag": rng.random(3000) < 0.5})
    frame = frame.assign(y=frame["n"] // 30 + 5 * frame["flag"], id=np.arange(3000, dtype="i4"))
    frame.to_parquet(tmp_path / "t.parquet")
    lazy, held = (
        hf.LinearRegression(epsilon=5, random_state=0).fit(data, "y", groups="id")
        for data in (dd.read_parquet(tmp_path / "t.parquet"), frame)
    )
    assert lazy.coef_.tolist() == held.coef_.tolist()


def test_a_truth_value_among_objects_is_a_number():
    table = training_table(pd.DataFrame({"x": [True, False, None, "true"]}))
    (batch,) = table.open()
    np.testing.assert_equal(batch.column(0).numbers(ParseOptions(0)), [1, 0, np.nan, np.nan])
