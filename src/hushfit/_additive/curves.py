"""Make fitted curves flat where there are no rows, and monotone if asked. It is post-processing."""

import numbers
from collections.abc import Mapping, Sequence

import numpy as np
from scipy.optimize import isotonic_regression

from hushfit._additive.fit import Solution
from hushfit._schema.columns import Categorical, Column
from hushfit._schema.header import Header
from hushfit._schema.splines import Knots, slots_of
from hushfit._schema.text import normalize_name
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import warn
from hushfit.exceptions import InputError


def checked_directions(
    given: object, header: Header, declared: Sequence[Column | None] = ()
) -> dict[str, int]:
    """By the column's name in the header. `declared` has the target last."""
    if given is None:
        return {}
    if not isinstance(given, Mapping):
        raise InputError(f"monotone must be a dict such as {{'age': 1}}, not {given!r}")
    places: dict[object, int] = {k: k for k in range(header.width)}
    places |= {normalize_name(name): k for k, name in enumerate(header.names[: header.width])}
    directions = {}
    for key, sign in given.items():
        index = places.get(normalize_name(key) if isinstance(key, str) else key)
        if index is None:
            raise InputError(f"monotone names {key!r}, which is no input column")
        if not (isinstance(sign, numbers.Real) and sign in (-1, 1)):
            raise InputError(f"monotone takes 1 or -1 for {key!r}, not {sign!r}")
        if declared and isinstance(declared[index], Categorical):
            raise InputError(f"monotone needs numbers, but {key!r} holds categories")
        directions[header.names[index]] = 1 if sign == 1 else -1
    if directions and declared and len(getattr(declared[-1], "levels", None) or ()) > 2:
        raise InputError("monotone needs two classes, since more have no order")
    return directions


def finished(found: Solution, directions: Mapping[str, int], header: Header) -> Floats:
    """A curve's knots span its column's bounds, so it takes over the column's line."""
    layout, weights = found.layout, found.weights.copy()
    lines = {header.names[reading.column]: k for k, reading in enumerate(layout.readings)}
    curves = {}
    for (axis, *others), at in slots_of(layout).items():
        if isinstance(axis, Knots) and not others:
            line, curves[axis.column] = lines[axis.column], at
            scale = layout.scales[line]
            standardised = (np.array(axis.knots) - scale.mean) / scale.spread
            values = weights[:, at] + np.outer(weights[:, line], standardised)
            nearest = np.clip(np.arange(len(axis.knots)), *found.occupied[axis.column])
            weights[:, at], weights[:, line] = values[:, nearest], 0.0
    for name, sign in directions.items():
        if len(weights) > 1:
            warn(f"the target has over two classes, so {name!r} was not made monotone")
        elif name not in lines:
            warn(f"column {name!r} was not read as numbers, so it was not made monotone")
        elif name in curves:
            values, shares = weights[0, curves[name]], found.shares[curves[name]] + 1e-12
            values[:] = isotonic_regression(values, weights=shares, increasing=sign > 0).x
        else:
            weights[0, lines[name]] *= sign * weights[0, lines[name]] > 0
    return weights
