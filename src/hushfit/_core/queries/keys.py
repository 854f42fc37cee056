"""The keys of records that name their own columns, and the count from which they are learned.

Guarded by tests/data/readers/test_learned_keys.py.
"""

import dataclasses

import numpy as np

from hushfit._core.queries.base import ONE
from hushfit._core.queries.counts import OpenQuery, fixed_point
from hushfit._data.columns.keys import KeyColumn
from hushfit._data.table.table import RawBatch
from hushfit._schema.text import normalize_name
from hushfit._utils.arrays import Integers
from hushfit._utils.limits import MAX_COLUMNS


@dataclasses.dataclass(frozen=True)
class NewKeys(OpenQuery):
    """The count of each key that is not yet `known`, and in one bin the rows with no such key.

    Assumes that a row's keys are distinct and MAX_COLUMNS at most, as the reader makes them.
    Claim: a row with k new keys adds 1 / sqrt(k) for each, and a row with none adds
    one to the bin, so its L2 norm is one at most.
    Source: the weighted Gaussian set union of Gopi et al. 2020.
    """

    columns: tuple[int]
    known: tuple[str, ...]  # folded

    bound = ONE
    size = 1
    l1_bound = ONE * MAX_COLUMNS**0.5
    values_per_cell = MAX_COLUMNS

    def contributions(self, part: RawBatch) -> tuple[Integers, list[Integers]]:
        column = part.column(self.columns[0])
        assert isinstance(column, KeyColumn)
        codes, forms = column.distinct()
        known, keys = set(self.known), column.values(np.arange(len(forms)))
        counted = np.array([normalize_name(str(key)) not in known for key in keys], bool)[codes]
        owners = np.repeat(np.arange(part.rows), column.lengths)[counted]
        new = np.bincount(owners, minlength=part.rows)
        contributions = fixed_point(part.weights / np.sqrt(np.maximum(new, 1)))
        counts = np.zeros(len(keys), np.int64)
        np.add.at(counts, codes[counted], contributions[owners])
        return np.array([contributions[new == 0].sum()]), [counts]
