"""The last Newton step and its covariance, from released gradients, Hessian and score variance."""

import dataclasses
import math
from typing import NamedTuple

import numpy as np

from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries.scores import Hessian
from hushfit._inference.settings import TUNING
from hushfit._model.model import Uncertainty
from hushfit._utils.arrays import Flags, Floats
from hushfit.solvers._whitening import denoised_spectrum

_LEAST_CURVATURE = 0.02  # of a whitened direction; one with less was stretched as far as allowed
_PLAUSIBLE = 5.0  # a standardised coefficient is seldom larger


def spectrum(hessian: Noisy) -> tuple[Floats, Floats]:
    return denoised_spectrum(hessian.value, hessian.deviation * Hessian.OFF_DIAGONAL_NOISE, 2.0)


@dataclasses.dataclass(frozen=True)
class Estimate:
    """Parameters and their covariance.

    Each matrix F stands for F'F, which keeps its precision in a contrast of correlated parameters.
    """

    parameters: Floats
    sampling: Floats  # the covariance from drawing the rows
    privacy: Floats  # from the noise, and from not having reached the solution exactly
    bias: Floats  # a noisy estimate of what clipping did to each parameter
    bias_noise: Floats  # the covariance of that estimate
    unresolved: Floats  # the directions that the Hessian does not show
    tolerated: Floats  # an undetermined contrast has a larger variance in `unresolved` than in this
    unbounded: Flags  # parameters whose interval reaches infinity

    def determined(self, contrasts: Floats) -> Flags:
        """Whether the rows determine each combination of the parameters in a row of `contrasts`."""
        unresolved, tolerated = (
            np.sum((contrasts @ factor.T) ** 2, axis=1)
            for factor in (self.unresolved, self.tolerated)
        )
        return np.asarray((unresolved <= tolerated) & ~contrasts[:, self.unbounded].any(axis=1))

    def uncertainty(self, contrasts: Floats) -> Uncertainty:
        """The full covariance of those combinations, as errors and correlations."""
        units = np.abs(contrasts).max(axis=1)
        contrasts = contrasts / np.where(units > 0, units, 1)[:, np.newaxis]
        sampling, privacy = contrasts @ self.sampling.T, contrasts @ self.privacy.T
        bias, doubt = contrasts @ self.bias, np.linalg.norm(contrasts @ self.bias_noise.T, axis=1)
        # The threshold is soft, so that a rare false alarm widens an interval only a little.
        excess = np.maximum(bias**2 - (TUNING.bias_significance * doubt) ** 2, 0)
        privacy = np.column_stack([privacy, np.copysign(np.sqrt(excess), bias)])
        covariance = sampling @ sampling.T + privacy @ privacy.T
        sizes = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        errors = units * sizes
        known = self.determined(contrasts) & np.isfinite(errors)
        shares = np.clip(np.sum(privacy**2, axis=1) / sizes**2, 0, 1).round(4)
        correlations = np.clip(covariance / np.outer(sizes, sizes), -1, 1).round(12)
        return Uncertainty(
            errors=tuple(e if ok else None for e, ok in zip(errors.tolist(), known, strict=True)),
            noise_shares=tuple(shares.tolist()),
            correlations=tuple(map(tuple, correlations.tolist())),
        )


class Skewness(NamedTuple):
    """For each parameter, the derivative in it of the logarithm of its curvature, with the others
    following. That is 1 for a level in a Poisson regression.
    """

    rates: Floats
    known: Flags  # the rates that are more than noise


def _excess(residuals: Floats, noise: float) -> Floats:
    """A factor of the variance of the rows' mean, beyond what this noise in each entry explains."""
    count, size = residuals.shape
    _, lengths, directions = np.linalg.svd(residuals - residuals.mean(axis=0), full_matrices=False)
    # The largest singular value of noise alone (Davidson and Szarek 2001).
    chance = noise * (math.sqrt(size) + math.sqrt(count - 1))
    excess = np.maximum(lengths**2 - chance**2, 0) / (count * (count - 1))
    return np.asarray(np.sqrt(excess)[:, np.newaxis] * directions)


