"""Read text cells as numbers, dates, booleans or words, each cell by itself.

A cell's *shape* is its text in lower case with every digit written as 1. Millions of distinct
numbers or dates have only a few shapes, so the grammar runs once a shape and the digits are read
in bulk.

Claim: what is returned for a cell is a function of that cell alone, and no cell raises or warns.
Guarded by tests/data/test_parser_law.py.
"""

import re
import unicodedata
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushfit._data.parsing.clocks import CLOCK_PATTERN, read_clocks
from hushfit._data.parsing.dates import DATE_PATTERN, DateShape, date_shape, read_dates
from hushfit._data.parsing.numbers import (
    NUMBER_PATTERN,
    ZERO_PATTERN,
    Mark,
    NumberShape,
    number_shape,
    read_numbers,
)
from hushfit._data.parsing.text import pack, unpack, valid_text, whole_array
from hushfit._schema.text import PADDING, CellType
from hushfit._utils.arrays import Array, Flags, Floats, Integers
from hushfit._utils.limits import MAX_CELL_LENGTH

__all__ = ["MISSING_WORDS", "UNREADABLE_CELL", "Parsed", "parse_words"]

UNREADABLE_CELL = "#VALUE!"  # what a reader puts in place of a cell that it cannot make out

_SPELLINGS = {
    CellType.MISSING: (
        "|na|n/a|n.a.|<na>|nan|-nan|nat|null|(null)|\\n|?|-|--|\u2013|\u2014|.|#n/a|#na"
    ),
    CellType.TRUE: "true|yes|y",
    CellType.FALSE: "false|no|n",
    CellType.LETTER_T: "t",
    CellType.LETTER_F: "f",
    CellType.UNREADABLE: "inf|+inf|-inf|infinity|+infinity|-infinity|∞|-∞|#div/1!|#value!|#ref!"
    "|#name?|#num!|#null!|#spill!|#calc!|#error!|" + "|".join("#" * n for n in range(3, 21)),
}
MISSING_WORDS = tuple(_SPELLINGS[CellType.MISSING].split("|"))
_KEYWORDS = {word: form for form, words in _SPELLINGS.items() for word in words.split("|")}
_TO_SHAPE = bytes.maketrans(b"0123456789", b"1" * 10).lower()
_LONGEST_VALUE = 400  # bytes; the largest float has 309 digits
_MANY_SHAPES = 200
_FULL_WIDTH_LEAD = 0xEF  # the first byte of each such character
_FULL_WIDTH_VALUE = "^[ -9:]*[\uff04-\uff1a][ -9:\uff04-\uff1a]*$"
_GRAMMARS = (NUMBER_PATTERN, ZERO_PATTERN, DATE_PATTERN, CLOCK_PATTERN)
_CLOCK = re.compile(CLOCK_PATTERN)
_ON_A_CLOCK = -1  # in place of the index of a shape
_ANY_VALUE = "^(?:{})$".format(
    re.sub(r"\(\?P<\w+>", "(?:", "|".join([*_GRAMMARS, *map(re.escape, _KEYWORDS)]))
)


@dataclass(frozen=True)
class Parsed:
    """The form of each cell, and its value under either convention."""

    forms: Array  # uint8, of `CellType`
    words: pa.Array  # large_string, without padding
    _codes: Array  # each number's index into `_number_shapes`
    _number_shapes: list[NumberShape]
    _dates: tuple[Floats, Floats] | None  # day first, month first
    short_years: Flags | None  # the dates whose year has two digits, if there are any
    _clocks: Floats | None

    def numbers(self, decimal: Mark) -> Floats:
        """Correctly rounded values; NaN where a cell is no finite number under this mark."""
        only = CellType.NUMBER_POINT if decimal == "." else CellType.NUMBER_COMMA
        values = self._read(self._is(CellType.NUMBER, CellType.NUMBER_EITHER, only), decimal)
        return values if self._clocks is None else np.fmax(values, self._clocks)

    def dates(self, day_first: bool) -> Floats:
        """Fractional days since 1970-01-01 UTC; NaN where a cell is no date in this order."""
        if self._dates is None:
            return np.full(len(self.forms), np.nan)
        return self._dates[0 if day_first else 1].copy()

    def _is(self, *forms: CellType) -> Flags:
        wanted: Flags = np.logical_or.reduce([self.forms == int(form) for form in forms])
        return wanted

    def _read(self, chosen: Flags, mark: Mark) -> Floats:
        values = np.full(len(chosen), np.nan)
        if self._clocks is not None:
            chosen = chosen & np.isnan(self._clocks)
        if chosen.any():
            words = self.words if chosen.all() else self.words.filter(pa.array(chosen))
            values[chosen] = read_numbers(words, self._codes[chosen], self._number_shapes, mark)
        return values


