"""Learn what each text column holds, and the levels of those that hold categories."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple

import numpy as np
from msgspec.structs import replace

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import NewLevels, TypeCounts
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import Boolean, Categorical, Column, Date, Ignore, Label, Numeric
from hushfit._schema.text import LIST_OF_CODES, CellType, normalize_name
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn
from hushfit._utils.limits import MAX_LEVELS
from hushfit.exceptions import InputError

_MOST_TRUTHS = 0.8  # of a column's cells are yes or no, for it to be a boolean
_MANY_WHOLE = 0.25  # of a column with decimal commas are whole numbers, if 1,3 may be a list
_TRUTHS = [CellType.FALSE, CellType.TRUE], [CellType.LETTER_F, CellType.LETTER_T]
_MANY_LEVELS, _MANY_UNNAMED = 20, 0.2  # named, and the share of rows with none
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


class Types(NamedTuple):
    """The columns' types, and what their release showed besides: the commonest levels of each
    category, each boolean's counts of empty, false and true cells, and each column's blank cells.
    """

    columns: dict[int, Column]
    levels: dict[int, LevelShares]
    truths: dict[int, Noisy]
    blanks: dict[int, Noisy]


def learn_types(
    allocator: BudgetAllocator,
    columns: Mapping[int, Column | None],
    rule: AllocationRule,
    *,
    may_leave_out: bool = False,
) -> Types:
    """Settle each column's type, or only its decimal mark or date order where the type is given."""
    indices, types = list(columns), Types({}, {}, {}, {})
    if not indices:
        return types
    survey = allocator.discover(TypeCounts(indices), rule, len(indices), "column types and levels")
    noise_std = survey.bins.deviation
    for index, forms, named in zip(indices, survey.bins.value, survey.named, strict=True):
        column = columns[index] or _type_of(allocator, index, forms, noise_std, named)
        if may_leave_out and columns[index] is None:
            column = _unless_ambiguous(allocator, index, column, forms, noise_std)
        if isinstance(column, Numeric) and column.decimal is None:
            column = replace(column, decimal=_decimal_mark(allocator, index, forms, noise_std))
            if columns[index] is None and _may_be_lists(allocator, forms, noise_std):
                warn(
                    f"column {allocator.header.names[index]!r} has cells such as 1,3, read as 1.3; "
                    "if they list ticked answers, declare it Categorical, and otherwise Numeric"
                )
        elif isinstance(column, Date) and column.day_first is None:
            column = replace(column, day_first=_day_first(allocator, index, forms, noise_std))
        elif isinstance(column, Boolean):
            types.truths[index] = _truth_counts(forms, noise_std)
        elif isinstance(column, Categorical):
            types.levels[index] = found = LevelShares()
            found.add(named, allocator.rows)
            if forms[CellType.MISSING] > TUNING.evident * noise_std:
                found.empty = forms[CellType.MISSING] / allocator.rows
        types.columns[index] = column
        types.blanks[index] = Noisy(_blanks(forms, noise_std, named), noise_std)
    return types


def _blanks(forms: Floats, noise_std: float, named: list[tuple[Label, float]]) -> Floats:
    """The empty cells or, if there are none, those with one word such as "refused" among numbers.

    A text with a digit, such as "<5", stands for a number.
    """
    empty = forms[CellType.MISSING]
    words = [count for word, count in named if not any(map(str.isdigit, str(word)))]
    return np.asarray(empty if empty > TUNING.evident * noise_std else max([empty, *words]))


