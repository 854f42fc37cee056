"""`hushfit.minimize`."""

import dataclasses
import os
from collections.abc import Sequence
from typing import Any

import numpy as np

from hushfit._core.spec import Privacy
from hushfit._data.sources import training_table
from hushfit._ledger import Ledger
from hushfit._minimize.columns import declare_columns
from hushfit._minimize.posing import pose
from hushfit._minimize.units import is_free
from hushfit._optim.problem import Objective
from hushfit._pipeline.fit import Plan
from hushfit._receipt.receipt import Receipt
from hushfit._schema.columns import Label
from hushfit._schema.schema import Schema, as_schema
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import keeps_result
from hushfit.constraints import Constraint, Unconstrained
from hushfit.exceptions import InputError
from hushfit.losses import GradientLoss, Loss, resolve_loss
from hushfit.penalties import Penalty
from hushfit.solvers import Solver
from hushfit.solvers._registry import resolve_solver


@dataclasses.dataclass(frozen=True, eq=False)
class Solution:
    """The result of `minimize`.

    Attributes
    ----------
    weights : ndarray
        A point of the constraint set, with one entry for each column, in one row for each margin if
        there are several.
    intercept : float or ndarray
        Zero unless one was fitted.
    receipt : Receipt
        The guarantee, which covers every field.
    schema : Schema
        The bounds to which cells were clamped.
    """

    weights: Floats
    intercept: float | Floats
    receipt: Receipt
    schema: Schema = dataclasses.field(repr=False)


@keeps_result
def minimize(
    loss: Loss | str,
    X: Any,
    y: Any = None,
    *,
    constraint: Constraint | None = None,
    penalty: Penalty | None = None,
    solver: str | Solver = "auto",
    epsilon: float = 1.0,
    delta: float = 1e-6,
    neighbors: str = "add_remove",
    fit_intercept: bool = False,
    bounds: tuple[float, float] | None = None,
    classes: Sequence[Label] | None = None,
    schema: Schema | str | os.PathLike[str] | None = None,
    ledger: Ledger | None = None,
    random_state: int | np.random.Generator | np.random.RandomState | None = None,
) -> Solution:
    """Privately minimise the mean loss plus the penalty over the constraint set.

    Parameters
    ----------
    loss
        A name or an object from `hushfit.losses`, or a loss of your own.
    X, y
        An array, sparse matrix or frame of numbers, in memory or on Dask, and its targets. The
        distance loss has no `y`.
    constraint, penalty
        They apply to the weights of the columns as you give them. A matrix of weights counts as one
        long vector.
    solver
        A name or an object from `hushfit.solvers`.
    epsilon, delta, neighbors, ledger, random_state
        As for the estimators. Every call spends the budget again.
    fit_intercept
        Add an intercept, which is not penalised. With a constraint, append a column of ones
        instead.
    bounds
        A public (lower, upper) for every cell of X. Cells are stored to about 1 part in 32,000 of
        their bounds, so keep these within a few times the range of the data.
    classes
        The labels in order. By default they are 0 and 1 (or -1 and 1), or 0 to k - 1 for
        `Multinomial(k)`.
    schema
        Bounds for each column and the target. What is not declared is learned, at a charge.

    Returns
    -------
    Solution
        The weights and their receipt.

    Notes
    -----
    The solver rescales features and target to about unit size, and converts the weights back. With
    a constraint or a penalty all columns share one scale, so rescale columns of very different
    sizes by public figures first. If the solver has an option with units, such as `clip`,
    `step_size` or `radius`, nothing is rescaled, though `fit_intercept` still centres the columns.

    Examples
    --------
    >>> import numpy as np
    >>> import hushfit as hf
    >>> X = np.random.default_rng(0).uniform(-1, 1, (2000, 3))
    >>> ball = hf.constraints.L2Ball(1)
    >>> solution = hf.minimize("squared", X, X[:, 0], constraint=ball, bounds=(-1, 1))
    >>> ball.contains(solution.weights)
    True
    """
    objective = _objective(resolve_loss(loss), penalty, constraint, fit_intercept)
    privacy = Privacy.checked(epsilon, delta, neighbors, ledger, random_state)
    method, declared = resolve_solver(solver), as_schema(schema)
    table = training_table(X, y, neighbors=privacy.neighbors)
    header, loss, intercept = table.header, objective.loss, bool(fit_intercept)
    if isinstance(loss, GradientLoss):
        loss._rehearse(header.width)
        shape = loss.start.shape
    else:
        shape = (header.width,) if loss.outputs == 1 else (loss.outputs, header.width)
    objective.constraint._checked(int(np.prod(shape)))
    rescale = not method._has_units
    moments = intercept or (rescale and is_free(objective))
    columns = declare_columns(header, declared, loss, bounds, classes, moments=moments)
    purpose = f"minimum of the {loss.name} loss"
    plan = Plan.checked(
        table, columns, privacy, method, objective, rows=declared.rows, purpose=purpose
    )
    with plan.begin() as fit:
        posed = pose(fit, objective, rescale=rescale, intercept=intercept)
        weights, intercepts = method._solve(posed.problem, fit.curator), np.zeros(1)
        receipt = fit.curator.receipt()
    if not isinstance(loss, GradientLoss):
        weights, intercepts = posed.to_user(weights)
    described = dict(zip(header.names, posed.learned.columns, strict=False))
    return Solution(
        weights=objective.constraint.project(weights.reshape(shape)),
        intercept=float(intercepts[0]) if len(intercepts) == 1 else intercepts,
        receipt=receipt,
        schema=Schema(described, posed.learned.target),
    )


def _objective(loss: Loss, penalty: object, constraint: object, intercept: object) -> Objective:
    if not (penalty is None or isinstance(penalty, Penalty)):
        raise InputError(f"penalty must come from hushfit.penalties, as L2(0.1), not {penalty!r}")
    if not (constraint is None or isinstance(constraint, Constraint)):
        raise InputError(
            f"constraint must come from hushfit.constraints, as L2Ball(1), not {constraint!r}"
        )
    if not isinstance(intercept, bool | np.bool_):
        raise InputError(f"fit_intercept must be True or False, not {intercept!r}")
    region = constraint or Unconstrained()
    if intercept and not loss.is_margin:
        raise InputError(f"the {loss.name} loss has no intercept; leave fit_intercept out")
    if intercept and not isinstance(region, Unconstrained):
        raise InputError(
            "a constraint covers every weight, so it leaves no free intercept; append a column of "
            "ones to X instead"
        )
    return Objective(loss, penalty, region)
