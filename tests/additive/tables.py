"""A table whose target has a curve, a spike, an interaction and a date effect."""

import functools

import numpy as np
import pandas as pd

import hushfit as hf


def table(rows, seed=0):
    rng = np.random.default_rng(seed)
    seconds = rng.integers(0, 2 * 365 * 86400, rows)
    return pd.DataFrame(
        {
            "age": rng.integers(18, 80, rows),
            "gain": (rng.random(rows) < 0.3) * rng.lognormal(6, 1, rows),
            "dose": rng.normal(size=rows),
            "town": rng.choice(["Bern", "Chur", "Sion"], rows),
            "time": np.datetime64("2022-01-01") + seconds.astype("timedelta64[s]"),
        }
    )


def truth(X):
    night = X.time.dt.hour < 6
    curve = np.cos((X.age - 50) / 12)
    return (curve + (X.gain > 0) + X.dose * (X.town == "Bern") + night - 1).to_numpy()


X, NEW = table(12_000), table(2000, seed=1)
Y = truth(X) + 0.5 * np.random.default_rng(2).normal(size=len(X))


def regressor(**options):
    return hf.AdditiveRegressor(**{"random_state": 0, **options})


@functools.cache
def fitted():
    return regressor().fit(X, Y)
