"""The quadratic model of loss, penalty and prior, whose minimiser is the next estimate."""

import numpy as np

from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.solvers._newton.averaging import GradientSample
from hushfit.solvers._newton.curvature import CurvatureEstimate
from hushfit.solvers._newton.lasso import thresholded
from hushfit.solvers._newton.tuning import TUNING


class QuadraticModel:
    """For gradients whose noise has this `variance`.

    It is in whitened coordinates and divided by the mean curvature, so its `hessian` is diagonal.
    `margin_weights` turn squared coordinates into mean squared margins, and `noise_gain` turns a
    gradient's variance into the mean squared margins of the noise in its step.
    """

    def __init__(self, problem: Problem, curvature: CurvatureEstimate, variance: Floats) -> None:
        self._whitening = whitening = curvature.whitening
        spectrum, scale, prior = whitening.variances, curvature.mean_curvature, curvature.prior
        noise = variance / (curvature.scaling**2 * spectrum)
        # Sampling error passes for signal too. It counts only as far as the noise does, so that
        # without noise the fit is the one that was asked for.
        noise = noise + np.minimum(curvature.sampling_variance, TUNING.most_sampling * noise)
        self._ridge = noise / prior.variances(whitening)
        self._prior_mean = problem.start
        penalty = problem.objective.penalty
        # Clipping weakens the loss, so the penalty is weakened alike.
        self._l1 = (penalty.l1 if penalty else 0.0) * curvature.clipping.row_weight / scale
        self._l2 = (penalty.l2 if penalty else 0.0) * curvature.clipping.row_weight / scale
        self.hessian: Floats = spectrum + self._ridge + self._l2 * whitening.squared_lengths
        self.degrees_of_freedom: Floats = 1 - self._ridge / self.hessian
        self.margin_weights: Floats = whitening.mean_variances * scale / scale.sum()
        gains = self.margin_weights / (curvature.scaling * self.hessian) ** 2
        self.noise_gain: Floats = gains.sum(axis=1)

    def smooth_gradient(self, sample: GradientSample) -> Floats:
        """Of all but the L1 penalty."""
        gradient: Floats = sample.gradient + self._ridge * (sample.point - self._prior_mean)
        if self._l2.any():
            weights = self._whitening.weights(sample.point) * self._whitening.slopes
            gradient += self._l2 * self._whitening.along_axes(weights)
        return gradient

    def proximal_step(self, sample: GradientSample, step_size: float) -> Floats:
        """The point that a proximal Newton step of this size leads to."""
        free = sample.point - step_size * self.smooth_gradient(sample) / self.hessian
        if not self._l1.any():
            return free
        return thresholded(self._whitening, free, self.hessian / step_size, self._l1)
