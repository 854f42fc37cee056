"""Average the noisy gradients so far, so that a Newton step from the average errs least.

Where the gradient is linear, a weighted mean of gradients is the gradient at the same mean of
their points, so no release is lost to burn-in. The weights are inverse mean squared errors, in
which a gradient from far away counts as less exact.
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


def average(
    samples: list[GradientSample],
    noise_gain: Floats,
    margin_weights: Floats,
    estimate: Floats,
    trust_radius: float,
) -> tuple[GradientSample, float]:
    """The average near this `estimate`, and the weight in it of the newest sample.

    `noise_gain` and `margin_weights` are those of a `QuadraticModel`.
    """
    points = np.array([sample.point for sample in samples])
    variances = np.array([sample.variance for sample in samples])
    distances = ((points - estimate) ** 2 * margin_weights).sum(axis=(1, 2))
    errors = variances[:, :, 0] @ noise_gain + 1e-300
    errors += TUNING.nonlinearity * (distances / trust_radius) ** 2
    errors += [sample.squared_bias for sample in samples]
    weights = errors.min() / errors
    weights /= weights.sum()
    mean = GradientSample(
        np.tensordot(weights, points, 1),
        np.tensordot(weights, np.array([sample.gradient for sample in samples]), 1),
        np.tensordot(weights**2, variances, 1),
    )
    return mean, float(weights[-1])
