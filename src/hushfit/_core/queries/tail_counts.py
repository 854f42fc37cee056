"""How many privacy units lie in the tail of the scores, along each coordinate of an equation.

Assumes that all fields are public or released, and that each unit lies whole in one piece of
`Cases`.
Claim: a unit adds one to one count at most, which is chosen from that unit's rows alone.
Source: a histogram has a sensitivity of one (Dwork, McSherry, Nissim, Smith 2006).
Guarded by tests/core/test_score_sensitivity.py, on extreme neighbours under both relations.
"""

import dataclasses

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.equations import Equation
from hushfit._core.queries.score_kernels import unit_sums
from hushfit._core.queries.scores import _batches
from hushfit._data.encoding.cases import Cases
from hushfit._utils.arrays import Floats, Integers


@dataclasses.dataclass(frozen=True)
class TailCounts(Query):
    """For each of the coordinates' `groups`, the units whose largest size is in that group, and is
    over `threshold`.

    A unit's size in a coordinate is that of its score, if the square of that is over `misfit` times
    its curvature. It is at least what a derivative of `event` would make it. Weights are capped
    at one, since a heavy row is not thereby far out in a column.
    """

    equation: Equation
    groups: Integers
    threshold: float
    misfit: float
    event: float

    nonnegative_inner_products = True
    bound = ONE
    l1_bound = ONE

    @property
    def size(self) -> int:
        return int(self.groups.max()) + 1

    def _sizes(self, cases: Cases) -> Floats:
        scores, curvatures, least = np.zeros((3, cases.units, len(self.groups)))
        for terms in self.equation.terms(cases):
            caps = 1 / np.maximum(terms.weights, 1.0)
            scores += unit_sums(terms.images, caps * terms.slopes, terms.starts)
            curvatures += unit_sums(terms.images**2, caps * terms.curvatures, terms.starts)
            events = self.event * (caps * terms.weights)[:, np.newaxis] * np.abs(terms.images)
            least = np.maximum(least, np.maximum.reduceat(events, terms.starts[:-1]))
        badly_fitted = np.abs(scores) * (scores**2 > self.misfit * curvatures)
        return np.asarray(np.maximum(badly_fitted, least))

    def partial(self, part: Cases) -> Integers:
        counts = np.zeros(self.size, np.int64)
        for batch in _batches(part, self.equation):
            sizes = self._sizes(batch)
            in_tail = sizes[sizes.max(axis=1) > self.threshold]
            counts += np.bincount(self.groups[in_tail.argmax(axis=1)], minlength=self.size)
        return counts * ONE