def _type_of(
    allocator: BudgetAllocator,
    index: int,
    forms: Floats,
    noise_std: float,
    named: list[tuple[Label, float]],
) -> Column:
    empty = forms[CellType.MISSING]
    present = allocator.rows - empty * (empty > TUNING.evident * noise_std)
    candidates: list[tuple[list[CellType], Column]] = [
        (_NUMBERS, Numeric()),
        (_DATES, Date()),
        *((spelling, Boolean()) for spelling in _TRUTHS),
    ]
    is_mixed = _mixes_truths(forms, noise_std)
    if is_mixed and not allocator.can_name_values:
        candidates.append(([*_TRUTHS[0], *_TRUTHS[1]], Boolean()))
    group, column = max(candidates, key=lambda candidate: forms[candidate[0]].sum())
    count, noise = forms[group].sum(), noise_std * math.sqrt(len(group))
    words = sum(count for _, count in named)
    if isinstance(column, Boolean):
        # Yes, no and a third answer are three levels.
        fits = not named and count > _MOST_TRUTHS * present - TUNING.likely * noise
        fits &= not (is_mixed and allocator.can_name_values)
    else:
        fits = count > words and count > 0.5 * present - noise
        if isinstance(column, Numeric):
            fits &= not _holds_lists(allocator, forms, noise_std, named)
    if fits and count > TUNING.type_evidence * noise:
        return column
    # With no evidence either way, keep the one coefficient that a column of numbers would have.
    unclear = not named and present < 2 * TUNING.type_evidence * noise
    return Numeric() if unclear and allocator.header.kinds[index] == "untyped" else Categorical()


def _mixes_truths(forms: Floats, noise_std: float) -> bool:
    """Whether T or F stands beside other spellings, as in the codes F and N."""
    fewer = min(forms[spelling].sum() for spelling in _TRUTHS)
    return bool(fewer > TUNING.evident * noise_std * math.sqrt(2))


def _truth_counts(forms: Floats, noise_std: float) -> Noisy:
    """Of empty, false and true cells. A spelling that does not occur would add only noise."""
    spellings = [forms[spelling] for spelling in _TRUTHS]
    if _mixes_truths(forms, noise_std):
        return Noisy(np.append(forms[CellType.MISSING], sum(spellings)), noise_std * math.sqrt(2))
    return Noisy(np.append(forms[CellType.MISSING], max(spellings, key=np.sum)), noise_std)


def _may_be_lists(allocator: BudgetAllocator, forms: Floats, noise_std: float) -> bool:
    """Whether cells such as 1,3 stand among whole numbers, where the point is the natural mark."""
    dialect = allocator.header.dialect
    return (
        (dialect.decimal, dialect.decimal_hint) == (None, ".")
        and bool(
            _evident(forms[CellType.NUMBER_COMMA], max(0, forms[CellType.NUMBER_POINT]), noise_std)
        )
        and forms[CellType.NUMBER] > _MANY_WHOLE * forms[_NUMBERS].sum()
    )


def _holds_lists(
    allocator: BudgetAllocator, forms: Floats, noise_std: float, named: list[tuple[Label, float]]
) -> bool:
    """Whether longer lists such as 1,2,4, which are no numbers, are named or evidently there."""
    counted = [CellType.MISSING, *_NUMBERS]
    unnamed = allocator.rows - forms[counted].sum() - sum(count for _, count in named)
    noise = math.hypot(noise_std * math.sqrt(len(counted)), allocator.rows_deviation)
    return any(LIST_OF_CODES.fullmatch(str(word)) for word, _ in named) or (
        _may_be_lists(allocator, forms, noise_std) and unnamed > TUNING.evident * noise
    )


def _evident(first: float, second: float, noise_std: float) -> bool | None:
    """Whether the first count is the larger, or None if noise could explain the difference."""
    is_sure = abs(first - second) > (1 + TUNING.sure) * noise_std
    return bool(first > second) if is_sure else None


def _unless_ambiguous(
    allocator: BudgetAllocator, index: int, column: Column, forms: Floats, noise_std: float
) -> Column:
    """The budget is charged by now, so a model without the column beats an error or a guess."""
    try:
        if isinstance(column, Numeric):
            _decimal_mark(allocator, index, forms, noise_std)
        elif isinstance(column, Date):
            _day_first(allocator, index, forms, noise_std)
    except InputError as error:
        warn(f"a column is left out: {error}")
        return Ignore()
    return column


