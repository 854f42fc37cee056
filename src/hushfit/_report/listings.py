"""A model's schema and coefficients as lines of text, for the terminal and for HTML alike."""

import datetime

from hushfit._model.model import Model
from hushfit._schema.columns import Boolean, Categorical, Column, Date, Ignore
from hushfit._utils.listing import Listing

_MOST_LEVELS = 8
_MOST_CLASSES = 10


def _day(days: float) -> str:
    try:
        return str(datetime.date(1970, 1, 1) + datetime.timedelta(days=days))
    except OverflowError:
        return f"day {days:g}"


def describe(column: Column) -> tuple[str, str]:
    """A column's type, and what is known of it."""
    if isinstance(column, Ignore):
        return "ignored", ""
    empty = "; empty cells have a coefficient" if column.missing else ""
    if isinstance(column, Categorical):
        levels = column.levels or ()
        more = f" and {len(levels) - _MOST_LEVELS:,} more" if len(levels) > _MOST_LEVELS else ""
        listed = ", ".join(map(str, levels[:_MOST_LEVELS])) or "no level is common enough to name"
        return "category", f"{listed}{more}{empty}"
    if isinstance(column, Boolean):
        return "boolean", f"about {column.mean:.0%} true{empty}"
    is_date = isinstance(column, Date)
    shown = _day if is_date else "{:.7g}".format
    lower, upper, mean = (
        v if isinstance(v, float) else None for v in (column.lower, column.upper, column.mean)
    )
    facts = f"mean {shown(mean or 0.0)}, spread {column.spread:g}{' days' * is_date}"
    if lower is not None and upper is not None:
        clamped = f"{facts}, clamped to {shown(lower)} .. {shown(upper)}"
        facts = clamped if lower < upper else "not used: constant, or too rare to place"
    return "date" if is_date else "number", facts + empty


def schema_listing(model: Model) -> Listing:
    columns = [(name, model.schema.columns[name]) for name in model.columns]
    if model.schema.target is not None:
        columns.insert(0, (f"{model.target} (target)", model.schema.target))
    lines: list[tuple[str, ...]] = [(name, *describe(column)) for name, column in columns]
    return Listing("Schema", ("column", "type", "learned or declared"), lines)


def coefficient_listing(model: Model) -> Listing:
    if model.target is None:
        return Listing("Location, in the columns' own units", ("column", "value"), _places(model))
    names, figures = list(model.features), list(zip(*model.coefficients, strict=True))
    if model.parameters.get("fit_intercept") is not False:
        names, figures = ["(intercept)", *names], [model.intercepts, *figures]
    lines: list[tuple[str, ...]] = [
        (name, *(f"{value:.5g}" for value in values[:_MOST_CLASSES]))
        for name, values in zip(names, figures, strict=True)
    ]
    classes = [str(label) for label in model.classes or ()]
    headings = classes if len(classes) > 2 else [f"toward {classes[1]}" if classes else "value"]
    title = "Coefficients, in the columns' own units"
    if len(headings) > _MOST_CLASSES:
        title += f" (the first {_MOST_CLASSES} classes)"
    return Listing(title, ("feature", *headings[:_MOST_CLASSES]), lines)


def _places(model: Model) -> list[tuple[str, ...]]:
    return [
        (name, _day(value) if isinstance(model.schema.columns.get(name), Date) else f"{value:.7g}")
        for name, value in zip(model.features, model.coefficients[0], strict=True)
    ]
