"""Fit interactions to the residuals of the main effects, one at a time, each on its own grid.

A row is near four points of a grid at most, so the sums at all its points have the noise of one
count. A Newton step from them is shrunk by a roughness prior, whose size and decay they also show.
"""

import dataclasses
import math
from collections.abc import Iterator, Sequence

import numpy as np

from hushfit._additive.evidence import Evidence
from hushfit._additive.noise import Residuals
from hushfit._additive.roughness import Components, Process
from hushfit._additive.scores import ScoreTest
from hushfit._additive.selection import Pair
from hushfit._additive.tuning import TUNING
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import Point
from hushfit._utils.arrays import Array, Floats
from hushfit.losses._facts import Link


class Grid:
    """One pair. `noise_std` is that expected in a mean of residuals at one of its points."""

    def __init__(self, pair: Pair, noise_std: float, test: ScoreTest) -> None:
        margins = len(test.point.weights)
        sizes = max(_grid_sizes(pair, margins), key=lambda s: _gain(pair, s, noise_std, test))
        # Columns with few values may lose much by a coarser grid, which would save little.
        whole = pair.first.sizes[1], pair.second.sizes[1]
        if math.prod(whole) <= min(2 * math.prod(sizes), TUNING.most_points / math.sqrt(margins)):
            sizes = whole
        first, second = pair.first.on_grid(sizes[0]), pair.second.on_grid(sizes[1])
        self.components = _with_constant(first).times(_with_constant(second))
        self.signal = float(pair.signals[: sizes[0], : sizes[1]].sum())
        self.gain = 1.0  # alike for all until a step shows it, since scores can be far off
        self.effects = np.zeros((margins, len(self.components.shares)))
        # The true Hessian is at most the diagonal of its row sums. With half of that in the
        # model, no step can overshoot by more than its own length, however the rows lie.
        overlaps = np.kron(_overlaps(first), _overlaps(second))
        self._overlaps = (overlaps + np.eye(len(overlaps))) / 2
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
        roots = np.sqrt(damping * masses)
        hessians = self._overlaps * roots[:, np.newaxis] * roots[..., np.newaxis]
        # The sums that the term would have at zero, were the loss quadratic.
        at_zero = residuals.value + _products(hessians, self.effects)
        self._sums += weight * (at_zero - self._sums)
        found = self._posterior_mean(hessians, at.variance / at.curvature / damping, noise_std)
        move = found - self.effects
        if link is Link.IDENTITY:
            # Clipped residuals have a biased mean, so the mean prediction is kept.
            move -= np.average(move, weights=masses)
        else:
            move = np.clip(move, -TUNING.longest_step, TUNING.longest_step)
            # After a long step, the sums so far err by the loss's third derivative.
            self._precision = 1 / (1 / self._precision + np.mean((masses * move**2 / 2) ** 2))
        self.effects += move
        self.gain = float(np.vdot(self.effects, _products(hessians, self.effects)) / masses.sum())

    def _posterior_mean(self, hessians: Floats, dispersion: float, noise_std: float) -> Floats:
        """The sums are the Hessian times the effects, plus sampling error and noise."""
        values = self.components.values
        responses = values @ hessians
        weighted = responses / (dispersion * hessians.sum(axis=1, keepdims=True) + noise_std**2)
        errors = 1 / (weighted * responses).sum(axis=2)
        estimates = _products(weighted, self._sums) * errors
        variances, prior = self.components.variances, (self.signal, TUNING.grid_doubt)
        signals = Evidence(estimates, errors, variances, prior, TUNING.grid_decays).signals()
        roots = responses * np.sqrt(signals)[:, np.newaxis]
        covariances = roots.transpose(0, 2, 1) @ roots + dispersion * hessians
        covariances += noise_std**2 * np.eye(values.shape[1])
        solved = np.linalg.solve(covariances, self._sums[..., np.newaxis])[..., 0]
        return np.asarray(_products(responses, solved) * signals @ values)

    def _denoised(self, curvatures: Floats, noise_std: float) -> Floats:
        """Shrunk toward what independent columns would give. Too small a one makes a step long."""
        even = self.components.shares * max(curvatures.sum(), noise_std) + 1e-9 * noise_std
        kept = max(1 - noise_std**2 / np.mean((curvatures - even) ** 2), 0.0)
        least = np.minimum(even, noise_std)
        return np.asarray(np.maximum(even + kept * (curvatures - even), least))


def _grid_sizes(pair: Pair, margins: int) -> Iterator[tuple[int, int]]:
    """From the coarsest to the finest that is quick to solve."""
    for points in np.geomspace(9, TUNING.most_points / math.sqrt(margins), 12):
        first, second = (
            int(np.clip(round(max(math.sqrt(points), points / other.sizes[1])), *side.sizes))
            for side, other in (pair[:2], pair[1::-1])
        )
        yield first, second


def _gain(pair: Pair, sizes: tuple[int, int], noise_std: float, test: ScoreTest) -> float:
    """A finer grid holds more components, but each gets the noise of all its points."""
    signals = pair.signals[: sizes[0] - 1, : sizes[1] - 1]
    error = test.residuals.error(test.allocator.rows, noise_std * math.sqrt(math.prod(sizes)))
    return float((signals**2 / (signals + error)).sum())


def _products(matrices: Array, vectors: Array) -> Floats:
    return np.asarray((matrices @ vectors[..., np.newaxis])[..., 0])


def _with_constant(process: Process) -> Components:
    """Its products with the other side let that side's main effect adjust."""
    axes, values, variances, shares = process.components()
    values = np.vstack([np.ones(len(shares)), values])
    return Components(axes, values, np.append(TUNING.grid_constant, variances), shares)


def _overlaps(process: Process) -> Floats:
    roots = np.sqrt(process.gram.sum(axis=1) + 1e-12)
    return np.asarray(process.gram / np.outer(roots, roots))


def backfit(grids: Sequence[Grid], places: Sequence[slice], test: ScoreTest) -> None:
    """In rounds that spend all the budget that is left, with more of it for stronger pairs."""
    loss, weights = test.point.loss, test.point.weights.copy()
    for rounds_left in range(TUNING.grid_rounds, 0, -1):
        needs = np.array([math.sqrt(grid.gain * grid.effects.size) + 1e-300 for grid in grids])
        needs *= (rounds_left == TUNING.grid_rounds) | (needs >= TUNING.revisited * needs.max())
        shares = test.allocator.left / rounds_left * needs / needs.sum()
        for grid, place, share in zip(grids, places, shares, strict=True):
            if share:
                here = dataclasses.replace(test, point=Point(loss, weights.copy()))
                grid.step(*here.term_sums(place, share), test.residuals, loss._facts.link)
                weights[:, place] = grid.effects
    if loss._facts.link is Link.SOFTMAX:
        for grid in grids:
            # What all classes have in common changes no prediction, and holds only noise.
            grid.effects -= grid.effects.mean(axis=0)
