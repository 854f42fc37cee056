"""Lay out coefficients and their intervals on one axis."""

import math
from typing import NamedTuple

import numpy as np

from hushfit._model.model import Model
from hushfit._report.summary import summary_of
from hushfit._schema.columns import Boolean
from hushfit._schema.layout import Feature

MOST_MARKS = 500
_MOST_CLASSES = 10


class Mark(NamedTuple):
    """Places are in percent of the axis. None stands for no estimate, or no interval."""

    name: str
    value: str
    interval: str
    place: float | None
    ends: tuple[float, float] | None


class Forest(NamedTuple):
    title: str
    marks: list[Mark]
    ticks: list[tuple[float, str]]


def forests(model: Model) -> list[Forest]:
    """One for each margin. A number's coefficient is drawn for a step of one spread."""
    if model.target is None or not model.features:
        return []
    classes = model.classes or ()
    titles = [f"Toward {label}" for label in (classes if len(classes) > 2 else classes[1:])] or [""]
    return [_forest(model, k, title) for k, title in enumerate(titles[:_MOST_CLASSES])]


def _forest(model: Model, margin: int, title: str) -> Forest:
    values = np.array(model.coefficients[margin])
    bounds = np.full((len(values), 2), np.nan)
    if model.uncertainty is not None:
        bounds = summary_of(model).conf_int()[-len(values) :]
    undetermined = np.isinf(bounds[:, 0])
    values[undetermined] = 0.0
    steps = np.array([_step(model, feature) for feature in model.layout().features])
    with np.errstate(over="ignore"):
        drawn = np.column_stack([values, bounds]) * steps[:, np.newaxis]
    reach = _round_up(float(np.abs(drawn[np.isfinite(drawn)]).max(initial=0.0)))
    places = (50 + 46 * np.clip(drawn / reach, -1, 1)).round(2).tolist()
    largest = np.sort(np.argsort(-np.abs(drawn[:, 0]), kind="stable")[:MOST_MARKS])
    marks = []
    for k in largest.tolist():
        (lower, upper), (place, left, right) = bounds[k], places[k]
        if undetermined[k]:
            marks.append(Mark(model.features[k], "", "undetermined", None, None))
            continue
        ends, words = None, "reference" * bool(lower == upper)
        if lower < upper:
            ends, words = (left, right), f"{lower:.3g} to {upper:.3g}"
        marks.append(Mark(model.features[k], f"{values[k]:.4g}", words, place, ends))
    return Forest(title, marks, [(50 + 46 * t, f"{t * reach:.3g}") for t in (-1, -0.5, 0, 0.5, 1)])


def _step(model: Model, feature: Feature) -> float:
    is_boolean = isinstance(model.schema.columns[model.columns[feature.column]], Boolean)
    return 1.0 if feature.scale is None or is_boolean else feature.scale.spread


def _round_up(size: float) -> float:
    size = min(max(size, 1e-300), 1e300) if size else 1.0
    power = 10.0 ** math.floor(math.log10(size))
    return next(step * power for step in (1, 2, 3, 4, 6, 8, 10, 20) if step * power >= size)
