"""Map each encoded row into fewer dimensions, by a public matrix.

Claim: a row's image depends on that row alone, so neighbouring tables stay neighbours and whatever
is asked of the images keeps its guarantee (Kasiviswanathan and Jin 2016). The matrix is rounded to
integers for which the product is exact in float64, in whatever order BLAS adds. A projection can
lengthen a row, so the image is clipped again. Guarded by tests/solvers/test_random_projection.py.
"""

import numpy as np
import scipy.sparse

from hushfit._data.encoding.rows import EncodedBatch
from hushfit._schema.layout import LARGEST_CELL, UNIT_CELL
from hushfit._utils.arrays import Array, Floats, kernel

_EXACT_BITS = 52 - LARGEST_CELL.bit_length()
_CELLS_AT_ONCE = 2**20


@kernel
def _store_clipped(images: Floats, cells_per_unit: float, out: Array) -> None:
    for row in range(images.shape[0]):
        squares = 0.0
        for value in images[row]:
            squares += value * value
        factor = min(cells_per_unit, (LARGEST_CELL - 1) / max(np.sqrt(squares), 1.0))
        for j in range(images.shape[1]):
            out[row, j] = int(images[row, j] * factor)


class Projection:
    """The features f become `matrix` f, clipped to norm `radius`, and then a 1 if `intercept`."""

    def __init__(self, matrix: Floats, steps: Floats, radius: float, *, intercept: bool) -> None:
        for_cells = matrix * steps
        bits = min(20, _EXACT_BITS - len(steps).bit_length())
        unit = float(np.abs(for_cells).max()) / 2**bits
        self._columns = np.ascontiguousarray(np.rint(for_cells / unit).T)
        self._cells_per_unit = unit * LARGEST_CELL / radius
        self.steps = np.array([radius / LARGEST_CELL] * len(matrix) + [1 / UNIT_CELL] * intercept)

    def __call__(self, block: EncodedBatch, _number: int) -> EncodedBatch:
        values = block.values.astype(np.float64), block.slots, block.starts
        stored = scipy.sparse.csr_array(values, shape=(block.rows, block.dimension))
        dense_columns = self._columns[: block.dense.shape[1]]
        cells = np.full((block.rows, len(self.steps)), UNIT_CELL, np.int16)
        count = max(1, _CELLS_AT_ONCE // max(dense_columns.shape))
        for first in range(0, block.rows, count):
            at = slice(first, first + count)
            images = block.dense[at].astype(np.float64) @ dense_columns + stored[at] @ self._columns
            _store_clipped(images, self._cells_per_unit, cells[at])
        nothing = np.zeros(block.rows + 1, np.int64), np.empty(0, np.int32), np.empty(0, np.int16)
        # Copies, since the batch that they come from may be unmapped from memory.
        return EncodedBatch(
            cells, *nothing, block.targets.copy(), block.weights.copy(), len(self.steps)
        )
