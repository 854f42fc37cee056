"""The same problem in units that make features and target about one in size.

It is a change of variables by released scales, so the minimiser in the user's units is unchanged.
"""

import dataclasses
import math
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from hushfit._optim.problem import Objective
from hushfit._schema.columns import LARGEST_BOUND, NumericColumn
from hushfit._schema.layout import Scale, scale_of
from hushfit._utils.arrays import Floats
from hushfit.constraints import Box, Constraint, Hull, L1Ball, L2Ball, Simplex, Unconstrained
from hushfit.losses._facts import Derivative, Link
from hushfit.penalties import ElasticNet

_WIDEST_GAP = 1e100
_LEAST_THRESHOLD = 1e-40  # in target spreads; no float tells a Huber loss this sharp from |r|


class Units(NamedTuple):
    """A solver sees (x - mean) / spread for each feature, and likewise for the target."""

    features: tuple[Scale, ...]
    target: Scale | None
    objective: Objective


def _is_loss_alone(objective: Objective) -> bool:
    penalised = objective.penalty is not None and objective.penalty.strength > 0
    return isinstance(objective.constraint, Unconstrained) and not penalised


def is_free(objective: Objective) -> bool:
    """Whether the objective sees the weights through the margins alone."""
    return objective.loss.is_margin and _is_loss_alone(objective)


def _follows_a_shift(objective: Objective) -> bool:
    """Whether moving every row moves the minimiser by just as much."""
    return objective.loss._facts.derivative is Derivative.RADIAL and _is_loss_alone(objective)


def choose_units(
    objective: Objective,
    features: list[NumericColumn],
    target: NumericColumn | None,
    *,
    rescale: bool,
    intercept: bool,
    dense: bool,
) -> Units:
    scales = [scale_of(column) for column in features]
    if not (intercept or (dense and _follows_a_shift(objective))):
        scales = [scale.uncentred() for scale in scales]
    rescale = rescale and objective.loss.is_margin
    # Only under the identity link do the weights follow the unit of the target.
    facts = objective.loss._facts
    degree = (facts.degree or 0) if facts.link is Link.IDENTITY else 0
    outcome = None if target is None else _target_scale(target, degree > 0, intercept)
    if outcome is not None and not (rescale and degree):
        outcome = outcome._replace(spread=1.0)
    common = math.hypot(*(scale.spread for scale in scales)) / math.sqrt(len(scales))
    simplex = isinstance(objective.constraint, Simplex)
    if outcome is not None and simplex and rescale and degree:
        # The features take the target's unit, which must leave them within the range of floats.
        spread = min(max(outcome.spread, common / _WIDEST_GAP), common * _WIDEST_GAP)
        outcome = outcome._replace(spread=spread)
    size = outcome.spread if outcome else 1.0
    if simplex or not rescale:
        common = size
    if not (rescale and is_free(objective)):
        scales = [_in_unit(scale, common) for scale in scales]
    weight = _representable(size / common)
    return Units(tuple(scales), outcome, _restated(objective, size, weight, degree))


def _in_unit(scale: Scale, unit: float) -> Scale:
    """A column so small in this unit that its steps could underflow counts as constant."""
    if scale.reach < unit / _WIDEST_GAP**2:
        return Scale(scale.mean, scale.mean, scale.mean, unit)
    return scale._replace(spread=unit)


def _target_scale(target: NumericColumn, residual: bool, intercept: bool) -> Scale:
    lower, upper, mean, spread = scale_of(target)
    lower = -LARGEST_BOUND if lower is None else lower
    scale = Scale(lower, LARGEST_BOUND if upper is None else upper, mean, spread)
    return scale if residual and intercept else scale.uncentred()


def _restated(objective: Objective, size: float, weight: float, degree: float) -> Objective:
    """For a target in multiples of `size`, and weights in multiples of `weight`."""
    loss, penalty, unit = objective.loss, objective.penalty, size
    slope = size ** (degree - 1) if degree else 1.0  # the user's slope for a slope of one
    if loss._facts.derivative is Derivative.CLIPPED_LINEAR and size != 1:
        # A higher threshold only multiplies so sharp a loss, and the penalty follows it.
        unit = slope = min(slope, loss.slope_bound / _LEAST_THRESHOLD)
    loss = loss if size == 1 else loss._in_units(unit)
    if penalty is not None and penalty.strength and (size, weight) != (1, 1):
        per_loss = _representable(weight / size / slope)
        l1, l2 = min(penalty.l1 * per_loss, 1e150), min(penalty.l2 * per_loss * weight, 1e150)
        penalty = ElasticNet(l1 + l2, l1 / (l1 + l2)) if l1 + l2 else None
    return Objective(loss, penalty, _shrunk(objective.constraint, weight))


def _representable(size: float) -> float:
    """A change of units comes after the charge, so it must not overflow or round to zero."""
    return min(max(size, 1 / LARGEST_BOUND), LARGEST_BOUND)


def _shrunk(region: Constraint, by: float) -> Constraint:
    def divided(ends: ArrayLike) -> Floats:
        with np.errstate(over="ignore"):
            finite = np.clip(np.divide(ends, by), -LARGEST_BOUND, LARGEST_BOUND)
        return np.where(np.isinf(ends), ends, finite)

    if isinstance(region, L1Ball | L2Ball):
        return dataclasses.replace(region, radius=_representable(region.radius / by))
    if isinstance(region, Box):
        return Box(divided(region.lower), divided(region.upper))
    return Hull(divided(region.vertices)) if isinstance(region, Hull) else region
