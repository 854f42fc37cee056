"""Complete a schema from noisy releases."""

import dataclasses
import math

import numpy as np

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._preprocess.checks import warn_of_bad_cells
from hushfit._preprocess.classes import count_classes, learn_classes
from hushfit._preprocess.declared import lacks_levels, needs_survey
from hushfit._preprocess.measures import FEATURES, TARGET, Estimate, completed, learn_measures
from hushfit._preprocess.text import LevelShares, learn_levels, learn_types
from hushfit._schema.columns import (
    Boolean,
    Categorical,
    Column,
    Date,
    Ignore,
    Numeric,
    NumericColumn,
)
from hushfit._schema.layout import Layout
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn

# Were one count to cost more than this, no column could be learned and used within the budget.
_HOPELESS = AllocationRule(0.1, 0.2)


@dataclasses.dataclass(frozen=True)
class Learned:
    """A fully known schema, by position, and the noisy figures that came with it."""

    columns: list[Column]
    target: Column | None
    rows: float  # with a usable target
    class_shares: Floats | None
    # For each column whose mean is known, the share of rows that each of its indicators marks.
    indicator_shares: dict[int, list[float]]

    def feature_means(self, layout: Layout) -> Floats | None:
        means = np.zeros(layout.dimension)
        remaining = {column: iter(shares) for column, shares in self.indicator_shares.items()}
        for feature in layout.features:
            if feature.column not in remaining:
                return None
            if feature.scale is None:
                means[feature.slot] = next(remaining[feature.column])
        return means


def learn_schema(allocator: BudgetAllocator, declared: list[Column | None]) -> Learned:
    """The target goes first, since even a constant model needs it."""
    columns = dict(enumerate(declared))
    width, rows = allocator.header.width, allocator.rows
    target, class_shares = None, None
    if allocator.header.has_target:
        target, class_shares, rows = _learn_target(allocator, width, columns.pop(width))
    shares: dict[int, list[float]] = {}
    if allocator.needed(_HOPELESS, 1) > _HOPELESS.max_share:
        described = {k: _without_learning(allocator, k, column) for k, column in columns.items()}
        if any(lacks_levels(c) or _is_unbounded(c) for c in columns.values()):
            warn(
                "there are too few rows at this epsilon to learn any column, so the undeclared "
                "ones are left out; raise epsilon, or declare a schema"
            )
    else:
        described = _learn_features(allocator, columns, shares)
    return Learned([described[k] for k in range(width)], target, rows, class_shares, shares)


def _is_unbounded(column: Column | None) -> bool:
    return isinstance(column, Numeric | Date) and None in (column.lower, column.upper)


def _without_learning(allocator: BudgetAllocator, index: int, column: Column | None) -> Column:
    if column is None:
        column = Numeric() if allocator.header.kinds[index] == "untyped" else Categorical()
    if isinstance(column, Categorical):
        return Categorical(column.levels or (), bool(column.missing))
    if isinstance(column, Ignore):
        return column
    middle = 0.5 if isinstance(column, Boolean) else 0.0
    if isinstance(column, Numeric | Date) and not _is_unbounded(column):
        middle = (column.lower + column.upper) / 2  # type: ignore[operator]
    return completed(column, Estimate([], column, mean=middle))


def _learn_target(
    allocator: BudgetAllocator, index: int, column: Column | None
) -> tuple[Column, Floats | None, float]:
    if isinstance(column, Categorical):
        classes = column.levels or learn_classes(allocator, index)
        return Categorical(classes), *count_classes(allocator, index, classes)
    if needs_survey(allocator.header, index, column):
        column = learn_types(allocator, {index: column}, TARGET.magnitudes)[0][index]
    assert isinstance(column, NumericColumn)
    estimate = learn_measures(allocator, {index: column}, TARGET, bounded=False)[index]
    warn_of_bad_cells(
        allocator,
        index,
        estimate.empty,
        estimate.empty_deviation,
        "holds no number; those rows are left out",
    )
    if (
        _is_unbounded(column)
        and estimate.needs_moments
        and not (estimate.extent or estimate.only_zeros)
    ):
        warn(
            f"the size of the target {allocator.header.names[index]!r} could not be learned, so "
            "the model is of little use; raise epsilon, or declare its bounds in a schema"
        )
    rows = max(
        allocator.rows - estimate.sure_empty(3), min(estimate.empty_deviation, allocator.rows), 1.0
    )
    return completed(column, estimate, bounded=False), None, rows


def _learn_features(
    allocator: BudgetAllocator, columns: dict[int, Column | None], shares: dict[int, list[float]]
) -> dict[int, Column]:
    unclear = {
        k: column for k, column in columns.items() if needs_survey(allocator.header, k, column)
    }
    surveyed, found = learn_types(allocator, unclear) if unclear else ({}, {})
    described = {k: column for k, column in columns.items() if column is not None} | surveyed

    measures = {k: column for k, column in described.items() if isinstance(column, NumericColumn)}
    for index, estimate in learn_measures(allocator, measures, FEATURES).items():
        described[index] = measure = completed(measures[index], estimate)
        if len(estimate.readings) == 1 and not allocator.header.sparse:
            shares[index] = [min(max(estimate.empty / allocator.rows, 0.01), 0.99)] * bool(
                measure.missing
            )
            what = "is empty or unreadable; those cells are read as the column's mean"
            warn_of_bad_cells(allocator, index, estimate.empty, estimate.empty_deviation, what)

    if found := {k: found.get(k, LevelShares()) for k, c in described.items() if lacks_levels(c)}:
        learn_levels(allocator, found)
    for index, seen in found.items():
        missing = getattr(described[index], "missing", None)
        missing = bool(seen.empty > 0) if missing is None else missing
        described[index] = Categorical(seen.ordered(), missing)
        parts = [seen.levels[level] for level in seen.ordered()] + [seen.empty] * missing
        whole = max(1.0, math.fsum(parts))
        shares[index] = [part / whole for part in parts]
    return described
