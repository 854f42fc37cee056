"""Dates, times and durations as days: since 1970-01-01 UTC, since midnight, or in all."""

import datetime as dt

import numpy as np

from hushfit._utils.arrays import Array, Floats

TICKS_PER_DAY = {
    "Y": 1 / 365.2425,
    "M": 12 / 365.2425,
    "W": 1 / 7,
    "D": 1.0,
    "generic": 1.0,
    "h": 24.0,
    "m": 1440.0,
    **{unit: 86400 * 1000.0**k for k, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs", "as"])},
}
_NOT_A_TIME = np.iinfo(np.int64).min
_EPOCH, _DAY = dt.datetime(1970, 1, 1), dt.timedelta(days=1)

Temporal = dt.date | dt.time | dt.timedelta | np.datetime64 | np.timedelta64


def numpy_days(cells: Array) -> Floats:
    """In floats, because NumPy's own change of unit can overflow or raise on one cell."""
    unit, multiple = np.datetime_data(cells.dtype)
    ticks = cells.view(np.int64)
    days = np.where(ticks == _NOT_A_TIME, np.nan, ticks / TICKS_PER_DAY[unit] * multiple)
    if cells.dtype.kind == "M" and unit in "YM":
        # Months differ in length, so ask the calendar wherever it is safe to.
        near = np.abs(days) < 1e12
        days[near] = cells[near].astype("datetime64[D]").view(np.int64)
    return days


def object_days(cell: Temporal) -> float:
    if isinstance(cell, np.generic):
        return float(numpy_days(np.array([cell]))[0])
    if isinstance(cell, dt.time):
        cell = dt.datetime.combine(_EPOCH, cell, tzinfo=None)
    if isinstance(cell, dt.datetime):
        return (cell - (_EPOCH if cell.tzinfo is None else _EPOCH.replace(tzinfo=dt.UTC))) / _DAY
    return (cell - _EPOCH.date() if isinstance(cell, dt.date) else cell) / _DAY
