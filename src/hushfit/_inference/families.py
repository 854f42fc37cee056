"""How each family turns predictors into a likelihood, and its solution into named parameters."""

import dataclasses
import math
from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar, NamedTuple

import numpy as np
from msgspec.structs import replace
from scipy.linalg import block_diag
from scipy.special import expit, logit, logsumexp, softmax

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._budgeting.histograms import SURE, significant
from hushfit._core.queries.row_losses import CumulativeLogit, RowLoss, Softmax
from hushfit._core.queries.scores import OffsetCounts
from hushfit._inference.likelihood import Likelihood, Predictors, is_scale_free
from hushfit._model.regression import Estimates
from hushfit._schema.columns import Column, Label, NumericColumn
from hushfit._schema.layout import Scale, Target, scale_of
from hushfit._utils.arrays import Flags, Floats
from hushfit.losses import Gamma, Logistic, Loss, Poisson, Squared
from hushfit.losses._facts import TargetRole

_LARGEST_MARGIN = 700.0  # its exponential is finite
_OFFSET_EDGES = np.arange(-48.25, 48.5, 0.5)


class Response(NamedTuple):
    """What is known of the target: how it is encoded, its column, and its classes' shares."""

    target: Target
    column: Column | None
    shares: Floats | None = None
    has_offsets: bool = False

    @property
    def scale(self) -> Scale:
        assert self.target.scale is not None
        return self.target.scale

    @property
    def class_shares(self) -> Floats:
        assert self.shares is not None
        shares = np.maximum(self.shares, 1e-4)
        return np.asarray(shares / shares.sum())


class Parameters(NamedTuple):
    """What is reported is `contrasts @ parameters + shifts`."""

    names: list[str]
    contrasts: Floats
    shifts: Floats


class Family(ABC):
    """A model of the target, given the features."""

    role: ClassVar[TargetRole]
    needs_intercept: ClassVar[bool] = False  # as the first of the features
    takes_offsets: ClassVar[bool] = True

    def size(self, features: int, classes: int) -> int:
        """The number of coefficients."""
        return features

    def placed(self, budget: BudgetAllocator) -> "Family":
        """With whatever it must learn from the encoded cases before it has parameters."""
        return self

    def unbounded(self, found: Flags, design: Predictors) -> Flags:
        """The parameters with no finite interval, given those that the estimator `found`."""
        return found

    def kept(self, estimates: Estimates) -> Estimates:
        """What is stored of a fit."""
        return estimates

    @abstractmethod
    def likelihood(
        self, design: Predictors, response: Response, budget: BudgetAllocator
    ) -> Likelihood:
        """It may release a little of the encoded cases, to find a start."""

    @abstractmethod
    def parameters(
        self, names: Sequence[str], contrasts: Floats, response: Response, design: Predictors
    ) -> Parameters:
        """`contrasts` takes the design's parameters to the coefficients of the named features."""

    @abstractmethod
    def predict(
        self, params: Floats, features: Floats, offsets: Floats | float, classes: int = 0
    ) -> Floats:
        """Each row's mean, or its probability of each class."""


def bounded_exp(margins: Floats) -> Floats:
    return np.exp(np.minimum(margins, _LARGEST_MARGIN))


def _blocks(pattern: Floats, block: Floats) -> Floats:
    return np.asarray(np.kron(pattern, block), np.float64)


def _constant(design: Predictors) -> Floats:
    return np.zeros(len(design.basis)) if design.constant is None else design.constant


def _shifted(names: Sequence[str], contrasts: Floats, design: Predictors, by: float) -> Parameters:
    return Parameters(list(names), contrasts, by * contrasts @ _constant(design))


def one_margin(
    design: Predictors, loss: Loss | RowLoss, start: float, curvature: float, event: float
) -> Likelihood:
    """It starts where every margin is `start`, and the loss has about this `curvature`."""
    return Likelihood(
        loss=loss,
        basis=design.basis,
        start=start * _constant(design),
        hessian=curvature * design.moments,
        indicators=design.indicators,
        gaps=design.gaps,
        levels=design.levels,
        constant=design.constant,
        event=event,
    )


