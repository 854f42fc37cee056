"""Counts over raw cells, from which a schema is learned.

Each row contributes non-negative integers that depend on that row alone, and on public lists.
Source: the sensitivity of histograms (Dwork, McSherry, Nissim, Smith 2006).
Guarded by tests/core/test_sensitivity.py, on extreme neighbours under both relations.
"""

import collections
import dataclasses
import functools
import math
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import ClassVar

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._data.columns import RawColumn
from hushfit._data.table.matching import EMPTY, OTHER, Matcher
from hushfit._data.table.table import RawBatch
from hushfit._schema.columns import Label
from hushfit._schema.layout import ParseOptions
from hushfit._schema.text import CellType
from hushfit._utils.arrays import Array, Floats, Integers

# The column's place in the query, the type's name (since True == 1), and the value.
Key = tuple[int, str, Label]


def fixed_point(weights: Floats) -> Integers:
    return (weights * ONE).astype(np.int64)


def bins_of(edges: Floats | Sequence[float], values: Array) -> Array:
    # Among edges that are out of order, NumPy's search for one value depends on the value before.
    return np.searchsorted(np.sort(edges), values)


def _count(codes: Array, amounts: Integers, size: int) -> Integers:
    counts = np.zeros(size, np.int64)
    np.add.at(counts, codes, amounts)
    return counts


class RowCount(Query):
    """Claim: a row adds its weight, which is one at most."""

    reads = "cells"
    nonnegative_inner_products = True
    bound = ONE
    size = 1

    def partial(self, part: RawBatch) -> Integers:
        return np.array([fixed_point(part.weights).sum()])


@dataclasses.dataclass(frozen=True)
class ClassCounts(Query):
    """The rows of each public class, then those of none. Claim: a row adds one to one count."""

    column: int
    classes: tuple[Label, ...]

    reads = "cells"
    nonnegative_inner_products = True
    bound = ONE
    l1_bound = ONE

    @property
    def size(self) -> int:
        return len(self.classes) + 1

    def partial(self, part: RawBatch) -> Integers:
        column = part.column(self.column)
        positions = Matcher(self.classes).distinct_positions(column)
        counts = _count(column.distinct()[0], fixed_point(part.weights), len(positions))
        return _count(np.where(positions < 0, len(self.classes), positions), counts, self.size)