def _decimal_mark(
    allocator: BudgetAllocator, index: int, forms: Floats, noise_std: float
) -> Literal[".", ","]:
    dialect = allocator.header.dialect
    point = _evident(forms[CellType.NUMBER_POINT], forms[CellType.NUMBER_COMMA], noise_std)
    mark = dialect.decimal or (dialect.decimal_hint if point is None else "." if point else ",")
    if mark is None and forms[CellType.NUMBER_EITHER] > TUNING.sure * noise_std:
        raise InputError(
            f"column {allocator.header.names[index]!r} holds numbers such as 1.234 or 1,234, "
            "which can be read two ways; give the decimal mark with --decimal, or in the schema"
        )
    return mark or "."


def _day_first(allocator: BudgetAllocator, index: int, forms: Floats, noise_std: float) -> bool:
    day_first = allocator.header.dialect.day_first
    if day_first is None:
        day_first = _evident(
            forms[CellType.DATE_DAY_FIRST], forms[CellType.DATE_MONTH_FIRST], noise_std
        )
    if day_first is None and forms[CellType.DATE_EITHER] > TUNING.sure * noise_std:
        raise InputError(
            f"column {allocator.header.names[index]!r} holds dates such as 01/02/2024, which can "
            "be read two ways; give the order with --date-order, or day_first in the schema"
        )
    return bool(day_first)


def learn_levels(
    allocator: BudgetAllocator,
    shares: Mapping[int, LevelShares],
    uncounted: Sequence[int],
    more: AllocationRule | None = None,
) -> None:
    """Count the columns that `learn_types` did not, and then look once for rarer levels.

    Cells whose level is known are left out of that release, which lowers its threshold. With
    `more`, a column that has many levels and many rows without one gets a further look.
    """
    if not allocator.can_name_values:
        return
    _look_for_levels(allocator, {index: shares[index] for index in uncounted}, TUNING.types)
    # A column that cannot hold another nameable level would only thin the counts of the others.
    # Under little noise that costs less than misjudging a column by its noisy shares.
    least = TUNING.unnamed_rows * allocator.noise_std(TUNING.levels, 1) / allocator.rows
    least *= least > TUNING.least_unnamed_share
    unfinished = {index: found for index, found in shares.items() if found.unexplained >= least}
    _look_for_levels(allocator, unfinished, TUNING.levels)
    if more is not None:
        crowded = {
            index: found
            for index, found in unfinished.items()
            if len(found.levels) >= _MANY_LEVELS and found.unexplained > _MANY_UNNAMED
        }
        _look_for_levels(allocator, crowded, more)


def _look_for_levels(
    allocator: BudgetAllocator, shares: Mapping[int, LevelShares], rule: AllocationRule
) -> None:
    if not shares:
        return
    unexplained = np.array([found.unexplained for found in shares.values()])
    crowd = min(len(shares), max(1.0, unexplained.sum()))
    # Splitting a row's count between its new values finds the most. Whole counts measure best.
    is_noisy = allocator.noise_std(rule, crowd) > TUNING.shared_vote_noise * allocator.rows
    query = NewLevels(
        list(shares),
        [found.ordered() for found in shares.values()],
        [found.empty > 0 for found in shares.values()],
        1.0 if is_noisy else crowd,
    )
    selected = allocator.discover(query, rule, crowd, "rarer levels")
    for found, named, empty, own in zip(
        shares.values(), selected.named, selected.bins.value, unexplained, strict=True
    ):
        # The mean contribution of a new value, in a row that has on average so many others.
        contribution = min(1.0, math.sqrt(query.crowd / (1 + unexplained.sum() - own)))
        found.add(named, allocator.rows * contribution)
        if empty > TUNING.evident * selected.bins.deviation:
            found.empty += empty / (allocator.rows * contribution)
