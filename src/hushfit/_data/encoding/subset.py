"""Take some rows out of a batch, so that a step on a sample costs no more than the sample."""

import numpy as np

from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Integers


def taken(block: EncodedBatch, rows: Integers) -> EncodedBatch:
    """Those rows, unchanged and in that order. Guarded by tests/solvers/test_sampling.py."""
    firsts = block.starts[rows]
    lengths = block.starts[rows + 1] - firsts
    starts = np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths)])
    entries = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
    return EncodedBatch(
        dense=block.dense.take(rows, axis=0),
        starts=starts,
        slots=block.slots[entries],
        values=block.values[entries],
        targets=block.targets[rows],
        weights=block.weights[rows],
        dimension=block.dimension,
    )
