"""Raw cells in a form that can be stored or sent: parsed once, and free of their source."""

import functools
import zlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from hushfit._data.columns import RawColumn, from_numpy
from hushfit._data.storage.cluster import Partition
from hushfit._data.table.table import RawBatch


def _matrix_width(matrix: Any) -> int:
    return 0 if matrix is None else int(matrix.shape[1])


def _load(matrix: Any, others: Sequence[RawColumn], index: int) -> RawColumn:
    width = _matrix_width(matrix)
    return from_numpy(matrix[:, index]) if index < width else others[index - width]


def portable(cells: RawBatch, columns: int) -> RawBatch:
    """`columns` counts the extras too."""
    matrix = cells.matrix
    if isinstance(matrix, np.ndarray):
        matrix = np.ascontiguousarray(matrix)
    with np.errstate(all="ignore"):
        others = [cells.column(index) for index in range(_matrix_width(matrix), columns)]
    return RawBatch(cells.rows, functools.partial(_load, matrix, others), matrix)


def partition_of(index: int, pieces: Sequence[RawBatch], columns: int) -> Partition[RawBatch]:
    """Portable pieces, with a checksum of all their cells."""
    sums = []
    for cells in pieces:
        matrix = cells.matrix
        arrays = [matrix.data, matrix.indices, matrix.indptr] if cells.sparse else [matrix]
        sums += [zlib.crc32(array.tobytes()) for array in arrays if array is not None]
        with np.errstate(all="ignore"):
            sums += [cells.column(k).checksum() for k in range(_matrix_width(matrix), columns)]
    return Partition(index, pieces, zlib.crc32(np.array(sums, np.uint32).tobytes()))
