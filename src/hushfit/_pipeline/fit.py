"""One fit, from a raw table to released weights: check, charge, learn the schema, encode, solve."""

import contextlib
import dataclasses
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.filters import FitBudget
from hushfit._core.spec import Privacy
from hushfit._data.sources import Table, WeightColumn, without_codes
from hushfit._optim.problem import Design, Objective, Problem
from hushfit._pipeline.weights import ClassWeight, class_weights, warn_of_heavy_rows
from hushfit._preprocess.checks import check_declared
from hushfit._preprocess.declared import (
    as_classes,
    as_number,
    declared_columns,
    lacks_levels,
    lacks_moments,
    refuse_empty_model,
    refuse_extreme_factor,
    refuse_unnamed_levels,
)
from hushfit._preprocess.keys import learn_keys
from hushfit._preprocess.learning import Learned, learn_schema
from hushfit._preprocess.norms import typical_row_norm
from hushfit._schema.columns import LARGEST_BOUND, Categorical, Column, NumericColumn
from hushfit._schema.header import Header
from hushfit._schema.layout import Layout, Scale, Target, reading_of, scale_of
from hushfit._schema.positional import ColumnsByPosition, by_name
from hushfit._schema.schema import Schema
from hushfit._schema.text import normalize_name
from hushfit._utils.arrays import Floats
from hushfit._utils.deferred_warnings import recording_warnings
from hushfit._utils.sequences import distinct
from hushfit.losses._facts import TargetRole as TargetRole
from hushfit.solvers._base import FitRequest, Solver
from hushfit.solvers._registry import check_request

_PREPROCESSING_SHARE = 0.65  # the most of a shared stage; it takes far less when rows are plentiful
# The most before a solver's own stage, which gets what is not spent.
_STAGE_TO_LEARN, _STAGE_TO_CHECK = 0.3, 0.1


@dataclasses.dataclass(frozen=True)
class Fit:
    """A fit that has been charged. `columns` is what is known so far, the target last."""

    curator: Curator
    allocator: BudgetAllocator
    columns: list[Column | None]
    weight_column: WeightColumn | None = None

    @property
    def weight_unit(self) -> float:
        """The user's weight that counts as one whole row."""
        return self.weight_column.cap if self.weight_column else 1.0


@dataclasses.dataclass(frozen=True)
class Prepared:
    """A table that is learned and encoded, with its curator in the solver's stage."""

    curator: Curator
    learned: Learned
    layout: Layout
    target: Target | None
    design: Design
    weight_unit: float = 1.0

    @property
    def total_weight(self) -> float:
        """The noisy number of rows or people, each counted by the user's weight for it."""
        return self.learned.rows * self.weight_unit

    @property
    def target_spread(self) -> float:
        return self.target.scale.spread if self.target and self.target.scale else 1.0

    def schema(self) -> Schema:
        return Schema(by_name(self.curator.header.names, self.learned.columns), self.learned.target)

    def problem(self, objective: Objective) -> Problem:
        shares = self.learned.class_shares
        start = np.zeros((objective.loss.outputs, self.layout.dimension))
        if shares is not None and self.layout.intercept is not None:
            logs = np.log(shares)
            start[:, self.layout.intercept] = (
                logs - logs.mean() if len(start) > 1 else logs[1] - logs[0]
            )
        target = self.learned.target
        spread = (
            scale_of(target).spread / self.target_spread if isinstance(target, NumericColumn) else 1
        )
        return Problem(
            objective, self.design, self.learned.rows, start, shares, target_spread=spread
        )


def declare(
    header: Header, schema: Schema, role: TargetRole | None, classes: object
) -> list[Column | None]:
    """What is known of each column before the charge. `role` None leaves the target's type open."""
    columns = declared_columns(header, schema)
    if role == "classes":
        columns[-1] = as_classes(columns[-1], classes)
    elif role is not None:
        columns[-1] = as_number(header, columns[-1])
    return columns


