"""The keys of records that name their own columns, as JSON Lines do."""

import zlib
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hushfit._data.columns.hashing import hash_words
from hushfit._data.columns.raw import Codes
from hushfit._schema.columns import Label
from hushfit._schema.layout import ParseOptions
from hushfit._schema.text import CellType
from hushfit._utils.arrays import Array, Floats, Integers


class KeyColumn:
    """A list of keys in each cell. Its distinct values are single keys, not whole lists."""

    def __init__(self, lists: pa.ListArray) -> None:
        encoded = lists.flatten().cast(pa.large_string()).dictionary_encode()
        self.lengths: Array = lists.value_lengths().to_numpy()
        self._codes, self._keys = encoded.indices.to_numpy(), encoded.dictionary

    def numbers(self, reading: ParseOptions) -> Floats:
        return np.full(len(self.lengths), np.nan)

    def distinct(self) -> tuple[Array, Array]:
        """One index for each key of each row, end to end."""
        return self._codes, np.full(len(self._keys), CellType.WORD)

    def values(self, chosen: Integers) -> Sequence[Label | None]:
        keys: list[Label | None] = self._keys.take(chosen).to_pylist()
        return keys

    def hashes(self) -> Array:
        return hash_words(self._keys)

    def checksum(self) -> int:
        return zlib.crc32(self.hashes().take(self._codes).data, zlib.crc32(self.lengths.tobytes()))

    def without(self, codes: Codes) -> "KeyColumn":
        return self  # no schema describes the keys
