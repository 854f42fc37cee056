"""One row changes nothing but itself: reading A followed by B equals reading A, then reading B."""

import functools

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import polars as pl
import pytest
import scipy.sparse
from hypothesis import example, given, settings
from hypothesis import strategies as st
from typed_columns import COLUMNS, OBJECTS, table_of

from hushfit._core.queries.contributions import bounded
from hushfit._data.sources import column_names
from hushfit._data.sources.memory import matching_table, training_table
from hushfit._data.sources.series import pandas_series
from hushfit._data.table.identifiers import identities
from hushfit._data.table.missing_codes import without_codes
from hushfit._schema.columns import Date
from hushfit._schema.layout import ParseOptions
from hushfit._schema.text import CellType
from hushfit.exceptions import InputError

pytestmark = pytest.mark.filterwarnings("error")

STYLES = [{"decimal": "."}, {"decimal": ","}, {"kind": "boolean"}]
STYLES += [{"kind": "date", "day_first": first} for first in (True, False)]
STYLES += [{"kind": "date", "latest": 0}]
CODES = (0, 1.5, 1e300, "-1", "a", "true", "1970-01-02")
LENGTHS = pytest.mark.parametrize("long", [False, pytest.param(True, marks=pytest.mark.long)])


def cells_read(index, cells, _number):
    """All that a query can learn of each cell of a column, as text so that NaN equals NaN."""
    column = cells.column(index)
    codes, forms = column.distinct()
    readable = np.flatnonzero(forms != CellType.UNREADABLE)
    values = dict(zip(readable.tolist(), column.values(readable), strict=True))
    hashes = column.hashes()
    labels = [(forms[k], values.get(k), k in values and hashes[k]) for k in codes.tolist()]
    numbers = [column.numbers(ParseOptions(index, **style)) for style in STYLES]
    people = identities(index, cells, 0).tolist()
    rows = zip(labels, people, cells.weights, *numbers, strict=True)
    return list(map(repr, rows))


def read(table, index):
    pieces = table.open().map(functools.partial(cells_read, index))
    return table.header, [row for piece in pieces for row in piece]


def in_every_role(column):
    """A weight and a group come in the same way, and `cells_read` reads the column as both."""
    beside = np.zeros((len(column), 1))
    table = bounded(training_table(beside, column, [column]), person=False, max_weight=2.0)
    found = {"target": read(table, 1), "weight and group": read(table, 2)}
    if (features := table_of(column)) is not None:
        found["feature"] = read(training_table(features), 0)
    coded = without_codes(training_table(beside, column), [None, Date(missing_codes=CODES)])
    return {**found, "with missing codes": read(coded, 1)}


def assert_law(reader, parts):
    whole = reader([cell for part in parts for cell in part])
    apart = [reader(part) for part in parts]
    for role, (header, rows) in whole.items():
        assert {found[role][0] for found in apart} == {header}, role
        assert [row for found in apart for row in found[role][1]] == rows, role


def lists_of(awkward, others):
    # By index, since some of these cells cannot be printed.
    chosen = st.sampled_from(range(len(awkward))).map(lambda index: awkward[index])
    return st.lists(chosen | others, max_size=6)


def check(reader, awkward, others, examples):
    """The awkward cells one by one, and then lists A and B of any cells."""
    assert_law(reader, [[], *([cell] for cell in awkward)])
    if not examples:
        return
    some = lists_of(awkward, others)

    @settings(max_examples=examples)
    @given(st.data())
    def law(data):
        assert_law(reader, [data.draw(some), data.draw(some)])

    law()


@LENGTHS
@pytest.mark.parametrize("name", COLUMNS)
def test_a_column_obeys_the_law_in_every_role(name, long):
    build, awkward, others = COLUMNS[name]
    check(lambda cells: in_every_role(build(cells)), awkward, others, 25 if long else 0)


@settings(max_examples=60)
@given(st.sampled_from(list(COLUMNS)), st.data())
def test_any_cells_of_any_column_obey_the_law(name, data):
    build, awkward, others = COLUMNS[name]
    parts = [data.draw(lists_of(awkward, others)) for _ in "AB"]
    assert_law(lambda cells: in_every_role(build(cells)), parts)


def by_column(table):
    return {index: read(table, index) for index in range(len(table.header.names))}


ROWS = [[1.0, "a"], (2, None), np.array([0.5, 3]), [1.0], [], [1, 2, 3], [[1, 2], [3, 4]]]
ROWS += [None, 7, "ab", {"a": 1}, np.zeros((2, 2)), np.array(1), pd.Series([1, 2]), range(2)]
ANY_ROW = st.lists(OBJECTS[1], max_size=3)


@LENGTHS
def test_a_list_of_rows_obeys_the_law_for_a_fitted_model(long):
    def reader(rows):
        options = {"named": False, "unused": (), "model": "", "y": np.zeros(len(rows))}
        return by_column(matching_table(rows, ["x0", "x1"], **options))

    check(reader, ROWS, ANY_ROW, 300 if long else 10)


@settings(max_examples=30)
@given(st.sampled_from(ROWS) | ANY_ROW, st.integers(0, 2))
@example([1.0], 0)
@example([1.0, 2.0, 3.0], 0)
def test_one_odd_row_anywhere_in_a_list_changes_no_other(odd, place):
    rows = [[1.0, "a"], [2.5, "b"]]
    found = by_column(training_table([*rows[:place], odd, *rows[place:]]))
    for _, cells in found.values():
        del cells[place]
    assert found == by_column(training_table(rows))


