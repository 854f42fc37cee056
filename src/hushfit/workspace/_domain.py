"""Check a declared domain, and tabulate features and targets on its levels. All is public."""

import math
import numbers
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from hushfit._schema.columns import LARGEST_BOUND, labels
from hushfit._schema.domain import Axis
from hushfit._schema.names import match_column
from hushfit._utils.arrays import Array, Floats
from hushfit._utils.limits import MAX_LEVELS
from hushfit.exceptions import InputError

MOST_POINTS = 2**22
MOST_WEIGHTS = 500

Domain = Mapping[Any, Any]
Variable = str | int | Callable[[Mapping[Any, Array]], Any]


def _name_of(key: object) -> str:
    return f"x{key}" if isinstance(key, numbers.Integral) else str(key)


def _is_too_long(levels: Any) -> bool:
    """Known before a huge range is ever listed."""
    try:
        return len(levels) > MAX_LEVELS
    except TypeError:
        return False
    except OverflowError:
        return True


def refuse_too_many(lengths: Sequence[int], holder: str, fix: str) -> None:
    if (size := math.prod(lengths)) > MOST_POINTS:
        shown = f"{size:,}" if size < 10**15 else f"about 10^{round(math.log10(size))}"
        raise InputError(f"{holder} can hold {MOST_POINTS:,} points, not {shown} points; {fix}")


def axes_of(domain: Domain) -> tuple[Axis, ...]:
    """An axis with no levels is yet to be learned."""
    if not isinstance(domain, Mapping) or not domain:
        raise InputError(
            "domain must map each column to its levels, or to None to have them learned, as in "
            "{'smoker': [0, 1], 'age': None}"
        )
    axes = []
    for key, given in domain.items():
        if _is_too_long(given):
            raise InputError(f"column {key!r} can hold {MAX_LEVELS:,} levels; give None to bin it")
        levels = () if given is None else labels(f"the levels of {key!r}", given)
        if given is not None and len(levels) < 2:
            raise InputError(f"column {_name_of(key)!r} needs two levels or more; or leave it out")
        axes.append(Axis(_name_of(key), levels))
    if len({axis.name for axis in axes}) < len(axes):
        raise InputError("the domain names a column twice; list each once")
    return tuple(axes)


class Block(NamedTuple):
    """Some numbers for each point of `axes`. `table` has an array axis for each, and one more."""

    axes: tuple[int, ...]
    table: Floats


class Plain(Block):
    """A column that was named as it is. A formula may equal it on the levels, yet not between."""


class Constant(Block):
    """A formula that reads no column, and so may stand for the intercept."""


class Levels(Mapping[Any, Array]):
    """What one formula is given: each column that it reads lies along a new array axis."""

    def __init__(self, axes: Sequence[Axis]) -> None:
        self._axes = axes
        self.read: list[int] = []

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(len(self._axes[place].levels) for place in reversed(self.read))

    def __getitem__(self, key: object) -> Array:
        axis = self._axes[place := place_of(self._axes, key)]
        if place not in self.read:
            self.read.append(place)
            refuse_too_many(self.shape, "a formula", "let it read fewer columns")
        values = np.array(axis.levels, object if is_text(axis) else np.float64)
        return values.reshape(-1, *[1] * self.read.index(place))

    def __iter__(self) -> Iterator[str]:
        return (axis.name for axis in self._axes)

    def __len__(self) -> int:
        return len(self._axes)


def is_text(axis: Axis) -> bool:
    return any(isinstance(level, str) for level in axis.levels)


def place_of(axes: Sequence[Axis], key: object) -> int:
    name, names = _name_of(key), [axis.name for axis in axes]
    place = names.index(name if name in names else match_column(name, names))
    if not axes[place].levels:
        raise InputError(f"no level of column {name!r} could be learned; declare its levels")
    return place


def numbers_of(axes: Sequence[Axis], role: str, variable: Variable) -> Block:
    """A column or a formula, on the axes that it depends on."""
    levels = Levels(axes)
    values = variable(levels) if callable(variable) else levels[variable]
    try:
        if np.asarray(values).dtype.kind in "biuf":
            found = np.array(values, np.float64, ndmin=len(levels.read))
            fits = np.broadcast_shapes(found.shape, levels.shape) == levels.shape
            if fits and (abs(found) < LARGEST_BOUND**0.25).all():
                used = [k for k, n in zip(levels.read[::-1], found.shape, strict=True) if n > 1]
                table = found.squeeze().transpose(np.argsort(used).tolist())
                kind = (Block if levels.read else Constant) if callable(variable) else Plain
                return kind(tuple(sorted(used)), table[..., None])
    except ValueError:
        pass
    raise InputError(
        f"{role} must be a finite number at each point of the domain; for text use a formula "
        "such as lambda p: p['region'] == 'north'"
    )


def features_of(
    axes: Sequence[Axis], features: object, *, intercept: bool
) -> tuple[list[str], list[Block], list[str]]:
    """The names of the weights, the blocks, and the features that have one value on all levels.

    A text column gives an indicator for each level but, with an intercept, the first.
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
    names, blocks, constant = [], [], []
    for title, variable in titled:
        if callable(variable) or not is_text(axes[place := place_of(axes, variable)]):
            names.append(title)
            blocks.append(block := numbers_of(axes, f"feature {title!r}", variable))
            if np.ptp(block.table) == 0 and (intercept or not isinstance(block, Constant)):
                constant.append(title)
            continue
        levels = axes[place].levels
        if len(levels) > MOST_WEIGHTS + 1:
            raise InputError(f"feature {title!r} needs more than {MOST_WEIGHTS} weights")
        if len(levels) == 1:
            constant.append(title)
        names += [f"{title}={level}" for level in levels[intercept:]]
        blocks.append(Block((place,), np.eye(len(levels))[:, intercept:]))
    return names, blocks, constant