def extended(
    base: Likelihood,
    basis: Floats,
    start: Floats,
    ties: Floats,
    hessian: Floats,
    *,
    are_levels: bool,
) -> Likelihood:
    """With further parameters, whose coefficients follow those of the features. `ties` is the
    block of the Hessian between the two kinds, and `hessian` that of the further ones.
    """
    count = len(start)
    return dataclasses.replace(
        base,
        basis=block_diag(base.basis, basis),
        start=np.append(base.start, start),
        hessian=np.block([[base.hessian, ties], [ties.T, hessian]]),
        indicators=np.append(base.indicators, np.full(count, are_levels)),
        gaps=np.append(base.gaps, np.full(count, float(are_levels))),
        levels=block_diag(base.levels, np.eye(count * are_levels, count)),
        constant=None if base.constant is None else np.pad(base.constant, (0, count)),
    )


def _typical_offset(response: Response, budget: BudgetAllocator) -> float:
    """The logarithm of the mean exposure, roughly. Steps are short, so a start must be near."""
    if not response.has_offsets:
        return 0.0
    share = budget.share_for(0.005, 0.01)
    counts = significant(*budget.release(OffsetCounts(_OFFSET_EDGES), share, "offsets"), SURE)
    middles = np.append(_OFFSET_EDGES - 0.25, _OFFSET_EDGES[-1] + 0.25)
    return float(logsumexp(middles, b=counts / counts.sum())) if counts.any() else 0.0


class _Gaussian(Family):
    role = "number"

    def likelihood(
        self, design: Predictors, response: Response, budget: BudgetAllocator
    ) -> Likelihood:
        return one_margin(design, Squared(), 0.0, 1.0, 0.0)

    def parameters(
        self, names: Sequence[str], contrasts: Floats, response: Response, design: Predictors
    ) -> Parameters:
        _, _, mean, spread = response.scale
        return _shifted(names, spread * contrasts, design, mean / spread)

    def predict(
        self, params: Floats, features: Floats, offsets: Floats | float, classes: int = 0
    ) -> Floats:
        return features @ params + offsets


class _Binomial(Family):
    role = "classes"

    def likelihood(
        self, design: Predictors, response: Response, budget: BudgetAllocator
    ) -> Likelihood:
        shares = response.class_shares
        start = logit(shares[1]) - _typical_offset(response, budget)
        return one_margin(design, Logistic(), start, shares.prod(), 1.0)

    def parameters(
        self, names: Sequence[str], contrasts: Floats, response: Response, design: Predictors
    ) -> Parameters:
        return _shifted(names, contrasts, design, 0.0)

    def predict(
        self, params: Floats, features: Floats, offsets: Floats | float, classes: int = 0
    ) -> Floats:
        return np.asarray(expit(features @ params + offsets))


def log_link_event(loss: Loss | RowLoss, column: NumericColumn, unit: float) -> float:
    """The `event` of a likelihood whose target is encoded in multiples of `unit`."""
    _, _, mean, spread = scale_of(column)
    dispersion = max(spread * spread / max(mean, 1e-300), 1e-30)
    if is_scale_free(loss):  # the squared coefficient of variation
        return min(1.0, dispersion / max(mean, 1e-300))
    # A target with less variance than a count is a rate, whose events are smaller than one.
    return min(1.0, dispersion) / unit


@dataclasses.dataclass(frozen=True)
class _LogLink(Family):
    loss: Loss

    role = "count"

    def likelihood(
        self, design: Predictors, response: Response, budget: BudgetAllocator
    ) -> Likelihood:
        assert isinstance(response.column, NumericColumn)
        event = log_link_event(self.loss, response.column, response.scale.spread)
        return one_margin(design, self.loss, -_typical_offset(response, budget), 1.0, event)

    def parameters(
        self, names: Sequence[str], contrasts: Floats, response: Response, design: Predictors
    ) -> Parameters:
        return _shifted(names, contrasts, design, math.log(response.scale.spread))

    def predict(
        self, params: Floats, features: Floats, offsets: Floats | float, classes: int = 0
    ) -> Floats:
        return bounded_exp(features @ params + offsets)


