"""The lines of a receipt: its releases, and the stages that group them."""

from typing import Literal

import msgspec

from hushfit.accounting import Event


class Release(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One line of a receipt: one or more uses of a mechanism.

    Attributes
    ----------
    purpose : str
        What was measured.
    mechanism : str
        How it was made private.
    sensitivity : float
        The most that one row or person can move the exact value.
    noise : float
        The scale of the noise, in the same units.
    event : Event
        What the accountant is given for one use.
    count : int
        The number of uses.
    real_arithmetic_only : bool
        Whether the proof treats floating-point numbers as real numbers.
    note : str
        A remark for the reader.
    group : int, optional
        In a fit by groups, the number of the one group whose rows were read. Otherwise unset.
    phase : int, optional
        In a stream that went on learning its schema, the number of the one run of batches whose
        rows were read. The stage pays for the lines with no phase, and for the dearest phase.
    """

    purpose: str
    mechanism: str
    sensitivity: float
    noise: float
    event: Event
    count: int = 1
    real_arithmetic_only: bool = False
    note: str = ""
    group: int | msgspec.UnsetType = msgspec.UNSET
    phase: int | msgspec.UnsetType = msgspec.UNSET


class Stage(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A part of the budget. The budgets of stages add up.

    Attributes
    ----------
    rule : str
        How its releases compose. In a "gaussian", "renyi" or "pure" stage each may be sized after
        the earlier ones. Those of a "planned" stage were all fixed before the first one ran.
    epsilon, delta : float
        The stage's budget.
    releases : tuple of Release
        Its lines.
    mean_runs : int or None
        After a search, the mean of the secret, geometric number of runs. The lines are then those
        of the best run, and the stage pays for all runs.
    groups_per_unit : int, optional
        In a fit by groups, the most groups that one row or person takes part in. The stage pays
        for the lines with no group, and this many times for the dearest group. Otherwise unset.
    stops : int, optional
        If the stage left its unspent epsilon to the next, the number of sizes at which it could
        have ended. Its delta counts this many times. Otherwise unset.
    """

    rule: Literal["gaussian", "renyi", "pure", "planned"]
    epsilon: float
    delta: float
    releases: tuple[Release, ...]
    mean_runs: int | None = None
    groups_per_unit: int | msgspec.UnsetType = msgspec.UNSET
    stops: int | msgspec.UnsetType = msgspec.UNSET
