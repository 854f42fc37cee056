"""`hushfit.glm`: check the call, charge once, and fit the formula."""

import dataclasses
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np

from hushfit._core.spec import Privacy
from hushfit._data.sources import training_table
from hushfit._inference.families import FAMILIES
from hushfit._ledger import Ledger
from hushfit._model.regression import Regression
from hushfit._pipeline.fit import Plan
from hushfit._regression.family_rules import check_declared_classes, suited
from hushfit._regression.fitting import fit_formula
from hushfit._regression.groups import fit_groups
from hushfit._regression.levels import Shared, learn_shared
from hushfit._regression.records import result_of
from hushfit._regression.request import Request, planned
from hushfit._regression.result import added_column
from hushfit._regression.specification import (
    Specification,
    parse_argument,
    parse_condition,
    parse_formula,
)
from hushfit._schema.columns import Ignore
from hushfit._schema.expressions import Cell, call, is_evaluable
from hushfit._schema.schema import Schema, as_schema
from hushfit._schema.text import normalize_name
from hushfit._utils.deferred_warnings import (
    keeps_result,
    recorded_warnings,
    recording_warnings,
    warn,
)
from hushfit.exceptions import InputError

_WITH_EXPOSURE = ("poisson", "gamma")


@keeps_result
def glm(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    epsilon: float,
    delta: float = 1e-6,
    where: str | None = None,
    by: str | None = None,
    offset: Any = None,
    exposure: Any = None,
    groups: Any = None,
    average: str = "row",
    weights: Any = None,
    max_weight: float = 1.0,
    neighbors: str = "add_remove",
    schema: Schema | str | os.PathLike[str] | None = None,
    ledger: Ledger | None = None,
    label: str = "",
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
) -> Any:
    """Fit a regression that is given by a formula, with standard errors, for one charge.

    It uses the complete rows. Levels, centres and knots are declared, or learned within the budget.

    Parameters
    ----------
    formula : str
        Such as "np.log(wage) ~ education + I(experience**2) + parttime * C(region)". It is
        evaluated from a fixed list of functions, and runs no code.
    data
        A frame, a Dask collection, a path, or the result of `read_table`.
    family : {"gaussian", "binomial", "poisson", "gamma", "multinomial", "ordinal"}
        The first four have the identity, logit, log and log link. A binomial target has two values,
        and the model is of the later one, such as 1 or "yes". A multinomial compares each class
        with the first. An ordinal (cumulative logit) target holds numbers, or levels whose order is
        declared.
    epsilon, delta : float
        The budget of the whole call.
    where : str, optional
        Use only the rows that meet this condition, such as "age >= 18 and sex == 'F'".
    by : str, optional
        Fit each level of this column by itself, 100 at most.
    offset, exposure : str or array-like, optional
        A column that is added to the linear predictor, or whose logarithm is.
    groups : str or array-like, optional
        Whose each row is. Whole people are then protected, and errors are clustered by person.
    average : {"row", "person"}
        With `groups`, whether rows weigh alike, as in an ordinary regression, or people do.
    weights : str or array-like, optional
        The survey weight of each row.
    max_weight : float
        The cap on those weights. The default stands for none.
    neighbors : {"add_remove", "replace"}
        The neighbour relation.
    schema : Schema or path, optional
        Public facts about the columns. Declared levels keep their order. A row beyond declared
        bounds is left out, unless they are the target's, which is clamped.
    ledger : Ledger, optional
        A ledger to charge.
    label : str, optional
        The result's title, which the ledger also shows.
    random_state : int, optional
        A seed, for tests only.

    Returns
    -------
    RegressionResult or GroupedResults
        With `by`, a mapping from each level to its result. If no level can be named, or the
        target's classes do not suit the family, a warning says what was fitted instead.

    Raises
    ------
    InputError
        If the formula or another argument is wrong. That is found before the charge.

    Examples
    --------
    >>> import hushfit as hf
    >>> data = "examples/data/adult_test.csv.gz"
    >>> fit = hf.glm("income ~ age + I(age**2) + sex", data, "binomial", epsilon=2)
    >>> list(fit.params.index)
    ['Intercept', 'sex[T.Male]', 'age', 'I(age ** 2)']
    """
    privacy = Privacy.checked(epsilon, delta, neighbors, ledger, random_state, label)
    if not isinstance(family, str) or family.lower() not in FAMILIES:
        raise InputError(f"family must be one of {', '.join(FAMILIES)}, not {family!r}")
    family, given = family.lower(), as_schema(schema)
    if exposure is not None and family not in _WITH_EXPOSURE:
        raise InputError(f"exposure needs a log link, which {family} has not; give an offset")

    roles = by, offset, exposure, groups, weights
    terms = parse_formula(formula, lambda: free_columns(data, given, roles))
    shifts = {"offset": offset, "exposure": exposure}
    specification, added = with_arguments(terms, where, by, shifts)
    request, plan = planned(
        suited(specification, FAMILIES[family]),
        FAMILIES[family],
        data,
        added,
        privacy,
        given,
        groups=groups,
        weights=weights,
        max_weight=max_weight,
        average=average,
        purpose=f"{family} regression {formula}" + ("" if by is None else f" by {by}"),
    )
    check_declared_classes(request, family, plan.table.header)
    return result_of(fitted(request, plan, formula, family))


