"""The values that a ledger stores. Their fields are the columns of its tables, in order."""

from decimal import ROUND_DOWN, Context
from typing import Literal, NamedTuple

Rule = Literal["auto", "sum", "gaussian"]

DEFAULT_DELTA = 1e-6  # of a fit
# Of a fit's delta, for naming levels. A threshold grows only with the root of log(1 / delta), so a
# small part serves.
NAMING_SHARE = 1 / 8


class Budget(NamedTuple):
    """An amount of privacy, as a ledger's `budget`, `spent` and `left` give it.

    Attributes
    ----------
    epsilon, delta : float
        The two parameters of differential privacy.
    """

    epsilon: float
    delta: float

    def __str__(self) -> str:
        return f"epsilon {self.epsilon:.6g}, delta {self.delta:.6g}"


def rounded_down(amount: Budget) -> Budget:
    """Cut to the six digits shown, so that what is shown as left can be typed in and spent."""
    six_digits = Context(prec=6, rounding=ROUND_DOWN)
    return Budget(*(float(six_digits.create_decimal(f"{part:.14g}")) for part in amount))


class Terms(NamedTuple):
    """What creation fixes."""

    id: str
    epsilon: float
    delta: float
    rule: Rule

    @property
    def budget(self) -> Budget:
        return Budget(self.epsilon, self.delta)


class Split(NamedTuple):
    """Format 1: how the first charge divided delta. With no `mu`, plain sums have it all."""

    sum_delta: float
    gaussian_delta: float = 0.0
    extra_delta: float = 0.0
    mu: float = 0.0


class Price(NamedTuple):
    """Format 2: what a charge counts for, and the Gaussian-DP filter that begins at it, if any."""

    epsilon: float
    delta: float
    mu: float
    filter_mu: float = 0.0
    filter_delta: float = 0.0


class _Charge(NamedTuple):
    time: str
    epsilon: float
    delta: float
    mu: float | None
    extra_delta: float
    neighbors: str
    unit: str
    purpose: str


class Entry(_Charge):
    """One charge to a ledger, as `Ledger.entries` gives it.

    Attributes
    ----------
    time : str
        When it was made, in UTC, as ISO 8601.
    epsilon, delta, mu, extra_delta, neighbors, unit, purpose
        The arguments of `Ledger.charge`.
    label : str
        Its label, or "". It is no item of the tuple, which unpacks into the eight above.
    """

    label: str = ""

    def _labelled(self, label: str | None) -> "Entry":
        self.label = label or ""
        return self

    def _described(self) -> str:
        return (
            f"{self.label}: {self.purpose}"
            if self.label and self.purpose
            else self.label or self.purpose
        )
