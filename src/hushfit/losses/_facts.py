"""What the rest of the package may ask about a loss, in place of asking which loss it is.

These choose scales, starts and defaults. No guarantee rests on them: `_core` enforces its bounds.
"""

import dataclasses
import enum
from typing import Literal, assert_never

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.losses._codes import LOG_LINK_MARGIN_CAP

# How an estimator encodes its target: as classes; as a number, which is standardised; or as a count
# or other amount, which is divided by its mean.
TargetRole = Literal["classes", "number", "count"]


class TargetKind(enum.Enum):
    """The values that y may take."""

    BINARY = enum.auto()  # 0 or 1
    CLASS_INDEX = enum.auto()  # a whole number under the number of margins
    REAL = enum.auto()
    NON_NEGATIVE = enum.auto()
    NONE = enum.auto()  # the loss has no y
    UNKNOWN = enum.auto()  # the user's function gets y as it is

    @property
    def is_label(self) -> bool:
        return self in (TargetKind.BINARY, TargetKind.CLASS_INDEX)

    @property
    def is_number(self) -> bool:
        return self in (TargetKind.REAL, TargetKind.NON_NEGATIVE)


class Link(enum.Enum):
    """What a margin is, in terms of the prediction."""

    IDENTITY = enum.auto()
    LOG = enum.auto()
    LOGIT = enum.auto()
    SOFTMAX = enum.auto()
    NONE = enum.auto()  # a score, or no margin at all

    def inverse(self, margins: Floats) -> Floats:
        """The prediction at each margin. The softmax takes a row's margins along the last axis."""
        match self:
            case Link.IDENTITY | Link.NONE:
                return margins
            case Link.LOG:
                return np.exp(np.minimum(margins, LOG_LINK_MARGIN_CAP))
            case Link.LOGIT:
                return np.exp(-np.logaddexp(0.0, -margins))
            case Link.SOFTMAX:
                return np.exp(margins - np.logaddexp.reduce(margins, axis=-1, keepdims=True))
            case _:
                assert_never(self)


class Derivative(enum.Enum):
    """The shape of the derivative in the margin, from which a solver takes its clipping rule."""

    LINEAR = enum.auto()
    CLIPPED_LINEAR = enum.auto()
    EXPONENTIAL = enum.auto()
    SIGMOID = enum.auto()
    SOFTMAX = enum.auto()
    STEP = enum.auto()  # it rises by one in all, at a kink or near one
    RADIAL = enum.auto()  # no margin: the unit vector from the row to the weights
    UNKNOWN = enum.auto()


@dataclasses.dataclass(frozen=True, kw_only=True)
class Facts:
    """No field has a default, so a loss cannot leave one out."""

    target: TargetKind
    link: Link
    derivative: Derivative
    models_mean: bool  # the best prediction is the mean of y, or the probability of each class
    # With y and the prediction both c times as large, the loss is c**degree times as large, up to
    # a term in y alone. None if y has no unit.
    degree: float | None

    @property
    def role(self) -> TargetRole:
        if self.target.is_label:
            return "classes"
        if self.target.is_number and self.link is Link.IDENTITY:
            return "number"
        if self.target is TargetKind.NON_NEGATIVE and self.link is Link.LOG:
            return "count"
        raise NotImplementedError(f"no rule scales a {self.target.name} target for {self.link}")