@pytest.mark.parametrize("mask", [False, True])
def test_a_structured_array_obeys_the_law(mask):
    def reader(rows):
        records = np.array(rows, [("n", "i8"), ("word", "S9"), ("when", "M8[s]")])
        gaps = [(n == 0, False, n == 0) for n, _, _ in rows]
        return by_column(training_table(np.ma.array(records, mask=gaps) if mask else records))

    check(reader, [(2**60 + 1, b"a b", 0), (0, b"\xff", 2**62)], st.nothing(), 3)


@LENGTHS
@pytest.mark.parametrize("store", ["csr", "csc", "coo"])
def test_a_sparse_matrix_obeys_the_law(store, long):
    def reader(rows):
        entries = np.array([entry for row in rows for entry in row]).reshape(-1, 2)
        starts = np.cumsum([0, *map(len, rows)])
        stored = (entries[:, 1], entries[:, 0].astype(int), starts)
        table = training_table(scipy.sparse.csr_array(stored, (len(rows), 3)).asformat(store))
        pieces = table.open().map(lambda cells, _: cells.entries(np.arange(3)))
        return {0: (table.header, [repr(row) for p in pieces for row in p.toarray().tolist()])}

    cancelling = [(0, value) for value in (1e300, 1.0, -1e300, 2.0) * 5]
    awkward = [cancelling, [(2, 1.0), (0, np.nan)], [], [(1, 1e308), (1, 1e308)]]
    rows = st.lists(st.tuples(st.integers(0, 2), st.floats()), max_size=20)
    check(reader, awkward, rows, 200 if long else 3)


@pytest.mark.parametrize("name", ["Int64", "boolean", "categorical zoned", "binary[pyarrow]"])
@pytest.mark.parametrize("partitions", [1, 3])
def test_dask_reads_as_pandas_does_however_it_is_partitioned(name, partitions):
    build, awkward, _ = COLUMNS[f"pandas Series {name}"]
    frame = build(awkward).to_frame("x")
    lazy = dd.from_pandas(frame, npartitions=partitions)
    for X in (lazy, frame):
        for index in range(3):
            header, rows = read(training_table(X, lazy["x"], [lazy["x"]]), index)
            expected = read(training_table(frame, frame["x"], [frame["x"]]), index)
            assert (header.kinds, rows) == (expected[0].kinds, expected[1])


@pytest.mark.parametrize("name", ["masked i8", "masked ?", "numpy S9"])
def test_a_dask_array_obeys_the_law(name):
    def reader(cells):
        column = da.from_array(COLUMNS[name].build(cells), chunks=2, asarray=False, name=False)
        return by_column(training_table(column[:, None], column))

    assert_law(reader, [[cell] for cell in COLUMNS[name].awkward])


@pytest.mark.parametrize("as_frame", [False, True])
def test_a_dask_categorical_obeys_the_law_beside_an_array(as_frame):
    def reader(cells):
        with dask.config.set({"dataframe.convert-string": False}):
            column = dd.from_pandas(pd.Series(cells, dtype=object, name="y"), chunksize=1)
        y = (column.to_frame() if as_frame else column).astype("category")
        return by_column(training_table(np.zeros((len(cells), 1)), y))

    assert_law(reader, [["a"], [None], [2**60 + 1], [0.5]])


@pytest.mark.parametrize("rows", [2, 3])
def test_the_number_of_warnings_does_not_count_a_dask_arrays_rows(rows):
    column = da.zeros((rows, 1), chunks=2)
    with pytest.warns(UserWarning, match="column-vector") as caught:
        by_column(training_table(column, column))
    assert len(caught) == 1


@pytest.mark.parametrize("hashed", [None, lambda _: 0], ids=["unhashable", "hashable"])
def test_a_subclass_of_text_is_read_by_its_characters(hashed):
    class Caseless(str):
        __hash__ = hashed

        def __eq__(self, other):
            return self.lower() == other.lower()

        def __str__(self):
            return self

    assert read(training_table([[Caseless("A")], [Caseless("a")]]), 0) == read(
        training_table([["A"], ["a"]]), 0
    )


@pytest.mark.parametrize("cell", [1.5, "text"])
def test_the_label_of_a_row_does_not_change_the_names_of_the_columns(cell):
    frame = pd.DataFrame({"dtype": [cell], "id": [7]}, index=["names"])
    assert column_names(frame) == ["dtype", "id"]


def test_the_refusal_of_a_nested_type_lists_no_level():
    column = pl.Series("x", [["secret"]], pl.List(pl.Enum(["secret"])))
    with pytest.raises(InputError, match="has type List;"):
        training_table(column.to_frame())


def test_pieces_of_a_categorical_show_only_their_own_levels():
    cells = ["b", "a", "a", "b", "c", None, "a", "b", "a", "b", "c", "d"]
    series = pandas_series("x", pd.Series(pd.Categorical(cells, list("dcba"))))
    spans = [slice(0, 2), slice(2, 4), slice(4, 6), slice(6, 8), slice(8, 12), slice(0, 0)]
    for at, piece in [(at, series.piece(at)) for at in spans]:
        codes, forms = piece.distinct()
        assert piece.values(codes) == cells[at]
        assert len(forms) == len(set(cells[at]))
