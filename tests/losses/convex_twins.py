"""Each constraint set, written a second time for CVXPY."""

import cvxpy as cp
import numpy as np

from hushfit.constraints import Box, Hull, L1Ball, L2Ball, Simplex, Unconstrained

D = 5
BOUNDED = [
    L2Ball(1.5),
    L1Ball(2.0),
    Box(-0.5, 1.0),
    Box([0.2, -1, 0, 3, -2], [0.7, -0.5, 0, 4, 2]),
    Simplex(),
    Hull(np.random.default_rng(0).normal(size=(14, D))),
    Hull(np.random.default_rng(1).normal(size=(3, D)) + 0.5),
]
ALL = [*BOUNDED, Unconstrained(), Box(0, np.inf)]


def membership(region, w):
    match region:
        case L2Ball(radius):
            return [cp.norm2(w) <= radius]
        case L1Ball(radius):
            return [cp.norm1(w) <= radius]
        case Box(lower, upper):
            return [w >= np.array(lower)] + ([w <= np.array(upper)] if region.is_bounded else [])
        case Simplex():
            return [w >= 0, cp.sum(w) == 1]
        case Hull(vertices):
            shares = cp.Variable(len(vertices), nonneg=True)
            return [w == vertices.T @ shares, cp.sum(shares) == 1]
    return []


def minimiser(objective, region, d=D):
    w = cp.Variable(d)
    cp.Problem(cp.Minimize(objective(w)), membership(region, w)).solve(solver=cp.CLARABEL)
    return w.value
