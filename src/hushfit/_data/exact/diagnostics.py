"""Exact facts about a table, for `hushfit check`. NOT PRIVATE: no fit may use this module."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushfit._data.parsing import Parsed, parse_words
from hushfit._data.parsing.text import valid_text
from hushfit._data.readers import ParseIssues, TableFile
from hushfit._data.sources.saved import SavedTable, opened
from hushfit._schema.text import CellType
from hushfit._utils.arrays import Integers
from hushfit._utils.limits import MAX_CELL_LENGTH, MAX_COLUMNS, MAX_LEVELS
from hushfit.exceptions import InputError

Kind = Literal["numeric", "date", "boolean", "categorical", "empty", "unsupported"]

_TRACKED_VALUES = 10_000_000  # in all columns together, which bounds the memory
_EXAMPLE_LENGTH = 40
_FORMS_OF: dict[Kind, set[CellType]] = {
    "numeric": {
        CellType.NUMBER,
        CellType.NUMBER_POINT,
        CellType.NUMBER_COMMA,
        CellType.NUMBER_EITHER,
    },
    "date": {
        CellType.DATE,
        CellType.DATE_DAY_FIRST,
        CellType.DATE_MONTH_FIRST,
        CellType.DATE_EITHER,
    },
    "boolean": {CellType.TRUE, CellType.FALSE},
}


class ValueCounts:
    """Exact counts of the first `capacity` distinct values."""

    def __init__(self, capacity: int) -> None:
        self.capacity = capacity
        self.overflowed = False
        self.counts: Integers = np.zeros(0, np.int64)
        self._values = pa.array([], pa.large_string())

    def add(self, values: pa.Array, counts: Integers) -> None:
        merged = pa.concat_arrays([self._values, values.cast(pa.large_string())])
        encoded = merged.dictionary_encode()  # in order of first appearance
        totals = np.bincount(encoded.indices.to_numpy(), np.concatenate([self.counts, counts]))
        self.overflowed |= len(totals) > self.capacity
        self.counts = totals[: self.capacity].astype(np.int64)
        self._values = encoded.dictionary.take(np.arange(len(self.counts)))


@dataclass
class ColumnFacts:
    name: str
    values: ValueCounts
    decimal_hint: str | None
    supported: bool = True
    forms: Counter[CellType] = field(default_factory=Counter)
    examples: dict[CellType, tuple[int, str]] = field(
        default_factory=dict
    )  # first row, and its cell
    too_long: int = 0
    last_cell: str = ""
    _ranges: dict[str, tuple[float, float]] = field(default_factory=dict)  # by decimal mark

    @property
    def filled(self) -> int:
        return self.forms.total() - self.forms[CellType.MISSING]

    @property
    def kind(self) -> Kind:
        if not self.supported:
            return "unsupported"
        readable = self.filled - self.forms[CellType.UNREADABLE]
        for kind, forms in _FORMS_OF.items():
            # "No" is also the commonest answer of many questions that have other answers.
            share = 0.95 if kind == "boolean" else 0.5
            if sum(self.forms[form] for form in forms) > share * readable:
                return kind
        return "categorical" if readable else "empty"

    @property
    def decimal(self) -> str:
        point, comma = self.forms[CellType.NUMBER_POINT], self.forms[CellType.NUMBER_COMMA]
        return "." if point > comma else "," if comma > point else self.decimal_hint or "."

    @property
    def extent(self) -> tuple[float, float] | None:
        return self._ranges.get(self.decimal) if self.kind == "numeric" else None

    @property
    def unreadable_forms(self) -> set[CellType]:
        """The forms that occur, and are no value of this column's kind."""
        readable = _FORMS_OF.get(self.kind, set(CellType) - {CellType.UNREADABLE}) | {
            CellType.MISSING
        }
        if self.kind == "numeric":
            readable.remove(CellType.NUMBER_COMMA if self.decimal == "." else CellType.NUMBER_POINT)
        elif self.kind == "date":
            orders = (CellType.DATE_MONTH_FIRST, CellType.DATE_DAY_FIRST)
            readable.remove(min(orders, key=lambda form: self.forms[form]))
        return set(self.forms) - readable

    @property
    def unreadable(self) -> int:
        return sum(self.forms[form] for form in self.unreadable_forms)

    def add(self, cells: pa.Array, rows_before: int) -> None:
        encoded = cells.fill_null("").dictionary_encode()
        codes = encoded.indices.to_numpy()
        parsed, counts = parse_words(encoded.dictionary), np.bincount(codes)
        totals = np.bincount(parsed.forms, counts)
        for form in map(CellType, np.flatnonzero(totals).tolist()):
            self.forms[form] += int(totals[form])
            if form not in self.examples:
                row = int(np.argmax(parsed.forms[codes] == form))
                cell = parsed.words[int(codes[row])].as_py()[:_EXAMPLE_LENGTH]
                self.examples[form] = (rows_before + row + 1, cell)
        lengths = pc.utf8_length(parsed.words).to_numpy()
        self.too_long += int(counts[lengths > MAX_CELL_LENGTH].sum())
        self.last_cell = parsed.words[int(codes[-1])].as_py()
        is_value = ~np.isin(parsed.forms, (CellType.MISSING, CellType.UNREADABLE))
        self.values.add(pc.utf8_lower(parsed.words.filter(pa.array(is_value))), counts[is_value])
        self._widen_ranges(parsed)

    def _widen_ranges(self, parsed: Parsed) -> None:
        for mark, numbers in ((".", parsed.numbers(".")), (",", parsed.numbers(","))):
            if len(finite := numbers[np.isfinite(numbers)]):
                low, high = self._ranges.get(mark, (math.inf, -math.inf))
                self._ranges[mark] = (min(low, float(finite.min())), max(high, float(finite.max())))


