"""How often the intervals of `hushfit.describe` cover on real tables, and how wide they are.

    python benchmarks/describe.py FOLDER [--runs 40] [--rows 20000] [--epsilons 1 4]

FOLDER holds Parquet files. Each is a population, from which every run draws rows with replacement.
Its first ten columns are described with nothing declared, by the column of fewest levels.
"""

import argparse
import warnings
from pathlib import Path

import numpy as np
import pandas as pd

import hushfit as hf

QUARTILES = {"q25": 0.25, "median": 0.5, "q75": 0.75}


def truths(population, columns, by, rows):
    """By group, column, level and statistic. A count is the one expected in so many rows."""
    found, scale = {}, rows / len(population)
    for group, part in [(None, population), *population.groupby(by, observed=True)]:
        found[group, None, None, "count"] = scale * len(part)
        for name in columns:
            cells = part[name].dropna()
            own = {"count": scale * len(cells), "missing": 1 - len(cells) / len(part)}
            if cells.dtype.kind in "iuf":
                own |= {"mean": cells.mean(), "sd": cells.std(ddof=0)}
                own |= {
                    k: np.quantile(cells, q, method="inverted_cdf") for k, q in QUARTILES.items()
                }
            else:
                for level in population[name].dropna().unique():
                    count = (cells == level).sum()
                    found[group, name, level, "count"] = scale * count
                    found[group, name, level, "share"] = count / len(cells)
            found |= {(group, name, None, statistic): value for statistic, value in own.items()}
    return found


def lines(path, rows, epsilons, runs):
    population = pd.read_parquet(path)
    levels = population.nunique()
    by = levels[levels > 1].idxmin()
    columns = [name for name in population if name != by][:10]
    truth = truths(population, columns, by, rows)
    for epsilon in epsilons:
        for run in range(runs):
            sample = population.sample(rows, replace=True, random_state=run)
            table = hf.describe(sample, columns, by=by, epsilon=epsilon, random_state=run)
            for *key, estimate, lower, upper in table.to_frame().itertuples(index=False):
                if (true := truth.get(tuple(key))) is not None and np.isfinite(upper - lower):
                    spread = truth.get((key[0], key[1], None, "sd")) or np.nan
                    yield {
                        "epsilon": epsilon,
                        "table": path.stem,
                        "line": " ".join(map(str, [path.stem, *key])),
                        "statistic": key[3],
                        "is_overall": key[0] is None,
                        "covers": lower - 1e-9 <= true <= upper + 1e-9,
                        "error": abs(estimate - true) / spread,
                        "width": (upper - lower) / spread,
                    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--runs", type=int, default=40)
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--epsilons", type=float, nargs="+", default=[1, 4])
    arguments = parser.parse_args()
    warnings.simplefilter("ignore", hf.DataWarning)
    found = pd.DataFrame(
        line
        for path in sorted(arguments.folder.glob("*.parquet"))
        for line in lines(path, arguments.rows, arguments.epsilons, arguments.runs)
    )
    for epsilon, own in found.groupby("epsilon"):
        print(f"\nCoverage of the finite intervals at epsilon {epsilon:g}")
        print(own.pivot_table("covers", "table", "statistic", margins=True).round(3).to_string())
        print("\nThe lines that cover least")
        by_line = own.groupby("line").covers.agg(["mean", "size"])
        print(by_line[by_line["size"] >= arguments.runs / 2].nsmallest(5, "mean").to_string())
        print("\nOverall figures: the median error and width, in standard deviations")
        overall = own[own.is_overall & own.statistic.isin(["mean", "sd", *QUARTILES])]
        print(overall.groupby("statistic")[["error", "width"]].median().round(4).to_string())


if __name__ == "__main__":
    main()
