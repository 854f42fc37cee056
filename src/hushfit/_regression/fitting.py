"""One regression, on the rows of a curator: complete the formula, encode the cases, and solve."""

import dataclasses
import functools
from collections.abc import Iterable, Sequence

import numpy as np
from msgspec.structs import replace

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.encodings import FormulaEncoder
from hushfit._inference.families import Family, Response
from hushfit._inference.fitting import solve, warn_of_undetermined
from hushfit._inference.hazards import Hazards
from hushfit._inference.sample import count_people
from hushfit._model.model import Uncertainty
from hushfit._model.regression import Estimates
from hushfit._pipeline.fit import Fit, target_of
from hushfit._regression.cases import Check, checks_of, clamped, count_complete
from hushfit._regression.coding import products_of
from hushfit._regression.coordinates import Coordinates, atoms_of, coordinates_of
from hushfit._regression.levels import Shared
from hushfit._regression.marginals import Survey
from hushfit._regression.request import Request, refuse_wide
from hushfit._regression.specification import Factor
from hushfit._regression.translation import MEAN, SD
from hushfit._schema.columns import Categorical
from hushfit._schema.expressions import (
    Call,
    Expression,
    Number,
    call,
    is_evaluable,
    nodes_of,
    substituted,
)
from hushfit._schema.formula import Category, Curve, Formula, Quantity, Variable
from hushfit._utils.arrays import Flags, Floats
from hushfit._utils.deferred_warnings import recorded_warnings, warn

_RARE = 0.1  # of the commonest level


class _Completer:
    """Puts released numbers in place of the means, deviations and knots that a formula asks for."""

    def __init__(self, survey: Survey, shared: Shared) -> None:
        self._survey, self._shared = survey, shared
        self._learned: dict[Expression, Expression] = {}
        self.notes: list[str] = []

    def _statistic(self, function: str, value: Expression, name: str) -> float:
        if isinstance(known := self._learned.get(node := Call(function, (value,))), Number):
            return known.value
        self._survey.learn({value: name})
        if function == MEAN:
            found = self._survey.mean(value)
        else:
            found = self._survey.deviation(value, self._statistic(MEAN, value, name))
        self._learned[node] = Number(found)
        what = "mean" if function == MEAN else "standard deviation"
        self.notes.append(f"The {what} in {name} was learned as {found:.7g}.")
        return found

    def variable(self, factor: Factor) -> Variable:
        if factor in self._shared.categories:
            return self._shared.categories[factor]
        value = factor.value
        while pending := [n for n in nodes_of(value) if getattr(n, "function", "") in (MEAN, SD)]:
            node = pending[0]  # the innermost
            assert isinstance(node, Call)
            found = self._statistic(node.function, node.arguments[0], factor.name)
            value = substituted(value, {node: Number(found)})
        if (spline := factor.spline) is None:
            return Quantity(factor.name, value)
        self._survey.learn({value: factor.name})
        knots = self._survey.knots(value, spline)
        self.notes.append(f"{factor.name} has the knots {', '.join(f'{k:.7g}' for k in knots)}.")
        return Curve(factor.name, value, spline.kind, knots, spline.degree, spline.whole)


def _usable_terms(request: Request, shared: Shared) -> tuple[list[Factor], list[tuple[int, ...]]]:
    """Without the terms of a category that has no level."""
    specification = request.specification
    factors = specification.factors
    empty = {
        k
        for k, f in enumerate(factors)
        if f in shared.categories and not shared.categories[f].levels
    }
    terms = [term for term in specification.terms if not empty.intersection(term)] or [()]
    kept = sorted({index for term in terms for index in term})
    return [factors[k] for k in kept], [tuple(map(kept.index, term)) for term in terms]


