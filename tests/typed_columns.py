"""Every container and dtype of a column: how to build it, awkward cells, and a source of more."""

import collections
import datetime as dt
import functools
import uuid
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
from hypothesis import strategies as st


class Typed(NamedTuple):
    build: Callable
    awkward: list
    others: st.SearchStrategy = st.nothing()


class Unprintable:
    def __str__(self):
        raise RuntimeError("secret")


TOP = 2**63 - 1
FAR = 253402300799  # seconds to the end of the year 9999, which Paris is already past
FLOATS = [1.0, float("nan"), 0.1, -0.0, float("inf")], st.floats(width=16)
INTEGERS = [2**60, 2**60 + 1, 0, -TOP], st.integers(-TOP, TOP)
TICKS = [0, 1_700_000_000, FAR, TOP, -TOP], st.integers(-TOP, TOP)
TRUTHS = [True, False], st.nothing()
WORDS = ["a", " A ", "1,5", "1.234", "2/1/24", "NA", "", "é"], st.text()
BYTES = [b"Paris", b"New York", b"\xff", b"\x00\x00A", b"1.5", b""], st.binary()
DECIMALS = [Decimal("0.35"), Decimal(0), Decimal(10**18 + 1)], st.decimals(-9, 9, places=2)
PACKED = [bytes(16), b" " * 16, b"\xff" * 16], st.binary(min_size=16, max_size=16)
OBJECTS = (
    [
        *(1, 1.5, True, "1", "\ud800", b"a b", 2**60 + 1, 10**5000, Decimal("1.500"), pd.NA),
        *([1], [1, 2], (1, 2), np.zeros((2, 2)), Unprintable(), uuid.UUID(int=1), Fraction(1, 3)),
        *(dt.date.max, dt.timedelta(1), dt.time(6), np.datetime64(TOP, "Y"), np.longdouble(1)),
    ],
    st.floats() | st.integers() | st.text() | st.binary() | st.decimals() | st.datetimes(),
)


def nullable(build, cells):
    return Typed(build, [*cells[0], None], cells[1])


def masked(dtype, cells):
    filler = np.zeros((), dtype).item() if np.dtype(dtype).kind != "M" else 0
    values = np.array([filler if cell is None else cell for cell in cells], dtype)
    gaps = [cell is None for cell in cells]
    return np.ma.array(values, mask=gaps if any(gaps) else np.ma.nomask)


def objects(cells):
    return np.fromiter(cells, object)


def arrow(dtype, cells):
    if pa.types.is_temporal(dtype):
        return pa.array(cells, pa.int32() if dtype.bit_width == 32 else pa.int64()).cast(dtype)
    if dtype == pa.float16():
        return pa.array(cells, pa.float32()).cast(dtype)
    return pa.array(cells, dtype)


def in_chunks(build, cells):
    return pa.chunked_array([build(cells[:1]), build([]), build(cells)[1:]])


def dictionary(build, cells):
    """Backwards, with each null as an entry of the dictionary."""
    indices = pa.array(range(len(cells))[::-1], pa.int16())
    return pa.DictionaryArray.from_arrays(indices, build(cells[::-1]))


def zoned(cells):
    ticks = np.array([-TOP - 1 if cell is None else cell for cell in cells], "M8[s]")
    return pd.Series(ticks).dt.tz_localize("UTC").dt.tz_convert("Europe/Paris").array


def sparse(dtype, fill, cells):
    return pd.arrays.SparseArray(
        objects([fill if cell is None else cell for cell in cells]), fill_value=fill
    ).astype(pd.SparseDtype(dtype, fill))


def pairs(cells):
    return pd.MultiIndex.from_arrays([pd.Index(cells, dtype=object), [0] * len(cells)])


NUMPY = {
    **dict.fromkeys(["f2", "f4", ">f8", "g"], FLOATS),
    **dict.fromkeys(["M8[s]", "M8[Y]", "m8[ns]"], TICKS),
    "i8": INTEGERS,
    "?": TRUTHS,
    "U9": WORDS,
    "T": WORDS,
    "S9": BYTES,
    "V16": PACKED,
}
ARROW = {
    **dict.fromkeys([pa.float16(), pa.float32(), pa.float64()], FLOATS),
    **dict.fromkeys([pa.string(), pa.large_string(), pa.string_view()], WORDS),
    **dict.fromkeys([pa.binary(), pa.large_binary(), pa.binary_view()], BYTES),
    **dict.fromkeys([pa.timestamp("s", "Europe/Paris"), pa.duration("us"), pa.date64()], TICKS),
    **dict.fromkeys([pa.date32(), pa.time32("s")], ([0, 86399, 2**31 - 1], st.nothing())),
    **dict.fromkeys([pa.decimal128(38, 2), pa.decimal256(70, 30)], DECIMALS),
    pa.int64(): INTEGERS,
    pa.bool_(): TRUTHS,
    pa.binary(16): PACKED,
    pa.null(): ([], st.nothing()),
}
POLARS = {
    pl.Float32: FLOATS,
    pl.Int64: INTEGERS,
    pl.Int128: ([2**100, 2**100 + 1, -(2**127), 1], st.integers(-(2**127), 2**127 - 1)),
    pl.Boolean: TRUTHS,
    pl.String: WORDS,
    pl.Categorical: WORDS,
    pl.Binary: BYTES,
    pl.Decimal(38, 2): DECIMALS,
    pl.Datetime("ms", "Europe/Paris"): TICKS,
    pl.Duration("ns"): TICKS,
    pl.Object: ([1, "a", 1.5, b"a"], st.nothing()),
}


