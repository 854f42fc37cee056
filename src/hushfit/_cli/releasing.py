"""What the commands that make a release share: its privacy options."""

import argparse
import csv
import dataclasses
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

from hushfit._utils import validation
from hushfit.exceptions import InputError

if TYPE_CHECKING:
    from hushfit._data.sources import Table


def listed(text: str) -> list[str]:
    return [entry.strip() for entry in next(csv.reader([text]), [])]


def _seed(text: str) -> int:
    if not text.isdecimal():
        raise argparse.ArgumentTypeError(f"give a whole number, 0 or more, not {text!r}")
    return int(text)


def add_release_options(
    parser: argparse.ArgumentParser, neighbors: str | None = "add_remove"
) -> None:
    add = parser.add_argument_group("privacy").add_argument
    add("--delta", type=float, default=1e-6, help="default 1e-6; 0 asks for pure DP")
    add("--ledger", metavar="FILE", help="charge this ledger (see 'hushfit ledger create')")
    add("--person", metavar="COLUMN", help="says whose each row is; protects whole people")
    add("--weight", metavar="COLUMN", help="the weight of each row")
    add("--max-weight", type=float, default=1.0, metavar="W", help="the cap on those; default 1")
    add(
        "--neighbors",
        choices=("add_remove", "replace"),
        default=neighbors,
        help="what one person's change is",
    )
    add(
        "--seed",
        type=_seed,
        metavar="N",
        help="for tests only: whoever guesses it can undo the noise",
    )


def with_units(
    arguments: argparse.Namespace, make_table: "Callable[[Sequence[str]], Table]"
) -> "Table":
    """`make_table` is given the columns of --person and --weight, to carry as extras."""
    from hushfit._core.queries.contributions import bounded
    from hushfit._schema.text import normalize_name

    cap = validation.positive("--max-weight", arguments.max_weight)
    extras = [name for name in (arguments.person, arguments.weight) if name is not None]
    roles = [normalize_name(name) for name in (*extras, arguments.target) if name is not None]
    if len(set(roles)) < len(roles):
        raise InputError("the target, --person and --weight must be different columns")
    weighted = arguments.weight is not None
    table = bounded(
        make_table(extras),
        person=arguments.person is not None,
        max_weight=cap if weighted else None,
    )
    return dataclasses.replace(table, set_aside=tuple(extras))
