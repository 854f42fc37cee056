"""A finite domain: every combination of the declared levels of some columns."""

import dataclasses
import functools
import math
from collections.abc import Sequence

import numpy as np

from hushfit._schema.columns import Label
from hushfit._utils.arrays import Array, Floats


@dataclasses.dataclass(frozen=True)
class Axis:
    name: str
    levels: tuple[Label, ...]

    @functools.cached_property
    def numbers(self) -> Floats | None:
        """The levels, if all of them are numbers."""
        if any(isinstance(level, str | bool) for level in self.levels):
            return None
        return np.array(self.levels, np.float64)


def marginal(values: Array, kept: Sequence[int]) -> Array:
    """The sums over all axes but the `kept` ones. The others stay, with length one."""
    shape = list(values.shape)
    # One axis at a time, outermost first, is many times faster than all at once.
    for axis, length in enumerate(values.shape):
        if axis not in kept:
            values = values.reshape(math.prod(shape[:axis]), length, -1).sum(axis=1)
            shape[axis] = 1
    return values.reshape(shape)
