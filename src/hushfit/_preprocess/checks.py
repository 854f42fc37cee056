"""Tell the user what a fit leaves out, clamps or cannot see, by name and with the fix.

Only `check_declared` makes a release. The others read what was released to learn the schema.
"""

import math
from collections.abc import Mapping, Sequence
from typing import cast

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import UnmatchedCells
from hushfit._preprocess.distribution import Distribution
from hushfit._preprocess.numeric import Average, Estimate, bounds_of
from hushfit._preprocess.scales import outliers_of
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import Categorical, Column, Date, Label, Numeric, NumericColumn
from hushfit._schema.header import TEXT_KINDS
from hushfit._schema.layout import reading_of
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn

_MOST_NAMED = 20  # in one warning; the schema shows them all
_MORE = "raise epsilon or use more rows"


def _listed(names: Sequence[object]) -> str:
    rest = f" and {len(names) - _MOST_NAMED:,} more" * (len(names) > _MOST_NAMED)
    return ", ".join(map(repr, names[:_MOST_NAMED])) + rest


def _columns(allocator: BudgetAllocator, indices: Sequence[int]) -> str:
    return (
        f"column{'s' * (len(indices) > 1)} {_listed([allocator.header.names[k] for k in indices])}"
    )


def _warn_of_cells(allocator: BudgetAllocator, index: int, count: float, what: str) -> None:
    share = min(1.0, count / allocator.rows)
    about = f"{share:.0%}" if share >= 0.01 else f"{100 * share:.1g}%"
    warn(f"about {about} of {_columns(allocator, [index])} {what}")


def warn_of_rows_left_out(
    allocator: BudgetAllocator, index: int, count: float, error: float, why: str
) -> None:
    if count > TUNING.sure * error:
        _warn_of_cells(allocator, index, count, why)


def warn_of_empty_cells(
    allocator: BudgetAllocator,
    index: int,
    column: NumericColumn,
    empty: Average,
    blanks: Noisy | None = None,
) -> None:
    """Of the cells with no number, of which `blanks` are blank or spell out that they are missing.

    With a coefficient of their own those are used in full, and the schema's listing says so.
    A column with hardly any number is still named.
    """
    count, error, many = empty.value, empty.std_error, TUNING.many * allocator.rows
    if index == allocator.header.width:
        why = "holds no number; those rows are left out, so fill them in if they should count"
        warn_of_rows_left_out(allocator, index, count, error, why)
        return
    if count <= max(TUNING.sure * error, many):
        return
    what = "is empty or unreadable; those cells are read as the column's mean"
    if column.missing and count < TUNING.nearly_all * allocator.rows:
        if allocator.header.kinds[index] not in TEXT_KINDS:
            return
        what = "is empty or unreadable; those cells count as missing"
        if blanks and blanks.value > TUNING.likely * blanks.deviation:
            count, error = count - float(blanks.value), math.hypot(error, blanks.deviation)
            if count <= max(TUNING.evident * error, many - TUNING.many * blanks.value):
                return
            what = "is unreadable; those cells count as missing"
    _warn_of_cells(allocator, index, count, f"{what} (`hushfit check` shows why)")


def warn_of_outliers(
    allocator: BudgetAllocator, index: int, estimate: Estimate, column: NumericColumn
) -> None:
    # Evident outliers give a target a bound, which it never gets without a warning.
    evidence = TUNING.evident if index == allocator.header.width else TUNING.sure
    sides = zip(
        outliers_of(estimate.distribution, evidence),
        ("below", "above"),
        bounds_of(estimate.declared),
        bounds_of(column),
        strict=True,
    )
    for count, side, declared, bound in sides:
        if count and bound != declared:
            _warn_of_cells(
                allocator,
                index,
                count,
                f"lies far {side} the rest and is clamped to {bound:.6g}, except in estimating "
                "intervals; if that is a code for a missing value, list it in missing_codes, and "
                "if not, declare wider bounds",
            )


def warn_of_narrowed_bounds(
    allocator: BudgetAllocator, declared: Mapping[int, NumericColumn], used: Mapping[int, Column]
) -> None:
    narrowed = [
        index
        for index, column in declared.items()
        if any(
            math.isfinite(own) and own != bound
            for own, bound in zip(
                bounds_of(column), bounds_of(cast("NumericColumn", used[index])), strict=True
            )
        )
    ]
    if narrowed:
        warn(
            f"a declared bound of {_columns(allocator, narrowed)} lies so far from the cells that "
            "one wild cell could spoil predictions, so the learned bound in the model's schema is "
            "used; declare nearer bounds, or a spread too to keep them"
        )


def warn_of_constant_columns(allocator: BudgetAllocator, constant: Sequence[int]) -> None:
    if constant:
        warn(
            f"no coefficient for {_columns(allocator, constant)}, where no two values could be "
            f"told apart; drop what is constant, and otherwise declare bounds in a schema, {_MORE}"
        )


def warn_of_unused_numbers(allocator: BudgetAllocator, columns: Mapping[int, Column]) -> None:
    constant = [
        k for k, c in columns.items() if isinstance(c, Numeric | Date) and c.lower == c.upper
    ]
    warn_of_constant_columns(allocator, constant)