def _completed(
    request: Request, shared: Shared, survey: Survey
) -> tuple[Formula, list[Check], list[str]]:
    """The formula, what a complete row must pass, and a note on each figure that was learned."""
    specification, columns = request.specification, shared.columns
    factors, terms = _usable_terms(request, shared)
    # Centres and knots are those of the rows that are complete, as far as is known before them.
    survey.required = tuple(
        shared.categories[f].reading if f in shared.categories else f.value
        for f in (specification.response, *factors, *specification.offsets)
        if is_evaluable(f.value)
    )
    completer = _Completer(survey, shared)
    response = completer.variable(specification.response)
    assert not isinstance(response, Curve)
    variables = tuple(map(completer.variable, factors))
    offsets = list(map(completer.variable, specification.offsets))
    checks = [check for v in variables for check in checks_of(v, columns)]
    # Leaving out long durations would select on the outcome.
    is_timed = isinstance(request.family, Hazards)
    checks += [check for v in offsets for check in checks_of(v, columns, bounded=not is_timed)]
    target = response
    if isinstance(response, Quantity):
        target = replace(response, value=clamped(response.value, columns))
    checks[:0] = checks_of(target, columns, bounded=False)
    if request.family.role == "count":
        is_possible = call("only_if", 1, call("greater_equal", target.value, 0))
        checks.append(Check(is_possible, f"the target {target.name} is negative"))
    if is_timed:
        is_possible = call("only_if", 1, call("greater_equal", offsets[0].value, 0))
        checks.append(Check(is_possible, f"the duration {offsets[0].name} is negative"))
        codes = " nor ".join(f"{code:d}" for code in getattr(target, "levels", ()))
        fault = (
            f"the event {target.name} is neither {codes} there, which may turn the result round; "
            "say which value is the event, as in event='status == 2'"
        )
        checks = [Check(c.value, fault) if c.value == target.reading else c for c in checks]
    categories = {k for k, variable in enumerate(variables) if isinstance(variable, Category)}
    values = [offset.value for offset in offsets]
    formula = Formula(
        columns=columns,
        response=response,
        variables=variables,
        products=tuple(products_of(terms, categories)),
        offset=functools.reduce(functools.partial(call, "add"), values) if values else None,
    )
    refuse_wide(request.family.size(formula.width, len(getattr(response, "levels", ()))))
    return formula, list(dict.fromkeys(checks)), completer.notes


