"""The inference mode of linear, logistic and Poisson regression."""

import dataclasses
from collections.abc import Iterable
from typing import ClassVar, Self

from sklearn.utils.validation import check_is_fitted

from hushfit._data.sources import Table
from hushfit._estimators.base import LinearModel
from hushfit._inference.fitting import (
    MOST_COEFFICIENTS,
    SCHEMA_CAUTION,
    fit_with_intervals,
    with_long_tails,
)
from hushfit._pipeline.fit import Fit, Plan, TargetRole, encode
from hushfit._preprocess.learning import learn_schema
from hushfit._report.summary import Summary, summary_of
from hushfit._schema.columns import Column, Ignore
from hushfit._utils.deferred_warnings import warn
from hushfit.exceptions import InputError
from hushfit.solvers import Auto

_TOO_WIDE = f"intervals are for at most {MOST_COEFFICIENTS} coefficients"
_TOO_MANY_CLASSES = "intervals are for two classes"


def _is_too_wide(columns: Iterable[Column | None]) -> bool:
    used = (column for column in columns if not isinstance(column, Ignore))
    return sum(len(getattr(c, "levels", None) or ()) or 1 for c in used) > MOST_COEFFICIENTS


class WithIntervals(LinearModel):
    intervals: bool
    _penalty_default: ClassVar[dict[str, float]] = {}

    def summary(self, alpha: float = 0.05) -> Summary:
        """Coefficients with standard errors and intervals, after a fit with `intervals=True`.

        It reads no rows and costs nothing more.

        Parameters
        ----------
        alpha
            The intervals have the level 1 - alpha.
        """
        check_is_fitted(self)
        return summary_of(self._model, alpha)

    def _plan(self, table: Table, role: TargetRole | None) -> Plan:
        if self.intervals not in (True, False):
            raise InputError(f"intervals must be True or False, not {self.intervals!r}")
        plan = super()._plan(table, role)
        if not self.intervals:
            return plan
        if obstacle := self._obstacle(plan):
            raise InputError(f"{obstacle}, or leave out intervals")
        return dataclasses.replace(plan, caution=SCHEMA_CAUTION)

    def _obstacle(self, plan: Plan) -> str | None:
        *features, target = plan.columns
        for name, default in self._penalty_default.items():
            if getattr(self, name) != default:
                return f"a penalty would bias the intervals; leave out {name}"
        if not (self.solver == "auto" or isinstance(self.solver, Auto)):
            return "intervals have a solver of their own; leave out solver"
        if plan.table.header.sparse:
            return "intervals need a dense table; convert the sparse matrix"
        if len(getattr(target, "levels", None) or ()) > 2:
            return f"{_TOO_MANY_CLASSES}; merge some"
        return f"{_TOO_WIDE}; drop columns" if _is_too_wide(features) else None

    def _finish(self, fit: Fit) -> Self:
        if not self.intervals:
            return super()._finish(fit)
        learned = learn_schema(fit.allocator, fit.columns)
        multiclass = learned.class_shares is not None and len(learned.class_shares) > 2
        possible = not (multiclass or _is_too_wide(learned.columns))
        prepared = encode(
            fit,
            with_long_tails(fit, learned) if possible else learned,
            self._role,
            intercept=bool(self.fit_intercept),
            class_weight=self._class_weight,
        )
        if not possible:
            # The budget is charged by now, so a model without intervals beats an error.
            warn(f"{_TOO_MANY_CLASSES if multiclass else _TOO_WIDE}, so this model has none")
            return self._solve(prepared)
        problem = self._problem(prepared)
        return self._keep(prepared, *fit_with_intervals(prepared, problem, self._role))
