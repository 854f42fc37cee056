"""Show a fit in the terminal. Everything shown is public or released."""

import contextlib
from collections.abc import Iterable, Iterator, Sequence

from rich.console import Console
from rich.progress import BarColumn, TextColumn, TimeElapsedColumn
from rich.progress import Progress as ProgressBar
from rich.table import Table
from rich.text import Text

from hushfit._cli.terminal import printable
from hushfit._model.model import Model
from hushfit._report.listings import coefficient_listing, schema_listing
from hushfit._report.summary import summary_of
from hushfit._utils.arrays import kernel
from hushfit._utils.progress import Progress, listening

_MOST_LINES = 200


@contextlib.contextmanager
def progress() -> Iterator[None]:
    """One bar on a terminal, and one line for each stage elsewhere; on standard error."""
    console = Console(stderr=True)
    seen: set[str] = set()
    columns = TextColumn("{task.description:<20}"), BarColumn(), TimeElapsedColumn()
    bar = ProgressBar(*columns, console=console, transient=True)
    task = bar.add_task("reading the table", total=None)

    def note(now: Progress) -> None:
        if not seen and _is_first_run():
            console.print("compiling kernels for this machine; Numba caches them if it can")
        total = None if now.spent is None else 1.0
        bar.update(task, description=now.stage, total=total, completed=now.spent)
        if not console.is_terminal and now.stage not in seen:
            console.print(f"... {now.stage}")
        seen.add(now.stage)

    with bar if console.is_terminal else contextlib.nullcontext(), listening(note):
        yield


@kernel
def _probe() -> int:
    return 0


def _is_first_run() -> bool:
    """By a kernel that sees no rows: which of the others get compiled depends on the rows."""
    from numba.core import event

    with event.install_recorder("numba:compile") as recorder:
        _probe()
    return bool(recorder.buffer)


def print_table(
    title: str, headings: Sequence[str], lines: Iterable[Sequence[str]], *, numeric: bool = False
) -> None:
    table = Table(box=None, padding=(0, 1))
    for position, heading in enumerate(headings):
        right = numeric and position > 0
        table.add_column(
            Text(printable(heading)), justify="right" if right else "left", overflow="fold"
        )
    lines = list(lines)
    for line in lines[:_MOST_LINES]:
        table.add_row(*(Text(printable(cell)) for cell in line))
    console = Console()
    if not console.is_terminal:
        console.width = 160
    print(f"\n{printable(title)}")
    console.print(table)
    if len(lines) > _MOST_LINES:
        print(f" ... and {len(lines) - _MOST_LINES:,} more, in the model file")


def show_model(model: Model) -> None:
    print_table(*schema_listing(model))
    if model.uncertainty is None:
        print_table(*coefficient_listing(model), numeric=True)
    else:
        summary = summary_of(model)
        print_table(summary.title, summary._headings(), summary._lines(), numeric=True)
        print(*summary._notes(), sep="\n")
    print(f"\n{model.receipt.sentence()}")
