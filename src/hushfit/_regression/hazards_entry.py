"""`hushfit.proportional_hazards`: check the call, charge once, and fit the hazard."""

import dataclasses
import os
import re
from typing import Any

import numpy as np

from hushfit._core.spec import Privacy
from hushfit._inference.hazards import HAZARDS, Hazards
from hushfit._ledger import Ledger
from hushfit._regression.entry import fitted, free_columns, with_arguments
from hushfit._regression.family_rules import suited
from hushfit._regression.records import result_of
from hushfit._regression.request import TRUTHS, Request, planned
from hushfit._regression.specification import (
    Factor,
    parse_argument,
    parse_condition,
    parse_formula,
)
from hushfit._schema.columns import Categorical
from hushfit._schema.expressions import Cell, columns_of
from hushfit._schema.schema import Schema, as_schema
from hushfit._schema.text import normalize_name
from hushfit._utils.deferred_warnings import keeps_result

_TRUTHS_AS_WORDS = {"0", "1", "0.0", "1.0", "false", "true", "no", "yes"}


@keeps_result
def proportional_hazards(
    formula: str,
    data: Any,
    *,
    duration: str,
    event: str,
    epsilon: float,
    delta: float = 1e-6,
    where: str | None = None,
    by: str | None = None,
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
    """Fit hazard ratios and survival curves to right-censored durations, for one charge.

    The hazard is constant between cuts that are placed within the budget. The arguments that are
    not listed here are those of [`glm`][hushfit.glm].

    Parameters
    ----------
    formula : str
        The terms alone, such as "age + sex". "1" gives one curve for all rows.
    data
        A frame, a Dask collection, a path, or the result of `read_table`.
    duration : str
        The column of times to the event or to censoring, or a term such as "I(end - start)".
    event : str
        A column of 1 and 0, true and false or yes and no, or a condition such as "status == 2".

    Returns
    -------
    HazardsResult or GroupedResults
        With `by`, a mapping from each level to its result.

    Raises
    ------
    InputError
        If the formula or another argument is wrong. That is found before the charge.

    Examples
    --------
    >>> import numpy as np
    >>> import pandas as pd
    >>> import hushfit as hf
    >>> rng = np.random.default_rng(0)
    >>> dose = rng.normal(size=4000)
    >>> days = rng.exponential(100 * np.exp(dose / 2))
    >>> trial = pd.DataFrame({"dose": dose, "days": days.clip(0, 90), "died": days < 90})
    >>> fit = hf.proportional_hazards("dose", trial, duration="days", event="died", epsilon=1)
    >>> list(fit.survival({"dose": [0, 1]}, times=[30, 60]).columns)
    ['row', 'time', 'survival', 'lower', 'upper']
    """
    privacy = Privacy.checked(epsilon, delta, neighbors, ledger, random_state, label)
    given, ending, time = as_schema(schema), _event(event), parse_argument("duration", duration)
    outcomes = columns_of(time.value, ending.value)
    if time.value == ending.value:
        raise time.source.fault("this is also the event; name the column of times")
    roles = *outcomes, by, groups, weights
    terms = parse_formula(formula, lambda: free_columns(data, given, roles), ending)
    for factor in terms.factors:
        if factor.value == time.value:
            raise factor.source.fault("the duration cannot be a term; leave it out")
    specification, _ = with_arguments(suited(terms, Hazards()), where, by, {"duration": duration})
    text = f"Surv({time.name}, {ending.name}) ~ {formula.strip().removeprefix('~').strip()}"
    request, plan = planned(
        specification,
        Hazards(),
        data,
        {},
        privacy,
        given,
        groups=groups,
        weights=weights,
        max_weight=max_weight,
        average=average,
        purpose=f"{HAZARDS} {text}" + ("" if by is None else f" by {by}"),
    )
    _check_event(request)
    return result_of(fitted(request, plan, text, HAZARDS))


def _event(text: object) -> Factor:
    """Its values are not learned as classes are, since a wrong guess would turn a result round."""
    if isinstance(text, str) and re.search(r"[=!]=|[<>]| in [(\[]", text):
        factor = parse_condition(text, "event")
    else:
        factor = parse_argument("event", text)
    return dataclasses.replace(factor, levels=TRUTHS, reference=None)


def _check_event(request: Request) -> None:
    event = request.specification.response
    column = request.columns[event.value.column] if isinstance(event.value, Cell) else None
    levels = column.levels if isinstance(column, Categorical) else None
    if others := [v for v in levels or () if normalize_name(str(v)) not in _TRUTHS_AS_WORDS]:
        example = f"{event.name} == {others[-1]!r}"
        raise event.source.fault(f"say which value is the event, as in event={example!r}")
