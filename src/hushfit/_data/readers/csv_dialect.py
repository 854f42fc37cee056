"""The delimiter, line ends and names of a delimited file, from its header or the options."""

import codecs
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from hushfit._data.parsing.text import decode
from hushfit._data.readers import csv_tokenizer
from hushfit._data.readers.byte_source import TextSource
from hushfit._data.readers.header import Expected, Line, filled, find_header, matches
from hushfit._data.readers.options import ReadOptions
from hushfit._utils.limits import MAX_COLUMNS, MAX_RECORD_BYTES
from hushfit.exceptions import InputError

_DELIMITERS = "\t;|,"  # a tie goes to the first, as names hold commas more often than tabs
_LINE = re.compile(rb"(?!\Z)([^\r\n]*)(?:\r*\n|\r|\Z)")
# Up to the first line end outside quotes. In a valid file that is one record, under any delimiter.
_PAIRED_QUOTES = re.compile(rb'(?:[^"\r\n]++|"[^"]*+")*+[^\r\n]*')
_NAME_LINES = 50  # that one quoted name may span


class CsvLayout(NamedTuple):
    header: list[str]
    header_bytes: bytes
    header_row: int | None
    delimiter: str  # empty in a file of one column
    line_end: str
    first_record: int  # offset


def find_layout(source: TextSource, options: ReadOptions, expected: Expected) -> CsvLayout:
    if options.column_names:
        tabs = source.suffix(source.path) in (".tsv", ".tab")
        delimiter = options.delimiter or ("\t" if tabs else ",")
        names = list(options.column_names)
        return CsvLayout(names, delimiter.join(names).encode(), None, delimiter, "\n", 0)
    head = source.head(MAX_RECORD_BYTES)
    declared = re.match(rb'"?sep=([\t -!#-~])"?[,;\t]*[\r\n]', head, re.IGNORECASE)
    chosen = options.delimiter or (declared[1].decode() if declared else None)
    lines = _lines(head, chosen or _DELIMITERS, expected.names, skip=1 if declared else 0)
    try:
        line = find_header(lines, expected, options.header_row, source.path)
    except InputError:
        _refuse_json(decode(head.lstrip().splitlines()[0]), source)
        raise
    if line.end == MAX_RECORD_BYTES:
        raise InputError(
            f"the header of {source.path} is longer than the limit of {MAX_RECORD_BYTES:,} bytes; "
            f"keep at most {MAX_COLUMNS:,} columns, with shorter names"
        )
    if any("\0" in cell for cell in line.cells):
        raise InputError(f"{source.path} is not text; set --format or --encoding, or save as CSV")
    _refuse_json(line.cells[0], source)
    if line.may_run_on:
        raise InputError(
            f"the header of {source.path} has a stray quote, or a name that holds both a line "
            "break and the delimiter; write each name on one line"
        )
    start = max(head.rfind(line_end, 0, line.end) for line_end in (b"\n", b"\r")) + 1
    # A lone carriage return in a cell must not make two rows of one, unless lines end that way.
    line_end = "\r" if re.compile(rb"\r(?!\r*\n)").match(head, line.end) else "\n"
    delimiter = line.delimiter if chosen or len(line.cells) > 1 else ""
    ending = _LINE.match(head, line.end)
    first = ending.end() if ending else line.end
    return CsvLayout(line.cells, head[start : line.end], line.number, delimiter, line_end, first)


def _refuse_json(text: str, source: TextSource) -> None:
    if re.match(r'\s*\[?\s*\{\s*"', text):
        raise InputError(f"{source.path} looks like JSON; if it is JSON Lines, set --format jsonl")


def _lines(head: bytes, delimiters: str, expect: Sequence[str], skip: int) -> Iterator[Line]:
    """Each line, split at the delimiter that makes most sense of it."""
    for number, found in itertools.islice(enumerate(_LINE.finditer(head), 1), skip, None):
        readings = [_read_line(head, found.start(), number, mark, expect) for mark in delimiters]
        scores = [
            (matches(line.cells, expect), strict and len(line.cells) > 1, len(filled(line.cells)))
            for line, strict in readings
        ]
        ties = [(len(line.cells), line.may_run_on) for line, _ in readings]
        yield readings[max(range(len(readings)), key=lambda i: (*scores[i], *ties[i]))][0]


def _read_line(
    head: bytes, start: int, number: int, delimiter: str, expect: Sequence[str]
) -> tuple[Line, bool]:
    """The record at `start`, and whether its quotes are well-formed."""
    while head.startswith(codecs.BOM_UTF8, start):
        start += len(codecs.BOM_UTF8)
    paired = _PAIRED_QUOTES.match(head, start)
    assert paired is not None
    record = paired[0][: csv_tokenizer.first_record_end(paired[0], delimiter)]
    cells, strict = csv_tokenizer.cells_of(record, delimiter)
    whole = Line(number, [*map(decode, cells)], delimiter, start + len(record))
    first, *later = record.splitlines() or [b""]
    if not later:
        return whole, strict
    broken = [lines for cell in cells if len(lines := (cell + b" ").splitlines()) > 1]
    cells, first_is_strict = csv_tokenizer.cells_of(first, delimiter)
    alone = Line(number, [*map(decode, cells)], delimiter, start + len(first))
    if _are_wrapped_names(broken, whole, alone, expect):
        return whole, strict
    # Were they names after all, the rows must still be cut as the whole header would cut them.
    cuts_alike = len(alone.cells) == len(whole.cells) and all(
        csv_tokenizer.cells_of(line, delimiter)[1] for line in later
    )
    return alone._replace(may_run_on=not cuts_alike), first_is_strict


def _are_wrapped_names(
    broken: list[list[bytes]], whole: Line, alone: Line, expect: Sequence[str]
) -> bool:
    """Whether the cells with these lines are names, and no stray quote's run into other lines."""
    enclosed = (decode(line) for lines in broken for line in lines[1:-1])
    if max(map(len, broken), default=0) > _NAME_LINES or any(
        matches(line.split(mark), expect) for line in enclosed for mark in _DELIMITERS
    ):
        return False
    # A stray quote that ran on into the rows would have taken in a delimiter with the line break.
    has_delimiter = any(whole.delimiter.encode() in line for lines in broken for line in lines)
    return not has_delimiter or matches(whole.cells, expect) > matches(alone.cells, expect)
