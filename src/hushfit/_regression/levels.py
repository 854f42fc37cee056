"""Learn the types of a regression's columns, apply its filter, and learn its levels."""

import bisect
import dataclasses
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._budgeting.histograms import SURE
from hushfit._core.curator import Curator
from hushfit._core.encodings import Derived, Membership, RowReader
from hushfit._core.queries import ClassCounts
from hushfit._inference.families import FAMILIES, Family
from hushfit._inference.fitting import MOST_COEFFICIENTS
from hushfit._inference.hazards import HAZARDS
from hushfit._preprocess.categorical import LevelShares, learn_levels, learn_types
from hushfit._preprocess.classes import learn_classes
from hushfit._preprocess.declared import needs_survey
from hushfit._preprocess.tuning import TUNING
from hushfit._regression.family_rules import settled_classes
from hushfit._regression.request import (
    MOST_GROUPS,
    TRUTHS,
    Request,
    count_coefficients,
    is_category,
    known_levels,
    position_of,
)
from hushfit._regression.specification import Factor, Specification
from hushfit._schema.columns import Boolean, Column, Label, with_codes_of
from hushfit._schema.expressions import Cell, Expression, columns_of
from hushfit._schema.formula import Category
from hushfit._schema.text import normalize_name
from hushfit._utils.deferred_warnings import warn

_WHOLE, _DECIMAL = re.compile(r"-?\d{1,15}"), re.compile(r"-?\d{0,15}\.\d{1,15}")
_EVENT_CODES = AllocationRule(0.02, 0.01)


@dataclasses.dataclass(frozen=True)
class Shared:
    """What every group's fit is told: each column's type, each category's levels, the family."""

    columns: dict[str, Column]
    reader: RowReader
    categories: dict[Factor, Category]
    family: str


class _Learner:
    def __init__(self, request: Request, curator: Curator, allocator: BudgetAllocator) -> None:
        self._request, self._curator, self._allocator = request, curator, allocator
        self.columns = dict(request.columns)
        self._index = {name: k for k, name in enumerate(curator.header.names)}
        self._counted: dict[int, LevelShares] = {}
        self._spelled_truths: set[str] = set()

    @property
    def reader(self) -> RowReader:
        return RowReader.of(self._curator.header, self.columns)

    def learn_types(self, names: Iterable[str]) -> None:
        header = self._curator.header
        unclear = {self._index[name]: self.columns[name] for name in names}
        unclear = {k: column for k, column in unclear.items() if needs_survey(header, k, column)}
        types = learn_types(self._allocator, unclear, TUNING.types)
        self._counted = types.levels
        for index, column in types.columns.items():
            name = header.names[index]
            if isinstance(column, Boolean) and self._allocator.can_name_values:
                self._spelled_truths.add(name)  # its coefficient is named by its own words
            self.columns[name] = with_codes_of(unclear[index], column)

    def known_levels(self, factor: Factor) -> tuple[Label, ...] | None:
        if isinstance(factor.value, Cell) and factor.value.column in self._spelled_truths:
            return factor.levels
        return known_levels(factor, self.columns)

    def learn_levels(self, factors: Sequence[Factor]) -> dict[Expression, LevelShares]:
        wanted = dict.fromkeys(f.value for f in factors if self.known_levels(f) is None)
        cells = {self._index[v.column]: v for v in wanted if isinstance(v, Cell)}
        shares = {k: self._counted.get(k, LevelShares()) for k in cells}
        learn_levels(self._allocator, shares, [k for k in cells if k not in self._counted])
        found: dict[Expression, LevelShares] = {cells[k]: shares[k] for k in cells}
        if computed := {
            f.value: f.name for f in factors if f.value in wanted.keys() - found.keys()
        }:
            shares = {k: LevelShares() for k in range(len(computed))}
            with self._curator.viewing(Derived(self.reader, (*computed,)), [*computed.values()]):
                learn_levels(self._allocator, shares, list(shares))
            found |= zip(computed, shares.values(), strict=True)
        return found

    def learn_classes(self, response: Factor) -> Collection[Label]:
        if isinstance(response.value, Cell):
            return learn_classes(self._allocator, self._index[response.value.column])
        with self._curator.viewing(Derived(self.reader, (response.value,)), [response.name]):
            return learn_classes(self._allocator, 0)

    def event_codes(self, event: Factor) -> tuple[Label, ...]:
        """Read as 0 and 1, a column of 1 and 2 would lose half of what a hazard is fitted to."""
        if not isinstance(event.value, Cell) or known_levels(
            dataclasses.replace(event, levels=None), self.columns
        ):
            return TRUTHS
        query = ClassCounts(self._index[event.value.column], (*TRUTHS, 2))
        (zeros, _, twos, _), noise = self._allocator.ask(query, _EVENT_CODES, 1, "event codes")
        if zeros > SURE / 2 * noise or twos < SURE * noise:
            return TRUTHS
        warn(
            f"the event {event.name} holds 2 and no evident 0, so 2 was taken for the event and 1 "
            "for censoring, as in R; if that is wrong, so is the result, and you need "
            f"event='{event.name} == 1'"
        )
        return 1, 2

    def _as_pandas_reads(self, factor: Factor, named: Collection[Label]) -> tuple[Label, ...]:
        """In the order, and with the spelling, by which statsmodels would name them."""
        levels, name = list(named), getattr(factor.value, "column", None)
        if name is not None and self._curator.header.kinds[self._index[name]] == "untyped":
            words = [normalize_name(str(level)) for level in levels]
            if set(words) <= {"true", "false"}:
                levels = [word == "true" for word in words]
            elif all(map(_WHOLE.fullmatch, words)):
                levels = [int(word) for word in words]
            elif all(_WHOLE.fullmatch(word) or _DECIMAL.fullmatch(word) for word in words):
                levels = [float(word) for word in words]
        elif name is None or name in self._request.floats:
            levels = [float(level) for level in levels]
        return tuple(sorted(set(levels), key=lambda level: (isinstance(level, str), level)))

    def category(self, factor: Factor, named: Collection[Label]) -> Category:
        levels = self.known_levels(factor) or self._as_pandas_reads(factor, named)
        reference = position_of(factor.reference, levels)
        if levels and reference is None:
            warn(
                f"the reference {factor.reference!r} of {factor.name} was not found, so "
                f"{levels[0]!r} is the reference; check its spelling, or name a commoner level"
            )
        return Category(factor.name, factor.value, levels, reference or 0)


