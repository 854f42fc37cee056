"""One round of the descent: release gradients, average them, and step to the posterior mode."""

import math

import numpy as np

from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.solvers._newton.averaging import GradientSample, average
from hushfit.solvers._newton.curvature import CurvatureEstimate
from hushfit.solvers._newton.quadratic import QuadraticModel
from hushfit.solvers._newton.tuning import TUNING


class NewtonIteration:
    """`weights` is the estimate so far. Gradients are taken at points near it, not at it."""

    def __init__(
        self, problem: Problem, curvature: CurvatureEstimate, start: Floats | None = None
    ) -> None:
        self._problem, self._curvature = problem, curvature
        self._whitening = curvature.whitening
        self._samples: list[GradientSample] = []
        self._step_size = 1.0
        self.weights = problem.start if start is None else start
        self.is_settled = False  # the last step was no larger than its noise
        self.has_converged = False  # it was far smaller than the sampling error
        self.excess_step = 0.0  # the mean squared change of the margins in it, beyond its noise
        self.decrement = 0.0  # the fall in the loss that this promised

    def run(self, share: float, steps: int) -> None:
        """Spend `share` on this many gradients, under the present curvature estimate."""
        curvature, old = self._curvature, self._whitening
        self._whitening = whitening = curvature.whitening
        self._samples = [sample.rebased(old, whitening) for sample in self._samples]
        self._estimate = point = iterate = whitening.coordinates(self.weights)
        since_restart, feedback = 0, 0.0
        for step in range(steps):
            latest = self._release_gradient(point, share / steps)
            model = self._model(1 / np.sum([1 / each.variance for each in self._samples], axis=0))
            if step:
                self._adapt_step_size(model, feedback)
            mean, last_weight = self._update_estimate(model)
            step_variance = model.noise_gain @ latest.variance[:, 0]
            if step_variance < TUNING.momentum_noise * curvature.clipping.trust_radius**2:
                # Noise cannot throw the point far: Nesterov's momentum, with gradient restarts.
                previous, iterate = iterate, self._stepped(model, latest, TUNING.momentum_step)
                uphill = np.vdot((point - iterate) * model.hessian, iterate - previous) > 0
                since_restart = 0 if uphill else since_restart + 1
                momentum = since_restart / (since_restart + 2)
                point = iterate + momentum * (iterate - previous)
                feedback = TUNING.momentum_step * (1 + momentum)
            else:
                # A gradient from beyond the estimate moves the average's point toward it. That
                # diverges along correlated columns unless a Hessian has been released.
                most = TUNING.max_extrapolation if curvature.has_hessian else 1.0
                factor = min(max(TUNING.extrapolation / (last_weight + 1e-300), 1.0), most)
                point = iterate = mean.point + factor * (self._estimate - mean.point)
                feedback = factor * last_weight
        self._finish(self._model(mean.variance))

    def forget_gradients(self) -> None:
        """Those so far were of other rows."""
        self._samples = []

    def _finish(self, model: QuadraticModel) -> None:
        """Keep the average as one sample, which the next round's clip will make a little wrong."""
        curvature, (mean, _) = self._curvature, self._update_estimate(model)
        self.weights = self._whitening.weights(self._estimate)
        bias = TUNING.reclipping_bias * self._whitening.margin_variance(self._estimate)
        self._samples = [mean._replace(squared_bias=bias)]
        step = model.proximal_step(mean, 1.0) - mean.point
        squared_step = float((step**2 * model.margin_weights).sum())
        noise = TUNING.settled * float(model.noise_gain @ mean.variance[:, 0])
        dispersion = curvature.residual_scale**2 if curvature.has_residuals else 1.0
        sampling_error = dispersion * self.weights.size / self._problem.rows
        self.has_converged = squared_step < TUNING.converged * sampling_error
        self.is_settled = self.has_converged or squared_step < noise
        self.excess_step = max(squared_step - noise, 0.0)
        self.decrement = self.excess_step * float(curvature.mean_curvature.sum()) / 2

    def _release_gradient(self, point: Floats, share: float) -> GradientSample:
        gradient, noise_std = self._curvature.gradient(self._whitening.weights(point), share)
        scale = self._curvature.mean_curvature
        self._samples.append(GradientSample(point, gradient / scale, (noise_std / scale) ** 2))
        return self._samples[-1]

    def _model(self, variance: Floats) -> QuadraticModel:
        return QuadraticModel(self._problem, self._curvature, variance)

    def _stepped(self, model: QuadraticModel, sample: GradientSample, size: float = 1.0) -> Floats:
        """A proximal Newton step, cut to the trust region."""
        move = model.proximal_step(sample, size * self._step_size) - sample.point
        length = math.sqrt((move**2 * model.margin_weights).sum()) + 1e-300
        longest = TUNING.max_step * self._curvature.clipping.trust_radius
        return sample.point + move * min(1.0, longest / length)

    def _update_estimate(self, model: QuadraticModel) -> tuple[GradientSample, float]:
        radius = self._curvature.clipping.trust_radius
        mean, last_weight = average(
            self._samples, model.noise_gain, model.margin_weights, self._estimate, radius
        )
        self._estimate = self._stepped(model, mean)
        occupancy = self._whitening.occupancy  # an empty column says nothing of the signal
        self._curvature.prior.update(
            self._estimate * occupancy**0.5, model.degrees_of_freedom * occupancy
        )
        return mean, last_weight

    def _adapt_step_size(self, model: QuadraticModel, feedback: float) -> None:
        """Shorten the steps if the last two gradients show more curvature than the model has.

        The second point moved by `feedback` times the noise in the step from the first, which by
        itself would look like curvature.
        """
        first, second = self._samples[-2:]
        move, scale = second.point - first.point, self._curvature.mean_curvature
        expected = (scale * model.hessian * move**2).sum()
        found = (
            scale * (model.smooth_gradient(second) - model.smooth_gradient(first)) * move
        ).sum()
        noise = scale / self._curvature.scaling**2
        bias = feedback * self._step_size * noise * first.variance / model.hessian
        variance = (scale * noise * (first.variance + second.variance) * move**2).sum()
        std_error = math.sqrt(variance + 2 * (bias**2).sum())
        least, slack = found - bias.sum() - TUNING.backtrack_z * std_error, TUNING.backtrack_slack
        self._step_size = min(self._step_size * slack, 1.0)
        if least * self._step_size > expected * slack:
            self._step_size = max(expected * slack / least, self._step_size / 10)
