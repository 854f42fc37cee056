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

import numpy as np

from hushfit._core.queries.base import ONE, Query
from hushfit._core.queries.counts import fixed_point
from hushfit._data.storage.partitions import Partitions
from hushfit._data.table.identifiers import identities
from hushfit._data.table.table import RawBatch, Table, WeightColumn
from hushfit._schema.layout import ParseOptions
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

    def open_weighted() -> Partitions[RawBatch]:
        parts = table.open()
        if not person:
            return (
                parts
                if weight_column is None
                else parts.map(functools.partial(_alone, weight_column))
            )
        describe = functools.partial(identities, first_extra)
        return parts.by_key(describe, _shares, functools.partial(_weighted, weight_column))

    return dataclasses.replace(
        table, header=header, open=open_weighted, weight_column=weight_column
    )


def _shares(keys: Array) -> Floats:
    """One over the number of rows of the same person.

    A row with no identifier gets zero. It may be anyone's, so counting it alone would let a person
    count twice, and pooling such rows would let one person change the weights of others.
    """
    order = np.lexsort(keys.T)
    ordered = keys[order]
    starts_a_person = np.ones(len(order), bool)
    starts_a_person[1:] = (ordered[1:] != ordered[:-1]).any(axis=1)
    people = np.cumsum(starts_a_person)
    sizes = np.bincount(people)[people]
    # Rounded down, so that a person's shares cannot add up to a hair over one.
    share = np.where(sizes > 1, np.nextafter(1 / sizes, 0), 1.0)
    shares = np.empty(len(order))
    shares[order] = share * (ordered.any(axis=1) & (sizes <= MOST_ROWS_OF_A_PERSON))
    return shares


def _given_weights(weight_column: WeightColumn, cells: RawBatch) -> Floats:
    """As multiples of the cap. Whatever is not a finite number above zero is zero."""
    given = (
        cells.column(weight_column.reading.column).numbers(weight_column.reading).astype(np.float64)
    )
    return np.where(np.isfinite(given) & (given > 0), given / weight_column.cap, 0.0)


def _weighted(weight_column: WeightColumn | None, cells: RawBatch, shares: Floats) -> RawBatch:
    if weight_column is not None:
        shares = shares * np.minimum(_given_weights(weight_column, cells), 1.0)
    return cells.with_weights(shares)


def _alone(weight_column: WeightColumn, cells: RawBatch, _number: int) -> RawBatch:
    return _weighted(weight_column, cells, cells.weights)


@dataclasses.dataclass(frozen=True)
class HeavyRows(Query):
    """The rows whose weight was cut down to the cap. Claim: a row adds its weight at most."""

    weight_column: WeightColumn

    reads = "cells"
    nonnegative_inner_products = True
    bound = ONE
    size = 1

    def partial(self, part: RawBatch) -> Integers:
        return np.array(
            [fixed_point(part.weights)[_given_weights(self.weight_column, part) > 1].sum()]
        )
