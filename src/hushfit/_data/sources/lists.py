"""Read Python lists, which declare neither a dtype nor a shape.

Claim: given the width, a row's cells depend on that row alone. A fitted model fixes the width.
Before a fit only the rows can, so the guarantee takes their commonest length to be public, as it
takes an array's shape. Guarded by tests/data/sources/test_gate.py.
"""

import collections
import itertools
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from hushfit._data.columns import UNREADABLE
from hushfit._data.sources.series import objects
from hushfit._utils.arrays import Array


def is_list(data: object) -> bool:
    """Whether it is a sequence with no dtype, such as a list, a tuple or a range."""
    return (
        hasattr(data, "__len__")
        and hasattr(data, "__getitem__")
        and not hasattr(data, "__array__")
        and not isinstance(data, str | bytes | bytearray | memoryview | Mapping)
    )


def _cells_of(row: Any) -> Sequence[object] | None:
    """None for what is no row."""
    if type(row) in (list, tuple):
        return row  # type: ignore[no-any-return]
    try:
        if hasattr(row, "__array__") and not isinstance(row, np.generic):
            return list(np.asanyarray(row))
        return list(row) if is_list(row) or isinstance(row, np.void) else None
    except Exception:  # whatever one odd row raises must not be seen
        return None


def column_of(data: Any) -> Array:
    """A cell that is a row of one stands for its content, as in a column vector."""
    rows = ((cell, None if type(cell) in (float, int, str) else _cells_of(cell)) for cell in data)
    return objects(row[0] if row is not None and len(row) == 1 else cell for cell, row in rows)


def _of_width(width: int, row: Sequence[object] | None) -> Sequence[object]:
    if row is None or len(row) > width:
        return [UNREADABLE] * width
    return row if len(row) == width else [*row, *[None] * (width - len(row))]


def matrix_of(data: Any, width: int | None) -> Array:
    """As in a text file, a short row's last cells are empty, and a long row is unreadable.

    With no `width`, a list that is not mostly rows keeps its one dimension.
    """
    rows = list(map(_cells_of, data))
    lengths = [-1 if row is None else len(row) for row in rows]
    if width is None:
        counts = collections.Counter(lengths)
        width = max(counts, key=lambda length: (counts[length], length), default=-1)
    if width < 0:
        return objects(data)
    even = (_of_width(width, row) for row in rows)
    return objects(itertools.chain.from_iterable(even)).reshape(len(rows), width)
