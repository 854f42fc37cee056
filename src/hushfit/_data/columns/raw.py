"""The kinds of raw column. Every cell is read by itself, and none can raise."""

import copy
import decimal
import functools
import zlib
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushfit._data.columns.hashing import hash_labels, hash_numbers, hash_words
from hushfit._data.columns.objects import (
    Timed,
    Value,
    decimal_label,
    plain_label,
    value_of,
)
from hushfit._data.parsing import parse_words
from hushfit._data.parsing.dates import in_nearest_century
from hushfit._data.parsing.text import decode, valid_word, whole_array
from hushfit._schema.columns import Label
from hushfit._schema.layout import ParseOptions
from hushfit._schema.text import NOT_UTF8, CellType, normalize_name
from hushfit._utils.arrays import Array, Floats, Integers

# Alike under both conventions, readable under the first only, the second only, and either.
_NUMBER_FORMS = (
    CellType.NUMBER,
    CellType.NUMBER_POINT,
    CellType.NUMBER_COMMA,
    CellType.NUMBER_EITHER,
)
_DATE_FORMS = (
    CellType.DATE,
    CellType.DATE_DAY_FIRST,
    CellType.DATE_MONTH_FIRST,
    CellType.DATE_EITHER,
)

_NOTHING = pa.scalar("", pa.large_string())

_Ways = tuple[Floats, Floats] | None  # None stands for NaN throughout


class Codes(NamedTuple):
    """The values that stand for an empty cell."""

    numbers: Floats
    days: Floats
    words: frozenset[str]  # normalised


class RawColumn(Protocol):
    def numbers(self, reading: ParseOptions) -> Floats:
        """One number for each cell; NaN or infinite where there is none."""
        ...

    def distinct(self) -> tuple[Array, Array]:
        """Each cell's index into the distinct values, and the `CellType` of each of those.

        The indices may be narrow integers, and must not be written to.
        """
        ...

    def values(self, chosen: Integers) -> Sequence[Label | None]:
        """The distinct values at these indices, none of them unreadable. An empty cell is None."""
        ...

    def hashes(self) -> Array:
        """A uint64 for each distinct value. Equal values hash alike in any piece and process."""
        ...

    def checksum(self) -> int:
        """Of the cells in their order, to notice that a piece was made again differently."""
        ...

    def without(self, codes: Codes) -> "RawColumn":
        """The same cells, but empty where they hold a code."""
        ...


def _encoded(cells: pa.Array) -> tuple[Array, pa.Array]:
    """Each cell's index into the distinct values. That of a null is one past the last."""
    encoded = cells.dictionary_encode()
    return encoded.indices.fill_null(len(encoded.dictionary)).to_numpy(), encoded.dictionary


def in_use(indices: Array) -> tuple[Integers, Array]:
    """Of small indices, the distinct ones in order, and the place of each cell among those."""
    indices = indices.astype(np.intp, copy=False)
    is_used = np.zeros(indices.max(initial=0) + 1, bool)
    is_used[indices] = True  # far quicker than sorting or hashing
    used = np.flatnonzero(is_used)
    return used, (is_used.cumsum() - 1).astype(np.min_scalar_type(len(used))).take(indices)


class NumberColumn:
    """Numbers, booleans or day counts in a NumPy array, with a mask where cells are empty."""

    def __init__(self, cells: Array, empty: Array | None = None) -> None:
        self.cells = cells
        self._empty = empty

    @property
    def empty(self) -> Array:
        """Whether each cell is masked or NaN."""
        nan: Array = self.cells != self.cells
        return nan if self._empty is None else nan | self._empty

    def numbers(self, reading: ParseOptions) -> Floats:
        cells = self.cells.astype(np.float64, copy=False)
        if self._empty is not None:
            cells = np.where(self._empty, np.nan, cells)
        if reading.kind == "boolean":
            return np.where((cells == 0) | (cells == 1), cells, np.nan)
        return cells

    @functools.cached_property
    def _distinct(self) -> tuple[Array, Array]:
        cells = self.cells
        if cells.dtype.kind == "f":
            cells = cells.astype(np.float64, copy=False)
        elif self._empty is None and len(cells) and cells.min() >= 0 and cells.max() < len(cells):
            used, codes = in_use(cells)
            return codes, used.astype(cells.dtype)
        codes, values = _encoded(pa.array(cells, mask=self.empty))
        return codes, values.to_numpy(zero_copy_only=False)

    def distinct(self) -> tuple[Array, Array]:
        codes, values = self._distinct
        forms = np.where(np.isfinite(values), int(CellType.NUMBER), int(CellType.UNREADABLE))
        return codes, np.append(forms, CellType.MISSING)

    def _as_meant(self, values: Array) -> Array:
        if self.cells.dtype in (np.float16, np.float32):
            # The 0.1 that was meant, not the 0.10000000149 that stands for it.
            return values.astype(self.cells.dtype).astype(str).astype(np.float64)
        return values

    def values(self, chosen: Integers) -> Sequence[Label | None]:
        distinct = self._distinct[1]
        filled = chosen < len(distinct)
        labels = map(plain_label, self._as_meant(distinct[chosen[filled]]).tolist())
        return [next(labels) if is_filled else None for is_filled in filled.tolist()]

    def hashes(self) -> Array:
        return np.append(hash_numbers(self._as_meant(self._distinct[1])), np.uint64(0))

    def checksum(self) -> int:
        empty = 0 if self._empty is None else zlib.crc32(self._empty.tobytes())
        return zlib.crc32(self.cells.tobytes(), empty)

    def without(self, codes: Codes) -> "NumberColumn":
        values = np.concatenate([codes.numbers, codes.days])
        if self.cells.dtype.kind == "f":  # -999.9 is another number in 32 bits
            values = values[np.abs(values) <= np.finfo(self.cells.dtype).max]
            values = values.astype(self.cells.dtype)
        coded = np.isin(self.cells.astype(np.float64), values)
        return NumberColumn(self.cells, self.empty | coded)


