"""From a charged fit to the problem that a solver is given."""

import dataclasses
import functools
import math
from typing import NamedTuple, cast

import numpy as np

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._budgeting.histograms import quantile_of
from hushfit._core.queries import Preconditioner, Sizes
from hushfit._minimize.units import choose_units
from hushfit._optim.problem import Design, Objective, Problem
from hushfit._pipeline.fit import Fit, encode_as, in_user_units, layout_of
from hushfit._preprocess.learning import Learned, learn_schema
from hushfit._schema.columns import Categorical, NumericColumn
from hushfit._schema.layout import Layout, Target, reading_of, scale_of
from hushfit._utils.arrays import Floats
from hushfit.losses import GradientLoss
from hushfit.losses._facts import Derivative, Link

_ROW_LENGTHS = AllocationRule(0.02, 0.02)
_LONGEST_ROW = 1e100  # the norm of absurd bounds can overflow


class Posed(NamedTuple):
    problem: Problem
    learned: Learned
    layout: Layout
    target: Target | None

    def to_user(self, solved: Floats) -> tuple[Floats, Floats]:
        """The weights and the intercepts."""
        if self.problem.objective.loss._facts.derivative is Derivative.RADIAL:  # a point
            return solved + [scale.mean for scale in self.layout.scales], np.zeros(len(solved))
        return in_user_units(self, solved, "number", keep_constant=True)


def pose(fit: Fit, objective: Objective, *, rescale: bool, intercept: bool) -> Posed:
    """Learn what is not declared, encode the rows, and move on to the solver's stage."""
    header = fit.curator.header
    learned = learn_schema(fit.allocator, fit.columns)
    outcome = learned.target if isinstance(learned.target, NumericColumn) else None
    features = cast("list[NumericColumn]", learned.columns)
    units = choose_units(
        objective, features, outcome, rescale=rescale, intercept=intercept, dense=not header.sparse
    )
    layout = layout_of(header, features, intercept=intercept).rescaled(units.features)
    target = None
    if outcome is not None:
        target = Target(header.width, reading=reading_of(header.width, outcome), scale=units.target)
    elif isinstance(learned.target, Categorical):
        target = Target(header.width, classes=learned.target.levels)
    design = encode_as(
        fit, learned, layout, target, functools.partial(_measured, fit.allocator)
    ).design
    start = _start(units.objective, design, outcome)
    problem = Problem(units.objective, design, learned.rows, start, learned.class_shares)
    if outcome is not None and units.target is not None:
        _, _, mean, spread = scale_of(outcome)
        size = math.hypot(mean - units.target.mean, spread) / units.target.spread
        problem = dataclasses.replace(
            problem, target_size=size, target_spread=spread / units.target.spread
        )
    return Posed(problem, learned, layout, target)


def _measured(allocator: BudgetAllocator, design: Design) -> Design:
    """Columns that are not standardised one by one say little of how long a row is."""
    longest = min(design.largest_norm, _LONGEST_ROW)
    edges = longest * np.geomspace(2.0**-12, 1.0, 25)
    query = Sizes(None, Preconditioner.identity(design.steps), edges)
    counts = allocator.ask(query, _ROW_LENGTHS, 1, "row lengths")
    clear = np.where(counts.value > 3 * counts.deviation, counts.value, 0.0)[1:]
    if not clear.any():
        return dataclasses.replace(design, typical_norm=longest / 2)
    typical = quantile_of(np.append(0.0, clear), 0.0, edges, 0.6)
    return dataclasses.replace(design, typical_norm=min(typical, longest))


def _start(objective: Objective, design: Design, target: NumericColumn | None) -> Floats:
    loss = objective.loss
    if isinstance(loss, GradientLoss):
        return objective.constraint.project(loss.start.reshape(1, -1))
    start = np.zeros((loss.outputs, design.dimension))
    if loss._facts.link is Link.LOG and design.intercept is not None and target is not None:
        start[0, design.intercept] = math.log(max(cast("float", target.mean), 1e-3))
    return objective.constraint.project(start)
