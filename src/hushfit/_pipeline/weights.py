"""From `groups`, `sample_weight` and `class_weight` to the weights of rows. No row is read here."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from typing import Any, Literal

import numpy as np

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._budgeting.histograms import SURE
from hushfit._core.queries.contributions import HeavyRows, bounded
from hushfit._data.sources import Table, WeightColumn, column_names, without_rounded_identifiers
from hushfit._schema.columns import Label
from hushfit._schema.text import normalize_name
from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn
from hushfit.exceptions import InputError

ClassWeight = Mapping[Any, float] | Literal["balanced"] | None

_HEAVY_ROWS = AllocationRule(0.01, 0.01)


def table_with_units(
    make_table: Callable[..., Table], X: Any, groups: Any, sample_weight: Any, max_weight: object
) -> Table:
    """`make_table(extras=)` builds the table of X. Each argument is cells, or a column's name."""
    cap = validation.positive("max_weight", max_weight)
    if groups is None and sample_weight is None:
        return make_table()
    # In fit(frame, y, groups=frame["id"]), the identifiers must not stay on as a feature.
    name = getattr(groups, "name", None)
    twin = name if isinstance(name, str) and name in column_names(X) else None
    extras = [extra for extra in (groups, sample_weight, twin) if extra is not None]
    aside = tuple(extra for extra in extras if isinstance(extra, str))

    def with_units(table: Table) -> Table:
        weight = None if sample_weight is None else cap
        if groups is not None and table.rounded and table.rounded[-len(extras)]:
            table = without_rounded_identifiers(table)
        table = bounded(table, person=groups is not None, max_weight=weight)
        if (keys := table.unknown_keys) is not None:
            widened = keys.with_keys
            keys = keys._replace(with_keys=lambda found: with_units(widened(found)))
        return dataclasses.replace(table, set_aside=aside, unknown_keys=keys)

    return with_units(make_table(extras=extras))


def warn_of_heavy_rows(allocator: BudgetAllocator, weight_column: WeightColumn) -> None:
    count = allocator.ask(HeavyRows(weight_column), _HEAVY_ROWS, 1, "weights over the cap")
    if count.value[0] > max(SURE * count.deviation, 0.01 * allocator.rows):
        warn(
            f"about {count.value[0]:,.0f} weights are over the cap of {weight_column.cap:g} and "
            "were cut down to it; declare a higher max_weight (--max-weight)"
        )


def check_class_weight(class_weight: object, classes: Sequence[Label] | None) -> None:
    """`classes` are the declared ones, if any."""
    if class_weight is None or (isinstance(class_weight, str) and class_weight == "balanced"):
        return
    if not isinstance(class_weight, Mapping):
        raise InputError(
            f"class_weight must be 'balanced' or map labels to weights, not {class_weight!r}"
        )
    for label, weight in class_weight.items():
        validation.positive(f"the class_weight of {label!r}", weight)
    if classes is not None and (strays := _strays(class_weight, classes)):
        raise InputError(f"class_weight names {strays[0]!r}, which is not one of the classes")


def _position(label: object, classes: Sequence[Label]) -> int | None:
    if label in classes:
        return classes.index(label)
    spellings = [normalize_name(str(known)) for known in classes]
    return (
        spellings.index(normalize_name(str(label)))
        if normalize_name(str(label)) in spellings
        else None
    )


def _strays(class_weight: Mapping[Any, float], classes: Sequence[Label]) -> list[object]:
    return [label for label in class_weight if _position(label, classes) is None]


def class_weights(
    class_weight: Mapping[Any, float] | str, classes: Sequence[Label], shares: Floats
) -> Floats:
    """One weight for each class, as in scikit-learn, but from noisy `shares`."""
    if isinstance(class_weight, str):
        return 1 / (len(classes) * shares)
    for label in _strays(class_weight, classes):
        warn(f"class_weight names {label!r}, which is not among the learned classes")
    weights = np.ones(len(classes))
    for label, weight in class_weight.items():
        if (position := _position(label, classes)) is not None:
            weights[position] = weight
    return weights
