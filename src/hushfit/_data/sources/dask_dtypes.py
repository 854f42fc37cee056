"""Undo what one null does to a partition that Dask reads from a file.

With NumPy dtypes, a null turns the partition's integers into floats and its booleans into objects
or text, whatever Dask declares. Lost digits cannot be restored, so every partition loses the same.
Claim: after `as_declared`, a cell reads alike whether or not its partition holds a null.
Guarded by tests/data/sources/test_dask_dtypes.py.
"""

import contextlib
import dataclasses
import functools
import sys
from typing import Any

import numpy as np

from hushfit._data.columns import NumberColumn
from hushfit._data.sources.series import is_a
from hushfit._data.storage.partitions import Partitions
from hushfit._data.table.table import RawBatch, Table
from hushfit._schema.layout import ParseOptions
from hushfit._utils.arrays import Array
from hushfit._utils.deferred_warnings import warn

_EXACT = 2**53  # floats hold every integer below this
# The last two hold the positions that a mask picks, and are absent if it picks all.
_ARRAY_IN_MEMORY = {"array", "original-array", "arange", "shuffle-sorter", "shuffle-taker"}
_FRAME_IN_MEMORY = {*_ARRAY_IN_MEMORY, "frompandas", "fromarray", "array-from-dask-array"}
_FRAME_IN_MEMORY |= {"zpartd"}  # a shuffle's store, which is absent if the rows are in order


def is_dask_array(data: Any) -> bool:
    return is_a(data, "dask.array", "Array")


def may_be_retyped(collection: Any) -> bool:
    """Unless its first tasks all cut up a table in memory. A persisted one may hide its source.

    A frame's nullable integers become floats on their way into an array.
    """
    from dask.core import get_deps
    from dask.utils import key_split

    trusted = _ARRAY_IN_MEMORY if is_dask_array(collection) else _FRAME_IN_MEMORY
    inputs = get_deps(dict(collection.__dask_graph__()))[0]
    return any(key_split(key) not in trusted for key in inputs if not inputs[key])


def loses_digits(collection: Any, position: int) -> bool:
    dtype, kinds = dtypes_of(collection)[position], "iuf" if is_dask_array(collection) else "iu"
    is_wide = isinstance(dtype, np.dtype) and dtype.kind in kinds and dtype.itemsize == 8
    return is_wide and may_be_retyped(collection)


def conformed(data: Any) -> Any:
    """An array's blocks are mended first, since Dask casts those it joins to the first's dtype."""
    if not (is_dask_array(data) and data.dtype.kind in "biufO" and may_be_retyped(data)):
        return data
    from dask.array.utils import meta_from_array

    mend = _as_objects if data.dtype == object else functools.partial(_as_declared, data.dtype)
    return data.map_blocks(mend, meta=mend(meta_from_array(data)))


def _as_objects(block: Any) -> Any:
    """Without a null, a block of nullable booleans or of categories has a dtype of its own."""
    return block.astype(object)


def dtypes_of(data: Any) -> list[object]:
    """One for each column of a frame, and otherwise just one."""
    return [data.dtype] if hasattr(type(data), "dtype") else list(data.dtypes)


def as_declared(dtypes: list[object], partition: Any) -> Any:
    if not is_a(partition, "pandas", "DataFrame"):
        return _as_declared(dtypes[0], partition)
    partition = partition.copy(deep=False)
    for position, dtype in enumerate(dtypes[: partition.shape[1]]):
        if _can_change(dtype):
            partition.isetitem(position, _as_declared(dtype, partition.iloc[:, position]))
    return partition


def _can_change(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "biuf"


def _as_declared(dtype: Any, cells: Any) -> Any:
    if not _can_change(dtype):
        return cells
    is_series = is_a(cells, "pandas", "Series")
    if dtype.kind == "b":
        if not is_series and type(cells) is not np.ndarray:
            return cells
        truths, empty = _truths(np.asarray(cells))
        if is_series:
            pandas = sys.modules["pandas"]
            flags = pandas.arrays.BooleanArray(truths, empty)
            return pandas.Series(flags, cells.index, name=cells.name)
        return np.ma.MaskedArray(truths, empty)
    wanted = dtype if dtype.kind == "f" else np.dtype(np.float64)
    if cells.dtype == wanted or not _can_change(cells.dtype):
        return cells
    with np.errstate(all="ignore"):
        return cells.astype(wanted)


def _truths(cells: Array) -> tuple[Array, Array]:
    """Each cell's value, and whether it has none."""
    if cells.dtype.kind == "b":
        return cells, np.zeros(cells.shape, bool)
    words = cells.astype(str)
    truths = np.isin(words, ("True", "1", "1.0"))
    return truths, ~truths & ~np.isin(words, ("False", "0", "0.0"))


def without_rounded_identifiers(table: Table) -> Table:
    """The first extra, empty where digits may be lost: the row could be another person's."""
    # No count can tell whether there are such rows, since it would need to know their people.
    warn(
        "Dask can round 64-bit integers, so any row whose identifier is 2**53 or more is left "
        "out; give a frame that was read with dtype_backend='pyarrow', or use hushfit.read_table"
    )

    def open_emptied() -> Partitions[RawBatch]:
        with contextlib.closing(table.open()) as parts:
            return parts.map(functools.partial(_emptied, len(table.header.names)))

    return dataclasses.replace(table, open=open_emptied)


def _emptied(index: int, cells: RawBatch, _number: int) -> RawBatch:
    numbers = cells.column(index).numbers(ParseOptions(index))
    return cells.with_columns({index: NumberColumn(numbers, np.abs(numbers) >= _EXACT)})
