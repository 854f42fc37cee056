"""Choose a vertex by the exponential mechanism, without releasing any score.

Guarded by tests/solvers/test_frank_wolfe.py, on extreme neighbours and against the exact
distribution.
"""

import dataclasses
import functools
import math
from typing import Any

import numpy as np

from hushfit._core.mechanisms.additive import Setting
from hushfit._core.queries.gradients import Point
from hushfit._core.queries.kernels import Stored
from hushfit._core.queries.preconditioner import Preconditioner
from hushfit._core.randomness.samplers import MAX_SCALE
from hushfit._core.randomness.source import SecretSource
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.storage.partitions import Partitions
from hushfit._receipt.lines import Release
from hushfit._utils.arrays import Floats, Integers, kernel
from hushfit.accounting import BoundedRange, Event, Repeated
from hushfit.exceptions import InputError

_GRID = 2**20  # steps in a clip; the sum over 2**32 rows is exact in float64
_MARGIN = 1 + 1e-7  # more than the rounding of a sum of 2**28 entries
_LARGEST_HANDICAP = 2.0**61


@kernel
def _sum_entries(
    stored: Stored, slopes: Floats, row_weights: Floats, per_cell: Floats, total: Integers
) -> None:
    """`per_cell` is in clips. A slope that is huge, or no number, adds nothing."""
    dense, starts, slots, values = stored
    for output in range(total.shape[0]):
        sums = total[output]
        for row in range(row_weights.size):
            slope, most = slopes[row, output], row_weights[row] * _GRID
            if not abs(slope) < 1e150:
                continue
            for j in range(dense.shape[1]):
                sums[j] += np.int32(min(max(slope * dense[row, j] * per_cell[j], -1.0), 1.0) * most)
            for entry in range(starts[row], starts[row + 1]):
                share = slope * values[entry] * per_cell[slots[entry]]
                sums[slots[entry]] += np.int32(min(max(share, -1.0), 1.0) * most)


@dataclasses.dataclass(frozen=True)
class VertexScores:
    """For each vertex v, minus <v, g> and minus its public `handicap`. g is the summed gradient,
    with each entry of each row's part clipped to `clip`.

    `vertices` is a sparse matrix with a row for each. `handicaps` has a row for each group of them,
    and one vertex is chosen from each group.

    Claim: a row of weight w moves an entry of the integer g by w * _GRID at most. Each vertex is
    divided by the largest L1 norm in its group, so its score moves by no more (Talwar, Thakurta,
    Zhang 2015). A sum of k products under 2**52 errs by under k + 2 steps, flooring included, on
    each of the two tables.
    """

    point: Point
    metric: Preconditioner  # only its steps are used
    clip: float
    vertices: Any
    handicaps: Floats

    reads = "rows"

    @functools.cached_property
    def _reaches(self) -> Floats:
        norms = abs(self.vertices).sum(axis=1).reshape(self.handicaps.shape)
        return np.asarray(np.maximum(norms.max(axis=1, keepdims=True) * _MARGIN, 1e-100))

    @functools.cached_property
    def _shortened(self) -> Any:
        """Divided before they meet g, or the rows would decide whether a product overflows."""
        reaches = np.broadcast_to(self._reaches, self.handicaps.shape).ravel()
        vertices = self.vertices.astype(np.float64, copy=True)
        vertices.data /= np.repeat(reaches, np.diff(vertices.indptr))
        return vertices

    @property
    def unit(self) -> float:
        """What one step of the grid stands for, in the widest group."""
        return float(self._reaches.max()) * self.clip / _GRID

    def sensitivity(self, setting: Setting) -> float:
        terms = int(np.diff(self.vertices.indptr).max())
        return setting.kappa * _GRID + 2 * (terms + 2)

    def partial(self, part: EncodedBatch, _number: int = 0) -> Integers:
        total = np.zeros(self.point.weights.shape, np.int64)
        per_cell = np.minimum(self.metric.steps / self.clip, 1e100)
        slopes = self.point.slopes(part, self.metric)
        _sum_entries(part.stored, slopes, part.weights, per_cell, total)
        return total

    def finish(self, total: Integers) -> Integers:
        products = self._shortened @ total.ravel().astype(np.float64)
        costs = np.floor(products.reshape(self.handicaps.shape))
        with np.errstate(over="ignore"):
            public = np.nan_to_num(self.handicaps / self._reaches * (_GRID / self.clip))
        public = np.clip(public, -_LARGEST_HANDICAP, _LARGEST_HANDICAP)
        return np.asarray(-costs.astype(np.int64) - public.astype(np.int64))


@dataclasses.dataclass(frozen=True)
class VertexChoice:
    """From each of `groups` groups, vertex v with probability proportional to exp(score / scale).

    Claim: scores move by the sensitivity at most, either way, so at a scale of twice that over
    `epsilon` each choice has bounded range epsilon (McSherry and Talwar 2007; Durfee and Rogers
    2019). The draw is exact.
    """

    epsilon: float
    groups: int

    def event(self, setting: Setting) -> Event:
        choice = BoundedRange(self.epsilon)
        return choice if self.groups == 1 else Repeated(choice, self.groups)

    def scale(self, query: VertexScores, setting: Setting) -> int:
        scale = 2 * query.sensitivity(setting) * _MARGIN / self.epsilon
        if not scale <= MAX_SCALE:
            raise InputError("epsilon is too small for its noise to be drawn; raise it")
        return math.ceil(scale)

    def charge(self, query: VertexScores, setting: Setting, purpose: str) -> Release:
        if len(query.handicaps) != self.groups:
            raise AssertionError("every choice is charged")
        return Release(
            purpose=purpose,
            mechanism="exponential mechanism",
            sensitivity=2 * query.sensitivity(setting) * query.unit,
            noise=self.scale(query, setting) * query.unit,
            event=self.event(setting),
            note="the sensitivity is that of the gap between two scores",
        )

    def exact(
        self, query: VertexScores, parts: Partitions[EncodedBatch], secret: SecretSource
    ) -> Any:
        return query.finish(parts.total(query.partial))

    def randomise(
        self, query: VertexScores, exact: Integers, setting: Setting, secret: SecretSource
    ) -> Integers:
        scale = self.scale(query, setting)
        return np.array([secret.select(scores, scale) for scores in exact])

    def distance_ratio(
        self, query: VertexScores, first: Integers, second: Integers, setting: Setting
    ) -> float:
        return float(np.ptp(first - second, axis=1).max()) / (2 * query.sensitivity(setting))
