"""Stream JSON Lines. A record is one line; with no header, no key is public by itself."""

import codecs
import dataclasses
import functools
import itertools
import json
import re
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

import pyarrow as pa

from hushfit._data.parsing import UNREADABLE_CELL
from hushfit._data.parsing.text import decode_marked, valid_word
from hushfit._data.readers.base import (
    KEYS,
    ParseIssues,
    TableFile,
    in_chunks,
    text_batches,
    text_schema,
)
from hushfit._data.readers.byte_source import TextSource
from hushfit._data.readers.header import Expected
from hushfit._data.readers.options import ReadOptions
from hushfit._schema.names import column_positions, match_columns
from hushfit._schema.text import NOT_UTF8, PADDING, normalize_name
from hushfit._utils.limits import MAX_CELL_LENGTH, MAX_COLUMNS, MAX_RECORD_BYTES
from hushfit.exceptions import InputError

# Neither opening can be a one-line object's, whatever values it holds.
_OPENS_A_DOCUMENT = re.compile(rb'\s*(\[\s*\{|\{[\r\n]+[ \t]+")')
_TWO_RECORDS = re.compile(rb"\}[ \t]*[\r\n]\s*\{[^\r\n]*\}")  # no document holds this

# All of them, or a line would read differently when first, where the source drops one.
_MARKS = re.compile(rb"\A(?:\xef\xbb\xbf)+")


class JsonLinesTable(TableFile):
    headerless_suffixes = (".jsonl", ".ndjson")
    suffixes = (*headerless_suffixes, ".json")  # .json may be one document, as its start shows
    own_options = ("column_names",)

    def __init__(self, path: Path, options: ReadOptions, expected: Expected) -> None:
        is_lines = bool(options.format) or TextSource.suffix(path) in self.headerless_suffixes
        source = TextSource(path, options.encoding, is_lines)
        # With no header, an empty file is the neighbour of a file with one record.
        start = (
            b"" if source.starts_with_a_row else source.head(MAX_RECORD_BYTES, may_be_empty=True)
        )
        if _OPENS_A_DOCUMENT.match(start) and not _TWO_RECORDS.search(start):
            raise InputError(f"{source.path} is one JSON document; write one object on each line")
        self._source, self._options = source, options
        self.names_are_complete = bool(options.column_names)
        names = list(dict.fromkeys(expected.names))
        if options.column_names:
            names = list(column_positions(options.column_names, expected.names))
        # A learned name may be that of another key, such as "ID" where the person is "id".
        asked = expected.names[::-1]
        self._asked = dict(zip(match_columns(asked, names), asked, strict=True))
        super().__init__(text_schema(names), options, "JSON Lines", point_is_natural=True)

    def keys(self) -> Iterator[pa.ListArray]:
        """One list a row, of at most MAX_COLUMNS keys that are folded and distinct."""
        folded = functools.lru_cache(MAX_COLUMNS)(normalize_name)
        records = self._records(ParseIssues())
        for chunk in in_chunks([*_spellings(record, folded)] for record in records):
            yield pa.array(chunk, pa.list_(pa.string()))

    def with_names(self, names: Sequence[str]) -> TableFile:
        known = {normalize_name(name): name for name in self.names}
        merged = [known.get(normalize_name(name), name) for name in names] + list(self.names)
        options = dataclasses.replace(self._options, column_names=tuple(dict.fromkeys(merged)))
        return JsonLinesTable(self._source.path, options, Expected())

    def _read(self, columns: list[str], parse_issues: ParseIssues) -> Iterator[pa.RecordBatch]:
        """A last column called KEYS holds each record's keys, as they are spelled."""
        folded = functools.lru_cache(MAX_COLUMNS)(normalize_name)
        with_keys = not self.names_are_complete and columns[-1:] == [KEYS]
        columns = columns[:-1] if with_keys else columns
        sought = [self._asked.get(name, name) for name in columns]

        def row_of(record: dict[str, object] | None) -> list[str | None]:
            if record is None:
                return [UNREADABLE_CELL] * len(columns)
            if not all(name in record for name in sought):
                by_key = _by_folded_key(record, folded)
                record = {one: record.get(one, by_key.get(folded(one))) for one in sought}
            return [_cell(record[name]) for name in sought]

        records, width = self._records(parse_issues), len(columns)
        if not with_keys:
            yield from text_batches(map(row_of, records), columns)
            return
        for chunk in in_chunks([*row_of(r), *_spellings(r, folded).values()] for r in records):
            cells = [pa.array([row[k] for row in chunk], pa.string()) for k in range(width)]
            keys = pa.array([row[width:] for row in chunk], pa.list_(pa.string()))
            yield pa.RecordBatch.from_arrays([*cells, keys], [*columns, KEYS])

    def _records(self, parse_issues: ParseIssues) -> Iterator[dict[str, object] | None]:
        mark = self.decimal_hint or "."
        # Numbers stay as they were written, so that the cell parser rounds them once.
        decoder = json.JSONDecoder(
            parse_float=str if mark == "." else lambda number: number.replace(".", mark),
            parse_int=str,
            parse_constant=str,
            strict=False,
        )
        row = 0
        for line in self._lines():
            unmarked = _MARKS.sub(b"", line)
            too_long = len(unmarked) > MAX_RECORD_BYTES
            spelled = "" if too_long else decode_marked(unmarked)
            text = spelled.strip(PADDING)
            if not too_long and (not text or text.startswith(("#", "//", "```"))):
                if self._every_record:
                    yield {}
                continue
            row += 1
            try:
                record = decoder.decode(_without_last_comma(text))
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                parse_issues.add("too_long" if too_long else "not_json", 1, row)
                record = None
            elif spelled.endswith(NOT_UTF8):
                record = {_marked(key): _marked(value) for key, value in record.items()}
            yield record

    def _lines(self) -> Iterator[bytes]:
        pending, after_return = b"", False
        for block in self._source.blocks():
            data = pending + (block.removeprefix(b"\n") if after_return else block)
            after_return = block.endswith(b"\r")
            # JSON escapes both line ends inside a string, so either one ends a record.
            lines = data.splitlines()
            is_open = data and not data.endswith((b"\r", b"\n"))
            pending = _MARKS.sub(codecs.BOM_UTF8, lines.pop()) if is_open else b""
            pending = pending[: len(codecs.BOM_UTF8) + MAX_RECORD_BYTES + 1]
            yield from lines
        if pending:
            yield pending


