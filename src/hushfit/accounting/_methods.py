"""The composition theorems. Each gives a true bound by itself, so the accountant takes the least.

All allow a step to depend on earlier results, provided that the list of events does not.
Guarded by tests/accounting/test_composition.py.
"""

import math
from functools import cached_property
from typing import Protocol

import numpy as np
from scipy.special import gammaln

from hushfit._utils.arrays import Floats
from hushfit.accounting._gaussian import gaussian_epsilon
from hushfit.accounting._lattice import LatticeCurve
from hushfit.accounting._loss_distribution import LossDistribution
from hushfit.accounting._numerics import DOWN, TINY, ULP, UP, least_epsilon
from hushfit.accounting._renyi import renyi_deltas, renyi_epsilon
from hushfit.accounting._steps import Step
from hushfit.accounting._tally import Counted, exact_sum

_MOST_OPTIMAL_STEPS = 10**8


class Method(Protocol):
    def epsilon(self, delta: float) -> float: ...

    def deltas(self, epsilons: Floats) -> Floats: ...


class _Direct:
    """A single step's own curve. A removed record is never cheaper than an added one."""

    def __init__(self, step: Step) -> None:
        self._step = step

    def epsilon(self, delta: float) -> float:
        if self._step.mu is not None:
            return gaussian_epsilon(self._step.mu, delta)
        if delta < 1e-290:
            return self._step.epsilon
        found = least_epsilon(lambda e: float(self.deltas(np.array([e]))[0]), delta)
        return min(found, self._step.epsilon)

    def deltas(self, epsilons: Floats) -> Floats:
        return self._step.curve(epsilons)


class _Basic:
    """Epsilons add. One step that is not pure may use all of delta."""

    def __init__(self, pure: Counted, other: Step | None) -> None:
        self._total = exact_sum((step.epsilon, count) for step, count in pure)
        self._other = None if other is None else _Direct(other)

    def epsilon(self, delta: float) -> float:
        if self._other is None:
            return self._total
        return (self._total + self._other.epsilon(delta)) * UP

    def deltas(self, epsilons: Floats) -> Floats:
        left = epsilons - self._total
        if self._other is None:
            return np.where(left >= 0, 0.0, 1.0)
        return np.where(left >= 0, self._other.deltas(np.maximum(left, 0.0) * DOWN), 1.0)


class _Advanced:
    """Azuma's inequality on pure steps (Dwork, Rothblum and Vadhan 2010), with their exact mean."""

    def __init__(self, steps: Counted) -> None:
        self._mean = UP * sum(n * s.epsilon * math.tanh(s.epsilon / 2) for s, n in steps)
        self._deviation = UP * math.hypot(*(s.epsilon * math.sqrt(n) for s, n in steps))

    def epsilon(self, delta: float) -> float:
        if delta == 0:
            return math.inf
        return UP * (self._mean + self._deviation * math.sqrt(-2 * math.log(delta)))

    def deltas(self, epsilons: Floats) -> Floats:
        deviations = np.maximum(epsilons - self._mean, 0.0) / self._deviation
        return np.exp(-deviations * deviations / 2 * DOWN) + TINY


class _Optimal:
    """Exact for equal steps known only to be pure (Kairouz, Oh and Viswanath 2015)."""

    def __init__(self, epsilon: float, count: int) -> None:
        self._epsilon, self._count = epsilon, count

    @cached_property
    def _curve(self) -> LatticeCurve:
        epsilon, count = self._epsilon, self._count
        log_p = -math.log1p(math.exp(-epsilon))
        # By Hoeffding's inequality, less than the smallest float lies further out.
        mean, radius = count * math.exp(log_p), 19 * math.sqrt(count) + 1
        first = max(count // 2, math.floor(mean - radius))
        k = np.arange(first, min(count, math.ceil(mean + radius)) + 1.0)
        logs = gammaln(count + 1) - gammaln(k + 1) - gammaln(count - k + 1)
        logs += count * log_p - (count - k) * epsilon * DOWN
        rounding = 8 * ULP * (count * math.log(count + 1) + 750)
        return LatticeCurve((2 * first - count) * epsilon, 2 * epsilon, np.exp(logs + rounding), 0)

    def epsilon(self, delta: float) -> float:
        return self._curve.epsilon(delta) if delta else self._epsilon * self._count

    def deltas(self, epsilons: Floats) -> Floats:
        return self._curve.deltas(epsilons)


class _Renyi:
    """Renyi divergences add at each order (Mironov 2017); zCDP is the linear case."""

    def __init__(self, steps: Counted) -> None:
        self._steps = steps

    def _cumulant(self, t: Floats) -> Floats:
        return sum((n * step.cumulant(t) for step, n in self._steps), np.zeros_like(t))

    def epsilon(self, delta: float) -> float:
        return renyi_epsilon(self._cumulant, delta)

    def deltas(self, epsilons: Floats) -> Floats:
        return renyi_deltas(self._cumulant, epsilons)


def methods(steps: Counted) -> dict[str, Method]:
    """The methods that apply, by name. None does any real work until it is asked."""
    pure = [(step, count) for step, count in steps if step.epsilon < math.inf]
    others = [
        step for step, count in steps if step.epsilon == math.inf for _ in range(min(count, 2))
    ]
    single = len(steps) == 1 and steps[0][1] == 1
    found: dict[str, Method] = {}
    if not others or (pure and len(others) == 1):
        found["basic"] = _Basic(pure, others[0] if others else None)
    if not steps:
        return found
    if not others:
        found["advanced"] = _Advanced(steps)
        count = sum(count for _, count in steps)
        epsilon = steps[0][0].epsilon
        equal = all(step.epsilon == epsilon for step, _ in steps)
        if equal and count <= _MOST_OPTIMAL_STEPS and epsilon < 1e100:
            found["optimal"] = _Optimal(epsilon, count)
    if single and steps[0][0].rho is None:
        found["direct" if steps[0][0].mu is None else "gaussian"] = _Direct(steps[0][0])
    found["renyi"] = _Renyi(steps)
    if not single and not ("optimal" in found and all(step.two_point for step, _ in steps)):
        found["pld"] = LossDistribution(steps)
    return found
