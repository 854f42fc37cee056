"""The terms of an additive model: a value at each point of one axis, or of a grid of two.

Between knots the value is interpolated, so a row sets two features for each numeric axis.
"""

import calendar
import datetime
import itertools
import math
from collections.abc import Mapping, Sequence
from typing import Literal

import msgspec
import numpy as np

from hushfit._schema.columns import Categorical, Column, Date, Label, NumericColumn
from hushfit._schema.layout import Layout
from hushfit._schema.scales import reading_of
from hushfit._schema.terms import Factor, SparseTerm
from hushfit._utils.arrays import Array, Floats

_FURTHEST_DAY = 1e9  # its seconds fit an int64
_WEEKDAY_OF_DAY_ZERO = calendar.THURSDAY
_PERIODS = {
    "hour": [f"{hour:02}" for hour in range(24)],
    "weekday": ["Mon", "Tue", "Wed", "Thu", "Fri", "Sat", "Sun"],
    "month": ["Jan", "Feb", "Mar", "Apr", "May", "Jun", "Jul", "Aug", "Sep", "Oct", "Nov", "Dec"],
}


class _Axis(msgspec.Struct, frozen=True, forbid_unknown_fields=True, tag_field="type"):
    column: str

    @property
    def title(self) -> str:
        return self.column


class Knots(_Axis, frozen=True, tag="knots"):
    """A linear B-spline basis, which is constant beyond its ends and zero for an empty cell."""

    knots: tuple[float, ...]

    def __post_init__(self) -> None:
        gaps = [right - left for left, right in itertools.pairwise(self.knots)]
        if not (gaps and all(0 < gap < math.inf for gap in gaps)):
            raise ValueError("knots must be two or more increasing numbers")

    def labels(self, described: Column) -> list[str]:
        return [*map(_moment if isinstance(described, Date) else "{:.12g}".format, self.knots)]

    def locate(self, cells: Array) -> tuple[Array, Floats]:
        place = np.interp(cells, self.knots, np.arange(len(self.knots)))
        present = np.isfinite(cells)
        left = np.minimum(np.where(present, place, 0).astype(np.int64), len(self.knots) - 2)
        parts = np.column_stack([left + 1 - place, place - left])
        return np.column_stack([left, left + 1]), np.where(present[:, np.newaxis], parts, 0.0)


class Period(_Axis, frozen=True, tag="period"):
    """An indicator for each hour, weekday or month of a date, in UTC."""

    unit: Literal["hour", "weekday", "month"]

    @property
    def title(self) -> str:
        return f"{self.unit}({self.column})"

    def labels(self, described: Column) -> list[str]:
        return _PERIODS[self.unit]

    def locate(self, cells: Array) -> tuple[Array, Floats]:
        present = np.abs(cells) < _FURTHEST_DAY
        hours = np.rint(np.where(present, cells, 0) * 86400).astype(np.int64) // 3600
        if self.unit == "month":
            count = hours.astype("datetime64[h]").astype("datetime64[M]").astype(np.int64)
        else:
            count = hours if self.unit == "hour" else hours // 24 + _WEEKDAY_OF_DAY_ZERO
        return count[:, np.newaxis] % len(_PERIODS[self.unit]), present[:, np.newaxis].astype(float)


class Groups(_Axis, frozen=True, tag="groups"):
    """An indicator for each of some levels, and a last one for every other cell."""

    levels: tuple[Label, ...]

    def labels(self, described: Column) -> list[str]:
        return [*map(str, self.levels), "(other)"]

    def locate(self, cells: Array) -> tuple[Array, Floats]:
        return np.where(cells < 0, len(self.levels), cells)[:, np.newaxis], np.ones((len(cells), 1))


Axis = Knots | Period | Groups


def _moment(days: float) -> str:
    try:
        moment = datetime.datetime(1970, 1, 1) + datetime.timedelta(seconds=round(days * 86400))
    except OverflowError:
        return f"day {days:g}"
    return str(moment).removesuffix(" 00:00:00")


class Spline(SparseTerm):
    """The tensor product of its axes' bases. The last axis varies fastest.

    `columns` has the position and the description of each column, by name.
    """

    def __init__(self, axes: Sequence[Axis], columns: Mapping[str, tuple[int, Column]]) -> None:
        readings, factors, names = [], [], []
        for axis in axes:
            index, described = columns.get(axis.column, (0, None))
            if isinstance(axis, Groups) and isinstance(described, Categorical):
                factors.append(Factor(index, axis.levels))
            elif not isinstance(axis, Groups) and isinstance(described, NumericColumn):
                readings.append(reading_of(index, described))
            else:
                raise ValueError(f"a term does not suit the column {axis.column!r}")
            link = " at " if isinstance(axis, Knots) else "="
            names.append([f"{axis.title}{link}{label}" for label in axis.labels(described)])
        super().__init__(
            [" & ".join(parts) for parts in itertools.product(*names)],
            entries=2 ** sum(isinstance(axis, Knots) for axis in axes),
            bound=1.0,
            readings=readings,
            factors=factors,
        )
        self.axes, self.sizes = tuple(axes), tuple(map(len, names))

    def evaluate(self, numbers: Floats, codes: Array) -> tuple[Array, Floats]:
        of_numbers, of_codes = iter(numbers.T), iter(codes.T)
        positions, values = [np.zeros(len(numbers), np.int64)], [np.ones(len(numbers))]
        for axis, size in zip(self.axes, self.sizes, strict=True):
            places, parts = axis.locate(next(of_codes if isinstance(axis, Groups) else of_numbers))
            positions = [first * size + place for first in positions for place in places.T]
            values = [first * part for first in values for part in parts.T]
        return np.array(positions).T, np.array(values).T


def slots_of(layout: Layout) -> dict[tuple[Axis, ...], slice]:
    """Of each spline, by its axes."""
    return {term.axes: at for term, at in layout.placed if isinstance(term, Spline)}
