"""Four attacks on ordinary fits. A model needs scikit-learn's interface, and may be private."""

from typing import Any, NamedTuple

import numpy as np
import scipy.sparse
from numpy.typing import ArrayLike
from scipy.stats import rankdata
from sklearn.pipeline import Pipeline

from hushfit._estimators.base import LinearModel
from hushfit._utils import validation
from hushfit._utils.arrays import Floats, Integers
from hushfit.exceptions import InputError


class Record(NamedTuple):
    """A row that `reconstruct_record` recovered.

    Attributes
    ----------
    features : ndarray
        Its features, one for each coefficient. A level's indicator is near 1 or 0.
    target : float
        Its target. For a classifier this is 1 for the second class, and otherwise 0.
    """

    features: Floats
    target: float


def membership_by_loss(model: Any, members: tuple[Any, Any], others: tuple[Any, Any]) -> float:
    """The probability that a training row has a lower loss than another row; 0.5 is guessing.

    This is the attack of Yeom, Giacomelli, Fredrikson and Jha (2018).

    Parameters
    ----------
    model
        A fitted estimator.
    members, others
        (X, y) pairs from one population. The model was fitted to the first.
    """
    inside = _losses(model, *_rows(model, "members", members))
    outside = _losses(model, *_rows(model, "others", others))
    if not (inside.size and outside.size):
        raise InputError("members and others must each hold at least one row")
    ranks = rankdata(np.concatenate([inside, outside]))[inside.size :]
    return float((ranks.mean() - (outside.size + 1) / 2) / inside.size)


def _rows(model: Any, name: str, pair: Any) -> tuple[Any, Any]:
    """A label that the model lacks would make an attack fail, and the model look safe."""
    if not (isinstance(pair, tuple | list) and len(pair) == 2):
        raise InputError(f"{name} must be a pair (X, y)")
    X, y = pair
    if (X.shape[0] if hasattr(X, "shape") else len(X)) != np.size(y):
        raise InputError(f"{name} must have one value of y for each row of X")
    if hasattr(model, "classes_") and np.size(y):
        classes = np.asarray(model.classes_).tolist()
        if set(classes).isdisjoint(np.ravel(y).tolist()):
            raise InputError(f"the y of {name} holds none of the model's classes, {classes}")
    return X, y


def _losses(model: Any, X: Any, y: Any) -> Floats:
    if not hasattr(model, "classes_"):
        errors = np.ravel(model.predict(X)) - _numbers(y, "y").ravel()
        return np.nan_to_num(np.abs(errors), nan=np.inf)
    # Margins order rows as the loss does, and do not round to a tie where a chance is near one.
    scorer = model.decision_function if hasattr(model, "decision_function") else model.predict_proba
    scores = np.asarray(scorer(X), np.float64)
    scores = np.column_stack([np.zeros_like(scores), scores]) if scores.ndim == 1 else scores
    own = np.asarray(y, object).reshape(-1, 1) == np.asarray(model.classes_, object)
    rivals = np.logaddexp.reduce(np.where(own, -np.inf, scores), axis=1)
    return np.asarray(rivals - np.where(own, scores, -np.inf).max(axis=1))


def records_equal_to(
    released: ArrayLike, candidates: ArrayLike, *, tolerance: float = 1e-9
) -> Integers:
    """The positions of the candidates that a released value, such as a median, simply repeats."""
    value, rows = _numbers(released, "released").ravel(), _numbers(candidates, "candidates")
    rows = rows.reshape(-1, 1) if rows.ndim == 1 else rows
    if rows.ndim != 2 or rows.shape[1] != value.size:
        raise InputError(
            f"each candidate must have {value.size} numbers, as the released value has"
        )
    close = np.isclose(rows, value, rtol=validation.non_negative("tolerance", tolerance), atol=0)
    return np.flatnonzero(close.all(axis=1))


def support_vectors_among(model: Any, candidates: Any, *, tolerance: float = 1e-5) -> Integers:
    """The positions of the candidates that lie on the margin of a two-class, hinge-loss SVM.

    The optimum rests on training rows whose margin is exactly one. Another row is there by fluke.
    """
    margins = np.asarray(model.decision_function(candidates), np.float64)
    if margins.ndim != 1:
        raise InputError("the model must have two classes")
    return np.flatnonzero(
        np.abs(np.abs(margins) - 1) <= validation.non_negative("tolerance", tolerance)
    )


def reconstruct_record(model: Any, known: tuple[Any, Any], *, alpha: float = 0.0) -> Record:
    """The one training row that `known`, the (X, y) of all the others, lacks.

    For least squares or two-class logistic regression, with an unpenalised intercept. `alpha` is
    the L2 penalty: that of `Ridge`, or 1 / C. At the optimum the rows' gradients add up to zero,
    so the missing one is what is left over (Balle, Cherubin, Hayes 2022).

    X may be a raw table if the model is hushfit's, or a `Pipeline` that encodes it. The features
    are then those of `coef_names_`, or of the pipeline's last step.
    """
    X, y = _rows(model, "known", known)
    if isinstance(model, Pipeline):
        model, X = model[-1], model[:-1].transform(X) if len(model) > 1 else X
    rows, weights = _design(model, X), np.ravel(model.coef_)
    if rows.ndim != 2 or rows.shape[1] != weights.size:
        raise InputError("the model must have one margin, and one coefficient for each column of X")
    is_logistic = hasattr(model, "predict_proba")
    if is_logistic:
        slopes = model.predict_proba(X)[:, 1] - (np.ravel(y) == model.classes_[1])
    else:
        slopes = np.ravel(model.predict(X)) - _numbers(y, "y").ravel()
    slope = -slopes.sum()
    with np.errstate(divide="ignore", invalid="ignore"):
        features = -(slopes @ rows + validation.non_negative("alpha", alpha) * weights) / slope
        margin = features @ weights + np.ravel(model.intercept_)[0]
    return Record(features, float(slope < 0 if is_logistic else margin - slope))


def _design(model: Any, X: Any) -> Any:
    """The values that the coefficients multiply."""
    if isinstance(model, LinearModel):
        return model._design(X)
    return X if scipy.sparse.issparse(X) else _numbers(X, "X")


def _numbers(cells: Any, name: str) -> Floats:
    try:
        return np.asarray(cells, np.float64)
    except (TypeError, ValueError):
        raise InputError(
            f"{name} must hold numbers only; a raw table suits a hushfit model or a Pipeline"
        ) from None
