"""One table gives one model, whatever holds it; and no cell makes its container raise."""

import decimal
import tracemalloc

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
import scipy.sparse

import hushfit as hf
from hushfit._core import queries
from hushfit._data.columns import from_numpy
from hushfit._data.sources.memory import training_table
from hushfit._schema.layout import ParseOptions

ROWS = 3000
RNG = np.random.default_rng(0)
FRAME = pd.DataFrame(
    {
        "age": RNG.integers(18, 90, ROWS),
        "income": np.where(RNG.random(ROWS) < 0.02, np.nan, RNG.lognormal(10, 0.5, ROWS)),
        "member": RNG.random(ROWS) < 0.4,
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(0, 900, ROWS), "D"),
        "town": RNG.choice(["east", "west", "north"], ROWS),
    }
)
LABELS = pd.Series(np.where(FRAME["age"] + 20 * FRAME["member"] > 60, "old", "young"))
MATRIX = RNG.integers(-9, 10, (ROWS, 4)) * (RNG.random((ROWS, 4)) < 0.5)
Y = MATRIX @ [1.0, -2.0, 0.0, 0.5] + RNG.normal(size=ROWS)


def classifier(X, y):
    return hf.LogisticRegression(epsilon=4, random_state=0).fit(X, y)


def regressor(X, y=Y, **options):
    return hf.LinearRegression(**{"epsilon": 4, "random_state": 0, **options}).fit(X, y)


def in_chunks(frame):
    table = pa.Table.from_pandas(frame)
    return pa.concat_tables([table[:7], table[:0], table[7:]])


@pytest.mark.parametrize(
    ("convert", "convert_labels"),
    [
        (pl.from_pandas, pl.from_pandas),
        (lambda f: pl.from_pandas(f).cast({"joined": pl.Date}), list),
        (pa.Table.from_pandas, pa.array),
        (pa.RecordBatch.from_pandas, lambda y: y.to_numpy(str)),
        (in_chunks, pd.Categorical),
        (lambda f: f.convert_dtypes(), lambda y: y.to_frame("y")),
        (lambda f: f.convert_dtypes(dtype_backend="pyarrow"), lambda y: y.astype(object)),
        (lambda f: f.astype({"town": object, "age": np.uint8}), lambda y: y.astype("category")),
        (lambda f: f.astype({"town": "string[python]"}).set_index(f.index[::-1]), tuple),
    ],
)
def test_every_frame_library_gives_one_model(convert, convert_labels):
    expected, model = classifier(FRAME, LABELS), classifier(convert(FRAME), convert_labels(LABELS))
    assert model.schema_ == expected.schema_
    np.testing.assert_array_equal(model.coef_, expected.coef_)
    np.testing.assert_array_equal(
        model.predict_proba(convert(FRAME)), expected.predict_proba(FRAME)
    )


def test_every_categorical_dtype_gives_one_model():
    frame = FRAME.astype({"town": "category"})
    enum = pl.from_pandas(FRAME).cast({"town": pl.Enum(["west", "secret", "north", "east"])})
    expected = classifier(frame, LABELS)._model
    for table in (pl.from_pandas(frame), in_chunks(frame), enum):
        assert classifier(table, LABELS)._model == expected


@pytest.mark.parametrize(
    "convert",
    [
        np.asfortranarray,
        np.ma.masked_invalid,
        pd.DataFrame,
        lambda m: m.astype(np.float16),
        lambda m: m.astype(">f8"),
        lambda m: m.astype(np.longdouble),
        lambda m: np.broadcast_to(m.astype(float), m.shape),
        lambda m: pd.DataFrame(m).astype(pd.SparseDtype(float, 0)),
    ],
)
def test_every_kind_of_array_gives_one_model(convert):
    assert regressor(convert(MATRIX))._model == regressor(MATRIX)._model


def test_lists_of_numbers_are_read_as_numbers():
    model = regressor(MATRIX.tolist(), Y.tolist())
    np.testing.assert_allclose(model.coef_, [1, -2, 0, 0.5], atol=0.1)


def test_row_order_and_threads_do_not_change_the_model(monkeypatch):
    frame, labels = pd.concat([FRAME] * 9), pd.concat([LABELS] * 9)
    order = np.random.default_rng(1).permutation(len(frame))
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    expected = classifier(frame, labels)._model
    monkeypatch.setenv("OMP_NUM_THREADS", "3")
    assert classifier(frame.iloc[order], labels.iloc[order])._model == expected


@pytest.mark.parametrize("store", ["csr_array", "csc_array", "coo_matrix", "lil_matrix"])
def test_sparse_input_gives_the_dense_result(store):
    matrix = getattr(scipy.sparse, store)(MATRIX)
    model, dense = regressor(matrix, epsilon=1e4), regressor(MATRIX, epsilon=1e4)
    assert model._model == regressor(scipy.sparse.csr_matrix(MATRIX), epsilon=1e4)._model
    np.testing.assert_allclose(model.coef_, dense.coef_, atol=0.02)
    for fitted in (model, dense):
        np.testing.assert_allclose(fitted.predict(matrix), fitted.predict(MATRIX), atol=1e-9)


