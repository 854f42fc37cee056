"""Share the budget of a stage between releases. The stage's privacy filter enforces the total."""

import contextlib
import math
from collections.abc import Iterator
from typing import NamedTuple

from hushfit._core.curator import Curator
from hushfit._core.mechanisms.additive import (
    AdditiveNoise,
    GaussianNoise,
    Noisy,
    SelectedValues,
    ThresholdedNoise,
)
from hushfit._core.queries import Query, RowCount
from hushfit._core.queries.counts import OpenQuery
from hushfit._schema.columns import Label
from hushfit._schema.header import Header
from hushfit._schema.text import NOT_UTF8, not_utf8
from hushfit._utils.deferred_warnings import warn


class AllocationRule(NamedTuple):
    """Sizes a release of counts by the noise that it can bear, as a fraction of the rows.

    With budget to spare it takes more than `target_noise` needs, to find rarer things: an
    `exponent` of 1 takes only what is needed, and 0 always takes `max_share`.
    """

    target_noise: float
    max_share: float
    exponent: float = 0.5


_FIRST_COUNT_SHARE = 0.003
_RECOUNT = AllocationRule(0.08, 0.05, 1.0)


class BudgetAllocator:
    """Makes releases in shares of what was left of the present stage when it was created.

    `rows` is the public or noisy count that turns sums into means. Releases that are sized by a
    rule keep within `max_share` together, and each acts as if it needed `caution` times as much.
    """

    def __init__(
        self, curator: Curator, rows: float = 1.0, *, max_share: float = 1.0, caution: float = 1.0
    ) -> None:
        self._curator, self._filter = curator, curator.filter
        self._whole = self._filter.left
        self._max_share, self._caution = max_share, caution
        self.rows, self.rows_deviation = rows, 0.0
        self.is_thinned = False
        self._recoded: set[str] = set()

    def renewed(self, curator: Curator) -> "BudgetAllocator":
        """With the same limits, for the curator of one group."""
        return BudgetAllocator(curator, max_share=self._max_share, caution=self._caution)

    @contextlib.contextmanager
    def thinned(self, thinning: int) -> Iterator[None]:
        """For a while, its releases and `rows` are those of a sample, as in `Curator.thinned`."""
        rows, self.rows, self.is_thinned = self.rows, self.rows / thinning, thinning > 1
        try:
            with self._curator.thinned(thinning):
                yield
        finally:
            self.rows, self.is_thinned = rows, False

    @property
    def header(self) -> Header:
        return self._curator.header

    @property
    def left(self) -> float:
        return self._filter.left / self._whole

    @property
    def is_pure(self) -> bool:
        """Whether the noise is Laplace, whose costs add, rather than Gaussian."""
        return self._filter.rule == "pure"

    @property
    def can_name_values(self) -> bool:
        """Whether there is delta left for partition selection."""
        return self._filter.threshold_delta > 0

    def noise(self, share: float) -> AdditiveNoise:
        return self._filter.noise(share * self._whole)

    def release(self, query: Query, share: float, purpose: str) -> Noisy:
        return self._curator.release(query, self.noise(share), purpose)

    def mean(self, query: Query, share: float, purpose: str) -> Noisy:
        """As `release`, divided by the rows."""
        total = self.release(query, share, purpose)
        return Noisy(total.value / self.rows, total.deviation / self.rows)

    def mean_noise_std(self, query: Query, share: float) -> float:
        """The noise that `mean` would add. Nothing is released."""
        return self.noise(share).deviation(query, self._curator.setting) / self.rows

    def share_for(self, target_noise: float, max_share: float) -> float:
        """For one mean of counts. With budget to spare, it halves the noise that was asked for."""
        needed = self.needed(AllocationRule(target_noise, max_share), 1)
        return min(max_share, max(1e-4, math.sqrt(needed * min(4 * needed, max_share))))

    def needed(self, rule: AllocationRule, contributions: float) -> float:
        """The share that meets the rule's target, if a row adds one to each of so many counts."""
        share = self._filter.share_for(rule.target_noise * self.rows, contributions)
        return self._caution * share / self._whole

    def share(self, rule: AllocationRule, contributions: float) -> float:
        # A stage that serves these releases alone is there to be used up.
        most = rule.max_share * (1.5 if self._max_share == 1 else 1)
        wanted = most * min(1.0, self.needed(rule, contributions) / most) ** rule.exponent
        return min(max(wanted, 1e-6), 0.6 * (self.left - (1 - self._max_share)))

    def noise_std(self, rule: AllocationRule, contributions: float) -> float:
        """The noise that `ask` would add to each count. Nothing is released."""
        ratio = self._filter.share_for(1.0, contributions) / (
            self.share(rule, contributions) * self._whole
        )
        return ratio if self.is_pure else math.sqrt(ratio)

    def ask(self, query: Query, rule: AllocationRule, contributions: float, purpose: str) -> Noisy:
        """As `release`, with the share that the rule gives."""
        return self.release(query, self.share(rule, contributions), purpose)

    def discover(
        self, query: OpenQuery, rule: AllocationRule, contributions: float, purpose: str
    ) -> SelectedValues:
        """As `ask`, and also names the frequent values, if there is delta to pay for that."""
        noise = self.noise(self.share(rule, contributions))
        if not (self.can_name_values and isinstance(noise, GaussianNoise)):
            counts = self._curator.release(query, noise, purpose)
            return SelectedValues(counts, [[] for _ in query.columns])
        thresholded = ThresholdedNoise(noise, self._filter.threshold_delta * 0.4, self.rows)
        found = self._curator.release(query, thresholded, purpose)
        named = [self._unmarked(*pair) for pair in zip(query.columns, found.named, strict=True)]
        return found._replace(named=named)

    def _unmarked(self, column: int, named: list[tuple[Label, float]]) -> list[tuple[Label, float]]:
        """Released names as they are published, with a warning if one was not UTF-8."""
        plain = {v: v.removesuffix(NOT_UTF8) for v, _ in named if isinstance(v, str)}
        recoded = [text for value, text in plain.items() if text != value]
        names = self.header.names
        place = f" of column {names[column]!r}" if column < len(names) else ""
        if recoded and place not in self._recoded:
            self._recoded.add(place)
            warn(not_utf8(f"the name {recoded[0]!r}{place}"))
        return [(plain[v] if isinstance(v, str) else v, count) for v, count in named]

    def count_rows(self, declared: int | None = None) -> None:
        """Set `rows`, from a release unless the count is public or declared."""
        public = self._curator.public_row_count()
        known = declared if public is None else public
        self.rows = self._noisy_row_count() if known is None else max(1.0, known)

    def _noisy_row_count(self) -> float:
        count = self.release(RowCount(), _FIRST_COUNT_SHARE, "row count")
        # A count that is lost in its noise says only that there are about that many at most.
        self.rows = max(1.0, float(count.value[0]), count.deviation)
        self.rows_deviation = count.deviation
        if count.deviation < 2 * _RECOUNT.target_noise * self.rows:
            return self.rows
        again = self.ask(RowCount(), _RECOUNT, 1, "row count")
        precisions = count.deviation**-2, again.deviation**-2
        mean = (count.value[0] * precisions[0] + again.value[0] * precisions[1]) / sum(precisions)
        self.rows_deviation = math.sqrt(1 / sum(precisions))
        return max(1.0, float(mean), self.rows_deviation)
