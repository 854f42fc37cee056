"""Leave out the rows that encoding would alter, since an altered feature biases a regression.

Claim: whether a row is kept depends on that row and a public layout alone, so every sensitivity
stands. Guarded by tests/inference/test_intervals.py.
"""

import numpy as np

from hushfit._data.encoding.encoder import Encoder
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.table.table import RawBatch
from hushfit._schema.layout import Layout, Target


class CompleteRows(Encoder):
    """Gives no weight to a row with a number out of bounds, an empty cell that has no flag, or
    none of the levels in one of the `exhaustive` columns.
    """

    def __init__(self, layout: Layout, target: Target | None, exhaustive: frozenset[int]) -> None:
        super().__init__(layout, target)
        self._exhaustive = [
            len(layout.flagged) + place
            for place, category in enumerate(layout.categories)
            if category.column in exhaustive
        ]

    def __call__(self, cells: RawBatch, _number: int = 0) -> EncodedBatch:
        layout = self._layout
        numbers = cells.numbers(layout.readings)
        lower, upper = np.array(layout.scales, dtype=np.float64).reshape(-1, 4).T[:2]
        # A float32 cell may lie a hair beyond the bound that it stands for.
        slack = 1e-6 * (upper - lower)
        faithful = ((lower - slack <= numbers) & (numbers <= upper + slack)) | (lower == upper)
        flagged = list(layout.flagged)
        faithful[:, flagged] |= ~np.isfinite(numbers[:, flagged])
        named = self.indicator_slots(cells, numbers)[:, self._exhaustive] >= 0
        return super().__call__(cells).reweighted(faithful.all(axis=1) & named.all(axis=1))
