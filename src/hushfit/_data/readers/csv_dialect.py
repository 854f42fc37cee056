"""The delimiter, line ends and names of a delimited file, from its header or the options."""

import codecs
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from hushfit._data.parsing.text import decode, decode_marked
from hushfit._data.readers import csv_tokenizer
from hushfit._data.readers.byte_source import TextSource
from hushfit._data.readers.header import Expected, Line, filled, find_header, matches
from hushfit._data.readers.options import ReadOptions
from hushfit._schema.text import NOT_UTF8, not_utf8
from hushfit._utils.limits import MAX_COLUMNS, MAX_RECORD_BYTES
from hushfit.exceptions import InputError

_DELIMITERS = "\t;|,"  # a tie goes to the first, as names hold commas more often than tabs
_LINE = re.compile(rb"(?!\Z)([^\r\n]*)(?:\r*\n|\r|\Z)")
# Up to the first line end outside quotes. In a valid file that is one record, under any delimiter.
_PAIRED_QUOTES = re.compile(rb'(?:[^"\r\n]++|"[^"]*+")*+[^\r\n]*')
_LONE_RETURN = re.compile(rb"\r(?!\r*\n)")
_NAME_LINES = 50  # that one quoted name may span


class CsvLayout(NamedTuple):
    header: list[str]
    header_bytes: bytes
    header_row: int | None
    delimiter: str  # empty in a file of one column
    line_end: str
    first_record: int  # offset
    notes: tuple[str, ...] = ()


def find_layout(source: TextSource, options: ReadOptions, expected: Expected) -> CsvLayout:
    if options.column_names:
        tabs = source.suffix(source.path) in (".tsv", ".tab")
        delimiter = options.delimiter or ("\t" if tabs else ",")
        names = list(options.column_names)
        line_end = _line_end_without_header(source, delimiter, len(names))
        return CsvLayout(names, delimiter.join(names).encode(), None, delimiter, line_end, 0)
    head = source.head(MAX_RECORD_BYTES)
    declared = re.match(rb'"?sep=([\t -!#-~])"?[,;\t]*[\r\n]', head, re.IGNORECASE)
    chosen = options.delimiter or (declared[1].decode() if declared else None)
    skip = options.header_row - 1 if options.header_row else 0
    lines = _lines(head, chosen or _DELIMITERS, expected.names, max(skip, bool(declared)))
    try:
        line = find_header(lines, expected, options.header_row, source.path)
    except InputError as refusal:
        first_line = decode_marked(head.lstrip().splitlines()[0])
        _refuse_json(first_line, source)
        if first_line.endswith(NOT_UTF8):
            raise InputError(f"{refusal}. Its first line is not UTF-8: see --encoding") from None
        raise
    if line.end == MAX_RECORD_BYTES:
        raise InputError(
            f"the header of {source.path} is longer than the limit of {MAX_RECORD_BYTES:,} bytes; "
            f"keep at most {MAX_COLUMNS:,} columns, with shorter names"
        )
    if any("\0" in cell.removesuffix(NOT_UTF8) for cell in line.cells):
        raise InputError(f"{source.path} is not text; set --format or --encoding, or save as CSV")
    _refuse_json(line.cells[0], source)
    if line.may_run_on:
        raise InputError(
            f"the header of {source.path} has a stray quote, or a name that holds both a line "
            "break and the delimiter; write each name on one line"
        )
    start = max(head.rfind(line_end, 0, line.end) for line_end in (b"\n", b"\r")) + 1
    # A lone carriage return in a cell must not make two rows of one, unless lines end that way.
    line_end = "\r" if _LONE_RETURN.match(head, line.end) else "\n"
    delimiter = line.delimiter if chosen or len(line.cells) > 1 else ""
    ending = _LINE.match(head, line.end)
    first = ending.end() if ending else line.end
    header, notes = head[start : line.end], tuple(_notes(line))
    return CsvLayout(line.cells, header, line.number, delimiter, line_end, first, notes)


def _line_end_without_header(source: TextSource, delimiter: str, width: int) -> str:
    """The exporter writes the file's last line end, so no cell can change that.

    If it writes none, the first record's serves, whatever that record holds and however long.
    """
    if (last := source.last_byte()) in (b"\r", b"\n"):
        return last.decode()
    head = source.head(MAX_RECORD_BYTES, may_be_empty=True)
    dialect = csv_tokenizer.CsvDialect(ord(delimiter), ord("\r"), width, MAX_RECORD_BYTES, True)
    end = record_length(head, source.blocks(len(head)), dialect)
    returns = False
    for block in source.blocks(end):
        returns = returns or block.startswith(b"\r")
        if following := block.lstrip(b"\r"):
            return "\r" if returns and not following.startswith(b"\n") else "\n"
    return "\n"


