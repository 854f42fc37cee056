"""Exact draws from a log-concave density on a ball, by rejection under tangent planes.

Claim: whatever the cells and the points of tangency, a mixture of tangent planes lies under a
convex potential, so an accepted point has exactly the density exp(-potential) (Nygren and Nygren
2006). A rejection splits its cell, which changes later trials but not the distribution of what they
accept (Gilks and Wild 1992). The search for the mode affects only the time taken. There is no cap.
Guarded by tests/core/erm/test_samplers.py.
"""

import itertools
import math
from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hushfit._core.randomness.source import SecretSource
from hushfit._utils.arrays import Floats

Potential = Callable[[Floats], tuple[float, Floats]]  # its value and a subgradient

_MIXTURES = np.concatenate([[0.0], 1 - 0.5 ** np.arange(2, 12), 0.5 ** np.arange(0, 60, 0.5)])
_NEWTON_STEPS = 60
_TURNS = 4  # of a cell's plane, after a rejection


def log_integrals(slopes: Floats, lower: Floats, upper: Floats) -> Floats:
    """Of exp(-slope z), over each interval."""
    widths = upper - lower
    falls = np.maximum(np.abs(slopes) * widths, 1e-300)
    nearest = np.where(slopes > 0, lower, upper)
    return np.asarray(np.log(widths * (-np.expm1(-falls) / falls)) - slopes * nearest)


def quantiles(slopes: Floats, lower: Floats, upper: Floats, levels: Floats) -> Floats:
    """Of the density exp(-slope z) on each interval, counted from its likelier end."""
    widths = upper - lower
    falls = np.maximum(np.abs(slopes) * widths, 1e-200)
    depths = np.minimum(-np.log1p(levels * np.expm1(-falls)) / falls, 1.0) * widths
    return np.where(slopes > 0, lower + depths, upper - depths)


def choose(log_masses: Floats, secret: SecretSource) -> int:
    """An index, with probability proportional to its mass."""
    below = np.cumsum(np.exp(log_masses - log_masses.max()))
    return min(int(np.searchsorted(below, secret.uniform(1)[0] * below[-1])), len(below) - 1)


class _Cell(NamedTuple):
    """A box, in spreads, and a plane `height + slopes z` that is nowhere above the potential."""

    lower: Floats
    upper: Floats
    height: float
    slopes: Floats
    touch: Floats  # where a plane was last taken

    @property
    def log_mass(self) -> float:
        return float(log_integrals(self.slopes, self.lower, self.upper).sum() - self.height)

    @property
    def middle(self) -> Floats:
        """Near the mean of the proposal, where the best plane touches."""
        return quantiles(self.slopes, self.lower, self.upper, np.full(self.slopes.size, 0.6))

    def tightened(self, potential: Potential) -> "_Cell":
        # A plane that slopes the wrong way points at a far corner, which says little of the rest.
        touch = np.clip(self.touch, self.lower, self.upper)
        stride = 1 + np.abs(touch)
        point = touch + np.clip((self.middle - touch) / 2, -stride, stride)
        value, gradient = potential(point)
        heights = (1 - _MIXTURES) * self.height + _MIXTURES * (value - gradient @ point)
        slopes = np.outer(1 - _MIXTURES, self.slopes) + np.outer(_MIXTURES, gradient)
        best = np.argmin(log_integrals(slopes, self.lower, self.upper).sum(axis=1) - heights)
        return self._replace(height=heights[best], slopes=slopes[best], touch=point)

    def halves(self, axis: int) -> list["_Cell"]:
        below, above = self.upper.copy(), self.lower.copy()
        below[axis] = above[axis] = self.middle[axis]
        if not self.lower[axis] < below[axis] < self.upper[axis]:
            return [self]
        return [self._replace(upper=below), self._replace(lower=above)]


def _frame(potential: Potential, point: Floats, radius: float) -> tuple[Floats, Floats, Floats]:
    """Roughly the mode, the axes of the density about it, and its spread along each."""
    axes, spreads = np.eye(point.size), np.full(point.size, 1e-3 * radius)
    value, gradient = potential(point)
    idle = 0
    for _ in range(_NEWTON_STEPS):
        # Differences across one spread see a kink as the density does.
        moves = (axes * spreads).T
        bends = np.array([potential(point + m)[1] - potential(point - m)[1] for m in moves]) / 2
        scaled = bends @ moves.T
        curvatures, turns = np.linalg.eigh((scaled + scaled.T) / 2)
        root = moves.T @ turns / np.sqrt(np.maximum(np.abs(curvatures), 0.05))
        axes, found, _ = np.linalg.svd(root)
        spreads = np.clip(found, 1e-14 * radius, radius)
        step, before = -axes @ (spreads**2 * (gradient @ axes)), value
        for _ in range(20):
            lower, slope = potential(point + step)
            if lower < value:
                point, value, gradient = point + step, lower, slope
                break
            step /= 3
        settled = (curvatures < 3) & ((curvatures > 0.3) | (found.max() >= radius))
        idle = idle + 1 if before - value < 0.05 else 0
        if idle > (0 if settled.all() else 8):
            break
    return point, axes, spreads


def exact_draws(
    potential: Potential, centre: Floats, radius: float, secret: SecretSource
) -> Iterator[Floats]:
    """Independent draws within the ball. The potential must be convex beyond it too."""
    mode, axes, spreads = _frame(potential, centre, radius)
    least = potential(mode)[0]

    def turned(z: Floats) -> tuple[float, Floats]:
        value, gradient = potential(mode + axes @ (z * spreads))
        return value - least, gradient @ axes * spreads

    offset, reach = (centre - mode) @ axes / spreads, radius / spreads
    cuts = np.clip(0.0, offset - 0.999 * reach, offset + 0.999 * reach)
    cells = []
    for signs in map(np.array, itertools.product((-1.0, 1.0), repeat=centre.size)):
        point, ends = cuts + signs, offset + signs * reach
        value, gradient = turned(point)
        box = np.minimum(cuts, ends), np.maximum(cuts, ends)
        cells.append(_Cell(*box, value - float(gradient @ point), gradient, point))
    masses = [cell.log_mass for cell in cells]
    while True:
        cell = cells[index := choose(np.array(masses), secret)]
        levels = secret.uniform(centre.size + 1)
        z = quantiles(cell.slopes, cell.lower, cell.upper, levels[1:])
        value, gradient = turned(z)
        if math.log(levels[0]) <= cell.height + cell.slopes @ z - value:
            if np.linalg.norm((z - offset) * spreads) <= radius:
                yield mode + axes @ (z * spreads)
            continue
        # A plane that is far out needs turning, and a good one needs a smaller cell.
        for _ in range(_TURNS):
            cell = cell.tightened(turned)
        parts = [cell]
        if parts[0].log_mass > masses[index] - 0.5:
            axis = int(np.argmax((z - cell.middle) * (gradient - cell.slopes)))
            parts = [half.tightened(turned) for half in parts[0].halves(axis)]
        cells[index : index + 1] = parts
        masses[index : index + 1] = [part.log_mass for part in parts]
