"""One release as a witness sees it: its exact value, its noise, and what its charge assumes."""

import copy
import dataclasses
import math
from typing import Any

import numpy as np
from scipy.special import ndtr

from hushfit._core.mechanisms.additive import (
    AdditiveNoise,
    SelectedValues,
    Setting,
    ThresholdedNoise,
)
from hushfit._core.queries.base import ONE
from hushfit._core.queries.counts import KeyedCounts
from hushfit._core.randomness.source import SecretSource
from hushfit._core.replay.noise_tests import Draw
from hushfit._core.replay.snapshots import Snapshot, snapshot
from hushfit._data.storage.partitions import Partitions
from hushfit._receipt.lines import Release
from hushfit._utils.arrays import Floats
from hushfit.accounting import (
    ApproximateDP,
    Composed,
    DiscreteLaplace,
    FixedSizeSampled,
    Gaussian,
    PoissonSampled,
)


@dataclasses.dataclass(frozen=True)
class ReleaseRecord:
    """A noisy sum is judged by its line on the receipt. Any other mechanism must offer
    `distance_ratio(query, exact_a, exact_b, setting)`, and may offer
    `drawn_noise(query, exact, answer, setting)`, which gives the fields of a `Draw`.
    """

    query: Any
    mechanism: Any
    setting: Setting
    line: Release
    exact: Any
    answer: Any
    parts: Partitions[Any]

    @property
    def _is_sum(self) -> bool:
        additive = isinstance(self.mechanism, AdditiveNoise | ThresholdedNoise)
        return additive and isinstance(self._noise_event, Gaussian | DiscreteLaplace)

    @property
    def is_known(self) -> bool:
        return self._is_sum or hasattr(self.mechanism, "distance_ratio")

    @property
    def _noise_event(self) -> Any:
        event = self.line.event
        event = event.events[0] if isinstance(event, Composed) else event
        return event.event if isinstance(event, PoissonSampled | FixedSizeSampled) else event

    def question(self) -> Snapshot:
        names = ("setting", "query", "mechanism", "line")
        return [leaf for name in names for leaf in snapshot(getattr(self, name), name)]

    def comparable(self, number: int) -> Any:
        """The exact value of release `number`, with any secret choice alike for both tables."""
        if hasattr(self.mechanism, "distance_ratio"):
            return self.mechanism.exact(self.query, self.parts, SecretSource(number))
        if isinstance(self.line.event, PoissonSampled | FixedSizeSampled):
            # Sums are linear: a sample that holds the changed row moves as the whole table does.
            return self.query.finish(self.parts.total(lambda part, _: self.query.partial(part)))
        return copy.deepcopy(self.exact)

    def distance_ratio(self, first: Any, second: Any) -> float:
        if hasattr(self.mechanism, "distance_ratio"):
            return float(self.mechanism.distance_ratio(self.query, first, second, self.setting))
        order = 2 if isinstance(self._noise_event, Gaussian) else 1
        distance = np.linalg.norm(_change(first, second), order)
        return float(distance * self.query.unit / self.line.sensitivity)

    def draw(self, answer: Any) -> Draw | None:
        """The noise in an answer, or None if the mechanism's is not additive."""
        if hasattr(self.mechanism, "drawn_noise"):
            drawn = self.mechanism.drawn_noise(self.query, self.exact, answer, self.setting)
            return Draw(drawn[0], drawn[1], np.asarray(drawn[2], np.float64))
        if not self._is_sum:
            return None
        sums = self.exact.bins if isinstance(self.exact, KeyedCounts) else self.exact
        value = (answer.bins if isinstance(answer, SelectedValues) else answer).value
        # Decoding scales the integers and may repeat them, as in a symmetric matrix.
        units = self.query.decode(np.ones_like(sums))
        places = np.rint(self.query.decode(np.arange(sums.size).reshape(sums.shape)) / units)
        noisy = np.empty(sums.size)
        noisy[places.astype(np.int64)] = np.rint(value / units)
        return Draw(
            "gaussian" if isinstance(self._noise_event, Gaussian) else "laplace",
            self.line.noise / self.query.unit,
            noisy.reshape(sums.shape) - sums,
        )

    @property
    def _most_own_values(self) -> int:
        of_a_row: int = len(self.query.columns) * self.query.values_per_cell
        return of_a_row * self.setting.header.rows_per_unit

    def names_a_rare_value(self) -> bool:
        """Whether a value passed at a count that one unit's own could reach, beyond delta."""
        if not isinstance(self.answer, SelectedValues):
            return False
        events = self.line.event.events if isinstance(self.line.event, Composed) else ()
        delta = sum(event.delta for event in events if isinstance(event, ApproximateDP))
        least = min((count for named in self.answer.named for _, count in named), default=math.inf)
        return bool(self._most_own_values * ndtr((1 - least) / self.line.noise) > delta)

    def brings_too_many_values(self, first: Any, second: Any) -> bool:
        """Whether the values that only one of two tallies has are more than a threshold covers."""
        if not isinstance(self.mechanism, ThresholdedNoise):
            return False
        owns = (
            [count for key, count in one.named.items() if key not in other.named]
            for one, other in ((first, second), (second, first))
        )
        return any(len(own) > self._most_own_values or max(own, default=0) > ONE for own in owns)


def _change(first: Any, second: Any) -> Floats:
    if not isinstance(first, KeyedCounts):
        return np.ravel(first - second).astype(np.float64)
    named = [first.named[key] - second.named[key] for key in {*first.named, *second.named}]
    return np.concatenate([_change(first.bins, second.bins), named])
