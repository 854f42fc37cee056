"""What is known of the features' means and covariance, as coordinates that undo both."""

import dataclasses
import math

import numpy as np

from hushfit._core.queries import Preconditioner
from hushfit._optim.problem import Design
from hushfit._utils.arrays import Floats

_ASSUMED_DOUBT = 0.018
_DOUBT_PER_NOISE = 0.32
_LEAST_DOUBT = 1e-7  # a metric and a margin resolve no more
_BLUR = 1.3
_SOFTNESS = 0.3


@dataclasses.dataclass(frozen=True)
class Geometry:
    """Coordinates in which the mean squared margin is the sum of `variances` times their squares.

    Features are centred, multiplied by `scales`, and turned onto `axes`, one in each row. The
    intercept keeps its slot. Without axes, the features are taken to be uncorrelated, and all
    work is linear in their number.
    """

    design: Design
    centre: Floats
    scales: Floats
    axes: Floats | None
    variances: Floats

    @classmethod
    def uncorrelated(
        cls, design: Design, centre: Floats, variances: Floats, scales: Floats, *, turns: bool
    ) -> "Geometry":
        """If it `turns`, it allows for the one sure correlation: levels exclude each other."""
        if not turns:
            return cls(design, centre, scales, None, variances * scales**2)
        covariance = np.diag(variances)
        for group in design.groups:
            shares = centre[group]
            covariance[group, group] -= np.outer(shares, shares) - np.diag(shares**2)
        if not design.groups:
            return cls(design, centre, scales, np.eye(design.dimension), variances * scales**2)
        doubt = _ASSUMED_DOUBT * float(np.mean(variances))
        return cls._of(design, centre, covariance, scales, doubt)

    @classmethod
    def _of(
        cls, design: Design, centre: Floats, covariance: Floats, scales: Floats, doubt: float
    ) -> "Geometry":
        """A variance under `doubt` cannot be told from it."""
        slots = np.flatnonzero(design.penalised)
        inner = np.ix_(slots, slots)
        values, vectors = np.linalg.eigh((covariance * np.outer(scales, scales))[inner])
        axes, variances = np.eye(design.dimension), np.ones(design.dimension)
        axes[inner] = vectors.T
        variances[slots] = np.hypot(np.maximum(values, 0), max(doubt, _LEAST_DOUBT))
        return cls(design, centre, scales, axes, variances)

    def weights(self, coordinates: Floats) -> Floats:
        weights = (coordinates if self.axes is None else coordinates @ self.axes) * self.scales
        if (slot := self.design.intercept) is not None:
            weights[:, slot] -= weights @ self.centre
        return weights

    def coordinates(self, weights: Floats) -> Floats:
        centred = weights / self.scales
        if (slot := self.design.intercept) is not None:
            centred[:, slot] += weights @ self.centre
        return centred if self.axes is None else centred @ self.axes.T

    def along_axes(self, gradient: Floats) -> Floats:
        """A gradient in the weights, as one in the coordinates."""
        if (slot := self.design.intercept) is not None:
            gradient = gradient - np.outer(gradient[:, slot], self.centre)
        gradient = gradient * self.scales
        return gradient if self.axes is None else gradient @ self.axes.T

    def along_features(self, gradient: Floats) -> Floats:
        """The inverse of `along_axes`."""
        gradient = (gradient if self.axes is None else gradient @ self.axes) / self.scales
        if (slot := self.design.intercept) is not None:
            gradient = gradient + np.outer(gradient[:, slot], self.centre)
        return gradient

    def signal(self, coordinates: Floats) -> float:
        """The variance of the margins, averaged over the rows of `coordinates`."""
        return float((coordinates**2 @ (self.variances * self.design.penalised)).mean())

    def metric(self, stretch: Floats) -> Preconditioner:
        """The coordinates, each stretched. Without axes it cannot centre."""
        if self.axes is None:
            return Preconditioner(stretch * self.scales, self.design.steps)
        return Preconditioner(self.weights(np.diag(stretch)), self.design.steps)

    def unstretched(self, released: Floats, stretch: Floats) -> Floats:
        """A gradient that was released in `metric(stretch)`, along the axes."""
        if self.axes is None:
            return self.along_axes(released / (stretch * self.scales))
        return released / stretch

    def row_length(self, stretch: Floats) -> float:
        """The root mean square of a row's length in `metric(stretch)`."""
        offsets = (self.centre * self.scales) ** 2 if self.axes is None else 0.0
        return math.sqrt((self.variances + offsets) @ stretch**2)

    def corrected(self, moments: Floats, deviation: float, stretch: Floats) -> "Geometry":
        """After a release of the second moments in `metric(stretch)`, with this noise in each."""
        expected = np.diag(self.variances * stretch**2)
        moments = (expected + _denoised(moments - expected, deviation)) / np.outer(stretch, stretch)
        shift = np.zeros(len(stretch))
        if (slot := self.design.intercept) is not None:
            mass = max(moments[slot, slot], 0.3)
            shift = moments[slot] / mass * self.design.penalised
            moments = moments - mass * np.outer(shift, shift)
            moments[slot] = moments[:, slot] = 0.0
        covariance = self.along_features(self.along_features(moments).T)
        centre = self.centre + self.along_features(shift[np.newaxis])[0]
        noise = deviation * math.sqrt(len(stretch)) / float(np.quantile(stretch, 0.8)) ** 2
        return self._of(self.design, centre, covariance, self.scales, _DOUBT_PER_NOISE * noise)


def _denoised(matrix: Floats, deviation: float) -> Floats:
    """Undo the way in which symmetric noise pushes eigenvalues apart (Bun, Allez, Bouchaud,
    Potters 2016), and fade those that noise alone could explain.
    """
    values, vectors = np.linalg.eigh(matrix / deviation)
    gaps = values[:, np.newaxis] - values
    values = values - 2 * (gaps / (gaps**2 + _BLUR**2 * len(values) ** (1 / 3))).sum(axis=1)
    values *= values**2 / (values**2 + _SOFTNESS * len(values))
    return (vectors * values * deviation) @ vectors.T  # type: ignore[no-any-return]
