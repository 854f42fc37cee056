"""A public linear map of the features, in which rows are clipped and noise is added.

The map is rounded to integers, so that the image of a row is exact in float64, whatever order
BLAS adds in. Guarded by tests/core/test_preconditioner.py, against Python's unbounded integers.
"""

import functools
import hashlib
from collections.abc import Iterable, Iterator
from typing import Literal

import numpy as np

from hushfit._core.queries import kernels
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Floats, Integers

MOST_MIXED_FEATURES = 2**12  # in a full matrix: 2**20 * 2**21 * 2**12 is still exact
ROUNDING = 3  # `apply` is less than this far under the true value, in each coordinate
LIMB_BITS = 21

_LARGEST_ENTRY = 2**20
_CELLS_AT_ONCE = 2**16
_FEW_DENSE = 16  # up to here, pairs of a row's cells are quicker than its whole image
_TIGHT, _LOOSE = 1 + 1e-6, 1.5  # by how much a squared norm may be over


def limbs_of(integers: Integers) -> list[Integers]:
    """Three digits in the base 2**21, lowest first. Only the last can be negative."""
    mask = 2**LIMB_BITS - 1
    return [integers & mask, (integers >> LIMB_BITS) & mask, integers >> 2 * LIMB_BITS]


def _carried(limbs: Iterable[Integers]) -> Iterator[Integers]:
    """The same numbers, from limbs under 2**62 to digits as in `limbs_of`, as many as they need."""
    carry, *higher = limbs
    for limb in higher:
        yield carry & (2**LIMB_BITS - 1)
        carry = (carry >> LIMB_BITS) + limb
    while np.abs(carry).max() > 2**LIMB_BITS:
        yield carry & (2**LIMB_BITS - 1)
        carry = carry >> LIMB_BITS
    yield carry


def _shifted(integers: Integers, bits: int) -> Integers:
    """Times 2**bits, rounded down, modulo 2**64."""
    return integers << bits if bits >= 0 else integers >> min(-bits, 63)


