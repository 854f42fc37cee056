"""Small problems for every loss, set and penalty, with their optima from CVXPY."""

import functools

import cvxpy as cp
import numpy as np
from losses.convex_twins import membership

import hushfit as hf
from hushfit import losses, penalties
from hushfit._data.sources.memory import training_table
from hushfit._optim.problem import Objective
from hushfit.constraints import Box, Hull, L1Ball, L2Ball, Simplex, Unconstrained
from hushfit.solvers._base import FitRequest

D, DISTINCT_ROWS = 2, 250
LOSSES = {
    loss.name: loss
    for loss in (
        losses.Squared(),
        losses.Logistic(),
        losses.Hinge(),
        losses.SmoothedHinge(),
        losses.Huber(0.5),
        losses.Quantile(0.3),
        losses.Poisson(),
        losses.Multinomial(3),
        losses.Distance(),
    )
}
SETS = ("unconstrained", "l2_ball", "l1_ball", "box", "orthant", "simplex", "hull")
PENALTIES = {"none": None, "l2": penalties.L2(0.05), "elastic": penalties.ElasticNet(0.04, 0.5)}


def region_of(name, size):
    return {
        "unconstrained": Unconstrained(),
        "l2_ball": L2Ball(0.7),
        "l1_ball": L1Ball(0.9),
        "box": Box(-0.3, 1.5),
        "orthant": Box(0, np.inf),
        "simplex": Simplex(),
        "hull": Hull(np.random.default_rng(3).normal(size=(size + 4, size))),
    }[name]


@functools.cache
def table(loss):
    rng = np.random.default_rng(0)
    X = rng.uniform(-1, 1, (DISTINCT_ROWS, D))
    margins = X @ [1.2, -0.7]
    if loss == "distance":
        return X / 2 + [0.45, -0.4], None
    if loss == "multinomial":
        return X, (np.outer(margins, [1.5, 0, -1.5]) + rng.gumbel(size=(len(X), 3))).argmax(axis=1)
    if loss == "poisson":
        return X, rng.poisson(np.exp(margins)).astype(float)
    if loss in ("logistic", "hinge", "smoothed_hinge"):
        return X, (2 * margins + rng.logistic(size=len(X)) > 0).astype(int)
    return X, margins + 0.4 * rng.normal(size=len(X))


def _mean_loss(loss, w):
    X, y = table(loss)
    if loss == "distance":
        return cp.mean(cp.norm(X - cp.reshape(w, (1, D), order="C"), axis=1))
    if loss == "multinomial":
        scores = X @ cp.reshape(w, (3, D), order="C").T
        chosen = cp.sum(cp.multiply(np.eye(3)[y], scores), axis=1)
        return cp.mean(cp.log_sum_exp(scores, axis=1) - chosen)
    margins = X @ w
    shortfall = 1 - cp.multiply(2 * y - 1, margins)
    return cp.mean(
        {
            "squared": cp.square(margins - y) / 2,
            "logistic": cp.logistic(margins) - cp.multiply(y, margins),
            "hinge": cp.pos(shortfall),
            "smoothed_hinge": cp.huber(cp.pos(shortfall + 0.5), 1.0) / 2,
            "huber": cp.huber(margins - y, 0.5) / 2,
            "quantile": cp.maximum(0.7 * (margins - y), -0.3 * (margins - y)),
            "poisson": cp.exp(margins) - cp.multiply(y, margins),
        }[loss]
    )


class Case:
    """Repeating the rows makes n grow and leaves the optimum where it is."""

    def __init__(self, loss, region, penalty):
        self.name, self.loss, self.penalty = loss, LOSSES[loss], PENALTIES[penalty]
        self._w = cp.Variable(D * self.loss.outputs)
        self.region = region_of(region, self._w.size)

    @functools.cached_property
    def _objective(self):
        l1, l2 = (self.penalty.l1, self.penalty.l2) if self.penalty else (0.0, 0.0)
        w = self._w
        return _mean_loss(self.name, w) + l1 * cp.norm1(w) + l2 / 2 * cp.sum_squares(w)

    @functools.cached_property
    def optimum(self):
        problem = cp.Problem(cp.Minimize(self._objective), membership(self.region, self._w))
        return problem.solve(solver=cp.CLARABEL, canon_backend=cp.SCIPY_CANON_BACKEND)

    def excess(self, weights):
        assert self.region.contains(weights, tolerance=1e-6)
        optimum, self._w.value = self.optimum, np.ravel(weights)
        return float(self._objective.value) - optimum

    def suits(self, solver, delta=1e-6, neighbors="replace"):
        objective = Objective(self.loss, self.penalty, self.region)
        request = FitRequest(objective, delta, neighbors, training_table(*table(self.name)).header)
        return solver._obstacle(request) is None

    def solve(self, solver, repeats, epsilon, delta=1e-6, seed=0):
        X, y = table(self.name)
        return hf.minimize(
            self.loss,
            np.tile(X, (repeats, 1)),
            None if y is None else np.tile(y, repeats),
            constraint=self.region,
            penalty=self.penalty,
            solver=solver,
            epsilon=epsilon,
            delta=delta,
            neighbors="replace",
            bounds=(-1, 1),
            random_state=seed,
        )


case = functools.cache(Case)
