"""Count each pair of columns when a problem first touches it, and solve on a mixture model.

Claim: the answers are private together, however each problem was chosen. The table is reached only
by `Curator.release` under one privacy filter, which holds when each release, and its size, is
chosen after all earlier ones (`_core/filters.py`). The releases are those of schema learning, the
moments of the learned numbers, the counts of a pair, runs of comparisons, and one noisy sum after
each run. Which of them is made, and with what share, follows from the problems and earlier releases
alone. The model and the answers are post-processing. Guarded by tests/workspace/test_privacy.py.

The shares set aside here bear on accuracy only: the filter refuses a release that it cannot pay.
"""

import dataclasses
import functools
import itertools
import math
from collections.abc import Sequence

import numpy as np

from hushfit._core.queries.domain import MarginalCounts, ProductLookup
from hushfit._utils.arrays import Array, Flags, Floats
from hushfit.workspace._domain import Block, refuse_too_many
from hushfit.workspace._histogram import Histogram
from hushfit.workspace._method import MOST_ENTRIES, Method, Solved
from hushfit.workspace._mixture import Mixture
from hushfit.workspace._moments import Moments, Moved
from hushfit.workspace._plan import CHECKING_SHARE, MOMENTS_CLAIM, NUMBERS_CLAIM, PAIRS_OF_A_PROBLEM
from hushfit.workspace._problem import Posed, Tabulated

MOST_LEVELS = 2048  # of all columns together; the model holds a table of their square


@dataclasses.dataclass
class _Sample:
    """Points of the model. Those `inside` have a level on each axis: `histogram` is over them."""

    codes: dict[int, Array]
    shares: Floats
    inside: Flags
    histogram: Histogram

    @property
    def share(self) -> float:
        return min(1.0, float(self.shares[self.inside].sum()))

    def moved(self, moments: Moments, axes: Sequence[int]) -> Moved:
        shares = self.shares.copy()
        shares[self.inside] = self.share * self.histogram.shares
        values, noise = moments.matched(axes, self.codes, shares)
        return Moved({k: own[:, self.inside].ravel() for k, own in values.items()}, noise)


