"""Follow the regularised leader (Kairouz et al. 2021), from released sums alone."""

import math
from typing import Literal

import numpy as np
from msgspec.structs import replace

from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import ClippedGradient, Point, Preconditioner
from hushfit._model.model import Model
from hushfit._optim.problem import Design
from hushfit._pipeline.fit import target_of
from hushfit._schema.layout import Scale
from hushfit._utils.arrays import Floats
from hushfit.losses import Logistic, Loss, Multinomial, Squared
from hushfit.online._state import Position, Settings

_RESIDUAL_CAP = 1.5  # in spreads of the target
_MEMORY = 4  # the average leans on about the last 1 / _MEMORY of the batches
_LIKELY_SHARE = 0.3  # of the reach, for the size of the slopes
_FAR = 3.0  # between two scales of a column, in spreads


class Leader:
    """The weights are minus the noisy sum of all gradients over a ridge, kept within a ball."""

    def __init__(self, settings: Settings, model: Model, *, is_last: bool = True) -> None:
        self._settings, self.layout = settings, model.layout()
        self.target = target_of(
            len(model.columns), model.schema.target, settings.role, settings.fit_intercept
        )
        classes = len(model.classes or ())
        self._loss: Loss = Multinomial(classes) if classes > 2 else Logistic()
        self._slope, self._curvature, self._reach = (
            math.sqrt(min(self._loss.outputs, 2)),
            1 / 8,
            3.0,
        )
        if not classes:
            self._loss, self._slope, self._curvature, self._reach = Squared(), _RESIDUAL_CAP, 1, 1
        design = Design.of(self.layout, None)
        order: Literal[1, 2] = 2 if settings.delta else 1
        self._norm, self._metric = design.typical_norm, Preconditioner.identity(design.steps, order)
        self.shape = self._loss.outputs, design.dimension
        self._is_shrunk = np.tile(design.penalised, self._loss.outputs) * (not is_last)

    def start(self) -> Position:
        zeros = [0.0] * math.prod(self.shape)
        return Position(weights=zeros, unprojected=zeros, published=zeros, total=zeros)

    def carried(self, position: Position, earlier: "Leader") -> Position:
        """A new tree's start, which predicts as the last model did. A new feature has no weight."""
        old, weights = np.reshape(position.published, earlier.shape), np.zeros(self.shape)
        features = {feature.name: feature for feature in earlier.layout.features}
        shifts = np.zeros(len(old))
        for feature in self.layout.features:
            if (before := features.get(feature.name)) is not None:
                factor, shift = _conversion(feature.scale, before.scale)
                weights[:, feature.slot] = factor * old[:, before.slot]
                shifts += shift * old[:, before.slot]
        factor, shift = _conversion(earlier._target_scale, self._target_scale)
        weights *= factor
        if self.layout.intercept is not None and earlier.layout.intercept is not None:
            intercepts = old[:, earlier.layout.intercept] + shifts
            weights[:, self.layout.intercept] = factor * intercepts + shift
        start = dict.fromkeys(("weights", "unprojected", "published"), weights.ravel().tolist())
        return replace(self.start(), **start, rows=position.rows)

    @property
    def _target_scale(self) -> Scale | None:
        return self.target.scale if self.target else None

    def gradient(self, position: Position) -> ClippedGradient:
        point = Point(self._loss, np.reshape(position.weights, self.shape))
        slope, length = self._slope, self._norm
        if self._metric.order == 1:
            slope, length = slope * math.sqrt(min(self._loss.outputs, 2)), length**2
        if (clip := self._settings.clip) is not None:
            cap = slope if self._loss.slope_bound < math.inf else 16 * clip / length
            return ClippedGradient(point, self._metric, clip, cap)
        return ClippedGradient(point, self._metric, slope * length, slope, length)

    def step(self, position: Position, total: Noisy, rows: float, batches: int) -> Position:
        """`batches` are those of the present tree, so that an earlier schema's model fades fast."""
        settings, deviation = self._settings, max(position.deviation, total.deviation)
        ridge = settings.regularization or self._ridge(deviation, rows, rows - position.rows)
        # With a fixed ridge this is -total / ridge. A ridge that changes applies to new sums only.
        weights = unprojected = position.unprojected - (total.value - position.total) / ridge
        if (radius := settings.radius) is not None:
            weights = weights * (radius / max(float(np.linalg.norm(weights)), radius))
        share = _MEMORY / (batches + _MEMORY - 1) if settings.average else 1.0
        return Position(
            weights=weights.tolist(),
            unprojected=unprojected.tolist(),
            published=(share * weights + (1 - share) * np.array(position.published)).tolist(),
            total=total.value.tolist(),
            deviation=deviation,
            rows=rows,
        )

    def _ridge(self, deviation: float, rows: float, batch: float) -> Floats:
        """The largest of what stable steps, the rows' own scatter and the noise call for.

        A ridge r leaves an excess of about r W^2 / 2n, and the noise one of h d (s / r)^2 / 2.
        A tree that is not the last leaves its noise in the weights for good. So there the slopes
        get the ridge of their posterior mean, where that is larger.
        """
        reach = min(self._reach * math.sqrt(self.shape[0]), self._settings.radius or math.inf)
        stable = batch * self._curvature * self._norm**2 / 2
        scatter = 0.25 * self._slope * self._norm * math.sqrt(rows) / reach
        noise = self._curvature * self.shape[0] * (self._norm * deviation) ** 2
        ridge = max(stable, scatter, math.cbrt(noise * rows / reach**2), 3 * deviation / reach)
        prior = (_LIKELY_SHARE * reach / self._norm) ** 2
        posterior = deviation**2 / (max(rows, 1.0) * self._curvature * prior)
        return np.maximum(ridge, posterior * self._is_shrunk)


def _conversion(source: Scale | None, goal: Scale | None) -> tuple[float, float]:
    """The factor and shift from a value standardised by `source` to one standardised by `goal`.

    Scales that are far apart are taken as equal, since one was far off and would blow up a weight.
    """
    if source is None or goal is None:
        return 1.0, 0.0
    factor, shift = source.spread / goal.spread, (source.mean - goal.mean) / goal.spread
    return (factor, shift) if 1 / _FAR < factor < _FAR and abs(shift) < _FAR else (1.0, 0.0)
