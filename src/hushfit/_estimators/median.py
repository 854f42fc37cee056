"""The geometric median."""

import dataclasses
import math
from typing import Any, Self

import numpy as np
from msgspec.structs import replace

from hushfit._estimators.arguments import PrivacyArguments, with_arguments
from hushfit._estimators.base import PrivateEstimator
from hushfit._model.model import Model
from hushfit._optim.problem import Design, Objective, Problem
from hushfit._pipeline.fit import Fit, Plan, Prepared, declare, encode_as, layout_of
from hushfit._preprocess.learning import learn_schema
from hushfit._schema.columns import Categorical, Column, Ignore, Numeric, NumericColumn
from hushfit._schema.header import Header
from hushfit._schema.layout import scale_of
from hushfit._schema.schema import Schema
from hushfit._utils.arrays import Array, Floats
from hushfit._utils.deferred_warnings import keeps_result
from hushfit.exceptions import InputError
from hushfit.losses import Distance
from hushfit.solvers import Auto, Solver
from hushfit.solvers._gradient.median import search_median
from hushfit.solvers._registry import resolve_solver


@with_arguments
class GeometricMedian(PrivacyArguments, PrivateEstimator):
    """The differentially private point with the least mean Euclidean distance to the rows.

    Distance is measured in the columns' own units.

    Attributes
    ----------
    location_ : ndarray
        The median.
    location_names_ : ndarray
        A name for each of its entries.

    Notes
    -----
    It takes the privacy arguments of [`LinearRegression`][hushfit.LinearRegression], and has its
    `schema_` and `receipt_`.

    Examples
    --------
    >>> import numpy as np
    >>> import hushfit as hf
    >>> X = np.random.default_rng(0).normal(size=(2000, 3))
    >>> model = hf.GeometricMedian(epsilon=1.0).fit(X)
    >>> model.location_.shape
    (3,)
    """

    @keeps_result
    def fit(self, X: Any, y: Any = None, sample_weight: Any = None, groups: Any = None) -> Self:
        """Spend (epsilon, delta) on the median of X; y is ignored. Every call spends it again."""
        table = self._table(X, None, sample_weight, groups)
        privacy, solver = self._privacy(), resolve_solver(self.solver)
        schema, objective = self._schema_for(table), Objective(Distance())
        columns = _numeric_columns(table.header, schema)
        plan = Plan.checked(
            table, columns, privacy, solver, objective, rows=schema.rows, purpose="GeometricMedian"
        )
        with plan.begin() as fit:
            prepared = _prepare(fit)
            return self._keep(prepared, _locate(prepared, solver)[np.newaxis], np.zeros(1))

    def _adopt(self, model: Model) -> Self:
        self.location_: Floats = np.array(model.coefficients[0], dtype=np.float64)
        self.location_names_: Array = np.array(model.features, dtype=object)
        return super()._adopt(model)


def _numeric_columns(header: Header, schema: Schema) -> list[Column | None]:
    """Every column as a number with no missing-value flag, or ignored."""
    columns: list[Column | None] = []
    declared = declare(header, schema, None, None)
    for name, kind, column in zip(header.names, header.kinds, declared, strict=True):
        if isinstance(column, Categorical) or (column is None and kind == "text"):
            raise InputError(
                f"column {name!r} holds text, and a geometric median needs numbers; drop it, or "
                "declare it Numeric or Ignore in a schema"
            )
        entry = column or Numeric()
        columns.append(replace(entry, missing=False) if isinstance(entry, NumericColumn) else entry)
    if all(isinstance(column, Ignore) for column in columns):
        raise InputError("the schema ignores every column; keep one at least")
    return columns


def _prepare(fit: Fit) -> Prepared:
    """Centre each column, and divide all by one number, which keeps the geometry."""
    header = fit.curator.header
    learned = learn_schema(fit.allocator, fit.columns)
    own = layout_of(header, learned.columns, intercept=True).scales
    common = math.hypot(*(scale.spread for scale in own if scale.reach > 0)) or 1.0
    scales = [scale._replace(spread=common) for scale in own]
    layout = layout_of(header, learned.columns, intercept=False).rescaled(scales)

    def centred(design: Design) -> Design:
        return dataclasses.replace(design, means=np.zeros(design.dimension), typical_norm=1.0)

    return encode_as(fit, learned, layout, None, centred)


def _locate(prepared: Prepared, solver: Solver) -> Floats:
    lower, upper, mean, common = np.array(prepared.layout.scales).T
    design, rows = prepared.design, prepared.learned.rows
    if isinstance(solver, Auto):
        numeric = [
            column for column in prepared.learned.columns if isinstance(column, NumericColumn)
        ]
        spreads = np.array([scale_of(column).spread for column in numeric])
        # A constant column has no spread. Any size serves it, since its cells are all zero.
        sizes = np.where(lower < upper, np.maximum(spreads / common, 1e-100), len(mean) ** -0.5)
        offset = search_median(prepared.curator, design.steps / sizes, sizes, rows) * sizes
    else:
        problem = Problem(Objective(Distance()), design, rows, np.zeros((1, design.dimension)))
        offset = solver._solve(problem, prepared.curator)[0]
    return np.asarray(np.clip(mean + offset * common, lower, upper))
