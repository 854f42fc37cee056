"""From a frame, array, Dask collection or file to a `Table`. No cell is read before the charge."""

from hushfit._data.sources.memory import matching_table, training_table
from hushfit._data.table.table import Table, WeightColumn

__all__ = ["Table", "WeightColumn", "matching_table", "training_table"]
