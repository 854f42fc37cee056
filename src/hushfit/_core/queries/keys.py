"""The keys of records that name their own columns, and the count from which they are learned.

Guarded by tests/data/readers/test_learned_keys.py.
"""

import dataclasses
import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hushfit._core.queries.base import VOTE
from hushfit._core.queries.counts import OpenQuery, votes_of
from hushfit._data.columns.hashing import hash_words
from hushfit._data.table.table import Cells
from hushfit._schema.columns import Label
from hushfit._schema.layout import Reading
from hushfit._schema.text import Form, fold
from hushfit._utils.arrays import Array, Floats, Integers
from hushfit._utils.limits import MAX_COLUMNS


class KeyColumn:
    """A list of keys in each cell. Its distinct values are single keys, not whole lists."""

    def __init__(self, lists: pa.ListArray) -> None:
        encoded = lists.flatten().cast(pa.large_string()).dictionary_encode()
        self.lengths: Array = lists.value_lengths().to_numpy()
        self._codes, self._keys = encoded.indices.to_numpy(), encoded.dictionary

    def numbers(self, reading: Reading) -> Floats:
        return np.full(len(self.lengths), np.nan)

    def distinct(self) -> tuple[Array, Array]:
        """One index for each key of each row, end to end."""
        return self._codes, np.full(len(self._keys), Form.WORD)

    def values(self, chosen: Integers) -> Sequence[Label | None]:
        keys: list[Label | None] = self._keys.take(chosen).to_pylist()
        return keys

    def hashes(self) -> Array:
        return hash_words(self._keys)

    def checksum(self) -> int:
        return zlib.crc32(self.hashes().take(self._codes).data, zlib.crc32(self.lengths.tobytes()))


@dataclasses.dataclass(frozen=True)
class NewKeys(OpenQuery):
    """The count of each key that is not yet `known`, and in one bin the rows with no such key.

    Assumes that a row's keys are distinct and MAX_COLUMNS at most, as the reader makes them.
    Claim: a row with k new keys casts 1 / sqrt(k) of a vote for each, and a row with none casts
    one vote in the bin, so its L2 norm is one vote at most.
    Source: the weighted Gaussian set union of Gopi et al. 2020.
    """

    columns: tuple[int]
    known: tuple[str, ...]  # folded

    bound = VOTE
    size = 1
    l1_bound = VOTE * MAX_COLUMNS**0.5
    values_per_cell = MAX_COLUMNS

    def ballots(self, part: Cells) -> tuple[Integers, list[Integers]]:
        column = part.column(self.columns[0])
        assert isinstance(column, KeyColumn)
        codes, forms = column.distinct()
        known, keys = set(self.known), column.values(np.arange(len(forms)))
        voting = np.array([fold(str(key)) not in known for key in keys], bool)[codes]
        owners = np.repeat(np.arange(part.rows), column.lengths)[voting]
        new = np.bincount(owners, minlength=part.rows)
        votes = votes_of(part.weights / np.sqrt(np.maximum(new, 1)))
        counts = np.zeros(len(keys), np.int64)
        np.add.at(counts, codes[voting], votes[owners])
        return np.array([votes[new == 0].sum()]), [counts]
