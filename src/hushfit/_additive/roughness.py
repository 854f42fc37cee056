"""The roughness prior of each term. All of it is post-processing.

A term is a Gaussian process. Its principal components are uncorrelated over the rows, and the
rougher ones have less prior variance, so noise decides how many of them are fitted.
"""

import dataclasses
from typing import NamedTuple

import numpy as np

from hushfit._additive.knots import Sample
from hushfit._additive.tuning import TUNING
from hushfit._schema.splines import Axis, Groups, Knots, Period
from hushfit._utils.arrays import Floats


class Components(NamedTuple):
    """Each row of `values` is a function of variance one, at the points of the axes."""

    axes: tuple[Axis, ...]
    values: Floats
    variances: Floats  # in the prior, as shares of the whole term's
    shares: Floats  # of the rows, at each point


@dataclasses.dataclass(frozen=True)
class Process:
    """`gram` has the mean products of an axis's features. `covariance` is up to a constant."""

    axis: Axis
    gram: Floats
    covariance: Floats

    @classmethod
    def on_knots(cls, axis: Knots, sample: Sample) -> "Process":
        """Distance is in ranks, so a long tail is short and a spike may differ from its sides."""
        knots = np.array(axis.knots)
        points = np.arange(len(knots))
        hats = np.maximum(1 - np.abs(np.interp(sample.points, knots, points) - points[:, None]), 0)
        ranks = sample.ranks(knots, TUNING.spike_width)
        distances = np.abs(ranks - ranks[:, np.newaxis])
        return cls(axis, (hats * sample.shares) @ hats.T, -distances)

    @classmethod
    def on_period(cls, axis: Period, shares: Floats) -> "Process":
        turns = np.arange(len(shares)) / len(shares)
        chords = np.abs(np.sin(np.pi * (turns - turns[:, np.newaxis])))
        return cls(axis, np.diag(shares), -chords)

    @classmethod
    def on_groups(cls, axis: Groups, shares: Floats, effects: Floats) -> "Process":
        """Levels whose main `effects` are alike are likely to interact alike."""
        centred = effects - shares @ effects
        unit = centred / np.sqrt(shares @ centred**2 + 1e-300)
        return cls(axis, np.diag(shares), np.eye(len(shares)) + np.outer(unit, unit) / 2)

    def components(self, *, beside_line: bool = False) -> Components:
        """Uncorrelated with a constant and, if the model has that already, with a line."""
        size = len(self.gram)
        root = np.linalg.cholesky(self.gram + 1e-9 * np.eye(size))
        fixed = np.ones((size, 1))
        if beside_line and isinstance(self.axis, Knots):
            knots = np.array(self.axis.knots)
            fixed = np.column_stack([fixed, (knots - knots[0]) / (knots[-1] - knots[0])])
        basis = np.linalg.qr(root.T @ fixed, mode="complete")[0]
        covariance = basis.T @ root.T @ self.covariance @ root @ basis
        rest = slice(fixed.shape[1], None)
        variances, vectors = np.linalg.eigh(covariance[rest, rest])
        values = np.linalg.solve(root.T, basis[:, rest] @ vectors).T
        variances = variances / max(np.trace(covariance[1:, 1:]), 1e-300)
        kept = np.flatnonzero(variances > 1e-4)[::-1]
        return Components((self.axis,), values[kept], variances[kept], self.gram.sum(axis=1))
