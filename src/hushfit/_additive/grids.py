"""Fit interactions to the residuals of the main effects, one at a time, each on its own grid.

A row is near four points of a grid at most, so the sums at all its points have the noise of one
count. A Newton step from them is shrunk by a roughness prior, whose size and decay they also show.
"""

import itertools
import math
from collections.abc import Iterator, Sequence

import numpy as np

from hushfit._additive.evidence import Evidence
from hushfit._additive.noise import Residuals
from hushfit._additive.product_basis import ProductBasis
from hushfit._additive.scores import ScoreTest
from hushfit._additive.selection import Pair
from hushfit._additive.tuning import TUNING
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries.grids import INTERCEPT, Axes
from hushfit._utils.arrays import Floats
from hushfit.losses._facts import Link


class Grid:
    """One pair. `noise_std` is that expected in a mean of residuals at one of its points.

    `effects` has a table for each margin, and `shares` are those of the rows at each point.
    """

    def __init__(self, pair: Pair, noise_std: float, test: ScoreTest) -> None:
        margins = len(test.point.weights)
        sizes = max(_grid_sizes(pair, margins), key=lambda s: _gain(pair, s, noise_std, test))
        # Columns with few values may lose much by a coarser grid, which would save little.
        whole = pair.first.sizes[1], pair.second.sizes[1]
        if math.prod(whole) <= min(2 * math.prod(sizes), TUNING.most_points / math.sqrt(margins)):
            sizes = whole
        first, second = pair.first.on_grid(sizes[0]), pair.second.on_grid(sizes[1])
        self.axes, self._basis = (first.axis, second.axis), ProductBasis(first, second)
        self.shares = self._basis.shares
        self.signal = float(pair.signals[: sizes[0], : sizes[1]].sum())
        self.gain = 1.0  # alike for all until a step shows it, since scores can be far off
        self.effects = np.zeros((margins, *self.shares.shape))
        self._precision, self._sums, self._curvatures = 0.0, 0 * self.effects, 0 * self.effects

    def step(self, residuals: Noisy, curvatures: Noisy, at: Residuals, link: Link) -> None:
        """Move `effects` to their posterior mean, given these sums at them and all earlier ones."""
        self._precision += residuals.deviation**-2
        weight = residuals.deviation**-2 / self._precision
        noise_std = self._precision**-0.5
        self._curvatures += weight * (curvatures.value - self._curvatures)
        doubt = curvatures.deviation * math.sqrt(weight)
        masses = np.array([self._denoised(own, doubt) for own in self._curvatures])
        # The classes of a softmax step at once, and each one's step also moves the others.
        damping = TUNING.softmax_damping if len(masses) > 1 else 1.0
        # The sums that the term would have at zero, were the loss quadratic.
        at_zero = residuals.value + damping * masses * self._basis.smoothed(self.effects)
        self._sums += weight * (at_zero - self._sums)
        variances = at.variance / at.curvature * masses + noise_std**2
        sums = self._sums
        if link in (Link.IDENTITY, Link.LOG):
            # Clipped residuals have a biased mean, which would pass for a signal.
            sums = sums - masses * sums.sum() / masses.sum()
        move = self._posterior_mean(sums, damping * masses, variances) - self.effects
        if link is Link.IDENTITY:
            move -= np.average(move, weights=masses)  # the mean prediction is kept
        else:
            move = np.clip(move, -TUNING.longest_step, TUNING.longest_step)
            # After a long step, the sums so far err by the loss's third derivative.
            self._precision = 1 / (1 / self._precision + np.mean((masses * move**2 / 2) ** 2))
        self.effects += move
        squares = self.effects * self._basis.smoothed(self.effects)
        self.gain = damping * max(float(np.average(squares, weights=masses)), 0.0)

    def _posterior_mean(self, sums: Floats, slopes: Floats, variances: Floats) -> Floats:
        """The `sums` are `slopes` times the smoothed effects, plus errors of these `variances`."""
        basis, precisions = self._basis, slopes**2 / variances
        scores = basis.projected(slopes * sums / variances)
        information = basis.information(precisions)
        estimates, errors = (
            own.reshape(len(own), -1) for own in (scores / information, 1 / information)
        )
        prior = self.signal, TUNING.grid_doubt
        evidence = Evidence(estimates, errors, basis.variances.ravel(), prior, TUNING.grid_decays)
        signals = evidence.signals().reshape(basis.variances.shape)
        return basis.values(basis.ridge_solution(precisions, scores, signals))

    def _denoised(self, curvatures: Floats, noise_std: float) -> Floats:
        """Shrunk toward what independent columns would give. Too small a one makes a step long."""
        even = self.shares * max(curvatures.sum(), noise_std) + 1e-9 * noise_std
        kept = max(1 - noise_std**2 / np.mean((curvatures - even) ** 2), 0.0)
        least = np.minimum(even, noise_std)
        return np.asarray(np.maximum(even + kept * (curvatures - even), least))


def _grid_sizes(pair: Pair, margins: int) -> Iterator[tuple[int, int]]:
    """From the coarsest to the finest that is quick to solve."""
    for points in np.geomspace(9, TUNING.most_points / math.sqrt(margins), 12).tolist():
        first, second = (
            min(max(round(max(math.sqrt(points), points / other)), fewest), most)
            for (fewest, most), (_, other) in itertools.permutations(s.sizes for s in pair[:2])
        )
        yield first, second


def _gain(pair: Pair, sizes: tuple[int, int], noise_std: float, test: ScoreTest) -> float:
    """A finer grid holds more components, but each gets the noise of all its points."""
    signals = pair.signals[: sizes[0] - 1, : sizes[1] - 1]
    error = test.residuals.error(test.allocator.rows, noise_std * math.sqrt(math.prod(sizes)))
    return float((signals**2 / (signals + error)).sum())


def backfit(grids: list[Grid], test: ScoreTest, least_gain: float) -> list[Grid]:
    """In rounds that spend all the budget that is left, with more of it for stronger pairs.

    A pair is dropped after a round in which it shows no more than the `least_gain`.
    """
    link = test.point.loss._facts.link
    for rounds_left in range(TUNING.grid_rounds, 0, -1):
        needs = np.array([math.sqrt(grid.gain * grid.effects.size) + 1e-300 for grid in grids])
        needs *= (rounds_left == TUNING.grid_rounds) | (needs >= TUNING.revisited * needs.max())
        shares = test.allocator.left / rounds_left * needs / needs.sum()
        for grid, share in zip(grids, shares, strict=True):
            if share:
                grid.step(*test.term_sums(_tables(grids), grid.axes, share), test.residuals, link)
        if not (grids := [grid for grid in grids if grid.gain > least_gain]):
            break
    if link is Link.SOFTMAX:
        for grid in grids:
            # What all classes have in common changes no prediction, and holds only noise.
            grid.effects -= grid.effects.mean(axis=0)
    return grids


def log_intercept_shift(grids: Sequence[Grid], test: ScoreTest) -> float:
    """Clipping skewed residuals has lowered the mean prediction. Two Newton steps restore it."""
    shift = 0.0
    for share in [test.allocator.left / 2] * 2:
        effects = _tables(grids) | {INTERCEPT: np.full((1, 1, 1), shift)}
        shift += test.log_intercept_step(effects, share)
    return shift


def _tables(grids: Sequence[Grid]) -> dict[Axes, Floats]:
    return {grid.axes: grid.effects.copy() for grid in grids}
