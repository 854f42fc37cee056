"""Additive models: a curve for each number, date effects and a few interactions."""

import copy
import dataclasses
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Self

import msgspec
import numpy as np

from hushfit._additive.curves import checked_directions, finished
from hushfit._additive.fit import AdditiveFit
from hushfit._additive.tuning import TUNING
from hushfit._data.sources import Table
from hushfit._estimators.arguments import PrivacyArguments, with_arguments
from hushfit._estimators.base import ClassWeight, LinearModel
from hushfit._estimators.classifiers import LinearClassifier, LogisticRegression
from hushfit._estimators.glm import PoissonRegressor, TweedieRegressor
from hushfit._estimators.regressors import LinearRegression, LinearRegressor
from hushfit._estimators.scikit_learn import check_is_fitted
from hushfit._model.model import Additive
from hushfit._model.shapes import Shape, shapes_of
from hushfit._optim.problem import Objective
from hushfit._pipeline.fit import Fit, Plan, Prepared, TargetRole, encode, in_user_units
from hushfit._preprocess.learning import learn_schema
from hushfit._schema.columns import Label
from hushfit._schema.splines import slots_of
from hushfit._utils.arrays import Array, Floats
from hushfit.exceptions import InputError
from hushfit.solvers import Auto
from hushfit.solvers._registry import resolve_solver

if TYPE_CHECKING:
    from matplotlib.figure import Figure

Monotone = Mapping[str | int, int] | None


class AdditiveModel(LinearModel):
    """A linear model of the columns and of splines that are chosen in the same budget."""

    fit_intercept = True
    monotone: Monotone

    @abstractmethod
    def _linear(self) -> LinearModel:
        """The estimator with the same loss, to which it falls back."""

    def _objective(self, rows: float, target_spread: float, classes: int) -> Objective:
        return self._linear()._objective(rows, target_spread, classes)

    def _plan(self, table: Table, role: TargetRole | None) -> Plan:
        if not isinstance(solver := resolve_solver(self.solver), Auto):
            raise InputError(f"solver {solver.name!r} cannot fit an additive model; use 'auto'")
        plan = super()._plan(table, role)
        checked_directions(self.monotone, table.header, plan.columns)
        return plan

    def _prepare(self, fit: Fit) -> Prepared:
        learned = learn_schema(fit.allocator, fit.columns, TUNING.more_levels, to_predict=True)
        return encode(fit, learned, self._role, intercept=True, class_weight=self._class_weight)

    def _solve(self, prepared: Prepared) -> Self:
        header = prepared.curator.header
        directions = checked_directions(self.monotone, header)
        found = AdditiveFit(prepared, self._problem(prepared), directions).solve()
        layout, weights = found.layout, finished(found, directions, header)
        encoding = dataclasses.replace(prepared, layout=layout)
        self._keep(prepared, *in_user_units(encoding, weights, self._role))
        additive = Additive(
            splines=tuple(slots_of(layout)),
            shares=tuple(found.shares[layout.slots].round(6).tolist()),
            noise=found.noise * (prepared.target_spread if self._role == "number" else 1.0),
        )
        model = msgspec.structs.replace(self._model, features=layout.names, additive=additive)
        return self._adopt(model)

    def _shapes(self, terms: Sequence[str] | None = None) -> list[Shape]:
        check_is_fitted(self)
        shapes = shapes_of(self._model)
        if terms is None:
            return shapes
        by_name = {shape.name: shape for shape in shapes}
        if unknown := [name for name in terms if name not in by_name]:
            raise InputError(f"there is no term {unknown[0]!r}; choose from {list(by_name)}")
        return [by_name[name] for name in terms]

    @property
    def term_names_(self) -> Array:
        """The name of each term, such as `age`, `hour(time)` or `age & town`."""
        return np.array([shape.name for shape in self._shapes()], dtype=object)

    @property
    def baseline_(self) -> Any:
        """The margin where every term is zero, or one for each class if there are over two."""
        means = sum(shape.mean for shape in self._shapes())
        baseline = np.array(self._model.intercepts) + means
        return baseline if len(baseline) > 1 else float(baseline[0])

    def predict_terms(self, X: Any) -> Floats:
        """Split each row's margin into its terms. It is exact, and so as sensitive as X.

        Parameters
        ----------
        X
            Anything that `predict` takes.

        Returns
        -------
        ndarray of shape (n_rows, n_terms), or (n_rows, n_terms, n_classes) with over two classes
            In the order of `term_names_`. With `baseline_` they add up to the prediction, or to
            its log for a Poisson or Tweedie loss, or to `decision_function`.
        """
        shapes, coefficients = self._shapes(), np.array(self._model.coefficients)
        parts = np.zeros((len(shapes), *coefficients.shape))
        for part, shape in zip(parts, shapes, strict=True):
            part[:, shape.features] = coefficients[:, shape.features]
        split = copy.copy(self)
        split.coef_ = parts.reshape(len(shapes) * len(coefficients), coefficients.shape[1])
        split.intercept_ = -np.ravel([shape.mean for shape in shapes])
        margins = split._margins(X)
        terms = margins.reshape(len(margins), len(shapes), len(coefficients))
        return terms if len(coefficients) > 1 else terms[:, :, 0]

    def shape(self, term: str) -> dict[str, Array]:
        """One term as a table, from released values alone.

        Parameters
        ----------
        term
            One of `term_names_`.

        Returns
        -------
        dict of ndarray
            Columns for `pandas.DataFrame`: the knots or levels as `point`, and as `second_point`
            for an interaction; `effect`, or `effect_<class>` with over two classes; the noisy
            `share` of rows there; and `noisy`, which is true where noise is likely to dominate.

        Raises
        ------
        InputError
            If there is no such term.
        """
        (shape,) = self._shapes([term])
        grids = np.meshgrid(*shape.points, indexing="ij")
        table = {k: v.ravel() for k, v in zip(("point", "second_point"), grids, strict=False)}
        many = len(shape.effects) > 1
        titles = [f"effect_{label}" for label in self._model.classes or ()] if many else ["effect"]
        table |= dict(zip(titles, shape.effects, strict=True))
        return table | {"share": shape.shares, "noisy": shape.noisy}

    def plot_shapes(self, terms: Sequence[str] | None = None) -> "Figure":
        """Draw terms, from released values alone. Crosses mark where noise is likely to dominate.

        Parameters
        ----------
        terms
            Some of `term_names_`. By default, the 24 that vary most.

        Returns
        -------
        matplotlib.figure.Figure
            One panel for each term. Its `savefig` writes a file.

        Raises
        ------
        InputError
            If there is no such term.
        """
        from hushfit._report.shapes import shape_figure, strongest

        shapes = self._shapes([terms] if isinstance(terms, str) else terms)
        return shape_figure(strongest(shapes) if terms is None else shapes, self._model.classes)