def _arrow_columns():
    for dtype, cells in ARROW.items():
        yield str(dtype), functools.partial(arrow, dtype), cells
    yield "uuid", lambda cells: pa.array(cells, pa.binary(16)).cast(pa.uuid()), PACKED
    yield "invalid string", lambda cells: pa.array(cells, pa.binary()).view(pa.string()), BYTES


def _pandas_arrays():
    def typed(dtype):
        return lambda cells: pd.array(cells, dtype)

    def backed(dtype):
        return lambda cells: pd.arrays.ArrowExtensionArray(arrow(dtype, cells))

    yield "Int64", typed("Int64"), INTEGERS
    yield "Float32", typed("Float32"), FLOATS
    yield "boolean", typed("boolean"), TRUTHS
    yield "string[python]", typed("string[python]"), WORDS
    yield "string[pyarrow]", typed("string[pyarrow]"), WORDS
    yield "object", lambda cells: pd.arrays.NumpyExtensionArray(objects(cells)), OBJECTS
    yield "zoned", zoned, TICKS
    yield "categorical zoned", lambda cells: pd.Categorical(zoned(cells)), TICKS
    for name, cells in {"integers": INTEGERS, "words": WORDS, "truths": TRUTHS}.items():
        yield f"categorical {name}", lambda cells: pd.Categorical(objects(cells)), cells
    yield "period", typed("period[D]"), (["2020-01-01", "9999-12-31"], st.nothing())
    yield "interval", typed("interval[float64]"), ([pd.Interval(0.0, 1.0)], st.nothing())
    yield "sparse with NaN", functools.partial(sparse, "i8", np.nan), INTEGERS
    yield "sparse with 0", functools.partial(sparse, "u8", 0), ([2**63 + 1, 0], st.nothing())
    for dtype in (pa.float64(), pa.int64(), pa.binary(), pa.timestamp("s", "Europe/Paris")):
        yield f"{dtype}[pyarrow]", backed(dtype), ARROW[dtype]
    yield "list[pyarrow]", backed(pa.list_(pa.int64())), ([[1], [2, None], []], st.nothing())


def _columns():
    for sequence in (list, tuple, collections.deque):
        yield sequence.__name__, nullable(sequence, OBJECTS)
    yield "numpy object", nullable(objects, OBJECTS)
    for dtype, cells in NUMPY.items():
        yield f"numpy {dtype}", Typed(functools.partial(np.array, dtype=dtype), *cells)
        yield f"masked {dtype}", nullable(functools.partial(masked, dtype), cells)
    for name, build, cells in _arrow_columns():
        yield f"arrow {name}", nullable(build, cells)
        yield f"chunked {name}", nullable(functools.partial(in_chunks, build), cells)
        yield f"dictionary {name}", nullable(functools.partial(dictionary, build), cells)
    for name, build, cells in _pandas_arrays():
        yield f"pandas array {name}", nullable(build, cells)
        for holder in (pd.Series, pd.Index):
            held = functools.partial(_held, holder, build)
            yield f"pandas {holder.__name__} {name}", nullable(held, cells)
    yield "pandas MultiIndex", nullable(pairs, INTEGERS)
    for dtype, cells in POLARS.items():
        yield f"polars {dtype}", nullable(functools.partial(_polars, dtype), cells)


def _held(holder, build, cells):
    array = build(cells)
    return holder(array, dtype=array.dtype)


def _polars(dtype, cells):
    if dtype.is_temporal():
        return pl.Series(cells, dtype=pl.Int64).cast(dtype)
    return pl.Series(cells, dtype=dtype)


COLUMNS = dict(_columns())


def table_of(column):
    """A table of the column's own library, with that column alone."""
    if isinstance(column, pa.Array):
        return pa.record_batch({"x": column})
    if isinstance(column, pa.ChunkedArray):
        return pa.table({"x": column})
    if isinstance(column, pl.Series):
        return column.to_frame("x")
    if isinstance(column, np.ndarray):
        return column[:, None]
    if isinstance(column, pd.Series):
        return column.to_frame("x")
    return None