class Factored(Method):
    _moments: Moments | None = None

    def measure_numbers(self, columns: Sequence[int]) -> None:
        """While the curator still has the cells."""
        numbers = {k for k, axis in enumerate(self._axes) if axis.scale}
        claims = self._uncounted
        theirs = MOMENTS_CLAIM * sum(claims[pair] for pair in claims if numbers & {*pair})
        if theirs:
            free = self._curator.filter.left - self._share_of_checks()
            share = free * theirs / (theirs + sum(claims.values()))
            self._moments = Moments.measured(self._curator, self._axes, columns, share, self._rows)

    @functools.cached_property
    def _model(self) -> Mixture:
        gapped = [k for k, axis in enumerate(self._axes) if axis.reading]
        return Mixture([axis.codes for axis in self._axes], gapped)

    @functools.cached_property
    def _uncounted(self) -> dict[tuple[int, int], float]:
        """Each pair, with its claim on the budget: a larger table has more cells to blur."""
        axes = {k: axis for k, axis in enumerate(self._axes) if axis.levels}
        return {
            (j, k): math.sqrt(first.codes * second.codes)
            * (NUMBERS_CLAIM if first.scale or second.scale else 1)
            for (j, first), (k, second) in itertools.combinations(axes.items(), 2)
        }

    @functools.cached_property
    def _corrected(self) -> dict[tuple[int, ...], _Sample]:
        """The points of each set of axes that failed a check, with their corrected shares."""
        return {}

    def histogram(self) -> Floats:
        shape = [len(axis.levels) or 1 for axis in self._axes]
        refuse_too_many(shape, "a histogram", "solve problems on the workspace instead")
        return self._model.joint(shape)

    def solve(self, problem: Posed) -> Solved:
        self._answers += 1
        self._count_pairs(problem.kept)
        self._model.fit()
        sample = self._corrected.get(problem.kept) or self._sample(problem)
        codes = {k: own[sample.inside] for k, own in sample.codes.items()}
        rounded = Tabulated(problem, codes, sample.histogram.shares)
        while True:
            table, shares, too_noisy = rounded, sample.histogram.shares, []
            if self._moments and problem.movable:
                moved, shares = sample.moved(self._moments, problem.movable), np.tile(shares / 2, 2)
                halves = {k: np.tile(own, 2) for k, own in codes.items()}
                table = Tabulated(problem, halves, shares, moved)
                too_noisy = table.too_noisy(moved)
            weights, reached = table.minimiser(shares)
            if (error := self._checked(problem, rounded, sample, weights)) is not None:
                break
        if error < math.inf:
            # The check is of the points at their levels, and the answer is for the moved ones.
            at_levels = rounded.mean_gradient(weights, sample.histogram.shares)
            error += float(np.linalg.norm(at_levels - table.mean_gradient(weights, shares)))
        return Solved(weights, reached, error, too_noisy, 1 - sample.share)

    def _checked(
        self, problem: Posed, table: Tabulated, sample: _Sample, weights: Floats
    ) -> float | None:
        """A bound on the error of the model's gradient, or None if the model was corrected."""
        histogram, outputs = sample.histogram, problem.objective.loss.outputs
        if not self.updates_left or outputs * math.prod(problem.shape) > MOST_ENTRIES:
            return math.inf
        with np.errstate(all="ignore"):
            slopes = problem.all_slopes(weights)
            steepest = float(np.abs(slopes).max()) or 1.0
        if not math.isfinite(steepest):
            return math.inf
        blocks, transform = _standardised(problem, histogram.shares @ table.X)
        features = table.X @ transform.T
        own = problem.slopes(table.X @ weights.T, table.y) / steepest
        centre = (own.T * histogram.shares) @ features
        query = ProductLookup(problem.kept, slopes / steepest, blocks, centre)
        if not self._disagrees(query):
            stretch = steepest * float(np.linalg.norm(np.linalg.inv(transform), 2))
            return stretch * query.longest * self._hidden(query, sample.share)
        vectors = (own[:, :, None] * features[:, None, :] - centre) / query.longest
        found = self._curator.release(query, self.plan.measuring, "correction of an answer")
        rows = sample.share * self._rows
        vectors = vectors.reshape(len(own), -1)
        histogram.update((0,), vectors, found.value / rows, found.deviation / rows)
        self._corrected[problem.kept] = sample
        return None

    def _sample(self, problem: Posed) -> _Sample:
        """The last axis is never sampled, so the target goes there."""
        order = sorted(problem.kept, key=problem.target.axes.__contains__)
        lengths = {k: self._axes[k].codes for k in order}
        # Points that are moved are split in two.
        codes, shares = self._model.points(lengths, thinning=2 if problem.movable else 1)
        inside = np.ones(len(shares), bool)
        for k in order:
            inside &= codes[k] < len(self._axes[k].levels)
        shares = self._model.raked(codes, shares)
        return _Sample(codes, shares, inside, Histogram(shares[inside] / shares[inside].sum()))

    def _count_pairs(self, kept: tuple[int, ...]) -> None:
        """New pairs share what is left with those that later problems are expected to touch. Some
        are always expected, so every pair can be counted whatever `problems` was.
        """
        uncounted, budget = self._uncounted, self._curator.filter
        new = [pair for pair in itertools.combinations(kept, 2) if pair in uncounted]
        if len(kept) == 1 and not self._model.sees(*kept):
            new = [pair for pair in uncounted if kept[0] in pair][:1]
        if not new:
            return
        later = PAIRS_OF_A_PROBLEM * max(self.plan.problems - self._answers, self._answers / 2)
        now = sum(map(uncounted.__getitem__, new))
        others = sum(uncounted.values()) - now
        expected = others * min(1.0, later / max(1, len(uncounted) - len(new)))
        free = budget.left - self._share_of_checks()
        for pair in new:
            query = MarginalCounts(pair, math.prod(self._axes[k].codes for k in pair))
            noise = budget.noise(free * uncounted[pair] / (now + expected))
            found = self._curator.release(query, noise, "counts of a pair of columns")
            self._model.observe(*pair, found.value / self._rows, found.deviation / self._rows)
            del uncounted[pair]

    def _share_of_checks(self) -> float:
        """What the checks may yet spend. A run that is open has paid for its comparisons."""
        unpaid = self.updates_left - self._checks.running * self.plan.share_of_comparisons
        return CHECKING_SHARE * unpaid / self.plan.updates


def _standardised(problem: Posed, means: Floats) -> tuple[tuple[Block, ...], Floats]:
    """The features, centred if there is an intercept and scaled to a greatest size of one, and the
    matrix that does this to a row.
    """
    shifts = means * problem.intercept
    shifts[-1] *= not problem.intercept
    ends = np.cumsum([block.table.shape[-1] for block in problem.blocks])
    blocks, scales = [], []
    for (axes, table), shift in zip(problem.blocks, np.split(shifts, ends[:-1]), strict=True):
        scale = float(np.abs(table - shift).max(initial=0.0)) or 1.0
        blocks.append(Block(axes, (table - shift) / scale))
        scales += [scale] * len(shift)
    transform = np.eye(len(means))
    transform[:, -1] -= shifts
    return tuple(blocks), transform / np.array(scales)[:, None]
