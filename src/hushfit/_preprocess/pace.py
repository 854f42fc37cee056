"""How much of the budget each question about the schema gets."""

import math
from typing import NamedTuple

from hushfit._core.curator import Curator
from hushfit._core.mechanisms.additive import GaussianNoise, Noisy, SelectedValues, ThresholdedNoise
from hushfit._core.queries import Query, RowCount
from hushfit._core.queries.counts import OpenQuery
from hushfit._schema.header import Header
from hushfit._utils.deferred_warnings import warn

SURE = 5.0  # deviations above zero at which a noisy count is taken as real without question
_MANY = 0.05  # the share of bad cells that is worth a warning


class Question(NamedTuple):
    """A kind of release: the noise that it can bear, as a share of the rows, and its largest share
    of the budget. With budget to spare it takes more than it needs, to find rarer things.
    """

    bearable_noise: float
    most: float
    thrift: float = 0.5  # 1 takes only what is needed; 0 always takes the most


_FIRST_COUNT = 0.003
_RECOUNT = Question(0.08, 0.05, 1.0)


class Pace:
    """Asks on behalf of preprocessing, within `room`, its largest share of the present stage."""

    def __init__(self, curator: Curator, room: float, declared_rows: int | None) -> None:
        self._curator = curator
        self._filter = curator.filter
        self._room = room
        self._reserved = self._filter.left * (1 - room)
        self.rows_deviation = 0.0
        known = curator.public_row_count()
        known = declared_rows if known is None else known
        self.rows = self._count_rows() if known is None else max(1.0, known)

    @property
    def header(self) -> Header:
        return self._curator.header

    def _count_rows(self) -> float:
        count = self._curator.release(RowCount(), self._filter.noise(_FIRST_COUNT), "row count")
        # A count that is lost in its noise says only that there are about that many at most.
        self.rows = max(1.0, float(count.value[0]), count.deviation)
        self.rows_deviation = count.deviation
        if count.deviation < 2 * _RECOUNT.bearable_noise * self.rows:
            return self.rows
        again = self.ask(RowCount(), _RECOUNT, 1, "row count")
        precisions = count.deviation**-2, again.deviation**-2
        mean = (count.value[0] * precisions[0] + again.value[0] * precisions[1]) / sum(precisions)
        self.rows_deviation = math.sqrt(1 / sum(precisions))
        return max(1.0, float(mean), self.rows_deviation)

    def needed(self, question: Question, votes: float) -> float:
        return self._filter.share_for(question.bearable_noise * self.rows, votes)

    def share(self, question: Question, votes: float) -> float:
        # A stage that serves preprocessing alone is there to be used up.
        most = question.most * (1.5 if self._room == 1 else 1)
        wanted = most * min(1.0, self.needed(question, votes) / most) ** question.thrift
        return min(max(wanted, 1e-6), 0.6 * (self._filter.left - self._reserved))

    def ask(self, query: Query, question: Question, votes: float, purpose: str) -> Noisy:
        return self._curator.release(
            query, self._filter.noise(self.share(question, votes)), purpose
        )

    def discover(
        self, query: OpenQuery, question: Question, votes: float, purpose: str
    ) -> SelectedValues:
        """Like `ask`, and also names the frequent values, if there is delta to pay for that."""
        noise = self._filter.noise(self.share(question, votes))
        if not (self.can_name_values and isinstance(noise, GaussianNoise)):
            return SelectedValues(
                self._curator.release(query, noise, purpose), [[] for _ in query.columns]
            )
        thresholded = ThresholdedNoise(noise, self._filter.threshold_delta * 0.4, self.rows)
        return self._curator.release(query, thresholded, purpose)

    @property
    def has_laplace_noise(self) -> bool:
        return self._filter.rule == "pure"

    @property
    def can_name_values(self) -> bool:
        return self._filter.threshold_delta > 0

    def warn_of_bad_cells(self, column: int, count: float, deviation: float, what: str) -> None:
        if count > max(SURE * deviation, _MANY * self.rows):
            share = min(1.0, count / self.rows)
            warn(f"about {share:.0%} of column {self.header.names[column]!r} {what}")
