"""`hushfit check`: exact diagnostics for the data holder, and a schema template."""

import argparse
import json
import math
from typing import TYPE_CHECKING, Any

from hushfit._cli.outputs import check_output
from hushfit._cli.reading import add_reading_options, saved_table
from hushfit._cli.terminal import printable
from hushfit._utils import validation
from hushfit._utils.atomic import write_atomically

if TYPE_CHECKING:
    from hushfit._data.exact.diagnostics import ColumnFacts

_JSON_VERSION = 1
_NOT_PRIVATE = "NOT PRIVATE: these figures are exact. They are for the data holder; do not publish."
_WIDEST_NAME = 40
_TEMPLATE_HEAD = """\
# A schema is PUBLIC. Fill it in from a codebook or common knowledge, never from the rows.
# As it stands it declares nothing. Uncomment what you know, and delete the lines that you do not:
# whatever is left out is learned privately. The types are suggestions, made from the rows.
"""
_BLANKS = {
    "numeric": ("lower = NUMBER", "upper = NUMBER"),
    "date": ("lower = YYYY-MM-DD", "upper = YYYY-MM-DD"),
    "boolean": (),
    "categorical": ("levels = [LEVEL, LEVEL]",),
    "ignore": (),
}


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("data", metavar="DATA", help="a CSV, Parquet, xlsx or JSON Lines table")
    parser.add_argument("--target", metavar="COLUMN", help="the column that a fit would predict")
    parser.add_argument("--schema", metavar="FILE", help="the schema that a fit would be given")
    parser.add_argument("--epsilon", type=float, default=1.0, help="that of a fit; default 1")
    parser.add_argument("--schema-out", metavar="FILE", help="write a schema template to fill in")
    parser.add_argument("--json", action="store_true", help="print JSON")
    add_reading_options(parser)


def run(arguments: argparse.Namespace) -> int:
    from hushfit._cli._findings import findings
    from hushfit._data.exact.diagnostics import examine
    from hushfit._schema.names import match_column
    from hushfit._schema.schema import Schema

    if arguments.schema_out:
        check_output("--schema-out", arguments.schema_out, None, arguments.data)
    epsilon = validation.positive("--epsilon", arguments.epsilon)
    schema = Schema.load(arguments.schema) if arguments.schema else Schema()
    facts = examine(saved_table(arguments), arguments.target, schema)
    target = match_column(arguments.target, facts.table.names) if arguments.target else None
    report = {
        "version": _JSON_VERSION,
        "private": False,
        "read_as": facts.table.description,
        "rows": facts.rows,
        "target": target,
        "columns": [_summary(column) for column in facts.columns],
        "warnings": [finding._asdict() for finding in findings(facts, target, epsilon)],
    }
    if arguments.schema_out:
        write_atomically(arguments.schema_out, _template(report).encode())
    if arguments.json:
        print(json.dumps(report, indent=2))
        return 0
    for line in _lines(report):
        print(printable(line))
    if arguments.schema_out:
        print(printable(f"Wrote {arguments.schema_out}. Fill it in from public knowledge only."))
    return 0


def _summary(column: "ColumnFacts") -> dict[str, object]:
    smallest, largest = column.extent or (None, None)
    return {
        "name": column.name,
        "type": column.kind,
        "missing": column.forms.total() - column.filled,
        "unreadable": column.unreadable,
        "distinct": len(column.values.counts),
        "distinct_is_lower_bound": column.values.overflowed,
        "smallest": smallest,
        "largest": largest,
    } | dict(zip(("earliest", "latest"), map(_day, column.period or ()), strict=False))


def _day(days: float) -> str:
    import numpy as np

    return str(np.datetime64(math.floor(days), "D"))


def _range(column: dict[str, Any]) -> str:
    if "earliest" in column:
        return f"{column['earliest']} to {column['latest']}"
    smallest, largest = column["smallest"], column["largest"]
    return "" if smallest is None else f"{smallest:.10g} to {largest:.10g}"


def _lines(report: dict[str, Any]) -> list[str]:
    table = [("column", "type", "missing", "unreadable", "distinct", "range")]
    table += [
        (
            printable(c["name"]),
            c["type"],
            f"{c['missing']:,}",
            f"{c['unreadable']:,}",
            f"{'>' if c['distinct_is_lower_bound'] else ''}{c['distinct']:,}",
            _range(c),
        )
        for c in report["columns"]
    ]
    width = min(_WIDEST_NAME, max(len(row[0]) for row in table))
    layout = f"{{:{width}}}  {{:11}}  {{:>10}}  {{:>10}}  {{:>8}}  {{}}"
    warnings = [f"warning: {warning['message']}" for warning in report["warnings"]]
    return [
        _NOT_PRIVATE,
        f"Rows: {report['rows']:,}. Columns: {len(table) - 1:,}. Read as {report['read_as']}.",
        "",
        *(layout.format(*row).rstrip() for row in table),
        "",
        *(warnings or ["No warnings."]),
    ]


def _template(report: dict[str, Any]) -> str:
    """All in comments, since even a column's type was seen in the rows."""
    from hushfit._schema.file import FORMAT_VERSION

    identifiers = {w["column"] for w in report["warnings"] if w["kind"] == "identifier"}
    parts = [f"{_TEMPLATE_HEAD}version = {FORMAT_VERSION}\n"]
    for column in report["columns"]:
        name, kind = column["name"], column["type"]
        if name == report["target"]:
            section, kind = "target", kind if kind in _BLANKS else "categorical"
        else:
            section = f"columns.{_toml_string(name)}"
            kind = kind if kind in _BLANKS and name not in identifiers else "ignore"
        lines = (f"[{section}]", f'type = "{kind}"', *_BLANKS[kind])
        parts.append("".join(f"# {line}\n" for line in lines))
    return "\n".join(parts)


def _toml_string(text: str) -> str:
    escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in text)
    return f'"{"".join(escaped)}"'
