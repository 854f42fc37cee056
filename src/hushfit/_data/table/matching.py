"""Match cells to a public list of levels or classes, each cell by itself."""

import functools
import itertools
import re
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from hushfit._data.columns import RawColumn
from hushfit._schema.columns import Label
from hushfit._schema.text import NOT_UTF8, CellType, normalize_name
from hushfit._utils.arrays import Array

OTHER = -1
EMPTY = -2

_TRUTH_PAIRS = (("false", "true"), ("no", "yes"), ("n", "y"), ("f", "t"))
_TRUTHS = {word: truth for pair in _TRUTH_PAIRS for truth, word in enumerate(pair)}
_DIGIT = re.compile(r"\d")


def _loose_key(label: Label, truths: bool) -> Label:
    """Equal for 1, 1.0, "1.0" and True; with `truths`, for "Yes" too."""
    if isinstance(label, float):
        # To the digits that a float is sure of, so that 0.35000000000000003 is the level 0.35.
        return label if label.is_integer() else float(f"{label:.15g}")
    if not isinstance(label, str):
        return label
    folded = normalize_name(label)
    if truths and folded in _TRUTHS:
        return _TRUTHS[folded]
    if "_" in folded:  # Python would read the code 1_2 as twelve
        return folded
    try:
        number = float(folded.replace(",", "."))
    except ValueError:
        return folded
    # A longer number may be an identifier, which rounding would confuse with another.
    return _loose_key(number, truths) if abs(number) < 2**53 else folded


def _folded_key(label: Label) -> str:
    return normalize_name(str(label))


def _hash(label: Label | None) -> int:
    """Of 31 bits, and equal for two cells that would match one level."""
    key = _loose_key(label.removesuffix(NOT_UTF8) if isinstance(label, str) else label or 0, False)
    text = str(int(key) if not isinstance(key, str) and key % 1 == 0 else key)
    return zlib.crc32(text.encode(errors="surrogatepass")) >> 1


class Matcher:
    """A cell takes the level with its spelling; else with it but for case; else with its value.

    A level that is spelled like a missing value, such as "NA" for Namibia, takes its cells.
    """

    def __init__(self, levels: tuple[Label, ...]) -> None:
        self._levels = levels

    @functools.cached_property
    def _are_truths(self) -> bool:
        """Whether the levels answer yes or no. Among grades or codes, F is not false nor Y true."""
        words = set(map(_folded_key, self._levels))
        if any(words.issuperset(pair) and len(pair[0]) > 1 for pair in _TRUTH_PAIRS):
            return True
        return words in ({"0", "1"}, {"0.0", "1.0"}, *map(set, _TRUTH_PAIRS))

    def _value_key(self, label: Label) -> Label:
        return _loose_key(label, self._are_truths)

    @functools.cached_property
    def _exact(self) -> dict[Label, int]:
        return self._index(str)

    @functools.cached_property
    def _folded(self) -> dict[Label, int]:
        return self._index(_folded_key)

    @functools.cached_property
    def _loose(self) -> dict[Label, int]:
        return self._index(self._value_key)

    def _index(self, key: Callable[[Label], Label]) -> dict[Label, int]:
        return {key(level): k for k, level in reversed(list(enumerate(self._levels)))}

    def _position(self, value: Label | None, form: int) -> int:
        if value is None:
            return EMPTY
        if (position := self._exact.get(str(value).removesuffix(NOT_UTF8))) is not None:
            return position
        if form == CellType.MISSING:
            return EMPTY
        if (position := self._folded.get(folded := _folded_key(value))) is not None:
            return position
        if form == CellType.WORD and folded not in _TRUTHS and not _DIGIT.search(folded):
            return OTHER  # its loose key is the folded one
        return self._loose.get(self._value_key(value), OTHER)

    def distinct_positions(self, column: RawColumn) -> Array:
        """For each distinct value of the column, the index of its level, or OTHER or EMPTY."""
        forms = column.distinct()[1]
        positions = np.full(len(forms), OTHER, dtype=np.int32)
        if not self._levels:  # such as an identifier, whose values are too many to look at
            positions[forms == int(CellType.MISSING)] = EMPTY
            return positions
        readable = np.flatnonzero(forms != int(CellType.UNREADABLE))
        values = column.values(readable)
        # Most text is spelled like its level, and needs no closer look.
        exact: dict[Any, int] = self._exact
        positions[readable] = list(map(exact.get, values, itertools.repeat(OTHER)))
        rest = np.flatnonzero(positions[readable] == OTHER)
        others = map(values.__getitem__, rest.tolist())
        positions[readable[rest]] = list(
            map(self._position, others, forms[readable[rest]].tolist())
        )
        return positions

    def distinct_hashes(self, column: RawColumn) -> Array:
        """For each distinct value, its hash if it can be read and is of no level, and else -1."""
        is_other = self.distinct_positions(column) == OTHER
        others = np.flatnonzero(is_other & (column.distinct()[1] != CellType.UNREADABLE))
        hashes = np.full(len(is_other), -1, np.int32)
        hashes[others] = list(map(_hash, column.values(others)))
        return hashes

    def positions(self, column: RawColumn) -> Array:
        positions: Array = self.distinct_positions(column).take(column.distinct()[0])
        return positions
