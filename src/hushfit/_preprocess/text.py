"""Learn what each text column holds, and the levels of those that hold categories."""

import dataclasses
import math
from collections.abc import Mapping
from typing import Literal

import numpy as np
from msgspec.structs import replace

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._core.queries import NewLevels, TypeCounts
from hushfit._schema.columns import Boolean, Categorical, Column, Date, Label, Numeric
from hushfit._schema.text import CellType, normalize_name
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn
from hushfit._utils.limits import MAX_LEVELS
from hushfit.exceptions import InputError

_SURVEY = AllocationRule(0.065, 0.12, 0.5)
# Each look leaves out the levels that are known, so the next sees rarer ones.
_COMMON_LEVELS, _MORE_LEVELS = AllocationRule(0.04, 0.05, 0.5), AllocationRule(0.025, 0.12, 0.15)
_SHORT = 0.02  # of the most that a look may take; needing less, it has budget to spare
_EVIDENT = 3.0  # deviations

_NUMBERS = [CellType.NUMBER, CellType.NUMBER_POINT, CellType.NUMBER_COMMA, CellType.NUMBER_EITHER]
_DATES = [CellType.DATE, CellType.DATE_DAY_FIRST, CellType.DATE_MONTH_FIRST, CellType.DATE_EITHER]


@dataclasses.dataclass
class LevelShares:
    """The noisy share of the rows that each level found so far holds, and that of empty cells."""

    levels: dict[Label, float] = dataclasses.field(default_factory=dict)
    empty: float = 0.0

    def add(self, found: list[tuple[Label, float]], total: float) -> None:
        """Spellings that differ only in case become one level, under the commonest."""
        spellings = {normalize_name(str(level)): level for level in self.levels}
        for value, count in found:
            level = spellings.setdefault(normalize_name(str(value)), value)
            if level in self.levels or len(self.levels) < MAX_LEVELS:
                self.levels[level] = self.levels.get(level, 0.0) + count / total

    @property
    def unexplained(self) -> float:
        return max(0.0, 1 - sum(self.levels.values()) - self.empty)

    def ordered(self) -> tuple[Label, ...]:
        return in_order(self.levels)


def in_order(levels: Mapping[Label, float]) -> tuple[Label, ...]:
    return tuple(
        sorted(
            levels, key=lambda v: (1, 0, normalize_name(v)) if isinstance(v, str) else (0, v, "")
        )
    )


def learn_types(
    allocator: BudgetAllocator,
    columns: dict[int, Column | None],
    question: AllocationRule = _SURVEY,
) -> tuple[dict[int, Column], dict[int, LevelShares]]:
    """Settle each column's type, or only its decimal mark or date order where the type is given."""
    indices = list(columns)
    survey = allocator.discover(
        TypeCounts(indices), question, len(indices), "column types and levels"
    )
    deviation = survey.bins.deviation
    described: dict[int, Column] = {}
    shares: dict[int, LevelShares] = {}
    for index, forms, named in zip(indices, survey.bins.value, survey.named, strict=True):
        column = columns[index] or _type_of(allocator, index, forms, deviation, named)
        if isinstance(column, Numeric) and column.decimal is None:
            column = replace(column, decimal=_decimal_mark(allocator, index, forms, deviation))
        elif isinstance(column, Date) and column.day_first is None:
            column = replace(column, day_first=_day_first(allocator, index, forms, deviation))
        elif isinstance(column, Categorical):
            shares[index] = LevelShares()
            shares[index].add(named, allocator.rows)
            if forms[CellType.MISSING] > 4 * deviation:
                shares[index].empty = forms[CellType.MISSING] / allocator.rows
        described[index] = column
    return described, shares


