"""The public constants of the local randomisers, which client and server work out alike."""

import functools
import math
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy import special

from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError

SphereName = Literal["privunit", "djw"]

REPORT_DECIMALS = 7

_COIN_STEPS = 2**32
_LEAST_EPSILON = 1e-4
# More than this buys no accuracy that matters, and using less than was charged is safe.
_MOST_EPSILON = 100.0


def _usable(epsilon: float) -> float:
    if validation.positive("epsilon", epsilon) < _LEAST_EPSILON:
        raise InputError(f"a local report needs epsilon of {_LEAST_EPSILON:g} or more")
    return min(float(epsilon), _MOST_EPSILON)


def _coin_below(chance: float) -> float:
    """A chance that the exact coin can realise, below `chance` even after rounding errors."""
    return max(math.floor(chance * (1 - 1e-12) * _COIN_STEPS), 0) / _COIN_STEPS


@dataclass(frozen=True)
class Sphere:
    """A unit vector that falls, with `cap_chance`, in a cap that covers `cap_mass` of the sphere.

    Claim: the density inside the cap is at most e^epsilon times that outside, and neither value
    depends on where the cap is, so the report is epsilon-LDP in real arithmetic. Its mean is
    `shrinkage` times the cap's axis. Sources: Duchi, Jordan and Wainwright (2013) for the
    hemisphere, Bhowmick et al. (2018) for smaller caps. Guarded by tests/local/test_randomisers.py.
    """

    dimension: int
    cap_mass: float
    cap_chance: float
    shrinkage: float


def _cap_chance(mass: Floats, epsilon: float) -> Floats:
    return np.asarray(special.expit(special.logit(mass) + epsilon))


def _shrinkage(dimension: int, mass: Floats, chance: Floats) -> Floats:
    if dimension == 1:
        return 2 * chance - 1
    shape = (dimension - 1) / 2
    depth = special.betaincinv(shape, shape, mass)  # The cap's rim is at height 1 - 2 depth.
    moment = np.exp(shape * np.log(4 * depth * (1 - depth)) - special.betaln(0.5, shape))
    return np.asarray(moment / (dimension - 1) * (chance / mass - (1 - chance) / (1 - mass)))


def _best_cap_mass(dimension: int, epsilon: float) -> float:
    low, high = -epsilon - 1, math.log(0.5)
    for _ in range(4):
        logs = np.linspace(low, high, 33)
        masses = np.exp(logs)
        best = int(_shrinkage(dimension, masses, _cap_chance(masses, epsilon)).argmax())
        low, high = logs[max(best - 1, 0)], logs[min(best + 1, logs.size - 1)]
    return float(masses[best])


@functools.lru_cache(maxsize=64)
def sphere(name: SphereName, dimension: int, epsilon: float) -> Sphere:
    if name not in ("privunit", "djw"):
        raise InputError(f"mechanism must be 'privunit' or 'djw', not {name!r}")
    epsilon = _usable(epsilon)
    mass = 0.5 if name == "djw" or dimension == 1 else _best_cap_mass(dimension, epsilon)
    chance = _coin_below(float(_cap_chance(np.array(mass), epsilon)))
    shrinkage = float(_shrinkage(dimension, np.array(mass), np.array(chance)))
    return Sphere(dimension, mass, chance, shrinkage)


@dataclass(frozen=True)
class Response:
    """Randomised response: the true level with `truth_chance`, and otherwise a uniform level.

    Claim: no level is more than 1 + levels * truth_chance / (1 - truth_chance) <= e^epsilon times
    as likely under one input as under another, exactly, since the coins are exact (Warner 1965;
    Kairouz, Oh and Viswanath 2014). Guarded by tests/local/test_randomisers.py.
    """

    levels: int
    truth_chance: float


def response(levels: int, epsilon: float) -> Response:
    odds = math.expm1(_usable(epsilon))
    chance = _coin_below(odds / (odds + levels))
    if not chance:
        raise InputError(f"epsilon {epsilon:g} is too small for {levels} levels; use fewer levels")
    return Response(levels, chance)
