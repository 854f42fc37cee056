"""Apply a published model to a file, a piece at a time. This is exact, and is no release."""

import collections
import warnings
from collections.abc import Iterator

import msgspec
import numpy as np

from hushfit._data.columns import TextColumn
from hushfit._data.exact.predict import Scorer
from hushfit._data.readers import ReadOptions, TableFile
from hushfit._data.sources.files import pieces_of
from hushfit._data.sources.saved import SavedTable, opened
from hushfit._data.storage.partitions import quietly
from hushfit._data.table.matching import OTHER, Matcher
from hushfit._data.table.missing_codes import emptied, parsed_codes
from hushfit._data.table.table import RawBatch
from hushfit._model.model import Model
from hushfit._schema.columns import Ignore
from hushfit._schema.layout import Layout, ParseOptions
from hushfit._schema.text import CellType
from hushfit._utils.arrays import Floats, Integers
from hushfit.exceptions import DataWarning

_MANY = 0.05  # the share of a column's cells that is worth a warning
_STRAYS = 0.01  # of the ambiguous cells: so few plain ones do not decide how those are read

_UNSEEN = "hold a level that the model lacks, and add nothing to the prediction"
_TWO_WAYS = {
    "number": "can be read two ways, like 1.234; if the fit's way is wrong, give --decimal",
    "date": "can be read two ways, like 01/02/2024; if the fit's way is wrong, give --date-order",
}


def margins_of_file(
    model: Model, saved: SavedTable, coefficients: Floats, intercepts: Floats
) -> Iterator[Floats]:
    """Columns are matched by name, which is checked before this returns."""
    used = [name for name in model.columns if not isinstance(model.schema.columns[name], Ignore)]
    file = opened(saved, used, private=False)
    layout = msgspec.structs.replace(model, columns=tuple(used)).layout()

    def pieces() -> Iterator[Floats]:
        reader, rows = _Reader(layout, file, saved.options), 0
        scorers: dict[tuple[ParseOptions, ...], Scorer] = {}
        codes = parsed_codes([model.schema.columns[name] for name in used])
        for number, piece in enumerate(pieces_of(file, used)):
            cells = emptied(codes, piece)
            readings = quietly(reader.readings_for, cells, number)
            if readings not in scorers:
                scorers = {readings: Scorer(layout, coefficients, intercepts, readings)}
            rows += cells.rows
            yield quietly(scorers[readings], cells, number)
        for (column, what), count in reader.troubles.items():
            if count > _MANY * rows:
                message = f"{count:,} of the {rows:,} cells of column {used[column]!r} {what}"
                warnings.warn(message, DataWarning, stacklevel=1)

    return pieces()


class _Reader:
    """This file may be saved in another style than the one that was fitted.

    An option decides; else the cells so far that can be read one way only; else, for numbers, the
    file's dialect; else the style of the fit.
    """

    def __init__(self, layout: Layout, file: TableFile, options: ReadOptions) -> None:
        self._layout, self._file, self._options = layout, file, options
        self._matchers = {c.column: Matcher(c.levels) for c in layout.categories if c.levels}
        self._forms = {r.column: np.zeros(len(CellType), np.int64) for r in layout.inputs}
        self.troubles: collections.Counter[tuple[int, str]] = collections.Counter()

    def readings_for(self, cells: RawBatch, _number: int) -> tuple[ParseOptions, ...]:
        for column, matcher in self._matchers.items():
            unseen = matcher.positions(cells.column(column)) == OTHER
            self.troubles[column, _UNSEEN] += int(unseen.sum())
        return tuple(self._reading_for(cells, reading) for reading in self._layout.inputs)

    def _reading_for(self, cells: RawBatch, reading: ParseOptions) -> ParseOptions:
        column = cells.column(reading.column)
        if not isinstance(column, TextColumn):
            return reading
        codes, forms = column.distinct()
        counts = np.bincount(forms[codes], minlength=len(CellType))
        self._forms[reading.column] += counts
        styled = self._styled(reading, self._forms[reading.column])
        if styled is None and reading.kind in _TWO_WAYS:
            either = CellType.DATE_EITHER if reading.kind == "date" else CellType.NUMBER_EITHER
            self.troubles[reading.column, _TWO_WAYS[reading.kind]] += int(counts[either])
        lost = np.count_nonzero(~np.isfinite(column.numbers(reading))) - counts[CellType.MISSING]
        what = f"hold no {reading.kind}, and are read as empty; save them as they were for the fit"
        self.troubles[reading.column, what] += int(lost)
        return styled or reading

    def _styled(self, reading: ParseOptions, counts: Integers) -> ParseOptions | None:
        """None if nothing in the file says how its ambiguous cells are read."""
        if reading.kind == "date":
            day_first = self._file.day_first_hint
            if day_first is None:
                day_first = _leads(
                    *counts[
                        [CellType.DATE_DAY_FIRST, CellType.DATE_MONTH_FIRST, CellType.DATE_EITHER]
                    ]
                )
            return None if day_first is None else reading._replace(day_first=day_first)
        point = _leads(
            *counts[[CellType.NUMBER_POINT, CellType.NUMBER_COMMA, CellType.NUMBER_EITHER]]
        )
        if point is None or self._options.decimal:
            hint = self._file.decimal_hint
            return reading._replace(decimal=hint) if hint else None
        return reading._replace(decimal="." if point else ",")


def _leads(first: int, second: int, either: int) -> bool | None:
    return bool(first > second) if abs(first - second) > _STRAYS * either else None
