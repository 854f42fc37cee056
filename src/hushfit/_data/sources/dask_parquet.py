"""Undo what one null does to a partition in Dask's Parquet reader.

With NumPy dtypes, a null turns the partition's integers into floats and its booleans into objects,
whatever Dask declares. Lost digits cannot be restored, so every partition loses the same ones.
Claim: after `as_declared`, a cell reads alike whether or not its partition holds a null.
Guarded by tests/data/sources/test_dask_parquet.py.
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
from hushfit._utils.deferred_warnings import warn

_EXACT = 2**53  # floats hold every integer below this


def reads_parquet(collection: Any) -> bool:
    """By the names of its tasks, which no row affects."""
    from dask.utils import key_split

    return any("parquet" in key_split(key) for key in collection.__dask_graph__())


def loses_digits(dtype: object) -> bool:
    return isinstance(dtype, np.dtype) and dtype.kind in "iu" and dtype.itemsize == 8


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
    return isinstance(dtype, np.dtype) and dtype.kind in "biu"


def _as_declared(dtype: Any, cells: Any) -> Any:
    if not _can_change(dtype):
        return cells
    if dtype.kind != "b":
        return cells.astype(np.float64)
    if is_a(cells, "pandas", "Series"):
        return cells.astype(bool).astype("boolean").mask(cells.isna())
    if isinstance(cells, np.ndarray):
        return np.ma.MaskedArray(cells.astype(bool), sys.modules["pandas"].isna(cells))
    return cells


def without_rounded_identifiers(table: Table) -> Table:
    """The first extra, empty where digits may be lost: the row could be another person's."""
    # No count can tell whether there are such rows, since it would need to know their people.
    warn(
        "Dask's Parquet reader can round 64-bit integers, so any row whose identifier is 2**53 or "
        "more is left out; give read_parquet dtype_backend='pyarrow', or use hushfit.read_table"
    )

    def open_emptied() -> Partitions[RawBatch]:
        with contextlib.closing(table.open()) as parts:
            return parts.map(functools.partial(_emptied, len(table.header.names)))

    return dataclasses.replace(table, open=open_emptied)


def _emptied(index: int, cells: RawBatch, _number: int) -> RawBatch:
    numbers = cells.column(index).numbers(ParseOptions(index))
    return cells.with_columns({index: NumberColumn(numbers, np.abs(numbers) >= _EXACT)})
