"""Count the values that pass a floor, exactly, without holding the many that do not.

While values are few they are simply counted. In a crowded column, such as an identifier, counts are
first added up in buckets by hash. A value's bucket holds its whole count, so a bucket at or under
the floor rules out each value in it.

Claim: the result is each value's count less the floor, where that is above zero, whatever the
hashes and the batches are. They decide only time and memory.
Guarded by tests/data/storage/test_heavy_hitters.py.
"""

import collections
import dataclasses
import functools
from collections.abc import Sequence

import numpy as np
import pyarrow as pa

from hushfit._core.queries.counts import Key, KeyedCounts, OpenQuery, name_values
from hushfit._data.columns import TextColumn
from hushfit._data.columns.hashing import rehashed
from hushfit._data.storage.partitions import Partitions
from hushfit._data.table.table import RawBatch
from hushfit._utils.arrays import Array, Flags, Integers
from hushfit._utils.limits import MAX_LEVELS

_BUCKETS = 2**20  # about four for each value that can pass the floor
_MOST_OF_A_BATCH = 2**13  # values of one column, at first sight
_MOST_HELD = MAX_LEVELS + 2**16  # values of one column
_MOST_SIEVES = 3  # where more values than that pass the floor, no sieve can help
_COLUMNS_AT_ONCE = 4


class _Counts:
    """The counts of one column's values. Arrow adds up those for text, far faster than Python."""

    def __init__(self, query: OpenQuery, part: RawBatch, place: int, counts: Integers) -> None:
        self._place = place
        self._others: collections.Counter[Key] = collections.Counter()
        self._words: list[pa.Table] = []
        self._rows = 0  # of all `_words`, in which a word may stand more than once
        self._merged = 0  # the distinct words at the last merge
        column = part.column(query.columns[place])
        if type(column) is TextColumn and len(chosen := np.flatnonzero(counts)):
            self._words = [pa.table({"word": column.words(chosen), "counts": counts[chosen]})]
            self._rows = len(chosen)
        else:
            name_values(self._others, place, column, counts)

    def _merge_words(self) -> None:
        groups = pa.concat_tables(self._words).drop_null().group_by("word", use_threads=False)
        merged = groups.aggregate([("counts", "sum")])
        self._words = [pa.table({"word": merged["word"], "counts": merged["counts_sum"]})]
        self._rows = self._merged = len(merged)

    def add(self, other: "_Counts") -> None:
        self._others.update(other._others)
        self._words += other._words
        self._rows += other._rows

    def are_over(self, most: float) -> bool:
        # Merging waits until the rows have doubled, so that each is merged a few times at most.
        if self._rows > 2 * max(self._merged, _MOST_OF_A_BATCH):
            self._merge_words()
        return self._merged + len(self._others) > most

    def excess(self, floor: int) -> dict[Key, int]:
        named = self._others.copy()
        if self._words:
            self._merge_words()
            for word, counts in zip(*self._words[0].to_pydict().values(), strict=True):
                named[self._place, "str", word] += counts
        return {key: count - floor for key, count in named.items() if count > floor}


@dataclasses.dataclass
class _Held:
    """Public bins, and each column's counts. A column is left out once it has too many."""

    bins: Integers
    counts: dict[int, _Counts]
    most: float

    def __iadd__(self, other: "_Held") -> "_Held":
        self.bins = self.bins + other.bins
        both = {place: counts for place, counts in self.counts.items() if place in other.counts}
        for place, counts in both.items():
            counts.add(other.counts[place])
        self.counts = {k: counts for k, counts in both.items() if not counts.are_over(self.most)}
        return self

    def excess(self, floor: int) -> dict[Key, int]:
        return {k: n for counts in self.counts.values() for k, n in counts.excess(floor).items()}


def bins_alone(query: OpenQuery, part: RawBatch) -> KeyedCounts:
    return KeyedCounts(query.contributions(part)[0], collections.Counter())


def _first_sight(query: OpenQuery, part: RawBatch, _number: int) -> _Held:
    bins, contributions = query.contributions(part)
    counts = {
        place: _Counts(query, part, place, added)
        for place, added in enumerate(contributions)
        if np.count_nonzero(added) <= _MOST_OF_A_BATCH
    }
    return _Held(bins, counts, _MOST_HELD)


@dataclasses.dataclass(frozen=True)
class _Sieves:
    """For each round so far, and each of some columns, the buckets that are above the floor."""

    query: OpenQuery
    places: Sequence[int]
    rounds: tuple[Flags, ...] = ()

    def _left(self, part: RawBatch, row: int, counts: Integers) -> tuple[Integers, Array]:
        """The counts of the values that no round has ruled out, and their buckets in the next."""
        hashes = part.column(self.query.columns[self.places[row]]).hashes()
        for above in self.rounds:
            counts = counts * above[row, hashes % np.uint64(_BUCKETS)]
            hashes = rehashed(hashes)
        return counts, (hashes % np.uint64(_BUCKETS)).astype(np.intp)

    def bucket_totals(self, part: RawBatch, _number: int) -> Integers:
        contributions = self.query.contributions(part)[1]
        totals = np.zeros((len(self.places), _BUCKETS), np.int64)
        for row, place in enumerate(self.places):
            counts, buckets = self._left(part, row, contributions[place])
            np.add.at(totals[row], buckets, counts)
        return totals

    def survivors(self, part: RawBatch, _number: int) -> _Held:
        bins, contributions = self.query.contributions(part)
        counts = {
            place: _Counts(self.query, part, place, self._left(part, row, contributions[place])[0])
            for row, place in enumerate(self.places)
        }
        return _Held(bins, counts, _MOST_HELD if len(self.rounds) < _MOST_SIEVES else np.inf)


def _sifted(floor: int, sieves: _Sieves, parts: Partitions[RawBatch]) -> _Held:
    while True:
        above = parts.total(sieves.bucket_totals) > floor
        if not above.any():
            return _Held(np.empty(0, np.int64), {}, 0)
        sieves = dataclasses.replace(sieves, rounds=(*sieves.rounds, above))
        held = parts.total(sieves.survivors)
        if len(held.counts) == len(sieves.places):
            return held


def excess_over(floor: int, query: OpenQuery, parts: Partitions[RawBatch]) -> KeyedCounts:
    """The query's tally, in which each named count is lowered by `floor` or else left out."""
    held = parts.total(functools.partial(_first_sight, query))
    excess = held.excess(floor)
    crowded = [place for place in range(len(query.columns)) if place not in held.counts]
    for start in range(0, len(crowded), _COLUMNS_AT_ONCE):
        sieves = _Sieves(query, crowded[start : start + _COLUMNS_AT_ONCE])
        excess |= _sifted(floor, sieves, parts).excess(floor)
    return KeyedCounts(held.bins, collections.Counter(excess))
