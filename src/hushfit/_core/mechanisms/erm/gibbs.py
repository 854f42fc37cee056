"""One exact draw from the density exp(-k * objective).

Guarded by tests/core/erm/test_samplers.py.
"""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any, ClassVar

import numpy as np

from hushfit._core.mechanisms.additive import Setting
from hushfit._core.mechanisms.erm import rejection
from hushfit._core.mechanisms.erm.regulariser import Regulariser
from hushfit._core.mechanisms.erm.row_losses import RowLoss, SummedLoss
from hushfit._core.randomness.source import SecretSource
from hushfit._data.storage.partitions import Partitions
from hushfit._receipt.lines import Release
from hushfit._utils.arrays import Floats
from hushfit.accounting import BoundedRange, GaussianDP
from hushfit.losses._codes import DISTANCE, HINGE, QUANTILE

WALL_ROOM = 1.05  # the radius of the support, over that at which its wall starts

_SHORT = 1 - 1e-9


@dataclasses.dataclass(frozen=True)
class Density(ABC):
    """The summed loss, on a support within a public ball, with a prior that ignores the rows."""

    loss: RowLoss
    regulariser: Regulariser
    centre: Floats
    radius: float
    coldest: float  # the largest k that is of any use

    reads: ClassVar[str] = "rows"
    sampler: ClassVar[str]

    @property
    def span(self) -> float:
        """Of one unit's loss over the support."""
        return 2 * self.radius * self.loss.lipschitz

    @abstractmethod
    def draws(self, summed: SummedLoss, k: float, secret: SecretSource) -> Iterator[Floats]: ...


@dataclasses.dataclass(frozen=True)
class OnALine(Density):
    """One weight, and an objective of straight pieces. The ball is the interval itself.

    Claim: a piece is chosen by its integral and then inverted, which gives the exact distribution.
    """

    sampler = "piece by piece"

    def pieces(self, summed: SummedLoss, k: float) -> tuple[Floats, Floats, Floats]:
        """The ends, and each piece's slope and the logarithm of its mass."""
        kinked = self.loss.code in (DISTANCE, HINGE, QUANTILE) and not self.loss.width
        if self.loss.size != 1 or not kinked or self.regulariser.l2.any():
            raise AssertionError("this objective is not made of straight pieces")
        kinks, jumps, first = _kinks(summed)
        l1, middle = self.regulariser.l1[0], self.centre[0]
        lower, upper = middle - self.radius, middle + self.radius
        kinks, jumps = np.clip(np.append(kinks, 0.0), lower, upper), np.append(jumps, 0.0)
        order = np.argsort(kinks)
        ends = np.concatenate([[lower], kinks[order], [upper]])
        slopes = first + np.append(0.0, np.cumsum(jumps[order]))
        slopes = k * (slopes + self.regulariser.linear[0] + np.where(ends[:-1] < 0, -l1, l1))
        widths = np.diff(ends)
        # Heights count from the mode. From an end, their rounding could outweigh a piece's width,
        # and the tiny piece that one row cuts off would be drawn as often as any other.
        rises, falling = np.abs(slopes) * widths, slopes < 0
        heights = np.append(np.cumsum((rises * falling)[::-1])[::-1], 0.0)
        heights += np.append(0.0, np.cumsum(rises * ~falling))
        falls = rejection.log_integrals(np.abs(slopes), 0 * widths, widths)
        return ends, slopes, falls - np.minimum(heights[:-1], heights[1:])

    def draws(self, summed: SummedLoss, k: float, secret: SecretSource) -> Iterator[Floats]:
        ends, slopes, masses = self.pieces(summed, k)
        while True:
            at = np.array([rejection.choose(masses, secret)])
            yield rejection.quantiles(slopes[at], ends[at], ends[at + 1], secret.uniform(1))


def _kinks(summed: SummedLoss) -> tuple[Floats, Floats, float]:
    """Where each row bends the loss, how much, and the slope to the left of them all."""
    dense, starts, _, values, steps, y, shares = summed.rows
    x = dense.sum(axis=1) * steps[0]
    x[np.diff(starts) > 0] += values * steps[0]
    if summed.loss.code == DISTANCE:
        return x, 2 * shares, -float(shares.sum())
    jumps, divisor = shares * np.abs(x), np.where(x == 0, 1.0, x)
    if summed.loss.code == HINGE:
        kinks = np.where(y > 0.5, 1.0, -1.0) / divisor
        return kinks, jumps, -float(jumps @ (kinks > 0))
    quantile = summed.loss.parameter
    return y / divisor, jumps, -float(jumps @ np.where(x > 0, quantile, 1 - quantile))


