"""`hushfit audit`: attack a solver on synthetic tables, and fail if that refutes its claim."""

import argparse
import contextlib
import dataclasses
import json
import sys
from collections.abc import Callable, Iterator

from hushfit._cli.outputs import prepare_plot
from hushfit.exceptions import HushfitError

_PROGRESS_LINES = 5


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--model", default="logistic", metavar="NAME", help="default: logistic")
    add("--solver", default="auto", metavar="NAME", help="default: auto")
    add("--epsilon", type=float, default=1.0, help="the claim of each fit; default 1")
    add("--delta", type=float, default=1e-6, help="default 1e-6; 0 asks for pure DP")
    add(
        "--neighbors",
        choices=("add_remove", "replace"),
        help="default: add_remove, unless the solver needs replace",
    )
    add("--runs", type=int, metavar="N", help="fits that are counted; more prove more")
    add("--canaries", type=int, metavar="N", help="rows to guess in each fit")
    add("--confidence", type=float, default=0.95, help="of the bound; default 0.95")
    add("--seed", type=int, metavar="N", help="makes the audit repeatable")
    add("--plot", metavar="FILE", help="save the attack's trade-off curve: .png, .svg or .pdf")
    add("--json", action="store_true", help="print the finding as JSON")


def _check_plot(path: str) -> None:
    """Before the audit, which may be long."""
    from hushfit.audit._result import picture_format

    picture_format(path)
    prepare_plot(path)


@contextlib.contextmanager
def _progress() -> Iterator[Callable[[int, int], None]]:
    """A bar on a terminal, and a few lines elsewhere; on standard error."""
    from rich.console import Console
    from rich.progress import Progress

    def note(done: int, total: int) -> None:
        if done * _PROGRESS_LINES // total > (done - 1) * _PROGRESS_LINES // total:
            print(f"... {done:,} of {total:,} fits", file=sys.stderr)

    console = Console(stderr=True)
    if not console.is_terminal:
        yield note
        return
    with Progress(console=console, transient=True) as bar:
        task = bar.add_task("fitting", total=None)
        yield lambda done, total: bar.update(task, completed=done, total=total)


def run(arguments: argparse.Namespace) -> int:
    from hushfit.audit import audit_solver

    if arguments.plot is not None:
        _check_plot(arguments.plot)
    with _progress() as progress:
        found = audit_solver(
            arguments.solver,
            model=arguments.model,
            epsilon=arguments.epsilon,
            delta=arguments.delta,
            neighbors=arguments.neighbors,
            runs=arguments.runs,
            canaries=arguments.canaries,
            confidence=arguments.confidence,
            random_state=arguments.seed,
            progress=progress,
        )
    if arguments.json:
        figures = dataclasses.asdict(found) | {"refuted": found.refuted}
        print(json.dumps({k: v for k, v in figures.items() if k != "curve" and v is not None}))
    else:
        print(f"Audited {found.setup}, under {found.neighbors}.")
        print(f"Fits: {found.runs:,}, after {found.pilot_runs:,} that chose the attack.")
        print(f"Canaries in each: {found.canaries:,}.")
        print(f"Right guesses: {found.right:,} of {found.guesses:,}.")
        print(found.sentence())
    if arguments.plot is not None:
        found.plot(arguments.plot)
    if found.refuted:
        raise HushfitError(
            "the audit refutes the claim; if a second, longer audit does too, report it as "
            "a security bug (see SECURITY.md)"
        )
    return 0
