"""Read a noisy histogram of sizes, to choose a clip or a scale. This is post-processing.

A histogram has one bin under its first edge, one between each two edges and one beyond the last.
The edges grow by a constant factor.
"""

import math

import numpy as np

from hushfit._utils.arrays import Floats

SURE = 5.0  # standard deviations above zero at which a noisy count is taken as real
_ALONE, _IN_A_RUN = 4.5, 2.0  # the same for the top bin, by itself and next to an occupied one


def edges_round(size: float, below: int, above: int) -> Floats:
    """Two bins for each doubling, over this many doublings to each side."""
    return np.asarray(size * 2 ** (np.arange(-2 * below, 2 * above + 1) / 2))


def top_of(counts: Floats, deviation: float, edges: Floats) -> float | None:
    """The size up to which rows can be seen, or None if the histogram is all noise."""
    clear = np.flatnonzero(counts > _ALONE * deviation)
    if not clear.size:
        return None
    last = int(clear[-1])
    while counts[last + 1 : last + 3].sum() > _IN_A_RUN * np.sqrt(2) * deviation:
        last += 1
    return float(edges[last]) if last < len(edges) else 4 * float(edges[-1])


def quantile_of(counts: Floats, deviation: float, edges: Floats, share: float) -> float:
    kept = np.maximum(counts - deviation, 0) + 1e-9
    logs = np.log(edges)
    ends = np.concatenate([[2 * logs[0] - logs[1]], logs, [2 * logs[-1] - logs[-2]]])
    return math.exp(np.interp(share, np.append(0, np.cumsum(kept)) / kept.sum(), ends))


def power_mean_of(counts: Floats, edges: Floats, power: float) -> float | None:
    """Of counts from which noise has been removed. None if none is left."""
    if not counts.any():
        return None
    factor = edges[1] / edges[0]
    middles = np.append(edges, edges[-1] * factor) / math.sqrt(factor)
    return float(np.average(middles**power, weights=counts) ** (1 / power))


def significant(counts: Floats, deviation: float, threshold: float) -> Floats:
    """The counts, with zero for each that is under `threshold` standard deviations."""
    return np.where(counts > threshold * deviation, counts, 0.0)


def with_falling_tail(counts: Floats, deviation: float) -> Floats:
    """The counts less their noise. A stray count far out would outweigh all the rest in a mean,
    so past the bulk of the rows they may only fall.
    """
    kept = np.maximum(counts - 1.5 * deviation, 0)
    bulk = int(np.searchsorted(np.cumsum(kept), 0.7 * kept.sum()))
    kept[bulk:] = np.minimum.accumulate(kept[bulk:])
    return kept