@with_arguments
class AdditiveClassifier(PrivacyArguments, AdditiveModel, LinearClassifier):
    """Differentially private additive logistic regression on a raw table.

    The log odds are a sum of terms: a curve for each number, an effect for each level, hour,
    weekday and month, and a few interactions. The model grows with rows times epsilon, and is
    linear when noise is high. With over two classes it is multinomial.

    Parameters
    ----------
    classes : sequence, optional
        The public labels, in the order of `classes_`. Rows with another label are left out. By
        default the labels are learned, at a charge.
    class_weight : "balanced" or dict, optional
        Weights from the noisy class sizes, or by label, with 1 for labels that are not listed.
    monotone : dict, optional
        By a numeric column's name or position: 1 if the second class may only get likelier as it
        rises, or -1 for the reverse. It needs two classes.

    Attributes
    ----------
    classes_ : ndarray
        The labels, as declared or else sorted.

    Notes
    -----
    The privacy arguments (`epsilon`, `delta` and the rest) and the other fitted attributes are
    those of [`LinearRegression`][hushfit.LinearRegression]. `solver` must be "auto".

    Examples
    --------
    >>> import numpy as np
    >>> import hushfit as hf
    >>> X = np.random.default_rng(0).normal(size=(10_000, 1))
    >>> model = hf.AdditiveClassifier(epsilon=1.0, classes=[False, True]).fit(X, abs(X[:, 0]) > 1)
    >>> model.predict([[-1.8], [0], [1.8]]).tolist()
    [True, False, True]
    """

    classes: Sequence[Label] | None = None
    class_weight: ClassWeight = None
    monotone: Monotone = None

    def _linear(self) -> LogisticRegression:
        return LogisticRegression()

    def predict_proba(self, X: Any) -> Floats:
        """The probability of each of `classes_`, in one column each."""
        return self._probabilities(self._margins(X))

    def _probabilities(self, margins: Floats) -> Floats:
        return self._linear()._probabilities(margins)


@with_arguments
class AdditiveRegressor(PrivacyArguments, AdditiveModel, LinearRegressor):
    """Differentially private additive regression on a raw table.

    The mean, or its log, is a sum of terms: a curve for each number, an effect for each level,
    hour, weekday and month, and a few interactions. The model grows with rows times epsilon, and
    is linear when noise is high.

    Parameters
    ----------
    loss : "squared", "poisson" or "tweedie", default "squared"
        The last two have a log link, and read a negative target as 0.
    power : float, default 1.5
        Of the Tweedie loss, from 1 to 2: the variance grows as the mean to this power.
    monotone : dict, optional
        By a numeric column's name or position: 1 if the prediction may only rise with it, or -1
        if it may only fall.

    Notes
    -----
    The privacy arguments (`epsilon`, `delta` and the rest) and the fitted attributes are those of
    [`LinearRegression`][hushfit.LinearRegression]. `solver` must be "auto".

    Examples
    --------
    >>> import numpy as np
    >>> import hushfit as hf
    >>> X = np.random.default_rng(0).uniform(-3, 3, size=(10_000, 1))
    >>> model = hf.AdditiveRegressor(epsilon=1.0).fit(X, np.cos(X[:, 0]))
    >>> model.score(X, np.cos(X[:, 0])) > 0.9
    True
    """

    loss: str = "squared"
    power: float = 1.5
    monotone: Monotone = None

    def _linear(self) -> LinearRegressor:
        match self.loss:
            case "squared":
                return LinearRegression()
            case "poisson":
                return PoissonRegressor()
            case "tweedie":
                return TweedieRegressor(power=self.power)
        raise InputError(f"loss must be 'squared', 'poisson' or 'tweedie', not {self.loss!r}")

    def _predictions(self, margins: Floats) -> Floats:
        return self._linear()._predictions(margins)

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The exact share of deviance explained. It is not private, and no receipt covers it."""
        if self.loss == "squared":
            return super().score(X, y, sample_weight)
        y, weights = self._observed(X, y, sample_weight)
        power = 1 if self.loss == "poisson" else self.power
        from sklearn.metrics import d2_tweedie_score  # slow to import

        return float(d2_tweedie_score(y, self.predict(X), sample_weight=weights, power=power))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.positive_only = self.loss != "squared"
        return tags
