"""A table that keeps within a problem's bounds, drawn from a linear model."""

import math

import numpy as np

from hushfit._optim import proximal
from hushfit._utils.arrays import Floats
from hushfit.constraints import L2Ball, Unconstrained
from hushfit.losses._facts import TargetKind
from hushfit.theory._problem import Constants

_BLEND = np.array([0.6, 0.3, 0.1])  # a vertex itself would be too easy to find
_TOLERANCE = 1e-6
_STEPS_AT_A_KINK = 400


class SyntheticData:
    """The true weights blend three extreme points of the set. Much of a row's length lies along
    them, so that there is something to learn in any dimension.
    """

    def __init__(self, c: Constants, rng: np.random.Generator) -> None:
        self._c, problem, self.shape = c, c.problem, (c.loss.outputs, c.problem.d)
        self._region = L2Ball(c.best_norm) if isinstance(c.region, Unconstrained) else c.region
        edge = c.region if c.region.is_bounded else L2Ball(c.best_norm)
        truth = sum(s * edge.linear_minimizer(rng.normal(size=self.shape)) for s in _BLEND)
        length = float(np.linalg.norm(truth)) or 1.0
        truth = c.region.project(truth * min(1.0, c.best_norm / length))
        X = rng.normal(size=(c.n, problem.d)) / math.sqrt(problem.d)
        X += rng.normal(float(not c.loss.is_margin), size=(c.n, len(truth))) @ truth / length
        X *= problem.row_norm / np.linalg.norm(X, axis=1, keepdims=True)
        self.entry = min(problem.row_norm, problem.entry_bound or math.inf)
        self.X: Floats = X.clip(-self.entry, self.entry)
        self.y = self._targets(self.X @ truth.T, rng) if c.loss.is_margin else None

    def _targets(self, margins: Floats, rng: np.random.Generator) -> Floats:
        kind, most, first = self._c.loss._facts.target, self._c.problem.target, margins[:, 0]
        if kind is TargetKind.CLASS_INDEX:
            return np.asarray((margins + rng.gumbel(size=margins.shape)).argmax(axis=1), np.float64)
        if kind is TargetKind.BINARY:
            return (first + rng.logistic(size=len(first)) > 0).astype(np.float64)
        if kind is TargetKind.NON_NEGATIVE:
            return np.asarray(np.minimum(rng.poisson(np.exp(first.clip(max=20))), most), np.float64)
        return np.asarray((first + most / 4 * rng.normal(size=len(first))).clip(-most, most))

    def _margins(self, weights: Floats) -> Floats:
        if self.y is None:
            return np.asarray(weights - self.X)
        return np.asarray(self.X @ (weights.T if len(weights) > 1 else weights[0]))

    def risk(self, weights: Floats) -> float:
        margins = self._margins(weights.reshape(self.shape))
        return float(self._c.loss.value(margins, self.y).mean())  # type: ignore[arg-type]

    def least_risk(self) -> float:
        from hushfit.solvers.nonprivate import gradient_descent  # Solvers import slowly.

        loss, y = self._c.loss, self.y
        if y is None or not loss.is_smooth:
            return self.risk(
                gradient_descent(loss, self.X, y, constraint=self._region, steps=_STEPS_AT_A_KINK)
            )

        def gradient(weights: Floats) -> Floats:
            return np.atleast_2d(loss.slope(self._margins(weights), y).T @ self.X / len(y))

        prox = proximal.prox_of(None, self._region, np.ones(self.shape[1], bool))
        start = np.zeros(self.shape)
        tolerance = _TOLERANCE * float(np.linalg.norm(gradient(start)))
        with np.errstate(all="ignore"):
            return self.risk(proximal.descend(gradient, prox, start, tolerance)[0])
