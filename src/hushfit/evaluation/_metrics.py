"""Each metric from noisy sums. Every function here sees releases only."""

import dataclasses
import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from hushfit._budgeting.allocator import AllocationRule, BudgetAllocator
from hushfit._budgeting.histograms import edges_round, top_of
from hushfit._core.mechanisms.additive import Noisy
from hushfit._core.queries import Point, Preconditioner
from hushfit._core.queries.performance import Quantity, Tabulation
from hushfit.evaluation._results import CalibrationBin

_LOOK = 0.3  # of a metric's share, for the histogram that sizes its sum
_BEYOND_THE_TOP = 2.0
_FINE_BINS = AllocationRule(0.004, 1.0)
_MARGIN_EDGES = np.sinh(np.linspace(-4.5, 4.5, 61))


class Score(NamedTuple):
    value: float
    noise: float
    bins: tuple[CalibrationBin, ...] = ()


@dataclasses.dataclass
class Evaluator:
    """Asks about one model. `size` is a noisy count of the rows that have a target."""

    allocator: BudgetAllocator
    point: Point
    metric: Preconditioner
    size: Noisy = dataclasses.field(init=False)

    def ask(self, share: float, purpose: str, *sums: Quantity, **options: Any) -> Noisy:
        query = Tabulation(self.point, self.metric, sums, **options)
        return self.allocator.release(query, share, purpose)

    def count(self, share: float) -> None:
        self.size = self.ask(share, "row count", "one")
        self.allocator.rows = self.rows

    @property
    def rows(self) -> float:
        return max(float(self.size.value[0, 0]), self.size.deviation, 1.0)

    def mean(self, total: Noisy, most: float) -> Score:
        mean = min(max(float(total.value[0, 0]) / self.rows, 0.0), most)
        return Score(mean, math.hypot(total.deviation, mean * self.size.deviation) / self.rows)


def _accuracy(examiner: Evaluator, share: float) -> Score:
    counts = examiner.ask(share, "accuracy", "one", by="correct", edges=(0.5,))
    wrong, right = np.maximum(counts.value[0], 0) + 1e-9
    total, accuracy = max(wrong + right, counts.deviation), right / (wrong + right)
    return Score(float(accuracy), math.hypot(accuracy, 1 - accuracy) * counts.deviation / total)


def _capped_mean(examiner: Evaluator, share: float, quantity: Quantity) -> Score:
    """The cap lies beyond all the rows that a noisy histogram shows."""
    edges, name = edges_round(1.0, 16, 10), quantity.replace("_", " ")
    look = examiner.ask(_LOOK * share, f"sizes of the {name}", "one", by=quantity, edges=(*edges,))
    cap = _BEYOND_THE_TOP * (top_of(look.value[0], look.deviation, edges) or 2.0)
    # Rows that are too few to be seen may carry the mean, as the rare class of a classifier does.
    if quantity == "log_loss":
        cap = max(cap, math.log(2 + examiner.rows / look.deviation) + 2)
    elif examiner.point.loss._facts.target.is_label:
        cap = min(2.0, len(examiner.point.weights))
    else:
        cap *= _BEYOND_THE_TOP
    return examiner.mean(examiner.ask((1 - _LOOK) * share, name, quantity, cap=cap), cap)


def _auc(examiner: Evaluator, share: float) -> Score:
    """From each class's counts between quantiles of the margin. A shared bin counts as a tie."""
    look = examiner.ask(
        0.15 * share, "sizes of margins", "one", by="margin", edges=(*_MARGIN_EDGES,)
    )
    counts = np.where(look.value[0] > 2.5 * look.deviation, look.value[0], 0) + 1e-9
    number = int(np.clip(2 * (examiner.rows / look.deviation) ** 0.45, 4, 400))
    below = np.cumsum(counts)[:-1] / counts.sum()
    edges = np.unique(np.interp(np.arange(1, number) / number, below, _MARGIN_EDGES))
    noisy = examiner.ask(0.85 * share, "AUC", "outcome", "no_outcome", by="margin", edges=(*edges,))
    totals = np.maximum(noisy.value.sum(axis=1), noisy.deviation * math.sqrt(number))
    positive, negative = noisy.value / totals[:, np.newaxis]
    beaten = np.cumsum(negative) - negative / 2
    beating = np.cumsum(positive[::-1])[::-1] - positive / 2
    auc = float(np.clip(positive @ beaten, 0, 1))
    slopes = np.array([beaten - auc, beating - auc]) / totals[:, np.newaxis]
    return Score(auc, noisy.deviation * float(np.linalg.norm(slopes)))


def _calibration(examiner: Evaluator, share: float) -> Score:
    """The mean gap between chance and outcome, over bins of the chance."""
    plenty = examiner.allocator.needed(_FINE_BINS, 1) < share
    ends = np.linspace(0, 1, 11 if plenty else 6)
    sums: tuple[Quantity, ...] = "outcome", "no_outcome", "probability"
    noisy = examiner.ask(share, "calibration", *sums, by="probability", edges=(*ends[1:-1],))
    bins = []
    for lower, upper, (yes, no, chance) in zip(ends, ends[1:], noisy.value.T, strict=False):
        if (rows := yes + no) > 4 * noisy.deviation:
            figures = rows, np.clip(chance / rows, lower, upper), np.clip(yes / rows, 0, 1)
            bins.append(
                CalibrationBin(round(float(lower), 2), round(float(upper), 2), *map(float, figures))
            )
    gaps = float(np.abs(noisy.value[0] - noisy.value[2]).sum()) / examiner.rows
    # Absolute values turn noise into an upward bias, which is larger than its deviation.
    bias = 2 / math.sqrt(math.pi) * noisy.deviation * (len(ends) - 1) / examiner.rows
    return Score(min(gaps, 1.0), bias, tuple(bins))


class Measurement(NamedTuple):
    take: Callable[[Evaluator, float], Score]
    cost: float  # beside the others
    higher_is_better: bool = False


METRICS = {
    "accuracy": Measurement(_accuracy, 1.0, higher_is_better=True),
    "log_loss": Measurement(lambda e, share: _capped_mean(e, share, "log_loss"), 5.0),
    "auc": Measurement(_auc, 3.0, higher_is_better=True),
    "calibration": Measurement(_calibration, 5.0),
    "squared_error": Measurement(lambda e, share: _capped_mean(e, share, "squared_error"), 1.5),
}
