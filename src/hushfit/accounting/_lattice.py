"""The delta(epsilon) curve of a privacy loss that lives on evenly spaced points."""

import math

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.accounting._numerics import DOWN, TINY, ULP, UP


class LatticeCurve:
    """delta(e) = E (1 - exp(e - loss))_+ + extra, which is linear in exp(e) between points.

    `masses[k]` sits at `start + k * spacing`. `extra` is given at the same points, and must be
    convex in exp(e) and falling. Nothing is claimed for epsilon below `start`.
    """

    def __init__(self, start: float, spacing: float, masses: Floats, extra: Floats | float) -> None:
        self._start, self._spacing = start, spacing
        offsets = spacing * np.arange(len(masses))
        above = np.append(np.cumsum(masses[:0:-1])[::-1], 0.0)
        # A sum of positive terms in logarithms: nothing cancels, and nothing overflows.
        logs = np.logaddexp.accumulate((np.log(above) - offsets)[::-1])[::-1]
        rounding = 1 + 2 * ULP * len(masses) * (750 + offsets[-1])
        deltas = np.exp(logs + offsets) * (-math.expm1(-spacing) * rounding) + extra + TINY
        self._deltas: Floats = np.minimum.accumulate(np.fmin(deltas, 1.0))

    def deltas(self, epsilons: Floats) -> Floats:
        last = len(self._deltas) - 1
        place = (epsilons * DOWN - self._start) / self._spacing
        inside = np.clip(place, 0, last)
        left = inside.astype(np.int64)
        remaining = np.expm1((inside - left - 1) * self._spacing) / math.expm1(-self._spacing)
        high, low = self._deltas[left], self._deltas[np.minimum(left + 1, last)]
        return np.where(place < 0, 1.0, (low + (high - low) * remaining) * UP)

    def epsilon(self, delta: float) -> float:
        right = int(np.count_nonzero(self._deltas > delta))
        if right == len(self._deltas):
            return math.inf
        epsilon = self._start + right * self._spacing
        if right:
            high, low = self._deltas[right - 1 : right + 1]
            remaining = (delta - low) / (high - low) * DOWN
            epsilon += math.log1p(remaining * math.expm1(-self._spacing))
        return max(epsilon + 64 * ULP * (abs(epsilon) + self._spacing), 0.0)