@dataclasses.dataclass(frozen=True)
class UnmatchedCells(Query):
    """For each column of numbers and then of categories: the empty cells, and those that lie
    outside the column's `bounds` or hold none of its levels.

    Claim: a row adds one at most in each of k columns, so its L2 norm is sqrt(k).
    """

    bounds: Mapping[ParseOptions, tuple[float, float]]
    levels: Mapping[int, tuple[Label, ...]]

    reads = "cells"
    nonnegative_inner_products = True

    @property
    def size(self) -> int:
        return 2 * (len(self.bounds) + len(self.levels))

    @property
    def bound(self) -> float:
        return ONE * math.sqrt(self.size // 2)

    @property
    def l1_bound(self) -> float:
        return ONE * (self.size // 2)

    def partial(self, part: RawBatch) -> Integers:
        increments, counts = fixed_point(part.weights), []
        for reading, (lower, upper) in self.bounds.items():
            numbers = part.column(reading.column).numbers(reading).astype(np.float64)
            filled = np.isfinite(numbers)
            outside = filled & ((numbers < lower) | (numbers > upper))
            counts.append([increments[~filled].sum(), increments[outside].sum()])
        for column, levels in self.levels.items():
            positions = Matcher(levels).positions(part.column(column))
            counts.append(
                [increments[positions == EMPTY].sum(), increments[positions == OTHER].sum()]
            )
        return np.array(counts, np.int64)


@dataclasses.dataclass(frozen=True)
class KeyedCounts:
    """Counts in public bins, and counts of values that the rows themselves brought."""

    bins: Integers
    named: collections.Counter[Key]

    def __add__(self, other: "KeyedCounts") -> "KeyedCounts":
        return KeyedCounts(self.bins + other.bins, self.named + other.named)

    def __iadd__(self, other: "KeyedCounts") -> "KeyedCounts":
        self.named.update(other.named)
        return KeyedCounts(self.bins + other.bins, self.named)


def name_values(
    named: collections.Counter[Key], place: int, column: RawColumn, counts: Integers
) -> None:
    chosen = np.flatnonzero(counts)
    for value, count in zip(column.values(chosen), counts[chosen].tolist(), strict=True):
        if value is not None:
            named[place, type(value).__name__, value] += count


class OpenQuery(Query):
    """A count whose keys are not public. A row names `values_per_cell` at most in each column,
    each with a count of one at most, which is what the threshold of `ThresholdedNoise` relies on.
    """

    reads = "cells"
    nonnegative_inner_products = True
    values_per_cell: ClassVar[int] = 1
    columns: Sequence[int]

    @abstractmethod
    def contributions(self, part: RawBatch) -> tuple[Integers, list[Integers]]:
        """The public bins, and for each column the count of each of its distinct values."""

    def partial(self, part: RawBatch) -> KeyedCounts:
        bins, contributions = self.contributions(part)
        tally = KeyedCounts(bins, collections.Counter())
        for place, counts in enumerate(contributions):
            name_values(tally.named, place, part.column(self.columns[place]), counts)
        return tally


@dataclasses.dataclass(frozen=True)
class TypeCounts(OpenQuery):
    """For each text column, how many cells have each `CellType`; a word counts under its own name.

    Claim: a row adds one in each of k columns, so its L2 norm is sqrt(k).
    """

    columns: Sequence[int]

    @property
    def bound(self) -> float:
        return ONE * math.sqrt(len(self.columns))

    @property
    def l1_bound(self) -> float:
        return ONE * len(self.columns)

    @property
    def size(self) -> int:
        return len(self.columns) * int(CellType.WORD)

    def contributions(self, part: RawBatch) -> tuple[Integers, list[Integers]]:
        amounts = fixed_point(part.weights)
        bins, contributions = np.zeros((len(self.columns), CellType.WORD), np.int64), []
        for place, index in enumerate(self.columns):
            codes, forms = part.column(index).distinct()
            counts = _count(codes, amounts, len(forms))
            bins[place] = _count(forms, counts, len(CellType))[: CellType.WORD]
            contributions.append(counts * (forms == CellType.WORD))
        return bins, contributions


@dataclasses.dataclass(frozen=True)
class NewLevels(OpenQuery):
    """For each column, the count of empty cells and of each value that is not yet `known`.

    Known cells add nothing, which leaves more for the others. A row with k counted cells adds
    sqrt(min(1, crowd / k)) for each (the weighted Gaussian set union of Gopi et al. 2020).
    Claim: its L2 norm is at most sqrt(crowd).
    """

    columns: Sequence[int]
    known: Sequence[tuple[Label, ...]]
    empty_is_known: Sequence[bool]
    crowd: float

    @property
    def bound(self) -> float:
        return ONE * math.sqrt(self.crowd)

    @property
    def size(self) -> int:
        return len(self.columns)

    @property
    def l1_bound(self) -> float:
        return self.bound * math.sqrt(len(self.columns))

    @functools.cached_property
    def _matchers(self) -> list[Matcher]:
        return [Matcher(levels) for levels in self.known]

    def contributions(self, part: RawBatch) -> tuple[Integers, list[Integers]]:
        columns = [part.column(index) for index in self.columns]
        is_new, is_empty = [], []
        counted = np.zeros(part.rows, np.int32)
        for column, known, settled in zip(
            columns, self._matchers, self.empty_is_known, strict=True
        ):
            codes, forms = column.distinct()
            positions = known.distinct_positions(column)
            is_new.append((positions == OTHER) & (forms != int(CellType.UNREADABLE)))
            is_empty.append((positions == EMPTY) & (not settled))
            is_counted = is_new[-1] | is_empty[-1]
            if is_counted.any():
                counted += 1 if is_counted.all() else is_counted.take(codes)
        rows = slice(None) if counted.all() else np.flatnonzero(counted > 0)
        fractions = np.sqrt(self.crowd / np.maximum(np.arange(len(columns) + 1), self.crowd))
        amounts = fixed_point(part.weights[rows] * fractions.take(counted[rows]))
        bins, contributions = np.zeros(len(columns), np.int64), []
        for place, column in enumerate(columns):
            counts = _count(column.distinct()[0][rows], amounts, len(is_new[place]))
            bins[place] = counts[is_empty[place]].sum()
            contributions.append(counts * is_new[place])
        return bins, contributions
