"""Take some rows out of a batch, so that a step on a sample costs no more than the sample."""

import numpy as np

from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Array, Integers, kernel

_ODD = 0x9E37_79B9_7F4A_7C15


def taken(block: EncodedBatch, rows: Integers) -> EncodedBatch:
    """Those rows, unchanged and in that order. Guarded by tests/solvers/test_sampling.py."""
    firsts = block.starts[rows]
    lengths = block.starts[rows + 1] - firsts
    starts = np.concatenate([np.zeros(1, np.int64), np.cumsum(lengths)])
    entries = np.repeat(firsts - starts[:-1], lengths) + np.arange(starts[-1])
    return EncodedBatch(
        dense=block.dense.take(rows, axis=0),
        starts=starts,
        slots=block.slots.take(entries),
        values=block.values.take(entries),
        targets=block.targets[rows],
        weights=block.weights[rows],
        dimension=block.dimension,
    )


def thinned(thinning: int, block: EncodedBatch, _number: int = 0) -> EncodedBatch:
    """About one row in `thinning`. Equal rows are kept or left out together.

    Claim: a row's own cells decide, so neighbouring tables give neighbouring or equal samples, and
    whatever is asked of the sample keeps its guarantee. None is gained, as the hash is public.
    Guarded by tests/additive/test_thinning.py.
    """
    return taken(block, np.flatnonzero(hashes(block) < 2**32 // thinning))


def hashes(block: EncodedBatch) -> Array:
    """32 bits for each row, from its own cells alone, in wrapping integers."""
    salts = _mixed(np.arange(1, block.dimension + 1, dtype=np.uint64))
    return _mixed(_salted_sums(block.stored, salts.view(np.int64)).view(np.uint64)) >> 32


def _mixed(integers: Array) -> Array:
    for _ in range(2):
        integers = integers * np.uint64(_ODD)
        integers ^= integers >> 32
    return integers


@kernel
def _salted_sums(stored: tuple[Array, Array, Array, Array], salts: Integers) -> Integers:
    dense, starts, slots, values = stored
    sums = np.empty(dense.shape[0], np.int64)
    for row in range(sums.size):
        total = 0
        for j in range(dense.shape[1]):
            total += dense[row, j] * salts[j]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += values[entry] * salts[np.uint32(slots[entry])]
        sums[row] = total
    return sums
