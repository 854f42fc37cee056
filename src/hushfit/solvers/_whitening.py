"""Coordinates in which a covariance or a Hessian is diagonal, so one clip suits all directions.

All of it is computed from releases.
"""

import dataclasses
import functools
from typing import Self

import numpy as np

from hushfit._utils.arrays import Floats

_LEAST_VARIANCE = 1e-7  # a preconditioner and a float32 margin resolve no less


@dataclasses.dataclass(frozen=True)
class Whitening:
    """Principal components of the features, which have these `variances`.

    Features are centred, multiplied by `scales` and rotated onto `axes`, one in each row. The
    `intercept` keeps its slot, and without one nothing is centred. Without axes, the features are
    taken to be uncorrelated, and all work is linear in their number. A column of a wide
    sparse matrix has its variance with the probability `occupancy`, and is otherwise empty.
    """

    intercept: int | None
    centre: Floats
    scales: Floats
    axes: Floats | None
    variances: Floats
    occupancy: Floats | float = 1.0

    @classmethod
    def of(
        cls,
        covariance: Floats,
        scales: Floats,
        floor: float = 0.0,
        *,
        centre: Floats | None = None,
        intercept: int | None = None,
    ) -> Self:
        """A variance of the scaled features that is under `floor` cannot be told from it."""
        size = len(scales)
        slots = np.flatnonzero(np.arange(size) != intercept)
        inner = np.ix_(slots, slots)
        values, vectors = np.linalg.eigh((covariance * np.outer(scales, scales))[inner])
        axes, variances = np.eye(size), np.ones(size)
        axes[inner] = vectors.T
        variances[slots] = np.hypot(np.maximum(values, 0), max(floor, _LEAST_VARIANCE))
        return cls(intercept, np.zeros(size) if centre is None else centre, scales, axes, variances)

    def rescaled(self, scales: Floats) -> Self:
        """Of the same covariance, with other scales."""
        moments = self.feature_moments(np.diag(self.variances * self.slopes), np.ones(len(scales)))
        return self.of(moments, scales, centre=self.centre, intercept=self.intercept)

    @functools.cached_property
    def slopes(self) -> Floats:
        """One for each coordinate but the intercept."""
        return np.where(np.arange(len(self.scales)) == self.intercept, 0.0, 1.0)

    @property
    def mean_variances(self) -> Floats:
        return self.variances * self.occupancy

    @functools.cached_property
    def squared_lengths(self) -> Floats:
        """Of the weights, but for the intercept, that a unit of each coordinate gives."""
        squares = self.scales**2 * self.slopes
        return squares if self.axes is None else self.axes**2 @ squares

    def weights(self, coordinates: Floats) -> Floats:
        weights = (coordinates if self.axes is None else coordinates @ self.axes) * self.scales
        if self.intercept is not None:
            weights[:, self.intercept] -= weights @ self.centre
        return weights

    def coordinates(self, weights: Floats) -> Floats:
        centred = weights / self.scales
        if self.intercept is not None:
            centred[:, self.intercept] += weights @ self.centre
        return centred if self.axes is None else centred @ self.axes.T

    def along_axes(self, gradient: Floats) -> Floats:
        """A gradient in the weights, as one in the coordinates."""
        if self.intercept is not None:
            gradient = gradient - np.outer(gradient[:, self.intercept], self.centre)
        gradient = gradient * self.scales
        return gradient if self.axes is None else gradient @ self.axes.T

    def along_features(self, gradient: Floats) -> Floats:
        """The inverse of `along_axes`."""
        gradient = (gradient if self.axes is None else gradient @ self.axes) / self.scales
        if self.intercept is not None:
            gradient = gradient + np.outer(gradient[:, self.intercept], self.centre)
        return gradient

    def matrix(self, scaling: Floats | None = None) -> Floats:
        """Maps features to components times `scaling`, by default to those of variance one."""
        return self.weights(np.diag(self.variances**-0.5 if scaling is None else scaling))

    def feature_moments(self, moments: Floats, scaling: Floats | None = None) -> Floats:
        """The second moments of the features, from those of their images under `matrix`."""
        scaling = self.variances**-0.5 if scaling is None else scaling
        return self.along_features(self.along_features(moments / np.outer(scaling, scaling)).T)

    def margin_variance(self, coordinates: Floats) -> float:
        """Averaged over the rows of `coordinates`."""
        return float((coordinates**2 @ (self.mean_variances * self.slopes)).mean())


def denoised_spectrum(matrix: Floats, noise_std: float, bandwidth: float) -> tuple[Floats, Floats]:
    """Eigenvalues and eigenvectors of a symmetric matrix with this noise off its diagonal.

    Noise pushes eigenvalues apart. The rotation-invariant estimate of Bun, Allez, Bouchaud and
    Potters (2016) undoes that, smoothed over `bandwidth` times the noise.
    """
    values, vectors = np.linalg.eigh(matrix / noise_std)
    gaps = values[:, np.newaxis] - values
    return (values - 2 * (gaps / (gaps**2 + bandwidth**2)).sum(axis=1)) * noise_std, vectors
