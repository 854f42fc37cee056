"""Average the noisy gradients so far, so that a Newton step from the average errs least.

Where the gradient is linear, a weighted mean of gradients is the gradient at the same mean of
their points, so no release is lost to burn-in. The weights are inverse variances. Early gradients
are left out only when they hold the average further back than their precision is worth.
"""

from typing import NamedTuple

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.solvers._newton.tuning import TUNING
from hushfit.solvers._whitening import Whitening


class GradientSample(NamedTuple):
    """A gradient over the mean curvature, in whitened coordinates."""

    point: Floats
    gradient: Floats
    variance: Floats  # of its noise as released, for each margin
    squared_bias: float = 0.0

    def rebased(self, old: Whitening, new: Whitening) -> "GradientSample":
        return self._replace(
            point=new.coordinates(old.weights(self.point)),
            gradient=new.along_axes(old.along_features(self.gradient)),
        )


class Average(NamedTuple):
    """Sizes are mean squared changes of the margins."""

    sample: GradientSample
    squared_step: float  # of the Newton step from it
    step_variance: float  # of the noise in that step
    last_weight: float  # of the newest sample


def average(
    samples: list[GradientSample],
    steps: Floats,
    noise_gain: Floats,
    margin_weights: Floats,
    estimate: Floats,
    trust_radius: float,
) -> Average:
    """`steps` are the Newton steps from each sample. See `QuadraticModel` for the next two."""
    points = np.array([sample.point for sample in samples])
    variances = np.array([sample.variance for sample in samples])
    noise = variances[:, :, 0] @ noise_gain + 1e-300
    distances = ((points - estimate) ** 2 * margin_weights).sum(axis=(1, 2))
    errors = noise + TUNING.nonlinearity * (distances / trust_radius) ** 2
    errors += [sample.squared_bias for sample in samples]
    # One candidate set of weights for each number of the newest samples.
    candidates = np.triu(np.tile(errors.min() / errors + 1e-300, (len(errors), 1)))
    candidates /= candidates.sum(axis=1, keepdims=True)
    flat = (steps * np.sqrt(margin_weights)).reshape(len(steps), -1)
    squared_steps = np.maximum(((candidates @ (flat @ flat.T)) * candidates).sum(axis=1), 0)
    lags = np.maximum(squared_steps - TUNING.lag_threshold * (candidates**2 @ noise), 0)
    best = np.argmin(candidates**2 @ errors + TUNING.lag_weight * lags)
    weights = candidates[best]
    mean = GradientSample(
        np.tensordot(weights, points, 1),
        np.tensordot(weights, np.array([sample.gradient for sample in samples]), 1),
        np.tensordot(weights**2, variances, 1),
    )
    return Average(mean, float(squared_steps[best]), float(weights**2 @ noise), float(weights[-1]))