class DecimalColumn:
    """Decimals or long integers, kept as digits: as levels or identifiers they must not round."""

    def __init__(self, cells: Any) -> None:
        digits = cells.cast(pa.large_string())
        self._codes, self._digits = _encoded(whole_array(digits))

    def numbers(self, reading: ParseOptions) -> Floats:
        # Arrow rounds text correctly, but not a decimal: 0.35 would become 0.35000000000000003.
        floats = np.append(self._digits.cast(pa.float64()).to_numpy(), np.nan)
        return NumberColumn(floats[self._codes]).numbers(reading)

    def distinct(self) -> tuple[Array, Array]:
        return self._codes, np.append(np.full(len(self._digits), CellType.NUMBER), CellType.MISSING)

    @functools.cached_property
    def _labels(self) -> list[Label]:
        return [decimal_label(decimal.Decimal(digits)) for digits in self._digits.to_pylist()]

    def values(self, chosen: Integers) -> Sequence[Label | None]:
        labels = [*self._labels, None]
        return [labels[index] for index in chosen.tolist()]

    def hashes(self) -> Array:
        return np.append(hash_labels(self._labels), np.uint64(0))

    def checksum(self) -> int:
        return zlib.crc32(hash_words(self._digits).data, zlib.crc32(self._codes.tobytes()))

    def without(self, codes: Codes) -> Self:
        column, coded = copy.copy(self), np.isin(self.numbers(ParseOptions(0)), codes.numbers)
        column._codes = np.where(coded, len(self._digits), self._codes)
        return column


class TextColumn:
    """Text or bytes, parsed once for each distinct word.

    `raw` holds the distinct values that were bytes, unchanged: as identifiers they are no text.
    """

    def __init__(self, text: Any) -> None:
        encoded = pc.dictionary_encode(whole_array(text), null_encoding="encode")
        self._parse(encoded.indices.to_numpy(), encoded.dictionary)
        self.raw = encoded.dictionary if pa.types.is_large_binary(text.type) else None

    def _parse(self, codes: Array, words: pa.Array) -> None:
        parsed = parse_words(words)
        self._codes = codes.astype(np.min_scalar_type(max(len(words) - 1, 0)))
        self._forms, self._words = parsed.forms, parsed.words
        if words.type == pa.large_string() and (marked := pc.ends_with(words, NOT_UTF8)).true_count:
            marked = pc.and_(marked, pa.array(parsed.forms == CellType.WORD))
            ends = pc.if_else(marked, pa.scalar(NOT_UTF8, words.type), _NOTHING)
            self._words = pc.binary_join_element_wise(parsed.words, ends, _NOTHING)
        present = set(np.flatnonzero(np.bincount(parsed.forms)).tolist())
        self._numbers = _both_ways(
            lambda point: parsed.numbers("." if point else ","), _NUMBER_FORMS, present
        )
        self._dates = _both_ways(parsed.dates, _DATE_FORMS, present)
        self._short_years = parsed.short_years

    def numbers(self, reading: ParseOptions) -> Floats:
        ways = self._dates if reading.kind == "date" else self._numbers
        first = reading.day_first if reading.kind == "date" else reading.decimal == "."
        values = np.full(len(self._forms), np.nan) if ways is None else ways[0 if first else 1]
        if reading.kind == "boolean":
            values = np.where((values == 0) | (values == 1), values, np.nan)
            values[np.isin(self._forms, (CellType.TRUE, CellType.LETTER_T))] = 1.0
            values[np.isin(self._forms, (CellType.FALSE, CellType.LETTER_F))] = 0.0
        elif reading.kind == "date" and self._short_years is not None:
            values, short = values.copy(), self._short_years
            values[short] = in_nearest_century(values[short], reading.earliest, reading.latest)
        return values.take(self._codes)

    def distinct(self) -> tuple[Array, Array]:
        return self._codes, self._forms

    def values(self, chosen: Integers) -> Sequence[Label | None]:
        words: list[Label | None] = self.words(chosen).to_pylist()
        return words

    def words(self, chosen: Integers) -> pa.Array:
        is_all = len(chosen) == len(self._words) and (chosen[1:] > chosen[:-1]).all()
        return self._words if is_all else self._words.take(chosen)

    def hashes(self) -> Array:
        return hash_words(self._words)

    def checksum(self) -> int:
        hashes = self.hashes() if self.raw is None else self.hashes() + hash_words(self.raw)
        return zlib.crc32(hashes.take(self._codes).data)

    def without(self, codes: Codes) -> Self:
        """An ambiguous cell holds a code if either reading does, so no learned style matters."""
        coded = np.zeros(len(self._forms), bool)
        for ways, values in ((self._numbers, codes.numbers), (self._dates, codes.days)):
            for way in ways or ():
                coded |= np.isin(way, values)
        if codes.words:
            words = self._words.fill_null("").to_pylist()
            coded |= np.array([normalize_name(word) in codes.words for word in words], bool)

        def emptied(ways: _Ways) -> _Ways:
            return ways and (np.where(coded, np.nan, ways[0]), np.where(coded, np.nan, ways[1]))

        column = copy.copy(self)
        column._forms = np.where(coded, np.uint8(CellType.MISSING), self._forms)
        column._words = pc.if_else(pa.array(coded), None, self._words)
        column._numbers, column._dates = emptied(self._numbers), emptied(self._dates)
        return column


