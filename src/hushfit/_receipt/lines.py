"""The lines of a receipt: its releases, and the stages that group them."""

from typing import Literal

import msgspec

from hushfit.accounting import Event


class Release(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """`count` uses of one mechanism. `noise` is its scale, in the units of `sensitivity`."""

    purpose: str
    mechanism: str
    sensitivity: float
    noise: float
    event: Event
    count: int = 1
    real_arithmetic_only: bool = False
    note: str = ""


class Stage(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """A part of the budget, set aside before any row was read. Stages add up plainly.

    Within a "gaussian" or "pure" stage each release may be sized after seeing the earlier ones.
    The releases of a "planned" stage were all priced before its first one ran.

    With `mean_runs`, the releases are those of the best run of a search, and the stage pays for
    all its runs, whose secret number is geometric with this mean.
    """

    rule: Literal["gaussian", "pure", "planned"]
    epsilon: float
    delta: float
    releases: tuple[Release, ...]
    mean_runs: int | None = None
