"""The grammar of dates, stated on shapes: lower case, with every digit written as 1."""

import re
from typing import NamedTuple

import numpy as np

from hushfit._utils.arrays import Array, Floats, Integers

_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")
_NAME = (
    "(?P<name>jan(?:uary)?|feb(?:ruary)?|mar(?:ch)?|apr(?:il)?|may|june?|july?|aug(?:ust)?"
    r"|sep(?:t|tember)?|oct(?:ober)?|nov(?:ember)?|dec(?:ember)?)\.?"
)
_WEEKDAY = "(?:(?:mon|tues?|wed(?:nes)?|thu(?:rs?)?|fri|sat(?:ur)?|sun)(?:day)?,? )?"
_DAY = r"(?P<day>11?)(?:st|nd|rd|th|\.)?"
_YEAR = "(?P<year>1111|11)"
_TIME = (
    "(?:(?:[t:]|,? +)(?P<hour>11?):(?P<minute>11)"
    "(?::(?P<second>11)(?:[.,](?P<fraction>1{1,9})1*)?)?"
    "(?:[ \xa0\u202f]?(?P<half>[ap])\\.?m\\.?)?"
    " ?(?:z|utc|gmt)?(?:(?P<zone>[-+])(?P<zone_hour>11)(?::?(?P<zone_minute>11))?)?)?"
)
_EITHER_ORDER = (
    f"(?P<day>11?)[-/](?P<month>11?)[-/]{_YEAR}",
    r"(?P<day>11?)\. ?(?P<month>11?)\. ?(?P<year>1111)",
    r"(?P<day>11)\.(?P<month>11)\.(?P<year>11)",  # in full, as 1.2.10 is a version
)
_ONE_ORDER = (
    "(?P<year>1111)[-/.](?P<month>11?)[-/.](?P<day>11?)",
    f"{_WEEKDAY}{_DAY}[-/ ]?{_NAME},?[-/ ]?{_YEAR}",
    f"{_WEEKDAY}{_NAME}[-/ ]{_DAY},?[-/ ]{_YEAR}",
)
DATE_PATTERN = f"(?:{'|'.join(_EITHER_ORDER + _ONE_ORDER)}){_TIME}"
_DATES = [(re.compile(p + _TIME), p in _EITHER_ORDER) for p in _EITHER_ORDER + _ONE_ORDER]
_FIELDS = (
    *("year", "month", "day", "hour", "minute", "second"),
    *("fraction", "zone_hour", "zone_minute"),
)
_FIRST_SHORT_YEAR = 69  # as in POSIX, 69 is 1969 and 68 is 2068
_CENTURY = 36_524.25  # days


class DateShape(NamedTuple):
    """How to read every date of one shape."""

    starts: list[int]  # of each field, in bytes
    widths: list[int]
    either_order: bool
    named_month: int  # 0 if it is written in digits
    half_day: int  # the hours that am or pm adds; -1 on a 24-hour clock
    zone_sign: int

    @property
    def has_short_year(self) -> bool:
        return self.widths[_FIELDS.index("year")] == 2


def date_shape(shape: str) -> DateShape | None:
    if "1" not in shape:
        return None
    for pattern, either_order in _DATES:
        if match := pattern.fullmatch(shape):
            found = match.groupdict("")
            widths = [len(found.get(field, "")) for field in _FIELDS]
            starts = [
                len(shape[: match.start(field)].encode()) if width else 0
                for field, width in zip(_FIELDS, widths, strict=True)
            ]
            month = _MONTHS.index(found["name"][:3]) + 1 if "name" in found else 0
            half_day = {"a": 0, "p": 12, "": -1}[found["half"]]
            sign = -1 if found["zone"] == "-" else 1
            return DateShape(starts, widths, either_order, month, half_day, sign)
    return None


def _digits(data: Array, starts: Integers, widths: Integers) -> Integers:
    value = np.zeros(len(starts), np.int64)
    for place in range(widths.max()):
        longer = value * 10 + data.take(starts + place, mode="clip") - ord("0")
        value = np.where(place < widths, longer, value)
    return value


def _days(year: Integers, month: Integers, day: Integers) -> Floats:
    months = ((year - 1970) * 12 + month - 1).astype("datetime64[M]")
    first, following = (m.astype("datetime64[D]").astype(np.int64) for m in (months, months + 1))
    exists = (year > 0) & (month >= 1) & (month <= 12) & (day >= 1) & (day <= following - first)
    return np.where(exists, first + day - 1, np.nan)


def read_dates(
    data: Array, offsets: Integers, codes: Array, shapes: list[DateShape]
) -> tuple[Floats, Floats]:
    """Days since 1970 of the cells at `offsets`, read day first and month first; NaN if none."""
    starts, widths, either_order, named_month, half_day, zone_sign = (
        np.array(column) for column in zip(*shapes, strict=True)
    )
    year, month, day, hour, minute, second, fraction, zone_hour, zone_minute = (
        _digits(data, offsets + start[codes], width[codes]) if width.any() else np.int64(0)
        for start, width in zip(starts.T, widths.T, strict=True)
    )
    century = np.where(year < _FIRST_SHORT_YEAR, 2000, 1900)
    full_year = year + century * (widths[:, _FIELDS.index("year")] == 2)[codes]
    full_month, half_day = month + named_month[codes], half_day[codes]
    on_clock = (hour < np.where(half_day < 0, 24, 13)) & (minute < 60) & (second <= 60)
    hours = np.where(half_day < 0, hour, hour % 12 + half_day)
    minutes = hours * 60 + minute - zone_sign[codes] * (zone_hour * 60 + zone_minute)
    seconds = minutes * 60 + second + fraction / (10 ** widths[:, _FIELDS.index("fraction")])[codes]
    time = np.where(on_clock & (zone_hour < 24) & (zone_minute < 60), seconds / 86_400, np.nan)
    day_first = _days(full_year, full_month, np.asarray(day)) + time
    if not either_order.any():
        return day_first, day_first
    swapped = _days(full_year, np.asarray(day), full_month) + time
    return day_first, np.where(either_order[codes], swapped, day_first)


def in_nearest_century(days: Floats, lower: float, upper: float) -> Floats:
    """Move dates with two-digit years by whole centuries, into the bounds or as near as can be."""
    days = days.copy()
    outside = np.flatnonzero((days < lower) | (days > upper))
    given = days[outside]
    months = np.floor(given).astype(np.int64).astype("datetime64[D]").astype("datetime64[M]")
    into_month = given - months.astype("datetime64[D]").astype(np.int64)
    centuries = np.clip((np.clip(given, lower, upper) - given) / _CENTURY, -19, 79)
    # In this order, a tie goes to the smaller move.
    shifts = np.trunc(centuries) + np.outer([0, 1], np.sign(centuries))
    starts = (months + 1200 * shifts.astype(np.int64)).astype("datetime64[D]")
    moved = starts.astype(np.int64) + into_month
    nearest = np.abs(moved - np.clip(moved, lower, upper)).argmin(axis=0)
    days[outside] = moved[nearest, np.arange(len(outside))]
    return days
