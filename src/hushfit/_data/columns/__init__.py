"""One column of one piece of a table, and the gate through which every container becomes one."""

from hushfit._data.columns.gate import arrow_kind, from_arrow, from_numpy, numpy_kind, unsupported
from hushfit._data.columns.objects import UNREADABLE, plain_label
from hushfit._data.columns.raw import (
    DecimalColumn,
    NumberColumn,
    ObjectColumn,
    RawColumn,
    TextColumn,
    in_use,
)

__all__ = [
    "UNREADABLE",
    "DecimalColumn",
    "NumberColumn",
    "ObjectColumn",
    "RawColumn",
    "TextColumn",
    "arrow_kind",
    "from_arrow",
    "from_numpy",
    "in_use",
    "numpy_kind",
    "plain_label",
    "unsupported",
]
