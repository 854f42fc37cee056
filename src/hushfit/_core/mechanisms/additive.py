"""Mechanisms: each is one frozen value that fixes the sampling, the noise and the charge together.

Guarded by tests/core/test_mechanisms.py.
"""

import dataclasses
import functools
import math
from abc import ABC, abstractmethod
from typing import Any, ClassVar, Generic, Literal, NamedTuple, Protocol, TypeVar

import numpy as np
from scipy.special import ndtri

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.counts import KeyedCounts, OpenQuery
from hushfit._core.queries.heavy_hitters import bins_alone, excess_over
from hushfit._core.randomness.samplers import MAX_SCALE
from hushfit._core.randomness.source import SecretSource
from hushfit._core.randomness.source import exact_rate as exact_rate
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.encoding.subset import taken
from hushfit._data.storage.partitions import Partitions
from hushfit._receipt.lines import Release
from hushfit._schema.columns import Label
from hushfit._schema.header import Header
from hushfit._utils.arrays import Floats, Integers
from hushfit._utils.limits import MAX_LEVELS
from hushfit._utils.validation import Neighbors
from hushfit.accounting import (
    ApproximateDP,
    Composed,
    DiscreteLaplace,
    Event,
    Gaussian,
    PoissonSampled,
)
from hushfit.exceptions import InputError

Asked = TypeVar("Asked", contravariant=True)
Answer = TypeVar("Answer", covariant=True)

_MARGIN = 1 + 1e-9  # covers the rounding of the floats that lead to a noise scale


class Setting(NamedTuple):
    """The public facts on which a charge depends."""

    neighbors: Neighbors
    header: Header

    @property
    def kappa(self) -> int:
        return 2 if self.neighbors == "replace" else 1


class Mechanism(Protocol, Generic[Asked, Answer]):
    """The curator calls these in order. A query has `reads`: "cells" (raw) or "rows" (encoded)."""

    def charge(self, query: Asked, setting: Setting, purpose: str) -> Release:
        """The line on the receipt, from public facts alone."""
        ...

    def exact(self, query: Asked, parts: Partitions[Any], secret: SecretSource) -> Any:
        """The value before the last noise. It never leaves the core."""
        ...

    def randomise(self, query: Asked, exact: Any, setting: Setting, secret: SecretSource) -> Answer:
        """What is released."""
        ...


class Noisy(NamedTuple):
    """A released sum, and the standard deviation of the noise in each of its entries."""

    value: Floats
    deviation: float


def _partial(query: Query, part: Any, _number: int) -> Any:
    # Without a threshold no value can be named, so none is kept.
    return bins_alone(query, part) if isinstance(query, OpenQuery) else query.partial(part)


def _sampled_partial(
    query: Query, rate: float, key: bytes, block: EncodedBatch, number: int
) -> Any:
    # Keyed by the batch, so that a task that is run again draws the same sample.
    chosen = SecretSource.from_key(key, number).bernoulli(rate, block.rows)
    return query.partial(taken(block, np.flatnonzero(chosen)))


@dataclasses.dataclass(frozen=True)
class AdditiveNoise(ABC):
    """Exact integer noise on an exact integer sum, so every output lies on one public grid.

    With `rate` under one, the sum is over a fresh, secret Poisson sample, however small it turns
    out. The rate must come from `exact_rate`, so that the rate charged is the rate realised.
    """

    rate: float = dataclasses.field(default=1.0, kw_only=True)

    _name: ClassVar[str]
    _norm: ClassVar[Literal[1, 2]]
    _deviation_per_scale: ClassVar[float]

    @abstractmethod
    def _step_event(self, kappa: int) -> Gaussian | DiscreteLaplace: ...

    @abstractmethod
    def _scale_for(self, sensitivity: float) -> float: ...

    @abstractmethod
    def draw(self, scale: int, size: int, secret: SecretSource) -> Integers: ...

    def event(self, setting: Setting) -> Event:
        step = self._step_event(setting.kappa)
        if self.rate == 1:
            return step
        if setting.header.unit != "row" or self.rate != exact_rate(self.rate):
            raise AssertionError("sampling is by row, at a rate that can be realised exactly")
        return PoissonSampled(step, self.rate)

    def _sensitivity(self, query: Query, setting: Setting) -> float:
        if self.rate == 1:
            return query.sensitivity(setting.neighbors, self._norm)
        # The analysis of sampling also compares a row with its absence.
        return setting.kappa * query.sensitivity("add_remove", self._norm)

    def scale(self, query: Query, setting: Setting) -> int:
        scale = self._scale_for(self._sensitivity(query, setting) * _MARGIN)
        if not scale <= MAX_SCALE:
            raise InputError("epsilon is too small for its noise to be drawn; raise it")
        return math.ceil(scale)

    def deviation(self, query: Query, setting: Setting) -> float:
        return self.scale(query, setting) * query.unit * self._deviation_per_scale

    def charge(self, query: Query, setting: Setting, purpose: str) -> Release:
        return Release(
            purpose=purpose,
            mechanism=self._name if self.rate == 1 else f"{self._name} on a Poisson sample",
            sensitivity=self._sensitivity(query, setting) * query.unit,
            noise=self.scale(query, setting) * query.unit,
            event=self.event(setting),
        )

    def exact(self, query: Query, parts: Partitions[Any], secret: SecretSource) -> Any:
        if self.rate == 1:
            return query.finish(parts.total(functools.partial(_partial, query)))
        task = functools.partial(_sampled_partial, query, self.rate, secret.key())
        return query.finish(parts.total(task))

    def randomise(
        self, query: Query, exact: Integers | KeyedCounts, setting: Setting, secret: SecretSource
    ) -> Noisy:
        # Without a threshold, a tally's own keys stay secret.
        sums = exact.bins if isinstance(exact, KeyedCounts) else exact
        noise = self.draw(self.scale(query, setting), sums.size, secret)
        return Noisy(query.decode(sums + noise.reshape(sums.shape)), self.deviation(query, setting))


