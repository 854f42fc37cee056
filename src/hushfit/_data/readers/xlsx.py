"""Stream one sheet of an Excel workbook as text. A record is one row of the sheet."""

import contextlib
import itertools
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING

import pyarrow as pa

from hushfit._data.parsing import UNREADABLE_CELL
from hushfit._data.readers.base import ParseIssues, TableFile, text_batches, text_schema
from hushfit._data.readers.header import Expected, Line, filled, find_header
from hushfit._data.readers.options import ReadOptions
from hushfit._schema.names import column_positions
from hushfit._schema.text import normalize_name
from hushfit.exceptions import InputError

if TYPE_CHECKING:
    from hushfit._data.readers.workbook import Sheet, Workbook


class XlsxTable(TableFile):
    suffixes = (".xlsx", ".xlsm")
    signatures = (b"PK\x03\x04",)
    own_options = ("header_row", "sheet")

    def __init__(self, path: Path, options: ReadOptions, expected: Expected) -> None:
        self._path, self._mark = path, options.decimal or "."
        is_guess = expected.private and not expected.names
        with self._workbook() as book:
            find = self._first_table if is_guess else self._find_table
            self._sheet, self._header = find(book, options, expected)
            book.check(self._sheet)
        self._positions = column_positions(self._header.cells, expected.names)
        self._may_be_title = is_guess and len(self._positions) == 1 and not options.header_row
        self.unnamed_columns = max(self._positions.values()) + 1 - len(self._positions)
        description = f"xlsx, sheet {self._sheet.title!r}, header on row {self._header.number}"
        super().__init__(text_schema(self._positions), options, description, point_is_natural=True)

    def _find_table(
        self, book: "Workbook", options: ReadOptions, expected: Expected
    ) -> tuple["Sheet", Line]:
        """The first sheet with a header that fits, which passes over cover sheets and notes."""
        found, refusals = [], []
        for sheet in self._sheets(book, options.sheet):
            try:
                header = find_header(book.lines(sheet), expected, options.header_row, self._path)
                column_positions(header.cells, expected.names)
            except InputError as refusal:
                book.check(sheet)  # a damaged sheet may be the one that was meant
                refusals.append(refusal)
                continue
            if expected.names or len(filled(header.cells)) > 1:
                return sheet, header
            found.append((sheet, header))
        if not found:
            raise refusals[0]
        return found[0]

    def _first_table(
        self, book: "Workbook", options: ReadOptions, expected: Expected
    ) -> tuple["Sheet", Line]:
        """With no name to look for, only its rows could tell a cover sheet from a table."""
        sheets = self._sheets(book, options.sheet)
        used = [s for s in sheets if any(filled(line.cells) for line in book.lines(s))] or sheets
        which = f"{self._path} has several sheets, and the first may not be the table; give --sheet"
        try:
            header = find_header(book.lines(used[0]), expected, options.header_row, self._path)
        except InputError as refusal:
            raise InputError(f"{which}. Also, {refusal}") if used[1:] else refusal from None
        if used[1:] and len(filled(header.cells)) == 1:
            raise InputError(which)
        return used[0], header

    def _sheets(self, book: "Workbook", wanted: str | None) -> list["Sheet"]:
        sheets = [sheet for sheet in book.sheets if wanted or sheet.visible]
        if wanted:
            named = [
                sheet for sheet in sheets if normalize_name(sheet.title) == normalize_name(wanted)
            ]
            sheets = named or [sheet for n, sheet in enumerate(sheets, 1) if str(n) == wanted]
        if not sheets:
            # A sheet may be named after a person, so the names are not listed.
            which = f"sheet {wanted!r}" if wanted else "visible sheet"
            raise InputError(f"{self._path} has no {which}; give --sheet a tab's name or number")
        return sheets

    def _read(self, columns: list[str], parse_issues: ParseIssues) -> Iterator[pa.RecordBatch]:
        positions = [self._positions[name] for name in columns]

        def row_of(cells: list[str]) -> list[str | None]:
            # Otherwise a wider table under a title would pass for its first column.
            if self._may_be_title and filled(cells[len(self._header.cells) :]):
                return [UNREADABLE_CELL]
            return [cells[position] if position < len(cells) else "" for position in positions]

        with self._workbook() as book:
            lines = itertools.islice(book.lines(self._sheet), self._header.number, None)
            rows = (
                row_of(cells)
                for _, cells, *_ in lines
                if self._every_record or (filled(cells) and cells != self._header.cells)
            )
            yield from text_batches(rows, columns)

    @contextlib.contextmanager
    def _workbook(self) -> Iterator["Workbook"]:
        from hushfit._data.readers.workbook import Workbook  # openpyxl is slow to import

        with self._path.open("rb") as stream:
            yield Workbook(stream, self._path, self._mark)
