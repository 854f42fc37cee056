"""From a frame, array, Dask collection or file to a `Table`. No cell is read before the charge."""
