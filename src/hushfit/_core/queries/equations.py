"""An estimating equation, evaluated for each privacy unit from that unit's rows alone.

Nothing here is bounded or released: the queries of `scores` do that.
Guarded by tests/core/test_score_sensitivity.py and tests/core/test_row_losses.py.
"""

import dataclasses
import functools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hushfit._core.queries import score_kernels
from hushfit._core.queries.row_losses import OneMargin, RowLoss
from hushfit._data.encoding.cases import Cases
from hushfit._utils.arrays import Floats, Integers
from hushfit.losses import Loss

_MOST_TERMS = 2**13  # at once, which bounds the memory whatever one person's rows are


class Terms(NamedTuple):
    """The `Derivatives` of some units' rows, with the slopes and curvatures times their weights.
    The terms of unit k are `starts[k]` up to `starts[k + 1]`.
    """

    images: Floats
    squares: Floats  # the squared norm of each image
    weights: Floats
    slopes: Floats
    curvatures: Floats
    starts: Integers
    rates: Callable[[], Floats]


def unit_totals(values: Floats, starts: Integers) -> Floats:
    return score_kernels.unit_sums(np.ones((len(values), 1)), values, starts)[:, 0]


def rows_of(cases: Cases, first: int, last: int, starts: Integers) -> Cases:
    at = slice(first, last)
    columns = cases.numbers[at], cases.slots[at], cases.targets[at], cases.weights[at]
    return Cases(*columns, starts, None if cases.offsets is None else cases.offsets[at])


@dataclasses.dataclass(frozen=True)
class Equation:
    """A unit's score is `matrix` times the sum over its rows of weight * gradient.

    By default that is the likelihood's own equation. The other fields make it robust, for finding
    a start. A unit is weighted down until its part in the Hessian has a trace of `leverage` at
    most, and its score is taken to be as large as a derivative of `event` would make it. Neither
    depends on the target, so a correct model's scores keep a mean of zero (Kuensch, Stefanski,
    Carroll 1989). Survey weights often do depend on it, so both rules cap them at one.
    """

    loss: Loss | RowLoss
    coefficients: Floats
    matrix: Floats
    weight_unit: float = 1.0
    leverage: float = math.inf
    event: float = 0.0

    @functools.cached_property
    def _columns(self) -> Floats:
        return np.array(self.matrix.T, order="C")

    @property
    def row_loss(self) -> RowLoss:
        return self.loss if isinstance(self.loss, RowLoss) else OneMargin(self.loss)

    @property
    def most_rows(self) -> int:
        return max(1, _MOST_TERMS // self.row_loss.most_terms)

    def is_long(self, cases: Cases) -> bool:
        """Whether these are the rows of one unit, and too many to evaluate at once."""
        return cases.units == 1 and len(cases.targets) > self.most_rows

    def _plain_terms(self, cases: Cases) -> Terms:
        found = self.row_loss.derivatives(cases, self.coefficients, self._columns)
        squares, starts = score_kernels.squared_norms(found.images), found.starts[cases.starts]
        weights = np.repeat(cases.weights / self.weight_unit, np.diff(found.starts))
        return Terms(
            found.images, squares, weights, found.slopes, found.curvatures, starts, found.rates
        )

    def _slices(self, cases: Cases) -> Iterator[Terms]:
        """Counted from the unit's own first row, so that no other unit moves a cut."""
        rows = len(cases.targets)
        for first in range(0, rows, self.most_rows):
            last = min(first + self.most_rows, rows)
            yield self._plain_terms(rows_of(cases, first, last, np.array([0, last - first])))

    def terms(self, cases: Cases) -> Iterator[Terms]:
        """All at once, or slice by slice for a long unit."""
        whole = None if self.is_long(cases) else [self._plain_terms(cases)]
        factors = np.ones(cases.units)
        if self.leverage < math.inf:
            traces = sum(
                unit_totals(np.minimum(t.weights, 1.0) * t.curvatures * t.squares, t.starts)
                for t in whole or self._slices(cases)
            )
            factors = np.minimum(factors, self.leverage / traces)
        for terms in whole or self._slices(cases):
            weights = terms.weights * np.repeat(factors, np.diff(terms.starts))
            slopes, curvatures = weights * terms.slopes, weights * terms.curvatures
            yield terms._replace(weights=weights, slopes=slopes, curvatures=curvatures)

    def scores(self, cases: Cases) -> tuple[Floats, Floats]:
        """Each unit's score, and the size by which it is clipped."""
        scores, least = np.zeros((cases.units, len(self.matrix))), np.zeros(cases.units)
        for terms in self.terms(cases):
            scores += score_kernels.unit_sums(terms.images, terms.slopes, terms.starts)
            if self.event:
                events = self.event * np.minimum(terms.weights, 1.0) * np.sqrt(terms.squares)
                least = np.maximum(least, np.maximum.reduceat(events, terms.starts[:-1]))
        return scores, np.maximum(np.sqrt(score_kernels.squared_norms(scores)), least)
