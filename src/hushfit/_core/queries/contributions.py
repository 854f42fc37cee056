"""Weigh the rows so that a whole person, or a heavy row, counts for one row at most.

Assumes that two rows are one person's exactly if their identifiers match.
Claim: a row's weight depends on its own person's rows alone, and a person's weights add up to one
at most. Every query scales a row by its weight, so its sensitivity holds for a person, under
either relation.
Source: the triangle inequality. With `nonnegative_inner_products`, a query's vectors lie in a
convex cone, as their sums do.
Guarded by tests/pipeline/test_people.py, which replays whole fits on a person of extreme rows.
"""

import dataclasses
import functools
from collections.abc import Callable

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.counts import fixed_point
from hushfit._data.encoding.encoder import Encoder
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._data.storage.partitions import Partitions
from hushfit._data.table.identifiers import identities
from hushfit._data.table.table import RawBatch, Table, WeightColumn
from hushfit._schema.header import Header
from hushfit._schema.layout import Layout, ParseOptions, Target
from hushfit._schema.text import CellType
from hushfit._utils.arrays import Array, Floats, Integers

MOST_ROWS_OF_A_PERSON = 2**16  # the threshold for naming a level grows with its logarithm


def bounded(table: Table, *, person: bool, max_weight: float | None) -> Table:
    """`table` carries as extra columns: the identifiers, the weights, or both."""
    header, first_extra = table.header, len(table.header.names)
    weight_column = None
    if max_weight is not None:
        decimal = header.dialect.decimal or header.dialect.decimal_hint or "."
        weight_column = WeightColumn(
            ParseOptions(first_extra + person, decimal=decimal), max_weight
        )
        header = dataclasses.replace(header, weighted=True)
    if person:
        header = dataclasses.replace(header, unit="person", rows_per_unit=MOST_ROWS_OF_A_PERSON)
    opener = _Opener(table.open, header, weight_column)
    return dataclasses.replace(table, header=header, open=opener, weight_column=weight_column)


def with_deferred_weights(table: Table) -> Table:
    """The same table, for a fit that bounds each weighted score and so needs no cap on weights."""
    if table.weight_column is None or not isinstance(table.open, _Opener):
        return table
    weight_column, unknown_keys = table.weight_column._replace(deferred=True), table.unknown_keys
    if unknown_keys is not None:
        with_keys = unknown_keys.with_keys
        unknown_keys = unknown_keys._replace(
            with_keys=lambda keys: with_deferred_weights(with_keys(keys))
        )
    opener = dataclasses.replace(table.open, weight_column=weight_column)
    return dataclasses.replace(
        table, open=opener, weight_column=weight_column, unknown_keys=unknown_keys
    )


@dataclasses.dataclass(frozen=True)
class _Opener:
    open: Callable[[], Partitions[RawBatch]]
    header: Header
    weight_column: WeightColumn | None

    def __call__(self) -> Partitions[RawBatch]:
        parts, weight_column = self.open(), self.weight_column
        if self.header.unit == "row":
            return (
                parts
                if weight_column is None
                else parts.map(functools.partial(_alone, weight_column))
            )
        describe = functools.partial(_records, self.header)
        return parts.by_key(describe, _shares, functools.partial(_weighted, weight_column))


def _records(header: Header, cells: RawBatch, number: int) -> Array:
    """Each row's key, and then whether its target's cell holds anything."""
    filled = np.ones(cells.rows, np.uint64)
    if header.has_target:
        target = cells.column(header.width)
        codes, forms = target.distinct()
        # A word such as "NA" may yet turn out to be a class.
        missing = np.flatnonzero(forms == CellType.MISSING)
        blank = missing[np.array([value in (None, "") for value in target.values(missing)], bool)]
        filled[np.isin(codes, blank)] = 0
    return np.column_stack([identities(len(header.names), cells, number), filled])


def _shares(records: Array) -> Floats:
    """One over the number of rows of the same person. A row with a blank target gets zero and is
    not counted, unless its person has no other kind.

    A row with no identifier gets zero. It may be anyone's, so counting it alone would let a person
    count twice, and pooling such rows would let one person change the weights of others.
    """
    order = np.lexsort(records[:, :-1].T)
    keys, filled = records[order, :-1], records[order, -1] > 0
    starts_a_person = np.ones(len(order), bool)
    starts_a_person[1:] = (keys[1:] != keys[:-1]).any(axis=1)
    people = np.cumsum(starts_a_person)
    counted = filled | (np.bincount(people, filled)[people] == 0)
    sizes = np.bincount(people, counted)[people]
    # Rounded down, so that a person's shares cannot add up to a hair over one.
    share = np.where(sizes > 1, np.nextafter(1 / sizes, 0), 1.0)
    shares = np.empty(len(order))
    shares[order] = share * (counted & keys.any(axis=1) & (sizes <= MOST_ROWS_OF_A_PERSON))
    return shares


def _weighted(weight_column: WeightColumn | None, cells: RawBatch, shares: Floats) -> RawBatch:
    if weight_column is not None:
        given = weight_column.given(cells)
        shares = shares * (given > 0 if weight_column.deferred else np.minimum(given, 1.0))
    return cells.with_weights(shares)


def _alone(weight_column: WeightColumn, cells: RawBatch, _number: int) -> RawBatch:
    return _weighted(weight_column, cells, cells.weights)


class WeightedEncoder(Encoder):
    """Applies deferred weights after all, cut down to the cap, for a solver that needs that."""

    def __init__(self, layout: Layout, target: Target | None, weight_column: WeightColumn) -> None:
        super().__init__(layout, target)
        self._weight_column = weight_column._replace(deferred=False)

    def __call__(self, cells: RawBatch, number: int = 0) -> EncodedBatch:
        return super().__call__(_alone(self._weight_column, cells, number))


@dataclasses.dataclass(frozen=True)
class HeavyRows(Query):
    """The rows whose weight was cut down to the cap. Claim: a row adds its weight at most."""

    weight_column: WeightColumn

    reads = "cells"
    nonnegative_inner_products = True
    bound = ONE
    size = 1

    def partial(self, part: RawBatch) -> Integers:
        return np.array([fixed_point(part.weights)[self.weight_column.given(part) > 1].sum()])
