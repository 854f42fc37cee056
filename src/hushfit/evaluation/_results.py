"""What an evaluation and a search give back. All of it is covered by its receipt."""

import dataclasses
from typing import Any, NamedTuple

from hushfit._receipt.receipt import Receipt
from hushfit._utils.listing import Listing


class CalibrationBin(NamedTuple):
    """Of the rows given a chance between `lower` and `upper`: their mean chance and outcome."""

    lower: float
    upper: float
    rows: float
    predicted: float
    observed: float


@dataclasses.dataclass(frozen=True, kw_only=True)
class Evaluation:
    """Noisy scores by name. `noise` has the rough standard deviation that privacy adds to each.

    `rows` is a noisy count of the rows or people, each counted by its weight.
    """

    scores: dict[str, float]
    noise: dict[str, float]
    calibration_bins: tuple[CalibrationBin, ...]
    rows: float
    receipt: Receipt = dataclasses.field(repr=False)

    def _listings(self) -> list[Listing]:
        scores: list[tuple[str, ...]] = [
            (name, f"{score:.4g}", f"{self.noise[name]:.2g}") for name, score in self.scores.items()
        ]
        bins: list[tuple[str, ...]] = [
            (f"{lower:.2f} to {upper:.2f}", f"{rows:,.0f}", f"{predicted:.3f}", f"{observed:.3f}")
            for lower, upper, rows, predicted, observed in self.calibration_bins
        ]
        listings = [
            Listing("Scores", ("metric", "score", "privacy noise"), scores),
            Listing("Calibration", ("chance", "count", "predicted", "observed"), bins),
        ]
        return [listing for listing in listings if listing.lines]

    def _repr_html_(self) -> str:
        from hushfit._utils.html import table_html

        first, *others = self._listings()
        rest = "".join(table_html(*listing) for listing in others)
        return table_html(*first, [self.receipt.sentence()]) + rest


@dataclasses.dataclass(frozen=True, kw_only=True)
class Search:
    """The best run of a search. Its `estimator` is fitted, and has the whole search's receipt."""

    estimator: Any
    settings: dict[str, Any]
    metric: str
    score: float
    receipt: Receipt = dataclasses.field(repr=False)