def _both_ways(
    read: Callable[[bool], Floats],
    forms: tuple[CellType, CellType, CellType, CellType],
    present: set[int],
) -> _Ways:
    """The values under each convention. A cell that only the other can read is read that way."""
    plain, first_only, second_only, either = forms
    if not present & {plain, first_only, second_only, either}:
        return None
    first = read(True)
    if not present & {second_only, either}:
        return first, first
    second = read(False)
    first = np.where(np.isnan(first), second, first)
    return first, np.where(np.isnan(second), first, second) if either in present else first


class ObjectColumn(TextColumn):
    """Python objects of any mix of types. A number stays one as a label.

    With `picks`, the cells are `cells[picks]`. Those that `empty` marks are not read.
    """

    def __init__(
        self, cells: Array, picks: Array | slice = slice(None), empty: Array | None = None
    ) -> None:
        if empty is not None:
            cells = np.where(empty, np.array(None), cells.astype(object))
        positions: dict[tuple[type, Value], int] = {}
        with np.errstate(all="ignore"):
            read = [cell if type(cell) is str else value_of(cell) for cell in cells.tolist()]
        codes = [positions.setdefault((type(value), value), len(positions)) for value in read]
        values = [value for _, value in positions]
        words = pa.array(list(map(_spelled, values)), pa.large_string())
        self._parse(np.array(codes, dtype=np.int32)[picks], words)
        self._numeric = {k: v for k, v in enumerate(values) if isinstance(v, int | float)}
        self.raw = pa.array([v if type(v) is bytes else None for v in values], pa.large_binary())
        if any(times := [value if type(value) is Timed else None for value in values]):
            self._add_times(times)
        truths = {k: float(v) for k, v in enumerate(values) if type(v) is bool}
        self._numbers = _overwritten(self._numbers, truths, len(values))

    def repeated(self, picks: Array) -> Self:
        """The cells at these positions, which must include every position."""
        column = copy.copy(self)
        column._codes = self._codes.take(picks)
        return column

    def _add_times(self, times: list[Timed | None]) -> None:
        texts = pa.array([time and time.text for time in times], pa.large_string())
        self._words = pc.coalesce(texts, self._words)
        timed = {index: time for index, time in enumerate(times) if time}
        self._forms[list(timed)] = [time.form for time in timed.values()]

        def with_days(ways: _Ways, form: CellType) -> _Ways:
            days = {index: time.days for index, time in timed.items() if time.form == form}
            return _overwritten(ways, days, len(times))

        self._numbers = with_days(self._numbers, CellType.NUMBER)
        self._dates = with_days(self._dates, CellType.DATE)

    def values(self, chosen: Integers) -> Sequence[Label | None]:
        return list(map(self._numeric.get, chosen.tolist(), super().values(chosen)))

    def hashes(self) -> Array:
        hashes = super().hashes()
        hashes[list(self._numeric)] = hash_labels(list(self._numeric.values()))
        return hashes

    def without(self, codes: Codes) -> Self:
        column = super().without(codes)
        empty = column._forms == CellType.MISSING
        column._numeric = {k: value for k, value in self._numeric.items() if not empty[k]}
        return column


def _overwritten(ways: _Ways, numbers: dict[int, float], size: int) -> _Ways:
    if not numbers:
        return ways
    both = np.full((2, size), np.nan) if ways is None else np.array(ways)
    both[:, list(numbers)] = list(numbers.values())
    return both[0], both[1]


def _spelled(value: Value) -> str | None:
    """The text to parse. A date or a time needs none."""
    if value is None or isinstance(value, Timed):
        return None
    if isinstance(value, bytes):
        return decode(value)
    # Scientific notation reads the same under either decimal mark.
    return f"{value:.17e}" if isinstance(value, float) else valid_word(str(value))
