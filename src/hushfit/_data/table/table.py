"""A raw table: its public header, and its cells in batches."""

import copy
import dataclasses
import math
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from hushfit._data.columns import RawColumn
from hushfit._data.storage.partitions import Partitions
from hushfit._schema.header import Header
from hushfit._schema.layout import ParseOptions
from hushfit._utils.arrays import Array, Floats, Integers


class RawBatch:
    """One batch of a raw table. A column is converted on first use, which is after the charge.

    `matrix` is the NumPy or CSR matrix behind the leading columns, if there is one. `weights`
    lie in [0, 1], and those of one privacy unit add up to 1 at most; None means all ones.
    """

    def __init__(
        self,
        rows: int,
        load: Callable[[int], RawColumn],
        matrix: Any = None,
        weights: Floats | None = None,
    ) -> None:
        self.rows = rows
        self.matrix = matrix
        self._load = load
        self._weights = weights
        self._columns: dict[int, RawColumn] = {}

    @property
    def weights(self) -> Floats:
        return np.ones(self.rows) if self._weights is None else self._weights

    def with_weights(self, weights: Floats) -> "RawBatch":
        """The same cells, sharing the columns that are converted already."""
        weighted = copy.copy(self)
        weighted._weights = weights
        return weighted

    def with_columns(self, columns: dict[int, RawColumn]) -> "RawBatch":
        """The same rows, with these columns in place of its own."""
        changed = copy.copy(self)
        changed._columns = self._columns | columns
        if isinstance(self.matrix, np.ndarray) and min(columns) < self.matrix.shape[1]:
            changed.matrix = None
        return changed

    @property
    def sparse(self) -> bool:
        return self.matrix is not None and not isinstance(self.matrix, np.ndarray)

    def column(self, index: int) -> RawColumn:
        if index not in self._columns:
            self._columns[index] = self._load(index)
        return self._columns[index]

    def numbers(self, readings: Sequence[ParseOptions]) -> Floats:
        """A row-major float64 matrix with one column for each reading. Never write to it."""
        if isinstance(self.matrix, np.ndarray) and all(
            reading.kind == "number" and reading.column < self.matrix.shape[1]
            for reading in readings
        ):
            wanted = [reading.column for reading in readings]
            whole = wanted == list(range(self.matrix.shape[1]))
            return _for_kernels(self.matrix if whole else self.matrix[:, wanted])
        if len(readings) == 1:
            return _for_kernels(self.column(readings[0].column).numbers(readings[0])[:, np.newaxis])
        numbers = np.empty((self.rows, len(readings)))
        for position, reading in enumerate(readings):
            numbers[:, position] = self.column(reading.column).numbers(reading)
        return numbers

    def entries(self, wanted: Integers) -> Any:
        """The chosen columns of a sparse batch, as CSR in float64 with each entry stored once."""
        whole = len(wanted) == self.matrix.shape[1] and not (wanted[1:] <= wanted[:-1]).any()
        chosen = (self.matrix if whole else self.matrix[:, wanted]).astype(np.float64)
        chosen.sum_duplicates()
        chosen.eliminate_zeros()
        return chosen


def _for_kernels(matrix: Array) -> Floats:
    # A read-only array would make Numba compile each kernel a second time.
    return np.require(matrix, np.float64, ["C_CONTIGUOUS", "ALIGNED", "WRITEABLE", "ENSUREARRAY"])


class WeightColumn(NamedTuple):
    """Where the user's weights are, and the weight that counts as one whole row.

    If they are `deferred`, every positive weight counts as a whole row in `RawBatch`, and is left
    for the encoder to apply. The default cap of 1 then stands for none.
    """

    reading: ParseOptions
    cap: float
    deferred: bool = False

    @property
    def limit(self) -> float:
        """The largest weight, as a multiple of the cap."""
        return math.inf if self.deferred and self.cap == 1 else 1.0

    def given(self, cells: RawBatch) -> Floats:
        """As multiples of the cap. Whatever is not a finite number above zero is zero."""
        given = cells.column(self.reading.column).numbers(self.reading).astype(np.float64)
        return np.where(np.isfinite(given) & (given > 0), given / self.cap, 0.0)

    def of(self, cells: RawBatch) -> Floats:
        return np.minimum(self.given(cells), self.limit)


class UnknownKeys(NamedTuple):
    """Of records that name their own columns: where their keys are, and the same rows as a table
    that has some released keys for columns too.
    """

    column: int
    with_keys: Callable[[Sequence[str]], "Table"]


@dataclasses.dataclass(frozen=True)
class Table:
    """`open` is called once, after the charge. Until then nothing is learned from a cell.

    `set_aside` names the columns that hold identifiers or weights, and so are not in the header.
    With `unknown_keys`, the header holds only the columns that the caller named.
    `rounded` says of each extra whether it is of 64-bit integers that had to be read as floats.
    `refuse_damage` comes before a charge, and raises for no table that is stored whole.
    """

    header: Header
    open: Callable[[], Partitions[RawBatch]]
    weight_column: WeightColumn | None = None
    set_aside: tuple[str, ...] = ()
    unknown_keys: UnknownKeys | None = None
    rounded: tuple[bool, ...] = ()
    refuse_damage: Callable[[], None] = lambda: None
