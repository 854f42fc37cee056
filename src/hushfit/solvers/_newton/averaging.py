"""The noisy gradients so far, and the blend of them from which a Newton step errs least.

Where the gradient is linear, a weighted mean of gradients is the gradient at the same mean of
their points. So no release is wasted on burning in. The blend weighs by precision, and leaves out
early sightings only when they hold it further back than their noise is worth.
"""

from typing import NamedTuple

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.solvers._newton.whitening import Geometry

_STEP_DOUBT = 2.0  # the error of a step, in squares of it
_CLEAR_SIGNAL = 2.0  # in multiples of the noise's square
_CURVE_DOUBT = 0.27


class Sighting(NamedTuple):
    """At a `point`, the gradient over the gain; the variance of its noise in the metric, for each
    margin; and the square of any other error in it.
    """

    point: Floats
    pull: Floats
    noise: Floats
    bias: float = 0.0

    def rebased(self, old: Geometry, new: Geometry) -> "Sighting":
        return self._replace(
            point=new.coordinates(old.weights(self.point)),
            pull=new.along_axes(old.along_features(self.pull)),
        )


class Blend(NamedTuple):
    """`signal` and `noise` are the mean squared margins of its step, and of the noise in that."""

    sighting: Sighting
    signal: float
    noise: float
    latest: float  # the weight of the last sighting


def blend(
    sightings: list[Sighting],
    steps: Floats,
    step_noise: Floats,
    importance: Floats,
    estimate: Floats,
    bend: float,
) -> Blend:
    """`steps` are the Newton steps from each sighting. `importance` turns squared coordinates into
    mean squared margins, and `step_noise` does so for a sighting's noise.
    """
    points = np.array([sighting.point for sighting in sightings])
    noises = np.array([sighting.noise for sighting in sightings])
    noise = noises[:, :, 0] @ step_noise + 1e-300
    distances = ((points - estimate) ** 2 * importance).sum(axis=(1, 2))
    errors = noise + _CURVE_DOUBT * (distances / bend) ** 2 + [s.bias for s in sightings]
    # One candidate for each number of the latest sightings.
    mixes = np.triu(np.tile(errors.min() / errors + 1e-300, (len(errors), 1)))
    mixes /= mixes.sum(axis=1, keepdims=True)
    flat = (steps * np.sqrt(importance)).reshape(len(steps), -1)
    signals = np.maximum(((mixes @ (flat @ flat.T)) * mixes).sum(axis=1), 0)
    lags = np.maximum(signals - _CLEAR_SIGNAL * (mixes**2 @ noise), 0)
    best = np.argmin(mixes**2 @ errors + _STEP_DOUBT * lags)
    mix = mixes[best]
    pull = np.tensordot(mix, np.array([sighting.pull for sighting in sightings]), 1)
    mean = Sighting(np.tensordot(mix, points, 1), pull, np.tensordot(mix**2, noises, 1))
    return Blend(mean, float(signals[best]), float(mix**2 @ noise), float(mix[-1]))
