"""A histogram of the rows' hashes, which shows how often rows are equal."""

import dataclasses

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.counts import fixed_point
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.encoding.subset import hashes
from hushfit._utils.arrays import Integers


@dataclasses.dataclass(frozen=True)
class HashCounts(Query):
    """Claim: a row adds its weight to one bin, which its own cells choose.

    Guarded by tests/core/test_sensitivity.py.
    """

    nonnegative_inner_products = True
    bound = ONE
    l1_bound = ONE
    size = 64

    def partial(self, part: EncodedBatch) -> Integers:
        bins = (hashes(part) % self.size).astype(np.int64)
        return np.bincount(bins, fixed_point(part.weights), self.size).astype(np.int64)
