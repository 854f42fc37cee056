"""From a frame, array, Dask collection or file to a `Table`. No cell is read before the charge."""

from hushfit._data.sources.dask_dtypes import without_rounded_identifiers
from hushfit._data.sources.frames import rereadable
from hushfit._data.sources.held import HeldRows
from hushfit._data.sources.memory import column_names, matching_table, training_table
from hushfit._data.sources.saved import SavedTable, as_saved, read_table
from hushfit._data.sources.selection import Selection, select
from hushfit._data.table.missing_codes import without_codes
from hushfit._data.table.table import Table, WeightColumn

__all__ = [
    "HeldRows",
    "SavedTable",
    "Selection",
    "Table",
    "WeightColumn",
    "as_saved",
    "column_names",
    "matching_table",
    "read_table",
    "rereadable",
    "select",
    "training_table",
    "without_codes",
    "without_rounded_identifiers",
]
