"""Time one seeded fit on 1 and on 2 worker processes, and project it to a billion rows.

Prints the tables of docs/benchmarks.md. The cluster listens on loopback alone.
"""

import argparse
import contextlib
import io
import statistics
import tempfile
import time
from pathlib import Path
from typing import NamedTuple
from unittest import mock

from distributed import LocalCluster
from streaming import CHUNK, write_table

from hushfit._cli.main import main as hushfit
from hushfit._data.readers.base import PORTION_ROWS
from hushfit._data.storage.cluster import OnCluster

BILLION = 10**9


class Timing(NamedTuple):
    seconds: float
    rounds: list[float]  # a round is one sum over all partitions
    held: int  # the most bytes that the workers held together
    partitions: int
    model: str


def timed_fit(cluster, data):
    rounds, held, partitions, total = [], [], [], OnCluster.total

    def timed_total(parts, task):
        start = time.perf_counter()
        result = total(parts, task)
        rounds.append(time.perf_counter() - start)
        held.append(sum(worker.nbytes for worker in list(cluster.scheduler.workers.values())))
        partitions.append(len(parts._futures))
        return result

    out = data.with_suffix(".json")
    words = ["fit", data, "--target", "y", "--epsilon", 1, "--seed", 0, "--out", out]
    with (
        mock.patch.object(OnCluster, "total", timed_total),
        contextlib.redirect_stdout(io.StringIO()),
        contextlib.redirect_stderr(io.StringIO()) as errors,
    ):
        start = time.perf_counter()
        status = hushfit([*map(str, words), "--scheduler", cluster.scheduler_address])
        seconds = time.perf_counter() - start
    if status:
        raise SystemExit(errors.getvalue())
    return Timing(seconds, rounds, max(held), partitions[0], out.read_text())


def seconds_per_partition(cluster, folder):
    """What each further partition adds to a round, and a round's cost with almost no rows."""
    medians = []
    for count in (4, 24):
        data = folder / f"{count} parts"
        data.mkdir(exist_ok=True)
        for part in range(count):
            write_table(data / f"{part}.parquet", 20_000 // count)
        with mock.patch("hushfit._data.readers.parquet.PORTION_ROWS", 1):
            timing = timed_fit(cluster, data)
        assert timing.partitions == count
        medians.append(statistics.median(timing.rounds))
    return max(0.0, medians[1] - medians[0]) / 20, medians[0]


def project(timing, rows, per_partition, per_round):
    """Rows are shared evenly. Scheduling is taken as serial, at the cost measured here."""
    rounds, partitions = len(timing.rounds), BILLION // PORTION_ROWS
    work = max(0.0, 2 * (timing.seconds - rounds * per_round)) * BILLION / rows
    scheduling = rounds * (per_round + partitions * per_partition)
    print(f"\nProjection, not measured: a billion rows in about {partitions:,} partitions.\n")
    print("| Worker cores | Minutes | Memory for each core |\n|---|---|---|")
    for cores in (16, 64, 256):
        minutes, memory = (work / cores + scheduling) / 60, timing.held * BILLION / rows / cores
        print(f"| {cores} | {minutes:.1f} | {memory / 1e9:.1f} GB |")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rows", type=int, default=40 * CHUNK)
    rows = parser.parse_args().rows
    timings = {}
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        write_table(data := folder / "table.parquet", rows)
        for workers in (1, 2):
            with LocalCluster(
                n_workers=workers,
                threads_per_worker=1,
                host="127.0.0.1",
                dashboard_address="127.0.0.1:0",
                scheduler_kwargs={"dashboard": False},
                memory_limit=0,
                local_directory=name,
            ) as cluster:
                # This also loads the kernels on every worker.
                per_partition, per_round = seconds_per_partition(cluster, folder)
                timings[workers] = timed_fit(cluster, data)
    if timings[1].model != timings[2].model:
        raise SystemExit("the two clusters gave different models")
    print(f"| Workers | Fit of {rows:,} rows | Speed-up | Rounds | Median round |")
    print("|---|---|---|---|---|")
    for workers, timing in timings.items():
        print(
            f"| {workers} | {timing.seconds:.1f} s | {timings[1].seconds / timing.seconds:.2f} "
            f"| {len(timing.rounds)} | {1000 * statistics.median(timing.rounds):.0f} ms |"
        )
    print(
        f"\nWith almost no rows, a round takes {1000 * per_round:.0f} ms, and each further "
        f"partition adds {1000 * per_partition:.1f} ms."
    )
    project(timings[2], rows, per_partition, per_round)


if __name__ == "__main__":
    main()
