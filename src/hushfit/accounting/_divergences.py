"""Hockey-stick divergences, contraction coefficients and local privacy.

E(P || Q) at epsilon is the largest P(A) - exp(epsilon) Q(A) over events A. Total variation is the
case epsilon = 0. Guarded by tests/accounting/test_divergences.py.
"""

import math
from collections.abc import Iterable

import numpy as np
from numpy.typing import ArrayLike

from hushfit._utils.arrays import Floats
from hushfit._utils.validation import fraction, non_negative, positive
from hushfit.accounting._gaussian import gaussian_delta
from hushfit.accounting._numerics import UP, numbers_between
from hushfit.exceptions import InputError

# Probabilities typed as decimals, such as 0.7 against 7 * 0.1, differ by rounding alone.
_SLACK = 1e-12


def _distributions(name: str, values: ArrayLike, axes: int) -> Floats:
    array = numbers_between(name, values, 1.0)
    if array.ndim != axes:
        shape = "a list of probabilities" if axes == 1 else "a matrix with one row for each input"
        raise InputError(f"{name} must be {shape}")
    if np.abs(array.sum(axis=-1) - 1).max() > 1e-9:
        subject = name if axes == 1 else f"each row of {name}"
        raise InputError(f"{subject} must sum to 1; divide by the total")
    return array


def _excess(p: Floats, q: Floats, epsilon: float) -> Floats:
    excess: Floats = np.maximum(p - math.exp(min(epsilon, 709.0)) * q, 0.0).sum(axis=-1)
    return np.minimum(excess, 1.0)


def hockey_stick(p: ArrayLike, q: ArrayLike, epsilon: float) -> float:
    """The divergence of finite distribution `p` from `q`: the sum of (p - exp(epsilon) q)_+.

    Parameters
    ----------
    p, q
        Probability vectors of one length.
    epsilon
        The order of the divergence. At 0 it is the total variation distance.
    """
    first, second = _distributions("p", p, 1), _distributions("q", q, 1)
    if len(first) != len(second):
        raise InputError(f"p has {len(first)} outcomes and q has {len(second)}; pad with zeros")
    return float(_excess(first, second, non_negative("epsilon", epsilon)))


def total_variation(p: ArrayLike, q: ArrayLike) -> float:
    """The total variation distance of two finite distributions."""
    return hockey_stick(p, q, 0.0)


def laplace_delta(epsilon: float, shift: float) -> float:
    """The hockey-stick divergence of two Laplace distributions `shift` scales apart, rounded up."""
    shortfall = non_negative("shift", shift) - non_negative("epsilon", epsilon)
    return min(-math.expm1(-shortfall / 2) * UP, 1.0) if shortfall > 0 else 0.0


def contraction(channel: ArrayLike, epsilon: float) -> float:
    """The largest factor by which a finite channel can keep the hockey-stick divergence.

    It is the largest divergence between two rows (Asoodeh, Diaz and Calmon 2020).

    Parameters
    ----------
    channel
        `channel[x][y]` is the probability of output y on input x.
    epsilon
        The order of the divergence.
    """
    rows, epsilon = _distributions("channel", channel, 2), non_negative("epsilon", epsilon)
    return max(float(_excess(row, rows, epsilon).max()) for row in rows)


def gaussian_contraction(epsilon: float, *, diameter: float, noise: float) -> float:
    """The largest share of the divergence at `epsilon` that remains after adding Gaussian noise.

    Parameters
    ----------
    epsilon
        The order of the hockey-stick divergence.
    diameter
        The largest distance between two inputs. If it is infinite, nothing contracts.
    noise
        The standard deviation.
    """
    diameter = diameter if diameter == math.inf else non_negative("diameter", diameter)
    return gaussian_delta(epsilon, diameter / positive("noise", noise))


def chain_bound(divergence: float, coefficients: Iterable[float]) -> float:
    """What can remain of `divergence` after channels with these coefficients at its epsilon."""
    factors = (fraction("a contraction coefficient", each) for each in coefficients)
    return math.prod(factors, start=fraction("divergence", divergence))


def is_ldp(channel: ArrayLike, epsilon: float, delta: float = 0.0) -> bool:
    """Whether a finite channel is (epsilon, delta)-locally private, to 1e-12 in epsilon."""
    slack = non_negative("epsilon", epsilon) + _SLACK
    return contraction(channel, slack) <= fraction("delta", delta)


def ldp_epsilon(channel: ArrayLike, delta: float = 0.0) -> float:
    """The smallest epsilon at which a finite channel is (epsilon, delta)-locally private."""
    rows, delta = _distributions("channel", channel, 2), fraction("delta", delta)
    if delta == 1:
        return 0.0
    worst = 0.0
    with np.errstate(divide="ignore", invalid="ignore"):
        for row in rows:
            # The events that matter are the outputs with the highest likelihood ratios.
            p, q = row[row > 0], rows[:, row > 0]
            order = np.argsort(np.log(q) - np.log(p), axis=1)
            gained = np.cumsum(p[order], axis=1) - delta
            risked = np.cumsum(np.take_along_axis(q, order, axis=1), axis=1)
            worst = float(np.max(np.log(gained) - np.log(risked), where=gained > 0, initial=worst))
    return worst * UP


def ldp_total_variation(epsilon: float, delta: float = 0.0, *, tight: bool = True) -> float:
    """A bound on the total variation contraction of any (epsilon, delta)-locally private channel.

    Randomised response attains the tight bound, (e^epsilon - 1 + 2 delta) / (e^epsilon + 1). The
    loose one, 1 - (1 - delta) e^-epsilon, follows from E >= e^epsilon TV + 1 - e^epsilon.
    """
    epsilon, delta = non_negative("epsilon", epsilon), fraction("delta", delta)
    pure = math.tanh(epsilon / 2) if tight else -math.expm1(-epsilon)
    return min((delta + (1 - delta) * pure) * UP, 1.0)
