"""Read a noisy histogram of sizes, to choose a clip."""

import numpy as np

from hushfit._utils.arrays import Floats

_ALONE, _IN_A_RUN = 4.5, 2.0  # deviations at which a count is believed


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