def free_columns(data: Any, schema: Schema, roles: Iterable[Any]) -> list[str]:
    """Those that a dot stands for: neither ignored, nor named by one of the other arguments."""
    names = (role if isinstance(role, str) else getattr(role, "name", None) for role in roles)
    taken = [name for name in names if isinstance(name, str)]
    taken += [name for name, column in schema.columns.items() if isinstance(column, Ignore)]
    folded = set(map(normalize_name, taken))
    return [n for n in training_table(data).header.names if normalize_name(n) not in folded]


def with_arguments(
    specification: Specification, where: object, by: object, shifts: Mapping[str, Any]
) -> tuple[Specification, dict[str, Any]]:
    """Also gives the cells of an offset or exposure that is no column of the data."""
    offsets, added = list(specification.offsets), {}
    for role, given in shifts.items():
        if given is None:
            continue
        if isinstance(given, str):
            factor = parse_argument(role, given)
        else:
            added[name := added_column(role)] = given
            factor = dataclasses.replace(parse_argument(role, role), value=Cell(name))
        if role == "exposure":
            value, name = call("log", factor.value), f"log({factor.name})"
            factor = dataclasses.replace(factor, name=name, value=value)
        offsets.append(dataclasses.replace(factor, kind="offset"))
    specification = dataclasses.replace(
        specification,
        offsets=tuple(offsets),
        where=None if where is None else parse_condition(where),
        by=None if by is None else dataclasses.replace(parse_argument("by", by), kind="levels"),
    )
    for factor in specification.everything:
        if (factor.kind == "levels" or factor is specification.where) and not is_evaluable(
            factor.value
        ):
            raise factor.source.fault(
                "a condition or a level cannot rest on a learned mean; give a number"
            )
    return specification, added


def _warn_of_levels(request: Request, shared: Shared) -> None:
    for factor in request.specification.factors:
        category = shared.categories.get(factor)
        if category is not None and len(category.levels) < 2:
            found = "only one" if category.levels else "no"
            warn(
                f"no coefficient for {factor.name}, where {found} "
                "level is common enough to be named; drop an identifier or a constant, and "
                "otherwise declare the levels in a schema, or raise epsilon"
            )


def fitted(request: Request, plan: Plan, text: str, family: str) -> Regression:
    """Charge the budget, and spend it."""
    specification = request.specification
    where, by = specification.where, specification.by
    with plan.begin() as fit:
        shared = learn_shared(request, family, fit.curator, fit.allocator)
        if shared.family != family:
            request = dataclasses.replace(request, family=FAMILIES[shared.family])
        _warn_of_levels(request, shared)
        if by is not None and not shared.categories[by].levels:
            warn(
                f"no level of {by.name} is common enough to be named, so this is one fit of all "
                "rows; declare its levels in a schema, or raise epsilon"
            )
            by = None
        if by is None:
            with recording_warnings():
                fits = [fit_formula(request, shared, fit)]
        else:
            fits = fit_groups(request, shared, fit, shared.categories[by])
        return Regression(
            text=text,
            family=shared.family,
            label=plan.privacy.label,
            where=None if where is None else where.name,
            by=None if by is None else by.name,
            grouping=None if by is None else shared.categories[by],
            weighted=fit.curator.header.weighted,
            fits=tuple(fits),
            warnings=recorded_warnings(),
            receipt=fit.curator.receipt(),
        )