class _Multinomial(Family):
    """Reported against the first class, but fitted against the commonest, so that a rare class
    spoils its own parameters alone.
    """

    role = "classes"
    takes_offsets = False

    def size(self, features: int, classes: int) -> int:
        return features * (classes - 1)

    def unbounded(self, found: Flags, design: Predictors) -> Flags:
        """A class that may have no rows at all has no slopes either."""
        by_class, is_constant = found.reshape(-1, len(design.basis)), _constant(design) != 0
        is_absent = by_class[:, is_constant].all(axis=1, keepdims=True) & is_constant.any()
        return np.asarray((by_class | is_absent).ravel())

    @staticmethod
    def _others(response: Response) -> Floats:
        """A row for each class but the commonest, which picks that class."""
        shares = response.class_shares
        return np.delete(np.eye(len(shares)), shares.argmax(), axis=0)

    def likelihood(
        self, design: Predictors, response: Response, budget: BudgetAllocator
    ) -> Likelihood:
        others = self._others(response)
        shares, each = others @ response.class_shares, np.eye(len(others))
        return Likelihood(
            loss=Softmax(len(others) + 1),
            basis=_blocks(others, design.basis),
            start=_blocks(np.log(shares / response.class_shares.max()), _constant(design)),
            hessian=_blocks(np.diag(shares) - np.outer(shares, shares), design.moments),
            indicators=np.tile(design.indicators, len(others)),
            gaps=np.tile(design.gaps, len(others)),
            levels=_blocks(each, design.levels),
            constant=None if design.constant is None else np.tile(design.constant, len(others)),
            event=1.0,
        )

    def parameters(
        self, names: Sequence[str], contrasts: Floats, response: Response, design: Predictors
    ) -> Parameters:
        blocks = self._others(response).T
        flat = [f"{label}:{name}" for label in _classes(response)[1:] for name in names]
        return Parameters(flat, _blocks(blocks[1:] - blocks[0], contrasts), np.zeros(len(flat)))

    def predict(
        self, params: Floats, features: Floats, offsets: Floats | float, classes: int = 0
    ) -> Floats:
        margins = features @ params.reshape(classes - 1, -1).T
        return np.asarray(softmax(np.pad(margins, ((0, 0), (1, 0))), axis=1))


class _Ordinal(Family):
    """The design's intercept stands for the first threshold, with its sign changed. As in
    statsmodels, each later threshold is reported as the logarithm of its gap to the one before.
    """

    role = "classes"
    needs_intercept = True

    def size(self, features: int, classes: int) -> int:
        return features + classes - 2

    def kept(self, estimates: Estimates) -> Estimates:
        note = "Each threshold after the first is given as the log of its gap to the one before."
        return replace(estimates, notes=(*estimates.notes, note))

    def likelihood(
        self, design: Predictors, response: Response, budget: BudgetAllocator
    ) -> Likelihood:
        shares = response.class_shares
        thresholds = logit(np.cumsum(shares)[:-1])
        start = -thresholds[0] - _typical_offset(response, budget)
        curvature = (1 - np.sum(shares**3)) / 3  # Whitehead (1993)
        base = one_margin(design, CumulativeLogit(len(shares)), start, curvature, 1.0)
        gaps, below = np.diff(thresholds), expit(thresholds)
        curvatures = below * (1 - below) * (shares[:-1] + shares[1:])  # of each threshold
        moves = -np.tri(len(thresholds), len(gaps), -1) * gaps
        ties = np.outer(design.means, curvatures @ moves)
        hessian = moves.T * curvatures @ moves + np.diag(shares[1:-1])
        return extended(base, np.eye(len(gaps)), np.log(gaps), ties, hessian, are_levels=True)

    def parameters(
        self, names: Sequence[str], contrasts: Floats, response: Response, design: Predictors
    ) -> Parameters:
        classes = _classes(response)
        between = [f"{classes[k]}/{classes[k + 1]}" for k in range(len(classes) - 1)]
        full = block_diag(np.vstack([contrasts[1:], -contrasts[0]]), np.eye(len(classes) - 2))
        return Parameters([*names[1:], *between], full, np.zeros(len(full)))

    def predict(
        self, params: Floats, features: Floats, offsets: Floats | float, classes: int = 0
    ) -> Floats:
        slopes, (first, *log_gaps) = np.split(params, [features.shape[1] - 1])
        thresholds = np.cumsum([first, *bounded_exp(np.array(log_gaps))])
        below = expit(thresholds - (features[:, 1:] @ slopes + offsets)[:, np.newaxis])
        return np.asarray(np.diff(below, prepend=0.0, append=1.0, axis=1))


def _classes(response: Response) -> tuple[Label, ...]:
    assert response.target.classes is not None
    return response.target.classes


FAMILIES: dict[str, Family] = {
    "gaussian": _Gaussian(),
    "binomial": _Binomial(),
    "poisson": _LogLink(Poisson()),
    "gamma": _LogLink(Gamma()),
    "multinomial": _Multinomial(),
    "ordinal": _Ordinal(),
}
