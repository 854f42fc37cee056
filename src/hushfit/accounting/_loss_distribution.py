"""Composition by privacy loss distributions, on a grid that is chosen from the steps."""

import math

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.accounting._convolve import convolve, plan_window
from hushfit.accounting._discretize import Outline
from hushfit.accounting._lattice import LatticeCurve
from hushfit.accounting._tally import Counted

# One convolution serves every delta down to its floor. The floors avoid round numbers.
_FLOORS = [3e-4 * 1e-4**tier for tier in range(60)]
_TAIL_SHARE = 1e-4
_POINTS_PER_STEP_DEVIATION = 20
_POINTS_PER_TOTAL_DEVIATION = 200
_MOST_STEP_POINTS = 2**17
_MOST_POINTS = 2**21
_MOST_STEPS = 10**11
_CURVE_TIERS = 5


def _tier(delta: float) -> int:
    return sum(delta < floor for floor in _FLOORS[:-1])


class LossDistribution:
    """Dominating pairs compose (Zhu, Dong and Wang 2022), each order of the pair by itself."""

    def __init__(self, steps: Counted) -> None:
        self._steps = steps
        self._outlines: list[tuple[Outline, int]] = []
        self._curves: dict[int, list[LatticeCurve]] = {}

    def epsilon(self, delta: float) -> float:
        if delta == 0:
            return math.inf
        tier = _tier(delta)
        epsilon = self._epsilon(tier, delta)
        if _FLOORS[tier] <= delta < 1.5 * _FLOORS[tier] and tier + 1 < len(_FLOORS):
            # Keeps epsilon falling in delta across the seam between two convolutions.
            epsilon = min(epsilon, self._epsilon(tier + 1, _FLOORS[tier]))
        return epsilon

    def deltas(self, epsilons: Floats) -> Floats:
        best = np.ones_like(epsilons)
        for tier in range(_CURVE_TIERS):
            if curves := self._composed(tier):
                best = np.fmin(best, np.max([curve.deltas(epsilons) for curve in curves], axis=0))
            if best.min() >= 2 * _FLOORS[tier]:
                break
        return best

    def _epsilon(self, tier: int, delta: float) -> float:
        return max((curve.epsilon(delta) for curve in self._composed(tier)), default=math.inf)

    def _composed(self, tier: int) -> list[LatticeCurve]:
        if not self._outlines:
            self._outlines = [(Outline(step), count) for step, count in self._steps]
        if tier not in self._curves:
            self._curves[tier] = _compose(self._outlines, _FLOORS[tier])
        return self._curves[tier]


def _aligned(spacing: float, outlines: list[tuple[Outline, int]]) -> float:
    """Put the largest loss of the costliest pure step on the grid, since it often holds an atom."""
    pure = [(count * o.step.epsilon, o.step.epsilon) for o, count in outlines]
    _, atom = max((pair for pair in pure if spacing <= pair[1] <= 1e13), default=(0, spacing))
    return atom / math.ceil(atom / spacing)


def _compose(outlines: list[tuple[Outline, int]], floor: float) -> list[LatticeCurve]:
    """One curve for each order of the pair, or none if no grid of bounded size can serve."""
    steps = sum(count for _, count in outlines)
    tail = floor * _TAIL_SHARE
    deviation = math.sqrt(sum(count * outline.variance for outline, count in outlines))
    reach = max(outline.reach(tail / steps) for outline, _ in outlines)
    if steps > _MOST_STEPS or not (0 < deviation < math.inf and reach <= 1e13):
        return []
    # The grid adds a variance of about spacing^2 / 6 to each step.
    points = max(_POINTS_PER_STEP_DEVIATION * math.sqrt(steps), _POINTS_PER_TOTAL_DEVIATION)
    spacing = max(deviation / points, reach / _MOST_STEP_POINTS)
    for _ in range(4):
        spacing = _aligned(spacing, outlines)
        grids = [(outline.losses(spacing, tail / steps), count) for outline, count in outlines]
        sides = (0, -1) if any(len(orders) > 1 for orders, _ in grids) else (0,)
        problems = [[(orders[side], count) for orders, count in grids] for side in sides]
        windows = [plan_window(parts, spacing, deviation, floor, tail) for parts in problems]
        widest = max(window.high - window.low for window in windows)
        if widest < _MOST_POINTS:
            pairs = zip(problems, windows, strict=True)
            return [convolve(parts, spacing, window) for parts, window in pairs]
        spacing *= 1.5 * widest / _MOST_POINTS
    return []
