"""Score tests: how much each curve or pair would add to a model, from one noisy gradient."""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import Literal, NamedTuple, Self

import numpy as np

from hushfit._additive.noise import Residuals
from hushfit._additive.tuning import TUNING
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._budgeting.histograms import edges_round, power_mean_of, with_falling_tail
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import (
    ClippedGradient,
    MeanCurvature,
    Point,
    Preconditioner,
    Sizes,
    WorkingWeights,
)
from hushfit._core.queries.grids import INTERCEPT, Axes, GridSums
from hushfit._core.queries.interactions import ProductGradient
from hushfit._optim.problem import Design
from hushfit._utils.arrays import Floats

_NORMAL_RATIO = 1.48  # of the power means of order 2 and 1/2, for the size of a normal number


def indicator_sums(
    allocator: BudgetAllocator,
    steps: Floats,
    places: Sequence[slice],
    point: Point | None = None,
    clip: float = 1.0,
) -> ClippedGradient:
    """The count, or the gradient at `point`, of each indicator. A row sets one in each place."""
    chosen = np.zeros(len(steps))
    chosen[np.r_[*places]] = 1.0
    metric = Preconditioner(chosen, steps, 1 if allocator.is_pure else 2)
    return ClippedGradient(point, metric, clip * len(places) ** (1 / metric.order), clip)


class Scores(NamedTuple):
    """A Newton step for each feature alone, in one row for each margin, and its error variance."""

    steps: Floats
    error: float


@dataclasses.dataclass(frozen=True)
class ScoreTest:
    """At one point. `steps` are the layout's."""

    allocator: BudgetAllocator
    point: Point
    steps: Floats
    residuals: Residuals

    def measured(self) -> Self:
        """With the residuals of this point, for which those given were a guess."""
        allocator, guess, margins = self.allocator, self.residuals, len(self.point.weights)
        metric = Preconditioner.identity(self.steps)
        if self.point.loss._facts.target.is_number:
            edges = edges_round(guess.length, 5, 4)
            query = Sizes(self.point, metric, edges)
            noisy = allocator.ask(query, TUNING.residuals, 1, "residual histogram")
            bulk, spread = (
                power_mean_of(with_falling_tail(*noisy), edges, power) or guess.length
                for power in (0.5, 2.0)
            )
            # Noise hides the far part of a heavy tail, so it is judged by the near part.
            widened = min(spread**2 / bulk / _NORMAL_RATIO, guess.length)
            found = Residuals.of_numbers(max(spread, widened))
        else:
            response = WorkingWeights(self.point, 0.1, even_handed=margins == 1)
            mean = MeanCurvature(response, metric, 0.25 * margins**0.5)
            share = allocator.share(TUNING.residuals, 1)
            values, noise_std = allocator.mean(mean, share, "mean curvature")
            found = Residuals.of_classes(max(values.mean(), noise_std, 1e-6), margins)
        return dataclasses.replace(self, residuals=found)

    def of_features(self, directions: Floats) -> Scores:
        """Each row of `directions` combines the encoded features into one of variance one."""
        clip = TUNING.score_clip * self.residuals.length * math.sqrt(len(directions))
        metric = Preconditioner(directions, self.steps)
        query = ClippedGradient(self.point, metric, clip, 8 * self.residuals.length)
        share = self.allocator.share(TUNING.curve_scores, len(directions))
        return self._scores(*self.allocator.mean(query, share, "scores of curves"))

    def linear_signal(self, design: Design, shares: Floats) -> float:
        """An estimate at the constant model, as if the plain features were uncorrelated.

        `shares` are those of the rows that each indicator marks, and one for other features.
        """
        clip = TUNING.score_clip * self.residuals.length * design.typical_norm
        query = ClippedGradient(self.point, Preconditioner.identity(self.steps), clip, clip)
        found = self.allocator.mean(query, TUNING.probe_share, "scores of lines")
        steps, error = self._scores(*found)
        steps = steps - np.outer(steps[:, design.intercept], shares * (shares < 1))
        # Over its true share, a rare level would add more noise than signal.
        factors = design.penalised * (shares > 0.05) / np.maximum(shares, 0.25)
        return float((np.mean(steps**2, axis=0) - error) @ factors)

    def of_products(self, directions: Floats, may_sample: bool) -> Scores:
        """A matrix for each margin, with the product of each two directions above its diagonal.

        They have too much noise for an even sample, but small residuals may be sampled.
        """
        size = len(directions)
        clip = TUNING.score_clip * self.residuals.length * size
        query = ProductGradient(
            self.point,
            Preconditioner(directions, self.steps),
            clip,
            may_sample * self.residuals.length,
        )
        entries, noise_std = self.allocator.mean(
            query, TUNING.pair_scores_share, "scores of interactions"
        )
        matrices = np.zeros((len(entries), size, size))
        matrices[:, *np.triu_indices(size, 1)] = entries
        return self._scores(matrices, noise_std)

    @property
    def term_clip(self) -> float:
        """Wide, since the effects of an interaction are not debiased. A class is not clipped."""
        if self.point.loss._facts.target.is_number:
            return TUNING.grid_clip * self.residuals.length
        return math.sqrt(min(len(self.point.weights), 2))

    def term_sums(
        self, effects: Mapping[Axes, Floats], axes: Axes, share: float
    ) -> tuple[Noisy, Noisy]:
        """At each point of one grid, the summed residuals and the summed curvatures."""
        margins = len(self.point.weights)
        # A class's residual and 2.5 times its curvature are together within the clip.
        scale = self.residuals.length if self.point.loss._facts.target.is_number else 2.5
        clip = self.term_clip * 2 ** (1 / self._order - 1 / 2)
        query = GridSums(self.point, effects, axes, scale, clip, self._order)
        sums, noise_std = self.allocator.release(query, share, "effects of an interaction")
        return Noisy(-sums[:margins], noise_std), Noisy(sums[margins:] / scale, noise_std / scale)

    def log_intercept_step(self, effects: Mapping[Axes, Floats], share: float) -> float:
        """For a log link. The clip balances its bias against the noise (Catoni 2012)."""
        query = GridSums(self.point, effects, INTERCEPT, 0.0, 1.0, self._order)
        noise_std = self.allocator.mean_noise_std(query, share)
        clip = self.residuals.length * max(0.5 / math.sqrt(noise_std), TUNING.grid_clip)
        query = dataclasses.replace(query, clip=clip)
        slope = self.allocator.mean(query, share, "bias correction").value[0, 0, 0]
        return math.log1p(max(-slope / self.residuals.curvature, -0.5))

    @property
    def _order(self) -> Literal[1, 2]:
        return 1 if self.allocator.is_pure else 2

    def summed_residuals(self, places: Sequence[slice]) -> Noisy:
        """For these runs of indicators, with all the budget that is left."""
        clip = TUNING.score_clip * self.residuals.length
        query = indicator_sums(self.allocator, self.steps, places, self.point, clip)
        return self.allocator.release(query, self.allocator.left, "effects of unnamed levels")

    def _scores(self, gradient: Floats, noise_std: float) -> Scores:
        error = self.residuals.error(self.allocator.rows, noise_std)
        return Scores(-gradient / self.residuals.curvature, error)
