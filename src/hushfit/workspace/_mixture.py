"""The public model in factored form: a mixture of distributions with independent columns.

It is fitted by least squares to noisy counts of pairs of columns, as in Liu, Vietri and Wu (2021).
Its size grows with the sum of the columns' levels, not their product. All is post-processing.
"""

import functools
import itertools
from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize

from hushfit._utils.arrays import Array, Floats, Integers

FEW_EMPTY = 0.01  # of the rows; fewer empty cells bias nothing by much

# Tuned with benchmarks/many_problems.py on Adult and the development tables.
_COMPONENTS = 64
_PRIOR = 30.0  # the weight, against the log likelihood, on each column's likeness across components
_EMPTY_PRIOR = 1e-3  # what the share of its empty cells gets besides, in precisions of its counts
_STEPS = 100  # of one fit; the next goes on from there
_POINTS = 4096
_RAKING_ROUNDS = 5


def _thinned(shares: Floats, count: int, rng: np.random.Generator) -> tuple[Integers, Floats]:
    """About `count` points, and shares for them that are unbiased (Fearnhead and Clifford 2003).

    Heavy points are kept as they are. The others are sampled by strata, each with a draw of its
    own, since one draw for all would fall in step with the codes.
    """
    descending = np.sort(shares)[::-1]
    cut = (np.cumsum(descending[::-1])[::-1][:count] / np.arange(count, 0, -1)).min()
    heavy, light = np.flatnonzero(shares > cut), np.flatnonzero(shares <= cut)
    strata, ends = max(1, count - len(heavy)), np.cumsum(shares[light])
    draws = (np.arange(strata) + rng.random(strata)) / strata
    chosen = np.append(heavy, light[np.searchsorted(ends, draws * ends[-1])])
    return chosen, np.append(shares[heavy], np.full(strata, ends[-1] / strata))


