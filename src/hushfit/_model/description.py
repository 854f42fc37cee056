"""A descriptive table as plain values, and its file: versioned JSON, like a model's."""

import math
import os
from typing import Literal, Self

import msgspec

from hushfit._model.file import damaged, encode_document, read_document
from hushfit._receipt.receipt import Receipt
from hushfit._schema.columns import Label

FORMAT = "hushfit-description"
FORMAT_VERSION = 1

Statistic = Literal["count", "share", "missing", "mean", "sd", "q25", "median", "q75"]


class Line(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """One statistic. A figure is None where there is no estimate, or no end to the interval."""

    group: Label | None
    column: str | None
    level: Label | None
    statistic: Statistic
    estimate: float | None
    lower: float | None
    upper: float | None

    @classmethod
    def of(
        cls,
        group: Label | None,
        column: str | None,
        level: Label | None,
        statistic: Statistic,
        *figures: float,
    ) -> Self:
        finite = (float(figure) if math.isfinite(figure) else None for figure in figures)
        return cls(group, column, level, statistic, *finite)

    @property
    def figures(self) -> tuple[float, float, float]:
        """With NaN and infinities."""
        return (
            math.nan if self.estimate is None else self.estimate,
            -math.inf if self.lower is None else self.lower,
            math.inf if self.upper is None else self.upper,
        )


class Record(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Released and declared values only. Every group has the same lines, in the same order."""

    label: str
    by: str | None
    dates: tuple[str, ...]  # the columns whose figures are days since 1970
    weighted: bool
    lines: tuple[Line, ...]
    warnings: tuple[str, ...]
    receipt: Receipt

    def groups(self) -> list[list[Line]]:
        """The lines of each group, that of all rows first. Each begins with its size."""
        starts = [k for k, line in enumerate(self.lines) if line.column is None]
        return [list(self.lines[a:b]) for a, b in zip(starts, [*starts[1:], None], strict=False)]


def encode_description(record: Record) -> bytes:
    return encode_document(record, FORMAT, FORMAT_VERSION)


def read_description(path: str | os.PathLike[str]) -> tuple[Record, bool]:
    """The table, and whether it matches its checksum."""
    record, intact = read_document(path, Record, FORMAT, FORMAT_VERSION)
    if len({len(lines) for lines in record.groups()}) != 1:
        raise damaged(path, "its groups differ in their lines")
    return record, intact
