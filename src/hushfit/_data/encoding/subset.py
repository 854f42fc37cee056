"""Take some rows out of a batch, so that a step on a sample costs no more than the sample."""

from typing import Any

import numpy as np

from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Array, Integers, kernel, subroutine

_ODD = 0x9E37_79B9_7F4A_7C15


def taken(block: EncodedBatch, rows: Integers) -> EncodedBatch:
    """Those rows, unchanged and in that order. Guarded by tests/solvers/test_sampling.py."""
    return EncodedBatch(
        block.dense.take(rows, axis=0),
        *_entries_of(rows, block.starts, block.slots, block.values),
        targets=block.targets.take(rows),
        weights=block.weights.take(rows),
        dimension=block.dimension,
    )


@kernel
def _entries_of(
    rows: Integers, starts: Array, slots: Array, values: Array
) -> tuple[Array, Array, Array]:
    ends = np.zeros(rows.size + 1, np.int64)
    for k in range(rows.size):
        ends[k + 1] = ends[k] + starts[rows[k] + 1] - starts[rows[k]]
    places, cells = np.empty(ends[-1], np.int32), np.empty(ends[-1], np.int16)
    for k in range(rows.size):
        source, first = np.uint64(starts[rows[k]]), np.uint64(ends[k])
        for step in range(np.uint64(ends[k + 1] - ends[k])):
            places[first + step], cells[first + step] = slots[source + step], values[source + step]
    return ends, places, cells


def thinned(thinning: int, block: EncodedBatch, _number: int = 0) -> EncodedBatch:
    """About one row in `thinning`. Equal rows are kept or left out together.

    Claim: a row's own cells decide, so neighbouring tables give neighbouring or equal samples, and
    whatever is asked of the sample keeps its guarantee. None is gained, as the hash is public.
    Guarded by tests/additive/test_thinning.py.
    """
    return taken(block, np.flatnonzero(hashes(block) < 2**32 // thinning))


def hashes(block: EncodedBatch) -> Array:
    """32 bits for each row, from its own cells alone, in wrapping integers."""
    return block.remembered("hashes", lambda: _hashes(block.stored, block.dimension))


@subroutine
def _mixed(integer: int) -> Any:
    mixed = np.uint64(integer)
    for _ in range(2):
        mixed *= np.uint64(_ODD)
        mixed ^= mixed >> np.uint64(32)
    return mixed


@kernel
def _hashes(stored: tuple[Array, Array, Array, Array], dimension: int) -> Array:
    dense, starts, slots, values = stored
    salts, found = np.empty(dimension, np.int64), np.empty(dense.shape[0], np.uint32)
    for slot in range(dimension):
        salts[slot] = _mixed(slot + 1)
    for row in range(found.size):
        total = 0
        for j in range(dense.shape[1]):
            total += dense[row, j] * salts[j]
        for entry in range(np.uint64(starts[row]), np.uint64(starts[row + 1])):
            total += values[entry] * salts[np.uint32(slots[entry])]
        found[row] = _mixed(total) >> np.uint64(32)
    return found
