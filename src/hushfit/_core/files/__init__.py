"""Open a table as it was saved, and stream its rows.

Assumes that the file has a header, or that the caller names its columns.
Claim: opening learns only what is public (names, dialect, Parquet types) or that the file as a
whole is damaged. After that, a record gives at most one row, which depends on that record alone,
and no record raises or warns. `records` states what a CSV record is.
Guarded by tests/files/test_law.py.
"""

import os
from collections.abc import Sequence
from pathlib import Path

from hushfit._core.files.header import Expected
from hushfit._core.files.names import match_column
from hushfit._core.files.options import ReadOptions
from hushfit._core.files.source import TextSource, magic
from hushfit._core.files.table import Oddities, TableFile
from hushfit._errors import InputError

__all__ = ["Oddities", "ReadOptions", "TableFile", "match_column", "open_table"]

_BY_SUFFIX = {
    **dict.fromkeys((".parquet", ".parq", ".pq"), "parquet"),
    **dict.fromkeys((".xlsx", ".xlsm"), "xlsx"),
    **dict.fromkeys((".jsonl", ".ndjson", ".json"), "jsonl"),
}
_BY_MAGIC = {b"PAR1\x15": "parquet", b"PK\x03\x04": "xlsx"}
_UNSUPPORTED = {
    b"\xd0\xcf\x11\xe0": "an old or password-protected Excel file; save it as plain xlsx or CSV",
    b"\x28\xb5\x2f\xfd": "compressed with zstd; unpack it, or use gzip",
    b"%PDF-": "a PDF document; export the table as CSV",
}
_DEFAULTS = ReadOptions()


def open_table(
    path: str | os.PathLike[str],
    options: ReadOptions = _DEFAULTS,
    *,
    expect: Sequence[str] = (),
    others: bool = False,
    private: bool = True,
) -> TableFile:
    """Open a file, or a folder of Parquet files, that has every column named in `expect`.

    `others` says that the caller needs a further column. Only a caller that releases nothing may
    turn `private` off, which lets the rows guide the search for the header.
    """
    path, expected = Path(path), Expected(expect, others, private)
    kind = _format(path, options)
    options.check_for(kind)
    if kind == "parquet":
        from hushfit._core.files.parquet import ParquetTable

        return ParquetTable(path, options, expected)
    if kind == "xlsx":
        from hushfit._core.files.xlsx import XlsxTable

        return XlsxTable(path, options, expected)
    headless = bool(options.column_names) if kind == "csv" else _is_called_lines(path, options)
    source = TextSource(path, options.encoding, headless)
    if kind == "jsonl":
        from hushfit._core.files.json_lines import JsonLinesTable

        return JsonLinesTable(source, options, expected)
    from hushfit._core.files.delimited import DelimitedTable

    return DelimitedTable(source, options, expected)


def _is_called_lines(path: Path, options: ReadOptions) -> bool:
    """A file called .json may be one document, which only its first bytes can show."""
    return options.format == "jsonl" or TextSource.suffix(path) in (".jsonl", ".ndjson")


def _format(path: Path, options: ReadOptions) -> str:
    if path.is_dir():
        return "parquet"
    start = magic(path)
    if options.format:
        return options.format
    if options.column_names or _is_called_lines(path, options):
        start = b""  # with no header, the first bytes are somebody's row
    for signature, what in _UNSUPPORTED.items():
        if start.startswith(signature):
            raise InputError(f"{path} is {what}")
    by_magic = (kind for signature, kind in _BY_MAGIC.items() if start.startswith(signature))
    return next(by_magic, None) or _BY_SUFFIX.get(TextSource.suffix(path), "csv")
