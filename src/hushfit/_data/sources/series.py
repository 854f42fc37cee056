"""Take one column out of its container, looking at the container's class and dtype alone.

Frame libraries are recognised by their modules, and none is imported here. No converter that
infers a type from the values is used: one row could change what it infers, or make it raise.
"""

import contextlib
import dataclasses
import functools
import sys
import threading
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
import pyarrow as pa

from hushfit._data.columns import (
    UNREADABLE,
    DecimalColumn,
    ObjectColumn,
    RawColumn,
    arrow_kind,
    from_arrow,
    from_numpy,
    in_use,
    numpy_kind,
    unsupported,
)
from hushfit._data.parsing.text import valid_text
from hushfit._schema.header import Kind
from hushfit._utils.arrays import Array
from hushfit.exceptions import InputError

_TYPED_FOR_ARROW = ("ArrowExtensionArray", "IntegerArray", "FloatingArray", "BooleanArray")


@dataclasses.dataclass(frozen=True)
class Series:
    """One whole column. `piece` converts a range of its rows. For `rounded`, see `Table`."""

    name: str | None
    kind: Kind
    rows: int
    piece: Callable[[slice], RawColumn]
    rounded: bool = False


def is_a(value: object, module: str, *names: str) -> bool:
    classes = (getattr(sys.modules.get(module), name, ()) for name in names)
    return isinstance(value, tuple(classes))


def is_pandas_column(data: object) -> bool:
    return is_a(data, "pandas", "Series", "Index") or is_a(
        data, "pandas.api.extensions", "ExtensionArray"
    )


def objects(cells: Iterable[object]) -> Array:
    """Each cell as it is. `np.array` would look inside them for a shape."""
    return np.fromiter(cells, dtype=object)


def numpy_series(name: str | None, cells: Array) -> Series:
    return Series(name, numpy_kind(name, cells.dtype), len(cells), lambda at: from_numpy(cells[at]))


def arrow_series(name: str | None, cells: Any) -> Series:
    return Series(name, arrow_kind(name, cells.type), len(cells), lambda at: from_arrow(cells[at]))


def polars_series(name: str | None, cells: Any) -> Series:
    if is_a(cells.dtype, "polars", "Object"):
        return numpy_series(name, objects(cells.to_list()))
    if cells.dtype.is_nested():
        raise unsupported(name, cells.dtype.base_type())  # in full, it lists an Enum's levels
    if is_a(cells.dtype, "polars", "Int128", "UInt128"):  # Arrow has no such type
        digits = cells.cast(str).to_arrow()
        return Series(name, "number", len(cells), lambda at: DecimalColumn(digits[at]))
    return arrow_series(name, cells.to_arrow())


def pandas_series(name: str | None, column: Any) -> Series:
    """Of a Series, an Index or an extension array."""
    if is_a(column, "pandas", "MultiIndex"):
        levels = map(_levels_in_use, column.levels, column.codes)
        rows = zip(*(cells[picks] for cells, picks in levels), strict=True)
        return numpy_series(name, objects(rows))
    cells = column.array if is_a(column, "pandas", "Series", "Index") else column
    if isinstance(column.dtype, np.dtype) or _is_wrapped_numpy(cells):
        return numpy_series(name, np.asarray(cells))
    kind, read = _extension_reader(name, cells)
    return Series(name, kind, len(cells), lambda at: read(cells[at]))


def categorical_cells(column: Any) -> Array:
    """The cells of a pandas Series or one-column frame, as objects, without its level list."""
    cells = (column.iloc[:, 0] if column.ndim == 2 else column).astype("category").array
    levels, picks = _levels_in_use(cells.categories, cells.codes)
    return levels.take(picks)


def _is_wrapped_numpy(cells: Any) -> bool:
    return is_a(cells, "pandas.arrays", "NumpyExtensionArray") and not _is_text(cells)


def _is_text(cells: Any) -> bool:
    return is_a(cells.dtype, "pandas", "StringDtype")


def _extension_reader(name: str | None, cells: Any) -> tuple[Kind, Callable[[Any], RawColumn]]:
    dtype = cells.dtype
    if is_a(dtype, "pandas", "CategoricalDtype"):
        return "category", _category_reader(cells.categories)
    if is_a(dtype, "pandas", "SparseDtype"):
        return numpy_kind(name, dtype.subtype), _sparse
    if is_a(dtype, "pandas", "DatetimeTZDtype"):
        return "date", lambda some: from_numpy(_in_utc(some))
    if is_a(cells, "pandas.arrays", *_TYPED_FOR_ARROW):
        try:
            kind = arrow_kind(name, pa.array(cells[:0]).type)
            return kind, lambda some: from_arrow(pa.array(some))
        except InputError:
            pass  # such as lists, which pandas hands over one at a time
    return "text" if _is_text(cells) else "category", lambda some: ObjectColumn(_boxed(some))


def _in_utc(cells: Any) -> Array:
    return np.asarray(cells, f"datetime64[{cells.dtype.unit}]")


def _sparse(cells: Any) -> RawColumn:
    """Filled in by hand, because the dtype that pandas gives depends on whether there are gaps."""
    values = np.ma.MaskedArray(np.zeros(len(cells), cells.dtype.subtype), mask=True)
    if not sys.modules["pandas"].isna(cells.fill_value):
        values[:] = cells.fill_value
    values[cells.sp_index.to_int_index().indices] = cells.sp_values
    return from_numpy(values)


def _category_reader(levels: Any) -> Callable[[Any], RawColumn]:
    """Pieces that use the same levels share one reading of them. No other level is read."""
    lock = threading.Lock()

    @functools.lru_cache(maxsize=1)
    def levels_at(used: bytes) -> ObjectColumn:
        return ObjectColumn(_levels_at(levels, np.frombuffer(used, np.intp)))

    def read(some: Any) -> RawColumn:
        used, picks = _codes_in_use(some.codes)
        with lock:  # or threads that start together would each read them
            column = levels_at(used.tobytes())
        return column.repeated(picks)

    return read


def _codes_in_use(codes: Array) -> tuple[Array, Array]:
    used, picks = in_use(np.add(codes, 1, dtype=np.intp))
    return used - 1, picks


def _levels_at(levels: Any, codes: Array) -> Array:
    """As objects. The code -1 marks an empty cell."""
    cells, filled = np.full(len(codes), None), codes >= 0
    cells[filled] = _boxed(levels if filled.sum() == len(levels) else levels.take(codes[filled]))
    return cells


def _levels_in_use(levels: Any, codes: Array) -> tuple[Array, Array]:
    """Objects, and each cell's index into them."""
    used, picks = _codes_in_use(codes)
    return _levels_at(levels, used), picks


def _boxed(cells: Any) -> Array:
    """The cells of an Index or an extension array, as objects."""
    if _is_text(cells) and cells.dtype.storage != "python":
        return objects(valid_text(pa.array(getattr(cells, "array", cells))).to_pylist())
    plain = isinstance(cells.dtype, np.dtype) and cells.dtype.kind not in "Mm"
    if _is_text(cells) or (plain and not is_a(cells, "pandas", "MultiIndex")):
        return np.asarray(cells, dtype=object)
    # One at a time: in bulk, pandas raises for all if one date is too far for its zone.
    zoned = is_a(cells.dtype, "pandas", "DatetimeTZDtype")
    boxed = objects(_in_utc(cells)) if zoned else np.full(len(cells), UNREADABLE, object)
    for row in range(len(cells)):
        with contextlib.suppress(Exception):
            boxed[row] = cells[row]
    return boxed
