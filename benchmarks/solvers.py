"""Each solver, by its name alone, on the real tables.

    python benchmarks/solvers.py FOLDER [--epsilon 1] [--seeds 3] [--solvers NAME ...]

A cell is the median share kept of the non-private model's gain over a constant, on held-out rows.
"""

import argparse

import numpy as np
from suite import load_tasks, score

import hushfit as hf
from hushfit.solvers._registry import SOLVERS


def runs_kept(task, solver, options):
    """None if the solver refuses the table."""
    call = {"solver": solver, "neighbors": options.neighbors}
    try:
        return [task.private_kept(options.epsilon, seed, **call) for seed in range(options.seeds)]
    except hf.InputError:
        return None


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", help="holds tasks.json and a Parquet file for each table")
    parser.add_argument("--epsilon", type=float, default=1.0)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--neighbors", default="replace", help="every solver takes 'replace'")
    parser.add_argument("--solvers", nargs="+", default=list(SOLVERS), choices=list(SOLVERS))
    parser.add_argument("--tables", nargs="+")
    options = parser.parse_args()
    tasks = load_tasks(options.folder, options.tables)
    print(f"| Solver | {' | '.join(task.name for task in tasks)} | Mean | Worst run |")
    print(f"| --- |{' --: |' * (len(tasks) + 2)}")
    for solver in options.solvers:
        runs = [runs_kept(task, solver, options) for task in tasks]
        kept = [shares and float(np.median(shares)) for shares in runs]
        cells = ["refused" if share is None else f"{share:.2f}" for share in kept]
        totals = " | " if None in kept else f"{score(kept):.3f} | {np.min(runs):.2f}"
        print(f"| `{solver}` | {' | '.join(cells)} | {totals} |", flush=True)


if __name__ == "__main__":
    main()
