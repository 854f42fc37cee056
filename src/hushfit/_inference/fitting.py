"""A fit with intervals, from the learned schema to coefficients and their errors."""

import dataclasses
from collections.abc import Sequence

import numpy as np
from msgspec.structs import replace

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.encodings import CaseEncoder
from hushfit._inference.families import log_link_event
from hushfit._inference.likelihood import Likelihood, looks_binary
from hushfit._inference.newton import Newton
from hushfit._inference.sample import count_units, mean_weight, warn_if_rows_matter
from hushfit._inference.sandwich import Estimate
from hushfit._model.model import Uncertainty
from hushfit._optim.problem import Problem
from hushfit._pipeline.fit import Fit, Prepared, TargetRole, in_user_units
from hushfit._preprocess.learning import Learned
from hushfit._report.summary import ADVICE
from hushfit._schema.columns import Column, Date, Numeric, NumericColumn
from hushfit._schema.layout import Layout, Levels, scale_of
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn

MOST_COEFFICIENTS = 400
SCHEMA_CAUTION = 12.0  # a column that is lost biases the coefficients of the others

_RARE = 0.25  # of the most common level
_EXHAUSTIVE = 0.8  # of the rows, at which a column's named levels are taken to be all of them
_MOST_NAMED = 8


def with_declared_target_bounds(learned: Learned, declared: Column | None) -> Learned:
    """Clamping the target to a learned bound would change what is estimated."""
    if not isinstance(learned.target, Numeric | Date):
        return learned
    bounds = {name: getattr(declared, name, None) for name in ("lower", "upper")}
    return dataclasses.replace(learned, target=replace(learned.target, **bounds))


def _is_exhaustive(learned: Learned, category: Levels) -> bool:
    """Whether it needs a reference level. If not, the unnamed cells are one."""
    shares = learned.indicator_shares.get(category.column)
    return bool(category.levels) and (shares is None or sum(shares) > _EXHAUSTIVE)


def _reference(learned: Learned, category: Levels) -> int:
    """The slot of the first level, passing over learned ones so rare as to blur every contrast."""
    shares = np.array(learned.indicator_shares.get(category.column, [1.0]))
    shares = shares[: len(category.levels)]
    return category.first + int(np.argmax(shares >= _RARE * shares.max()))


def _declared_bounds(layout: Layout, declared: Sequence[Column | None]) -> Floats:
    """A learned bound leaves no row out, since that would change what is estimated."""
    bounds = np.tile([-np.inf, np.inf], (len(layout.inputs), 1))
    for pair, reading in zip(bounds, layout.inputs, strict=True):
        for end, name in enumerate(("lower", "upper")):
            if (bound := getattr(declared[reading.column], name, None)) is not None:
                pair[end] = bound
    return bounds


def _first_hessian(prepared: Prepared, problem: Problem) -> Floats:
    """From what preprocessing found, taking different columns to be uncorrelated."""
    layout, known = prepared.layout, problem.design.means
    means, moments = np.zeros(layout.dimension), np.eye(layout.dimension)
    for feature in layout.features:
        column, scale = prepared.learned.columns[feature.column], feature.scale
        if layout.intercept is None and scale is not None and isinstance(column, NumericColumn):
            means[feature.slot] = scale_of(column).mean / scale.spread  # it is not centred
            moments[feature.slot, feature.slot] -= means[feature.slot] ** 2
    for group in problem.design.groups:
        even = 1 / max(2, group.stop - group.start)
        means[group] = even if known is None else (known[group] + even) / 2
        moments[group, group] = np.diag(means[group]) - np.outer(means[group], means[group])
    if layout.intercept is not None:
        means[layout.intercept], moments[layout.intercept, layout.intercept] = 1.0, 0.0
    curvature = 1.0 if problem.class_shares is None else max(problem.class_shares.prod(), 1e-4)
    return np.asarray(curvature * (moments + np.outer(means, means)))


def _event(prepared: Prepared, problem: Problem, role: TargetRole) -> float:
    target = prepared.learned.target
    if role != "count" or not isinstance(target, NumericColumn):
        return float(role == "classes")
    return log_link_event(problem.objective.loss, target, prepared.target_spread)


def _unused_slots(layout: Layout) -> list[int]:
    return [f.slot for f in layout.features if f.scale is not None and f.scale.reach == 0]


def _gaps(layout: Layout) -> Floats:
    gaps = (np.arange(layout.dimension) >= layout.dense_width).astype(np.float64)
    for feature in layout.features:
        if (scale := feature.scale) is not None and looks_binary(scale.mean, scale.spread):
            gaps[feature.slot] = 1 / scale.spread
    return gaps


