"""A finite domain: every combination of the declared levels of some columns."""

import dataclasses
import functools
import math
from collections.abc import Mapping, Sequence

import numpy as np

from hushfit._schema.columns import Label
from hushfit._schema.scales import ParseOptions, Scale
from hushfit._utils.arrays import Array, Floats


@dataclasses.dataclass(frozen=True)
class Axis:
    """A cell's code is the position of its level.

    A cell that fits no level takes the code `rest`, which is the last level or follows it. Without
    a `rest`, its row is outside the domain. A learned number has a `scale` if it is also measured
    unrounded.
    """

    name: str
    levels: tuple[Label, ...]
    rest: int | None = None
    reading: ParseOptions | None = None
    scale: Scale | None = None

    @property
    def codes(self) -> int:
        return len(self.levels) + (self.rest == len(self.levels))

    @functools.cached_property
    def numbers(self) -> Floats | None:
        """The levels, if all of them are numbers."""
        if self.rest is not None and self.reading is None:
            return None  # learned as a category
        if any(isinstance(level, str | bool) for level in self.levels):
            return None
        return np.array(self.levels, np.float64)


def looked_up(axes: Sequence[int], table: Floats, codes: Mapping[int, Array], count: int) -> Floats:
    """For each of `count` points, its entries in a table with an array axis for each of `axes`."""
    return np.broadcast_to(table[tuple(codes[axis] for axis in axes)], (count, table.shape[-1]))


def marginal(values: Array, kept: Sequence[int]) -> Array:
    """The sums over all axes but the `kept` ones. The others stay, with length one."""
    shape = list(values.shape)
    # One axis at a time, outermost first, is many times faster than all at once.
    for axis, length in enumerate(values.shape):
        if axis not in kept:
            values = values.reshape(math.prod(shape[:axis]), length, -1).sum(axis=1)
            shape[axis] = 1
    return values.reshape(shape)
