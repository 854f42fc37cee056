"""Read a column's mean and spread from its noisy counts on a grid. This is post-processing."""

import functools
import math
from typing import NamedTuple

import numpy as np
from scipy.special import ndtr

from hushfit._utils.arrays import Floats

_BLURRED = 60.0  # with fewer rows than so many deviations, a column is taken for a bell
_STANDS, _CERTAIN = 3.5, 4.8  # deviations
_WHOLE = 0.92  # of the rows
_NARROW = 0.8  # a spread, in intervals, that calls for a closer look
_FAINT = 0.7


class Moments(NamedTuple):
    """A column's mean and spread; and `closer`, a range to look at if the grid was too coarse."""

    mean: float
    spread: float
    closer: tuple[float, float] | None


def _nearest_distribution(counts: Floats, total: float) -> Floats:
    """The non-negative counts with this total that are nearest to the noisy ones, as shares."""
    descending = np.sort(counts)[::-1]
    cuts = (np.cumsum(descending) - total) / np.arange(1, len(counts) + 1)
    return np.maximum(counts - cuts[descending > cuts][-1], 0) / total  # type: ignore[no-any-return]


@functools.cache
def _bells(intervals: int) -> Floats:
    """The shares that normal columns of many means and spreads would put on each point."""
    means = np.linspace(0, intervals, 4 * intervals + 1)[:, np.newaxis, np.newaxis]
    spreads = np.geomspace(0.1, intervals / 2, 12)[:, np.newaxis]
    z = (means - np.arange(intervals + 1)) / spreads
    excess = spreads * (z * ndtr(z) + np.exp(-z * z / 2) / math.sqrt(2 * math.pi))
    beyond = -np.diff(excess)
    return -np.diff(beyond, prepend=1.0, append=0.0).reshape(-1, intervals + 1)  # type: ignore[no-any-return]


def _smoothed(sizes: Floats, total: float) -> Floats:
    """The shares of the likely bell, with what stands out of it. All is in deviations."""
    bells = _bells(len(sizes) - 1) * total
    surprise = ((bells - sizes) ** 2).sum(axis=1) / 2
    chances = np.exp(surprise.min() - surprise)
    bell = chances @ bells / chances.sum()
    kept = np.maximum(np.where(np.abs(sizes - bell) > _STANDS, sizes, bell), 1e-9)
    return kept / kept.sum()  # type: ignore[no-any-return]


def _flank(sizes: Floats, evidence: float) -> int:
    """How many points beside the body still hold numbers, though none stands out alone."""
    if not sizes.size:
        return 0
    surplus = np.cumsum(sizes - _FAINT)
    return int(surplus.argmax()) + 1 if surplus.max() - surplus[0] > evidence else 1


def _trimmed(sizes: Floats, total: float) -> Floats:
    """The shares of the points, with the noise round the numbers cut off. All is in deviations."""
    stands = sizes > 1 + math.sqrt(2 * math.log(len(sizes)))
    if sizes[sizes > _CERTAIN].sum() > _WHOLE * total:
        stands = sizes > _CERTAIN
    faint = ~stands
    if stands.any():
        left, right = map(int, np.flatnonzero(stands)[[0, -1]])
        # Where the body explains nearly all the rows, a flank is more likely to be noise.
        evidence = 6.0 if sizes[max(left - 1, 0) : right + 2].sum() > _WHOLE * total else 2.0
        left -= _flank(sizes[:left][::-1], evidence)
        right += _flank(sizes[right + 1 :], evidence)
        if (inside := sizes[left : right + 1].sum()) > 0.8 * total:
            total, faint[:left], faint[right + 1 :] = min(inside, 1.02 * total), False, False
    kept = sizes * stands
    if faint.any() and (rest := total - kept.sum()) > 0:
        kept[faint] = _nearest_distribution(sizes[faint], rest) * rest
    return kept / kept.sum()  # type: ignore[no-any-return]


def moments_of(
    counts: Floats, deviation: float, present: float, lower: float, upper: float
) -> Moments:
    """From the points of a `GridCounts` histogram that `present` numbers went into."""
    intervals, total = len(counts) - 1, max(present / deviation, 1.0)
    is_blurred = total < _BLURRED and intervals <= 32
    shares = (_smoothed if is_blurred else _trimmed)(counts / deviation, total)
    points = np.arange(intervals + 1)
    mean = float(shares @ points)
    # Splitting a vote between two points adds about a sixth of an interval squared.
    spread = math.sqrt(max(float(shares @ (points - mean) ** 2) - 1 / 6, 1 / 16))
    held = (mean - spread, mean + spread) if is_blurred else np.flatnonzero(shares)
    first, last = max(float(held[0]) - 1, 0), min(float(held[-1]) + 1, intervals)
    width = (upper - lower) / intervals
    too_coarse = spread < _NARROW and last - first <= intervals / 2
    closer = (lower + first * width, lower + last * width) if too_coarse else None
    return Moments(min(max(lower + mean * width, lower), upper), spread * width, closer)