@dataclass(frozen=True)
class TableFacts:
    table: TableFile
    rows: int
    columns: list[ColumnFacts]
    parse_issues: ParseIssues


def examine(saved: SavedTable, expect: Sequence[str] = ()) -> TableFacts:
    """One pass over the rows; two for a file whose records name their own columns."""
    table = opened(saved, expect, private=False)
    if not table.names_are_complete:
        table = table.with_names(_every_key(table))
    if not table.names:
        raise InputError("no line of the file is a JSON object with a key; check it, or --format")
    capacity = min(MAX_LEVELS, _TRACKED_VALUES // len(table.names))
    columns = [
        ColumnFacts(name, ValueCounts(capacity), table.decimal_hint if _is_text(kind) else ".")
        for name, kind in zip(table.names, table.schema.types, strict=True)
    ]
    rows, parse_issues = 0, ParseIssues()
    for batch in table.batches(table.names, parse_issues):
        for column, cells in zip(columns, batch.columns, strict=True):
            if (text := _as_text(cells)) is None:
                column.supported = False
            elif len(text):
                column.add(text, rows)
        rows += batch.num_rows
    return TableFacts(table, rows, columns, parse_issues)


def _every_key(table: TableFile) -> list[str]:
    keys: dict[str, None] = {}
    for batch in table.keys():  # noqa: SIM118
        keys.update(dict.fromkeys(batch.flatten().unique().to_pylist()))
        if len(keys) > MAX_COLUMNS:
            break  # enough for the refusal
    return list(keys)


def _is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return _is_text(kind.value_type)
    return kind in (pa.string(), pa.large_string(), pa.binary(), pa.large_binary())


def _as_text(cells: pa.Array) -> pa.Array | None:
    """Typed cells as a text file would hold them; None for lists and the like."""
    if pa.types.is_dictionary(cells.type):
        cells = cells.dictionary_decode()
    if _is_text(cells.type):
        return valid_text(cells)
    if pa.types.is_timestamp(cells.type):
        cells = cells.cast(pa.timestamp(cells.type.unit))
    try:
        return cells.cast(pa.large_string())
    except pa.ArrowException:
        return None
