"""One problem, tabulated on the columns that it uses. All of it is public."""

import math

import numpy as np

from hushfit._optim import proximal
from hushfit._optim.problem import Objective
from hushfit._utils.arrays import Array, Floats
from hushfit.constraints import Unconstrained
from hushfit.exceptions import InputError
from hushfit.losses import Loss
from hushfit.losses._facts import Derivative, TargetKind
from hushfit.workspace._domain import Points, Variable

_MOST_ENTRIES = 2**24
_MOST_WEIGHTS = 500
_TOLERANCE = 1e-7
# On a finite domain the best weights sit on a kink, where no one slope describes the loss.
_KINK_WIDTH = 0.01


def _targets(points: Points, loss: Loss, target: Variable) -> Floats:
    classes = max(2, loss.outputs) if loss._facts.target.is_label else 0
    if classes and not callable(target):
        axis = points.axes[points.place(target)]
        if len(axis.levels) != classes:
            raise InputError(
                f"the {loss.name} loss has {classes} classes and {axis.name!r} has "
                f"{len(axis.levels)} levels; use Multinomial({len(axis.levels)}), or a formula"
            )
        if not set(axis.levels) <= set(range(classes)):
            return points.level_numbers(target)
    values = points.numbers("the target", target)
    if classes and not np.isin(values, range(classes)).all():
        raise InputError(f"the {loss.name} loss needs a target of 0 to {classes - 1}, whole")
    if loss._facts.target is TargetKind.NON_NEGATIVE and values.min() < 0:
        raise InputError(f"the {loss.name} loss needs a target of zero or more")
    return values


class Tabulated:
    """`kept` lists the axes in use. `X` and `y` have a row for each point of those axes."""

    def __init__(
        self,
        points: Points,
        objective: Objective,
        features: object,
        target: Variable,
        *,
        intercept: bool,
    ) -> None:
        self._objective, self._loss, self.intercept = objective, objective.loss, intercept
        named, y = (
            points.features(features, intercept=intercept),
            _targets(points, self._loss, target),
        )
        self.names = tuple(name for name, _ in named)
        shape = np.broadcast_shapes(y.shape, *(values.shape for _, values in named))
        size = (len(named) + intercept) * self._loss.outputs
        if not 0 < size <= _MOST_WEIGHTS or size * math.prod(shape) > _MOST_ENTRIES:
            raise InputError(
                f"this problem has {size} weights on {math.prod(shape):,} points; keep to between "
                f"1 and {_MOST_WEIGHTS} weights, and their product under {_MOST_ENTRIES:,}"
            )
        if named:
            objective.constraint._checked(len(named) * self._loss.outputs)
        self.kept = tuple(axis for axis, length in enumerate(shape) if length > 1)
        columns = [values for _, values in named] + [np.ones(())] * intercept
        self.X = np.column_stack([np.broadcast_to(values, shape).ravel() for values in columns])
        self.y = np.broadcast_to(y, shape).ravel()
        self._penalised = np.arange(len(columns)) < len(named)
        spread = 1.0 if self._loss._facts.target.is_label else float(np.ptp(self.y)) or 1.0
        self._kink_width = _KINK_WIDTH * spread
        # Whitening, as if all points were equally likely, makes the test free of the units.
        sizes = np.abs(self.X).max(axis=0)
        sizes[sizes == 0] = 1.0
        heights, directions = np.linalg.eigh((self.X / sizes).T @ (self.X / sizes) / len(self.y))
        used = heights >= 1e-13 * heights[-1]
        roots = np.sqrt(np.maximum(heights[used], 1e-300))
        self._whitening = (directions[:, used] / roots).T / sizes
        self.stretch = float(np.linalg.norm(directions[:, used] * roots * sizes[:, None], 2))

    def _slopes(self, margins: Floats) -> Floats:
        """One row for each point. A kink is averaged over a short interval."""
        loss, width = self._loss, self._kink_width
        if loss.outputs > 1:
            return loss.slope(margins, self.y)
        if loss._facts.derivative is Derivative.STEP and not loss.is_smooth:
            rise = loss.value(margins[:, 0] + width, self.y) - loss.value(
                margins[:, 0] - width, self.y
            )
            return rise[:, None] / (2 * width)
        return loss.slope(margins[:, 0], self.y)[:, None]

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
