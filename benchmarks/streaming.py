"""Time `hushfit fit` and `predict` on files of two sizes, and take each process's peak memory.

Linux only. Prints the table of docs/benchmarks.md.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

CHUNK = 250_000
NUMBERS = 8
LEVELS = (5, 40)

# The process reports its own peak, since the one that wait4 gives may be its parent's.
MEASURED = """
import re, sys
from hushfit._cli.main import main
status = main(sys.argv[1:])
with open("/proc/self/status") as facts:
    print(re.search(r"VmHWM:\\s*(\\d+)", facts.read())[1], file=sys.stderr)
sys.exit(status)
"""


def chunks(rows, identifier=False):
    """Eight numbers, two categories and a label; and on request a text that no two rows share."""
    rng = np.random.default_rng(0)
    for first in range(0, rows, CHUNK):
        count = min(CHUNK, rows - first)
        numbers = rng.normal(size=(NUMBERS, count))
        odds = np.linspace(-1, 1, NUMBERS) @ numbers + rng.logistic(size=count)
        columns = {f"x{k}": (50 + 20 * x).round(2) for k, x in enumerate(numbers)}
        for levels in LEVELS:
            codes = rng.integers(0, levels, count)
            columns[f"c{levels}"] = pa.array([f"level {k}" for k in range(levels)]).take(codes)
            odds += codes % 2 - 0.5
        if identifier:
            serials = pa.array(np.arange(first, first + count)).cast(pa.string())
            columns["id"] = pc.binary_join_element_wise("case", serials, "_")
        yield pa.table({**columns, "y": pa.array(["good", "bad"]).take((odds > 0).astype(int))})


def write_table(path, rows, identifier=False):
    writer = pq.ParquetWriter if path.suffix == ".parquet" else csv.CSVWriter
    with writer(path, next(chunks(1, identifier)).schema) as file:
        for chunk in chunks(rows, identifier):
            file.write_table(chunk)


def measured(*words):
    """Seconds, start-up included, and peak resident gigabytes."""
    start = time.perf_counter()
    command = [sys.executable, "-c", MEASURED, *map(str, words)]
    done = subprocess.run(command, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True)
    if done.returncode:
        sys.exit(done.stderr)
    return time.perf_counter() - start, int(done.stderr.split()[-1]) * 1024 / 1e9


def fit_and_predict(folder, suffix, rows, identifier):
    data, model = folder / f"table.{suffix}", folder / "model.json"
    write_table(data, rows, identifier)
    options = ["--target", "y", "--epsilon", 1, "--out", model, "--spill-dir", folder]
    figures = measured("fit", data, *options), measured("predict", model, data)
    data.unlink()
    return figures


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, nargs=2, default=[5_000_000, 50_000_000])
    parser.add_argument(
        "--formats", nargs="+", choices=["csv", "parquet"], default=["csv", "parquet"]
    )
    parser.add_argument("--identifier", action="store_true", help="add an all-distinct text column")
    parser.add_argument("--folder", help="for the table and the spill files; default: TMPDIR")
    arguments = parser.parse_args()
    small, large = arguments.rows
    print(f"| Command | File | {small:,} rows | {large:,} rows | Time ratio |")
    print("|---|---|---|---|---|")
    with tempfile.TemporaryDirectory(dir=arguments.folder) as folder:
        for suffix in arguments.formats:
            # The first run compiles the kernels, and is left out.
            _, *runs = (
                fit_and_predict(Path(folder), suffix, rows, arguments.identifier)
                for rows in (20_000, small, large)
            )
            for command, few, many in zip(("fit", "predict"), *runs, strict=True):
                file = suffix + " with an identifier" * arguments.identifier
                cells = " | ".join(f"{time:.1f} s, {peak:.2f} GB" for time, peak in (few, many))
                print(f"| `{command}` | {file} | {cells} | {many[0] / few[0]:.1f} |", flush=True)


if __name__ == "__main__":
    main()
