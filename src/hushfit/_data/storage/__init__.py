"""Partitions of rows: in memory, on disk, or on a Dask cluster."""
