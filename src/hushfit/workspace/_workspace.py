"""A sequence of convex problems on one table (after Ullman 2015)."""

import dataclasses
import math
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

import numpy as np

from hushfit._core.mechanisms.sparse_vector import SparseVector
from hushfit._core.queries.domain import DomainHistogram, MarginalCounts, TableLookup
from hushfit._core.spec import Privacy
from hushfit._data.sources import training_table
from hushfit._ledger import Ledger
from hushfit._optim.problem import Objective
from hushfit._receipt.receipt import Receipt
from hushfit._schema.names import match_column
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import error_postponed, keeps_result
from hushfit.constraints import Constraint, Unconstrained
from hushfit.exceptions import DataWarning, HushfitError, InputError
from hushfit.losses import Loss, resolve_loss
from hushfit.penalties import Penalty
from hushfit.workspace._advice import TYPICAL_WEIGHTS, CompositionWarning, advice_for, checked_plan
from hushfit.workspace._domain import Domain, Points, Variable, axes_of
from hushfit.workspace._histogram import Histogram
from hushfit.workspace._problem import Tabulated

_SURE = 5.0  # deviations
_MANY = 0.05


class UpdatesUsedUpWarning(UserWarning):
    """A workspace no longer checks its answers against the table."""


def _warn(message: str, category: type[Warning], depth: int = 1) -> None:
    """After the charge. `depth` counts the workspace's own calls, to point at the caller's line."""
    with error_postponed():
        warnings.warn(message, category, stacklevel=depth + 3)


@dataclasses.dataclass(frozen=True, eq=False)
class Answer:
    """The best weights under the workspace's histogram.

    Attributes
    ----------
    weights, intercept : ndarray
        In the columns' own units, with a row for each margin if there are several.
    features : tuple of str
        The name of each weight.
    updates : int
        How many updates this problem used. Most use none.
    checked : bool
        Whether the answer was compared with the table.
    gradient_error : float
        A bound on the distance between the table's mean gradient at the answer and the histogram's,
        for rows moved to their levels. It holds for all checked answers together with a probability
        of about 95%. Times the distance to the best weights, it bounds the excess risk of a smooth
        convex loss.
    """

    weights: Floats
    intercept: float | Floats
    features: tuple[str, ...]
    updates: int
    checked: bool
    gradient_error: float


