"""Summarise a noisy histogram of the sizes of units."""

from typing import NamedTuple

import numpy as np

from hushfit._budgeting.histograms import power_mean_of, significant, top_of
from hushfit._core.mechanisms.additive import Noisy
from hushfit._utils.arrays import Floats


class Sizes(NamedTuple):
    """Of the sizes that a histogram shows."""

    mean: float
    root_mean_square: float
    largest: float
    hidden: float  # the share of the units that could lie beyond those unseen


def sizes_in(counts: Noisy, edges: Floats) -> Sizes | None:
    """None if the histogram is all noise."""
    if (top := top_of(*counts, edges)) is None:
        return None
    seen = significant(*counts, 2.0) * (np.append(0.0, edges) < top)
    mean, root = (power_mean_of(seen, edges, power) or top for power in (1, 2))
    return Sizes(mean, root, top, min(2 * counts.deviation / float(seen.sum()), 1.0))