def record_length(head: bytes, blocks: Iterator[bytes], dialect: csv_tokenizer.CsvDialect) -> int:
    """Follow a record that may be too long to keep, to its end or to proof of a stray quote."""
    scan, passed, first_break = csv_tokenizer.NEW_SCAN, 0, -1
    for block in itertools.chain([head], blocks, [b""]):
        view = np.frombuffer(block, np.uint8)
        start = 0 if passed else csv_tokenizer.after_marks(view, 0)
        end, scan = csv_tokenizer.follow(view, start, not block, dialect, scan)
        if first_break < 0 <= scan[2]:
            first_break = passed + scan[2]
        if end != csv_tokenizer.UNFINISHED:
            break
        passed += len(block)
    return first_break if end == csv_tokenizer.STRAY else passed + end


def _notes(header: Line) -> Iterator[str]:
    if recoded := [name.removesuffix(NOT_UTF8) for name in header.cells if name.endswith(NOT_UTF8)]:
        yield not_utf8(f"the column name {recoded[0]!r}")
    if header.has_open_quote:
        yield (
            "a quote in the header is still open at the end of its line, and is read as text; "
            "write each name on one line"
        )


def _refuse_json(text: str, source: TextSource) -> None:
    if re.match(r'\s*\[?\s*\{\s*"', text):
        raise InputError(f"{source.path} looks like JSON; if it is JSON Lines, set --format jsonl")


def _lines(head: bytes, delimiters: str, expect: Sequence[str], skip: int) -> Iterator[Line]:
    """Each line, split at the delimiter that makes most sense of it.

    A line within a record is read no further than that record, or a closing quote on it would open
    into the rows. If the record holds an expected name, the line is no header: its width differs.
    If such a record was not read whole, it may have been the header, so no later line is read.
    """
    end = 0  # of the last record, under any delimiter
    ends = dict.fromkeys(delimiters, 0)  # of the last that holds an expected name
    is_last = False
    for number, found in itertools.islice(enumerate(_LINE.finditer(head), 1), skip, None):
        start = found.start()
        if is_last and start >= max(ends.values()):
            return
        text = head[:end] if start < end else head
        readings = [_read_line(text, start, number, mark, expect) for mark in delimiters]
        scores = [
            (matches(line.cells, expect), strict and len(line.cells) > 1, len(filled(line.cells)))
            for line, strict in readings
        ]
        ties = [(len(line.cells), line.may_run_on) for line, _ in readings]
        best = readings[max(range(len(readings)), key=lambda i: (*scores[i], *ties[i]))][0]
        # A line of one cell shows no delimiter.
        named_end = ends[best.delimiter] if len(best.cells) > 1 else max(ends.values())
        yield best._replace(may_run_on=True) if start < named_end else best
        for mark in delimiters:
            place = _record_at(text, start, mark)
            end = max(end, place.stop)
            if matches([*map(decode, csv_tokenizer.cells_of(text[place], mark)[0])], expect):
                ends[mark] = max(ends[mark], place.stop)
                is_last = is_last or best.end < place.stop


def _record_at(head: bytes, start: int, delimiter: str) -> slice:
    while head.startswith(codecs.BOM_UTF8, start):
        start += len(codecs.BOM_UTF8)
    paired = _PAIRED_QUOTES.match(head, start)
    assert paired is not None
    return slice(start, start + csv_tokenizer.first_record_end(paired[0], delimiter))


def _read_line(
    head: bytes, start: int, number: int, delimiter: str, expect: Sequence[str]
) -> tuple[Line, bool]:
    """The record at `start`, and whether its quotes are well-formed."""
    place = _record_at(head, start, delimiter)
    start, record = place.start, head[place]
    cells, strict = csv_tokenizer.cells_of(record, delimiter)
    whole = Line(number, [*map(decode_marked, cells)], delimiter, start + len(record))
    first, *later = record.splitlines() or [b""]
    if not later:
        return whole, strict
    broken = [lines for cell in cells if len(lines := (cell + b" ").splitlines()) > 1]
    cells, first_is_strict = csv_tokenizer.cells_of(first, delimiter)
    alone = Line(number, [*map(decode_marked, cells)], delimiter, start + len(first))
    if _are_wrapped_names(broken, whole, alone, expect):
        return whole, strict
    # Were they names after all, the rows must still be cut as the whole header would cut them.
    cuts_alike = len(alone.cells) == len(whole.cells) and all(
        csv_tokenizer.cells_of(line, delimiter)[1] for line in later
    )
    return alone._replace(has_open_quote=True, may_run_on=not cuts_alike), first_is_strict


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
    # One before a space is punctuation, unless the header spaces its own delimiters so.
    is_spaced = all(cell.startswith(" ") for cell in alone.cells[1:])
    mark = re.compile(re.escape(whole.delimiter.encode()) + (b"" if is_spaced else b"(?! )"))
    has_delimiter = any(mark.search(line) for lines in broken for line in lines)
    return not has_delimiter or matches(whole.cells, expect) > matches(alone.cells, expect)