@dataclasses.dataclass(frozen=True)
class OnABall(Density):
    """Any objective in a few dimensions.

    A density that is pressed against a face, or a set with no volume, would defeat rejection. So
    the set and the L1 penalty enter by their Moreau envelope of this `stiffness`, which is convex
    and ignores the rows, as any prior may. `settled` then takes a draw into the set.

    Claim: on the ball, neighbours' potentials differ by k times one unit's loss and nothing else,
    and each is k m-strongly convex (an envelope is convex: Moreau 1965). That is all `Gibbs` asks.
    `settled` ignores the rows, so it is post-processing.
    """

    stiffness: float

    sampler = "by rejection"

    @property
    def _kinked(self) -> Regulariser:
        zeros = np.zeros(self.loss.size)
        return dataclasses.replace(self.regulariser, l2=zeros, linear=zeros)

    def settled(self, w: Floats) -> Floats:
        return self._kinked.prox(w, 1 / self.stiffness)

    def potential(self, summed: SummedLoss, k: float) -> rejection.Potential:
        kinked, l2, linear = self._kinked, self.regulariser.l2, self.regulariser.linear
        # This acts beyond the support only, and keeps proposals near it however many rows pull.
        outer = 2 * self.loss.lipschitz * float(summed.weights.sum())

        def at(w: Floats) -> tuple[float, Floats]:
            value, gradient = summed.change_and_gradient(self.centre, w)
            near, offset = kinked.prox(w, 1 / self.stiffness), w - self.centre
            length = float(np.linalg.norm(offset))
            past, beyond = max(length - self.radius / WALL_ROOM, 0), max(length - self.radius, 0)
            value += float(offset @ (l2 * (w + self.centre) / 2 + linear) + kinked.value(near))
            value += self.stiffness / 2 * float((w - near) @ (w - near) + past * past)
            value += outer * beyond
            gradient += l2 * w + linear + self.stiffness * (w - near)
            if past:
                gradient += offset * ((self.stiffness * past + outer * (beyond > 0)) / length)
            return k * value, k * gradient

        return at

    def draws(self, summed: SummedLoss, k: float, secret: SecretSource) -> Iterator[Floats]:
        potential = self.potential(summed, k)
        return map(self.settled, rejection.exact_draws(potential, self.centre, self.radius, secret))


@dataclasses.dataclass(frozen=True)
class Gibbs:
    """Assumes the bounds of `RowLoss`, and a convex support and prior that ignore the rows.

    Claim, for `BoundedRange`: at k = epsilon / (kappa * span) the privacy losses span epsilon
    (McSherry and Talwar 2007). For `GaussianDP`: with a ridge m, mu = kappa L sqrt(k / m) (Gopi,
    Lee, Liu 2022). Both are of the exact distribution, in real arithmetic, and hold for any
    lower k.
    """

    event: BoundedRange | GaussianDP

    def inverse_temperature(self, query: Density, setting: Setting) -> float:
        if isinstance(self.event, BoundedRange):
            k = self.event.epsilon / (setting.kappa * query.span)
        else:
            k = (self.event.mu / (setting.kappa * query.loss.lipschitz)) ** 2
            k *= query.regulariser.modulus
        return min(k * _SHORT, query.coldest)

    def charge(self, query: Density, setting: Setting, purpose: str) -> Release:
        k = self.inverse_temperature(query, setting)
        sensitivity, noise = setting.kappa * query.span, 1 / k
        if isinstance(self.event, GaussianDP):
            sensitivity = setting.kappa * query.loss.lipschitz
            noise = math.sqrt(query.regulariser.modulus / k)
        return Release(
            purpose=purpose,
            mechanism=f"exponential mechanism, sampled {query.sampler}",
            sensitivity=sensitivity,
            noise=noise,
            event=self.event,
            real_arithmetic_only=True,
            note=f"the density is exp(-{k:.4g} * summed objective)",
        )

    def exact(self, query: Density, parts: Partitions[Any], secret: SecretSource) -> SummedLoss:
        return SummedLoss(query.loss, parts)

    def randomise(
        self, query: Density, exact: SummedLoss, setting: Setting, secret: SecretSource
    ) -> Floats:
        with np.errstate(all="ignore"):
            return next(query.draws(exact, self.inverse_temperature(query, setting), secret))

    def distance_ratio(
        self, query: Density, a: SummedLoss, b: SummedLoss, setting: Setting
    ) -> float:
        """For audits: the change in the objective at some points, over what is allowed for."""
        rays = SecretSource(0).normal((16, query.loss.size))
        rays *= query.radius / np.linalg.norm(rays, axis=1, keepdims=True)
        points = query.centre + np.concatenate([rays, -rays, rays / 100])
        pairs = [[each.change_and_gradient(query.centre, w) for each in (a, b)] for w in points]
        if isinstance(self.event, BoundedRange):
            return float(np.ptp([u[0] - v[0] for u, v in pairs])) / (setting.kappa * query.span)
        steepest = max(float(np.linalg.norm(u[1] - v[1])) for u, v in pairs)
        return steepest / (setting.kappa * query.loss.lipschitz)
