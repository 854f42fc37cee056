"""Standard errors from a noisy Hessian and a noisy variance of the scores."""

import dataclasses
import math

import numpy as np

from hushfit._core.mechanisms.additive import Noisy
from hushfit._model.model import Uncertainty
from hushfit._utils.arrays import Floats

_MOST_DOUBT = 0.42  # beyond it, a coefficient rests on directions that the Hessian does not show
_LEAST_NOISE = 1e-3  # the rounding in a Hessian's sum


def _noise_norm(hessian: Noisy) -> float:
    """How far the noise moves a unit vector. Its eigenvalues reach twice as far."""
    return max(hessian.deviation, _LEAST_NOISE) * math.sqrt(len(hessian.value))


def inverse(hessian: Noisy) -> Floats:
    values, vectors = np.linalg.eigh(hessian.value)
    return np.asarray(vectors / np.maximum(values, 2 * _noise_norm(hessian)) @ vectors.T)


@dataclasses.dataclass(frozen=True)
class Sandwich:
    """What the last Newton step knew. Weights are coordinates times `matrix`."""

    matrix: Floats
    hessian: Noisy
    meat: Noisy  # the variance of the mean score
    noise: float  # in the mean score

    def uncertainty(self, contrasts: Floats) -> Uncertainty:
        """For the combinations of the weights in the rows of `contrasts`."""
        units = np.abs(contrasts).max(axis=1)
        undo = inverse(self.hessian)
        pulls = contrasts / np.where(units > 0, units, 1)[:, np.newaxis] @ self.matrix.T @ undo
        values, vectors = np.linalg.eigh(self.meat.value)
        # Each noisy ingredient is taken a little on the safe side.
        meat = vectors * (np.maximum(values, 0) + 0.7 * self.meat.deviation) @ vectors.T
        by_noise = self.noise**2 * pulls @ pulls.T
        covariance = pulls @ meat @ pulls.T + by_noise
        sizes = np.sqrt(np.maximum(np.diag(covariance), 1e-300))
        lengths = np.maximum(np.linalg.norm(pulls, axis=1), 1e-300)
        doubts = _noise_norm(self.hessian) * np.linalg.norm(pulls @ undo, axis=1) / lengths
        errors = units * sizes * pulls.any(axis=1) * (1 + doubts / math.sqrt(len(undo)) + doubts**2)
        known = (doubts < _MOST_DOUBT) & np.isfinite(errors)
        correlations = np.clip(covariance / np.outer(sizes, sizes), -1, 1).round(6)
        return Uncertainty(
            errors=tuple(e if ok else None for e, ok in zip(errors.tolist(), known, strict=True)),
            noise_shares=tuple(np.clip(np.diag(by_noise) / sizes**2, 0, 1).round(4).tolist()),
            correlations=tuple(map(tuple, correlations.tolist())),
        )