class Workspace:
    """Answers problem after problem from a public histogram, which it corrects when it is wrong.

    The whole budget is charged at once, and covers every answer, however each was chosen. The
    object holds exact counts, so it refuses to be pickled, copied or used after a fork.

    Parameters
    ----------
    X
        The table, targets included. It is counted once, and not kept.
    domain
        The levels of each column to be used, chosen without the rows, in at most 4,194,304
        combinations. A number takes the nearest level. A row with a cell that fits no level is left
        out.
    problems
        About how many will be asked. It sizes the checks, and is not a limit. If separate fits
        should do better, there is a `CompositionWarning`.
    updates
        The most corrections, all of which are paid for. More of them make each check noisier. The
        default grows with the domain.
    epsilon, delta, neighbors, ledger, random_state
        As for the estimators.

    Notes
    -----
    The method is private multiplicative weights, after Ullman (2015). The histogram starts uniform,
    and each problem is solved on it. A sparse-vector test asks whether the table's gradient at that
    answer is far from the histogram's. If so, a noisy measurement moves the histogram toward the
    table, and the problem is solved again. Unlike the paper, it tests gradients, which are exact
    integer sums, and fits each update to the measurement, since fixed steps would need tens of
    thousands of updates.
    """

    @keeps_result
    def __init__(
        self,
        X: Any,
        domain: Domain,
        *,
        problems: int,
        updates: int | None = None,
        epsilon: float = 1.0,
        delta: float = 1e-6,
        neighbors: str = "add_remove",
        ledger: Ledger | None = None,
        random_state: Any = None,
    ) -> None:
        privacy = Privacy.checked(epsilon, delta, neighbors, ledger, random_state)
        axes, budget = axes_of(domain), (privacy.epsilon, privacy.delta)
        table = training_table(X, neighbors=privacy.neighbors)
        header = table.header
        if header.sparse or header.weighted or header.unit != "row":
            raise InputError(
                "a workspace counts whole rows of a dense table; pass a frame or array"
            )
        columns = [header.names.index(match_column(axis.name, header.names)) for axis in axes]
        self._plan = plan = checked_plan(axes, problems, updates, budget, privacy.neighbors)
        advice = advice_for(axes, plan, *budget, TYPICAL_WEIGHTS, fixed=updates is not None)
        if not advice.use_workspace:
            warnings.warn(str(advice), CompositionWarning, stacklevel=3)
        self._points = Points(axes)
        self._histogram = Histogram(self._points.shape)
        self._lock, self._process = threading.Lock(), os.getpid()
        self._answers = 0
        stages = privacy.budget("planned", first_stage=0)
        with privacy.open(table, stages, "workspace") as self._curator:
            self._curator.reduce_to_counts(axes, columns)
        self._curator.planned.plan(plan.events())
        self._checks = SparseVector(self._curator.release, plan.run_epsilon)
        self._count_rows()

    def _count_rows(self) -> None:
        axes = self._points.axes
        census = self._curator.release(DomainHistogram(len(axes)), self._plan.counting, "row count")
        inside, doubt = float(census.value[0]), _SURE * census.deviation
        self._rows = max(inside, census.deviation, 1.0)
        self._fewest_rows = inside - 2 * doubt
        for axis, outside in zip(axes, census.value[1:], strict=True):
            if outside > max(doubt, _MANY * (self._rows + outside)):
                message = f"about {outside:.2g} rows are left out: {axis.name!r} fits no level"
                _warn(message, DataWarning, depth=2)
        if self._plan.level(TYPICAL_WEIGHTS) > self._rows / 4:
            message = "the rows are too few for this budget: the checks will pass poor answers"
            _warn(message, DataWarning, depth=2)

    @property
    def updates_left(self) -> int:
        """How many more corrections have been paid for. At zero, answers are no longer checked."""
        return self._plan.updates - self._checks.runs + self._checks.running

    @property
    def receipt(self) -> Receipt:
        """The guarantee of everything that this workspace gives out, now or later."""
        return self._curator.receipt()

    @property
    def histogram(self) -> Floats:
        """The share of rows at each point, with an axis for each column. It may be published."""
        return self._histogram.shares.copy()

    @keeps_result
    def solve(
        self,
        loss: Loss | str,
        features: Sequence[Variable] | Mapping[str, Variable],
        target: Variable,
        *,
        constraint: Constraint | None = None,
        penalty: Penalty | None = None,
        fit_intercept: bool = True,
    ) -> Answer:
        """Minimise the mean loss plus the penalty under the histogram, correcting it if needed.

        Parameters
        ----------
        loss
            A loss on margins, or its name.
        features, target
            Columns, or formulas such as `lambda p: p["age"] > 40`. A formula is given the declared
            levels, and never a row. A text feature becomes indicators. For a classifier, the levels
            of a target column are the classes 0, 1 and so on.
        constraint, penalty
            They apply to the weights, and not to the intercept.
        fit_intercept
            Whether to fit an intercept.
        """
        if self._process != os.getpid():
            self.__reduce__()
        if not isinstance(constraint, Constraint | None) or not isinstance(penalty, Penalty | None):
            raise InputError("take constraint from hushfit.constraints, penalty from its penalties")
        objective = Objective(resolve_loss(loss), penalty, constraint or Unconstrained())
        if not objective.loss.is_margin:
            raise InputError("a workspace needs a loss on margins; use hushfit.minimize for this")
        problem = Tabulated(
            self._points, objective, features, target, intercept=bool(fit_intercept)
        )
        with self._lock:
            before = self.updates_left
            weights, error, reached = self._corrected(problem)
            used, left = before - self.updates_left, self.updates_left
        if used and not left:
            _warn(
                f"the workspace has used all {self._plan.updates} updates: this answer and later "
                "ones are still private, but no longer checked against the table",
                UpdatesUsedUpWarning,
            )
        if not reached:
            message = "the best weights were not reached; add a penalty, or rescale the features"
            _warn(message, RuntimeWarning)
        count, single = len(problem.names), len(weights) == 1
        coefficients, intercepts = weights[:, :count], weights[:, count:].sum(axis=1)
        return Answer(
            weights=coefficients[0] if single else coefficients,
            intercept=float(intercepts[0]) if single else intercepts,
            features=problem.names,
            updates=used,
            checked=left > 0,
            gradient_error=error,
        )

    def _corrected(self, problem: Tabulated) -> tuple[Floats, float, bool]:
        """Solve on the histogram and ask the table if it disagrees, until it does not."""
        self._answers += 1
        while True:
            shares = self._histogram.marginal(problem.kept)
            weights, reached = problem.minimiser(shares)
            if not self.updates_left:
                return weights, math.inf, reached
            gradients = problem.gradients(weights)
            surprises = gradients - shares @ gradients
            longest = float(np.hypot.reduce(surprises, axis=1, initial=0.0).max())
            query = TableLookup(problem.kept, surprises / (longest or 1.0))
            level = self._plan.level(query.size) * self._plan.thrift(self.updates_left)
            if not self._checks.exceeds(query, level, "check of an answer"):
                return weights, longest * problem.stretch * self._hidden(query, level), reached
            self._update(query, level)

    def _update(self, query: TableLookup, level: float) -> None:
        """Count the problem's points, if they are few enough for that to fix the error, since it
        teaches far more. Otherwise measure the error itself.
        """
        noise, counts = self._plan.measuring, MarginalCounts(query.kept, len(query.vectors))
        blur = noise.deviation(counts, self._curator.setting) * np.linalg.norm(query.vectors)
        counted = bool(blur < level / 2)
        found = self._curator.release(
            counts if counted else query, noise, "update of the histogram"
        )
        vectors = None if counted else query.vectors
        mean, deviation = found.value / self._rows, found.deviation / self._rows
        self._histogram.update(query.kept, vectors, mean, deviation)

    def _hidden(self, query: TableLookup, level: float) -> float:
        """The longest mean of the query's vectors that a check may have passed."""
        rows = level + self._plan.margin(self._answers)
        rounding = 1e-6 * math.sqrt(query.size)
        return min(1.0, rows / max(self._fewest_rows, rows) + rounding)

    def __reduce__(self) -> NoReturn:
        raise HushfitError(
            "a workspace holds exact counts and one budget, so it cannot be pickled, copied or "
            "used after a fork; publish its answers, histogram and receipt"
        )

    def __repr__(self) -> str:
        return f"<Workspace of shape {self._points.shape}, {self.updates_left} updates left>"
