"""Noisy moments of the unrounded numbers, and points of the model that are moved to match them.

They give back what rounding to levels loses. They are also far less noisy than the same moments of
the counts, since one clipped vector stands for all of a row's numbers. Only `measured` releases.
"""

import dataclasses
import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple, Self

import numpy as np
from scipy import sparse

from hushfit._core.curator import Curator
from hushfit._core.queries.domain import NumberProducts, NumberSums, readings_of
from hushfit._schema.domain import Axis
from hushfit._utils.arrays import Array, Floats
from hushfit.workspace._mixture import FEW_EMPTY

# Tuned with benchmarks/many_problems.py on the main and development tables.
_WHITENING_SHARE = 0.15
_RIDGE = 4.0  # of the whitening, in spectral norms of its noise
_TAIL = 0.1  # see `_clip`
_ROUNDS = 6  # of matching, if cells are empty
_VARIANCES = np.logspace(-6, 0.5, 27)  # tried for the prior on the model's error


class Moved(NamedTuple):
    """For each axis, two rows of numbers: one for each half of each point. `noise` times its
    transpose is the covariance that noise may have added or hidden.
    """

    values: dict[int, Floats]
    noise: Floats


def _power(matrix: Floats, exponent: float, least: float = 1e-12) -> Floats:
    """Of a symmetric matrix, with its eigenvalues raised to `least`."""
    heights, directions = np.linalg.eigh(matrix)
    return np.asarray(directions * np.maximum(heights, least) ** exponent @ directions.T)


def _products(halves: Floats, shares: Floats) -> Floats:
    return np.asarray((halves.transpose(0, 2, 1) * shares @ halves).mean(axis=0))


def _clip(numbers: float, signal: float) -> float:
    """Where to cut a whitened row whose mean square length is `numbers`. More of the tail is kept
    as `signal`, the rows over the noise in a count, grows.
    """
    return math.sqrt(numbers + _TAIL * math.sqrt(numbers * signal))


