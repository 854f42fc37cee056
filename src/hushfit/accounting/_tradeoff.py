"""From (epsilon, delta) guarantees to the errors that any test for one record must make."""

import math

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils.arrays import Floats
from hushfit.accounting._numerics import numbers_between


def tradeoff(
    epsilons: Floats, deltas: Floats, false_positives: ArrayLike | None = None
) -> tuple[Floats, Floats]:
    """Each guarantee rules out two half-planes (Wasserman and Zhou 2010)."""
    if false_positives is None:
        false_positives = np.union1d(np.linspace(0, 1, 201), np.geomspace(1e-6, 0.1, 101))
    rates = numbers_between("false_positives", false_positives, 1.0).ravel()
    misses = np.zeros_like(rates)
    for epsilon, delta in zip(epsilons, deltas, strict=True):
        if epsilon < 700:
            steep = 1 - delta - math.exp(epsilon) * rates
            shallow = math.exp(-epsilon) * (1 - delta - rates)
            misses = np.maximum(misses, np.maximum(steep, shallow))
    return rates, misses
