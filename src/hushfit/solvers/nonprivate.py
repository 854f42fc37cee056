"""Plain gradient descent and SGD, as baselines. THEY ARE NOT PRIVATE.

They read your arrays exactly, with no clipping, noise, charge or receipt. They are functions and
not solvers, so that no estimator can return their result as a private model.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from hushfit._optim.proximal import prox_of
from hushfit._optim.sgd_step import proximal_step, row_gradient
from hushfit._utils import validation
from hushfit._utils.arrays import Floats, Integers, kernel
from hushfit.constraints import Constraint, Unconstrained
from hushfit.constraints._base import finite_array
from hushfit.exceptions import InputError
from hushfit.losses import Loss, resolve_loss
from hushfit.losses._codes import NOT_COMPILED
from hushfit.losses._facts import Link
from hushfit.penalties import L2, Penalty
from hushfit.solvers._gradient.steppers import Euclidean, Schedule
from hushfit.solvers._options import averaged_steps

__all__ = ["gradient_descent", "stochastic_gradient_descent"]

_STEPS_AT_ONCE = 2**20


def gradient_descent(
    loss: Loss | str,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    constraint: Constraint | None = None,
    penalty: Penalty | None = None,
    steps: int = 1000,
    step_size: float | None = None,
    momentum: float = 0.0,
    average: float = 0.5,
) -> Floats:
    """NOT PRIVATE. The weights after `NoisyGD`'s steps on the exact mean gradient.

    Parameters
    ----------
    loss, X, y, constraint, penalty
        As in `hushfit.minimize`, with a built-in loss and arrays.
    steps, step_size, momentum, average
        As in `NoisyGD`.

    Examples
    --------
    >>> from hushfit.solvers.nonprivate import gradient_descent
    >>> gradient_descent("squared", [[1.0, 0.0], [0.0, 1.0]], [2.0, -1.0]).round(3).tolist()
    [2.0, -1.0]
    """
    task = _Task(loss, X, y, constraint, penalty, steps, step_size, average)
    if validation.fraction("momentum", momentum) == 1:
        raise InputError("momentum must be below 1, such as 0.9")
    prox = prox_of(task.penalty, task.region, np.ones(task.start.shape[1], bool))
    course = Schedule(steps, step_size, momentum, 0.0, 0.0)
    stepper, total = Euclidean(task.start, prox, course, task.reach, math.inf), 0 * task.start
    for step in range(steps):
        total += stepper.step(task.gradient(stepper.ahead)) * (step >= steps - task.averaged)
    return task.result(total)


def stochastic_gradient_descent(
    loss: Loss | str,
    X: ArrayLike,
    y: ArrayLike | None = None,
    *,
    constraint: Constraint | None = None,
    penalty: Penalty | None = None,
    steps: int = 1_000_000,
    step_size: float | None = None,
    average: float = 0.5,
    random_state: int | np.random.Generator | None = None,
) -> Floats:
    """NOT PRIVATE. The weights after steps on one row each, drawn uniformly.

    Parameters
    ----------
    loss, X, y, constraint, penalty, steps, average
        As in `gradient_descent`.
    step_size
        By default, a guess at the weights' norm over the root of the summed squared gradients.
    random_state
        The seed from which rows are drawn.
    """
    task = _Task(loss, X, y, constraint, penalty, steps, step_size, average)
    generator, size = np.random.default_rng(random_state), task.start.size
    region, strengths = task.region, (task.penalty.l1, task.penalty.l2)
    rule = (region._code, region._parameters(size), *strengths, np.ones(size))
    formula = task.loss._code, float(task.loss._parameter), task.loss.outputs
    weights, total, squares = task.start.flatten(), np.zeros(size), 0.0
    for first in range(0, steps, _STEPS_AT_ONCE):
        order = generator.integers(len(task.X), size=min(_STEPS_AT_ONCE, steps - first))
        step_rule = step_size or 0.0, task.reach, squares, steps - task.averaged - first
        squares = _walk(task.X, task.y, order, formula, rule, step_rule, weights, total)
    return task.result(total)


@kernel
def _walk(
    X: Floats,
    y: Floats,
    order: Integers,
    formula: tuple[int, float, int],
    rule: tuple[int, Floats, float, float, Floats],
    step_rule: tuple[float, float, float, int],
    weights: Floats,
    total: Floats,
) -> float:
    (code, parameter, margins), (step_size, reach, squares, skipped) = formula, step_rule
    slopes, gradient = np.empty(margins), np.empty(weights.size)
    for step, row in enumerate(order):
        row_gradient(code, parameter, weights, X[row], y[row], slopes, gradient)
        for entry in gradient:
            squares += entry * entry
        size = step_size if step_size else reach / math.sqrt(squares) if squares else 0.0
        proximal_step(weights, gradient, size, rule)
        if step >= skipped:
            total += weights
    return squares


class _Task:
    """The checked arguments. Binary labels are 0 and 1, or -1 and 1; classes count from 0."""

    def __init__(
        self,
        loss: Loss | str,
        X: Any,
        y: Any,
        constraint: Constraint | None,
        penalty: Penalty | None,
        steps: int,
        step_size: float | None,
        average: float,
    ) -> None:
        self.loss, self.X = resolve_loss(loss), finite_array("X", X)
        self.region, self.penalty = constraint or Unconstrained(), penalty or L2(0)
        if self.loss._code == NOT_COMPILED:
            raise InputError("the baselines take the compiled built-in losses only")
        if self.X.ndim != 2:
            raise InputError(f"X must have rows and columns, not shape {self.X.shape}")
        if self.loss.is_margin and (y is None or np.shape(y) != (len(self.X),)):
            raise InputError(f"the {self.loss.name} loss needs y, with one value for each row")
        self.y = finite_array("y", y) if self.loss.is_margin else np.zeros(len(self.X))
        if self.loss._facts.link is Link.LOGIT:
            self.y = self.y.clip(0.0, 1.0)
        if step_size is not None:
            validation.positive("step_size", step_size)
        share = validation.fraction("average", float(average) if average in (0, 1) else average)
        self.averaged = averaged_steps(share, validation.whole("steps", steps))
        self.start = self.region.project(np.zeros((self.loss.outputs, self.X.shape[1])))
        entry = float(np.sqrt(np.mean(self.X**2))) or 1.0
        margin = float(np.sqrt(np.mean(self.y**2))) or 1.0
        if self.loss._facts.link is not Link.IDENTITY:
            margin = 1.0
        self.reach = margin / entry if self.loss.is_margin else entry

    def gradient(self, weights: Floats) -> Floats:
        if not self.loss.is_margin:
            return np.asarray(self.loss.slope(weights - self.X, self.y).mean(axis=0, keepdims=True))
        margins = self.X @ (weights.T if len(weights) > 1 else weights[0])
        return np.atleast_2d(self.loss.slope(margins, self.y).T @ self.X / len(self.X))

    def result(self, total: Floats) -> Floats:
        weights = total.reshape(self.start.shape) / self.averaged
        return weights if len(weights) > 1 else np.asarray(weights[0])