def fit_formula(request: Request, shared: Shared, fit: Fit) -> Estimates:
    """It spends all that the curator has left."""
    curator, allocator, family = fit.curator, fit.allocator, request.family
    survey = Survey(curator, allocator, shared)
    formula, checks, notes = _completed(request, shared, survey)
    response, offset = formula.response, formula.offset
    unclamped = response.value if isinstance(response, Quantity) else None
    allocator.rows = count_complete(
        curator, allocator, shared.reader, checks, unclamped, shared.columns
    )
    survey.required = tuple(check.value for check in checks)

    variables = dict(enumerate(formula.variables))
    categories = {k: v for k, v in variables.items() if isinstance(v, Category)}
    target, class_shares = response.reading, None
    if isinstance(response, Category):
        column = Categorical(response.levels)
        (class_shares,) = survey.level_shares([target], [len(response.levels)])
    else:
        target = clamped(target, shared.columns)
        if family.role == "number" and offset is not None:
            target, offset = call("subtract", target, offset), None
        column = survey.learn_target(target, response.name)  # type: ignore[assignment]
    numbers = [v for k, v in variables.items() if k not in categories]
    survey.learn({atom: v.name for v in reversed(numbers) for atom in atoms_of(v.value)})
    sizes = [len(category.levels) for category in categories.values()]
    shares = survey.level_shares([category.reading for category in categories.values()], sizes)
    coordinates = coordinates_of(
        formula, survey.marginals, dict(zip(categories, shares, strict=True))
    )
    design = coordinates.predictors

    encoded = target_of(0, column, family.role, centred=design.constant is not None)
    assert encoded is not None
    curator.encode_cases(
        FormulaEncoder(
            shared.reader,
            formula,
            (*survey.required, target, *([] if offset is None else [offset])),
            target,
            encoded.scale,
            offset,
            fit.weight_column,
            not request.average_rows,
        )
    )
    budget = BudgetAllocator(curator, allocator.rows)
    if curator.header.unit == "person":
        budget = BudgetAllocator(curator, count_people(budget))
    family = family.placed(budget)
    known = Response(encoded, column, class_shares, offset is not None)
    labels = [c.name for c in formula.design()]
    with np.errstate(over="ignore", invalid="ignore"):
        names, contrasts, shifts = family.parameters(labels, coordinates.contrasts, known, design)
        lacking = _lacking(family, coordinates, known, labels)
    if contrasts.size:
        likelihood = family.likelihood(design, known, budget)
        estimate, _ = solve(likelihood, budget, average_rows=request.average_rows)
        unbounded = family.unbounded(estimate.unbounded, design)
        estimate = dataclasses.replace(estimate, unbounded=unbounded)
        with np.errstate(over="ignore", invalid="ignore"):
            params = np.nan_to_num(contrasts @ estimate.parameters + shifts)
            uncertainty = estimate.uncertainty(np.nan_to_num(contrasts))
    else:
        params, uncertainty = np.zeros(len(names)), _unknown(len(names))
    _warn_of_columns(formula, coordinates)
    errors = [None if lacks else e for lacks, e in zip(lacking, uncertainty.errors, strict=True)]
    warn_of_undetermined(
        [n for n, e, lacks in zip(names, errors, lacking, strict=True) if e is None and not lacks]
    )
    if None in uncertainty.errors:
        _warn_of_rare_references(categories.values(), shares)
    estimates = Estimates(
        formula=formula,
        names=tuple(names),
        params=tuple(params.tolist()),
        uncertainty=replace(uncertainty, errors=tuple(errors), used=round(budget.rows, 1)),
        notes=tuple(dict.fromkeys(notes)),
        warnings=recorded_warnings(),
    )
    return family.kept(estimates)


def _lacking(
    family: Family, coordinates: Coordinates, known: Response, labels: Sequence[str]
) -> Flags:
    """The reported parameters that rest on a column which is left out, or implied by others."""
    marks = (coordinates.unplaced | coordinates.implied).astype(np.float64)[:, np.newaxis]
    design = dataclasses.replace(coordinates.predictors, basis=np.ones((1, 1)), constant=None)
    _, marked, _ = family.parameters(labels, marks, known, design)
    _, unmarked, _ = family.parameters(labels, 0 * marks, known, design)
    return np.asarray((marked != unmarked).any(axis=1))


def _unknown(size: int) -> Uncertainty:
    correlations = tuple(map(tuple, np.eye(size).tolist()))
    return Uncertainty(errors=(None,) * size, noise_shares=(1.0,) * size, correlations=correlations)


def _warn_of_rare_references(categories: Iterable[Category], shares: Sequence[Floats]) -> None:
    for category, own in zip(categories, shares, strict=True):
        if own[category.reference] < _RARE * own.max():
            warn(
                f"the reference level {category.levels[category.reference]!r} of {category.name} "
                "has few rows, which blurs every comparison with it; choose another, as with "
                f"Treatment({category.levels[own.argmax()]!r})"
            )


def _warn_of_columns(formula: Formula, coordinates: Coordinates) -> None:
    def listed(flags: Flags) -> str:
        columns = (c for c, flag in zip(formula.design(), flags, strict=True) if flag)
        terms = (
            ":".join(formula.variables[v].name for v, _ in c.numbers) or c.name for c in columns
        )
        return ", ".join(dict.fromkeys(terms))

    if coordinates.unplaced.any():
        warn(
            f"no coefficient for {listed(coordinates.unplaced)}, where no two values could be told "
            "apart, so the others are those of a model without it; drop what is constant, and "
            "otherwise declare bounds in a schema, or raise epsilon"
        )
    if coordinates.implied.any():
        warn(f"the terms {listed(coordinates.implied)} imply each other; drop one of them")
