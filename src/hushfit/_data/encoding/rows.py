"""Encoded rows: small integers, so that every sum over them is exact."""

import dataclasses
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np
import scipy.sparse

from hushfit._utils.arrays import Array, Floats


class Labelled(Protocol):
    """What a loss needs of some rows, besides their margins."""

    @property
    def targets(self) -> Floats: ...

    @property
    def weights(self) -> Floats: ...


@dataclasses.dataclass(frozen=True)
class EncodedBatch:
    """One batch of the encoded table. Feature j of a row is its cell j times `Layout.steps()[j]`.

    The leading features are `dense`. The others (levels, flags, sparse input) are stored by their
    non-zero cells: row i has `values[starts[i]:starts[i + 1]]` at those `slots`, each slot once.
    `weights` are as in `RawBatch`, and zero for a row with no usable target.
    """

    dense: Array  # int16, row-major
    starts: Array  # int64
    slots: Array  # int32
    values: Array  # int16
    targets: Floats
    weights: Floats
    dimension: int
    # See `remembered`. It is shared with the copies that `reweighted` makes.
    cache: dict[str, tuple[bytes, Array]] = dataclasses.field(
        default_factory=dict, compare=False, repr=False
    )

    @property
    def rows(self) -> int:
        return len(self.targets)

    @property
    def stored(self) -> tuple[Array, Array, Array, Array]:
        return self.dense, self.starts, self.slots, self.values

    def remembered(self, kind: str, compute: Callable[[], Array], token: bytes = b"") -> Array:
        """Of each kind the last is kept. It must follow from the cells and the `token` alone."""
        found = self.cache.get(kind)
        if found is None or found[0] != token:
            found = self.cache[kind] = token, compute()
        return found[1]

    def reweighted(self, factors: Array) -> "EncodedBatch":
        """The same rows, their weights multiplied by factors in [0, 1], such as a sampling mask."""
        return dataclasses.replace(self, weights=self.weights * factors)

    def features(self, steps: Floats) -> Any:
        """The feature values as a CSR matrix, for work that needs rows one at a time."""
        shape = (self.rows, self.dimension)
        dense = scipy.sparse.csr_array(self.dense.astype(np.float64))
        dense.resize(shape)
        stored = (self.values.astype(np.float64), self.slots, self.starts)
        cells = dense + scipy.sparse.csr_array(stored, shape=shape)
        cells.data *= steps[cells.indices]
        return cells
