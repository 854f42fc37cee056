"""Output and objective perturbation. Guarded by tests/core/erm/test_perturbation.py.

Any last noise but Gamma noise is exact and on a public grid. The solve and its certificate are
in floats, with room for rounding but no proved bound on it: hence "real arithmetic only".
"""

import dataclasses
import functools
import math
from typing import Any, ClassVar, Literal

import msgspec
import numpy as np

from hushfit._core.mechanisms.additive import AdditiveNoise, GaussianNoise, LaplaceNoise, Setting
from hushfit._core.mechanisms.erm.certified import certified_minimiser
from hushfit._core.mechanisms.erm.regulariser import Regulariser
from hushfit._core.mechanisms.erm.row_losses import RowLoss, SummedLoss
from hushfit._core.queries.base import Query
from hushfit._core.randomness.source import SecretSource
from hushfit._data.storage.partitions import Partitions
from hushfit._receipt.lines import Release
from hushfit._utils.arrays import Floats, Integers
from hushfit._utils.validation import Neighbors
from hushfit.accounting import ObjectivePerturbation, PureDP, PureObjectivePerturbation

_GRID_STEPS = 2**16  # across the distance that noise must hide, in each coordinate
_FARTHEST = 2.0**62  # grid steps; clamping to a box brings no two points further apart
_MARGIN = 1 + 1e-9


@dataclasses.dataclass(frozen=True)
class Minimiser:
    """The minimiser of the summed loss plus a regulariser of modulus m, to a tolerance.

    Claim: on neighbouring tables the results are within (kappa L + 2 tolerance) / m. The two
    objectives differ by a function that is kappa L-Lipschitz; add their growth inequalities
    (Chaudhuri, Monteleoni, Sarwate 2011). Each table carries the solver's error.
    """

    loss: RowLoss
    regulariser: Regulariser
    tolerance: float

    reads: ClassVar[str] = "rows"

    def __post_init__(self) -> None:
        if not (self.regulariser.modulus > 0 and self.tolerance > 0):
            raise ValueError("a certified solve needs a ridge and a tolerance")

    @property
    def error(self) -> float:
        return self.tolerance / self.regulariser.modulus

    def stability(self, kappa: int) -> float:
        return kappa * self.loss.lipschitz / self.regulariser.modulus + 2 * self.error

    def solve(self, parts: Partitions[Any], tilt: Floats | None = None) -> Floats:
        regulariser = self.regulariser if tilt is None else self.regulariser.tilted(tilt)
        with np.errstate(all="ignore"):
            return certified_minimiser(SummedLoss(self.loss, parts), regulariser, self.tolerance)


@dataclasses.dataclass(frozen=True)
class _Rounded(Query):
    """A point on a grid about a public origin, where neighbours' points are within `distance`.

    Claim: rounding adds one step at most to their difference in each coordinate.
    """

    origin: Floats
    distance: float

    @property
    def size(self) -> int:
        return self.origin.size

    @property
    def unit(self) -> float:
        return self.distance / _GRID_STEPS / math.sqrt(self.size)

    @property
    def bound(self) -> float:
        return (_GRID_STEPS + 1) * math.sqrt(self.size)

    def sensitivity(self, neighbors: Neighbors, norm: Literal[1, 2] = 2) -> float:
        return self.bound if norm == 2 else self.l1_bound

    def partial(self, part: Floats) -> Integers:
        steps = np.clip((part - self.origin) / self.unit, -_FARTHEST, _FARTHEST)
        return np.asarray(np.rint(steps), np.int64)

    def noisy(
        self, noise: AdditiveNoise, point: Floats, setting: Setting, secret: SecretSource
    ) -> Floats:
        return self.origin + noise.randomise(self, self.partial(point), setting, secret).value

    def drawn(
        self, noise: AdditiveNoise, point: Floats, answer: Floats, setting: Setting
    ) -> tuple[str, float, Floats]:
        distribution = "gaussian" if isinstance(noise, GaussianNoise) else "laplace"
        return distribution, noise.scale(self, setting), np.rint((answer - point) / self.unit)


class _OfMinimiser:
    def distance_ratio(self, query: Minimiser, a: Floats, b: Floats, setting: Setting) -> float:
        """For audits: how far the solution moved, with any tilt alike, over how far it may."""
        return float(np.linalg.norm(a - b)) / query.stability(setting.kappa)

    def exact(self, query: Minimiser, parts: Partitions[Any], secret: SecretSource) -> Floats:
        return query.solve(parts)


def _terms(query: Minimiser) -> str:
    return (
        f"gradients of norm {query.loss.lipschitz:.4g} at most, a ridge of "
        f"{query.regulariser.modulus:.4g} on their sum, solved to {query.tolerance:.3g}"
    )


def gamma_vector(scale: float, size: int, secret: SecretSource) -> Floats:
    """Of density proportional to exp(-|z| / scale): a Gamma radius in a uniform direction."""
    direction = secret.normal(size)
    radius = -scale * np.log(secret.uniform(size)).sum()
    return np.asarray(direction * (radius / np.linalg.norm(direction)))


