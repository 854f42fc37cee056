"""Complete a schema from noisy releases."""

import dataclasses
import math

import numpy as np

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._preprocess import checks, numeric
from hushfit._preprocess.categorical import LevelShares, learn_levels, learn_types
from hushfit._preprocess.classes import count_classes, learn_classes
from hushfit._preprocess.declared import lacks_levels, needs_survey
from hushfit._preprocess.distribution import Distribution
from hushfit._preprocess.indicators import keep_rare_indicators
from hushfit._preprocess.scales import completed, completed_target
from hushfit._preprocess.sparse import learn_stored_entries
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import (
    Categorical,
    Column,
    Date,
    Ignore,
    Numeric,
    NumericColumn,
    with_codes_of,
)
from hushfit._schema.layout import Layout
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn


@dataclasses.dataclass(frozen=True)
class Learned:
    """A fully known schema, by position, and the noisy figures that came with it."""

    columns: list[Column]
    target: Column | None
    rows: float  # with a usable target
    class_shares: Floats | None
    # For each column whose mean is known, the share of rows that each of its indicators marks.
    indicator_shares: dict[int, list[float]]
    distributions: dict[int, Distribution] = dataclasses.field(default_factory=dict)
    coverage: dict[int, float] = dataclasses.field(default_factory=dict)  # by the named levels

    def feature_means(self, layout: Layout) -> Floats | None:
        means = np.zeros(layout.dimension)
        remaining = {column: iter(shares) for column, shares in self.indicator_shares.items()}
        for feature in layout.features:
            if feature.column not in remaining:
                return None
            if feature.scale is None:
                means[feature.slot] = next(remaining[feature.column])
        return means

    def likely_effects(self, layout: Layout) -> Floats:
        """One spread of a column that nearly always holds one value is a small step in it.

        So its weight is taken to be as small as that of an indicator that marks as few rows.
        """
        effects = np.ones(layout.dimension)
        for feature in layout.features:
            if feature.scale is None:
                continue
            found = self.distributions.get(feature.column)
            lower, upper, mean, spread = feature.scale
            # Declared figures tell it too: this share of an indicator lies at its nearer bound.
            at_bound = (spread / math.hypot(spread, min(mean - lower, upper - mean))) ** 2
            if (usual := found.commonest_share if found else at_bound) > 0.5:
                effects[feature.slot] = 2 * math.sqrt(max(usual * (1 - usual), 0.01))
        return effects


def learn_schema(
    allocator: BudgetAllocator,
    declared: list[Column | None],
    more_levels: AllocationRule | None = None,
    *,
    to_predict: bool = False,
) -> Learned:
    """The target goes first, since even a constant model needs it. See `learn_levels` too.

    `to_predict` chooses bounds for a good prediction: it guesses some and narrows others.
    """
    width, rows = allocator.header.width, allocator.rows
    target, class_shares = None, None
    if allocator.header.has_target:
        target, class_shares, rows = _learn_target(allocator, width, declared[width])
        target = with_codes_of(declared[-1], target)
    affordable = allocator.needed(TUNING.low_snr, 1) <= TUNING.low_snr.max_share
    if not affordable and any(lacks_levels(c) or _is_unbounded(c) for c in declared[:width]):
        warn(
            "there are too few rows at this epsilon to learn any column, so the undeclared "
            "ones are left out; raise epsilon, or declare a schema"
        )
    if allocator.header.sparse:
        features = learn_stored_entries(allocator, declared[:width], affordable=affordable)
        return Learned(features, target, rows, class_shares, {})
    columns = dict(enumerate(declared[:width]))
    shares: dict[int, list[float]] = {}
    coverage: dict[int, float] = {}
    distributions: dict[int, Distribution] = {}
    if not affordable:
        described = {k: _without_learning(allocator, k, column) for k, column in columns.items()}
    else:
        described = _learn_features(
            allocator, columns, shares, coverage, distributions, more_levels, to_predict
        )
    described = dict(sorted(described.items()))
    checks.warn_of_unused_numbers(allocator, described)
    if more_levels is None:  # else the caller warns, unless it finds a use for those levels
        checks.warn_of_unnamed_levels(allocator, described, coverage)
    features = [with_codes_of(declared[k], described[k]) for k in range(width)]
    return Learned(features, target, rows, class_shares, shares, distributions, coverage)


