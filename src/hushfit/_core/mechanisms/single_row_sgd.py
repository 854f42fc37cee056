"""Noisy SGD on one secret row at a time, in one compiled loop.

Assumptions: the relation is replace, rows count alike, and their number is public.
Claim: a step draws one row uniformly and afresh, clips its gradient, truncates it to integers of
norm at most ONE, and adds exact integer noise. That is `noise` on a sample of one row; the rest of
the step uses the noisy integers alone, so the steps compose (Bassily, Smith, Thakurta 2014).
Guarded by tests/solvers/test_one_row.py.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from hushfit._core.mechanisms.additive import AdditiveNoise, Setting
from hushfit._core.queries.base import ONE, Query
from hushfit._core.randomness.source import SecretSource
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.encoding.subset import taken
from hushfit._data.storage.partitions import Partitions, add_up
from hushfit._optim.problem import Problem
from hushfit._optim.sgd_step import proximal_step, row_gradient
from hushfit._receipt.lines import Release
from hushfit._utils.arrays import Floats, Integers, kernel
from hushfit.accounting import Event, FixedSizeSampled, Repeated

_SAFE = 1 - 1e-7  # more than the rounding in the norm of 2**28 entries
_ENTRIES_AT_ONCE = 2**20

# The loss's code and parameter, the number of margins, the clip, and the order of its norm.
Clipping = tuple[int, float, int, float, int]


@kernel
def _to_grid(gradient: Floats, weight: float, clip: float, order: int, out: Integers) -> None:
    """A gradient whose norm overflows, or is no number, adds nothing."""
    size = 0.0
    for entry in gradient:
        size += abs(entry) if order == 1 else entry * entry
    size = size if order == 1 else math.sqrt(size)
    factor = _SAFE * ONE * weight / max(size, clip)
    for j in range(gradient.size):
        out[j] = int(gradient[j] * factor) if size < 1e150 else 0


@kernel
def _sum(rows: tuple[Floats, Floats, Floats], weights: Floats, clipping: Clipping) -> Integers:
    (features, targets, shares), (code, parameter, margins, clip, order) = rows, clipping
    slopes, gradient = np.empty(margins), np.empty(weights.size)
    cells, total = np.empty(weights.size, np.int64), np.zeros(weights.size, np.int64)
    for row in range(targets.size):
        row_gradient(code, parameter, weights, features[row], targets[row], slopes, gradient)
        _to_grid(gradient, shares[row], clip, order, cells)
        total += cells
    return total


@kernel
def _walk(
    rows: tuple[Floats, Floats, Floats],
    noise: Integers,
    sizes: Floats,
    skipped: int,
    clipping: Clipping,
    rule: tuple[int, Floats, float, float, Floats],
    weights: Floats,
    total: Floats,
) -> None:
    """One step on each row. All iterates but the first `skipped` are added to `total`."""
    (features, targets, shares), (code, parameter, margins, clip, order) = rows, clipping
    slopes, gradient = np.empty(margins), np.empty(weights.size)
    cells = np.empty(weights.size, np.int64)
    for row in range(targets.size):
        row_gradient(code, parameter, weights, features[row], targets[row], slopes, gradient)
        _to_grid(gradient, shares[row], clip, order, cells)
        for j in range(weights.size):
            gradient[j] = (cells[j] + noise[row * weights.size + j]) * (clip / ONE)
        proximal_step(weights, gradient, sizes[row], rule)
        if row >= skipped:
            total += weights


@dataclasses.dataclass(frozen=True)
class RowSchedule(Query):
    """Steps from `problem.start`, of which the last `averaged` are averaged. As a sum, it is the
    clipped gradient at the start. Step t has the size min(first_size / t**decay, 1 / (curving t)).
    """

    problem: Problem
    clip: float
    order: int
    steps: int
    averaged: int
    first_size: float
    decay: float
    curving: float

    bound = ONE

    @property
    def size(self) -> int:
        return self.problem.start.size

    @property
    def l1_bound(self) -> float:
        return ONE if self.order == 1 else super().l1_bound

    @property
    def unit(self) -> float:
        return self.clip / ONE

    @property
    def clipping(self) -> Clipping:
        loss = self.problem.objective.loss
        return loss._code, float(loss._parameter), loss.outputs, float(self.clip), self.order

    @property
    def at_once(self) -> int:
        return max(1, _ENTRIES_AT_ONCE // self.size)

    def unpacked(self, block: EncodedBatch, rows: Integers) -> tuple[Floats, Floats, Floats]:
        some = taken(block, rows)
        return some.features(self.problem.design.steps).toarray(), some.targets, some.weights

    def partial(self, part: EncodedBatch) -> Integers:
        runs = np.array_split(np.arange(part.rows), part.rows // self.at_once + 1)
        start = self.problem.start.flatten()
        return add_up(_sum(self.unpacked(part, run), start, self.clipping) for run in runs)


class _Held(NamedTuple):
    parts: Partitions[EncodedBatch]
    first_sum: Integers  # lets an audit hold the clipping to its charge


@dataclasses.dataclass(frozen=True)
class OneRowSteps:
    """`noise` on one of `population` rows, at each step of a `RowSchedule`."""

    noise: AdditiveNoise
    population: int

    def event(self, setting: Setting) -> Event:
        """Of one step."""
        if setting.neighbors != "replace" or setting.header.unit != "row" or self.noise.rate != 1:
            raise AssertionError("one row is drawn from a public number of rows")
        return FixedSizeSampled(self.noise._step_event(setting.kappa), 1, self.population)

    def charge(self, query: RowSchedule, setting: Setting, purpose: str) -> Release:
        line = self.noise.charge(query, setting, purpose)
        return Release(
            purpose=purpose,
            mechanism=f"{line.mechanism} on one row at a time",
            sensitivity=line.sensitivity,
            noise=line.noise,
            event=Repeated(self.event(setting), query.steps),
        )

    def exact(
        self, query: RowSchedule, parts: Partitions[EncodedBatch], secret: SecretSource
    ) -> _Held:
        return _Held(parts, self.noise.exact(query, parts, secret))

    def distance_ratio(
        self, query: RowSchedule, first: _Held, second: _Held, setting: Setting
    ) -> float:
        distance = np.linalg.norm(first.first_sum - second.first_sum, self.noise._norm)
        return float(distance) / query.sensitivity(setting.neighbors, self.noise._norm)

    def randomise(
        self, query: RowSchedule, exact: _Held, setting: Setting, secret: SecretSource
    ) -> Floats:
        problem, scale = query.problem, self.noise.scale(query, setting)
        constraint, penalty = problem.objective.constraint, problem.objective.penalty
        strengths = (penalty.l1, penalty.l2) if penalty else (0.0, 0.0)
        penalised = np.tile(problem.design.penalised, len(problem.start))
        rule = (constraint._code, constraint._parameters(query.size), *strengths, penalised)
        weights, total = problem.start.flatten(), np.zeros(query.size)
        for first in range(0, query.steps, query.at_once):
            times = np.arange(first, min(first + query.at_once, query.steps)) + 1.0
            sizes = 1 / np.maximum(times**query.decay / query.first_size, query.curving * times)
            rows = _gathered(query, exact.parts, secret.integers(self.population, len(times)))
            noise = self.noise.draw(scale, len(times) * query.size, secret)
            skipped = query.steps - query.averaged - first
            _walk(rows, noise, sizes, skipped, query.clipping, rule, weights, total)
        return total.reshape(problem.start.shape) / query.averaged


def _gathered(
    query: RowSchedule, parts: Partitions[EncodedBatch], chosen: Integers
) -> tuple[Floats, Floats, Floats]:
    """The rows of these numbers, read one batch at a time. A number past the last has no weight."""
    features = np.zeros((len(chosen), query.problem.design.dimension))
    targets, weights, first = np.zeros(len(chosen)), np.zeros(len(chosen)), 0
    for block in parts:
        at = np.flatnonzero((first <= chosen) & (chosen < first + block.rows))
        distinct, places = np.unique(chosen[at] - first, return_inverse=True)
        found = query.unpacked(block, distinct)
        features[at], targets[at], weights[at] = (column[places] for column in found)
        first += block.rows
    return features, targets, weights
