"""One problem, tabulated on the columns that it uses. All of it is public."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from hushfit._optim import proximal
from hushfit._optim.problem import Objective
from hushfit._schema.domain import Axis, looked_up
from hushfit._utils.arrays import Array, Floats
from hushfit.constraints import Unconstrained
from hushfit.exceptions import InputError
from hushfit.losses import Loss
from hushfit.losses._facts import Derivative, TargetKind
from hushfit.workspace._domain import (
    MOST_WEIGHTS,
    Block,
    Plain,
    Variable,
    features_of,
    numbers_of,
    place_of,
)
from hushfit.workspace._moments import Moved

_TOLERANCE = 1e-7
# On a finite domain the best weights sit on a kink, where no one slope describes the loss.
_KINK_WIDTH = 0.01
# Where noise is this share of the variance that only one feature has, its weight is out by about as
# much, as under classical measurement error.
_MOST_NOISE = 0.25


def _targets(axes: Sequence[Axis], loss: Loss, target: Variable) -> Block:
    classes = max(2, loss.outputs) if loss._facts.target.is_label else 0
    if classes and not callable(target):
        axis = axes[place := place_of(axes, target)]
        if len(axis.levels) != classes:
            raise InputError(
                f"the {loss.name} loss has {classes} classes and {axis.name!r} has "
                f"{len(axis.levels)} levels; use Multinomial({len(axis.levels)}), or a formula"
            )
        if not set(axis.levels) <= set(range(classes)):
            return Block((place,), np.arange(classes, dtype=np.float64)[:, None])
    values = (block := numbers_of(axes, "the target", target)).table
    if classes and not np.isin(values, range(classes)).all():
        raise InputError(f"the {loss.name} loss needs a target of 0 to {classes - 1}, whole")
    if loss._facts.target is TargetKind.NON_NEGATIVE and values.min() < 0:
        raise InputError(f"the {loss.name} loss needs a target of zero or more")
    return block


class Posed:
    """`blocks` are the features and then any intercept. `kept` lists the axes in use.

    `movable` lists the learned numbers that only enter as they are, and so need not be at a level.
    """

    def __init__(
        self,
        axes: Sequence[Axis],
        objective: Objective,
        features: object,
        target: Variable,
        *,
        intercept: bool,
    ) -> None:
        self.objective, self.intercept, loss = objective, intercept, objective.loss
        self.names, self.blocks, self.constant_features = features_of(
            axes, features, intercept=intercept
        )
        self.blocks += [Block((), np.ones(1))] * intercept
        self.target = _targets(axes, loss, target)
        self.size = (len(self.names) + intercept) * loss.outputs
        if not 0 < self.size <= MOST_WEIGHTS:
            raise InputError(
                f"this problem has {self.size} weights; keep to between 1 and {MOST_WEIGHTS}"
            )
        if self.names:
            objective.constraint._checked(len(self.names) * loss.outputs)
        self.kept = tuple(sorted({k for block in [*self.blocks, self.target] for k in block.axes}))
        self.shape = tuple(len(axes[k].levels) for k in self.kept)
        fixed = [block for block in [*self.blocks, self.target] if not isinstance(block, Plain)]
        fixed += [self.target] * loss._facts.target.is_label
        self.movable = [
            k for k in self.kept if axes[k].scale and not any(k in block.axes for block in fixed)
        ]
        spread = 1.0 if loss._facts.target.is_label else float(np.ptp(self.target.table)) or 1.0
        self._kink_width = _KINK_WIDTH * spread

    def slopes(self, margins: Floats, y: Floats) -> Floats:
        """One row for each point. A kink is averaged over a short interval."""
        loss, width = self.objective.loss, self._kink_width
        if loss.outputs > 1:
            return loss.slope(margins, y)
        if loss._facts.derivative is Derivative.STEP and not loss.is_smooth:
            rise = loss.value(margins[:, 0] + width, y) - loss.value(margins[:, 0] - width, y)
            return rise[:, None] / (2 * width)
        return loss.slope(margins[:, 0], y)[:, None]

    def all_slopes(self, weights: Floats) -> Floats:
        """At every point, with an array axis for each of `kept` and one for the margins."""

        def spread_out(axes: tuple[int, ...], table: Floats) -> Floats:
            return np.expand_dims(table, [n for n, k in enumerate(self.kept) if k not in axes])

        ends = np.cumsum([block.table.shape[-1] for block in self.blocks])
        margins = np.zeros(len(weights))
        for block, own in zip(self.blocks, np.split(weights.T, ends[:-1]), strict=True):
            margins = margins + spread_out(block.axes, block.table @ own)
        margins = np.broadcast_to(margins, (*self.shape, len(weights)))
        y = np.broadcast_to(spread_out(*self.target), (*self.shape, 1))
        return self.slopes(margins.reshape(-1, len(weights)), y.ravel()).reshape(margins.shape)


class Tabulated:
    """A problem at some points, given by their `codes`. `X` and `y` have a row for each.

    Numbers that were `moved` take the place of their levels.

    The features are whitened as if the points had the shares `typical`, which frees the solver and
    the checks of their units.
    """

    def __init__(
        self, posed: Posed, codes: Mapping[int, Array], typical: Floats, moved: Moved | None = None
    ) -> None:
        def tabulated(block: Block) -> Floats:
            if moved and block.axes and block.axes[0] in moved.values:
                return moved.values[block.axes[0]][:, None]
            return looked_up(*block, codes, count)

        self._posed, self._objective, self._loss = posed, posed.objective, posed.objective.loss
        self.intercept, count = posed.intercept, len(typical)
        self.X = np.hstack([tabulated(block) for block in posed.blocks])
        self.y = tabulated(posed.target).flatten()
        if moved and self._loss._facts.target is TargetKind.NON_NEGATIVE:
            self.y = np.maximum(self.y, 0.0)
        self._penalised = np.arange(self.X.shape[1]) < len(posed.names)
        sizes = np.abs(self.X).max(axis=0)
        sizes[sizes == 0] = 1.0
        scaled = self.X / sizes * np.sqrt(typical)[:, None]
        heights, directions = np.linalg.eigh(scaled.T @ scaled)
        used = heights >= 1e-13 * heights[-1]
        roots = np.sqrt(np.maximum(heights[used], 1e-300))
        self._whitening = (directions[:, used] / roots).T / sizes
        self.stretch = float(np.linalg.norm(directions[:, used] * roots * sizes[:, None], 2))

    def _slopes(self, margins: Floats) -> Floats:
        return self._posed.slopes(margins, self.y)

    def too_noisy(self, moved: Moved) -> list[str]:
        """The features that the others determine almost to within the noise in their moments."""
        blocks = [block for block in self._posed.blocks for _ in range(block.table.shape[-1])]
        places = np.array([[block.axes == (k,) for k in moved.values] for block in blocks])
        # In whitened coordinates, row j is the direction of what only feature j has.
        own = (self._whitening / np.maximum(np.hypot.reduce(self._whitening, axis=0), 1e-300)).T
        noise = np.square(own @ (self._whitening @ places @ moved.noise)).sum(axis=1)
        is_noisy = (noise > _MOST_NOISE) & places.any(axis=1)
        return [self._posed.names[k] for k in np.flatnonzero(is_noisy)]

    def mean_gradient(self, weights: Floats, shares: Floats) -> Floats:
        return np.asarray((self._slopes(self.X @ weights.T).T * shares) @ self.X)

    def gradients(self, weights: Floats) -> Floats:
        """Each point's gradient, in whitened coordinates."""
        slopes, whitened = self._slopes(self.X @ weights.T), self.X @ self._whitening.T
        return np.asarray(slopes[:, :, None] * whitened[:, None, :]).reshape(len(self.y), -1)

    def minimiser(self, shares: Floats) -> tuple[Floats, bool]:
        """The best weights when the points have these shares, and whether they were reached."""
        penalty, constraint = self._objective.penalty, self._objective.constraint
        ridge: Array = np.zeros(len(self._penalised))
        if isinstance(constraint, Unconstrained) and not (penalty and penalty.l1):
            ridge, penalty = self._penalised * (penalty.l2 if penalty else 0.0), None
            basis = self._whitening
            damping, turn = np.linalg.eigh((basis * ridge) @ basis.T)
            basis = (turn / np.sqrt(1 + np.maximum(damping, 0.0))).T @ basis
            bound = np.zeros(len(basis), bool)
        else:
            basis, bound = self._centring(shares), self._penalised
        X = self.X @ basis.T
        pull = (basis * ridge) @ basis.T

        def gradient(coordinates: Floats) -> Floats:
            slopes = self._slopes(X @ coordinates.T) * shares[:, None]
            return np.asarray(slopes.T @ X + coordinates @ pull)

        start = np.zeros((self._loss.outputs, len(basis)))
        prox = proximal.prox_of(penalty, constraint, bound)
        with np.errstate(all="ignore"):
            scale = np.abs(self._slopes(X @ start.T)).max() * np.abs(X).max()
            found, reached = proximal.descend(gradient, prox, start, _TOLERANCE * scale)
        return found @ basis, reached

    def _centring(self, shares: Floats) -> Floats:
        """Coordinates that leave the coefficients alone, and ease the intercept."""
        basis = np.eye(len(self._penalised))
        if self.intercept and len(basis) > 1:
            means = shares @ self.X[:, :-1]
            basis[:-1, -1] = -means
            basis[-1, -1] = math.sqrt((shares @ (self.X[:, :-1] - means) ** 2).max()) or 1.0
        return basis
