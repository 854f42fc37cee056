"""What can be asked of a ledger's content, whichever rule it follows."""

import bisect
import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable
from typing import Self

from hushfit._ledger.records import NAMING_SHARE, Budget, Entry, Terms
from hushfit.accounting import gaussian_mu

# Decimals are not floats: ten times the float 0.1 is a hair above 1.
_ROUNDING = 2.0**-50
INWARD = 1 - 1e-12
# An epsilon-DP step is mu-GDP with mu = this times epsilon.
MU_PER_EPSILON = math.sqrt(math.pi / 2) / INWARD
_MOST_REPEATS = 10**9


def within(total: float, limit: float) -> bool:
    return total - limit <= limit * _ROUNDING


def remainder(limit: float, used: float) -> float:
    return limit - used if limit - used > limit * _ROUNDING else 0.0


def most(admits: Callable[[int], bool]) -> int:
    """The largest count that is admitted, given that every smaller one is."""
    if not admits(1):
        return 0
    return bisect.bisect_left(range(1, _MOST_REPEATS + 1), True, key=lambda n: not admits(n))


def total(values: Iterable[float]) -> float:
    try:
        return math.fsum(values)
    except OverflowError:
        return math.inf


class Account(ABC):
    """The whole content of a ledger at one moment."""

    terms: Terms
    entries: tuple[Entry, ...]

    @abstractmethod
    def with_charge(self, entry: Entry) -> Self:
        """The content after this charge, which counts only if it `is_admitted`."""

    @abstractmethod
    def is_admitted(self) -> bool: ...

    @abstractmethod
    def spent(self) -> Budget:
        """The history priced as if it had been planned, by the bound that asks least epsilon."""

    @abstractmethod
    def left(self) -> Budget:
        """The charge of largest epsilon that will be admitted whatever its mechanism."""

    @abstractmethod
    def repeats(self, entry: Entry) -> int:
        """How many of this charge in a row are sure to be admitted."""

    @abstractmethod
    def gaussian_share(self) -> float | None:
        """The share of the room for Gaussian fits that is used, or None under plain sums alone."""

    def naming_delta(self, mu: float, wanted: float) -> float:
        """The delta that a Gaussian fit should spend on naming levels: `wanted` at most."""
        return wanted

    def repeats_left(self) -> int:
        """How many more charges like the last one are sure to be admitted."""
        return self.repeats(self.entries[-1])

    def default_fit(self, epsilon: float, delta: float) -> Entry:
        """The charge that a fit with the default solver would make now, if it names levels."""
        pure = Entry("", epsilon, delta, None, 0.0, "", "", "")
        if delta == 0:
            return pure
        mu = gaussian_mu(epsilon, delta - delta * NAMING_SHARE)
        return pure._replace(mu=mu, extra_delta=self.naming_delta(mu, delta * NAMING_SHARE))
