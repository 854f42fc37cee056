"""Time the CSV reader and the cell parser against PyArrow on one thread, in the same run."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv

from hushfit._data.parsing import parse_words
from hushfit._data.readers import open_table


def seconds(job):
    """The best of three runs in processor time, so that compiling is left out."""
    times = []
    for _ in range(3):
        start = time.process_time()
        job()
        times.append(time.process_time() - start)
    return min(times)


def compare(name, rows, ours, peer):
    own, other = seconds(ours), seconds(peer)
    print(f"{name:14} {rows / own / 1e6:5.1f} million a second, {own / other:.1f} times PyArrow")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    rows = parser.parse_args().rows
    rng = np.random.default_rng(0)
    columns = {f"x{i}": rng.normal(50, 20, rows).round(4) for i in range(8)}
    columns |= {f"c{i}": rng.choice(["north", "south", "far, far west"], rows) for i in range(2)}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        csv.write_csv(pa.table(columns), path)
        table = open_table(path)
        options = {
            "read_options": csv.ReadOptions(use_threads=False),
            "convert_options": csv.ConvertOptions(column_types=table.schema),
        }
        compare(
            "CSV rows",
            rows,
            lambda: sum(map(len, table.batches(table.names))),
            lambda: sum(map(len, csv.open_csv(path, **options))),
        )
    numbers = pa.array(columns["x0"]).cast(pa.string())
    compare(
        "plain numbers",
        rows,
        lambda: parse_words(numbers).numbers("."),
        lambda: numbers.cast(pa.float64()),
    )
    moments = pa.array(rng.integers(0, 2**31, rows), pa.timestamp("s")).cast(pa.string())
    compare(
        "timestamps",
        rows,
        lambda: parse_words(moments).dates(True),
        lambda: moments.cast(pa.timestamp("s")),
    )


if __name__ == "__main__":
    main()
