"""A sequence of convex problems on one table."""

import dataclasses
import math
import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from typing import Any, NoReturn

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.mechanisms.additive import AdditiveNoise
from hushfit._core.queries.domain import DomainHistogram
from hushfit._core.spec import Privacy
from hushfit._data.sources import Table, training_table
from hushfit._ledger import Ledger
from hushfit._optim.problem import Objective
from hushfit._preprocess.declared import lacks_levels, refuse_unnamed_levels
from hushfit._receipt.receipt import Receipt
from hushfit._schema.columns import Label
from hushfit._schema.names import match_column
from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import error_postponed, keeps_result
from hushfit.constraints import Constraint, Unconstrained
from hushfit.exceptions import DataWarning, HushfitError, InputError
from hushfit.losses import Loss, resolve_loss
from hushfit.penalties import Penalty
from hushfit.workspace._advice import (
    MOST_ROWS,
    TYPICAL_WEIGHTS,
    Advice,
    CompositionWarning,
    MethodName,
    advice_for,
    checked_plan,
    factored_advice,
    is_factored,
)
from hushfit.workspace._binning import CAUTION, columns_to_learn, learned_axes
from hushfit.workspace._diagnostics import warnings_for
from hushfit.workspace._domain import Domain, Variable, axes_of
from hushfit.workspace._factored import Factored
from hushfit.workspace._method import Method
from hushfit.workspace._plan import (
    BINNING_SHARE,
    CENSUS_SHARE,
    plan_within,
    refuse_too_many_updates,
)
from hushfit.workspace._problem import Posed
from hushfit.workspace._textbook import MultiplicativeWeights

_SURE = 5.0  # deviations
_MANY = 0.05


class UpdatesUsedUpWarning(UserWarning):
    """A workspace no longer checks its answers against the table."""


def _warn(message: str, category: type[Warning], depth: int = 1) -> None:
    """After the charge. `depth` counts the workspace's own calls, to point at the caller's line."""
    with error_postponed():
        warnings.warn(message, category, stacklevel=depth + 3)


def _heed(advice: Advice) -> None:
    if not advice.use_workspace:
        warnings.warn(str(advice), CompositionWarning, stacklevel=5)


@dataclasses.dataclass(frozen=True, eq=False)
class Answer:
    """The best weights under the workspace's public model.

    Attributes
    ----------
    weights, intercept : ndarray
        In the columns' own units, with a row for each margin if there are several.
    features : tuple of str
        The name of each weight.
    updates : int
        How many updates this problem used. Most use none.
    checked : bool
        Whether the answer was compared with the table. It is not once the updates are used up, or
        if the levels of the problem's columns have over 16,777,216 combinations.
    gradient_error : float
        A bound on the distance between the table's mean gradient at the answer, for rows moved to
        their levels, and the model's. It holds for all checked answers together with a
        probability of about 95%. Times the distance to the best weights, it bounds the excess risk
        of a smooth convex loss on those rows.
    """

    weights: Floats
    intercept: float | Floats
    features: tuple[str, ...]
    updates: int
    checked: bool
    gradient_error: float


