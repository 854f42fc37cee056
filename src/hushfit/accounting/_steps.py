"""What is known of one step's privacy, in each currency that a composition method can use.

Guarded by tests/accounting/test_composition.py and test_against_dp_accounting.py.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.accounting._gaussian import gaussian_curve
from hushfit.accounting._numerics import UP
from hushfit.accounting._renyi import Cumulant, renyi_deltas

Curve = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Step:
    """Upper bounds that hold for every pair of neighbours."""

    curve: Curve
    """delta at each epsilon >= 0; for both orders of the pair unless `adding` is given."""
    cumulant: Cumulant
    epsilon: float = math.inf
    """The guarantee at delta = 0."""
    adding: Curve | None = None
    """The curve for an added record, when `curve` is that for a removed one."""
    mu: float | None = None
    """Set when the curve is the Gaussian one."""
    rho: float | None = None
    """Set when zCDP is all that is known."""
    two_point: bool = False
    """Pure DP is all that is known, so randomised response is the worst case."""
    attainable: bool = True
    """The curve belongs to some pair of distributions, so its convex hull is no lower."""


def gaussian_step(mu: float) -> Step:
    return Step(lambda e: gaussian_curve(e, mu), lambda t: t * (t + 1) * (mu * mu / 2), mu=mu)


def concentrated_step(rho: float) -> Step:
    def cumulant(t: Floats) -> Floats:
        return t * (t + 1) * rho

    return Step(lambda e: renyi_deltas(cumulant, e), cumulant, rho=rho, attainable=False)


def pure_cumulant(epsilon: float, t: Floats) -> Floats:
    """That of randomised response, of which every epsilon-DP step is a post-processing."""
    x = t * epsilon
    near = np.minimum(x, 30.0)
    exact = np.log1p(2 * np.sinh(near / 2) ** 2 + math.tanh(epsilon / 2) * np.sinh(near))
    cumulant: Floats = exact + (x - near)
    return cumulant


def _shortfall(epsilon: float, at: Floats) -> Floats:
    return np.minimum(at - epsilon, 0.0)


def pure_step(epsilon: float) -> Step:
    """Any epsilon-DP step (Kairouz, Oh and Viswanath 2015)."""
    return Step(
        lambda e: -np.expm1(_shortfall(epsilon, e)) * (UP / (1 + math.exp(-epsilon))),
        lambda t: pure_cumulant(epsilon, t),
        epsilon,
        two_point=True,
    )


def laplace_step(epsilon: float) -> Step:
    """Laplace noise against an L1 shift of `epsilon` scales; one axis is the worst direction.

    The Renyi divergence is from Mironov 2017, Proposition 6.
    """

    def cumulant(t: Floats) -> Floats:
        drop = np.log1p(t / (2 * t + 1) * np.expm1(-(2 * t + 1) * epsilon))
        return np.minimum(t * epsilon * UP + drop / UP, pure_cumulant(epsilon, t))

    return Step(lambda e: -np.expm1(_shortfall(epsilon, e) / 2) * UP, cumulant, epsilon)


def bounded_range_step(epsilon: float) -> Step:
    """Losses within [s - epsilon, s] for some s: epsilon^2/8-zCDP (Cesar and Rogers 2021).

    The curve is the largest of the two-point curves over s, found at s = (epsilon + e) / 2.
    """
    return Step(
        lambda e: np.expm1(_shortfall(epsilon, e) / 2) ** 2 / -math.expm1(-epsilon) * UP,
        lambda t: np.minimum(t * (t + 1) * (epsilon * epsilon / 8), pure_cumulant(epsilon, t)),
        epsilon,
    )
