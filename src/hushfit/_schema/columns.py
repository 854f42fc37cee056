"""What is known of a table's columns in public. Whatever is left out is learned, at a charge."""

import datetime
import decimal
import enum
import math
import numbers
from collections.abc import Iterable, Set
from typing import Any, Literal, TypeVar

import msgspec
import numpy as np

from hushfit._utils.limits import MAX_LEVELS
from hushfit.exceptions import InputError

Label = str | bool | int | float

LARGEST_BOUND = 1e301  # so that a difference of bounds, and a small multiple of it, is finite
WIDEST_RANGE = 1e30  # in spreads; keeps every sum of squares of standardised cells finite
TARGET = "the target"
_EPOCH = datetime.datetime(1970, 1, 1, tzinfo=datetime.UTC)


class _Column(
    msgspec.Struct, frozen=True, forbid_unknown_fields=True, omit_defaults=True, tag_field="type"
):
    pass


class Numeric(_Column, frozen=True, tag="numeric"):
    """A numeric column, which gets one coefficient. Any field left at None is learned.

    Parameters
    ----------
    lower, upper : float, optional
        Finite bounds, to which cells are clamped in fitting and predicting. A regression's target
        is clamped only to declared bounds. Without `spread`, a feature's bound that lies far beyond
        its cells gives way to a learned one, with a warning.
    mean, spread : float, optional
        They standardise the column, and rough values will do. A cell that holds no number is read
        as `mean`.
    missing : bool, optional
        Whether empty cells get a coefficient of their own.
    decimal : "." or ",", optional
        The decimal mark of numbers in text.
    missing_codes : sequence, optional
        Numbers or texts that stand for an empty cell, such as -999 or "refused".

    Notes
    -----
    A column of a sparse matrix needs bounds that include zero, and takes no `mean`, `missing` or
    `missing_codes`.
    """

    lower: float | None = None
    upper: float | None = None
    mean: float | None = None
    spread: float | None = None
    missing: bool | None = None
    decimal: Literal[".", ","] | None = None
    missing_codes: tuple[Label, ...] = ()


class Date(_Column, frozen=True, tag="date"):
    """A date or time, modelled as days since 1970-01-01 UTC. Any field left at None is learned.

    Parameters
    ----------
    lower, upper, mean : date or float, optional
        As in `Numeric`, given as dates or as day counts. The bounds also settle the century of a
        two-digit year.
    spread : float, optional
        The rough standard deviation, in days.
    missing : bool, optional
        Whether empty cells get a coefficient of their own.
    day_first : bool, optional
        Whether 01/02/2024 is in February.
    missing_codes : sequence, optional
        As in `Numeric`, and also dates such as 9999-12-31.
    """

    lower: datetime.date | float | None = None
    upper: datetime.date | float | None = None
    mean: datetime.date | float | None = None
    spread: float | None = None
    missing: bool | None = None
    day_first: bool | None = None
    missing_codes: tuple[Label, ...] = ()


class Boolean(_Column, frozen=True, tag="boolean"):
    """A true or false column, modelled as 1 or 0. Any field left at None is learned.

    Parameters
    ----------
    mean : float, optional
        The rough share of true cells.
    missing : bool, optional
        Whether empty cells get a coefficient of their own.
    missing_codes : sequence, optional
        As in `Numeric`.
    """

    mean: float | None = None
    missing: bool | None = None
    missing_codes: tuple[Label, ...] = ()


class Categorical(_Column, frozen=True, tag="categorical"):
    """A column with one coefficient for each level. Any field left at None is learned.

    Parameters
    ----------
    levels : sequence, optional
        Texts, numbers or booleans. All other cells share the coefficient zero. The levels of a
        target are a classifier's classes, unless `classes` overrides them.
    missing : bool, optional
        Whether empty cells get a coefficient of their own.
    missing_codes : sequence, optional
        As in `Numeric`.

    Notes
    -----
    A cell takes the level with its exact spelling. Failing that, case, padding and Unicode form are
    ignored, and then values are compared to 15 digits, so "1.0" matches 1. Where the levels are yes
    and no, "Y", "true" and 1 all match yes.
    """

    levels: tuple[Label, ...] | None = None
    missing: bool | None = None
    missing_codes: tuple[Label, ...] = ()


class Ignore(_Column, frozen=True, tag="ignore"):
    """A column that is never read, such as an identifier. It may be absent when predicting."""


Column = Numeric | Date | Boolean | Categorical | Ignore
NumericColumn = Numeric | Date | Boolean
Described = TypeVar("Described", bound=Column)


def days(moment: datetime.date) -> float:
    if not isinstance(moment, datetime.datetime):
        moment = datetime.datetime.combine(moment, datetime.time())
    if moment.tzinfo is None:
        moment = moment.replace(tzinfo=datetime.UTC)
    return (moment - _EPOCH).total_seconds() / 86400


def as_float(value: object) -> float:
    """NaN for anything but a number that a float can hold."""
    if isinstance(value, bool) or not isinstance(value, numbers.Real | decimal.Decimal):
        return math.nan
    try:
        return float(value)
    except (OverflowError, ValueError):
        return math.nan