def _spellings(record: dict[str, object] | None, folded: Callable[[str], str]) -> dict[str, str]:
    """At most MAX_COLUMNS of a record's keys, each under its folded form."""
    keys = (valid_word(key) for key in record or () if len(key) <= MAX_CELL_LENGTH)
    spellings = {name: key for key in keys if (name := folded(key))}
    return dict(itertools.islice(spellings.items(), MAX_COLUMNS))


def _by_folded_key(record: dict[str, object], folded: Callable[[str], str]) -> dict[str, object]:
    """Of two keys that fold alike, neither is known to be the one that was meant."""
    values: dict[str, object] = {}
    for key, value in record.items():
        name = folded(key[:MAX_CELL_LENGTH])
        is_disputed = name in values and _cell(values[name]) != _cell(value)
        values[name] = UNREADABLE_CELL if is_disputed else value
    return values


def _marked(value: Any) -> Any:
    return value + NOT_UTF8 if isinstance(value, str) and not value.isascii() else value


def _without_last_comma(text: str) -> str:
    text = text.removesuffix(",")
    inside = text[:-1].rstrip()
    return inside[:-1] + "}" if text.endswith("}") and inside.endswith(",") else text


def _cell(value: object) -> str | None:
    if isinstance(value, str):
        return valid_word(value)
    if isinstance(value, bool):
        return "true" if value else "false"
    return None if value is None else UNREADABLE_CELL
