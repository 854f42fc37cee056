"""Test the noise and the samples that a fit drew against the laws that it was charged for.

Each test raises a false alarm with a chance of at most FALSE_ALARM.
Guarded by tests/audit/test_planted_bugs.py.
"""

import collections
import itertools
from collections.abc import Iterator, Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from scipy.special import bdtr, bdtrc, chdtr, chdtrc, gammainc, gammaincc

from hushfit._core.queries.base import Query
from hushfit._core.randomness.source import SecretSource
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.storage.partitions import InMemory
from hushfit._utils.arrays import Flags, Floats, Integers

FALSE_ALARM = 1e-10

_FINE_SCALE = 2**10  # grid steps, from which on a discrete law passes for the continuous one
_PROBE_ROWS, _PROBE_SAMPLES = 2**12, 48


class Draw(NamedTuple):
    """The integers that one release added, and the law and scale that its charge assumes."""

    law: Literal["gaussian", "laplace"]
    scale: float
    values: Floats


def _is_unusual(hits: int, trials: int, chance: float) -> bool:
    """Whether a binomial count lies in either far tail."""
    above = bdtrc(hits - 1, trials, chance) if hits else 1.0
    return bool(min(bdtr(hits, trials, chance), above) < FALSE_ALARM / 2)


def noise_faults(draws: Sequence[Draw]) -> Iterator[str]:
    """For releases of one kind, in the order in which they were drawn."""
    for law in {draw.law for draw in draws}:
        yield from _size_faults([draw for draw in draws if draw.law == law])
    yield from _repeat_faults(draws)
    shaped = [np.atleast_2d(draw.values) for draw in draws]
    pairings = {
        "neighbouring coordinates": [(v[:, :-1], v[:, 1:]) for v in shaped],
        "classes or columns": [(v[:-1], v[1:]) for v in shaped],
        "successive releases": [
            (a, b) for a, b in itertools.pairwise(shaped) if a.shape == b.shape
        ],
    }
    for name, pairs in pairings.items():
        # Along a chain of independent, symmetric draws, agreements in sign are fair coins.
        signs = np.concatenate([np.empty(0), *(np.sign(a * b).ravel() for a, b in pairs)])
        if _is_unusual(int((signs > 0).sum()), int(np.count_nonzero(signs)), 0.5):
            yield f"the noise of {name} is not independent"


def _size_faults(draws: Sequence[Draw]) -> Iterator[str]:
    standard = np.concatenate([draw.values.ravel() / draw.scale for draw in draws])
    count = standard.size
    # On a coarse grid, each draw is given the benefit of its rounding.
    doubt = np.concatenate(
        [np.full(d.values.size, (d.scale < _FINE_SCALE) / d.scale) for d in draws]
    )
    least, most = np.maximum(np.abs(standard) - doubt, 0), np.abs(standard) + doubt
    if draws[0].law == "gaussian":
        ratio = np.sqrt(standard @ standard / count)
        tail = min(chdtr(count, most @ most), chdtrc(count, least @ least))
    else:
        ratio = np.abs(standard).mean()
        tail = min(gammainc(count, most.sum()), gammaincc(count, least.sum()))
    if not tail >= FALSE_ALARM / 2:
        yield f"{count:,} draws of noise have {ratio:.2f} times the scale that was charged for"
    if _is_unusual(int((standard > 0).sum()), int(np.count_nonzero(standard)), 0.5):
        yield "the noise is not symmetric about zero"


def _repeat_faults(draws: Sequence[Draw]) -> Iterator[str]:
    by_scale = collections.defaultdict(list)
    for draw in draws:
        by_scale[draw.scale].append(np.abs(draw.values).ravel())
    for scale, parts in by_scale.items():
        sizes = np.concatenate(parts)
        repeats = sizes.size - np.unique(sizes).size
        # Under either law, no size has a chance above 1 / scale.
        chance = min(1.0, sizes.size / scale)
        if repeats and bdtrc(repeats - 1, sizes.size, chance) < FALSE_ALARM / len(by_scale):
            yield f"{repeats:,} of {sizes.size:,} draws of noise repeat an earlier one"
            return


class _Attendance(Query):
    """How often each row of the probe table was counted. A row's target is its number."""

    bound = 1.0
    size = _PROBE_ROWS

    def partial(self, part: EncodedBatch) -> Integers:
        return np.bincount(part.targets.astype(np.int64), part.weights, self.size).astype(np.int64)


def _probe_piece(numbers: Integers) -> EncodedBatch:
    rows = len(numbers)
    stored = np.zeros(rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int16)
    targets = numbers.astype(np.float64)
    return EncodedBatch(np.ones((rows, 1), np.int16), *stored, targets, np.ones(rows), 1)


def poisson_faults(mechanism: Any, rate: float, secret: SecretSource) -> Iterator[str]:
    """Let the mechanism sample a table of numbered rows, step after step."""
    table = InMemory([_probe_piece(part) for part in np.split(np.arange(_PROBE_ROWS), 2)])
    counts = np.array(
        [mechanism.exact(_Attendance(), table, secret.spawn()) for _ in range(_PROBE_SAMPLES)]
    )
    chosen = counts > 0
    if counts.max() > 1 or _is_unusual(int(chosen.sum()), chosen.size, rate):
        yield f"rows are sampled at a rate of {counts.mean():.3g}, and charged at {rate:.3g}"
    if any(_is_too_even(sizes, rate) for sizes in (chosen, *np.split(chosen, 2, axis=1))):
        yield "the batches have a fixed size, which those of a Poisson sample do not"
    halves = {"steps": (chosen[::2], chosen[1::2]), "pieces": np.split(chosen, 2, axis=1)}
    for name, (first, second) in halves.items():
        if _is_unusual(int((first & second).sum()), int(first.sum()), rate):
            yield f"the samples of different {name} are not independent"


def _is_too_even(chosen: Flags, rate: float) -> bool:
    """Whether the sizes all lie within one of each other, where that is next to impossible."""
    samples, rows = chosen.shape
    below = bdtr(np.arange(rows + 1), rows, rate)
    windows = np.diff(below, prepend=0.0)
    windows[:-1] += windows[1:].copy()
    return bool(np.ptp(chosen.sum(axis=1)) <= 1 and (windows**samples).sum() < FALSE_ALARM)
