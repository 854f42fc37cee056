"""The receipt: what was released, how, and what it cost."""

import math
from typing import Literal

import msgspec

from hushfit._utils.validation import Neighbors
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


class Receipt(msgspec.Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The (epsilon, delta) guarantee of a result, with every release behind it.

    `count` is the number of releases, tallied as they ran, so that a lost line shows.
    """

    epsilon: float
    delta: float
    neighbors: Neighbors
    unit: Literal["row", "person"] = "row"
    seeded: bool
    count: int | None = None
    stages: tuple[Stage, ...]

    @property
    def releases(self) -> tuple[Release, ...]:
        return tuple(release for stage in self.stages for release in stage.releases)

    def sentence(self) -> str:
        """The guarantee in one plain sentence."""
        change = "adding or removing" if self.neighbors == "add_remove" else "replacing"
        unit = "row" if self.unit == "row" else "person's rows"
        factor = f"{math.exp(self.epsilon):.3g}" if self.epsilon < 700 else f"e^{self.epsilon:g}"
        slack = f", apart from a chance of {self.delta:g}" if self.delta else ""
        seed = ", but only if its seed is secret and used for nothing else" if self.seeded else ""
        return (
            f"This result is differentially private with epsilon {self.epsilon:g} and delta "
            f"{self.delta:g}: {change} any one {unit} makes no outcome more than {factor} times "
            f"as likely{slack}{seed}."
        )

    def _repr_html_(self) -> str:
        from hushfit._report import receipt_html

        return receipt_html(self)
