"""Estimators with `partial_fit`."""

import os
from collections.abc import Sequence
from typing import Any, ClassVar, Literal, Self

import msgspec
import numpy as np
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError

from hushfit._core.spec import Privacy
from hushfit._data.sources import training_table
from hushfit._estimators.arguments import with_arguments
from hushfit._estimators.base import RandomState, SchemaArgument
from hushfit._estimators.classifiers import LogisticRegression, warn_of_unsorted_classes
from hushfit._estimators.regressors import LinearRegression
from hushfit._ledger import Ledger
from hushfit._pipeline.fit import declare
from hushfit._schema.columns import Label, labels
from hushfit._schema.schema import Schema
from hushfit._utils import validation
from hushfit._utils.arrays import Array, Floats
from hushfit._utils.deferred_warnings import keeps_result
from hushfit.exceptions import InputError, StateError
from hushfit.online._state import Settings, StateFile, refuse_unwritable
from hushfit.online._stream import Stream, dense

_MOST_BATCHES = 2**32
_PUBLISHED = (
    "coef_",
    "coef_names_",
    "intercept_",
    "classes_",
    "receipt_",
    "schema_",
    "n_features_in_",
    "feature_names_in_",
)


def _size(name: str, value: object) -> float | None:
    if value is not None and not 1e-30 <= validation.positive(name, value) <= 1e30:
        raise InputError(f"{name} must be between 1e-30 and 1e+30, not {value!r}")
    return None if value is None else validation.positive(name, value)


def _flag(name: str, value: object) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise InputError(f"{name} must be True or False, not {value!r}")
    return bool(value)


@with_arguments
class _Online(BaseEstimator):  # type: ignore[misc]
    horizon: int
    epsilon: float = 1.0
    delta: float = 1e-6
    neighbors: str = "replace"
    schema: SchemaArgument = None
    fit_intercept: bool = True
    radius: float | None = None
    regularization: float | None = None
    clip: float | None = None
    average: bool = True
    state: str | os.PathLike[str] | None = None
    ledger: Ledger | None = None
    random_state: RandomState = None

    _role: ClassVar[Literal["classes", "number"]]
    _published: ClassVar[type[LogisticRegression | LinearRegression]]

    def _settings(self) -> Settings:
        if validation.whole("horizon", self.horizon) > _MOST_BATCHES:
            raise InputError(f"horizon must be at most {_MOST_BATCHES:,} batches")
        return Settings(
            role=self._role,
            horizon=int(self.horizon),
            epsilon=validation.positive("epsilon", self.epsilon),
            delta=validation.fraction("delta", self.delta),
            neighbors=validation.neighbors(self.neighbors),
            fit_intercept=_flag("fit_intercept", self.fit_intercept),
            radius=_size("radius", self.radius),
            regularization=_size("regularization", self.regularization),
            clip=_size("clip", self.clip),
            average=_flag("average", self.average),
        )

    @keeps_result
    def _take(self, X: Any, y: Any, classes: object) -> Self:
        if y is None:
            raise InputError("partial_fit needs y, with one value for each row")
        settings, stream = self._settings(), getattr(self, "_stream", None)
        if stream is None and hasattr(self, "model_"):
            raise StateError(
                "a copy or pickle of a learner holds no secret state, so it only predicts; go on "
                "with the original, or with hushfit.online.resume"
            )
        if stream is None:
            stream = self._begin(X, y, classes, settings)
        elif settings != stream.state.settings:
            raise InputError("a stream's arguments are fixed by its first batch; set them back")
        else:
            stream.feed(X, y, type(self).__name__)
        return self._follow(stream)

    def _begin(self, X: Any, y: Any, classes: object, settings: Settings) -> Stream:
        privacy = Privacy.checked(
            self.epsilon, self.delta, self.neighbors, self.ledger, self.random_state
        )
        schema = self.schema
        if isinstance(schema, str | os.PathLike):
            schema = Schema.load(schema)
        if not (schema is None or isinstance(schema, Schema)):
            raise InputError(f"schema must be a Schema or a TOML file's path, not {schema!r}")
        table = dense(training_table(X, y, neighbors=privacy.neighbors))
        columns = declare(table.header, schema or Schema(), self._role, classes)
        file = None if self.state is None else StateFile(self.state)
        if file is not None:
            refuse_unwritable(table.header.names)
        return Stream.start(table, columns, settings, privacy, file)

    def _follow(self, stream: Stream) -> Self:
        self._stream: Stream = stream
        state = stream.state
        self.model_: Any = self._published().set_params(**state.model.parameters)
        self.model_._adopt(state.model)
        for name in _PUBLISHED:
            if hasattr(self.model_, name):
                setattr(self, name, getattr(self.model_, name))
        return self

    @property
    def batches_(self) -> int:
        """The number of batches so far."""
        # From the stream itself: after an interrupt, a stale count would have a batch given twice.
        if hasattr(self, "_stream"):
            return self._stream.state.batches
        if "batches_" not in vars(self):
            raise AttributeError("batches_ is set by the first batch")
        return int(vars(self)["batches_"])

    def _fitted(self) -> Any:
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"this {type(self).__name__} has had no batch; call partial_fit")
        return self.model_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def predict(self, X: Any) -> Array:
        """The latest model's predictions. They are exact, and so as sensitive as X."""
        return self._fitted().predict(X)  # type: ignore[no-any-return]

    def _score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The exact score of `model_`. It is not private, and no receipt covers it."""
        return float(self._fitted().score(X, y, sample_weight))

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write `model_`, which may be published. It holds nothing to resume from."""
        model = self._fitted()
        if self.state is not None and StateFile(self.state).path == StateFile(path).path:
            raise InputError("that file holds the secret state; save the model under another name")
        model.save(path)

    def __getstate__(self) -> dict[str, Any]:
        kept = dict(super().__getstate__())
        if kept.pop("_stream", None) is not None:
            kept.update(random_state=None, state=None, batches_=self.batches_)
        return kept


