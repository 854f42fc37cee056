"""What the estimator of a fit with intervals is told. All of it is public or released."""

import dataclasses
import math

import numpy as np

from hushfit._core.queries.equations import Equation
from hushfit._core.queries.row_losses import RowLoss
from hushfit._utils.arrays import Flags, Floats
from hushfit.losses import Loss


def is_scale_free(loss: Loss | RowLoss) -> bool:
    """Whether residuals count in proportion to the mean, as under the gamma loss."""
    return isinstance(loss, Loss) and loss._facts.degree == 0


def looks_binary(mean: float, spread: float) -> bool:
    """Whether a number has about the moments of one that is 0 or 1."""
    return 0 < mean < 1 and 0.5 < spread * spread / (mean * (1 - mean)) < 2


@dataclasses.dataclass(frozen=True)
class Predictors:
    """The right-hand side of a model, whatever its family. The fields are as in `Likelihood`."""

    basis: Floats
    moments: Floats  # a first guess of the features' second moments, in the parameters
    indicators: Flags
    gaps: Floats
    levels: Floats
    constant: Floats | None

    @property
    def means(self) -> Floats:
        """A first guess of the features' means, in a model with a constant."""
        assert self.constant is not None
        return self.moments @ self.constant


@dataclasses.dataclass(frozen=True)
class Likelihood:
    """A loss of each row, whose coefficients are `parameters @ basis`.

    The estimator works on parameters alone, and reaches the rows through `equation`.
    """

    loss: Loss | RowLoss
    basis: Floats
    start: Floats
    hessian: Floats  # a first guess, in the parameters
    indicators: Flags  # the parameters whose features are 0 or 1
    gaps: Floats  # between the two values of a feature that seems to have two, and otherwise zero
    levels: Floats  # for each level, references too: the parameters that add one to its margins
    constant: Floats | None  # the parameters that add one to every margin, if any do
    event: float  # how much one event changes the derivative; zero for a quadratic loss
    weight_unit: float = 1.0  # the mean total weight of a unit

    @property
    def numbers(self) -> Flags:
        """The parameters whose features may have a tail."""
        constant = False if self.constant is None else self.constant != 0
        return np.asarray(~(self.indicators | constant))

    @property
    def has_skewed_residuals(self) -> bool:
        """Whether a few huge targets are to be expected, whatever the features are."""
        return is_scale_free(self.loss)

    def mean_curvature(self, hessian: Floats) -> float:
        """Of the loss, over the rows. A standardised feature has a mean square of one."""
        if self.constant is None:
            return float(np.mean(np.diag(hessian)))
        return float(self.constant @ hessian @ self.constant)

    def equation(self, parameters: Floats, matrix: Floats, leverage: float = math.inf) -> Equation:
        """With a finite `leverage`, the robust equation that leads to a start."""
        event = self.event if leverage < math.inf else 0.0
        coefficients, full = parameters @ self.basis, matrix @ self.basis
        return Equation(self.loss, coefficients, full, self.weight_unit, leverage, event)