@dataclasses.dataclass(frozen=True)
class Plan:
    """A fit that has passed every check that needs no rows, and is not charged yet."""

    table: Table
    columns: list[Column | None]
    privacy: Privacy
    budget: FitBudget
    rows: int | None  # as declared
    purpose: str
    check_header: Callable[[Header], None]  # raises if the solver cannot take such a table
    caution: float = 1.0  # as in `BudgetAllocator`, for learning the schema

    @classmethod
    def checked(
        cls,
        table: Table,
        columns: list[Column | None],
        privacy: Privacy,
        solver: Solver,
        objective: Objective,
        *,
        rows: int | None,
        purpose: str,
        may_classify: bool = False,
    ) -> "Plan":
        """With `may_classify`, a target of numbers may yet turn out to hold labels."""
        request = FitRequest(objective, privacy.delta, privacy.neighbors, table.header)

        def check_header(header: Header) -> None:
            check_request(solver, FitRequest(objective, privacy.delta, privacy.neighbors, header))

        check_header(table.header)
        objective.loss._check_settings()
        if table.weight_column is not None:
            refuse_extreme_factor("max_weight", table.weight_column.cap)
        if privacy.delta == 0:
            refuse_unnamed_levels(table.header, columns)
        names_levels = (
            may_classify
            or table.unknown_keys is not None
            or any(map(lacks_levels, distinct(columns)))
        )
        learns = names_levels or any(map(lacks_moments, distinct(columns)))
        first_stage = _STAGE_TO_LEARN if learns else _STAGE_TO_CHECK
        budget = privacy.budget(
            solver._rule(request), names_levels=names_levels, first_stage=first_stage
        )
        return cls(table, columns, privacy, budget, rows, purpose, check_header)

    @contextlib.contextmanager
    def begin(self) -> Iterator[Fit]:
        """Charge the budget and open the table."""
        table = without_codes(self.table, self.columns)
        with recording_warnings(), self.privacy.open(table, self.budget, self.purpose) as curator:
            share = _PREPROCESSING_SHARE if len(self.budget.stages) == 1 else 1
            # A declared count of rows says nothing of how many people or how much weight they hold.
            counts_alike = table.header.unit == "row" and not table.header.weighted
            allocator = BudgetAllocator(curator, max_share=share, caution=self.caution)
            allocator.count_rows(self.rows if counts_alike else None)
            columns = self.columns
            if table.unknown_keys is not None:
                table = table.unknown_keys.with_keys(
                    learn_keys(allocator, table.unknown_keys.column)
                )
                table, columns = self._widened(table)
                curator.reopen(without_codes(table, columns))
            if table.weight_column is not None and table.weight_column.limit < math.inf:
                warn_of_heavy_rows(allocator, table.weight_column)
            yield Fit(curator, allocator, columns, table.weight_column)

    def _widened(self, table: Table) -> tuple[Table, list[Column | None]]:
        """The table with its learned columns, of which nothing is declared."""
        header = dataclasses.replace(table.header, weighted=self.table.header.weighted)
        self.check_header(header)
        declared = dict(
            zip(map(normalize_name, self.table.header.names), self.columns, strict=True)
        )
        columns = [declared.get(normalize_name(name)) for name in header.names]
        return dataclasses.replace(table, header=header), columns


def prepare(
    fit: Fit, role: TargetRole | None, *, intercept: bool, class_weight: ClassWeight = None
) -> Prepared:
    learned = learn_schema(fit.allocator, fit.columns, to_predict=True)
    return encode(fit, learned, role, intercept=intercept, class_weight=class_weight)


