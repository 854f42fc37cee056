"""The components of an interaction, which are products of its two sides'. It is post-processing.

Every map is applied one side at a time, so no matrix is larger than a side's or the grid itself.
"""

import numpy as np

from hushfit._additive.roughness import Process
from hushfit._additive.tuning import TUNING
from hushfit._utils.arrays import Floats

_TOLERANCE = 1e-3  # of the solution, in its posterior deviations


class _Side:
    """With a constant as its first component, whose products let the other's main effect adjust."""

    def __init__(self, process: Process) -> None:
        _, values, variances, self.shares = process.components()
        self.values = np.vstack([np.ones(len(self.shares)), values])
        self.variances = np.append(TUNING.grid_constant, variances)
        # Gives the mean of a function over the rows that are near each point.
        self.smoother = process.gram / (self.shares[:, np.newaxis] + 1e-12)
        self.both = np.array([self.values, self.values @ self.smoother.T])


class ProductBasis:
    """Tables have an entry for each point of the grid, and weights for each component. Both come in
    stacks, with one for each margin.
    """

    def __init__(self, first: Process, second: Process) -> None:
        self._first, self._second = _Side(first), _Side(second)
        self.shares = np.outer(self._first.shares, self._second.shares)
        self.variances = np.outer(self._first.variances, self._second.variances)

    def values(self, weights: Floats) -> Floats:
        return np.asarray(self._first.values.T @ weights @ self._second.values)

    def smoothed(self, tables: Floats) -> Floats:
        """A model of the Hessian, with each row scaled to a sum of one.

        Half of it is that of independent columns. The other half is diagonal, which bounds the true
        Hessian, so that no step overshoots by much more than its own length, however the rows lie.
        """
        return np.asarray((tables + self._first.smoother @ tables @ self._second.smoother.T) / 2)

    def projected(self, tables: Floats) -> Floats:
        """The sum of a table's products with each smoothed component."""
        first, second = self._first.both, self._second.both
        return np.asarray((first[0] @ tables @ second[0].T + first[1] @ tables @ second[1].T) / 2)

    def information(self, precisions: Floats) -> Floats:
        """The sum of the squares of each smoothed component, times the `precisions`."""
        first, second = self._first.both, self._second.both
        terms = (
            (first[i] * first[j]) @ precisions @ (second[i] * second[j]).T
            for i in (0, 1)
            for j in (0, 1)
        )
        return np.asarray(np.maximum(sum(terms) / 4, 1e-100))

    def ridge_solution(self, precisions: Floats, scores: Floats, signals: Floats) -> Floats:
        """The posterior mean of weights with the prior variances `signals`, by conjugate gradients.

        With independent columns the system is nearly diagonal, and a few steps solve it.
        """
        from scipy.sparse.linalg import LinearOperator, cg  # slow to import

        scales = (1 / signals + self.information(precisions)) ** -0.5

        def product(vector: Floats) -> Floats:
            weights = scales * vector.reshape(scales.shape)
            fitted = self.projected(precisions * self.smoothed(self.values(weights)))
            return np.ravel(scales * (fitted + weights / signals))

        system = LinearOperator((scales.size,) * 2, product, dtype=np.float64)
        wanted, tolerance = np.ravel(scales * scores), _TOLERANCE * scales.size**0.5
        found, _ = cg(system, wanted, rtol=0, atol=tolerance, maxiter=TUNING.grid_iterations)
        return np.asarray(scales * found.reshape(scales.shape))