@dataclasses.dataclass(frozen=True)
class Moments:
    """Means over the rows, of the numbers on the axes `places`, centred and over their reach.

    `sums` has those of the numbers times each indicator of an axis, or with the key None, times
    one. Their noise has the covariance `shape` times the square of `noise_of_sums`, and that of
    `products` is alike on each side.
    """

    axes: Sequence[Axis]
    places: list[int]
    products: Floats
    sums: dict[int | None, Floats]
    shape: Floats
    noise_of_products: float
    noise_of_sums: float

    @classmethod
    def measured(
        cls,
        curator: Curator,
        axes: Sequence[Axis],
        columns: Sequence[int],
        share: float,
        rows: float,
    ) -> Self:
        """A first release whitens the numbers, so that noise spares their narrow directions."""
        used = [k for k, axis in enumerate(axes) if axis.levels]
        scales = {k: scale for k in used if (scale := axes[k].scale)}
        domain = tuple(axes[k] for k in used)
        table = domain, readings_of(curator.header, domain, [columns[k] for k in used])
        size, budget = len(scales), curator.filter

        def products(whitening: Floats, part: float) -> tuple[Floats, float]:
            query = NumberProducts(*table, whitening)
            found = curator.release(query, budget.noise(part), "products of the numbers")
            square = found.value.reshape(size, size) / rows
            return (square + square.T) / 2, found.deviation / rows

        unit = NumberProducts(*table, np.eye(size))
        signal = rows / budget.noise(share).deviation(unit, curator.setting)
        clip = _clip(size, signal)
        whitening = np.diag([scale.reach / scale.spread for scale in scales.values()]) / clip
        if size > 1:
            square, noise = products(whitening, _WHITENING_SHARE * share)
            square = _power(square, 1, 0)
            root = _power(square + _RIDGE * noise * math.sqrt(size) * np.eye(size), -0.5)
            whitening = root @ whitening / _clip(max(1.0, np.trace(root @ square @ root)), signal)
            share *= 1 - _WHITENING_SHARE
        part = share * (size + 1) / (len(used) + 2)
        square, noise = products(whitening, part)
        query, back = NumberSums(*table, whitening), np.linalg.inv(whitening)
        found = curator.release(query, budget.noise(share - part), "sums of the numbers by level")
        means = found.value.reshape(-1, size) @ back.T / rows
        keys = [None, *(k for k in used if k not in scales)]
        sums = dict(zip(keys, np.split(means, np.cumsum(query.tables)[:-1]), strict=True))
        square, shape = back @ square @ back.T, back @ back.T
        return cls(axes, list(scales), square, sums, shape, noise, found.deviation / rows)

    def matched(self, moved: Sequence[int], codes: Mapping[int, Array], shares: Floats) -> Moved:
        """Shift the numbers of the `moved` axes by the other axes' levels to match `sums`. Then map
        what is left of them linearly, and as little as possible, to match `products`.
        """
        own = [self.places.index(k) for k in moved]
        block, scales = np.ix_(own, own), [scale for k in moved if (scale := self.axes[k].scale)]
        centres, reaches = np.array([(scale.mean, scale.reach) for scale in scales]).T
        levels = np.column_stack([np.append(self.axes[k].levels, np.nan)[codes[k]] for k in moved])
        shares = shares / shares.sum()
        # In these coordinates the noise is alike in every direction.
        forth, back = _power(self.shape[block], -0.5), _power(self.shape[block], 0.5)
        numbers = np.nan_to_num((levels - centres) / reaches) @ forth
        groups = {None: np.zeros(len(shares), int)} | {k: codes[k] for k in codes if k in self.sums}
        indicators = sparse.hstack(
            [sparse.eye_array(len(self.sums[k]), format="csr")[at] for k, at in groups.items()]
        )
        sums = np.vstack([self.sums[k][:, own] for k in groups]) @ forth
        before, after = _explained(indicators, numbers, shares, sums, self.noise_of_sums)
        wanted = forth @ self.products[block] @ forth - (after.T * shares) @ after
        # Each point is split in two, or a shift that is only noise could separate two classes.
        least = self.noise_of_products * math.sqrt(len(own))
        steps = np.random.default_rng(0).choice([-1, 1], numbers.shape) * math.sqrt(least)
        rest = numbers - before + np.array([steps, -steps])
        # The linear map that gives those products and moves least (Olkin and Pukelsheim 1982).
        root = _power(_products(rest, shares), 0.5)
        inverse = np.linalg.inv(root)
        is_present, extra = ~np.isnan(levels), np.zeros_like(wanted)
        for _ in range(_ROUNDS if shares @ ~is_present.all(axis=1) > FEW_EMPTY else 1):
            aim = _power(wanted + extra, 1, least)
            whole = after + rest @ (inverse @ _power(root @ aim @ root, 0.5, 0) @ inverse)
            # An empty cell is moved too but counts as zero, so the next round aims further.
            counted = (whole @ back * is_present) @ forth
            extra = _products(whole, shares) - _products(counted, shares)
        values = whole @ back * reaches + centres
        noise = math.sqrt(least) * reaches[:, None] * back
        return Moved(dict(zip(moved, np.moveaxis(values, -1, 0), strict=True)), noise)


def _explained(
    indicators: sparse.sparray, numbers: Floats, shares: Floats, sums: Floats, noise: float
) -> tuple[Floats, Floats]:
    """The regression of the numbers on the indicators: under the model, and given noisy `sums`.

    This is empirical Bayes: the model's error in a sum is taken to have a variance in proportion to
    its share of the rows, at the rate that is likeliest.
    """
    weighted = indicators.T * shares
    masses, directions = np.linalg.eigh((weighted @ indicators).toarray())
    masses, directions = masses[masses > 1e-7, None], directions[:, masses > 1e-7]
    modelled = directions.T @ (weighted @ numbers)
    errors = directions.T @ sums - modelled
    variances = _VARIANCES[:, None, None] * masses + noise**2
    likeliest = variances[(np.log(variances) + errors**2 / variances).sum(axis=(1, 2)).argmin()]
    corrected = modelled + errors * (1 - noise**2 / likeliest)
    before, after = (indicators @ (directions @ (own / masses)) for own in (modelled, corrected))
    return before, after
