"""Run four attacks against an ordinary fit and against a private one, on synthetic tables."""

import numpy as np
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.svm import SVC

import hushfit as hf
from hushfit import audit

# The seeds make the example repeatable. Never seed a fit that you will publish.
PRIVATE = {"epsilon": 1.0, "random_state": 0}


def declared(columns):
    """Public scales, so that even a small table gets a real fit and not a constant."""
    return hf.Schema(dict.fromkeys(range(columns), hf.Numeric(-4, 4, mean=0, spread=1)))


def labelled(rng, rows, columns):
    X = rng.normal(size=(rows, columns))
    return X, (X[:, 0] + rng.normal(size=rows) > 0).astype(int)


def membership(rng):
    """Probability that a training row has a lower loss than a new row (0.5 is guessing)"""
    members, others = labelled(rng, 500, 300), labelled(rng, 500, 300)
    private = hf.LogisticRegression(classes=[0, 1], schema=declared(300), **PRIVATE)
    models = LogisticRegression(max_iter=1000), private
    return [audit.membership_by_loss(model.fit(*members), members, others) for model in models]


def median(rng):
    """Salaries that the published median repeats exactly"""
    salaries = rng.lognormal(10.5, 0.5, size=(2001, 1))
    medians = np.median(salaries), hf.GeometricMedian(**PRIVATE).fit(salaries).location_
    return [audit.records_equal_to(released, salaries).size for released in medians]


def support_vectors(rng):
    """Training rows that are singled out, among as many others, by lying on the margin"""
    X, y = labelled(rng, 1000, 20)
    candidates = np.vstack([X, rng.normal(size=X.shape)])
    private = hf.LinearSVC(classes=[0, 1], schema=declared(20), **PRIVATE)
    models = SVC(kernel="linear", tol=1e-7), private
    found = [audit.support_vectors_among(model.fit(X, y), candidates) for model in models]
    return [int((positions < len(X)).sum()) for positions in found]


def reconstruction(rng):
    """Error in a record that is rebuilt from the coefficients and all other rows (1 is guessing)"""
    X = rng.normal(size=(2000, 20))
    y = X[:, 0] - X[:, 1] + rng.normal(size=len(X))
    models = LinearRegression(), hf.LinearRegression(schema=declared(20), **PRIVATE)
    records = [audit.reconstruct_record(model.fit(X, y), (X[1:], y[1:])) for model in models]
    return [np.linalg.norm(record.features - X[0]) / np.linalg.norm(X[0]) for record in records]


if __name__ == "__main__":
    for attack in (membership, median, support_vectors, reconstruction):
        ordinary, private = attack(np.random.default_rng(0))
        print(f"{attack.__doc__}\n    ordinary fit: {ordinary:<10.2g} private fit: {private:.2g}")
