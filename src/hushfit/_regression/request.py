"""Join a specification to a table and a schema, and refuse what cannot work, before any charge."""

import contextlib
import dataclasses
import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from hushfit._core.queries.contributions import with_deferred_weights
from hushfit._core.spec import Privacy
from hushfit._data.sources import Selection, Table, select
from hushfit._inference.families import Family
from hushfit._inference.fitting import MOST_COEFFICIENTS, SCHEMA_CAUTION
from hushfit._pipeline.fit import Plan
from hushfit._pipeline.weights import table_with_units
from hushfit._preprocess.declared import declared_columns, refuse_extreme_factor
from hushfit._regression.coding import products_of
from hushfit._regression.specification import Factor, Specification
from hushfit._schema.columns import Boolean, Categorical, Column, Ignore, Label, with_codes_of
from hushfit._schema.expressions import Cell, cells_read_as_numbers, columns_of, is_test
from hushfit._schema.schema import Schema
from hushfit._schema.text import normalize_name
from hushfit.exceptions import InputError

MOST_GROUPS = 100
TRUTHS = (False, True)


@dataclasses.dataclass(frozen=True)
class Request:
    """A regression that has passed every check that needs no rows.

    `columns` is what is declared of each column that it reads. `floats` are those of a float dtype.
    """

    specification: Specification
    family: Family
    columns: dict[str, Column | None]
    floats: frozenset[str]
    average_rows: bool


def known_levels(factor: Factor, columns: Mapping[str, Column | None]) -> tuple[Label, ...] | None:
    """Those that are public. None if they must be learned, or if the factor is a number."""
    column = columns[factor.value.column] if isinstance(factor.value, Cell) else None
    if factor.kind not in (None, "levels"):
        return None
    if factor.levels is not None:
        return factor.levels
    if is_test(factor.value) or isinstance(column, Boolean):
        return TRUTHS
    return column.levels if isinstance(column, Categorical) else None


def is_category(factor: Factor, columns: Mapping[str, Column | None]) -> bool:
    if factor.kind is None and isinstance(factor.value, Cell):
        return isinstance(columns[factor.value.column], Categorical | Boolean)
    return factor.kind == "levels"


def numbers_read_by(factor: Factor) -> list[str]:
    """The columns that must hold numbers."""
    if factor.kind in (None, "levels") and isinstance(factor.value, Cell):
        return []
    return [cell.column for cell in cells_read_as_numbers(factor.value)]


def position_of(reference: Label | None, levels: Sequence[Label]) -> int | None:
    """As in statsmodels, a whole number among levels that are texts is a position."""
    if reference is None:
        return 0
    for key in (lambda level: level, lambda level: normalize_name(str(level))):
        if key(reference) in (keys := list(map(key, levels))):
            return keys.index(key(reference))
    if type(reference) is int and all(isinstance(level, str) for level in levels):
        return reference % len(levels) if -len(levels) <= reference < len(levels) else None
    return None


def planned(
    specification: Specification,
    family: Family,
    data: Any,
    added: Mapping[str, Any],
    privacy: Privacy,
    schema: Schema,
    *,
    groups: Any,
    weights: Any,
    max_weight: object,
    average: object,
    purpose: str,
) -> tuple[Request, Plan]:
    """`added` holds the cells of any column that is not in `data`."""
    if average not in ("person", "row"):
        raise InputError(f"average must be 'person' or 'row', not {average!r}")
    kind = "levels" if family.role == "classes" else "number"
    response = dataclasses.replace(specification.response, kind=kind)  # type: ignore[arg-type]
    specification = dataclasses.replace(specification, response=response)
    names = [name for name in specification.columns if name not in added]
    selections: list[Selection] = []

    def make_table(extras: Sequence[Any] = ()) -> Table:
        with _pointing_at_a_column(specification):
            selections.append(select(data, names, added, extras, neighbors=privacy.neighbors))
        return selections[0].table

    table = with_deferred_weights(table_with_units(make_table, None, groups, weights, max_weight))
    if table.weight_column is not None:
        refuse_extreme_factor("max_weight", table.weight_column.cap)
    columns = _declared(specification, table, schema, selections[0].available)
    if privacy.delta == 0:
        specification = _without_learned_levels(specification, table, columns)
    _check_levels(specification, family, columns)
    names_levels = None in columns.values() or any(
        is_category(factor, columns) and known_levels(factor, columns) is None
        for factor in specification.everything
    )
    budget = privacy.budget(names_levels=names_levels)
    plan = Plan(
        table,
        list(columns.values()),
        privacy,
        budget,
        schema.rows,
        purpose,
        lambda _: None,
        SCHEMA_CAUTION,
    )
    return Request(specification, family, columns, selections[0].floats, average == "row"), plan