class Mixture:
    """Equally likely components, each with its own shares for the codes of every axis.

    The last code of the `gapped` axes marks empty cells. Pairs cannot show how those go with two
    other columns together, so they are taken to be missing at random where the pairs allow it.
    """

    def __init__(self, shape: Sequence[int], gapped: Sequence[int] = ()) -> None:
        self._shape = np.array(shape)
        self._starts = np.cumsum([0, *shape])
        size = self._starts[-1]
        # Shares are squares, since on that scale rare and common levels are equally easy to fit.
        self._roots = np.random.default_rng(0).uniform(0.5, 1.5, (_COMPONENTS, size))
        self._is_empty = np.isin(np.arange(size), [self._starts[axis + 1] - 1 for axis in gapped])
        self._observed, self._precisions = np.zeros((size, size)), np.zeros((size, size))
        self._is_fitted = True

    def _span(self, axis: int) -> slice:
        return slice(self._starts[axis], self._starts[axis + 1])

    def sees(self, axis: int) -> bool:
        """Whether any pair with this axis has been observed."""
        return bool(self._precisions[self._starts[axis]].any())

    def observe(self, first: int, second: int, shares: Floats, noise_std: float) -> None:
        """Record the noisy shares of a pair of axes, with the second running fastest."""
        rows, columns = self._span(first), self._span(second)
        table = shares.reshape(self._shape[first], self._shape[second])
        self._observed[rows, columns], self._observed[columns, rows] = table, table.T
        self._precisions[rows, columns] = self._precisions[columns, rows] = noise_std**-2
        self._is_fitted = False

    def fit(self) -> None:
        """The posterior mode, under a prior that draws the components toward their mean."""
        if self._is_fitted:
            return
        is_seen = np.maximum.reduceat(self._precisions.max(axis=0), self._starts[:-1]) > 0
        lengths, seen = self._shape[is_seen], np.repeat(is_seen, self._shape)
        starts, pairs = np.cumsum(lengths) - lengths, np.ix_(seen, seen)
        observed, precisions = self._observed[pairs], self._precisions[pairs]

        def totals(values: Floats) -> Floats:
            return np.repeat(np.add.reduceat(values, starts, axis=1), lengths, axis=1)

        masses = observed.sum(axis=0, keepdims=True)
        is_gap = self._is_empty[seen] & (masses > FEW_EMPTY * totals(masses))
        priors = _PRIOR + _EMPTY_PRIOR * precisions.max(axis=0) * is_gap

        def loss(flat: Floats) -> tuple[float, Floats]:
            roots = flat.reshape(_COMPONENTS, -1)
            norms = totals(roots**2)
            shares = roots**2 / norms + 1e-300
            errors = shares.T @ shares / _COMPONENTS - observed
            pulls = errors * precisions
            # The prior is the information that a column holds about the component.
            logs = priors * np.log(shares / shares.mean(axis=0))
            value = np.vdot(errors, pulls) / 4 + np.vdot(shares, logs) / _COMPONENTS
            slopes = (shares @ pulls + logs) / _COMPONENTS
            return value, (2 * roots / norms * (slopes - totals(shares * slopes))).ravel()

        start = self._roots[:, seen]
        start = np.sqrt(start**2 / totals(start**2) + 1e-6)  # a root of zero could never move
        options = {"maxiter": _STEPS, "maxcor": 5}
        found = minimize(loss, start.ravel(), jac=True, method="L-BFGS-B", options=options)
        self._roots[:, seen] = found.x.reshape(start.shape)
        self._is_fitted = True

    def _shares(self, axis: int) -> Floats:
        squares = self._roots[:, self._span(axis)] ** 2
        # No level is impossible, or weights would grow without end to say so.
        return np.asarray(squares / squares.sum(axis=1, keepdims=True) + 1e-7)

    def points(self, lengths: dict[int, int], thinning: int = 1) -> tuple[dict[int, Array], Floats]:
        """Points on the first `lengths[k]` codes of each axis k, and their shares of all rows.

        Axis by axis, each point is split into all the codes. Where the points grow too many, a
        weighted sample stands for them, so the marginal is exact if it is small. With
        `thinning`, the sample is so many times smaller.
        """
        rng = np.random.default_rng(0)
        codes: dict[int, Array] = {}
        last = np.ones((_COMPONENTS, 1))
        joint, shares = np.full((1, _COMPONENTS), 1 / _COMPONENTS), np.ones(1)
        for axis, length in lengths.items():
            table = self._shares(axis)[:, :length]
            chosen = np.arange(len(shares))
            if len(shares) > (most := min(_POINTS, 16 * _POINTS // length + 1) // thinning):
                chosen, shares = _thinned(shares, most, rng)
            parents, own = np.divmod(chosen, last.shape[1])
            joint = joint[parents] * last.T[own]
            joint *= (shares / joint.sum(axis=1))[:, None]
            codes = {k: np.repeat(values[chosen], length) for k, values in codes.items()}
            codes[axis] = np.tile(np.arange(length), len(chosen))
            shares, last = (joint @ table).ravel(), table
        return codes, shares

    def _estimate(self, first: int, second: int) -> tuple[Floats, bool]:
        """A pair's shares, and whether its counts are further from the model than noise explains.

        This is empirical Bayes: the model's error in a cell is taken to have a variance in
        proportion to the cell's share, at a rate that is estimated by least squares.
        """
        cells = self._span(first), self._span(second)
        fitted = (self._shares(first).T @ self._shares(second)).ravel() / _COMPONENTS
        observed, precisions = self._observed[cells].ravel(), self._precisions[cells].ravel()
        excess = (observed - fitted) ** 2 * precisions - 1
        rate = max(0.0, float(fitted @ excess / (fitted @ fitted)))
        odds = rate * fitted
        return (fitted + odds * np.maximum(observed, 0)) / (1 + odds), bool(rate)

    def raked(self, codes: dict[int, Array], shares: Floats) -> Floats:
        """The shares of points on all codes, fitted proportionally to each pair of their axes.

        This restores what the components are too few to hold, as between columns of many levels.
        """
        pairs = {pair: self._estimate(*pair) for pair in itertools.combinations(codes, 2)}
        if any(is_misfit for _, is_misfit in pairs.values()):
            for _, (first, second) in itertools.product(range(_RAKING_ROUNDS), pairs):
                cells = codes[first] * self._shape[second] + codes[second]
                wanted, _ = pairs[first, second]
                shares = shares / np.bincount(cells, shares)[cells] * wanted[cells] + 1e-300
        return shares

    def joint(self, lengths: Sequence[int]) -> Floats:
        """The share at every point of the first `lengths[k]` codes of each axis k."""
        tables = [self._shares(axis)[:, :length] for axis, length in enumerate(lengths)]
        total = np.zeros(lengths)
        for component in zip(*tables, strict=True):
            total += functools.reduce(np.multiply.outer, component)
        return np.asarray(total / total.sum())