def _type_of(
    allocator: BudgetAllocator,
    index: int,
    forms: Floats,
    deviation: float,
    named: list[tuple[Label, float]],
) -> Column:
    present = allocator.rows - forms[CellType.MISSING] * (
        forms[CellType.MISSING] > _EVIDENT * deviation
    )
    candidates: list[tuple[list[CellType], Column]] = [
        (_NUMBERS, Numeric()),
        (_DATES, Date()),
        ([CellType.TRUE, CellType.FALSE], Boolean()),
    ]
    group, column = max(candidates, key=lambda candidate: forms[candidate[0]].sum())
    count, noise = forms[group].sum(), deviation * math.sqrt(len(group))
    words = sum(count for _, count in named)
    if isinstance(column, Boolean):
        # Yes, no and a third answer are three levels.
        fits = not named and count > 0.8 * present - 2 * noise
    else:
        fits = count > words and count > 0.5 * present - noise
    if fits and count > _EVIDENT * noise:
        return column
    # With no evidence either way, keep the one coefficient that a column of numbers would have.
    unclear = not named and present < 2 * _EVIDENT * noise
    return Numeric() if unclear and allocator.header.kinds[index] == "untyped" else Categorical()


def _evident(first: float, second: float, deviation: float) -> bool | None:
    """Whether the first count is the larger, or None if noise could explain the difference."""
    return bool(first > second) if abs(first - second) > 6 * deviation else None


def _decimal_mark(
    allocator: BudgetAllocator, index: int, forms: Floats, deviation: float
) -> Literal[".", ","]:
    dialect = allocator.header.dialect
    point = _evident(forms[CellType.NUMBER_POINT], forms[CellType.NUMBER_COMMA], deviation)
    mark = dialect.decimal or (dialect.decimal_hint if point is None else "." if point else ",")
    if mark is None and forms[CellType.NUMBER_EITHER] > 5 * deviation:
        raise InputError(
            f"column {allocator.header.names[index]!r} holds numbers such as 1.234 or 1,234, which "
            "can be read two ways; give the decimal mark with --decimal, or in the schema"
        )
    return mark or "."


def _day_first(allocator: BudgetAllocator, index: int, forms: Floats, deviation: float) -> bool:
    day_first = allocator.header.dialect.day_first
    if day_first is None:
        day_first = _evident(
            forms[CellType.DATE_DAY_FIRST], forms[CellType.DATE_MONTH_FIRST], deviation
        )
    if day_first is None and forms[CellType.DATE_EITHER] > 5 * deviation:
        raise InputError(
            f"column {allocator.header.names[index]!r} holds dates such as 01/02/2024, which can "
            "be read two ways; give the order with --date-order, or day_first in the schema"
        )
    return bool(day_first)


def learn_levels(allocator: BudgetAllocator, shares: dict[int, LevelShares]) -> None:
    """Look for the levels that are not known yet, in the columns that may have some."""
    if not allocator.can_name_values:
        for index in shares:
            warn(
                f"column {allocator.header.names[index]!r} is left out: with delta=0 its levels "
                "cannot be learned, so declare them in a schema"
            )
        return
    if unseen := {index: found for index, found in shares.items() if not found.levels}:
        _look_for_levels(allocator, unseen, _SURVEY)
    is_short = allocator.needed(_MORE_LEVELS, 1) > _SHORT * _MORE_LEVELS.max_share
    for question in (_COMMON_LEVELS, _MORE_LEVELS) if is_short else (_MORE_LEVELS,):
        _look_for_levels(allocator, shares, question)


def _look_for_levels(
    allocator: BudgetAllocator, shares: dict[int, LevelShares], question: AllocationRule
) -> None:
    unexplained = np.array([found.unexplained for found in shares.values()])
    crowd = min(len(shares), max(1.0, 1.2 * unexplained.sum()))
    # Splitting one vote between a row's new values finds the most. Whole votes count them best.
    is_short = allocator.needed(question, crowd) > _SHORT * question.max_share
    query = NewLevels(
        list(shares),
        [found.ordered() for found in shares.values()],
        [found.empty > 0 for found in shares.values()],
        1.0 if is_short else crowd,
    )
    discovery = allocator.discover(query, question, crowd, "rarer levels")
    for found, named, empty, own in zip(
        shares.values(), discovery.named, discovery.bins.value, unexplained, strict=True
    ):
        votes = allocator.rows * _mean_vote(query.crowd, unexplained.sum() - own)
        found.add(named, votes)
        if empty > 4 * discovery.bins.deviation:
            found.empty += empty / votes


def _mean_vote(crowd: float, others: float) -> float:
    """Of a new value, in a row that has on average so many others."""
    return min(1.0, math.sqrt(crowd / (1 + 0.8 * others)))
