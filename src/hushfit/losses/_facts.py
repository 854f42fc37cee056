"""What the rest of the package may ask about a loss, in place of asking which loss it is.

These choose scales, starts and defaults. No guarantee rests on them: `_core` enforces its bounds.
"""

import dataclasses
import enum


class TargetKind(enum.Enum):
    """The values that y may take."""

    BINARY = enum.auto()  # 0 or 1
    CLASS_INDEX = enum.auto()  # a whole number under the number of margins
    REAL = enum.auto()
    NON_NEGATIVE = enum.auto()
    POSITIVE = enum.auto()
    NONE = enum.auto()  # the loss has no y
    UNKNOWN = enum.auto()  # the user's function gets y as it is

    @property
    def is_label(self) -> bool:
        return self in (TargetKind.BINARY, TargetKind.CLASS_INDEX)

    @property
    def is_number(self) -> bool:
        return self in (TargetKind.REAL, TargetKind.NON_NEGATIVE, TargetKind.POSITIVE)


class Link(enum.Enum):
    """What a margin is, in terms of the prediction."""

    IDENTITY = enum.auto()
    LOG = enum.auto()
    LOGIT = enum.auto()
    SOFTMAX = enum.auto()
    NONE = enum.auto()  # a score, or no margin at all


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
