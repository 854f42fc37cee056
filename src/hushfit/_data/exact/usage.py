"""What a fit would lose of a column, for `hushfit check`. NOT PRIVATE.

The counts are of the distinct values that `ColumnFacts` holds, so past its capacity they are low.
"""

import re
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hushfit._data.columns import TextColumn
from hushfit._data.exact.diagnostics import ColumnFacts
from hushfit._data.parsing import parse_words
from hushfit._data.table.matching import OTHER, Matcher
from hushfit._schema.columns import Date, Label, Numeric
from hushfit._schema.scales import reading_of
from hushfit._schema.text import LIST_OF_CODES
from hushfit._utils.arrays import Floats, Integers

_CODE = re.compile(r"-?(9+[6-9]?(\.9+)?|8{2,}|7{2,})|-[1-9]")
# The gap that sets values apart, in ranges of those that lie before it.
_CODE_GAP, _OUTLIER_GAP = 0.5, 10.0
_MANY_VALUES = 10


class Apart(NamedTuple):
    """Cells beyond a gap."""

    nearest: float
    cells: int
    are_codes: bool


def _numbers(column: ColumnFacts) -> Floats:
    described = column.declared
    if described is None and column.kind == "date":
        described = Date()
    if isinstance(described, Date):
        described = replace(described, day_first=column.day_first)
    elif not isinstance(described, Numeric) or described.decimal is None:
        described = Numeric(decimal="," if column.decimal == "," else ".")
    return TextColumn(column.values.words).numbers(reading_of(0, described))


def outside_bounds(column: ColumnFacts) -> int:
    lower, upper = (getattr(column.declared, end, None) for end in ("lower", "upper"))
    numbers = _numbers(column)
    outside = np.isfinite(numbers) & (numbers != np.clip(numbers, lower, upper))
    return int(column.values.counts[outside].sum())


def outside_levels(column: ColumnFacts, levels: tuple[Label, ...]) -> int:
    unmatched = Matcher(levels).positions(TextColumn(column.values.words)) == OTHER
    return int(column.values.counts[unmatched].sum())


def lists_of_codes(column: ColumnFacts) -> list[str]:
    """Cells such as 1,2,4, which are no number."""
    words = column.values.words.filter(np.isnan(_numbers(column))).to_pylist()
    return list(filter(LIST_OF_CODES.fullmatch, words))


def latest_short_year(column: ColumnFacts) -> float:
    """The last date with a two-digit year, in days since 1970."""
    short = parse_words(column.values.words).short_years
    if short is None:
        return -np.inf
    days = _numbers(column)
    return float(np.fmax.reduce(days[short], initial=-np.inf))


def far_values(column: ColumnFacts) -> list[Apart]:
    """Those below the rest, and those above."""
    numbers = _numbers(column)
    values, places = np.unique(numbers[np.isfinite(numbers)], return_inverse=True)
    counts = np.bincount(places, column.values.counts[np.isfinite(numbers)]).astype(np.int64)
    if len(values) < 3:
        return []
    sides = _beyond_a_gap(values[::-1], counts[::-1]), _beyond_a_gap(values, counts)
    return [side for side in sides if side is not None]


def _beyond_a_gap(values: Floats, counts: Integers) -> Apart | None:
    """At the end of these sorted values. The rest are measured from their own first quartile."""
    start = (len(values) - 1) // 4
    with np.errstate(over="ignore"):
        gaps, ranges = np.abs(np.diff(values)), np.abs(values[:-1] - values[start])
        first_code = len(values)
        while first_code > start + 2 and _CODE.fullmatch(f"{values[first_code - 1]:.15g}"):
            first_code -= 1
        for at in range(first_code, len(values)):
            # In a column of amounts, -1 needs no gap to stand out.
            is_negative = values[at] < 0 <= values[at - 1] and at > _MANY_VALUES
            if is_negative or gaps[at - 1] > max(1, _CODE_GAP * ranges[at - 1]):
                return Apart(float(values[at]), int(counts[at:].sum()), True)
        half = len(values) // 2
        far = np.flatnonzero(gaps[half:] > _OUTLIER_GAP * ranges[half:])
    at = half + 1 + int(far[0]) if len(far) else 0
    return Apart(float(values[at]), int(counts[at:].sum()), False) if at else None
