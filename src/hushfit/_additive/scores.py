"""Score tests: how much each curve or pair would add to a model, from one noisy gradient."""

import math
from typing import NamedTuple

import numpy as np

from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._budgeting.histograms import edges_round, power_mean_of, with_falling_tail
from hushfit._core.queries import ClippedGradient, Point, Preconditioner, Sizes
from hushfit._core.queries.interactions import ProductGradient
from hushfit._utils.arrays import Floats


class Scores(NamedTuple):
    """Correlations with the residuals, one row for each margin, and the variance of their error."""

    correlations: Floats
    error: float


class ScoreTest:
    """At one point. `size` is the root mean square of a margin's residuals."""

    def __init__(self, allocator: BudgetAllocator, point: Point, steps: Floats, size: float):
        """`size` is a first guess."""
        self._allocator, self._point, self._steps = allocator, point, steps
        self._margins, self.size = len(point.weights), size

    @property
    def _length(self) -> float:
        return self.size * math.sqrt(self._margins)

    def measure_residuals(self) -> None:
        edges = edges_round(self._length, 5, 2)
        query = Sizes(self._point, Preconditioner.identity(self._steps), edges)
        counts, noise_std = self._allocator.ask(query, TUNING.residuals, 1, "residual histogram")
        if found := power_mean_of(with_falling_tail(counts, noise_std), edges, 2.0):
            self.size = found / math.sqrt(self._margins)

    def of_features(self, directions: Floats) -> Scores:
        """Each row of `directions` combines the encoded features into one of variance one."""
        clip = TUNING.score_clip * self._length * math.sqrt(len(directions))
        metric = Preconditioner(directions, self._steps)
        query = ClippedGradient(self._point, metric, clip, 8 * self._length)
        share = self._allocator.share(TUNING.curve_scores, len(directions))
        return self._scores(*self._allocator.mean(query, share, "scores of curves"))

    def of_products(self, directions: Floats) -> Scores:
        """A matrix for each margin, with the product of each two directions above its diagonal."""
        size = len(directions)
        clip = TUNING.score_clip * self._length * size
        query = ProductGradient(self._point, Preconditioner(directions, self._steps), clip)
        entries, noise_std = self._allocator.mean(
            query, TUNING.pair_scores_share, "scores of interactions"
        )
        matrices = np.zeros((self._margins, size, size))
        matrices[:, *np.triu_indices(size, 1)] = entries
        return self._scores(matrices, noise_std)

    def _scores(self, gradient: Floats, noise_std: float) -> Scores:
        error = (noise_std / self.size) ** 2 + 1 / self._allocator.rows
        return Scores(-gradient / self.size, error)