def parse_words(words: pa.Array | pa.ChunkedArray) -> Parsed:
    """Judge each cell of a text or binary array by itself."""
    text = valid_text(whole_array(words.cast(pa.large_binary())))
    words = _narrowed(pc.utf8_trim(text, PADDING))
    data, offsets = unpack(words)
    shapes = pack(data.tobytes().translate(_TO_SHAPE), offsets).dictionary_encode()
    shape_of = shapes.indices.to_numpy().astype(np.intp)
    shape_forms, places, number_shapes, date_shapes = _judge(shapes.dictionary)
    forms, codes = shape_forms[shape_of], places[shape_of]
    if words.null_count:
        forms[words.is_null().to_numpy(zero_copy_only=False)] = CellType.MISSING
    short_years = clocks = None
    if any(short := [shape.has_short_year for shape in date_shapes]):
        short_years = (forms == int(CellType.DATE)) & np.array(short).take(codes, mode="clip")
    days = _settle_dates(forms, codes, date_shapes, data, offsets) if date_shapes else None
    if places.min(initial=0) == _ON_A_CLOCK:
        clocks, timed = np.full(len(forms), np.nan), codes == _ON_A_CLOCK
        clocks[timed] = read_clocks(words.filter(pa.array(timed)))
    parsed = Parsed(forms, words, codes, number_shapes, days, short_years, clocks)
    if number_shapes:
        _settle_numbers(parsed, data, offsets)
    if clocks is not None:
        forms[np.isfinite(clocks)] = CellType.NUMBER
    return parsed


def _narrowed(words: pa.Array) -> pa.Array:
    """Respell the numbers and dates that an East Asian keyboard types in full width."""
    if _FULL_WIDTH_LEAD not in unpack(words)[0]:
        return words
    wide = pc.match_substring_regex(words, _FULL_WIDTH_VALUE).fill_null(False)
    narrow = [unicodedata.normalize("NFKC", word) for word in words.filter(wide).to_pylist()]
    return pc.replace_with_mask(words, wide, pa.array(narrow, words.type))


def _judge(shapes: pa.Array) -> tuple[Array, Array, list[NumberShape], list[DateShape]]:
    """Each shape's form, and its place in the list of number shapes or of date shapes."""
    forms = np.full(len(shapes), int(CellType.WORD), np.uint8)
    places = np.zeros(len(shapes), np.intp)
    lengths = np.diff(unpack(shapes)[1])
    if lengths.max(initial=0) > MAX_CELL_LENGTH:
        forms[pc.utf8_length(shapes).to_numpy() > MAX_CELL_LENGTH] = CellType.UNREADABLE
    candidates = lengths <= _LONGEST_VALUE
    if len(shapes) > _MANY_SHAPES:
        # Free text has as many shapes as cells. Arrow sifts them with the very same patterns.
        candidates &= pc.match_substring_regex(shapes, _ANY_VALUE).to_numpy(zero_copy_only=False)
    if not candidates.all():
        shapes = shapes.filter(pa.array(candidates))
    number_shapes: list[NumberShape] = []
    date_shapes: list[DateShape] = []
    for index, shape in zip(np.flatnonzero(candidates), shapes.to_pylist(), strict=True):
        if shape in _KEYWORDS:
            forms[index] = _KEYWORDS[shape]
        elif (number := number_shape(shape)) and number.form != CellType.WORD:
            forms[index], places[index] = number.form, len(number_shapes)
            number_shapes.append(number)
        elif date := date_shape(shape):
            forms[index], places[index] = CellType.DATE, len(date_shapes)
            date_shapes.append(date)
        elif _CLOCK.fullmatch(shape):
            places[index] = _ON_A_CLOCK
    return forms, places, number_shapes, date_shapes


def _settle_numbers(parsed: Parsed, data: Array, offsets: Integers) -> None:
    """Correct the forms that depend on the digits: a leading zero, and a code such as 12e456."""
    forms, codes, shapes = parsed.forms, parsed._codes, parsed._number_shapes

    def cells_where(shape_flags: list[bool]) -> Flags:
        is_number = (forms >= int(CellType.NUMBER)) & (forms <= int(CellType.NUMBER_EITHER))
        flags: Flags = is_number & np.array(shape_flags).take(codes, mode="clip")
        return flags

    if any(grouped := [shape.form != shape.form_after_zero for shape in shapes]):
        cells = np.flatnonzero(cells_where(grouped))
        first_digits = np.array([shape.first_digit for shape in shapes])[codes[cells]]
        cells = cells[data[offsets[cells] + first_digits] == ord("0")]
        forms[cells] = np.array([shape.form_after_zero for shape in shapes])[codes[cells]]
    if any(huge := [shape.may_overflow for shape in shapes]):
        suspects, comma = cells_where(huge), parsed._is(CellType.NUMBER_COMMA)
        forms[np.isinf(parsed._read(suspects & ~comma, "."))] = CellType.WORD
        forms[np.isinf(parsed._read(suspects & comma, ","))] = CellType.WORD


def _settle_dates(
    forms: Array, codes: Array, shapes: list[DateShape], data: Array, offsets: Integers
) -> tuple[Floats, Floats]:
    """Read the cells that are shaped like dates, and give each the form that its digits allow."""
    cells = np.flatnonzero(forms == int(CellType.DATE))
    day_first, month_first = np.full((2, len(forms)), np.nan)
    if len(cells):
        readings = read_dates(data, offsets[cells], codes[cells], shapes)
        day_first[cells], month_first[cells] = readings
        by_day, by_month = np.isfinite(readings)
        either_order = np.array([shape.either_order for shape in shapes])[codes[cells]]
        forms[cells] = np.select(
            [by_day & ~either_order, by_day & by_month, by_day, by_month],
            [
                CellType.DATE,
                CellType.DATE_EITHER,
                CellType.DATE_DAY_FIRST,
                CellType.DATE_MONTH_FIRST,
            ],
            CellType.WORD,
        )
    return day_first, month_first
