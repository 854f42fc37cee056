"""The sums behind an estimating equation and its sandwich variance, over privacy units.

A unit is a row, or all of a person's rows. Assumes that the equation and all limits are public or
released, and that each unit lies whole in one piece of `Cases`.
Claim: a unit's part is computed from its own rows, and is then bounded as a whole by
`score_kernels.clip_to_grid`, whatever its rows, weights and derivatives are.
Source: clipping each unit's part bounds the sensitivity of a sum (Abadi et al. 2016).
Guarded by tests/core/test_score_sensitivity.py, on extreme neighbours under both relations.
"""

import dataclasses
import math
from abc import abstractmethod
from collections.abc import Iterator
from typing import Literal

import numpy as np

from hushfit._core.queries import score_kernels
from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.counts import bins_of, fixed_point
from hushfit._core.queries.curvature import SymmetricSum
from hushfit._core.queries.equations import Equation, rows_of, unit_totals
from hushfit._data.encoding.cases import Cases
from hushfit._data.encoding.complete_cases import CaseEncoder
from hushfit._data.table.table import RawBatch
from hushfit._utils.arrays import Floats, Integers

_BATCH = 2**11  # units at once; their products on the grid add up exactly in float64
_LONGEST_VECTOR = 2**26
_LONGEST_FACTOR = 2.0**20  # of an outer product
_SHIFT = 16  # from the square of that to the grid of a `SymmetricSum`


def _batches(part: Cases, equation: Equation | None = None) -> Iterator[Cases]:
    """Whole units. A long one, which can only be the last of its batch, comes by itself."""
    most = equation.most_rows if equation else _BATCH
    for batch in part.batches(min(_BATCH, most)):
        if batch.units > 1 and (rows := batch.starts[-1] - batch.starts[-2]) > most:
            first, last = batch.starts[-2:]
            yield rows_of(batch, 0, first, batch.starts[:-1])
            yield rows_of(batch, first, last, np.array([0, rows]))
        elif batch.units:
            yield batch


@dataclasses.dataclass(frozen=True)
class _Clipped(Query):
    equation: Equation
    clip: float

    def __post_init__(self) -> None:
        if not 1 / score_kernels.LARGEST < self.clip < score_kernels.LARGEST:
            raise ValueError("a clip must be positive and finite")

    @property
    def width(self) -> int:
        return len(self.equation.matrix)


@dataclasses.dataclass(frozen=True)
class _VectorSum(_Clipped):
    """The sum of a vector of each unit, clipped to the norm `clip`."""

    bound = _LONGEST_VECTOR

    @property
    def size(self) -> int:
        return self.width

    @property
    def unit(self) -> float:
        return self.clip / _LONGEST_VECTOR

    @abstractmethod
    def vectors(self, cases: Cases) -> Floats: ...

    def partial(self, part: Cases) -> Integers:
        total = np.zeros(self.size, np.int64)
        for batch in _batches(part, self.equation):
            vectors, each = self.vectors(batch), np.arange(batch.units + 1)
            score_kernels.clip_to_grid(vectors, each, self.clip, float(self.bound))
            total += (np.ones(batch.units) @ vectors).astype(np.int64)
        return total


@dataclasses.dataclass(frozen=True)
class ScoreSum(_VectorSum):
    """The sum of the units' clipped scores.

    With `only_clipped`, a unit whose score is within the clip adds nothing. With `typical_rows` t,
    the clipped score of a unit of m rows is multiplied by (m - t) / (m + t), which gives a mean of
    zero if a unit's number of rows says nothing of its score.
    """

    typical_rows: float | None = None
    only_clipped: bool = False

    def vectors(self, cases: Cases) -> Floats:
        scores, sizes = self.equation.scores(cases)
        factors = np.where(sizes > self.clip, self.clip / sizes, not self.only_clipped)
        if self.typical_rows is not None:
            rows = np.diff(cases.starts)
            factors *= (rows - self.typical_rows) / (rows + self.typical_rows)
        return np.asarray(scores * factors[:, np.newaxis])


@dataclasses.dataclass(frozen=True)
class CurvatureChange(_VectorSum):
    """For each coordinate, how much its curvature changes over a move of `lengths` along it: the
    third derivative times that length, with each row's relative change kept within two.
    """

    lengths: Floats

    def vectors(self, cases: Cases) -> Floats:
        sums = np.zeros((cases.units, self.width))
        for t in self.equation.terms(cases):
            changes = np.clip(t.images * self.lengths * t.rates()[:, np.newaxis], -2, 2)
            sums += score_kernels.unit_sums(t.images**2 * changes, t.curvatures, t.starts)
        return sums