def _is_unbounded(column: Column | None) -> bool:
    return isinstance(column, Numeric | Date) and None in (column.lower, column.upper)


def _without_learning(allocator: BudgetAllocator, index: int, column: Column | None) -> Column:
    if column is None:
        column = Numeric() if allocator.header.kinds[index] == "untyped" else Categorical()
    if isinstance(column, Categorical):
        return Categorical(column.levels or (), bool(column.missing))
    return column if isinstance(column, Ignore) else completed(column, numeric.Estimate([], column))


def _learn_target(
    allocator: BudgetAllocator, index: int, column: Column | None
) -> tuple[Column, Floats | None, float]:
    if isinstance(column, Categorical):
        classes = column.levels or learn_classes(allocator, index)
        return Categorical(classes), *count_classes(allocator, index, classes)
    if needs_survey(allocator.header, index, column):
        column = learn_types(allocator, {index: column}, TUNING.target_type).columns[index]
    assert isinstance(column, NumericColumn)
    estimate = numeric.learn_target(allocator, index, column)
    target, empty = completed_target(column, estimate), estimate.empty
    checks.warn_of_empty_cells(allocator, index, target, empty)
    checks.warn_of_outliers(allocator, index, estimate, target)
    checks.warn_of_a_doubtful_target(allocator, estimate, target)
    rows = max(
        allocator.rows - empty.above(TUNING.evident), min(empty.std_error, allocator.rows), 1.0
    )
    return target, None, rows


def _learn_features(
    allocator: BudgetAllocator,
    columns: dict[int, Column | None],
    shares: dict[int, list[float]],
    coverage: dict[int, float],
    distributions: dict[int, Distribution],
    more_levels: AllocationRule | None,
    to_predict: bool,
) -> dict[int, Column]:
    unclear = {
        k: column for k, column in columns.items() if needs_survey(allocator.header, k, column)
    }
    types = learn_types(allocator, unclear, TUNING.types, may_leave_out=True)
    described = {k: column for k, column in columns.items() if column is not None} | types.columns

    numbers = {k: column for k, column in described.items() if isinstance(column, NumericColumn)}
    estimates = numeric.learn_features(allocator, numbers, types.truths)
    if to_predict:
        keep_rare_indicators(allocator, estimates.values())
    for index, estimate in estimates.items():
        described[index] = column = completed(numbers[index], estimate, narrow=to_predict)
        if not estimate.pooled:
            if estimate.distribution:
                distributions[index] = estimate.distribution
            empty = estimate.empty
            shares[index] = [min(max(empty.value / allocator.rows, 0.01), 0.99)] * bool(
                column.missing
            )
            checks.warn_of_empty_cells(allocator, index, column, empty, types.blanks.get(index))
            checks.warn_of_outliers(allocator, index, estimate, column)
    if to_predict:
        checks.warn_of_narrowed_bounds(allocator, numbers, described)

    found = {k: types.levels.get(k, LevelShares()) for k, c in described.items() if lacks_levels(c)}
    learn_levels(allocator, found, [k for k in found if k not in types.levels], more_levels)
    for index, seen in found.items():
        missing = getattr(described[index], "missing", None)
        missing = bool(seen.empty > 0) if missing is None else missing
        described[index] = Categorical(seen.ordered(), missing)
        parts = [seen.levels[level] for level in seen.ordered()] + [seen.empty] * missing
        whole = max(1.0, math.fsum(parts))
        shares[index] = [part / whole for part in parts]
        coverage[index] = math.fsum(parts) * (
            1 + TUNING.likely * allocator.rows_deviation / allocator.rows
        )
    return described
