"""The share of the non-private gain that hushfit keeps on real tables, with its defaults.

python benchmarks/accuracy.py FOLDER                   # the protocol: 9 seeds at epsilon 0.1 and 1
python benchmarks/accuracy.py FOLDER --seeds 45        # a steadier 10th percentile
python benchmarks/accuracy.py FOLDER --first 4000      # small tables, with the same test rows
python benchmarks/accuracy.py FOLDER --rows 300 3000   # subsamples, beside a private constant

FOLDER holds Parquet tables and tasks.json; more_tables.py makes such folders.
"""

import argparse
import dataclasses
from pathlib import Path

import numpy as np
from suite import load_tasks, score

import hushfit as hf


def kept_by_seed(task, epsilon, seeds, **options):
    return np.array([task.private_kept(epsilon, seed, **options) for seed in range(seeds)])


def print_tables(tasks, epsilons, seeds):
    kept = np.array([[kept_by_seed(task, e, seeds) for e in epsilons] for task in tasks])
    medians, tenths = np.median(kept, axis=2), np.quantile(kept, 0.1, axis=2)
    print("| Table | Rows | Columns |", *(f"Epsilon {e:g} | 10th percentile |" for e in epsilons))
    print("|---|" + "--:|" * (2 + 2 * len(epsilons)))
    for task, median, tenth in zip(tasks, medians, tenths, strict=True):
        cells = (f"{m:.3f} | {t:.3f} |" for m, t in zip(median, tenth, strict=True))
        print(f"| {task.name} | {len(task.train):,} | {task.train.shape[1] - 1} |", *cells)
    scores = zip(medians.T, tenths.T, strict=True)
    print("| **Score** | | |", *(f"**{score(m):.3f}** | {score(t):.3f} |" for m, t in scores))


def print_subsamples(tasks, epsilons, seeds, sizes):
    """The constant is hushfit's own, with every column ignored and the whole budget to itself."""
    print("| Rows | Epsilon | Model | Constant | Worst gap | Model, 10th | Constant, 10th |")
    print("|--:|--:|--:|--:|--:|--:|--:|")
    for rows in sizes:
        for epsilon in epsilons:
            model, constant = [], []
            for task in tasks:
                small = dataclasses.replace(task, train=task.train.iloc[:rows])
                ignored = hf.Schema(dict.fromkeys(task.split(task.train)[0], hf.Ignore()))
                model.append(kept_by_seed(small, epsilon, seeds))
                constant.append(kept_by_seed(small, epsilon, seeds, schema=ignored))
            medians, tenths = np.quantile([model, constant], [0.5, 0.1], axis=2)
            figures = *np.median(medians, axis=1), min(medians[0] - medians[1])
            cells = (f"{figure:.2f} |" for figure in (*figures, *np.median(tenths, axis=1)))
            print(f"| {rows:,} | {epsilon:g} |", *cells, flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epsilons", type=float, nargs="+", default=[0.1, 1.0])
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--first", type=int, metavar="ROWS")
    parser.add_argument("--rows", type=int, nargs="+")
    arguments = parser.parse_args()
    tasks = load_tasks(arguments.folder, arguments.tables)
    tasks = [dataclasses.replace(task, train=task.train.iloc[: arguments.first]) for task in tasks]
    if arguments.rows:
        print_subsamples(tasks, arguments.epsilons, arguments.seeds, arguments.rows)
    else:
        print_tables(tasks, arguments.epsilons, arguments.seeds)


if __name__ == "__main__":
    main()
