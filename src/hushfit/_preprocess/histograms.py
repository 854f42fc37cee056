"""Read a column's range from its noisy histograms. This is post-processing."""

import itertools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import log_ndtr

from hushfit._core.queries.histograms import LOWEST_POWER, POWERS, ZERO_BIN
from hushfit._utils.arrays import Flags, Floats

_POWERS = np.arange(POWERS) + LOWEST_POWER
_EDGES = 4.0 ** (_POWERS + 1)
# Deviations that a bin must reach. There are few everyday sizes and many others, so noise alone
# seldom reaches either figure, and a real column usually has an everyday size.
_NEEDED = np.where((_POWERS >= -3) & (_POWERS <= 10), 3.3, 5.0) + np.array([[0.0], [0.3]])
_NEIGHBOUR = 2.0
_APART = np.array(6.0)  # deviations that numbers apart from the body of a column must reach
_GAP = 4  # empty powers of four that set outliers apart from the body of a column
_OUTLIERS = 0.05


class Extent(NamedTuple):
    """A range that holds zero and nearly all the numbers. Surely, `tail_share` of the rows lie
    beyond `tail`, in the outermost bin.
    """

    lower: float
    upper: float
    tail: float = 0.0
    tail_share: float = 0.0


def _as_rare(deviations: Floats, laplace: bool) -> Floats:
    """What the noise passes as seldom as Gaussian noise passes so many deviations."""
    return -(log_ndtr(-deviations) + math.log(2)) / math.sqrt(2) if laplace else deviations


def _occupied(sizes: Floats, rows: float, laplace: bool) -> Flags:
    """The bins, positive then negative, that hold numbers. Counts are in deviations."""
    # Where rows are plentiful, nothing is lost by asking for more evidence.
    # Where they are very few, a count that high is more likely to be noise.
    needed = _as_rare(_NEEDED + min(2.0, 1e-3 * rows) + max(0.0, 2.5 - rows), laplace)
    occupied: Flags = sizes > needed
    if not occupied.any():
        # Numbers round zero spread over both signs and two powers.
        both = sizes.sum(axis=0)
        surplus = (both[:-1] + both[1:]) / 2 - needed[0, 1:]
        if surplus[best := int(surplus.argmax())] > 0:
            occupied[:, best : best + 2] = sizes[:, best : best + 2] > 1
    for _ in range(3):
        near = occupied | occupied[::-1]
        near[:, 1:] |= occupied[:, :-1]
        near[:, :-1] |= occupied[:, 1:]
        occupied |= near & (sizes > _NEIGHBOUR)
    return occupied


def extent_of(counts: Floats, deviation: float, rows: float, laplace: bool) -> Extent | None:
    """From a `Magnitudes` histogram. None if no number but zero stands out of the noise."""
    sizes = counts[ZERO_BIN + 1 :].reshape(2, POWERS) / deviation
    occupied = _occupied(sizes, rows / deviation, laplace)
    mass = (sizes * occupied).sum(axis=0)
    powers = np.flatnonzero(mass)
    if not powers.size:
        return None
    for before, beyond in itertools.pairwise(powers):
        far = mass[beyond:].sum()
        is_outlying = beyond - before > _GAP and far < _OUTLIERS * mass.sum()
        is_doubtful = beyond - before > 1 and far < min(_as_rare(_APART, laplace), mass.sum() / 2)
        if is_outlying or is_doubtful:
            occupied[:, beyond:] = False
            break
    upper, lower = (float(_EDGES[side].max(initial=0.0)) for side in occupied)
    sure = np.argwhere((occupied & (sizes > _as_rare(_NEEDED, laplace))).T)
    if not sure.size:
        return Extent(-lower, upper)
    power, side = sure[-1]
    tail = float(_EDGES[power]) / 4 * (-1 if side else 1)
    return Extent(-lower, upper, tail, float(sizes[side, power]) * deviation / rows)


def share_one_size(counts: Floats, deviation: float, rows: float, laplace: bool) -> bool:
    """Whether a pooled `Magnitudes` histogram looks like that of columns in one unit."""
    sizes = counts[ZERO_BIN + 1 :].reshape(2, POWERS) / deviation
    mass = np.cumsum((sizes * _occupied(sizes, rows / deviation, laplace)).sum(axis=0))
    top = int(np.searchsorted(mass, 0.99 * mass[-1]))
    return bool(top >= 2 and mass[top] - mass[top - 2] > 0.6 * mass[-1])
