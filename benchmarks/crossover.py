"""Read the number of problems from which a workspace wins off the errors of many_problems.py.

The errors have a row for each count of problems, and a column for each problem.
"""

import math

import numpy as np
from scipy.optimize import isotonic_regression

TINY = 1e-6


def non_negative_errors(ours, theirs):
    """A clamped line can beat the best line. The least risk seen is then the problem's zero."""
    least = np.vstack([ours, theirs]).min(axis=0, initial=0)
    return ours - least + TINY, theirs - least + TINY


def crossover(counts, logs):
    """Where the log ratio of the errors passes zero, once it is made to fall with the count.

    Both errors have floors, so one straight line through all counts would be far off. The least
    count says that the fitted ratio was under one throughout, and infinity that it was over.
    """
    falling = isotonic_regression(logs, increasing=False).x
    return math.exp(np.interp(0, -falling, np.log(counts), right=math.inf))


def print_crossover(name, counts, ours, theirs, advised, rng):
    ours, theirs = non_negative_errors(ours, theirs)

    def of_means(chosen):
        return np.log(ours[:, chosen].mean(axis=1) / theirs[:, chosen].mean(axis=1))

    draws = rng.integers(0, ours.shape[1], (400, ours.shape[1]))
    resampled = [crossover(counts, of_means(draw)) for draw in draws]
    low, high = np.quantile(resampled, [0.1, 0.9], method="nearest")
    logs, median = of_means(slice(None)), np.median(np.log(ours / theirs), axis=1)
    asked = np.array([advised / 2, 2 * advised, 10, 50, 250])
    losses = np.interp(np.log(asked), np.log(counts), logs) * np.where(asked < advised, -1, 1)
    print(
        f"{name}: crossover {crossover(counts, logs):.0f} ({low:.0f} to {high:.0f}), "
        f"for the median problem {crossover(counts, median):.0f}; advised {advised}; "
        f"regret at half, twice, 10, 50, 250: {np.exp(np.maximum(losses, 0)).round(1)}",
        flush=True,
    )
