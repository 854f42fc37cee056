"""The public facts of a table: what its column names and dtypes say."""

import dataclasses
from typing import Literal

# "category" is a categorical dtype. "untyped" is a column of a text file, or of Python objects.
Kind = Literal["number", "boolean", "date", "text", "category", "untyped"]

TEXT_KINDS = ("text", "category", "untyped")


@dataclasses.dataclass(frozen=True)
class Dialect:
    """How 1,234 and 01/02/2024 are read. An option binds; a hint yields to the cells' evidence."""

    decimal: Literal[".", ","] | None = None
    decimal_hint: Literal[".", ","] | None = "."
    day_first: bool | None = None


@dataclasses.dataclass(frozen=True)
class Header:
    """The feature columns come first. With `has_target`, the last column is the target."""

    names: tuple[str, ...]
    kinds: tuple[Kind, ...]
    has_target: bool
    named: bool = True  # False for an array, whose columns are called x0, x1 and so on
    sparse: bool = False
    dialect: Dialect = Dialect()
    unit: Literal["row", "person"] = "row"
    rows_per_unit: int = 1  # the most rows of one unit that can have a weight above zero
    weighted: bool = False
    storage: Literal["memory", "disk", "cluster"] = "memory"

    @property
    def width(self) -> int:
        return len(self.names) - self.has_target
