"""The targets and weights of a table's rows, for `score`. This is exact, and is no release."""

import warnings

import numpy as np

from hushfit._data.table.matching import EMPTY, Matcher
from hushfit._data.table.table import RawBatch, Table
from hushfit._model.model import Model
from hushfit._schema.columns import Numeric, NumericColumn
from hushfit._schema.layout import reading_of
from hushfit._utils.arrays import Floats
from hushfit.exceptions import DataWarning


def observed(model: Model, table: Table, *, weighted: bool) -> tuple[Floats, Floats]:
    """A class is given by its position, which is negative for a label that the model lacks.

    A row with no target has no weight. If `weighted`, the table's one extra holds the weights.
    """
    at, dialect = table.header.width, table.header.dialect
    target, matcher = model.schema.target, Matcher(model.classes or ())

    def read(cells: RawBatch, _number: int) -> Floats:
        if isinstance(target, NumericColumn):
            values = cells.column(at).numbers(reading_of(at, dialect.applied_to(target)))
        else:
            positions = matcher.positions(cells.column(at))
            values = np.where(positions == EMPTY, np.nan, positions)
        reading = reading_of(at + 1, dialect.applied_to(Numeric()))
        weights = cells.column(at + 1).numbers(reading) if weighted else cells.weights
        return np.column_stack([values, weights])

    both = np.concatenate(list(table.open().map(read)))
    usable = np.isfinite(both).all(axis=1)
    if not usable.all():
        message = f"{np.count_nonzero(~usable):,} rows with no target or weight are not scored"
        warnings.warn(message, DataWarning, stacklevel=4)
    values, weights = np.where(usable[:, np.newaxis], both, [1.0, 0.0]).T  # every score accepts a 1
    return values, weights
