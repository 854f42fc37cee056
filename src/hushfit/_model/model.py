"""A fitted model: released values and their receipt, and nothing else."""

import msgspec

from hushfit._receipt.receipt import Receipt
from hushfit._schema.columns import Categorical, Column, Label
from hushfit._schema.header import Kind
from hushfit._schema.layout import Layout
from hushfit._schema.schema import Schema
from hushfit._schema.splines import Axis, Spline

Parameter = str | bool | int | float | None


def size_in_words(rows: float, unit: str, weighted: bool) -> str:
    units = "people" if unit == "person" else "rows"
    return (
        f"{units} of total weight about {rows:,.0f}" if weighted else f"about {rows:,.0f} {units}"
    )


class Uncertainty(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """What an inference fit knows of its error: for the intercept, and then for each feature.

    `errors` are standard errors, from sampling and privacy noise together, and `noise_shares` the
    part of each variance that is due to privacy. An error is None for a coefficient that the rows
    do not determine, and zero for one that is fixed at zero, such as a reference level's.
    `used` is the noisy number of rows or people that were not left out. Version 1 files lack it.
    """

    errors: tuple[float | None, ...]
    noise_shares: tuple[float, ...]
    correlations: tuple[tuple[float, ...], ...]
    used: float | msgspec.UnsetType = msgspec.UNSET


class Additive(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The axes of each spline that follows the plain terms, and what marks noise in their plots.

    `shares` has, for each feature, the noisy share of the rows that inform it. `noise` is the rough
    standard error of an effect that all rows inform.
    """

    splines: tuple[tuple[Axis, ...], ...]
    shares: tuple[float, ...]
    noise: float


class Model(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`columns` lists the input columns in order, and `schema` describes each of them in full.

    `coefficients` has one row for each margin and one entry for each of `layout().features`.
    They are in the columns' own units, and apply after each cell is clamped to its bounds.
    `rows` is a noisy count of rows or people, or if `weighted` of their total weight.
    `warnings` are those of the fit. With none the field is unset, and so is not written.
    """

    estimator: str
    parameters: dict[str, Parameter]
    columns: tuple[str, ...]
    named: bool
    schema: Schema
    target: str | None
    target_kind: Kind | None
    features: tuple[str, ...]
    coefficients: tuple[tuple[float, ...], ...]
    intercepts: tuple[float, ...]
    uncertainty: Uncertainty | None = None
    rows: float
    weighted: bool = False
    receipt: Receipt
    warnings: tuple[str, ...] | msgspec.UnsetType = msgspec.UNSET
    additive: Additive | msgspec.UnsetType = msgspec.UNSET

    @property
    def classes(self) -> tuple[Label, ...] | None:
        target = self.schema.target
        return target.levels if isinstance(target, Categorical) else None

    @property
    def described(self) -> list[Column | None]:
        """The columns in order, and then the target."""
        return [*(self.schema.columns[name] for name in self.columns), self.schema.target]

    def size_in_words(self) -> str:
        if self.uncertainty is not None and self.uncertainty.used is not msgspec.UNSET:
            used = size_in_words(self.uncertainty.used, self.receipt.unit, weighted=False)
            return used + ", weighted" * self.weighted
        return size_in_words(self.rows, self.receipt.unit, self.weighted)

    def layout(self) -> Layout:
        described = [(k, name, self.schema.columns[name]) for k, name in enumerate(self.columns)]
        plain = Layout.of(described, intercept=self.parameters.get("fit_intercept") is not False)
        return plain.extended(*self.splines())

    def splines(self) -> list[Spline]:
        columns = {name: (k, self.schema.columns[name]) for k, name in enumerate(self.columns)}
        return [Spline(axes, columns) for axes in self.additive.splines] if self.additive else []
