"""Apply a published model to raw cells. This is exact, and is no release."""

import numpy as np

from hushfit._data.encoding.encoder import Encoder
from hushfit._data.table.table import RawBatch, Table
from hushfit._schema.layout import Layout
from hushfit._utils.arrays import Floats


class Scorer:
    """Cells are read as they were in the fit, but not rounded."""

    def __init__(self, layout: Layout, coefficients: Floats, intercepts: Floats) -> None:
        self._layout = layout
        self._encoder = Encoder(layout)
        scales = np.array(layout.scales, dtype=np.float64).reshape(-1, 4)
        self._lower, self._upper, self._mean = scales[:, 0], scales[:, 1], scales[:, 2]
        self._slopes = coefficients[:, [f.scale is not None for f in layout.features]].T
        self._intercepts = intercepts
        # A cell that sets no indicator has a negative slot, and finds a zero at the end.
        self._by_slot = np.zeros((layout.dimension + 2, len(intercepts)))
        self._by_slot[[feature.slot for feature in layout.features]] = coefficients.T

    def __call__(self, cells: RawBatch, _number: int = 0) -> Floats:
        """One row of margins for each row."""
        if cells.sparse:
            return self._sparse_margins(cells)
        numbers = cells.numbers(self._layout.readings)
        read = np.where(
            np.isfinite(numbers), np.clip(numbers, self._lower, self._upper), self._mean
        )
        margins: Floats = read @ self._slopes + self._intercepts
        for slots in self._encoder.indicator_slots(cells, numbers).T:
            margins += self._by_slot[slots]
        return margins

    def margins(self, table: Table) -> Floats:
        return np.concatenate(list(table.open().map(self)))

    def _sparse_margins(self, cells: RawBatch) -> Floats:
        entries = cells.entries(self._layout.readings)
        at, finite = entries.indices, np.isfinite(entries.data)
        zero = np.clip(0.0, self._lower, self._upper)
        clamped = np.clip(entries.data, self._lower[at], self._upper[at])
        entries.data = np.where(finite, clamped, self._mean[at]) - zero[at]
        margins: Floats = entries @ self._slopes + (zero @ self._slopes + self._intercepts)
        if flagged := list(self._layout.flagged):
            first = len(self._layout.readings) + (self._layout.intercept is not None)
            entries.data = 1.0 - finite
            margins += entries[:, flagged] @ self._by_slot[first : first + len(flagged)]
        return margins
