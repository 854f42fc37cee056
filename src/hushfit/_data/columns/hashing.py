"""Quick 64-bit hashes of cells, the same in every process. They are not cryptographic."""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hushfit._data.parsing.text import unpack
from hushfit._schema.columns import Label
from hushfit._utils.arrays import Array, Integers, kernel


@kernel
def _fold_bytes(data: Array, offsets: Integers) -> Array:
    """FNV-1a of each cell."""
    hashes = np.empty(offsets.size - 1, np.uint64)
    for cell in range(hashes.size):
        state = np.uint64(0xCBF29CE484222325)
        for position in range(offsets[cell], offsets[cell + 1]):
            state = (state ^ np.uint64(data[position])) * np.uint64(0x100000001B3)
        hashes[cell] = state
    return hashes


def _mixed(bits: Array) -> Array:
    """The finaliser of SplitMix64, after which any few bits serve as a bucket."""
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    mixed: Array = bits ^ (bits >> np.uint64(31))
    return mixed


def hash_words(words: pa.Array) -> Array:
    data, offsets = unpack(words.fill_null("") if words.null_count else words)
    return _mixed(_fold_bytes(data.copy(), offsets))  # writable, so that one signature serves


def hash_numbers(numbers: Array) -> Array:
    """Equal numbers hash alike, whatever their type. Integers keep all their 64 bits."""
    if numbers.dtype.kind != "f":
        return _mixed(numbers.astype(np.uint64))
    numbers = numbers.astype(np.float64)
    whole = (np.abs(numbers) < 2**63) & (numbers == np.trunc(numbers))
    bits = np.where(whole, np.where(whole, numbers, 0).astype(np.int64), numbers.view(np.int64))
    return _mixed(bits.view(np.uint64))


def hash_labels(labels: Sequence[Label]) -> Array:
    """Python's numbers and words, in agreement with `hash_numbers` and `hash_words`."""
    hashes = np.empty(len(labels), np.uint64)
    whole = {k: n % 2**64 for k, n in enumerate(labels) if isinstance(n, int)}
    floats = {k: x for k, x in enumerate(labels) if isinstance(x, float)}
    words = {k: word for k, word in enumerate(labels) if isinstance(word, str)}
    hashes[list(whole)] = _mixed(np.array(list(whole.values()), np.uint64))
    hashes[list(floats)] = hash_numbers(np.array(list(floats.values())))
    hashes[list(words)] = hash_words(pa.array(list(words.values()), pa.large_string()))
    return hashes


def rehashed(hashes: Array) -> Array:
    """Other hashes of the same values, so that those that shared a bucket seldom do so again."""
    return _mixed(hashes + np.uint64(0x9E3779B97F4A7C15))
