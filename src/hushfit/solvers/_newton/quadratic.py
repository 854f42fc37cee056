"""The quadratic model of loss, penalty and prior, in a geometry's coordinates and over the gain."""

import numpy as np

from hushfit._optim.problem import Problem
from hushfit._utils.arrays import Floats
from hushfit.solvers._newton.averaging import Sighting
from hushfit.solvers._newton.curvature import Bearings
from hushfit.solvers._newton.lasso import thresholded


class Quadratic:
    """For gradients that carry this much `noise`, near this `estimate`."""

    def __init__(
        self, problem: Problem, bearings: Bearings, noise: Floats, estimate: Floats
    ) -> None:
        self._geometry = geometry = bearings.geometry
        variances, gain, prior = geometry.variances, bearings.gain, bearings.prior
        self._ridge = noise / (bearings.stretch**2 * variances * prior.variances(geometry))
        self._home = prior.means(geometry, estimate)
        penalty = problem.objective.penalty
        # Clipping weakens the loss, so the penalty is weakened alike.
        self._l1 = (penalty.l1 if penalty else 0.0) * bearings.limits.weight / gain
        self._l2 = (penalty.l2 if penalty else 0.0) * bearings.limits.weight / gain
        squares = geometry.scales**2 * problem.design.penalised
        diagonal = squares if geometry.axes is None else geometry.axes**2 @ squares
        self.stiffness: Floats = variances + self._ridge + self._l2 * diagonal
        self.determined: Floats = 1 - self._ridge / self.stiffness
        # These turn squared coordinates, and a sighting's noise, into mean squared margins.
        self.importance: Floats = variances * gain / gain.sum()
        self.step_noise: Floats = (self.importance / (bearings.stretch * self.stiffness) ** 2).sum(
            1
        )

    def force(self, sighting: Sighting) -> Floats:
        """The gradient of all but the L1 penalty."""
        force = sighting.pull + self._ridge * (sighting.point - self._home)
        if self._l2.any():
            weights = self._geometry.weights(sighting.point) * self._geometry.design.penalised
            force += self._l2 * self._geometry.along_axes(weights)
        return force

    def step(self, sighting: Sighting, l1_pull: Floats) -> Floats:
        return (self.force(sighting) + l1_pull) / self.stiffness

    def aim(self, sighting: Sighting, size: float) -> Floats:
        """The minimiser, were the model stiffer by one over `size`."""
        free = sighting.point - size * self.force(sighting) / self.stiffness
        if not self._l1.any():
            return free
        return thresholded(self._geometry, free, self.stiffness / size, self._l1)

    def l1_pull(self, sighting: Sighting, aim: Floats, size: float) -> Floats:
        """The subgradient of the L1 penalty that led to this `aim`."""
        if not self._l1.any():
            return np.zeros_like(aim)
        return (sighting.point - aim) * self.stiffness / size - self.force(sighting)