@dataclasses.dataclass(frozen=True)
class GaussianNoise(AdditiveNoise):
    """Claim: mu-GDP before sampling, under the curator's relation.

    A discrete Gaussian of scale s, with s^2 >= t^2 + 16, equals a continuous Gaussian of scale t
    followed by a random rounding that ignores the data, up to a factor of 1 +- 1e-136 in the
    probability of each integer (Poisson summation, as in Peikert 2010). The margin absorbs the
    factor.
    """

    mu: float

    _name = "discrete Gaussian"
    _norm = 2
    _deviation_per_scale = 1.0

    def _step_event(self, kappa: int) -> Gaussian:
        return Gaussian(kappa / self.mu)

    def _scale_for(self, sensitivity: float) -> float:
        return math.hypot(sensitivity / self.mu, 4 * _MARGIN)

    def draw(self, scale: int, size: int, secret: SecretSource) -> Integers:
        return secret.discrete_gaussian(scale, size)


@dataclasses.dataclass(frozen=True)
class LaplaceNoise(AdditiveNoise):
    """Claim: pure epsilon-DP before sampling, the scale being the L1 sensitivity over epsilon
    (Ghosh, Roughgarden, Sundararajan 2009).
    """

    epsilon: float

    _name = "discrete Laplace"
    _norm = 1
    _deviation_per_scale = math.sqrt(2)

    def _step_event(self, kappa: int) -> DiscreteLaplace:
        return DiscreteLaplace(kappa / self.epsilon)

    def _scale_for(self, sensitivity: float) -> float:
        return max(1.0, sensitivity / self.epsilon)

    def draw(self, scale: int, size: int, secret: SecretSource) -> Integers:
        return secret.discrete_laplace(scale, size)


class SelectedValues(NamedTuple):
    """Noisy public bins and, for each column, the values that passed, most frequent first."""

    bins: Noisy
    named: list[list[tuple[Label, float]]]


@dataclasses.dataclass(frozen=True)
class ThresholdedNoise:
    """Gaussian noise on a tally. A value is named only if its noisy count passes a threshold.

    Claim: mu-GDP composed with (0, delta)-DP. On the keys that both tables have, this is the
    Gaussian mechanism. A key that only one has comes from the one unit that differs, which names
    at most `columns * values_per_cell * rows_per_unit` keys with a count of one at most each; the
    probability that any of them passes is at most delta, since P(discrete >= m) <= P(continuous >=
    m - 1) (Canonne, Kamath, Steinke 2020). The keys that pass are ordered by noisy values alone.

    `rows` is a public guess at the row count. The noise goes on what each count has above a floor
    of rows / MAX_LEVELS, so few keys need be held. That excess moves no further than the count,
    and is one at most where the other table has none, so the claim holds for any floor.
    """

    noise: GaussianNoise
    delta: float
    rows: float = 0.0

    @property
    def floor(self) -> int:
        return int(min(max(self.rows, 0.0), 2.0**32) * ONE / MAX_LEVELS)

    def threshold(self, query: OpenQuery, setting: Setting) -> int:
        keys = len(query.columns) * query.values_per_cell * setting.header.rows_per_unit
        deviations = max(0.0, -float(ndtri(self.delta / keys))) * _MARGIN
        return ONE + 2 + math.ceil(self.noise.scale(query, setting) * deviations)

    def charge(self, query: OpenQuery, setting: Setting, purpose: str) -> Release:
        line = self.noise.charge(query, setting, purpose)
        needed = (self.floor + self.threshold(query, setting)) / ONE
        return Release(
            purpose=purpose,
            mechanism=f"{line.mechanism} with a threshold",
            sensitivity=line.sensitivity,
            noise=line.noise,
            event=Composed((line.event, ApproximateDP(0.0, self.delta))),
            note=f"a value needs a count of {needed:.0f} to be named",
        )

    def exact(self, query: OpenQuery, parts: Partitions[Any], secret: SecretSource) -> Any:
        if self.noise.rate != 1:
            raise AssertionError("values are counted over all the rows")
        return excess_over(self.floor, query, parts)

    def randomise(
        self, query: OpenQuery, exact: KeyedCounts, setting: Setting, secret: SecretSource
    ) -> SelectedValues:
        # The draws are independent, so any order gives the same distribution. This one does not
        # depend on the order of the rows, and a seeded fit keeps its noise when a rare value comes
        # or goes.
        keys = sorted(
            exact.named, key=lambda k: (-exact.named[k], k[0], str(k[2]).casefold(), k[1:])
        )
        counts = np.array([exact.named[key] for key in keys], np.int64)
        counts += self.noise.draw(self.noise.scale(query, setting), len(keys), secret)
        named: list[list[tuple[Label, float]]] = [[] for _ in query.columns]
        for index in np.flatnonzero(counts >= self.threshold(query, setting)):
            place, _, value = keys[index]
            named[place].append((value, float(counts[index] + self.floor) * query.unit))
        for values in named:
            values.sort(key=lambda entry: (-entry[1], repr(entry[0])))
        return SelectedValues(self.noise.randomise(query, exact, setting, secret), named)
