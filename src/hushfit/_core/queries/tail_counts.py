"""How many privacy units lie in the tail of the scores, along each coordinate of an equation.

Assumes that all fields are public or released, and that each unit lies whole in one piece of
`Cases`.
Claim: a unit changes one count by one at most, as its own rows alone decide. It may add or
subtract, so replacing a unit can move the counts by two.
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
    """For each of the coordinates' `groups`, a count of the units that lie farthest out in one of
    its coordinates.

    A unit counts one if the size of its score is over `threshold`. Otherwise it has a possible
    score, its distance times the coordinate's entry in `misfits`, and counts if the size of that is
    over `threshold`. With `least_part`, the real score must be that part of it too, and the unit
    counts minus one if their signs differ. So such units cancel in a tail that is well fitted.

    A unit's distance is the mean square of its terms' images, summed over its rows. Weights are
    capped at one in that and in the score, since a heavy row is not thereby far out in a column.
    """

    equation: Equation
    groups: Integers
    misfits: Floats
    least_part: float | None
    threshold: float

    bound = ONE
    l1_bound = ONE

    @property
    def size(self) -> int:
        return int(self.groups.max()) + 1

    def _votes(self, cases: Cases) -> tuple[Integers, Integers]:
        """Each unit's group, and what it counts."""
        scores, distances = np.zeros((2, cases.units, len(self.groups)))
        for terms in self.equation.terms(cases):
            caps = 1 / np.maximum(terms.weights, 1.0)
            weights = caps * terms.weights / self.equation.row_loss.most_terms
            scores += unit_sums(terms.images, caps * terms.slopes, terms.starts)
            distances += unit_sums(terms.images**2, weights, terms.starts)
        farthest = np.arange(cases.units), distances.argmax(axis=1)
        score, possible = scores[farthest], (self.misfits * distances)[farthest]
        votes = (np.abs(possible) > self.threshold).astype(np.int64)
        if self.least_part is not None:
            votes *= np.abs(score) > self.least_part * np.abs(possible)
            votes *= np.where((score > 0) == (possible > 0), 1, -1)
        return self.groups[farthest[1]], np.where(np.abs(score) > self.threshold, 1, votes)

    def partial(self, part: Cases) -> Integers:
        counts = np.zeros(self.size, np.int64)
        for batch in _batches(part, self.equation):
            np.add.at(counts, *self._votes(batch))
        return counts * ONE