@with_arguments
class OnlineLogisticRegression(ClassifierMixin, _Online):  # type: ignore[misc]
    """Logistic regression on a stream of batches, by DP-FTRL (Kairouz et al. 2021).

    The first batch charges the whole budget, which covers the models after every batch together.
    Each row must be given once only. Batches are dense frames or arrays, and the unit of privacy is
    the row.

    Parameters
    ----------
    horizon : int
        The most batches; one more raises `BudgetExceeded`. Noise grows only with its logarithm, so
        be generous.
    epsilon, delta, ledger, fit_intercept, random_state
        As for the other estimators. With delta=0 the noise is Laplace. A resumed stream is never
        seeded.
    neighbors : str, default "replace"
        Under "replace" the size of each batch is public. Under "add_remove" it is secret, 2% of the
        tree's budget goes to a noisy count, and no other row may decide a row's batch.
    schema, classes
        What is not declared is learned for up to half of the budget: the classes from the first
        batch, and the rest again as the rows grow, so early models may have fewer coefficients.
        With wide bounds, declare a rough mean and spread too.
    radius : float, optional
        The largest L2 norm of the standardised weights, the intercept included.
    regularization : float, optional
        The ridge on the summed loss, whose inverse is the step size. By default it adapts, and a
        new value applies to new sums only.
    clip : float, optional
        The largest norm of one row's standardised gradient: L2, or L1 with delta=0. By default it
        comes from the schema.
    average : bool, default True
        Publish an average that leans on about the last quarter of the batches. False follows a
        drift faster, with more noise.
    state : path, optional
        A new or empty file for the secret state, from which `resume` can go on. While the schema
        is being learned it holds raw rows, unencrypted. Without it the stream ends with the
        object: a pickle or copy predicts, but refuses `partial_fit`.

    Attributes
    ----------
    model_ : LogisticRegression
        The latest model. The learner also has its `coef_`, `intercept_` and `receipt_`.
    batches_ : int
        The number of batches so far.

    Notes
    -----
    Each batch gives a sum of clipped gradients at the present weights. Each run of 1, 2, 4, ...
    batches is a node of a tree, and gets noise once, when it is complete. A row lies in at most
    ceil(log2(horizon + 1)) nodes, so the stream costs that many releases. The weights are minus the
    noisy running sum over the ridge. The receipt has one paid line for each tree, and a free one
    that counts the later batches.
    """

    classes: Sequence[Label] | None = None

    _role = "classes"
    _published = LogisticRegression

    def partial_fit(self, X: Any, y: Any, classes: Sequence[Label] | None = None) -> Self:
        """Learn from one batch of new rows. `classes` must be public, and never taken from y."""
        declared = self.classes if classes is None else classes
        known = getattr(self, "classes_", None)
        if not (classes is None or known is None or set(labels("classes", classes)) == set(known)):
            raise InputError("the classes are fixed by the first batch; leave them out")
        if known is None and declared is not None:
            warn_of_unsorted_classes(labels("classes", declared))
        return self._take(X, y, declared)

    def decision_function(self, X: Any) -> Floats:
        """The latest model's margin for each row."""
        return self._fitted().decision_function(X)  # type: ignore[no-any-return]

    def predict_proba(self, X: Any) -> Floats:
        """One column for each of `classes_`."""
        return self._fitted().predict_proba(X)  # type: ignore[no-any-return]

    score = _Online._score


@with_arguments
class OnlineLinearRegression(RegressorMixin, _Online):  # type: ignore[misc]
    """Least squares on a stream of batches, by DP-FTRL.

    It has the parameters and attributes of `OnlineLogisticRegression`, apart from `classes`.

    Examples
    --------
    >>> import numpy as np
    >>> from hushfit.online import OnlineLinearRegression
    >>> X = np.random.default_rng(0).normal(size=(3000, 2))
    >>> OnlineLinearRegression(horizon=100).partial_fit(X, X[:, 0]).batches_
    1
    """

    _role = "number"
    _published = LinearRegression

    def partial_fit(self, X: Any, y: Any) -> Self:
        """Learn from one batch of new rows."""
        return self._take(X, y, None)

    score = _Online._score


def resume(state: str | os.PathLike[str]) -> OnlineLogisticRegression | OnlineLinearRegression:
    """The learner that kept its state in this file, after its last batch. Nothing is charged.

    Parameters
    ----------
    state
        The file. Never resume from a copy or a backup, which would release the same rows twice.

    Notes
    -----
    The file is SQLite, has a format version, and is readable by its owner alone. A batch is one
    locked transaction, which reaches the disk before its model is shown. If two learners hold one
    file, the first to take a batch goes on and the other gets `StateError`, so no sum is shown with
    two draws of noise.

    The file is locked from before the charge until the first batch is written, so a second learner
    on the same path is refused at no cost. A kill in that time leaves an empty file, which a new
    stream may use, and the charge stands. If the first batch cannot be written, the learner warns
    and writes it with the next. A later batch that cannot be written raises `StateError`, shows
    nothing, and can be given again.
    """
    file = StateFile(state)
    found, checksum = file.read()
    arguments = msgspec.structs.asdict(found.settings)
    is_classifier = arguments.pop("role") == "classes"
    kind = OnlineLogisticRegression if is_classifier else OnlineLinearRegression
    return kind(state=state, **arguments)._follow(Stream(found, file, None, checksum))