def test_sparse_input_is_not_made_dense():
    rows, columns = 40_000, 5000
    slots = np.random.default_rng(2).integers(0, columns, rows)
    matrix = scipy.sparse.csr_array((np.ones(rows), (np.arange(rows), slots)), (rows, columns))
    regressor(scipy.sparse.csr_array(MATRIX))  # loads the kernels
    tracemalloc.start()
    regressor(matrix, slots % 2.0).predict(matrix)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < rows * columns / 2  # a quarter of the dense int16 cells


def odd_columns():
    top = 2**63 - 1
    broken = pa.array([b"\xff\xfe", b"ok", None, b""])
    yield pa.array([top, -top, None, 0], pa.timestamp("s"))
    yield pa.array([top, -top, None, 0], pa.duration("ns"))
    yield pa.array([2**31 - 1, -(2**31), None, 0], pa.date32())
    yield pa.array([86399, 0, None, 1], pa.time32("s"))
    yield pa.array([2**64 - 1, 0, None, 1], pa.uint64())
    yield pa.array([decimal.Decimal(10**70), 0, None, 1], pa.decimal256(76, 2))
    yield pa.array(np.float16([np.inf, np.nan, -0.0, 1]))
    yield pa.nulls(4)
    yield broken
    yield broken.view(pa.string())
    yield broken.cast(pa.binary_view()).dictionary_encode()
    yield pa.array(["x" * 40_000, "\0", None, "1e999"], pa.string_view())
    yield pa.array([1.5, np.nan, None, np.inf]).dictionary_encode()
    yield pa.array([True, False, None, True]).dictionary_encode()
    for unit in ("M8[Y]", "M8[3M]", "M8[as]", ">M8[s]", "m8[Y]", "m8"):
        yield np.array([top, -top, -top - 1, 0]).astype(unit)
    yield np.array([np.finfo(np.longdouble).max, 0, np.nan, 1])
    yield np.array(["\ud800", "", "a", "\U0010ffff"])
    yield np.array([b"\xff", b"", b"a", b"1"])
    yield pd.Series([{}, 1j, decimal.Decimal("sNaN"), np.timedelta64("NaT")], dtype=object)
    yield pd.Series([10**5000, pd.NaT, np.ma.masked, np.arange(3)], dtype=object)
    yield pd.Series(pd.Categorical([(1, 2), None, 10**30, "a"]))
    yield pd.Series(pd.cut([1, 2, 3, np.nan], 2))
    yield pd.Series(pd.PeriodIndex(["2020-01", None, "0001-01", "9999-12"], freq="M"))
    yield pl.Series([object(), None, 1, "a"], dtype=pl.Object)


def as_table(column):
    if isinstance(column, np.ndarray):
        return column[:, None]
    return (
        pa.table({"x0": column}) if isinstance(column, pa.Array) else column.rename("x0").to_frame()
    )


@pytest.mark.parametrize(
    "column",
    list(odd_columns()),
    ids=lambda c: str(c.type if isinstance(c, pa.Array) else c.dtype)[:30],
)
@pytest.mark.filterwarnings("error", "ignore::hushfit.DataWarning")
def test_no_cell_raises_or_warns_however_its_column_is_declared(column):
    readings = [ParseOptions(0, kind) for kind in ("number", "date", "boolean")]
    for rows in (4, 0):
        parts = training_table(as_table(column[:rows])).open()
        for query in (
            queries.Magnitudes(readings, pooled=False),
            queries.TypeCounts([0]),
            queries.ClassCounts(0, ("a", 1)),
            queries.NewLevels([0], [()], [False], 1.0),
        ):
            total = parts.total(lambda part, _, query=query: query.partial(part))
            votes = getattr(total, "bins", total).sum() + sum(getattr(total, "named", {}).values())
            assert votes <= rows * query.l1_bound


@pytest.mark.parametrize("unit", ["Y", "M", "W", "D", "h", "10s", "ns"])
def test_numpy_dates_of_any_unit_are_days(unit):
    cells = np.array(["1981-01-01", "NaT"], f"M8[{unit}]")
    np.testing.assert_allclose(from_numpy(cells).numbers(ParseOptions(0, "date")), [4018, np.nan])


@pytest.mark.parametrize(
    ("X", "y", "cause"),
    [
        (MATRIX[:, 0], Y, "two dimensions"),
        (MATRIX[:, :0], Y, "0 feature"),
        (MATRIX, Y[1:], "inconsistent numbers"),
        (MATRIX, MATRIX, "1d array"),
        (MATRIX, None, "requires y"),
        (MATRIX * 1j, Y, "Complex"),
        (FRAME[["age", "age"]], Y, "two columns are called 'age'"),
        (pa.table({"tags": [[1]]}), [1], "column 'tags'"),
        (pl.from_pandas(FRAME).lazy(), Y, "collect"),
    ],
)
def test_what_is_wrong_with_a_table_as_a_whole_is_refused_free_of_charge(X, y, cause, tmp_path):
    ledger = hf.Ledger(tmp_path / "ledger", epsilon=9, delta=1e-4)
    with pytest.raises(hf.InputError, match=cause):
        regressor(X, y, ledger=ledger)
    assert not ledger.entries()
