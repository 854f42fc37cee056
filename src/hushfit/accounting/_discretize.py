"""Replace a step by masses on a grid whose curve is nowhere lower.

This is "connect the dots" (Doroshenko, Ghazi, Kamath, Kumar and Manurangsi 2022): a true curve is
convex in exp(epsilon), so chords through upper bounds stay above it. Composition needs only
non-negative masses with a higher curve, not a total of 1, so rounding may simply add mass.
Guarded by tests/accounting/test_loss_distribution.py.
"""

import math
from dataclasses import dataclass

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.accounting._numerics import ULP, UP
from hushfit.accounting._steps import Curve, Step

_PROBES = np.geomspace(1e-13, 1e13, 209)


@dataclass(frozen=True)
class Losses:
    """`masses[k]` at a loss of `first + k` grid steps, and `infinite` at infinity."""

    first: int
    masses: Floats
    infinite: float


class Outline:
    """A rough look at a step, to choose a grid. It affects tightness and speed, never truth."""

    def __init__(self, step: Step) -> None:
        self.step = step
        self._curves = [step.curve] if step.adding is None else [step.curve, step.adding]
        self._probed = [curve(_PROBES) for curve in self._curves]
        # The symmetrised Kullback-Leibler divergence, which is close to the variance of the loss.
        heights = (self._probed[0] + self._probed[-1]) * (1 + np.exp(-_PROBES))
        self.variance = float(np.trapezoid(heights * _PROBES, np.log(_PROBES)))

    def reach(self, tail: float, side: int = 0) -> float:
        """An epsilon past which the curve is under `tail`."""
        under = _PROBES[self._probed[side] <= tail]
        return min(float(under[0]) if len(under) else math.inf, self.step.epsilon)

    def losses(self, spacing: float, tail: float) -> list[Losses]:
        """The loss for a removed record, then for an added one if that differs."""
        dots = []
        for side, curve in enumerate(self._curves):
            size = math.ceil(min(self.reach(tail, side), self.reach(tail)) / spacing) + 2
            if self.step.attainable:
                deltas = curve(spacing * np.arange(size, dtype=np.float64))
            else:
                deltas = _sparse_dots(curve, spacing, size)
            dots.append(deltas[: max(int(np.count_nonzero(deltas > tail)) + 1, 2)])
        if not self.step.attainable:
            dots = [_hull(dots[0], spacing)]
        # Both orders share one total variation distance.
        dots[0][0] = dots[-1][0] = max(dots[0][0], dots[-1][0])
        if len(dots) == 1:
            return [_connect(dots[0], dots[0], spacing)]
        return [_connect(dots[0], dots[1], spacing), _connect(dots[1], dots[0], spacing)]


def _sparse_dots(curve: Curve, spacing: float, size: int) -> Floats:
    """For a curve that is slow to evaluate: ask at 1,500 points at most, and draw chords."""
    asked = np.unique(np.geomspace(1, size, 1500).round().astype(np.int64)) - 1
    deltas = curve(spacing * asked.astype(np.float64))
    widths = np.diff(asked)
    left = np.repeat(np.arange(len(widths)), widths)
    remaining = np.expm1(spacing * (np.arange(size - 1) - asked[left + 1]))
    remaining /= np.expm1(-spacing * widths)[left]
    chords = deltas[left + 1] + (deltas[left] - deltas[left + 1]) * remaining
    return np.append(chords * UP, deltas[-1])


def _hull(deltas: Floats, spacing: float) -> Floats:
    """The convex hull in exp(epsilon) of a bound on a symmetric curve, which still bounds it.

    The point (-1, 1) stands for the mirrored half: each (epsilon, delta) guarantee implies the
    line from that point to (exp(epsilon), delta).
    """
    from scipy.optimize import isotonic_regression

    if spacing * len(deltas) > 600:
        return deltas
    widths = np.append(2.0, np.exp(spacing * np.arange(len(deltas) - 1)) * math.expm1(spacing))
    slopes = isotonic_regression(np.diff(deltas, prepend=1.0) / widths, weights=widths).x
    drops = np.maximum(-slopes * widths, 0.0)[1:]
    hull: Floats = deltas[-1] + np.append(np.cumsum(drops[::-1])[::-1], 0.0)
    return hull * (1 + 1e-9)


def _upper_masses(deltas: Floats, spacing: float) -> tuple[Floats, float]:
    """Masses at 1, 2, ... grid steps, and the steepness of the first chord."""
    drops = -np.diff(deltas)
    arriving = drops / -math.expm1(-spacing)
    leaving = arriving * math.exp(-spacing)
    masses = arriving - np.append(leaving[1:], 0.0) + 8 * ULP * np.abs(arriving)
    return np.maximum(masses, 0.0), float(leaving[0])


def _connect(forward: Floats, backward: Floats, spacing: float) -> Losses:
    gains, forward_slope = _upper_masses(forward, spacing)
    mirrored, backward_slope = _upper_masses(backward, spacing)
    setbacks = mirrored * np.exp(-spacing * np.arange(1, len(backward)))
    at_zero = max(1 - forward[0] - forward_slope - backward_slope, 0.0) + 8 * ULP
    masses = np.concatenate([setbacks[::-1], [at_zero], gains])
    return Losses(-len(setbacks), masses, float(forward[-1]))
