"""What `hushfit check` warns of, from the exact facts about a table."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from hushfit._cli._hints import counted, hints
from hushfit._data.exact.diagnostics import ColumnFacts, TableFacts
from hushfit._schema.text import CellType, normalize_name, not_utf8
from hushfit._utils.limits import MAX_CELL_LENGTH, MAX_LEVELS, MAX_RECORD_BYTES

_NAMES_A_PERSON = re.compile(
    r"(\b(id|pid|uid|uuid|guid|identifier|ssn|mrn|nhs|e ?mail|phone|(sur|user)?name)"
    r"|\b(patient|person|subject|respondent|participant|user|customer|client|member|student"
    r"|employee|account|household)(id)?)( (no|nr|num|number|code|key))?$"
)
_MANY_VALUES = 20
_ODD_RECORDS = {
    "short": "fewer cells than the header; the rest count as missing",
    "wide": "more cells than the header, so every cell is unreadable; quote any cell that "
    "holds the delimiter",
    "stray_quote": "a stray quote, which is read as text; double any quote inside a quoted cell",
    "too_long": f"over {MAX_RECORD_BYTES:,} bytes, so every cell is unreadable; shorten them",
    "not_json": "not a JSON object, so every cell is unreadable; write one object on each line",
}


class Finding(NamedTuple):
    kind: str
    column: str | None
    message: str


def findings(facts: TableFacts, target: str | None, epsilon: float) -> Iterator[Finding]:
    yield from _about_records(facts)
    for column in facts.columns:
        is_target = column.name == target
        about_column = [*_about_cells(column, facts, is_target), *_about_values(column, is_target)]
        if not _looks_like_identifier(column) or column.declared is not None:
            about_column += hints(column, facts, epsilon, is_target=is_target)
        for kind, message in about_column:
            yield Finding(kind, column.name, f"column {column.name!r} {message}")


def _about_records(facts: TableFacts) -> Iterator[Finding]:
    if not facts.rows:
        yield Finding("no_rows", None, "the table has no rows; export it again")
    for kind, count in facts.parse_issues.counts.items():
        where = f"{counted(count, 'row')} (first: row {facts.parse_issues.first_rows[kind]:,})"
        yield Finding(f"{kind}_rows", None, f"{where}: {_ODD_RECORDS[kind]}")
    for note in facts.table.notes:
        yield Finding("header", None, note)
    if count := facts.table.unnamed_columns:
        message = f"{counted(count, 'column')} with no name left out; name any that you need"
        yield Finding("unnamed_columns", None, message)
    if re.match(r"(grand )?totals?\b|sum$", normalize_name(facts.columns[0].last_cell)):
        message = "the last row looks like a total, which holds everyone's data; remove it"
        yield Finding("total_row", None, message)


def _about_cells(
    column: ColumnFacts, facts: TableFacts, is_target: bool
) -> Iterator[tuple[str, str]]:
    forms = column.forms
    if column.kind == "unsupported":
        yield "unsupported", "holds lists or other values that no model can use; leave it out"
    if column.unreadable:
        row, cell = min(column.examples[form] for form in column.unreadable_forms)
        cells = counted(column.unreadable, "unreadable cell")
        fix = "a fit leaves those rows out" if is_target else "fix or empty them"
        yield "unreadable", f"has {cells} (first: row {row:,}, {cell!r}); {fix}"
    if column.not_utf8:
        yield "not_utf8", not_utf8(f"has text, in {counted(column.not_utf8, 'cell')}, that")
    if column.too_long:
        cells = counted(column.too_long, "cell")
        yield "long_cells", f"has {cells} over the limit of {MAX_CELL_LENGTH:,} characters"
    unsettled = (
        column.decimal_hint is None and forms[CellType.NUMBER_POINT] == forms[CellType.NUMBER_COMMA]
    )
    if column.kind == "numeric" and forms[CellType.NUMBER_EITHER] and unsettled:
        cell = column.examples[CellType.NUMBER_EITHER][1]
        fix = "set --decimal point or --decimal comma"
        yield "ambiguous_numbers", f"has numbers with two readings, such as {cell!r}; {fix}"
    unsettled = forms[CellType.DATE_DAY_FIRST] == forms[CellType.DATE_MONTH_FIRST]
    unsettled &= facts.table.day_first_hint is None
    if column.kind == "date" and forms[CellType.DATE_EITHER] and unsettled:
        cell = column.examples[CellType.DATE_EITHER][1]
        fix = "set --date-order dmy or --date-order mdy"
        yield "ambiguous_dates", f"has dates with two readings, such as {cell!r}; {fix}"


def _about_values(column: ColumnFacts, is_target: bool) -> Iterator[tuple[str, str]]:
    counts = column.values.counts
    if is_target and (absent := column.forms[CellType.MISSING]):
        yield "missing_target", f"is the target, and is missing in {counted(absent, 'row')}"
    if column.kind == "empty" and column.forms:
        yield "empty", "has no values; leave it out"
    elif len(counts) == 1 and not column.forms[CellType.MISSING] and column.filled > 1:
        yield "constant", "has the same value in every row"
    if column.kind == "categorical" and column.values.overflowed:
        limit = f"a fit keeps at most {MAX_LEVELS:,} levels"
        yield "many_levels", f"has over {len(counts):,} distinct values; {limit}"
    if _looks_like_identifier(column):
        yield "identifier", 'looks like an identifier; give it type = "ignore" in a schema'
        if counts.max() > 1:
            yield (
                "repeated_person",
                f"repeats {counted(int((counts > 1).sum()), 'value')}, in up to {counts.max():,} "
                "rows each. The guarantee covers one row: if these are people, fit with "
                f"--person {_argument(column.name)}",
            )


def _argument(name: str) -> str:
    return name if re.fullmatch(r"[\w.]+", name) else repr(name)


def _looks_like_identifier(column: ColumnFacts) -> bool:
    counts = column.values.counts
    readable = column.filled - column.unreadable
    is_whole = column.kind == "numeric" and column.forms[CellType.NUMBER] == readable
    if len(counts) < 2 or not (is_whole or column.kind == "categorical"):
        return False
    words = normalize_name(re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", column.name))
    if _NAMES_A_PERSON.search(words):
        return len(counts) >= _MANY_VALUES or bool(counts.mean() <= 5)
    if len(counts) < _MANY_VALUES:
        return False
    if column.extent is None:
        return bool(counts.mean() <= 2 or (len(counts) >= 100 and counts.mean() <= 20))
    # Incomes are distinct too, but a serial number leaves few gaps.
    low, high = column.extent
    return bool(counts.max() == 1 and high - low < 2 * column.filled)
