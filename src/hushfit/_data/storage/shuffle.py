"""The steps of `Partitions.by_key`, which brings records with one key together and back again.

Records are sorted within their batch, dealt into buckets by key, settled a bucket at a time, and
returned. Guarded by tests/data/storage/test_partitions.py, on every kind of storage.
"""

from collections.abc import Callable, Sequence
from typing import NamedTuple, TypeVar

import numpy as np

from hushfit._utils.arrays import Array, Floats, Integers

Built = TypeVar("Built")
Settle = Callable[[Array], Floats]

_SCATTER = np.uint64(0x9E3779B97F4A7C15)  # odd, so that distinct keys stay distinct
_BUCKET_RECORDS = 2**20


class Shuffled(NamedTuple):
    """One batch's records, in the order of their buckets."""

    records: Array
    order: Integers  # where each record stood
    edges: Integers

    def share(self, bucket: int) -> Array:
        return self.records[self.edges[bucket] : self.edges[bucket + 1]].copy()

    def restored(self, values: Sequence[Floats]) -> Floats:
        """The values of each bucket's share, in the order of the batch's rows."""
        restored = np.empty(len(self.order))
        restored[self.order] = np.concatenate(values)
        return restored


class BucketValues(NamedTuple):
    """One bucket's values, in the order of the batches that they belong to."""

    values: Floats
    edges: Integers

    def share(self, place: int) -> Floats:
        return self.values[self.edges[place] : self.edges[place + 1]].copy()


def bucket_count(records: int, coarseness: int = 1) -> int:
    return max(1, -(-records // (_BUCKET_RECORDS * coarseness)))


def deal(records: Array, buckets: int) -> Shuffled:
    bucket_of = ((records[:, 0] * _SCATTER >> np.uint64(32)) % np.uint64(buckets)).astype(np.int64)
    order = np.argsort(bucket_of, kind="stable")
    return Shuffled(
        records[order], order, np.searchsorted(bucket_of[order], np.arange(buckets + 1))
    )


def size_in_records(records: Array, _number: int) -> int:
    """As if each had eight words, so that wide records get more buckets."""
    return -(-records.size // 8)


def built_from(build: Callable[[Array], Built], shares: Sequence[Array]) -> Built:
    with np.errstate(all="ignore"):
        return build(np.concatenate(shares))


def settle_together(settle: Settle, shares: Sequence[Array]) -> BucketValues:
    records = np.concatenate(shares)
    with np.errstate(all="ignore"):
        values = settle(records) if len(records) else np.empty(0)
    return BucketValues(values, np.cumsum([0, *map(len, shares)]))