def _most_levels(
    specification: Specification,
    family: Family,
    fixed: Mapping[Factor, int],
    learned: Mapping[Factor, int],
) -> int:
    """How many levels each learned category may keep, so that the formula is not too wide."""

    def coefficients(most: int) -> int:
        kept = {factor: min(count, most) for factor, count in learned.items()}
        return count_coefficients(specification, family, {**fixed, **kept})

    choices = range(2, max([2, *learned.values()]) + 1)
    most = choices[max(0, bisect.bisect(choices, MOST_COEFFICIENTS, key=coefficients) - 1)]
    if cut := [factor.name for factor, count in learned.items() if count > most]:
        warn(
            f"a formula may have {MOST_COEFFICIENTS} coefficients, so only the {most} commonest "
            f"levels of {' and '.join(cut)} are kept; drop terms, or merge levels"
        )
    return most


def learn_shared(
    request: Request, family: str, curator: Curator, allocator: BudgetAllocator
) -> Shared:
    """The filter comes first, so that no level is learned from rows that it leaves out."""
    specification, learner = request.specification, _Learner(request, curator, allocator)
    response, where, by = specification.response, specification.where, specification.by
    if where is not None:
        learner.learn_types(columns_of(where.value))
        curator.restrict(Membership(learner.reader, where.value, 1))
        allocator.count_rows()
    learner.learn_types(request.columns)
    categories = {}
    if family == HAZARDS:
        categories[response] = Category(
            response.name, response.value, learner.event_codes(response)
        )
    elif response.kind == "levels":
        is_known = learner.known_levels(response) is not None
        classes = learner.category(response, () if is_known else learner.learn_classes(response))
        family, categories[response] = settled_classes(request, family, classes)
    factors = [f for f in (*specification.factors, by) if f and is_category(f, learner.columns)]
    shares = learner.learn_levels(factors)
    fixed = {factor: len(category.levels) for factor, category in categories.items()}
    fixed |= {f: len(levels) for f in factors if (levels := learner.known_levels(f))}
    learned = {f: len(shares[f.value].levels) for f in factors if f not in fixed and f is not by}
    most = _most_levels(specification, FAMILIES.get(family, request.family), fixed, learned)
    for factor in factors:
        found = shares.get(factor.value, LevelShares()).levels
        commonest = sorted(found, key=found.__getitem__, reverse=True)
        categories[factor] = learner.category(
            factor, commonest[: MOST_GROUPS if factor is by else most]
        )
    columns = {name: column for name, column in learner.columns.items() if column is not None}
    return Shared(columns, learner.reader, categories, family)