def encode(
    fit: Fit,
    learned: Learned,
    role: TargetRole | None,
    *,
    intercept: bool,
    class_weight: ClassWeight = None,
    layout: Layout | None = None,
) -> Prepared:
    """Encode the rows by `layout`: by default, the plain terms of the learned columns."""
    header = fit.curator.header
    if layout is None:
        refuse_empty_model(learned.columns, intercept=intercept)
        layout = layout_of(header, learned.columns, intercept=intercept)
    check_declared(fit.allocator, fit.columns, [*learned.columns, learned.target])
    target, unit = target_of(header.width, learned.target, role, intercept), fit.weight_unit
    if class_weight is not None and target and target.classes and learned.class_shares is not None:
        weights = class_weights(class_weight, target.classes, learned.class_shares)
        unit, weights = unit * float(weights.max()), weights / weights.max()
        target = target._replace(class_weights=tuple(weights.tolist()))
        masses = learned.class_shares * weights
        rows = max(1.0, learned.rows * float(masses.sum()))
        learned = dataclasses.replace(learned, rows=rows, class_shares=masses / masses.sum())

    def measured(design: Design) -> Design:
        if not header.sparse:
            return design
        return dataclasses.replace(design, typical_norm=typical_row_norm(fit.allocator, design))

    return dataclasses.replace(encode_as(fit, learned, layout, target, measured), weight_unit=unit)


def layout_of(header: Header, columns: Sequence[Column], *, intercept: bool) -> Layout:
    """The plain terms of a table's fully known columns."""
    if header.sparse and isinstance(
        alike := by_name(header.names, columns[: header.width]), ColumnsByPosition
    ):
        return Layout.by_position(alike, intercept=intercept, sparse=True)
    described = list(zip(range(header.width), header.names, columns, strict=False))
    return Layout.of(described, intercept=intercept, sparse=header.sparse)


def encode_as(
    fit: Fit,
    learned: Learned,
    layout: Layout,
    target: Target | None,
    refine: Callable[[Design], Design],
) -> Prepared:
    """Encode the rows and enter the solver's stage. Before that, `refine` may query them."""
    fit.curator.encode(layout, target)
    knows_means = layout.intercept is not None and layout.is_plain and not layout.sparse
    design = Design.of(layout, learned.feature_means(layout) if knows_means else None)
    if knows_means:
        design = dataclasses.replace(design, effects=learned.likely_effects(layout))
    design = refine(design)
    fit.curator.enter_last_stage()
    return Prepared(fit.curator, learned, layout, target, design, fit.weight_unit)


def target_of(
    index: int, column: Column | None, role: TargetRole | None, centred: bool
) -> Target | None:
    if isinstance(column, Categorical):
        return Target(index, classes=column.levels)
    if not isinstance(column, NumericColumn):
        return None
    lower, upper, mean, spread = scale_of(column)
    # A clipped slope already bounds what one target can do, so only declared bounds clamp it.
    lower = -LARGEST_BOUND if lower is None else lower
    upper = LARGEST_BOUND if upper is None else upper
    scale = Scale(lower, upper, mean, spread)
    if role == "count":
        unit = max(mean, 0.05 * spread) if centred else 1.0
        scale = Scale(max(lower, 0.0), max(upper, 0.0), 0.0, unit)
    elif not centred:
        scale = scale.uncentred()
    return Target(index, reading=reading_of(index, column), scale=scale)


class Encoding(Protocol):
    @property
    def layout(self) -> Layout: ...

    @property
    def target(self) -> Target | None: ...


def in_user_units(
    prepared: Encoding, weights: Floats, role: TargetRole | None, *, keep_constant: bool = False
) -> tuple[Floats, Floats]:
    """Coefficients and intercepts for raw columns and the raw target.

    A constant column gets a zero, unless `keep_constant`, which a constraint set needs.
    """
    scale = prepared.target.scale if prepared.target else None
    with np.errstate(over="ignore", invalid="ignore"):
        if scale is not None and role == "number":
            weights = weights * scale.spread
        coefficients, intercepts = prepared.layout.to_user_units(weights, keep_constant)
        if scale is not None:
            intercepts += math.log(scale.spread) if role == "count" else scale.mean
    # Only scales some 300 powers of ten apart overflow.
    return np.nan_to_num(coefficients), np.nan_to_num(intercepts)
