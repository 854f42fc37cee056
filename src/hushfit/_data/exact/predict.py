"""Apply a published model to raw cells. This is exact, and is no release."""

import functools
from collections.abc import Sequence

import numpy as np

from hushfit._data.encoding.evaluation import TermEvaluator
from hushfit._data.encoding.splines import curve_values
from hushfit._data.table.table import RawBatch, Table
from hushfit._schema.layout import Layout, ParseOptions
from hushfit._schema.terms import MissingFlags
from hushfit._utils.arrays import Floats


class Scorer:
    """The terms are evaluated as they were in the fit, but not rounded."""

    def __init__(
        self,
        layout: Layout,
        coefficients: Floats,
        intercepts: Floats,
        readings: Sequence[ParseOptions] | None = None,
    ) -> None:
        self._layout = layout
        self._evaluate = TermEvaluator(layout, readings)
        self._coefficients, self._intercepts = coefficients, intercepts

    @functools.cached_property
    def _by_slot(self) -> Floats:
        """The slot -1 finds a zero at the end."""
        by_slot = np.zeros((self._layout.dimension + 1, len(self._intercepts)))
        by_slot[self._layout.slots] = self._coefficients.T
        return by_slot

    def __call__(self, cells: RawBatch, _number: int = 0) -> Floats:
        """One row of margins for each row."""
        if cells.sparse:
            return self._sparse_margins(cells)
        found = self._evaluate(cells)
        margins = np.full((cells.rows, len(self._intercepts)), self._intercepts, np.float64)
        for term, at, values in found.dense:
            lower, upper, mean = term.limits[:3]
            read = np.where(np.isfinite(values), np.clip(values, lower, upper), mean)
            margins += read @ self._by_slot[at]
        for slots in found.indicators.T:
            margins += self._by_slot[slots]
        for _, slots, values in found.sparse:
            margins += np.einsum("re,rem->rm", values, self._by_slot[slots])
        for at, positions in found.curves:
            margins += curve_values(positions, self._by_slot[at])
        return margins

    def margins(self, table: Table) -> Floats:
        return np.concatenate(list(table.open().map(self)))

    def _sparse_margins(self, cells: RawBatch) -> Floats:
        """The plain terms, in time that follows the stored entries."""
        layout = self._layout
        layout.refuse_derived_terms()
        entries = cells.entries(layout.numeric.columns)
        slopes = self._coefficients.T
        if len(slopes) > layout.numeric.width:
            slopes = self._by_slot[dict(layout.placed)[layout.numeric]]
        at, finite = entries.indices, np.isfinite(entries.data)
        lower, upper, mean = layout.numeric.limits[:3]
        entries.data = np.where(finite, np.clip(entries.data, lower[at], upper[at]), mean[at])
        offsets = self._intercepts
        if (zero := layout.unstored) is not None:
            entries.data -= zero[at]
            offsets = zero @ slopes + offsets
        margins: Floats = np.column_stack([entries @ own for own in slopes.T]) + offsets
        for term, slots in layout.placed:
            if isinstance(term, MissingFlags) and term.readings:
                entries.data = 1.0 - finite
                margins += entries[:, layout.positions_of(term.readings)] @ self._by_slot[slots]
        return margins
