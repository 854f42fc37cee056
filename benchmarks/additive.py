"""Additive models beside the linear ones, DP-EBM and scikit-learn's boosting, on real tables.

    pip install interpret-core
    python benchmarks/additive.py FOLDER                  # accuracy: 9 seeds at epsilon 0.1 and 1
    python benchmarks/additive.py FOLDER --speed --tables adult flights

A figure is the share of the best non-private gain: that of a linear model, or of boosting with or
without interactions. Losses that FOLDER/tasks.json records are not computed again.
"""

import argparse
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from suite import DELTA, load_tasks, score

import hushfit as hf


def additive(task, epsilon, seed):
    options = {"epsilon": epsilon, "delta": DELTA, "random_state": seed}
    if task.classes is None:
        return hf.AdditiveRegressor(**options)
    return hf.AdditiveClassifier(classes=task.classes, **options)


def boosting(task, **options):
    kind = HistGradientBoostingClassifier if task.classes else HistGradientBoostingRegressor
    return kind(random_state=0, **options)


def dp_ebm(task, epsilon):
    """With its defaults, under which it reads bounds and levels from the rows for free."""
    from interpret import privacy

    name = "Classifier" if task.classes else "Regressor"
    return getattr(privacy, f"DPExplainableBoosting{name}")(epsilon=epsilon, delta=DELTA)


def for_peers(task, filled=False):
    """Text as categories. DP-EBM takes no empty cells, so for it they are `filled`."""
    rows = pd.concat([task.train, task.test])
    for name in rows.columns.drop(task.target):
        if pd.api.types.is_numeric_dtype(rows[name]):
            cells = rows[name].astype(float)
            rows[name] = cells.fillna(cells.median()) if filled else cells
        else:
            rows[name] = rows[name].astype(object).fillna("(missing)").astype("category")
    parts = rows.iloc[: len(task.train)], rows.iloc[len(task.train) :]
    return type(task)(task.name, *parts, task.target, task.classes, task.facts)


def loss_of(model, task):
    with warnings.catch_warnings(action="ignore", category=UserWarning):
        return task.loss(task.predictions(model.fit(*task.split(task.train))))


def references(task):
    """The losses of a constant, of the best non-private model and of boosting."""
    facts = task.facts
    trees = [
        facts.get(key) or loss_of(boosting(task, **options), for_peers(task))
        for key, options in [
            ("additive_loss", {"interaction_cst": "no_interactions"}),
            ("boosted_loss", {}),
        ]
    ]
    return facts["constant_loss"], min(facts["nonprivate_loss"], *trees), trees[1]


def shares_of_the_gain(task, epsilons, seeds, with_ebm):
    constant, best, *losses = references(task)
    for epsilon in epsilons:
        own = [loss_of(additive(task, epsilon, seed), task) for seed in range(seeds)]
        linear = [loss_of(task.estimator(epsilon, seed), task) for seed in range(seeds)]
        ebm = task.facts.get("dp_ebm_loss", {}).get(str(epsilon), np.nan)
        if with_ebm and np.isnan(ebm) and len(task.classes or ()) <= 2:
            ebm = loss_of(dp_ebm(task, epsilon), for_peers(task, filled=True))
        losses += [np.median(own), max(own), np.median(linear), ebm]
    return (constant - np.array(losses)) / (constant - best)


def print_accuracy(tasks, epsilons, seeds, with_ebm):
    titles = (f"Additive, {e:g} | Worst | Linear | DP-EBM |" for e in epsilons)
    print("| Table | Boosting |", *titles)
    print("|---|" + "--:|" * (1 + 4 * len(epsilons)))
    lines = []
    for task in tasks:
        lines.append(shares_of_the_gain(task, epsilons, seeds, with_ebm))
        print(f"| {task.name} |", *(f"{share:.3f} |" for share in lines[-1]), flush=True)
    print("| **Score** |", *(f"**{score(column):.3f}** |" for column in np.transpose(lines)))


def seconds(models, task, repeats):
    """The median wall time of each. Their fits alternate, after one that warms each up."""
    rows = task.split(task.train)

    def timed(model):
        start = time.perf_counter()
        model.fit(*rows)
        return time.perf_counter() - start

    return np.median([list(map(timed, models)) for _ in range(1 + repeats)][1:], axis=0)


def print_speed(tasks, repeats, with_ebm):
    """Each side gets the same frame: the one that the peer can take."""
    print("| Table | Peer | Its seconds | Ours | Ratio |")
    print("|---|---|--:|--:|--:|")
    for task in tasks:
        peers = {"Boosting": (boosting(task), for_peers(task))}
        if with_ebm:
            peers["DP-EBM"] = dp_ebm(task, 1.0), for_peers(task, filled=True)
        peers["hushfit, linear"] = task.estimator(1.0, 0), for_peers(task)
        for name, (peer, given) in peers.items():
            its, own = seconds([peer, additive(task, 1.0, 0)], given, repeats)
            print(f"| {task.name} | {name} | {its:.3f} | {own:.3f} | {its / own:.2f} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--epsilons", type=float, nargs="+", default=[0.1, 1.0])
    parser.add_argument("--seeds", type=int, default=9)
    parser.add_argument("--tables", nargs="+")
    parser.add_argument("--speed", action="store_true")
    parser.add_argument("--repeats", type=int, default=9)
    parser.add_argument("--without-ebm", action="store_true")
    arguments = parser.parse_args()
    tasks = load_tasks(arguments.folder, arguments.tables)
    warnings.simplefilter("ignore", UserWarning)
    if arguments.speed:
        print_speed(tasks, arguments.repeats, not arguments.without_ebm)
    else:
        print_accuracy(tasks, arguments.epsilons, arguments.seeds, not arguments.without_ebm)


if __name__ == "__main__":
    main()
