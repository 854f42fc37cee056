"""The table of coefficients and intervals, from a model's released values alone."""

import dataclasses
from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr, ndtri

from hushfit._model.model import Model
from hushfit._receipt.receipt import Receipt
from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit._utils.listing import plain
from hushfit.exceptions import InputError

_NOTE = "Errors count sampling and privacy noise. 'noise' is privacy's share of the variance."
ADVICE = (
    "drop a column that the others imply, merge levels that have few rows or events, or raise "
    "epsilon"
)


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Summary:
    """Coefficients with standard errors, under statsmodels' names. Print it for a table.

    Attributes
    ----------
    title : str
        What was fitted.
    names : tuple of str
        The name of each coefficient, the intercept first.
    params : ndarray
        The coefficients, in the columns' own units.
    bse : ndarray
        Their standard errors. Zero marks a fixed coefficient, such as a reference level's, and
        infinity one that the rows do not determine at this budget.
    noise_shares : ndarray
        The share of each variance that is privacy noise.
    alpha : float
        The printed intervals have the level 1 - alpha.
    receipt : Receipt
        The guarantee.
    """

    title: str
    names: tuple[str, ...]
    params: Floats
    bse: Floats
    noise_shares: Floats
    alpha: float
    receipt: Receipt
    _correlations: Floats

    @property
    def tvalues(self) -> Floats:
        """Each coefficient over its standard error, to be compared with a standard normal."""
        return self.params / np.where(self.bse > 0, self.bse, np.nan)

    @property
    def pvalues(self) -> Floats:
        """Two-sided p-values for a coefficient of zero, from the normal distribution."""
        return np.asarray(2 * ndtr(-np.abs(self.tvalues)))

    def conf_int(self, alpha: float | None = None) -> Floats:
        """A row of lower and upper ends for each coefficient, at the level 1 - alpha."""
        reach = -ndtri(_level(self.alpha if alpha is None else alpha) / 2) * self.bse
        return np.column_stack([self.params - reach, self.params + reach])

    def cov_params(self) -> Floats:
        """The covariance matrix, with NaN in the row and column of an undetermined coefficient."""
        errors = np.where(np.isfinite(self.bse), self.bse, np.nan)
        return np.asarray(self._correlations * np.outer(errors, errors))

    def _headings(self) -> tuple[str, ...]:
        ends = f"[{self.alpha / 2:g}", f"{1 - self.alpha / 2:g}]"
        return "", "coef", "std err", "z", "P>|z|", *ends, "noise"

    def _lines(self) -> Iterator[tuple[str, ...]]:
        figures = self.params, self.bse, self.tvalues, self.pvalues, *self.conf_int().T
        for name, value, error, z, p, lower, upper, share in zip(
            self.names, *figures, self.noise_shares, strict=True
        ):
            if 0 < error < np.inf:
                ends = f"{lower:.4g}", f"{upper:.4g}"
                cells = (
                    f"{value:.5g}",
                    f"{error:.3g}",
                    f"{z:.2f}",
                    f"{p:.3f}",
                    *ends,
                    f"{share:.0%}",
                )
            else:
                first = ("", "undetermined") if error else (f"{value:.5g}", "reference")
                cells = *first, "", "", "", "", ""
            yield name, *cells

    def _notes(self) -> list[str]:
        advice = f"An undetermined coefficient has no estimate: {ADVICE}."
        return [_NOTE, *[advice] * bool(np.isinf(self.bse).any())]

    def __repr__(self) -> str:
        lines = [tuple(map(plain, line)) for line in (self._headings(), *self._lines())]
        widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
        table = [
            "  ".join([name.ljust(widths[0]), *map(str.rjust, cells, widths[1:])]).rstrip()
            for name, *cells in lines
        ]
        rule = "-" * len(table[0])
        notes = *self._notes(), self.receipt.sentence()
        return "\n".join([plain(self.title), rule, table[0], rule, *table[1:], rule, *notes])

    def _repr_html_(self) -> str:
        from hushfit._utils.html import table_html

        notes = *self._notes(), self.receipt.sentence()
        return table_html(self.title, self._headings(), self._lines(), notes)


def _level(alpha: object) -> float:
    if (checked := validation.fraction("alpha", alpha)) in (0, 1):
        raise InputError(f"alpha must be between 0 and 1, such as 0.05, not {alpha!r}")
    return checked


def summary_of(model: Model, alpha: float = 0.05) -> Summary:
    if (uncertainty := model.uncertainty) is None:
        raise InputError(
            "this model has no intervals; fit it with intervals=True (--intervals), which is a "
            "new release"
        )
    kept = slice(model.parameters.get("fit_intercept") is False, None)
    toward = f" = {model.classes[1]}" if model.classes else ""
    return Summary(
        title=f"{model.estimator} of {model.target}{toward}, on {model.size_in_words()}",
        names=("(intercept)", *model.features)[kept],
        params=np.array([model.intercepts[0], *model.coefficients[0]])[kept],
        bse=np.array([np.inf if e is None else e for e in uncertainty.errors], np.float64)[kept],
        noise_shares=np.array(uncertainty.noise_shares)[kept],
        alpha=_level(alpha),
        receipt=model.receipt,
        _correlations=np.array(uncertainty.correlations)[kept, kept],
    )
