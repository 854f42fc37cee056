"""The exact curve of the Gaussian mechanism (Balle and Wang 2018), rounded the safe way.

Guarded against 120-digit arithmetic in tests/accounting/test_gaussian.py.
"""

import math
from typing import Any

import numpy as np
from scipy.special import erfcx

from hushfit._utils.validation import fraction, non_negative
from hushfit.accounting._numerics import TINY, ULP, UP, boundary, least_epsilon, log_ratio

_NARROW = 0.04
_ROUNDING = 1 + 5e-12
_NODE = math.sqrt(0.15)


def _mills(x: Any) -> Any:
    return math.sqrt(math.pi / 2) * erfcx(x * math.sqrt(0.5))


def _narrow_drop(start: Any, width: Any) -> Any:
    """Mills(start) - Mills(start + width) by Gauss-Legendre, where subtracting would cancel."""
    low, middle, high = (start + width * node for node in (0.5 - _NODE, 0.5, 0.5 + _NODE))
    falls = 5 * (low * _mills(low) + high * _mills(high)) + 8 * middle * _mills(middle)
    return width * (1 - falls / 18)


def beyond(threshold: Any, mu: Any) -> Any:
    """The divergence earned past `threshold` standard deviations above the nearer mean."""
    start = np.minimum(np.maximum(threshold, -9.0), 40.0)
    if isinstance(mu, float):
        drop = _narrow_drop(start, mu) if mu < _NARROW else _mills(start) - _mills(start + mu)
    else:
        narrow = _narrow_drop(start, np.minimum(mu, _NARROW))
        drop = np.where(mu < _NARROW, narrow, _mills(start) - _mills(start + mu))
    delta = np.exp(-0.5 * start * start) * drop * (_ROUNDING / math.sqrt(2 * math.pi))
    return np.minimum(delta + TINY, 1.0)


def gaussian_curve(epsilon: Any, mu: Any) -> Any:
    """An upper bound on delta for numbers or arrays, mu > 0, even if mu is a few ulps too low."""
    return beyond(epsilon / mu * (1 - 4 * ULP) - mu * (0.5 + 2 * ULP), mu)


def gaussian_delta(epsilon: float, mu: float) -> float:
    """The hockey-stick divergence of two Gaussians `mu` standard deviations apart, rounded up."""
    epsilon = non_negative("epsilon", epsilon)
    if mu == math.inf:
        return 1.0
    mu = non_negative("mu", mu)
    return float(gaussian_curve(epsilon, mu)) if mu else 0.0


def gaussian_epsilon(mu: float, delta: float) -> float:
    """The smallest epsilon of a mu-GDP mechanism at `delta`, rounded up."""
    delta = fraction("delta", delta)
    mu = mu if mu == math.inf else non_negative("mu", mu)
    if mu == 0 or delta == 1:
        return 0.0
    if mu == math.inf or delta == 0:
        return math.inf
    by_tail_bound = mu * (mu / 2 + math.sqrt(-2 * math.log(delta))) * UP + TINY
    if delta < 1e-300 or by_tail_bound > 1e290:
        return by_tail_bound
    return least_epsilon(lambda epsilon: float(gaussian_curve(epsilon, mu)), delta, by_tail_bound)


def gaussian_mu(epsilon: float, delta: float) -> float:
    """The largest mu that is (epsilon, delta)-DP, rounded down. Noise is sensitivity / mu.

    The result leaves room for rounding: split its square into shares, and they still fit.
    """
    epsilon, delta = non_negative("epsilon", epsilon), fraction("delta", delta)
    if delta in (0, 1):
        return math.inf if delta else 0.0

    def excess(mu: float) -> float:
        return log_ratio(float(gaussian_curve(epsilon, mu)), delta)

    tail = math.sqrt(-math.log(delta))
    by_tail_bound = epsilon / (math.sqrt(tail * tail + epsilon) + tail) * math.sqrt(2)
    mu = max(by_tail_bound, delta) * (1 - 1e-14)
    if delta >= 1e-300:
        safe = (mu, min(excess(mu), 0.0))
        while (value := excess(2 * safe[0])) <= 0:
            safe = (2 * safe[0], value)
        mu = boundary(excess, safe, (2 * safe[0], value), 1e-13)
    return mu * (1 - 2e-12)
