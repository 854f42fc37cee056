"""Make a `Table` of Dask collections. Their names and dtypes are read, and nothing else of what
Dask knows: no divisions, and no list of known categories.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import scipy.sparse

from hushfit._data.sources.dask_dtypes import (
    as_declared,
    conformed,
    dtypes_of,
    is_dask_array,
    loses_digits,
    may_be_retyped,
)
from hushfit._data.sources.frames import frame_of, series_of
from hushfit._data.sources.portable import partition_of, portable
from hushfit._data.sources.series import Series, categorical_cells, is_a
from hushfit._data.storage.cluster import Graph, OnCluster, fresh_keys, without_quoting_rows
from hushfit._data.storage.partitions import Partitions, batch_number, thread_count
from hushfit._data.storage.spill import Spilled, chosen_folder
from hushfit._data.storage.workers import check_workers, current_client
from hushfit._data.table.table import RawBatch, Table
from hushfit._schema.header import Header
from hushfit._schema.names import match_column
from hushfit._utils.deferred_warnings import warn
from hushfit.exceptions import InputError

# Makes a table of X, y and extras that are in memory.
Assemble = Callable[[Any, Any, Sequence[Any]], Table]

_OWN_GRAPH = "compute X and y by themselves to see why"


def is_dask(data: Any) -> bool:
    return is_dask_array(data) or is_a(data, "dask.dataframe", "DataFrame", "Series")


def _is_categorical(column: Any) -> bool:
    return is_a(dtypes_of(column)[0], "pandas", "CategoricalDtype")


def _is_retyped_frame(data: Any) -> bool:
    return not is_dask_array(data) and may_be_retyped(data)


def _is_rounded(X: Any, column: Any) -> bool:
    """Whether an extra, which may be a name in X, has integers that must be read as floats."""
    source = X if isinstance(column, str) else column
    if not is_dask(source):
        return False
    position = 0
    if isinstance(column, str):
        names = frame_of(_without_rows(X)).names
        position = names.index(match_column(column, names)) % len(dtypes_of(source))
    with without_quoting_rows(_OWN_GRAPH):
        return loses_digits(source, position)


def dask_series(column: Any, role: str) -> Series:
    """A Dask column beside an X that is in memory."""
    import dask.threaded

    client, declared = current_client(), series_of(_without_rows(column), role)
    get = client.get if client else dask.threaded.get
    with without_quoting_rows(_OWN_GRAPH):
        if _is_categorical(column):
            # Dask will not join level lists of different dtypes, and each comes from its rows.
            parts = get(dict(column.__dask_graph__()), _keys_of(column))
            computed = np.concatenate([*map(categorical_cells, parts)])
        else:
            computed = conformed(column).compute(scheduler=get)
            if _is_retyped_frame(column):
                computed = as_declared(dtypes_of(column), computed)
    series, rounded = series_of(computed, role), _is_rounded(None, column)
    return dataclasses.replace(series, name=declared.name, kind=declared.kind, rounded=rounded)


def dask_table(assemble: Assemble, X: Any, y: Any, extras: Sequence[Any]) -> Table:
    """Rows are matched by position, as in memory: each partition of X goes with one of y."""
    given, X = X, _whole_rows(X)
    beside = [_cut_like(X, _whole_rows(column)) for column in (y, *extras)]
    y_sample, *samples = map(_without_rows, beside)
    header = assemble(_without_rows(X), y_sample, samples).header
    client = current_client()
    folder = None if client else chosen_folder()
    if client:
        check_workers(client)
    read = functools.partial(_pieces, assemble, header)

    def open_pieces() -> Partitions[RawBatch]:
        import dask.threaded

        with without_quoting_rows(_OWN_GRAPH):
            graph, inputs = _graph_of(X, beside, client.get if client else dask.threaded.get)
        keys = fresh_keys("read", len(inputs))
        spilled: Spilled[RawBatch] = Spilled(folder)
        work = (
            functools.partial(_for_worker, read, len(header.names) + len(extras))
            if client
            else functools.partial(_spill, read, spilled)
        )
        graph.update({key: (work, key[1], *row) for key, row in zip(keys, inputs, strict=True)})
        if client:
            return OnCluster.made_by(client, graph, keys)
        with spilled.filling(), without_quoting_rows(_OWN_GRAPH):
            dask.threaded.get(graph, keys, num_workers=thread_count())
        return spilled

    stored = dataclasses.replace(header, storage="cluster" if client else "disk")
    return Table(stored, open_pieces, rounded=tuple(_is_rounded(given, one) for one in extras))


def _whole_rows(data: Any) -> Any:
    with without_quoting_rows(_OWN_GRAPH):
        data = conformed(data)
    if not (is_dask_array(data) and data.ndim == 2):
        return data
    if math.isnan(data.shape[1]):
        raise InputError("the Dask array's width is unknown; call compute_chunk_sizes() on it")
    return data.rechunk({1: -1})


def _known_lengths(data: Any) -> tuple[int, ...] | None:
    known = is_dask_array(data) and data.ndim > 0 and not math.isnan(data.shape[0])
    return data.chunks[0] if known else None


def _is_constant(column: Any) -> bool:
    """No column at all, or the name of one."""
    return column is None or isinstance(column, str)


def _check_length(rows: int, column: Any) -> None:
    if len(column) != rows:
        raise InputError(
            "X and y, groups or weights have inconsistent numbers of samples; give one for each row"
        )


def _cut_like(X: Any, column: Any) -> Any:
    if _is_constant(column):
        return column
    if not is_dask(column) and not hasattr(column, "__len__"):
        raise InputError("y, groups and weights should be 1d arrays, with one value for each row")
    if is_a(column, "pandas", "Series", "DataFrame") and not is_dask_array(X):
        # Whether the two indexes are in one order is a fact about the rows.
        warn(
            "a pandas Series is matched to a Dask frame by position, but from_pandas sorts the "
            "frame by its index; take y, groups and weights from that Dask frame, or pass "
            ".to_numpy() if the order is the same"
        )
    lengths = _known_lengths(X)
    if lengths and (_known_lengths(column) or not is_dask(column)):
        _check_length(sum(lengths), column)
        return column.rechunk({0: lengths}) if is_dask(column) else column
    if is_dask(column) and column.npartitions != X.npartitions:
        raise InputError(
            "y, groups and weights must be partitioned like X; take them all from one Dask frame"
        )
    return column


def _rows_of(column: Any, at: slice) -> Any:
    return getattr(column, "iloc", column)[at]


def _without_rows(data: Any) -> Any:
    if is_dask_array(data):
        from dask.array.utils import meta_from_array

        if scipy.sparse.issparse(meta_from_array(data)):
            return scipy.sparse.csr_array((0, *data.shape[1:]), dtype=data.dtype)
        return np.empty((0, *data.shape[1:]), data.dtype)
    if is_dask(data):
        from dask.dataframe.utils import make_meta

        return make_meta(data)
    return data if _is_constant(data) else _rows_of(data, slice(0))


def _keys_of(collection: Any) -> list[Any]:
    return [key[0] if isinstance(key, list) else key for key in collection.__dask_keys__()]


def _partitions_of(collection: Any) -> list[Any]:
    """A key or a task for each."""
    keys = _keys_of(collection)
    if not _is_retyped_frame(collection):
        return keys
    return [(functools.partial(as_declared, dtypes_of(collection)), key) for key in keys]


def _length(partition: Any) -> int:
    return int(partition.shape[0])


def _itself(value: Any) -> Any:
    return value


def _graph_of(X: Any, beside: Sequence[Any], get: Any) -> tuple[Graph, list[tuple[Any, ...]]]:
    """The tasks of every collection, and each partition's inputs.

    Nothing is optimised: Dask would merge the partitions of X and of y in different ways.
    """
    graph: Graph = dict(X.__dask_graph__())
    inputs = [_partitions_of(X)]
    lengths = _known_lengths(X)
    for column in beside:
        if is_dask(column):
            graph.update(column.__dask_graph__())
            inputs.append(_partitions_of(column))
            continue
        values = [column] * len(inputs[0])
        if not _is_constant(column):
            if lengths is None:
                keys = fresh_keys("length", len(values))
                counting = {key: (_length, x) for key, x in zip(keys, inputs[0], strict=True)}
                lengths = tuple(get(graph | counting, keys))
            _check_length(sum(lengths), column)
            edges = itertools.pairwise(itertools.accumulate(lengths, initial=0))
            values = [_rows_of(column, slice(*pair)) for pair in edges]
        # As tasks, so that Dask takes no text for a key.
        inputs.append([(functools.partial(_itself, value),) for value in values])
    return graph, list(zip(*inputs, strict=True))


def _pieces(assemble: Assemble, header: Header, X: Any, y: Any, *extras: Any) -> list[RawBatch]:
    # Not as "y", whose warning would come once for each partition, and so count the rows.
    table = assemble(X, y if _is_constant(y) else series_of(y, "the target"), extras)
    found = table.header
    if found.names[: found.width] != header.names[: header.width] or found.sparse != header.sparse:
        raise InputError("a partition's columns are not those that Dask declares; correct its meta")
    return [portable(cells, len(header.names) + len(extras)) for cells in table.open()]


def _for_worker(read: Callable[..., list[RawBatch]], columns: int, index: int, *inputs: Any) -> Any:
    return partition_of(index, read(*inputs), columns)


def _spill(
    read: Callable[..., list[RawBatch]], spilled: Spilled[RawBatch], index: int, *inputs: Any
) -> None:
    for k, cells in enumerate(read(*inputs)):
        spilled.put(batch_number(index, k), cells)