def warn_of_unnamed_levels(
    allocator: BudgetAllocator, columns: Mapping[int, Column], coverage: Mapping[int, float]
) -> None:
    """`coverage` is the most that a column's learned levels may cover of the rows."""
    unnamed = [k for k, c in columns.items() if isinstance(c, Categorical) and not c.levels]
    fix = "drop an identifier, and otherwise declare the levels in a schema"
    if unnamed and not allocator.can_name_values and any(k in coverage for k in unnamed):
        why = "since with delta=0 no level can be learned"
        warn(f"no coefficient for {_columns(allocator, unnamed)}, {why}; {fix}")
    elif unnamed:
        why = "where no level is common enough to be named"
        warn(f"no coefficient for {_columns(allocator, unnamed)}, {why}; {fix}, {_MORE}")
    if sparse := [k for k, share in coverage.items() if share < 0.5 and k not in unnamed]:
        warn(
            f"most cells of {_columns(allocator, sparse)} are unused, since their levels are too "
            f"rare to be named; group the levels or declare them in a schema, {_MORE}"
        )


def warn_of_rare_classes(
    allocator: BudgetAllocator, classes: Sequence[Label], sizes: Floats
) -> None:
    least = TUNING.rows_of_a_class * allocator.noise_std(TUNING.intercept, 1)
    if rare := [label for label, size in zip(classes, sizes, strict=True) if size < least]:
        warn(
            f"the target {allocator.header.names[-1]!r} has too few rows of {_listed(rare)} at "
            f"this epsilon, so probabilities may be far off; merge rare classes, {_MORE}"
        )


def warn_of_a_doubtful_target(
    allocator: BudgetAllocator, estimate: Estimate, target: NumericColumn
) -> None:
    found, name = estimate.distribution, allocator.header.names[-1]
    if found is None and estimate.needs_moments:
        warn(
            f"the size of the target {name!r} could not be learned, so the model is of little "
            f"use; declare its bounds in a schema, {_MORE}"
        )
    elif found and found.is_one_value:
        warn(
            f"no two values of the target {name!r} could be told apart, so the model is of little "
            f"use; if it is not constant, declare its mean and spread in a schema, {_MORE}"
        )
    elif found and isinstance(target, Numeric):
        holding = _rows_holding_the_total(found)
        if holding < TUNING.rows_of_a_total * allocator.noise_std(TUNING.intercept, 1):
            warn(
                f"too few rows hold the total of the target {name!r} at this epsilon, so mean "
                f"predictions may be far off; model its logarithm or whether it is zero, {_MORE}"
            )


def _rows_holding_the_total(found: Distribution) -> float:
    """Kish's effective number, or all of them if the numbers are not amounts.

    Noise hides the far tail, so it is also taken to go on as a log-normal one would.
    """
    values, counts = found.points.ravel(), np.repeat(found.counts, found.points.shape[1])
    shares, positive = counts / counts.sum(), values > 0
    negative, error = found.count_in(np.flatnonzero(found.points.mean(axis=1) < 0))
    if negative > TUNING.evident * error or not positive.any():
        return found.total
    mean, spread = found.moments(0, math.inf)
    logs, shares = np.log(values[positive]), shares[positive]
    median = np.quantile(logs, 0.5, weights=shares, method="inverted_cdf")
    variance = 2 * np.average(np.maximum(logs - median, 0) ** 2, weights=shares)
    seen = (mean / math.hypot(mean, spread)) ** 2
    return found.total * min(seen, float(shares.sum()) * math.exp(-variance))


def check_declared(
    allocator: BudgetAllocator, declared: Sequence[Column | None], learned: Sequence[Column | None]
) -> None:
    """Count the cells that declared bounds clamp and that declared levels miss."""
    header = allocator.header
    first = header.width * header.sparse
    own = list(enumerate(declared[first:], first))
    numbers = {k: c for k, c in own if isinstance(c, Numeric | Date) and _has_declared_figures(c)}
    levels = {
        k: c.levels for k, c in own if isinstance(c, Categorical) and c.levels and k < header.width
    }
    columns = len(numbers) + len(levels)
    if (
        not columns
        or TUNING.sure * allocator.noise_std(TUNING.declared_facts, columns) > allocator.rows
    ):
        return
    # How a cell is read may have been learned.
    bounds = {
        reading_of(k, cast("NumericColumn", learned[k])): bounds_of(c) for k, c in numbers.items()
    }
    query = UnmatchedCells(bounds, levels)
    noisy = allocator.ask(query, TUNING.declared_facts, columns, "check of the declared schema")
    sure = TUNING.sure * noisy.deviation
    for index, (empty, unmatched) in zip([*numbers, *levels], noisy.value, strict=True):
        if index in levels:
            unused = unmatched + empty * (not getattr(declared[index], "missing", None))
            if unused > max(sure, allocator.rows / 2):
                what = "holds none of its declared levels and is unused; check their spelling"
                _warn_of_cells(allocator, index, unused, what)
            continue
        if unmatched > sure:
            what = (
                "lies outside its declared bounds and is clamped; widen them, or list missing_codes"
            )
            _warn_of_cells(allocator, index, unmatched, what)
        if _is_never_counted(numbers[index], is_target=index == header.width):
            column = cast("NumericColumn", learned[index])
            warn_of_empty_cells(allocator, index, column, Average(empty, noisy.deviation))


def _has_declared_figures(column: Numeric | Date) -> bool:
    return (column.lower, column.upper, column.mean) != (None, None, None)


def _is_never_counted(column: Numeric | Date, *, is_target: bool) -> bool:
    needed = (column.mean, column.spread) + (() if is_target else (column.lower, column.upper))
    return None not in needed
