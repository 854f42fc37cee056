"""Check a declared domain, and evaluate features and targets on its points. All is public."""

import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from hushfit._schema.columns import LARGEST_BOUND, labels
from hushfit._schema.domain import Axis
from hushfit._schema.names import match_column
from hushfit._utils.arrays import Array, Floats
from hushfit.exceptions import InputError

MOST_POINTS = 2**22

Domain = Mapping[Any, Any]
Variable = str | int | Callable[[Mapping[Any, Array]], Any]


def _name_of(key: object) -> str:
    return f"x{key}" if isinstance(key, numbers.Integral) else str(key)


def _declared_length(levels: Any) -> int:
    """Known before a huge range is ever listed."""
    try:
        return len(levels)
    except TypeError:
        return 1
    except OverflowError:
        return 2**63


def _refuse_too_many(lengths: Sequence[int]) -> None:
    if (size := math.prod(lengths)) > MOST_POINTS:
        shown = f"{size:,}" if size < 10**15 else f"about 10^{round(math.log10(size))}"
        raise InputError(
            f"the domain has {shown} points, and a workspace can hold {MOST_POINTS:,}; declare "
            "fewer columns or levels, or fit each problem by itself against a Ledger"
        )


def axes_of(domain: Domain) -> tuple[Axis, ...]:
    if not isinstance(domain, Mapping) or not domain:
        raise InputError("domain must map each column to its levels, as in {'smoker': [0, 1]}")
    _refuse_too_many([_declared_length(levels) for levels in domain.values()])
    axes = tuple(
        Axis(_name_of(key), labels(f"the levels of {key!r}", levels))
        for key, levels in domain.items()
    )
    _refuse_too_many([len(axis.levels) for axis in axes])
    for axis in axes:
        if len(axis.levels) < 2:
            raise InputError(f"column {axis.name!r} needs two levels or more; or leave it out")
    if len({axis.name for axis in axes}) < len(axes):
        raise InputError("the domain names a column twice; list each once")
    return axes


class Points(Mapping[Any, Array]):
    """Each column's levels along an axis of its own, so that a formula in them broadcasts."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self.axes = axes
        self._names = [axis.name for axis in axes]
        self.shape = tuple(len(axis.levels) for axis in axes)

    def place(self, key: object) -> int:
        name = _name_of(key)
        return self._names.index(name if name in self._names else match_column(name, self._names))

    def _along(self, place: int, values: Array) -> Array:
        return values.reshape([-1 if k == place else 1 for k in range(len(self.axes))])

    def __getitem__(self, key: object) -> Array:
        axis = self.axes[place := self.place(key)]
        texts = any(isinstance(level, str) for level in axis.levels)
        return self._along(place, np.array(axis.levels, object if texts else np.float64))

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)

    def __len__(self) -> int:
        return len(self.axes)

    def level_numbers(self, key: object) -> Floats:
        place = self.place(key)
        return self._along(place, np.arange(self.shape[place], dtype=np.float64))

    def numbers(self, role: str, variable: Variable) -> Floats:
        """A column or a formula, with length one along each axis that it does not use."""
        values = variable(self) if callable(variable) else self[variable]
        try:
            if np.asarray(values).dtype.kind in "biuf":
                found = np.array(values, np.float64, ndmin=0 if np.ndim(values) else len(self))
                fits = np.broadcast_shapes(found.shape, self.shape) == self.shape
                if fits and found.ndim == len(self) and (abs(found) < LARGEST_BOUND**0.25).all():
                    return found
        except ValueError:
            pass
        raise InputError(
            f"{role} must be a finite number at each point of the domain; for text use a formula "
            "such as lambda p: p['region'] == 'north'"
        )

    def features(self, features: object, *, intercept: bool) -> list[tuple[str, Floats]]:
        """Named values. A text column gives an indicator for each level but, with an intercept,
        the first.
        """
        if isinstance(features, Mapping):
            titled = [(str(name), variable) for name, variable in features.items()]
        elif isinstance(features, Sequence | np.ndarray) and not isinstance(features, str):
            titled = [
                (f"feature {k}" if callable(entry) else _name_of(entry), entry)
                for k, entry in enumerate(features)
            ]
        else:
            raise InputError(f"features must be a list of columns or formulas, not {features!r}")
        found = []
        for title, variable in titled:
            if callable(variable) or self[variable].dtype != object:
                found.append((title, self.numbers(f"feature {title!r}", variable)))
                continue
            codes, levels = self.level_numbers(variable), self.axes[self.place(variable)].levels
            indicators = [(f"{title}={v}", (codes == k) * 1.0) for k, v in enumerate(levels)]
            found += indicators[intercept:]
        return found