class Preconditioner:
    """Maps a row's features f to A f. `matrix` is A, or its diagonal; `steps` are the layout's.

    A gradient released in this metric is the gradient in coordinates v, where w = v A. With
    `loose`, a norm may be up to a quarter over to save time, which suits a wide clip.
    """

    def __init__(
        self, matrix: Floats, steps: Floats, order: Literal[1, 2] = 2, *, loose: bool = False
    ) -> None:
        for_cells = matrix * steps
        if not np.isfinite(for_cells).all() or not for_cells.any():
            raise ValueError("a metric must be finite and not zero")
        if matrix.ndim == 2 and (len(steps) > MOST_MIXED_FEATURES or order == 1):
            raise ValueError("this metric must be diagonal")
        self.steps = steps
        self.order = order
        self._excess = _LOOSE if loose else _TIGHT
        self.unit = float(np.abs(for_cells).max()) / _LARGEST_ENTRY
        self._integers = np.rint(for_cells / self.unit)
        self.matrix: Floats = self._integers * self.unit / steps
        self.outputs = len(matrix)

    @functools.cached_property
    def _columns(self) -> Floats:
        return np.ascontiguousarray(self._integers.T)

    @functools.cached_property
    def _token(self) -> bytes:
        settings = f"{self.order} {self._excess} {self.matrix.shape} {self.unit.hex()}"
        return hashlib.sha256(settings.encode() + self._integers.astype("i4").tobytes()).digest()

    @classmethod
    def identity(cls, steps: Floats, order: Literal[1, 2] = 2) -> "Preconditioner":
        return cls(np.ones(len(steps)), steps, order)

    def forward(self, vectors: Floats) -> Floats:
        """A g, for each public row g."""
        return vectors * self.matrix if self.matrix.ndim == 1 else vectors @ self.matrix.T

    def backward(self, coordinates: Floats) -> Floats:
        """The weights v A, for each public row v."""
        return coordinates * self.matrix if self.matrix.ndim == 1 else coordinates @ self.matrix

    def images(self, block: EncodedBatch) -> Iterator[tuple[slice, Floats, Floats]]:
        """Some rows at a time: A f and its norm, in multiples of `unit`. Needs a full matrix."""
        dense_columns = self._columns[: block.dense.shape[1]]
        diagonal = dense_columns.diagonal()
        # As the first metric of a table of numbers is; the product is the same, and far quicker.
        is_diagonal = dense_columns.shape == (self.outputs, self.outputs) and np.count_nonzero(
            dense_columns
        ) == np.count_nonzero(diagonal)
        count = max(256, _CELLS_AT_ONCE // self.outputs)
        for first in range(0, block.rows, count):
            at = slice(first, first + count)
            cells = block.dense[at]
            # Unlike `@`, `dot` uses BLAS for a single dense column too.
            images = cells * diagonal if is_diagonal else cells.astype(float).dot(dense_columns)
            yield at, images, kernels.complete_images(block.stored, self._columns, first, images)

    @functools.cached_property
    def _gram(self) -> Floats:
        # Exact: 2**20 * 2**20 * 2**12 outputs is under 2**53.
        return np.asarray(self._integers.T @ self._integers)

    @functools.cached_property
    def _diagonal_bound(self) -> Floats | None:
        """Scales s with |A f| <= |s f| for every f, if that is never far over, as where columns
        are independent. It saves a product with the matrix for each row.
        """
        roots = np.sqrt(self._gram.diagonal())
        if self.outputs > MOST_MIXED_FEATURES or not roots.all():
            return None
        # Each errs by about 1e-16 times the size.
        least, most = np.linalg.eigvalsh(self._gram / np.outer(roots, roots))[[0, -1]]
        return roots * np.sqrt(most) if most < self._excess * least else None

    def norms(self, block: EncodedBatch) -> Floats:
        """The norm of A f for each row. It may be over, but is never short by a relative 1e-9."""
        return block.remembered("norms", lambda: self._norms(block) * self.unit, self._token)

    def _norms(self, block: EncodedBatch) -> Floats:
        if self.matrix.ndim == 1:
            return kernels.diagonal_norms(block.stored, self._integers, self.order)
        if block.dense.shape[1] <= _FEW_DENSE and self.outputs <= MOST_MIXED_FEATURES:
            return kernels.gram_norms(block.stored, self._gram)
        if self._diagonal_bound is not None:
            return kernels.diagonal_norms(block.stored, self._diagonal_bound, 2)
        return np.concatenate([np.empty(0), *(n for _, _, n in self.images(block))])

    def apply_twice(self, limbs: Iterable[Integers], shift: int) -> Integers:
        """A S A' in the integer map, divided by 2**shift and rounded down, for a symmetric S that
        is a sum of `limbs_of`. It is exact, provided that the result fits an int64.
        """
        for _ in range(2):
            # Exact in float64: 2**12 products of a digit of 2**21 at most and an entry.
            products = (self._integers @ digit.astype(np.float64).T for digit in _carried(limbs))
            limbs = [product.astype(np.int64) for product in products]
        return sum(  # type: ignore[return-value]
            _shifted(digit, LIMB_BITS * place - shift)
            for place, digit in enumerate(_carried(limbs))
        )

    def apply(self, totals: Integers, shift: int) -> Integers:
        """The integer map of each row of exact sums, divided by 2**shift and rounded down.

        The product can need 96 bits, so it is taken in three limbs, each exact in float64. A
        shifted limb may wrap, but int64 adds modulo 2**64 and the caller's `shift` makes the
        true result fit. The error does not grow with the number of rows.
        """
        result = np.zeros((len(totals), self.outputs), np.int64)
        for place, limb in enumerate(limbs_of(totals)):
            floats = limb.astype(np.float64)
            mapped = floats * self._integers if self.matrix.ndim == 1 else floats @ self._integers.T
            result += _shifted(mapped.astype(np.int64), LIMB_BITS * place - shift)
        return result
