"""Coordinates in which the Hessian is near the identity, so that one clip suits all directions."""

import dataclasses
import functools
import math

import numpy as np

from hushfit._core.queries import Preconditioner
from hushfit._optim.problem import Design
from hushfit._utils.arrays import Flags, Floats, Integers

_LEAST_MEASURE = 0.3  # of a standardised column's variance; less is the work of the rows' weights
_LEAST_CURVATURE = 3e-5  # an encoded cell resolves no thinner direction


@dataclasses.dataclass(frozen=True)
class Coordinates:
    """The weights of the `free` slots are v `matrix`, for coordinates v. The others are zero."""

    design: Design
    free: Integers
    matrix: Floats
    height: float  # the mean second derivative of the loss

    @classmethod
    def first(cls, design: Design, free: Integers, height: float, leverage: float) -> "Coordinates":
        """From what preprocessing found: it takes different columns to be uncorrelated."""
        means, moments = np.zeros(design.dimension), np.eye(design.dimension)
        for group in design.groups:
            even = 1 / max(2, group.stop - group.start)
            means[group] = even if design.means is None else design.means[group]
            moments[group, group] = np.diag(means[group]) - np.outer(means[group], means[group])
        if design.intercept is not None:
            means[design.intercept], moments[design.intercept, design.intercept] = 1.0, 0.0
        hessian = height * (moments + np.outer(means, means))[np.ix_(free, free)]
        return cls(design, free, np.eye(len(free)), height).whitened(hessian, 0.0, leverage)

    @functools.cached_property
    def metric(self) -> Preconditioner:
        whole = np.zeros((len(self.free), self.design.dimension))
        whole[:, self.free] = self.matrix
        return Preconditioner(whole, self.design.steps)

    @property
    def _indicators(self) -> Flags:
        marked = np.zeros(self.design.dimension, bool)
        for group in self.design.groups:
            marked[group] = True
        return marked[self.free]

    def whitened(self, hessian: Floats, noise: float, leverage: float) -> "Coordinates":
        """After a release of the Hessian in these coordinates, with this noise in each entry.

        A rare level is stretched only until its rows reach the `leverage`. Beyond that they would
        lose weight, the level would seem rarer still, and so on.
        """
        values, vectors = np.linalg.eigh(hessian)
        values = np.hypot(np.maximum(values, 0), max(noise * math.sqrt(len(values)), 1e-4))
        back = np.linalg.solve(self.matrix, vectors)
        moments = (back * values) @ back.T
        variances, height = np.diag(moments), self.height
        measures = ~self._indicators
        if self.design.intercept is not None:
            slot = int(np.searchsorted(self.free, self.design.intercept))
            height, measures[slot] = float(moments[slot, slot]), False
            variances = variances - moments[slot] ** 2 / height
        lacking = np.maximum(_LEAST_MEASURE * height - variances, 0) * measures
        ridge = lacking + height * (_LEAST_CURVATURE + 2 / leverage * self._indicators)
        values, vectors = np.linalg.eigh(moments + np.diag(ridge))
        matrix = (vectors / np.sqrt(np.maximum(values, height * _LEAST_CURVATURE))).T
        return Coordinates(self.design, self.free, matrix, height)

    def restated(self, hessian: Floats, old: "Coordinates") -> Floats:
        change = np.linalg.solve(old.matrix.T, self.matrix.T).T
        return np.asarray(change @ hessian @ change.T)
