"""The one way from what a caller passes as X and y to a `Table`.

An *extra* is a column that is neither a feature nor the target, such as people or weights. It has
one cell for each row, or is the name of a column of X. The header leaves extras out: extra j is
column `len(header.names) + j` of the cells.
"""

import functools
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np
import pyarrow as pa

from hushfit._data.columns import RawColumn
from hushfit._data.sources import records
from hushfit._data.sources.dask_tables import dask_series, dask_table, is_dask
from hushfit._data.sources.file_columns import matching_file, training_file
from hushfit._data.sources.frames import Frame, frame_of, is_stream, series_of, sparse_rows
from hushfit._data.sources.saved import as_saved
from hushfit._data.sources.series import Series
from hushfit._data.sources.streams import stream_table
from hushfit._data.storage.partitions import InMemory, row_ranges
from hushfit._data.table.table import RawBatch, Table
from hushfit._schema.header import Header
from hushfit._schema.names import match_column, match_columns
from hushfit._utils.sequences import frozen
from hushfit.exceptions import InputError


def training_table(
    X: Any,
    y: Any = None,
    extras: Sequence[Any] = (),
    *,
    neighbors: str = "replace",
    declared: Sequence[str] | None = None,
) -> Table:
    """`y` is cells or a column's name, as an extra is. A `Table` holds its target already.

    `neighbors` decides whether a file's blank records are rows; the default is safe for both.
    A caller that can learn the keys of JSON Lines gives the names that its schema has `declared`.
    """
    if isinstance(X, Table):
        return X
    if saved := as_saved(X):
        return training_file(saved, y, extras, neighbors, declared)
    if is_dask(X):
        return dask_table(training_table, X, y, extras)
    if is_stream(X) and all(isinstance(role, str | None) for role in (y, *extras)):
        return stream_table(X, y, extras, neighbors)
    return _table_of(*_set_apart(frame_of(X), y, extras))


def column_names(X: Any) -> list[object]:
    """Of a frame in memory or in Dask."""
    if isinstance(X, pa.Table | pa.RecordBatch):
        return list(X.schema.names)
    if is_stream(X):
        return list(pa.RecordBatchReader.from_stream(X).schema.names)
    # In pandas, X.dtype may be a column, whose attributes are the labels of its rows.
    if isinstance(dtype := getattr(X, "dtype", None), np.dtype):
        return list(dtype.names or ())
    return list(getattr(X, "columns", ()))


def matching_table(
    X: Any,
    columns: Sequence[str],
    *,
    named: bool,
    unused: Collection[str],
    model: str,
    y: Any = None,
    extras: Sequence[Any] = (),
    neighbors: str = "replace",
) -> Table:
    """The columns that a model was fitted on, in its order: by name if both sides have names."""
    if saved := as_saved(X):
        return matching_file(saved, columns, list(unused), y, extras, neighbors)
    assemble = functools.partial(_matching, columns, named, frozenset(unused), model)
    return dask_table(assemble, X, y, extras) if is_dask(X) else assemble(X, y, extras)


def _matching(
    columns: Sequence[str],
    named: bool,
    unused: frozenset[str],
    model: str,
    X: Any,
    y: Any,
    extras: Sequence[Any],
) -> Table:
    # A prediction is no release, so there a list of the wrong width can be refused.
    X = records.for_prediction(X, columns, unused) if y is None else records.in_order(X, columns)
    whole = frame_of(X, None if y is None else len(columns))
    frame, target, beside = _set_apart(whole, y, extras)
    if named and frame.named:
        by_name = dict(zip(whole.names, whole.series, strict=True))
        # A column that the model ignores may be absent; any other stands in for it.
        wanted = [whole.names[0] if name in unused else name for name in columns]
        frame = Frame([by_name[name] for name in match_columns(wanted, whole.names)], frame.rows)
    elif len(frame.series) != len(columns):
        raise InputError(
            f"X has {len(frame.series)} features, but {model} is expecting {len(columns)} features "
            "as input"
        )
    return _table_of(frame, target, beside)


def _series(data: Any, role: str) -> Series:
    if isinstance(data, Series):
        return data
    return dask_series(data, role) if is_dask(data) else series_of(data, role)


def _set_apart(
    frame: Frame, y: Any, extras: Sequence[Any]
) -> tuple[Frame, list[Series], list[Series]]:
    """The features, less the columns that are named for other roles; any target; and the extras."""
    taken: set[int] = set()

    def column(given: Any, role: str) -> Series:
        if not isinstance(given, str):
            return _series(given, role)
        if not frame.named:
            raise InputError(f"X has no column names; in place of {given!r}, pass one value a row")
        position = frame.names.index(match_column(given, frame.names))
        if role == "y" and position in taken:
            raise InputError("the target, groups and sample_weight must be different columns")
        taken.add(position)
        return frame.series[position]

    beside = [column(extra, "groups or weights") for extra in extras]
    target = [] if y is None else [column(y, "y")]
    if len(taken) == len(frame.series):
        raise InputError(
            "X has no column to fit on besides its target, groups and weights; add one"
        )
    if taken:
        frame = Frame([one for k, one in enumerate(frame.series) if k not in taken], frame.rows)
    return frame, target, beside


def _table_of(features: Frame, target: Sequence[Series], extras: Sequence[Series]) -> Table:
    if any(column.rows != features.rows for column in target):
        raise InputError("X and y have inconsistent numbers of samples; give one y for each row")
    if any(column.rows != features.rows for column in extras):
        raise InputError("groups and weights need one value for each row of X; check their length")
    series, sparse = frozen(features.series) + tuple(target) + tuple(extras), features.sparse
    header = Header(
        names=features.names + tuple(column.name or "y" for column in target),
        kinds=features.kinds + tuple(column.kind for column in target),
        has_target=bool(target),
        named=features.named,
        sparse=sparse,
    )

    def load(at: slice, index: int) -> RawColumn:
        return series[index].piece(at)

    def pieces() -> InMemory[RawBatch]:
        matrix = sparse_rows(features.matrix) if sparse else features.matrix
        width = 1 + matrix.nnz // max(features.rows, 1) if sparse else len(series)
        return InMemory(
            [
                RawBatch(
                    at.stop - at.start,
                    functools.partial(load, at),
                    None if matrix is None else matrix[at],
                )
                for at in row_ranges(features.rows, width)
            ]
        )

    return Table(header, pieces, rounded=tuple(column.rounded for column in extras))
