"""A descriptive table with its groups side by side, as text, HTML and LaTeX."""

import datetime
import math
import re
import textwrap
from collections.abc import Callable, Sequence
from typing import NamedTuple

from rich.cells import cell_len

from hushfit._model.description import Line, Record
from hushfit._utils.listing import plain

_NAMES = {"missing": "missing, %", "q25": "lower quartile", "q75": "upper quartile", "count": "n"}
_PARTS = re.compile(r"([^.]*)(.*)")
_WIDTH = 96
_LATEX = str.maketrans(
    {mark: rf"\{mark}" for mark in "&%$#_{}"}
    | {mark: f"{{{mark}}}" for mark in "[]*`"}  # after a line's end, or in a ligature
    | {
        "\\": r"\textbackslash{}",
        "~": r"\textasciitilde{}",
        "^": r"\textasciicircum{}",
        "<": r"\textless{}",
        ">": r"\textgreater{}",
        "|": r"\textbar{}",
        "-": "-{}",
    }
)


class Row(NamedTuple):
    """A column's name with empty cells, or a statistic with a cell for each group."""

    label: str
    is_indented: bool
    cells: Sequence[tuple[str, str]]  # an estimate and its interval


def _label(line: Line, record: Record) -> str:
    if line.column is None:
        counted = "people" if record.receipt.unit == "person" else "rows"
        return f"weighted {counted}" if record.weighted else counted
    if line.statistic == "share":
        return f"{'other levels' if line.level is None else line.level}, %"
    name = _NAMES.get(line.statistic, line.statistic)
    if line.statistic == "sd" and line.column in record.dates:
        return f"{name}, days"
    return name if line.level is None else f"{line.level}, {name}"


def _date(days: float) -> str:
    try:
        return (datetime.date(1970, 1, 1) + datetime.timedelta(round(days))).isoformat()
    except OverflowError:
        return f"{days:.3g}"


def _format_for(lines: Sequence[Line], record: Record) -> Callable[[float], str]:
    """One format for a statistic in all groups, to two digits of its narrowest interval."""
    statistic = lines[0].statistic
    if lines[0].column in record.dates and statistic in ("mean", "q25", "median", "q75"):
        return _date
    factor = 100 if statistic in ("share", "missing") else 1
    values = [factor * v for line in lines for v in line.figures if math.isfinite(v)]
    largest = max(map(abs, values), default=0.0)
    widths = [factor * (line.figures[2] - line.figures[1]) for line in lines]
    width = min((w for w in widths if 0 < w < math.inf), default=largest / 1000 or 1.0)
    decimals = 1 - math.floor(math.log10(width))
    if largest >= 1e15 or decimals > 9:
        digits = min(max(decimals + math.floor(math.log10(largest or 1.0)), 1), 15)
        return lambda value: f"{factor * value:.{digits}e}"
    decimals = max(decimals, 1) if factor > 1 else max(decimals, 0)
    if all(value.is_integer() for value in values) or (statistic == "count" and largest >= 10):
        decimals = int(factor > 1)
    return lambda value: f"{factor * value:z,.{decimals}f}"


def _aligned(numbers: Sequence[str], blank: Callable[[str], str]) -> list[str]:
    """Padded on both sides of the decimal point. `blank` gives the space that a text takes."""
    parts = [_PARTS.findall(number)[0] for number in numbers]
    whole, fraction = (max(side, key=len) for side in zip(*parts, strict=True))
    return [
        blank(whole[: len(whole) - len(left)]) + left + right + blank(fraction[len(right) :])
        for left, right in parts
    ]


def _spaces(text: str) -> str:
    return " " * len(text)


def _rows(record: Record, blank: Callable[[str], str] = _spaces) -> list[Row]:
    """The decimal points of each group's estimates line up."""
    groups = record.groups()
    formats = [_format_for(lines, record) for lines in zip(*groups, strict=True)]
    columns = []
    for lines in groups:
        figures = [
            [show(v) if math.isfinite(v) else "n/a" if math.isnan(v) else str(v) for v in n.figures]
            for n, show in zip(lines, formats, strict=True)
        ]
        estimates = _aligned([estimate for estimate, *_ in figures], blank)
        columns.append(list(zip(estimates, (f"({a}, {b})" for _, a, b in figures), strict=True)))
    rows, column = [], None
    for line, cells in zip(groups[0], zip(*columns, strict=True), strict=True):
        if line.column is not None and line.column != column:
            rows.append(Row(plain(column := line.column), False, [("", "")] * len(groups)))
        rows.append(Row(plain(_label(line, record)), line.column is not None, cells))
    return rows


def _headings(record: Record) -> list[str]:
    levels = [lines[0].group for lines in record.groups()[1:]]
    if record.by in record.dates:
        levels = [_date(level) if isinstance(level, int) else level for level in levels]
    return ["Overall", *(plain(f"{record.by} = {level}") for level in levels)]


def _notes(record: Record) -> list[str]:
    return [
        "In brackets are 95% intervals for sampling error, privacy noise and clipping. The share "
        "of a level is among the cells that are not missing.",
        *(plain(f"Warning: {warning}.") for warning in record.warnings),
        record.receipt.sentence(),
    ]


def as_text(record: Record) -> str:
    table = [["", *_headings(record)]]
    table += [
        ["  " * row.is_indented + row.label, *map(" ".join, row.cells)] for row in _rows(record)
    ]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = [
        "   ".join(c + " " * (w - cell_len(c)) for c, w in zip(cells, widths, strict=True)).rstrip()
        for cells in table
    ]
    title = [plain(record.label), ""] if record.label else []
    return "\n".join([*title, *lines, "", *(textwrap.fill(n, _WIDTH) for n in _notes(record))])


def as_html(record: Record) -> str:
    from hushfit._utils.html import templates  # Jinja imports slowly.

    template = templates("hushfit._descriptive").get_template("description.html")
    return template.render(
        title=record.label, headings=_headings(record), rows=_rows(record), notes=_notes(record)
    )


def _latex_figures(cell: tuple[str, str]) -> str:
    signed = re.sub(r"(?<!\d)-", "$-$", " & ".join(cell))  # not the hyphens of a date
    return signed.replace("inf", r"$\infty$").replace("$$", "")


def as_latex(record: Record) -> str:
    def escaped(text: str) -> str:
        return text.translate(_LATEX)

    headings = [rf"\multicolumn{{2}}{{c}}{{{escaped(name)}}}" for name in _headings(record)]
    rows = [
        " & ".join([r"\quad " * indented + escaped(label), *map(_latex_figures, cells)]) + r" \\"
        for label, indented, cells in _rows(record, lambda text: text and rf"\hphantom{{{text}}}")
    ]
    caption = [rf"\caption{{{escaped(plain(record.label))}}}"] if record.label else []
    return "\n".join(
        [
            r"\begin{table}",
            *caption,
            rf"\begin{{tabular}}{{l{'r@{~}l' * len(headings)}}}",
            r"\hline",
            " & ".join(["", *headings]) + r" \\",
            r"\hline",
            *rows,
            r"\hline",
            r"\end{tabular}",
            *(rf"\par{{\footnotesize {escaped(note)}\par}}" for note in _notes(record)),
            r"\end{table}",
            "",
        ]
    )
