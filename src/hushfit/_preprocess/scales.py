"""From a column's noisy distribution to its bounds, mean and spread. This is post-processing.

The mean and spread are those of the column as it will be clamped, tails included. So a bound lies
many spreads out only if few rows are there, and no cell is far longer than a solver expects.
"""

import math
from typing import NamedTuple

import numpy as np
from msgspec.structs import replace

from hushfit._preprocess.distribution import Distribution
from hushfit._preprocess.numeric import Estimate, bounds_of, is_surely_constant
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import (
    LARGEST_BOUND,
    WIDEST_RANGE,
    Boolean,
    Date,
    Numeric,
    NumericColumn,
)
from hushfit._schema.layout import Scale


class Outliers(NamedTuple):
    """The noisy counts of rows that lie far below and far above the rest, or zero."""

    below: float
    above: float


def outliers_of(found: Distribution | None, evidence: float) -> Outliers:
    if found is None:
        return Outliers(0.0, 0.0)
    sides = (
        found.count_in(slice(found.body.first)),
        found.count_in(slice(found.body.last + 1, None)),
    )
    return Outliers(*(count * (count > evidence * error) for count, error in sides))


def _rounded(value: float, spread: float) -> float:
    """To the digits that matter beside the spread."""
    return round(float(value), 2 - math.floor(math.log10(spread))) if spread else float(value)


def _learned_scale(found: Distribution | None, lower: float, upper: float) -> Scale:
    """Within the declared bounds. The spread is zero where no two values were told apart."""
    if found is None:
        middle = (lower + upper) / 2 if math.isfinite(upper - lower) else 0.0
        value = min(max(middle, lower), upper)
        return Scale(value, value, value, 0.0)
    body, outliers = found.body, outliers_of(found, TUNING.evident)
    if found.is_one_value:
        value = min(max(_rounded(body.mean, 1000 * body.spread), body.lower), body.upper)
        return Scale(value, value, value, 0.0)
    least = np.clip(TUNING.reach / math.sqrt(found.noise), *TUNING.reach_range)
    seen = np.array([body.mean - body.lower, body.upper - body.mean]) / (body.spread or 1.0)
    # A tail that is long where it can be seen goes on, unless outliers show what lies beyond.
    unseen = TUNING.tail_growth * np.maximum(seen - TUNING.short_tail, 0) * np.equal(outliers, 0)
    low, high = body.mean + np.array([-1, 1]) * np.maximum(seen + unseen, least) * body.spread
    # A declared bound says that what lies within it is no outlier.
    low = max(found.edges[0] if outliers.below and lower > -math.inf else low, lower)
    high = min(found.edges[-1] if outliers.above and upper < math.inf else high, upper)
    mean, spread = found.moments(low, high)
    return Scale(*(_rounded(figure, spread) for figure in (low, high, mean, spread)))


def _is_missing(declared: NumericColumn, estimate: Estimate) -> bool:
    return estimate.empty.above(TUNING.sure) > 0 if declared.missing is None else declared.missing


def _with_share(declared: Boolean, estimate: Estimate) -> Boolean:
    share = 0.5
    if found := estimate.distribution:
        # Kept off zero and one by part of the noise, since the spread follows from it.
        doubt = found.noise / 4
        share = round((found.moments(0, 1)[0] + doubt) / (1 + 2 * doubt), 4)
    mean = share if declared.mean is None else declared.mean
    return Boolean(mean, _is_missing(declared, estimate))


def _with_moments(declared: Numeric | Date, estimate: Estimate, scale: Scale) -> Numeric | Date:
    lower, upper = bounds_of(declared)
    mean = min(max(scale.mean, lower), upper) if declared.mean is None else declared.mean
    spread = declared.spread or scale.spread
    if not spread:
        spread = (upper - lower) / 2 if math.isfinite(upper - lower) else abs(scale.mean) / 1000
    mean, spread = min(max(mean, -LARGEST_BOUND), LARGEST_BOUND), min(spread, LARGEST_BOUND)
    return replace(
        declared, mean=mean, spread=spread or 1.0, missing=_is_missing(declared, estimate)
    )


def completed_target(declared: NumericColumn, estimate: Estimate) -> NumericColumn:
    """A target gets a bound only against outliers, since clipping bounds what any row can do."""
    if isinstance(declared, Boolean):
        return _with_share(declared, estimate)
    scale = _learned_scale(estimate.distribution, *bounds_of(declared))
    column, outliers = (
        _with_moments(declared, estimate, scale),
        outliers_of(estimate.distribution, TUNING.evident),
    )
    if outliers.below and declared.lower is None:
        column = replace(column, lower=min(scale.lower, column.mean))  # type: ignore[type-var]
    if outliers.above and declared.upper is None:
        column = replace(column, upper=max(scale.upper, column.mean))  # type: ignore[type-var]
    return column


def completed(
    declared: NumericColumn, estimate: Estimate, *, sparse: bool = False, narrow: bool = False
) -> NumericColumn:
    """The declared description of a feature, with what it leaves out filled in.

    A fit gives rows that noise hides almost no weight, and its line may be far off at them. So with
    `narrow`, a declared bound that is far enough out for those rows to matter gives way too.
    """
    found, (lower, upper) = estimate.distribution, bounds_of(declared)
    if isinstance(declared, Boolean):
        if not (found and is_surely_constant(found) and declared.mean is None):
            return _with_share(declared, estimate)
        # A boolean has no bounds by which to say that it gets no coefficient.
        value = found.body.mean
        return Numeric(value, value, value, 1.0, _is_missing(declared, estimate))
    scale = _learned_scale(found, lower, upper)
    if sparse:
        # Only stored entries were counted, and centring would fill in the others.
        scale = scale.uncentred()
    column = _with_moments(declared, estimate, scale)
    mean: float = column.mean  # type: ignore[assignment]
    spread: float = column.spread  # type: ignore[assignment]
    low, high = min(scale.lower, mean), max(scale.upper, mean)
    if declared.spread is not None and not scale.spread:
        low, high = (mean + side * TUNING.reach_range[1] * spread for side in (-1, 1))
    spreads = TUNING.loosest_bound
    if narrow and found and scale.spread:
        spreads = min(max(TUNING.reach / math.sqrt(found.noise), TUNING.safe_bound), spreads)
    loosest = math.inf if declared.spread else spreads * spread
    lower = lower if mean - lower < loosest else max(low, -LARGEST_BOUND)
    upper = upper if upper - mean < loosest else min(high, LARGEST_BOUND)
    return replace(column, lower=lower, upper=upper, spread=_usable(spread, upper - lower))


def _usable(spread: float, width: float) -> float:
    """A declared mean or spread may be so far from the rows that standardised cells would overflow
    or vanish. That shows only after the charge, and any other unit gives the same model.
    """
    is_usable = width <= WIDEST_RANGE * spread and spread <= WIDEST_RANGE * width
    return spread if is_usable or not width else min(width, LARGEST_BOUND)
