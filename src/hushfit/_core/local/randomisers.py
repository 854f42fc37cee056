"""The draws of the local model. Their claims are stated in `hushfit._core.local.constants`."""

import numpy as np
from scipy import special

from hushfit._core.local.constants import REPORT_DECIMALS, Response, Sphere
from hushfit._core.randomness.source import SecretSource
from hushfit._utils.arrays import Floats, Integers


def _unit(vectors: Floats) -> Floats:
    return np.asarray(vectors / np.linalg.norm(vectors, axis=1, keepdims=True))


def _axes(gradients: Floats, clip: float, source: SecretSource) -> Floats:
    """Unit vectors whose mean is the clipped gradient over `clip`. Non-finite counts as zero."""
    spare = source.normal(gradients.shape)
    with np.errstate(all="ignore"):
        largest = np.abs(gradients).max(axis=1, keepdims=True)
        usable = np.isfinite(largest) & (largest > 0)
        scaled = np.where(usable, gradients / largest, spare)
        lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
        shares = np.where(usable, largest / clip * lengths, 0.0)
        forward = 2 * source.uniform(shares.shape) - 1 < shares
        return np.asarray(np.where(forward, 1.0, -1.0) * scaled / lengths)


def randomise_gradients(
    gradients: Floats, clip: float, mechanism: Sphere, source: SecretSource
) -> Floats:
    """One unit vector for each row. Times clip / shrinkage, its mean is the clipped gradient.

    Privacy needs only that the axis is a unit vector, so it holds for any `clip` and gradient.
    """
    axes = _axes(gradients, clip, source)
    in_cap = source.bernoulli(mechanism.cap_chance, len(axes))[:, None]
    if mechanism.dimension == 1:
        return np.where(in_cap, 1.0, -1.0) * np.sign(axes)
    # On a uniform sphere, (1 - height) / 2 is Beta(shape, shape): invert it over the chosen part.
    shape, mass = (mechanism.dimension - 1) / 2, mechanism.cap_mass
    uniform = source.uniform(in_cap.shape)
    quantiles = np.where(in_cap, mass * uniform, mass + (1 - mass) * uniform)
    depths = special.betaincinv(shape, shape, quantiles)
    with np.errstate(all="ignore"):
        sideways = source.normal(axes.shape)
        sideways = _unit(sideways - (sideways * axes).sum(axis=1, keepdims=True) * axes)
        directions = (1 - 2 * depths) * axes + 2 * np.sqrt(depths * (1 - depths)) * sideways
        # The last bits, and the sign of a zero, carry traces of the axis.
        return np.asarray(np.round(directions, REPORT_DECIMALS) + 0.0)


def randomise_levels(codes: Integers, mechanism: Response, source: SecretSource) -> Integers:
    """One level for each code. A code that is no level is always answered uniformly."""
    known = (codes >= 0) & (codes < mechanism.levels)
    truthful = source.bernoulli(mechanism.truth_chance, codes.size) & known
    return np.where(truthful, codes, source.integers(mechanism.levels, codes.size))