@contextlib.contextmanager
def _pointing_at_a_column(specification: Specification) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        for factor in specification.everything:
            if any(f"no column {name!r}" in str(error) for name in columns_of(factor.value)):
                raise factor.source.fault(str(error)) from None
        raise


def _declared(
    specification: Specification, table: Table, schema: Schema, available: Sequence[str] | None
) -> dict[str, Column | None]:
    """None stands for text whose type must be learned."""
    header = table.header
    if available is not None:  # refuses a schema that describes a column which the table lacks
        declared_columns(header.of_numbers(available), schema)
    given = {normalize_name(name): column for name, column in schema.columns.items()}
    if schema.target is not None and len(read := columns_of(specification.response.value)) == 1:
        given[normalize_name(read[0])] = schema.target
    found = {n: schema.columns.get(n, given.get(normalize_name(n))) for n in header.names}
    own = {name: column for name, column in found.items() if column is not None}
    columns = dict(zip(header.names, declared_columns(header, Schema(own)), strict=True))
    for name, kind in zip(header.names, header.kinds, strict=True):
        column = columns[name]
        readers = [f for f in specification.everything if name in columns_of(f.value)]
        if isinstance(column, Ignore):
            raise readers[0].source.fault(f"column {name!r} is declared Ignore; declare its type")
        if numeric := [factor for factor in readers if name in numbers_read_by(factor)]:
            has_words = any(isinstance(level, str) for level in getattr(column, "levels", ()) or ())
            if has_words or (name not in own and kind in ("text", "category")):
                raise numeric[0].source.fault(
                    f"column {name!r} holds text or categories, where a number is needed; if it "
                    "is a number, declare it Numeric, Date or Boolean in a schema"
                )
        elif all(f.kind for f in readers) and not isinstance(column, Categorical | Boolean):
            columns[name] = with_codes_of(column, Categorical())
    return columns


def _without_learned_levels(
    specification: Specification, table: Table, columns: Mapping[str, Column | None]
) -> Specification:
    """Pure DP cannot name a value. A target of numbers or yes and no needs no name."""
    kinds, response = (
        dict(zip(table.header.names, table.header.kinds, strict=True)),
        specification.response,
    )
    is_text = isinstance(response.value, Cell) and kinds[response.value.column] in (
        "text",
        "category",
    )
    if response.kind == "levels" and known_levels(response, columns) is None and not is_text:
        response = dataclasses.replace(response, levels=TRUTHS)
    specification = dataclasses.replace(specification, response=response)
    for factor in specification.everything:
        is_open_text = factor.kind is None and kinds[columns_of(factor.value)[0]] == "text"
        lacks_levels = is_category(factor, columns) and known_levels(factor, columns) is None
        if lacks_levels or (is_open_text and columns[columns_of(factor.value)[0]] is None):
            raise factor.source.fault(
                "with delta=0 levels cannot be learned; declare them in a schema, or allow a delta"
            )
    return specification


def _check_levels(
    specification: Specification, family: Family, columns: Mapping[str, Column | None]
) -> None:
    factors, by = specification.factors, specification.by
    for factor in specification.everything:
        levels = known_levels(factor, columns)
        if levels == () and is_category(factor, columns):
            raise factor.source.fault("no level is declared; list them, or have them learned")
        if levels and position_of(factor.reference, levels) is None:
            raise factor.source.fault(f"the reference {factor.reference!r} is no declared level")
    if by is not None:
        if len(known_levels(by, columns) or ()) > MOST_GROUPS:
            raise by.source.fault(f"there are over {MOST_GROUPS} groups; declare fewer levels")
        for factor in (specification.response, *factors):
            if factor.value == by.value:
                raise factor.source.fault("this is constant in each group of by; leave it out")
    least = {
        factor: len(known_levels(factor, columns) or TRUTHS)
        for factor in (specification.response, *factors)
        if is_category(factor, columns)
    }
    refuse_wide(count_coefficients(specification, family, least))


def count_coefficients(
    specification: Specification, family: Family, levels: Mapping[Factor, int]
) -> int:
    """If the categories have so many levels. The terms of one with none are left out."""
    factors = specification.factors
    sizes = {k: levels[factor] for k, factor in enumerate(factors) if factor in levels}

    def columns(index: int, unreduced: Sequence[int]) -> int:
        if index in sizes:
            return sizes[index] - (index not in unreduced)
        spline = factors[index].spline
        return 1 if spline is None else spline.columns

    terms = [term for term in specification.terms if 0 not in map(sizes.get, term)]
    products = products_of(terms, set(sizes))
    width = sum(math.prod(columns(k, p.unreduced) for k in p.variables) for p in products)
    return family.size(width, levels.get(specification.response, 0))


def refuse_wide(coefficients: int) -> None:
    if coefficients > MOST_COEFFICIENTS:
        raise InputError(
            f"the formula has {coefficients:,} coefficients, and may have {MOST_COEFFICIENTS} at "
            "most; drop terms, or merge levels"
        )
