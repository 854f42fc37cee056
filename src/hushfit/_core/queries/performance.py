"""Sums that say how well a model predicts.

Assumes that the model, the edges and the cap are public or released.
Source: the sensitivity of histograms and bounded sums (Dwork, McSherry, Nissim, Smith 2006).
Guarded by tests/core/test_score_sensitivity.py, on extreme neighbours under both relations.
"""

import dataclasses
import functools
import math
from typing import Literal

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.counts import bins_of, fixed_point
from hushfit._core.queries.gradients import Point
from hushfit._core.queries.preconditioner import Preconditioner
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Floats, Integers
from hushfit.losses._facts import Link

# "outcome" is the event to which the model gives "probability": the second of two classes, or else
# that its likeliest class is right.
Quantity = Literal[
    "one", "margin", "correct", "outcome", "no_outcome", "probability", "log_loss", "squared_error"
]


class _Rows:
    """Each `Quantity`, for every row by itself."""

    def __init__(self, link: Link, margins: Floats, targets: Floats) -> None:
        self._link, self._targets, self.margin = link, targets, margins[:, 0]
        self._binary = margins.shape[1] == 1
        self._columns = [np.zeros(len(targets)), self.margin] if self._binary else list(margins.T)
        self.one = np.ones(len(targets))

    @functools.cached_property
    def _logs(self) -> list[Floats]:
        total = functools.reduce(np.logaddexp, self._columns)
        return [column - total for column in self._columns]

    @property
    def correct(self) -> Floats:
        return np.asarray(np.argmax(self._columns, axis=0) == self._targets, np.float64)

    @property
    def outcome(self) -> Floats:
        return self._targets if self._binary else self.correct

    @property
    def no_outcome(self) -> Floats:
        return 1 - self.outcome

    @property
    def probability(self) -> Floats:
        return np.asarray(np.exp(self._logs[1] if self._binary else np.max(self._logs, axis=0)))

    @property
    def log_loss(self) -> Floats:
        labels = self._targets.astype(np.intp)
        return np.asarray(-np.array(self._logs)[labels, np.arange(len(labels))])

    @property
    def squared_error(self) -> Floats:
        if self._link is Link.SOFTMAX:
            gaps = [np.exp(log) - (self._targets == k) for k, log in enumerate(self._logs)]
            return np.asarray(functools.reduce(np.add, (gap * gap for gap in gaps)))
        return (self._link.inverse(self.margin) - self._targets) ** 2


@dataclasses.dataclass(frozen=True)
class Tabulation(Query):
    """For each bin of the quantity `by`, the sums of some quantities, each as a share of `cap`.

    Claim: a row adds to one bin only, and from zero to one for each of the `sums`. The
    outcome and its absence add up to one at most.
    """

    point: Point
    metric: Preconditioner
    sums: tuple[Quantity, ...]
    cap: float = 1.0
    by: Quantity = "one"
    edges: tuple[float, ...] = ()

    nonnegative_inner_products = True

    @property
    def _largest_total(self) -> int:
        return len(self.sums) - ({"outcome", "no_outcome"} <= set(self.sums) and self.cap >= 1)

    @property
    def bound(self) -> float:
        return ONE * math.sqrt(self._largest_total)

    @property
    def l1_bound(self) -> float:
        return ONE * self._largest_total

    @property
    def size(self) -> int:
        return len(self.sums) * (len(self.edges) + 1)

    @property
    def unit(self) -> float:
        return self.cap / ONE

    def partial(self, part: EncodedBatch) -> Integers:
        rows = _Rows(
            self.point.loss._facts.link, self.point.margins(part, self.metric), part.targets
        )
        bins = bins_of(self.edges, getattr(rows, self.by))
        shares = (np.clip(np.nan_to_num(getattr(rows, s) / self.cap), 0, 1) for s in self.sums)
        contributions = (fixed_point(part.weights * share) for share in shares)
        return np.array(
            [np.bincount(bins, v, len(self.edges) + 1) for v in contributions], np.int64
        )
