"""A fit with intervals, from the learned schema to coefficients and their errors."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from msgspec.structs import replace

from hushfit._core.encodings import CompleteRows
from hushfit._inference.newton import estimate
from hushfit._model.model import Uncertainty
from hushfit._optim.problem import Problem
from hushfit._pipeline.fit import Fit, Prepared, TargetRole, in_user_units
from hushfit._preprocess.learning import Learned
from hushfit._schema.columns import LARGEST_BOUND, Column, Numeric
from hushfit._schema.layout import Layout, Levels
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn

MOST_COEFFICIENTS = 400
SCHEMA_CAUTION = 12.0  # a column that is lost biases the coefficients of the others

_REACH = 64.0  # spreads
_RARE = 0.25  # of the most common level
_EXHAUSTIVE = 0.8  # of the rows, at which a column's named levels are taken to be all of them


def with_long_tails(fit: Fit, learned: Learned) -> Learned:
    """A far value says much of its coefficient, and its row's weight bounds what it can do."""
    columns = [_widened(*pair) for pair in zip(fit.columns, learned.columns, strict=False)]
    return dataclasses.replace(learned, columns=columns)


def _widened(declared: Column | None, column: Column) -> Column:
    """Only a column near zero, such as an amount or a count, is taken to have a long tail."""
    if not isinstance(column, Numeric) or column.lower == column.upper:
        return column
    mean, spread = column.mean or 0.0, column.spread or 1.0
    if getattr(declared, "lower", None) is None and -2 < mean / spread < 0.4:
        column = replace(column, lower=max(mean - _REACH * spread, -LARGEST_BOUND))
    if getattr(declared, "upper", None) is None and -0.4 < mean / spread < 2:
        column = replace(column, upper=min(mean + _REACH * spread, LARGEST_BOUND))
    return column


def _exhaustive(prepared: Prepared) -> Iterator[Levels]:
    """The categories that need a reference level. In the others, the unnamed cells are one."""
    for category in prepared.layout.categories:
        shares = prepared.learned.indicator_shares.get(category.column)
        if category.levels and (shares is None or sum(shares) > _EXHAUSTIVE):
            yield category


def _reference(prepared: Prepared, category: Levels) -> int:
    """The slot of the first level, passing over learned ones so rare as to blur every contrast."""
    shares = np.array(prepared.learned.indicator_shares.get(category.column, [1.0]))
    shares = shares[: len(category.levels)]
    return category.first + int(np.argmax(shares >= _RARE * shares.max()))


def fit_with_intervals(
    prepared: Prepared, problem: Problem, role: TargetRole
) -> tuple[Floats, Floats, Uncertainty | None]:
    layout, categories = prepared.layout, list(_exhaustive(prepared))
    # Without an intercept, the levels of the first category stand in for it.
    references = [_reference(prepared, c) for c in categories[layout.intercept is None :]]
    unused = [f.slot for f in layout.features if f.scale is not None and f.scale.reach == 0]
    for feature in (f for f in layout.features if f.slot in unused):
        warn(
            f"column {feature.name!r} is constant or could not be placed at this epsilon, so the "
            "intervals are for a model without it; declare its bounds in a schema"
        )
    free = np.setdiff1d(np.arange(layout.dimension), references + unused)
    if not free.size:
        return *in_user_units(prepared, problem.start, role), None
    exhaustive = frozenset(category.column for category in categories)
    prepared.curator.encode_by(CompleteRows(layout, prepared.target, exhaustive))
    weights, sandwich = estimate(problem, prepared.curator, free, 1 / prepared.target_spread)
    with np.errstate(over="ignore", invalid="ignore"):
        unit = prepared.target_spread if role == "number" else 1.0
        uncertainty = sandwich.uncertainty(np.nan_to_num(unit * _contrasts(layout)))
    slots = [layout.intercept, *(feature.slot for feature in layout.features)]
    errors = [None if s in unused else e for s, e in zip(slots, uncertainty.errors, strict=True)]
    return *in_user_units(prepared, weights, role), replace(uncertainty, errors=tuple(errors))


def _contrasts(layout: Layout) -> Floats:
    """The intercept and each coefficient, as rows that multiply the weights."""
    coefficients, intercepts = layout.to_user_units(np.eye(layout.dimension))
    return np.vstack([intercepts, coefficients.T])