def _likelihood(
    prepared: Prepared, problem: Problem, role: TargetRole, exhaustive: Sequence[Levels]
) -> Likelihood:
    """Its parameters are the coefficients, less those of reference levels and unused columns."""
    layout, constant = prepared.layout, np.zeros(prepared.layout.dimension)
    if layout.intercept is not None:
        constant[layout.intercept] = 1.0
    elif exhaustive:  # the levels of the first stand in for an intercept
        constant[exhaustive[0].slots], exhaustive = 1.0, exhaustive[1:]
    references = [_reference(prepared.learned, category) for category in exhaustive]
    free = np.setdiff1d(np.arange(layout.dimension), references + _unused_slots(layout))
    levels = list(np.eye(layout.dimension)[free[free >= layout.dense_width]])
    for category in exhaustive:
        levels.append(constant.copy())
        levels[-1][category.slots] = -1.0
    return Likelihood(
        loss=problem.objective.loss,
        basis=np.eye(layout.dimension)[free],
        start=problem.start[0, free],
        hessian=_first_hessian(prepared, problem)[np.ix_(free, free)],
        indicators=free >= layout.dense_width,
        gaps=_gaps(layout)[free],
        levels=np.reshape(levels, (-1, layout.dimension))[:, free],
        constant=constant[free] if constant.any() else None,
        event=_event(prepared, problem, role),
    )


def solve(
    likelihood: Likelihood, budget: BudgetAllocator, *, average_rows: bool
) -> tuple[Estimate, float]:
    """Spend the rest on cases that are encoded and counted. Also gives a unit's mean weight."""
    is_people = budget.header.unit == "person"
    if budget.header.weighted or (is_people and average_rows):
        likelihood = dataclasses.replace(likelihood, weight_unit=mean_weight(budget))
    newton = Newton(likelihood, budget)
    newton.find_start()
    if is_people and not average_rows:
        warn_if_rows_matter(newton, budget)
    return newton.finish(), likelihood.weight_unit


def fit_with_intervals(
    fit: Fit, prepared: Prepared, problem: Problem, role: TargetRole, *, average_rows: bool
) -> tuple[Prepared, Floats, Floats, Uncertainty | None]:
    """Also gives `prepared` again, with the scale of the weights that was learned."""
    layout, curator, unused = prepared.layout, prepared.curator, _unused_slots(prepared.layout)
    for feature in (f for f in layout.features if f.slot in unused):
        warn(
            f"column {feature.name!r} is constant or could not be placed at this epsilon, so the "
            "intervals are for a model without it; declare its bounds in a schema"
        )
    exhaustive = tuple(c for c in layout.categories if _is_exhaustive(prepared.learned, c))
    likelihood = _likelihood(prepared, problem, role, exhaustive)
    if not likelihood.start.size or prepared.target is None:
        return prepared, *in_user_units(prepared, problem.start, role), None

    bounds = _declared_bounds(layout, fit.columns)
    encoder = CaseEncoder(
        layout, prepared.target, bounds, exhaustive, fit.weight_column, not average_rows
    )
    curator.encode_cases(encoder)
    budget = BudgetAllocator(curator, count_units(curator, encoder, fit.allocator.rows))
    estimate, weight_unit = solve(likelihood, budget, average_rows=average_rows)
    if fit.weight_column is not None:
        total = dataclasses.replace(prepared.learned, rows=budget.rows * weight_unit)
        prepared = dataclasses.replace(prepared, learned=total)

    with np.errstate(over="ignore", invalid="ignore"):
        unit = prepared.target_spread if role == "number" else 1.0
        contrasts = np.nan_to_num(unit * _contrasts(layout)) @ likelihood.basis.T
        uncertainty = estimate.uncertainty(contrasts)
    pairs = zip(layout.features, uncertainty.errors[1:], strict=True)
    warn_of_undetermined([feature.name for feature, error in pairs if error is None])
    slots = [None, *(feature.slot for feature in layout.features)]
    errors = [None if s in unused else e for s, e in zip(slots, uncertainty.errors, strict=True)]
    uncertainty = replace(uncertainty, errors=tuple(errors), used=round(budget.rows, 1))
    weights = (estimate.parameters @ likelihood.basis)[np.newaxis]
    return prepared, *in_user_units(prepared, weights, role), uncertainty


def _contrasts(layout: Layout) -> Floats:
    """The intercept and each coefficient, as rows that multiply the weights."""
    coefficients, intercepts = layout.to_user_units(np.eye(layout.dimension))
    return np.vstack([intercepts, coefficients.T])


def warn_of_undetermined(coefficients: Sequence[str]) -> None:
    if names := list(map(repr, coefficients)):
        more = f" and {len(names) - _MOST_NAMED} more" * (len(names) > _MOST_NAMED)
        warn(f"undetermined at this budget: {', '.join(names[:_MOST_NAMED])}{more}; {ADVICE}")
