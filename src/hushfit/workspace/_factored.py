"""Count each pair of columns when a problem first touches it, and solve on a mixture model.

Claim: the answers are private together, however each problem was chosen. The table is reached only
by `Curator.release` under one privacy filter, which holds when each release, and its size, is
chosen after all earlier ones (`_core/filters.py`). The releases are those of schema learning, the
counts of a pair, runs of comparisons, and one noisy sum after each run. Which of them is made, and
with what share, follows from the problems and earlier releases alone. The model and the answers
are post-processing. Guarded by tests/workspace/test_privacy.py.

The shares set aside here bear on accuracy only: the filter refuses a release that it cannot pay.
"""

import functools
import itertools
import math

import numpy as np

from hushfit._core.queries.domain import MarginalCounts, ProductLookup
from hushfit._utils.arrays import Array, Floats
from hushfit.workspace._domain import Block, refuse_too_many
from hushfit.workspace._histogram import Histogram
from hushfit.workspace._method import MOST_ENTRIES, Method, Solved
from hushfit.workspace._mixture import Mixture
from hushfit.workspace._plan import CHECKING_SHARE, PAIRS_OF_A_PROBLEM
from hushfit.workspace._problem import Posed, Tabulated

MOST_LEVELS = 2048  # of all columns together; the model holds a table of their square

_Sample = tuple[dict[int, Array], Histogram, float]


class Factored(Method):
    @functools.cached_property
    def _model(self) -> Mixture:
        return Mixture([axis.codes for axis in self._axes])

    @functools.cached_property
    def _uncounted(self) -> dict[tuple[int, int], float]:
        """Each pair, with its claim on the budget: a larger table has more cells to blur."""
        codes = {k: axis.codes for k, axis in enumerate(self._axes) if axis.levels}
        pairs = itertools.combinations(codes, 2)
        return {(j, k): math.sqrt(codes[j] * codes[k]) for j, k in pairs}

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
        table = Tabulated(problem, sample[0], sample[1].shares)
        return self._checked(problem, table, sample)._replace(too_coarse=table.too_coarse())

    def _checked(self, problem: Posed, table: Tabulated, sample: _Sample) -> Solved:
        _, histogram, share = sample
        outputs = problem.objective.loss.outputs
        while True:
            weights, reached = table.minimiser(histogram.shares)
            if not self.updates_left or outputs * math.prod(problem.shape) > MOST_ENTRIES:
                return Solved(weights, reached)
            with np.errstate(all="ignore"):
                slopes = problem.all_slopes(weights)
                steepest = float(np.abs(slopes).max()) or 1.0
            if not math.isfinite(steepest):
                return Solved(weights, reached)
            blocks, transform = _standardised(problem, histogram.shares @ table.X)
            features = table.X @ transform.T
            own = problem.slopes(table.X @ weights.T, table.y) / steepest
            centre = (own.T * histogram.shares) @ features
            query = ProductLookup(problem.kept, slopes / steepest, blocks, centre)
            if not self._disagrees(query):
                stretch = steepest * float(np.linalg.norm(np.linalg.inv(transform), 2))
                error = stretch * query.longest * self._hidden(query, share)
                return Solved(weights, reached, error)
            vectors = (own[:, :, None] * features[:, None, :] - centre) / query.longest
            found = self._curator.release(query, self.plan.measuring, "correction of an answer")
            rows = share * self._rows
            vectors = vectors.reshape(len(own), -1)
            histogram.update((0,), vectors, found.value / rows, found.deviation / rows)
            self._corrected[problem.kept] = sample

    def _sample(self, problem: Posed) -> _Sample:
        """The last axis is never sampled, so the target goes there."""
        order = sorted(problem.kept, key=problem.target.axes.__contains__)
        codes, shares = self._model.points({k: self._axes[k].codes for k in order})
        inside = np.all([codes[k] < len(self._axes[k].levels) for k in order], axis=0)
        shares = self._model.raked(codes, shares)[inside]
        codes = {k: own[inside] for k, own in codes.items()}
        return codes, Histogram(shares / shares.sum()), min(1.0, float(shares.sum()))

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