@dataclasses.dataclass(frozen=True)
class OutputNoise(_OfMinimiser):
    """Claim: that of `noise`, for the stability of the minimiser as its sensitivity."""

    noise: AdditiveNoise

    def _grid(self, query: Minimiser, setting: Setting) -> _Rounded:
        return _Rounded(query.regulariser.minimiser(), query.stability(setting.kappa))

    def charge(self, query: Minimiser, setting: Setting, purpose: str) -> Release:
        line = self.noise.charge(self._grid(query, setting), setting, purpose)
        return msgspec.structs.replace(
            line,
            mechanism=f"{line.mechanism} on a certified minimiser",
            real_arithmetic_only=True,
            note=_terms(query),
        )

    def randomise(
        self, query: Minimiser, exact: Floats, setting: Setting, secret: SecretSource
    ) -> Floats:
        return self._grid(query, setting).noisy(self.noise, exact, setting, secret)

    def drawn_noise(
        self, query: Minimiser, exact: Floats, answer: Floats, setting: Setting
    ) -> tuple[str, float, Floats]:
        return self._grid(query, setting).drawn(self.noise, exact, answer, setting)


@dataclasses.dataclass(frozen=True)
class GammaOutputNoise(_OfMinimiser):
    """Claim: epsilon-DP, by the triangle inequality (Chaudhuri, Monteleoni, Sarwate 2011)."""

    epsilon: float

    def scale(self, query: Minimiser, setting: Setting) -> float:
        return query.stability(setting.kappa) / self.epsilon * _MARGIN

    def charge(self, query: Minimiser, setting: Setting, purpose: str) -> Release:
        return Release(
            purpose=purpose,
            mechanism="Gamma noise on a certified minimiser",
            sensitivity=query.stability(setting.kappa),
            noise=self.scale(query, setting),
            event=PureDP(self.epsilon),
            real_arithmetic_only=True,
            note=_terms(query),
        )

    def randomise(
        self, query: Minimiser, exact: Floats, setting: Setting, secret: SecretSource
    ) -> Floats:
        return exact + gamma_vector(self.scale(query, setting), exact.size, secret)


def is_rank_one(loss: RowLoss, setting: Setting) -> bool:
    """Whether one unit's gradient keeps to one direction, and so its Hessian has rank one."""
    return loss.outputs == 1 and setting.header.unit == "row"


@dataclasses.dataclass(frozen=True)
class ObjectiveNoise(_OfMinimiser):
    """Add a secret linear term to the objective, solve, and hide the solver's error with `output`.

    The term is Gaussian if `output` is, and Gamma otherwise, at `multiplier` times L.
    Claim: the accountant's (Redberg, Koskela, Wang 2023; Iyengar et al. 2019). The Gaussian form
    needs rank one. The pure form needs only the gradient's norm and the change in the log
    determinant (Chaudhuri, Monteleoni, Sarwate 2011). If A >= m I, a unit's Hessian H adds from 0
    to trace(H) / m to log det A at any rank, so replacing a unit costs no more than adding one.
    A set, an L1 term and a knee are limits of smooth terms (Kifer, Smith, Thakurta 2012).
    """

    multiplier: float
    output: GaussianNoise | LaplaceNoise

    def _grid(self, query: Minimiser) -> _Rounded:
        return _Rounded(query.regulariser.minimiser(), 2 * query.error)

    def event(
        self, query: Minimiser, setting: Setting
    ) -> ObjectivePerturbation | PureObjectivePerturbation:
        loss, ridge = query.loss, query.regulariser.modulus
        gaussian, rank_one = isinstance(self.output, GaussianNoise), is_rank_one(loss, setting)
        if not (loss.curved and loss.width == 0 and (rank_one or not gaussian)):
            raise AssertionError("the proof of objective perturbation does not cover this loss")
        # The event states the rank-one Hessian that would cost as much.
        smoothness = loss.smoothness if rank_one else ridge * math.expm1(loss.trace / ridge)
        shared = {"smoothness": smoothness * _MARGIN, "regularization": ridge}
        if isinstance(self.output, LaplaceNoise):
            make = functools.partial(PureObjectivePerturbation, output_epsilon=self.output.epsilon)
            return make(self.multiplier, **shared)
        tolerance = query.tolerance * (1 + 1 / _GRID_STEPS)
        output_noise = 2 * tolerance / ridge / self.output.mu
        return ObjectivePerturbation(
            self.multiplier, tolerance=tolerance, output_noise=output_noise, **shared
        )

    def charge(self, query: Minimiser, setting: Setting, purpose: str) -> Release:
        self.output.scale(self._grid(query), setting)  # It may refuse, which must come first.
        distribution = "Gaussian" if isinstance(self.output, GaussianNoise) else "Gamma"
        return Release(
            purpose=purpose,
            mechanism=f"{distribution} noise in the objective",
            sensitivity=setting.kappa * query.loss.lipschitz,
            noise=self.multiplier * query.loss.lipschitz,
            event=self.event(query, setting),
            real_arithmetic_only=True,
            note=_terms(query),
        )

    def exact(self, query: Minimiser, parts: Partitions[Any], secret: SecretSource) -> Floats:
        scale, size = self.multiplier * query.loss.lipschitz, query.loss.size
        if isinstance(self.output, GaussianNoise):
            return query.solve(parts, scale * secret.normal(size))
        return query.solve(parts, gamma_vector(scale, size, secret))

    def randomise(
        self, query: Minimiser, exact: Floats, setting: Setting, secret: SecretSource
    ) -> Floats:
        return self._grid(query).noisy(self.output, exact, setting, secret)

    def drawn_noise(
        self, query: Minimiser, exact: Floats, answer: Floats, setting: Setting
    ) -> tuple[str, float, Floats]:
        return self._grid(query).drawn(self.output, exact, answer, setting)