class LastStep:
    """From the mean of `gradients`, taken at `positions`, to the solution.

    Both are in coordinates v, for which the parameters are `parameters` + v `matrix`. `hessian` is
    the derivative of the mean score at v = 0, and by the model that score's variance is
    `dispersion` times as much.
    """

    def __init__(
        self,
        parameters: Floats,
        matrix: Floats,
        positions: Floats,
        gradients: Noisy,
        hessian: Noisy,
        dispersion: float,
    ) -> None:
        self._matrix, self._doubt = matrix, hessian.deviation
        self.noise = gradients.deviation / math.sqrt(len(positions))
        values, vectors = spectrum(hessian)
        least = max(TUNING.significance * hessian.deviation, _LEAST_CURVATURE)
        self._unresolved = vectors[:, values < least].T @ matrix
        values = np.maximum(values, least)
        inverse = (vectors / values) @ vectors.T
        self._influence = inverse @ matrix  # of the mean score on the parameters
        self._step = gradients.value.mean(axis=0) @ inverse
        self._change = (positions.mean(axis=0) - self._step) @ matrix
        self.solution = parameters + self._change
        # A curvature that barely shows may be far lower, and the step far longer.
        lowest = np.maximum(values - 2 * hessian.deviation, least / 4)
        self._shortfall = (
            gradients.value.mean(axis=0) @ vectors * (values / lowest - 1)
        ) @ vectors.T
        explained = positions @ (vectors * values) @ vectors.T
        self._unexplained = _excess(gradients.value - explained, gradients.deviation)
        self._by_noise = self.noise * np.linalg.norm(self._influence, axis=0)
        by_model = dispersion * np.sum(self._influence * matrix, axis=0)
        self.rough_errors = np.sqrt(self._by_noise**2 + by_model)

    def profiles(self) -> Floats:
        """For each parameter, the direction in which it moves while the others stay at their best,
        scaled to a curvature of one.
        """
        directions = self._influence.T @ self._matrix
        return np.asarray(directions / np.sqrt(np.diag(directions))[:, np.newaxis])

    def _tail_scores(self, biases: Floats, errors: Floats) -> Floats:
        """A factor of the mean scores that would bias the parameters by this much each."""
        # A tail that outweighs the other rows takes the coefficient over, and then fits.
        most = np.hypot(TUNING.tail_of_size * self.solution, TUNING.tail_of_error * errors)
        variances = np.sum(self._influence * self._matrix, axis=0)
        biases = np.minimum(biases, most)
        # The units of a tail have other features too.
        spread = TUNING.tail_spread * math.sqrt(np.sum(biases**2 / variances))
        return np.vstack([(self._matrix * biases / variances).T, spread * np.eye(len(biases))])

    def estimate(
        self, meat: Noisy, near: Noisy, biases: Floats, skewness: Skewness | None
    ) -> Estimate:
        """`meat` is the variance of the mean score, and `near` the part of the mean score that is
        from units beyond half the clip, clipped to that. Each of those is taken to have lost as
        much as a whole clip. `biases` are those that the tail of each parameter may give it.
        """
        # Each noisy ingredient is taken half a deviation on the safe side.
        influence = (1 + self._doubt / 2) * self._influence
        variances, directions = np.linalg.eigh(meat.value)
        sampling = (directions * np.sqrt(np.maximum(variances, 0) + meat.deviation / 2)).T
        # The Hessian's noise leaves a part of the step undone. And if the Hessian does not explain
        # how the gradients differ, the step may be wrong by as much.
        undone = self._doubt * float(np.linalg.norm(self._step)) / math.sqrt(2)
        doubts = np.vstack([self._unexplained, self._shortfall]) @ influence
        errors = np.linalg.norm(sampling @ influence, axis=0)
        tails = self._tail_scores(biases, errors)
        privacy = [math.hypot(self.noise, undone) * influence, doubts, tails @ influence]

        # Noise is normal in a count of events, and a parameter is like that count's logarithm. Its
        # interval is skewed, and reaches infinity once that of the count includes zero.
        rates, known = skewness or (np.zeros(len(biases)), False)
        count, steepness = 1 + rates * self._change, np.abs(rates)
        doubt = np.hypot(self._by_noise, np.linalg.norm(doubts, axis=0))
        unbounded = count < 2 * steepness * doubt
        # The events must stand clear of the noise, before the last step and after it. Otherwise
        # a level with none would get an interval in just those runs in which the noise adds many.
        unbounded |= known & (
            np.minimum(count, 1) < TUNING.significance * steepness * self._by_noise
        )
        unbounded |= steepness * self.rough_errors > TUNING.separated
        # Steps that swing far more than noise explains have not found the solution.
        swings = np.linalg.norm(self._unexplained @ influence, axis=0)
        unbounded |= swings > TUNING.unsettled * np.hypot(self._by_noise, errors)
        second_order = rates * (self._change**2 + TUNING.skew_widening * self._by_noise**2)

        # Noise alone tilts each eigenvector by about its deviation.
        tolerance = min(TUNING.unresolved_share, (6 * self._doubt) ** 2 + 1e-4)
        return Estimate(
            parameters=_shortened(
                self.solution, self.noise * self._unresolved, skewness is not None
            ),
            sampling=sampling @ influence,
            privacy=np.vstack([*privacy, np.diag(second_order * ~unbounded)]),
            unresolved=self._unresolved,
            tolerated=math.sqrt(tolerance) * self._matrix,
            bias=2 * near.value @ influence,
            bias_noise=2 * near.deviation * influence,
            unbounded=unbounded,
        )


def _shortened(parameters: Floats, directions: Floats, may_separate: bool) -> Floats:
    """Drop what lies along directions whose noise is beyond any plausible coefficient. It cancels
    in these rows' margins, but would spoil predictions for others. Under separation, large
    coefficients are the right ones.
    """
    if not len(directions):
        return parameters
    _, lengths, axes = np.linalg.svd(directions, full_matrices=False)
    axes = axes[lengths > (_PLAUSIBLE if may_separate else 0.2 * _PLAUSIBLE)]
    return np.asarray(parameters - axes @ parameters @ axes)
