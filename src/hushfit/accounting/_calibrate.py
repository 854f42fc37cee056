"""Find the least noise that meets a target."""

import math
from collections.abc import Callable
from functools import cache

from hushfit._utils import validation
from hushfit._utils.validation import Neighbors
from hushfit.accounting._accountant import Pricing
from hushfit.accounting._events import Event
from hushfit.accounting._numerics import boundary, log_ratio
from hushfit.accounting._tally import leaves
from hushfit.exceptions import InputError

_LEAST_NOISE, _MOST_NOISE = 1e-100, 1e100
_TOLERANCE = 1e-11
# The grid of a loss distribution moves with the noise, so more digits would mean nothing.
_GRID_TOLERANCE = 1e-5


def calibrate(
    make_event: Callable[[float], Event],
    *,
    epsilon: float,
    delta: float,
    neighbors: Neighbors = "add_remove",
) -> float:
    """Find the least noise that meets a privacy target.

    Parameters
    ----------
    make_event
        A function from a noise level to an event. More noise must not cost more.
    epsilon, delta, neighbors
        The target.

    Returns
    -------
    float
        A value that was checked against the target, so an `Accountant` agrees exactly.
    """
    epsilon, delta = validation.positive("epsilon", epsilon), validation.fraction("delta", delta)
    if delta == 1:
        raise InputError("delta must be below 1, such as 1e-6; at 1 no noise is needed")
    neighbors = validation.neighbors(neighbors)

    @cache
    def priced(noise: float) -> Pricing:
        return Pricing(leaves(make_event(noise), neighbors), neighbors)

    @cache
    def excess(noise: float, method: str | None) -> float:
        if method is None or method not in priced(noise).methods:
            return min(excess(noise, name) for name in priced(noise).methods)
        return log_ratio(priced(noise).epsilon(method, delta), epsilon)

    def best_method(noise: float) -> str:
        return min(priced(noise).methods, key=lambda name: excess(noise, name))

    # Searching with one method is several times faster. Another takes over only if it is better.
    noise, tried = 1.0, set[str]()
    method = "pld" if delta and "pld" in priced(noise).methods else best_method(noise)
    found = math.inf
    while method not in tried:
        tried.add(method)
        found = min(found, _search(excess, method, noise))
        noise = found if found < math.inf else _MOST_NOISE
        method = best_method(noise)
    if found == math.inf:
        raise InputError(
            f"no amount of noise reaches epsilon={epsilon:g} at delta={delta:g}; "
            "Gaussian noise needs delta above 0, and the other events must fit the target"
        )
    return found


def _search(excess: Callable[[float, str], float], method: str, noise: float) -> float:
    """The least noise that `method` accepts: infinity if it takes none."""
    value = excess(noise, method)
    direction, stride, slope = (1 if value > 0 else -1), 0.0, 1.0
    while True:
        # On logarithmic axes epsilon is nearly a line. Aim just past where it meets the target.
        aim = 1.05 * abs(value) / slope + 1e-3 if math.isfinite(value) else 2.0
        stride = min(max(aim, stride / 4), max(1.0, 2 * stride)) if slope > 0.1 else 2 * stride
        further = min(max(noise * math.exp(direction * stride), _LEAST_NOISE), _MOST_NOISE)
        if further == noise:
            return math.inf if value > 0 else _LEAST_NOISE
        following = excess(further, method)
        if (following > 0) != (value > 0):
            break
        gain = direction * (value - following) / stride
        slope = max(gain, 1e-3) if math.isfinite(gain) else 1e-3
        noise, value = further, following

    # The bracket is searched in log(noise), shifted so that the tolerance is relative to noise.
    points = {1000 + math.log(noise): noise, 1000 + math.log(further): further}

    def at(place: float) -> float:
        return excess(points.setdefault(place, math.exp(place - 1000)), method)

    unsafe, safe = ((place, at(place)) for place in sorted(points))
    tolerance = _GRID_TOLERANCE if method == "pld" else _TOLERANCE
    return points[boundary(at, safe, unsafe, tolerance / 1000)]
