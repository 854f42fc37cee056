"""Join a declared schema to a header, and refuse what cannot work, before any charge."""

import difflib
from collections.abc import Callable, Sequence

from msgspec.structs import replace

from hushfit._schema.columns import (
    LARGEST_BOUND,
    WIDEST_RANGE,
    Boolean,
    Categorical,
    Column,
    Date,
    Ignore,
    Numeric,
    labels,
    with_codes_of,
)
from hushfit._schema.header import TEXT_KINDS, Header, Kind
from hushfit._schema.positional import ColumnsByPosition, name_at, position_named
from hushfit._schema.schema import Schema
from hushfit._schema.text import normalize_name
from hushfit._utils.limits import MAX_CLASSES, MAX_FACTOR
from hushfit._utils.sequences import runs_of
from hushfit.exceptions import InputError

NO_CLASSES_WITHOUT_DELTA = (
    "with delta=0 the class labels cannot be learned; declare them with classes= (--classes), or "
    "allow a delta"
)
_BY_KIND: dict[Kind, Column] = {
    "number": Numeric(),
    "boolean": Boolean(),
    "date": Date(),
    "category": Categorical(),
}


def declared_columns(header: Header, schema: Schema) -> list[Column | None]:
    """What is known of each column, the target included. None means text of unknown type."""
    columns, described = list(map(_BY_KIND.get, header.kinds)), schema.columns
    if (
        header.sparse
        and isinstance(described, ColumnsByPosition)
        and len(described) <= header.width
    ):
        columns[: len(described)], described = described.in_order, {}
    find = _finder(header)
    for name, column in described.items():
        index = find(name)
        if index is None:
            near = difflib.get_close_matches(name, header.names[:1000], n=1)
            fix = f"did you mean {near[0]!r}?" if near else "remove it from the schema"
            raise InputError(f"the schema describes a column {name!r} that the table lacks; {fix}")
        _refuse_remote_bound(name, column)
        _refuse_vanishing_range(name, column)
        columns[index] = column
    if header.has_target and schema.target is not None:
        columns[-1] = schema.target
    if header.sparse:
        first = 0
        for alike, length in runs_of(columns[: header.width]):
            columns[first : first + length] = [_for_sparse_matrix(name_at(first), alike)] * length
            first += length
    return columns


def _finder(header: Header) -> Callable[[str], int | None]:
    """Finds the position of a name, spelled exactly or else despite case and padding."""
    first = header.width if header.sparse else 0
    exact = {name: k for k, name in reversed(list(enumerate(header.names[first:], first)))}
    folded = {normalize_name(name): index for name, index in exact.items()}

    def find(name: str) -> int | None:
        position = position_named(normalize_name(name))
        if position is not None and position < first:
            return position
        return exact.get(name, folded.get(normalize_name(name)))

    return find


def _refuse_remote_bound(name: str, column: Column) -> None:
    """With one bound declared, the range is learned too late for the schema's own check."""
    if isinstance(column, Numeric) and column.spread and None in (column.lower, column.upper):
        bound = column.lower or column.upper or 0.0
        if abs(bound) > WIDEST_RANGE * column.spread:
            raise InputError(f"column {name!r}: spread is far too small for its bound; narrow that")


def _refuse_vanishing_range(name: str, column: Column) -> None:
    """No float divides so narrow a range into knots or bins."""
    lower, upper = (column.lower, column.upper) if isinstance(column, Numeric) else (None, None)
    if lower is not None and upper is not None and 0 < upper - lower < 1 / LARGEST_BOUND:
        raise InputError(f"column {name!r}: its bounds are too close to be used; rescale it")


def _for_sparse_matrix(name: str, column: Column | None) -> Column:
    if isinstance(column, Ignore):
        return column
    if (
        not isinstance(column, Numeric)
        or not (column.lower or 0) <= 0 <= (column.upper or 0)
        or column.mean
        or column.missing
    ):
        raise InputError(
            f"column {name!r} of a sparse matrix must be Ignore, or Numeric with bounds round "
            "zero and no mean or missing flag"
        )
    return replace(column, mean=0.0, missing=False)


def as_classes(column: Column | None, classes: object) -> Categorical:
    """The target of a classifier."""
    declared = column
    if classes is not None:
        column = Categorical(labels("classes", classes))
    elif isinstance(column, Boolean):
        column = Categorical((False, True))
    if not isinstance(column, Categorical):
        column = Categorical()
    if column.levels is not None and not 2 <= len(column.levels) <= MAX_CLASSES:
        raise InputError(f"classes must list from 2 to {MAX_CLASSES:,} labels")
    return with_codes_of(declared, column)


def as_number(header: Header, column: Column | None) -> Column:
    """The target of a regression."""
    if isinstance(column, Categorical) and column.levels is None:
        return with_codes_of(column, Numeric())
    if isinstance(column, Categorical | Ignore):
        raise InputError(
            f"the target {header.names[-1]!r} is declared {type(column).__name__}, and a "
            "regression needs a number; fit a classifier, or declare it Numeric"
        )
    return column or Numeric()


def lacks_levels(column: Column | None) -> bool:
    return column is None or (isinstance(column, Categorical) and column.levels is None)


def lacks_moments(column: Column | None) -> bool:
    return isinstance(column, Numeric | Date) and None in (column.mean, column.spread)


def refuse_unnamed_levels(header: Header, columns: list[Column | None]) -> None:
    """Pure DP cannot name a value that only the rows hold."""
    for index, (name, kind, column) in enumerate(
        zip(header.names, header.kinds, columns, strict=True)
    ):
        if lacks_levels(column) and (column is not None or kind != "untyped"):
            if header.has_target and index == header.width:
                raise InputError(NO_CLASSES_WITHOUT_DELTA)
            raise InputError(
                f"with delta=0 the levels of column {name!r} cannot be learned; declare the column "
                "in a schema, or allow a delta"
            )


def refuse_empty_model(features: Sequence[Column | None], *, intercept: bool) -> None:
    """For columns as they are declared, and again as they are learned."""

    def gives_no_feature(column: Column | None) -> bool:
        if isinstance(column, Categorical):
            return column.levels == () and not column.missing
        return isinstance(column, Ignore)

    if not intercept and all(map(gives_no_feature, features)):
        raise InputError(
            "no column is left to fit on; declare one in a schema, or fit an intercept"
        )


def refuse_extreme_factor(name: str, value: float) -> None:
    if not 1 / MAX_FACTOR <= value <= MAX_FACTOR:
        raise InputError(
            f"{name} must be between {1 / MAX_FACTOR:g} and {MAX_FACTOR:g}, not {value:g}"
        )


def needs_survey(header: Header, index: int, column: Column | None) -> bool:
    """Whether text is of unknown type, or may be in a style that nothing public settles."""
    if column is None:
        return True
    if header.kinds[index] not in TEXT_KINDS:
        return False
    if isinstance(column, Numeric):
        return column.decimal is None
    return isinstance(column, Date) and column.day_first is None
