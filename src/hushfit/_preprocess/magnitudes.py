"""Read which orders of magnitude a column holds from its noisy counts. This is post-processing."""

import functools
import math

import numpy as np
from scipy.special import ndtri

from hushfit._core.queries.histograms import (
    FIRST_POWER_BIN,
    LOWEST_POWER,
    ONE_BIN,
    POWERS,
    ZERO_BIN,
)
from hushfit._preprocess.distribution import Distribution, just_below
from hushfit._preprocess.tuning import TUNING
from hushfit._utils.arrays import Flags, Floats

_SIZES = 4.0 ** (np.arange(1, POWERS + 1) + LOWEST_POWER)  # where each power's bin ends
_ABOVE_ONE = -LOWEST_POWER  # the first power whose numbers are
# Of the bins of `Magnitudes`, in increasing order.
_EDGES = np.concatenate(
    [
        just_below(-_SIZES[::-1]),
        [just_below(0.0), 0.0],
        np.insert(_SIZES, _ABOVE_ONE - 1, just_below(1.0)),
    ]
)
# The prior over powers. Most columns are from 0.1 to 100,000 and positive, but any size may come.
_EVERYDAY = 1 / (1 + ((np.arange(POWERS) - _ABOVE_ONE - 3) / 4) ** 4)
_PRIOR = (0.99 * _EVERYDAY / _EVERYDAY.sum() + 0.01 / POWERS) * np.array([[0.9], [0.1]])


@functools.cache
def _thresholds(probability: float, laplace: bool) -> Floats:
    """In standard errors. By the union bound, noise passes any with this probability at most."""
    rates = probability * _PRIOR
    return np.asarray(-np.log(2 * rates) / math.sqrt(2) if laplace else -ndtri(rates))


def _likeliest_pair(scores: Floats) -> slice:
    """The two neighbouring powers that explain the counts best."""
    positive, negative = np.maximum(scores, 0) ** 2 / 2
    evidence = positive + np.logaddexp(0, negative + np.log(_PRIOR[1] / _PRIOR[0]))
    best = int(np.argmax(evidence[:-1] + evidence[1:] + np.log(_PRIOR[0, :-1])))
    return slice(best, best + 2)


def likeliest_sizes(counts: Floats, noise_std: float) -> tuple[float, float]:
    """The range of two powers that best explains a `Magnitudes` histogram, of numbers over one."""
    scores = counts[FIRST_POWER_BIN:].reshape(2, POWERS) / noise_std
    scores[1] = scores[0, :_ABOVE_ONE] = 0.0
    first = max(_likeliest_pair(scores).start, _ABOVE_ONE)
    return float(_SIZES[first - 1]), float(_SIZES[first + 1])


def _grown(occupied: Flags, likely: Flags) -> Flags:
    """With the likely bins that continue an occupied one, in size or under the other sign."""
    while True:
        near = occupied[::-1].copy()
        near[:, 1:] |= occupied[:, :-1]
        near[:, :-1] |= occupied[:, 1:]
        if not (added := near & likely & ~occupied).any():
            return occupied
        occupied = occupied | added


def distribution_of(
    counts: Floats, noise_std: float, present: float, *, laplace: bool
) -> Distribution | None:
    """From a `Magnitudes` histogram of about `present` numbers. None if none stands out."""
    scores = counts[FIRST_POWER_BIN:].reshape(2, POWERS) / noise_std
    zeros, ones = counts[[ZERO_BIN, ONE_BIN]] / noise_std
    likely = scores > TUNING.likely
    thresholds = _thresholds(TUNING.false_magnitudes, laplace)
    occupied = scores > thresholds
    # The count of rows is noisy too, so only a large remainder shows that some were not found.
    remainder = present - (zeros + ones) * noise_std
    if not occupied.any() and remainder > max(
        TUNING.evident * noise_std, TUNING.heavy_bin * present
    ):
        # The rows are somewhere, and the next release can test a guess.
        if zeros > TUNING.evident > ones:
            edges = [just_below(-TUNING.small_number), just_below(0.0), 0.0, TUNING.small_number]
            half = (present - counts[ZERO_BIN]) / 2
            return Distribution.guessed(edges, [half, counts[ZERO_BIN], half])
        pair = _likeliest_pair(scores)
        occupied[:, pair] = likely[:, pair]
    elif not occupied.any():
        # Beside a spike, two powers together may show what neither shows alone.
        pair = _likeliest_pair(scores)
        occupied[0, pair] = scores[0, pair].sum() > thresholds[0, pair].max() * math.sqrt(2)
        occupied &= scores > 0
    if ones > TUNING.evident:
        occupied[0, _ABOVE_ONE] = likely[0, _ABOVE_ONE]
    positive, negative = scores * _grown(occupied, likely)
    # Zero and one are expected beside each other and beside small numbers.
    is_small = max(zeros, ones) > TUNING.evident or positive[_ABOVE_ONE - 1 : _ABOVE_ONE + 1].any()
    needed = TUNING.likely if is_small else TUNING.evident
    zeros, ones = (score * (score > needed) for score in (zeros, ones))
    found = np.concatenate([negative[::-1], [zeros], np.insert(positive, _ABOVE_ONE, ones)])
    if not found.any():
        return None
    return Distribution.of(_EDGES, found * noise_std, np.full(len(found), noise_std))


def share_one_unit(pooled: Distribution) -> bool:
    """Whether most numbers of many columns, zeros aside, are within two powers of the largest."""
    sizes = np.abs(pooled.points.mean(axis=1))
    counts = pooled.counts * (sizes > 0)
    order = np.argsort(sizes)
    top = sizes[order][np.searchsorted(np.cumsum(counts[order]), 0.99 * counts.sum())]
    return bool(counts[sizes > top / 10].sum() > 0.6 * counts.sum())
