"""The file formats. Each is one line here and one subclass of `TableFile`, which says the rest.

The readers are named and not imported, so that the command line lists them without loading them.
"""

READERS = {
    "csv": "hushfit._core.files.delimited:DelimitedTable",
    "parquet": "hushfit._core.files.parquet:ParquetTable",
    "xlsx": "hushfit._core.files.xlsx:XlsxTable",
    "jsonl": "hushfit._core.files.json_lines:JsonLinesTable",
}
DEFAULT_FORMAT = "csv"  # of a file that no reader claims