class Workspace:
    """Answers problem after problem from a public model, which it corrects when it is wrong.

    The whole budget is charged at once, and covers every answer, however each was chosen. The
    object holds exact counts, so it refuses to be pickled, copied or used after a fork.

    Parameters
    ----------
    X
        The table, targets included. It is counted once, and not kept.
    domain
        For each column to be used, its levels, chosen without the rows. A number takes the nearest
        level, and a row with a cell that fits no level is left out. For a column that is given
        None, levels are learned within the budget: up to 8 for a number, and the common ones of a
        text. A row with an empty or unknown cell there is left out only of the problems that use
        the column, unless such cells are common enough to become the level "(other)".
    problems
        About how many will be asked. It sizes the checks, and is not a limit. If separate fits
        should do better on a table of any size, there is a `CompositionWarning`.
    updates
        The most corrections, all of which are paid for. More of them make each check noisier. The
        default grows with the rows, or for multiplicative weights with the domain.
    method
        "factored" takes two columns or more with up to 2,048 levels in all.
        "multiplicative_weights" takes declared levels in up to 4,194,304 combinations. "auto" is
        the first of these that fits.
    epsilon, delta, neighbors, ledger, random_state
        As for the estimators.

    Notes
    -----
    Each problem is solved on the public model. A sparse-vector test asks whether the table's
    gradient at that answer is far from the model's. If so, a noisy measurement moves the model
    toward the table, and the problem is solved again.

    The factored model is a mixture of distributions with independent columns. It is fitted to noisy
    counts of each pair of columns that a problem has touched. A correction applies to the problems
    on the same columns. Learned numbers are also measured unrounded, by their noisy products and
    their sums at each level of the other columns, and the model's points are moved to match.

    Private multiplicative weights follows Ullman (2015), and its histogram starts uniform. Unlike
    the paper, it tests gradients, which are exact integer sums, and fits each update to the
    measurement, since fixed steps would need tens of thousands of updates.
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
        method: MethodName = "auto",
    ) -> None:
        privacy = Privacy.checked(epsilon, delta, neighbors, ledger, random_state)
        self._axes = axes_of(domain)
        opened = self._factored if is_factored(self._axes, method) else self._textbook
        table = training_table(X, neighbors=privacy.neighbors)
        header = table.header
        if header.sparse or header.weighted or header.unit != "row":
            raise InputError(
                "a workspace counts whole rows of a dense table; pass a frame or array"
            )
        places = [header.names.index(match_column(axis.name, header.names)) for axis in self._axes]
        self._lock, self._process = threading.Lock(), os.getpid()
        self._method = opened(table, places, privacy, problems, updates)
        if self._method.plan.level(TYPICAL_WEIGHTS) > self._rows / 4:
            message = "the rows are too few for this budget: the checks will pass poor answers"
            _warn(message, DataWarning)

    def _factored(
        self, table: Table, places: list[int], privacy: Privacy, problems: int, updates: int | None
    ) -> Method:
        problems = validation.whole("problems", problems)
        updates = None if updates is None else validation.whole("updates", updates)
        refuse_too_many_updates(updates or 1, privacy.epsilon / len(places) ** 2)
        unknown = columns_to_learn(table.header, self._axes, places)
        if privacy.delta == 0:
            refuse_unnamed_levels(table.header, unknown)
        # The row count is secret as yet, so the one that favours a workspace most stands for it.
        _heed(factored_advice(self._axes, problems, privacy.epsilon, privacy.delta, MOST_ROWS))
        stages = privacy.budget(names_levels=any(map(lacks_levels, unknown)))
        with privacy.open(table, stages, "workspace") as self._curator:
            if not all(axis.levels for axis in self._axes):
                allocator = BudgetAllocator(self._curator, max_share=BINNING_SHARE, caution=CAUTION)
                allocator.count_rows()
                self._axes = learned_axes(allocator, self._axes, places)
            self._curator.keep_counts(self._axes, places)
            budget = self._curator.filter
            rows = self._count_rows(budget.noise(CENSUS_SHARE))
            plan = plan_within(budget, problems, updates, self._rows)
            method = Factored(self._curator, self._axes, plan, *rows)
            method.measure_numbers(places)
        return method

    def _textbook(
        self, table: Table, places: list[int], privacy: Privacy, problems: int, updates: int | None
    ) -> Method:
        axes, budget = self._axes, (privacy.epsilon, privacy.delta)
        plan = checked_plan(axes, problems, updates, budget, privacy.neighbors)
        _heed(advice_for(axes, plan, *budget, TYPICAL_WEIGHTS, fixed=updates is not None))
        stages = privacy.budget("planned", first_stage=0)
        with privacy.open(table, stages, "workspace") as self._curator:
            self._curator.keep_counts(axes, places)
        self._curator.planned.plan(plan.events())
        return MultiplicativeWeights(self._curator, axes, plan, *self._count_rows(plan.counting))

    def _count_rows(self, noise: AdditiveNoise) -> tuple[float, float]:
        """The rows in the domain, and the fewest that there may be."""
        census = self._curator.release(DomainHistogram(len(self._axes)), noise, "row count")
        inside, doubt = float(census.value[0]), _SURE * census.deviation
        self._rows = max(inside, census.deviation, 1.0)
        for axis, outside in zip(self._axes, census.value[1:], strict=True):
            if outside > max(doubt, _MANY * (self._rows + outside)):
                message = f"about {outside:.2g} rows are left out: {axis.name!r} fits no level"
                _warn(message, DataWarning, depth=3)
        return self._rows, inside - 2 * doubt

    @property
    def updates_left(self) -> int:
        """How many more corrections have been paid for. At zero, answers are no longer checked."""
        return self._method.updates_left

    @property
    def domain(self) -> dict[str, tuple[Label, ...]]:
        """The levels of each column, declared or learned. They may be published."""
        return {axis.name: axis.levels for axis in self._axes}

    @property
    def bounds(self) -> dict[str, tuple[float, float]]:
        """What each column of numbers was clamped to, so clamp alike when predicting. They may be
        published. A formula sees only the levels, which may not reach as far.
        """
        return {
            axis.name: axis.scale[:2] if axis.scale else (min(levels), max(levels))
            for axis in self._axes
            if axis.numbers is not None and (levels := axis.numbers.tolist())
        }

    @property
    def receipt(self) -> Receipt:
        """The guarantee of everything that this workspace gives out, now or later."""
        return self._curator.receipt()

    @property
    def histogram(self) -> Floats:
        """The share of rows at each point, with an axis for each column. It may be published.

        It needs a domain of 4,194,304 points at most. The factored model knows only the columns
        that problems have touched, and its corrections are not shown here.
        """
        with self._lock:
            return self._method.histogram()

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
        """Minimise the mean loss plus the penalty under the public model, correcting it if needed.

        Parameters
        ----------
        loss
            A loss on margins, or its name.
        features, target
            Columns, or formulas such as `lambda p: p["age"] > 40`. A formula is given the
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
        problem = Posed(self._axes, objective, features, target, intercept=bool(fit_intercept))
        with self._lock:
            before = self.updates_left
            solved = self._method.solve(problem)
            used, left = before - self.updates_left, self.updates_left
        if used and not left:
            _warn(
                f"the workspace has used all {self._method.plan.updates} updates: this answer and "
                "later ones are still private, but no longer checked against the table",
                UpdatesUsedUpWarning,
            )
        checked = solved.gradient_error < math.inf
        if left and not checked:
            message = "this answer was not checked against the table; use fewer columns or levels"
            _warn(message, RuntimeWarning)
        for message in warnings_for(solved, problem):
            _warn(message, RuntimeWarning)
        weights = solved.weights
        count, single = len(problem.names), len(weights) == 1
        coefficients, intercepts = weights[:, :count], weights[:, count:].sum(axis=1)
        return Answer(
            weights=coefficients[0] if single else coefficients,
            intercept=float(intercepts[0]) if single else intercepts,
            features=tuple(problem.names),
            updates=used,
            checked=checked,
            gradient_error=solved.gradient_error,
        )

    def __reduce__(self) -> NoReturn:
        raise HushfitError(
            "a workspace holds exact counts and one budget, so it cannot be pickled, copied or "
            "used after a fork; publish its answers, histogram and receipt"
        )

    def __repr__(self) -> str:
        shape = tuple(len(axis.levels) for axis in self._axes)
        return f"<Workspace of shape {shape}, {self.updates_left} updates left>"
