"""Run the real solvers on synthetic tables. Guarded by tests/theory/test_real_solvers.py."""

import dataclasses
import math
import warnings
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from hushfit._schema.columns import Numeric
from hushfit._schema.schema import Schema
from hushfit._utils import validation
from hushfit.exceptions import DataWarning, InputError
from hushfit.theory._figures import Figure
from hushfit.theory._made_up import SyntheticData
from hushfit.theory._problem import Constants, Problem
from hushfit.theory._solvers import excess_risk

if TYPE_CHECKING:
    from hushfit.solvers import Solver

MOST_CELLS = 20_000_000
_LEAST_ROWS, _LEAST_EPSILON, _MOST_EPSILON = 20, 1e-3, 50.0
_STRIDE, _NEAR = 4.0, 1.25  # factors: of the search outward, and at which it ends


def tuned_solver(problem: Problem, solver: str) -> "Solver":
    """The solver with the options under which its bound is proved, for `hushfit.minimize`."""
    from hushfit.solvers._registry import SOLVERS  # Solvers import slowly.

    risk = excess_risk(problem, solver)
    if risk.excess is None or not risk.tuning or solver in ("pnsgd", "random_projection"):
        raise InputError(f"{solver} {risk.obstacle or 'has a rate only'}, so there is no tuning")
    wanted: dict[str, Any] = {
        "row_norm": Constants(problem).row_norm,
        "average": 1.0,
        **risk.tuning,
    }
    options = {field.name for field in dataclasses.fields(SOLVERS[solver])}  # type: ignore[arg-type]
    return SOLVERS[solver](**{k: v for k, v in wanted.items() if k in options and v})


def simulate(problem: Problem, solver: "str | Solver" = "auto", *, repeats: int = 3) -> Figure:
    """The mean excess risk of `hushfit.minimize` on seeded, synthetic tables of this size.

    Each table follows a linear model whose weights lie in the set, and has rows of the largest
    allowed norm. A real table may be harder.

    Parameters
    ----------
    problem
        The public facts, for a table of up to 20 million cells.
    solver
        A name or an object, such as one from `tuned_solver`.
    repeats
        The number of tables.
    """
    from hushfit._minimize import minimize

    c, repeats = Constants(problem), validation.whole("repeats", repeats)
    if not c.loss.is_convex:
        raise InputError("only a built-in loss can be simulated; choose one")
    if c.n * c.size > MOST_CELLS:
        raise InputError(f"a simulation holds {MOST_CELLS:,} cells at most; lower n or d")
    numeric = c.loss._facts.target.is_number
    schema = Schema(target=Numeric(-problem.target, problem.target) if numeric else None, rows=c.n)
    excesses = []
    for seed in range(repeats):
        table = SyntheticData(c, np.random.default_rng(seed))
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            found = minimize(
                c.loss,
                table.X,
                table.y,
                constraint=problem.constraint,
                solver=solver,
                epsilon=c.epsilon,
                delta=c.delta,
                neighbors=problem.neighbors,
                bounds=(-table.entry, table.entry),
                schema=schema,
                random_state=seed,
            )
        excesses.append(max(0.0, table.risk(found.weights) - table.least_risk()))
    return Figure(
        float(np.mean(excesses)), "simulated", f"the mean over {repeats} synthetic tables"
    )


def _least(good: Callable[[float], bool], start: float, least: float, most: float) -> float:
    """Roughly the least good value between the ends, or infinity. Larger ones are better."""
    low, high, value = 0.0, math.inf, min(max(start, least), most)
    while True:
        low, high = (low, value) if good(value) else (value, high)
        if high <= max(least, low * _NEAR) or low >= most:
            return high
        value = math.sqrt(low * high) if low * (high < math.inf) > 0 else low * _STRIDE
        value = min(max(value or high / _STRIDE, least), most)


def _needed(value: float, least: float, most: float, what: str) -> Figure:
    note = f"to within a factor of {_NEAR}, apart from the scatter of the runs"
    if value == math.inf:
        note = f"not reached with {what.format(most)}, the most that is simulated"
    elif value <= least:
        note = f"reached even with {what.format(least)}, the least that is simulated"
    return Figure(value, "simulated", note)


def rows_needed(
    problem: Problem, excess: float, solver: "str | Solver" = "auto", *, repeats: int = 3
) -> Figure:
    """About how many rows bring `simulate` down to `excess`. It is infinite if out of reach.

    The answer is good to a factor of 1.25, and to the scatter of the runs.
    """
    wanted = validation.positive("excess", excess)
    most = max(_LEAST_ROWS, MOST_CELLS // Constants(problem).size)

    def good(n: float) -> bool:
        resized = dataclasses.replace(problem, n=math.ceil(n))
        return simulate(resized, solver, repeats=repeats).value <= wanted

    rows = _least(good, problem.n, _LEAST_ROWS, most)
    return _needed(float(np.ceil(rows)), _LEAST_ROWS, most, "{:,} rows")


def epsilon_needed(
    problem: Problem, excess: float, solver: "str | Solver" = "auto", *, repeats: int = 3
) -> Figure:
    """About what epsilon brings `simulate` down to `excess`. It is infinite if out of reach.

    The answer is good to a factor of 1.25, and to the scatter of the runs.
    """
    wanted = validation.positive("excess", excess)

    def good(epsilon: float) -> bool:
        changed = dataclasses.replace(problem, epsilon=epsilon)
        return simulate(changed, solver, repeats=repeats).value <= wanted

    ends = _LEAST_EPSILON, _MOST_EPSILON
    return _needed(_least(good, problem.epsilon, *ends), *ends, "epsilon {:g}")