@dataclasses.dataclass(frozen=True)
class _OuterProducts(_Clipped, SymmetricSum):
    """The sum over units of F'F, for a matrix F of each unit, with the trace clipped to `clip`.

    Claim: that of `SymmetricSum`, as |F'F|_F is at most the trace. The grid is 2**16 times finer
    than the one released, so that truncation biases nothing. The exact sum is kept in two limbs
    and rounded down once, which errs by under one step in each entry; the bound includes that.
    Each slice of a long unit is clipped at the norm of the whole F or more, so all get one factor.
    """

    @property
    def bound(self) -> float:
        return self.unit_bound + self.rounding_bound

    @abstractmethod
    def factors(self, cases: Cases) -> Iterator[tuple[Floats, Integers]]:
        """The rows of each unit's F, and where each unit starts, in the equation's slices."""

    def partial(self, part: Cases) -> Integers:
        limbs = np.zeros((2, self.width, self.width), np.int64)
        for batch in _batches(part, self.equation):
            size = 0.0
            if self.equation.is_long(batch):
                size = math.sqrt(sum(np.square(rows).sum() for rows, _ in self.factors(batch)))
            for vectors, starts in self.factors(batch) if size < score_kernels.LARGEST else ():
                clip = max(size, math.sqrt(self.clip))
                score_kernels.clip_to_grid(vectors, starts, clip, _LONGEST_FACTOR)
                limbs += np.divmod((vectors.T @ vectors).astype(np.int64), 2**_SHIFT)
        return limbs

    def finish(self, total: Integers) -> Integers:
        return super().finish(total[0] + (total[1] >> _SHIFT))


@dataclasses.dataclass(frozen=True)
class Hessian(_OuterProducts):
    """The derivative of the summed scores."""

    def factors(self, cases: Cases) -> Iterator[tuple[Floats, Integers]]:
        for terms in self.equation.terms(cases):
            yield terms.images * np.sqrt(terms.curvatures)[:, np.newaxis], terms.starts


@dataclasses.dataclass(frozen=True)
class ScoreVariance(_OuterProducts):
    """The sum of the outer products of the units' scores: the middle of a clustered sandwich."""

    def factors(self, cases: Cases) -> Iterator[tuple[Floats, Integers]]:
        yield self.equation.scores(cases)[0], np.arange(cases.units + 1)


@dataclasses.dataclass(frozen=True)
class UnitSizes(Query):
    """A histogram, between the increasing `edges` and beyond each end, of the units' numbers of
    rows, their total weights, or the sizes of their scores in an equation.

    Claim: a unit adds one to one bin.
    """

    of: Literal["rows", "weight"] | Equation
    edges: Floats

    nonnegative_inner_products = True
    bound = ONE
    l1_bound = ONE

    @property
    def size(self) -> int:
        return len(self.edges) + 1

    def _sizes(self, cases: Cases) -> Floats | Integers:
        if isinstance(self.of, Equation):
            return self.of.scores(cases)[1]
        return (
            np.diff(cases.starts) if self.of == "rows" else unit_totals(cases.weights, cases.starts)
        )

    def partial(self, part: Cases) -> Integers:
        counts = np.zeros(self.size, np.int64)
        for batch in _batches(part, self.of if isinstance(self.of, Equation) else None):
            bins = bins_of(self.edges, self._sizes(batch))
            counts += np.bincount(bins, minlength=self.size)
        return counts * ONE


@dataclasses.dataclass(frozen=True)
class CaseCounts(Query):
    """The rows with each of the encoder's `outcomes`. Claim: a row adds its weight to one bin."""

    encoder: CaseEncoder

    reads = "cells"
    nonnegative_inner_products = True
    bound = ONE
    l1_bound = ONE

    @property
    def size(self) -> int:
        return len(self.encoder.checks) + 3

    def partial(self, part: RawBatch) -> Integers:
        increments = fixed_point(part.weights)
        return np.bincount(self.encoder.outcomes(part), increments, self.size).astype(np.int64)


@dataclasses.dataclass(frozen=True)
class OffsetCounts(Query):
    """A histogram of the rows' offsets, up to each of the increasing `edges` and beyond the last.
    With `by_event`, a second one follows, which takes the rows whose target is positive.

    Claim: each of a unit's m rows adds 1/m to one bin, rounded down.
    """

    edges: Floats
    by_event: bool = False

    nonnegative_inner_products = True
    bound = ONE
    l1_bound = ONE

    @property
    def size(self) -> int:
        return (len(self.edges) + 1) * (1 + self.by_event)

    def partial(self, part: Cases) -> Integers:
        assert part.offsets is not None
        bins = bins_of(self.edges, part.offsets)
        if self.by_event:
            bins += (len(self.edges) + 1) * (part.targets > 0)
        rows = np.diff(part.starts)
        return np.bincount(bins, np.repeat(ONE // rows, rows), self.size).astype(np.int64)
