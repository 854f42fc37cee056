"""What every query is: an exact integer sum over rows, which bounds each row's part itself."""

import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Literal

import numpy as np

from hushfit._utils.arrays import Floats, Integers
from hushfit._utils.validation import Neighbors

ONE = 2**24  # a whole row, in a count. Every sum fits an int64 for fewer than 2**32 rows.


class Query(ABC):
    """A subclass promises that a row of weight w adds a vector of L2 norm at most w * `bound`,
    computed from that row and public values alone. The weights of one privacy unit add up to one
    at most, so the same bound holds for a person.
    """

    reads: ClassVar[Literal["cells", "rows", "counts"]] = "rows"
    # Two rows' vectors never point apart, so replacing one moves the sum by sqrt(2) bounds, not 2.
    nonnegative_inner_products: ClassVar[bool] = False

    @property
    @abstractmethod
    def bound(self) -> float: ...

    @property
    @abstractmethod
    def size(self) -> int:
        """The number of integers in the sum."""

    @property
    def l1_bound(self) -> float:
        return math.sqrt(self.size) * self.bound

    @property
    def unit(self) -> float:
        """What one step of the integer grid stands for."""
        return 1 / ONE

    @abstractmethod
    def partial(self, part: Any) -> Any:
        """The sum over one batch of the table."""

    def finish(self, total: Any) -> Any:
        """From the sum of all batches to the integers that get noise."""
        return total

    def sensitivity(self, neighbors: Neighbors, norm: Literal[1, 2] = 2) -> float:
        """How far apart `finish` can be on neighbouring tables, in grid steps."""
        if norm == 1:
            return self.l1_bound * (2 if neighbors == "replace" else 1)
        if neighbors == "add_remove":
            return self.bound
        return self.bound * (math.sqrt(2) if self.nonnegative_inner_products else 2)

    def decode(self, noisy: Integers) -> Floats:
        return np.asarray(noisy * self.unit, dtype=np.float64)