def _plain(value: object) -> object:
    """Without the NumPy or Enum wrapping, which a model file cannot hold."""
    if isinstance(value, np.float16 | np.float32):
        return float(str(value))
    if isinstance(value, np.generic) and value.dtype.kind not in "Mm":
        return value.item()
    return value.value if isinstance(value, enum.Enum) else value


def _is_label(value: object) -> bool:
    if type(value) is str:
        return value.encode(errors="replace").decode() == value
    return type(value) is bool or (type(value) in (int, float) and math.isfinite(as_float(value)))


def labels(place: str, values: object) -> tuple[Label, ...]:
    """Declared levels or classes, as plain Python values."""
    if isinstance(values, str | bytes) or not isinstance(values, Iterable):
        raise InputError(f"{place} must be a list of texts, numbers or booleans")
    plain: tuple[Any, ...] = tuple(map(_plain, values))
    for value in plain:
        if not _is_label(value):
            raise InputError(f"{place} must be texts, finite numbers or booleans, not {value!r}")
    if len(set(plain)) < len(plain):
        raise InputError(f"{place} hold a value twice; list each once")
    if len(plain) > MAX_LEVELS:
        raise InputError(f"{place} may number {MAX_LEVELS:,} at most")
    # A set's order changes from one run to the next.
    ordered = sorted(plain, key=lambda v: (type(v) is str, v)) if isinstance(values, Set) else plain
    return tuple(ordered)


def checked_column(place: str, column: object) -> Column:
    if not isinstance(column, Column):
        raise InputError(
            f"{place} must be described by Numeric, Date, Boolean, Categorical or Ignore, "
            f"not {column!r}"
        )
    for option, allowed in (
        ("missing", (True, False)),
        ("day_first", (True, False)),
        ("decimal", (".", ",")),
    ):
        if (value := _plain(getattr(column, option, None))) is None:
            continue
        if type(value) is not type(allowed[0]) or value not in allowed:
            raise InputError(f"{place}: {option} must be {allowed[0]!r} or {allowed[1]!r}")
        column = msgspec.structs.replace(column, **{option: value})
    if not isinstance(column, Ignore):
        column = msgspec.structs.replace(column, missing_codes=_codes(place, column.missing_codes))
    if isinstance(column, Categorical) and column.levels is not None:
        levels = labels(f"the levels of {place}", column.levels)
        if both := set(map(str, column.missing_codes)).intersection(map(str, levels)):
            raise InputError(f"{place}: {min(both)!r} is a level and a missing code; choose one")
        return msgspec.structs.replace(column, levels=levels)
    return _checked_numeric(place, column) if isinstance(column, NumericColumn) else column


def _codes(place: str, given: object) -> tuple[Label, ...]:
    if isinstance(given, tuple | list):
        given = [str(v) if isinstance(v, datetime.date | np.datetime64) else v for v in given]
    return () if given is None else labels(f"the missing_codes of {place}", given)


def codes_of(column: Column | None) -> tuple[Label, ...]:
    return getattr(column, "missing_codes", ())


def with_codes_of(declared: Column | None, column: Described) -> Described:
    """`column`, which was made from `declared`, with the missing codes of that."""
    codes = codes_of(declared)
    return msgspec.structs.replace(column, missing_codes=codes) if codes else column


def _day_count(value: object) -> float:
    if isinstance(value, str | np.datetime64):
        try:
            value = datetime.datetime.fromisoformat(str(value))
        except ValueError:
            return math.nan
    # pandas' NaT is a date that differs from itself.
    return days(value) if isinstance(value, datetime.date) and value == value else as_float(value)


def _checked_numeric(place: str, column: NumericColumn) -> NumericColumn:
    figures: dict[str, float] = {}
    for name in ("lower", "upper", "mean", "spread"):
        value = getattr(column, name, None)
        if value is None:
            continue
        is_moment = isinstance(column, Date) and name != "spread"
        figures[name] = _day_count(value) if is_moment else as_float(value)
        if not abs(figures[name]) <= LARGEST_BOUND:
            wanted = f"a number within {LARGEST_BOUND:g} of zero"
            raise InputError(
                f"{place}: {name} must be {'a date such as 2024-01-31' if is_moment else wanted}, "
                f"not {value!r}; leave it out to have it learned"
            )
    ends = (0.0, 1.0) if isinstance(column, Boolean) else (-math.inf, math.inf)
    lower, upper = figures.get("lower", ends[0]), figures.get("upper", ends[1])
    if lower > upper:
        raise InputError(f"{place}: lower ({lower:g}) is above upper ({upper:g}); swap them")
    if "mean" in figures and not lower <= figures["mean"] <= upper:
        raise InputError(f"{place}: mean must lie between {lower:g} and {upper:g}")
    if figures.get("spread", 1.0) <= 0:
        raise InputError(f"{place}: spread must be positive")
    # A target may have no bounds at all, so none is too wide for it.
    if place != TARGET and math.inf > upper - lower > WIDEST_RANGE * figures.get(
        "spread", math.inf
    ):
        raise InputError(f"{place}: spread is far too small for these bounds; narrow them")
    return msgspec.structs.replace(column, **figures)
