"""The solver's part of the budget, handed out in shares of itself."""

import math

from hushfit._core.curator import Curator
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import Query

_LEAST_SHARE = 1e-4


class Purse:
    """Its answers are means over the noisy number of `rows`."""

    def __init__(self, curator: Curator, rows: float) -> None:
        self._curator = curator
        self._filter = curator.filter
        self._whole = self._filter.left
        self.rows = rows
        self.is_pure = self._filter.rule == "pure"

    @property
    def left(self) -> float:
        return self._filter.left / self._whole

    def ask(self, query: Query, share: float, purpose: str) -> Noisy:
        noisy = self._curator.release(query, self._filter.noise(share * self._whole), purpose)
        return Noisy(noisy.value / self.rows, noisy.deviation / self.rows)

    def deviation(self, query: Query, share: float) -> float:
        """The noise that `ask` would add."""
        noise = self._filter.noise(share * self._whole)
        return noise.deviation(query, self._curator.setting) / self.rows

    def share_for(self, deviation: float, most: float) -> float:
        """For a mean of votes. With budget to spare, it halves the noise that was asked for."""
        needed = self._filter.share_for(deviation * self.rows) / self._whole
        return min(most, max(_LEAST_SHARE, math.sqrt(needed * min(4 * needed, most))))
