"""A target's centre and spread from its quartiles, which wild values do not move."""

import numpy as np
from msgspec.structs import replace

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.queries import GridCounts
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import LARGEST_BOUND, Numeric
from hushfit._schema.layout import reading_of

_INTERVALS = 64
_REACH = 2.0  # in spreads. By Cantelli's inequality the quartiles lie within the root of three.
_NORMAL_RANGE = 1.349  # between the quartiles, in spreads
_CLEARLY_LESS = 0.7


def by_quartiles(allocator: BudgetAllocator, column: int, target: Numeric) -> Numeric:
    """The target as it is, unless the budget can show that its tails made most of its spread."""
    if (
        target.mean is None
        or target.spread is None
        or allocator.needed(TUNING.quartiles, 1) > TUNING.quartiles.max_share
    ):
        return target
    lower, upper = target.mean - _REACH * target.spread, target.mean + _REACH * target.spread
    if not lower < upper:
        return target
    query = GridCounts([reading_of(column, target)], False, [lower], [upper], _INTERVALS)
    counts = allocator.ask(query, TUNING.quartiles, 1, "quartiles of the target").value.ravel()[1:]
    below = np.maximum.accumulate(np.cumsum(counts) - counts / 2)
    if not counts.sum() > allocator.rows / 4:
        return target
    grid = np.linspace(lower, upper, _INTERVALS + 1)
    first, median, third = np.interp(counts.sum() * np.array([0.25, 0.5, 0.75]), below, grid)
    spread = max(third - first, grid[1] - grid[0]) / _NORMAL_RANGE
    if not 0 < spread < _CLEARLY_LESS * target.spread:
        return target
    lowest = -LARGEST_BOUND if target.lower is None else target.lower
    highest = LARGEST_BOUND if target.upper is None else target.upper
    median = min(max(median, lowest), highest)
    return replace(target, mean=float(median), spread=float(spread))
