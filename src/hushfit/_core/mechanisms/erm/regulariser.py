"""The part of a summed objective that ignores the rows."""

import dataclasses
import functools

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.constraints import Constraint, Hull, Unconstrained
from hushfit.constraints._projections import prox_in_place


@dataclasses.dataclass(frozen=True)
class Regulariser:
    """The sum of l1 |w| + l2 w^2 / 2 + linear w over flat weights, within a set.

    Within a set, all weights have one l1 and one l2, and within a hull l1 is zero. That is what
    makes `prox` exact. Guarded by tests/core/erm/test_certified.py.
    """

    l1: Floats
    l2: Floats
    linear: Floats
    constraint: Constraint

    def __post_init__(self) -> None:
        alike = np.ptp(self.l1) == 0 and np.ptp(self.l2) == 0
        if not (alike or isinstance(self.constraint, Unconstrained)):
            raise ValueError("a constraint leaves no weight free of the penalty")
        if isinstance(self.constraint, Hull) and self.l1.any():
            raise ValueError("an L1 penalty within a hull has no exact proximal step")

    @property
    def modulus(self) -> float:
        """Of its strong convexity."""
        return float(self.l2.min())

    @functools.cached_property
    def parameters(self) -> Floats:
        return self.constraint._parameters(self.l1.size)

    def tilted(self, linear: Floats) -> "Regulariser":
        return dataclasses.replace(self, linear=self.linear + linear)

    def value(self, w: Floats) -> Floats:
        """Of each point along the last axis, which must be in the set."""
        return np.asarray(np.abs(w) @ self.l1 + w * w @ self.l2 / 2 + w @ self.linear)

    def prox(self, w: Floats, step: float) -> Floats:
        """The u that minimises |u - w|^2 / 2 + step * value(u)."""
        moved = w - step * self.linear
        if isinstance(self.constraint, Unconstrained):
            moved -= np.clip(moved, -step * self.l1, step * self.l1)
            return moved / (1 + step * self.l2)
        l1, l2 = float(step * self.l1[0]), float(step * self.l2[0])
        prox_in_place(self.constraint._code, self.parameters, l1, l2, moved)
        return moved

    def prox_gap(self, w: Floats, step: float, found: Floats) -> float:
        """The e for which (w - found) / step is an e-subgradient at `found`, a point of the set.

        Only a projection onto a hull stops short. Its gap is what the best vertex would gain.
        """
        if not isinstance(self.constraint, Hull):
            return 0.0
        normal = (w - found) / step - self.linear - self.l2 * found
        return float(((self.constraint.vertices - found) @ normal).max(initial=0.0))

    def minimiser(self) -> Floats:
        """It needs a modulus above zero."""
        flat = dataclasses.replace(self, l2=self.l2 - self.modulus)
        return flat.prox(np.zeros(self.l1.size), 1 / self.modulus)
