"""What the commands that make a release share: its privacy options."""

import argparse
import csv
from typing import Any

from hushfit._utils import validation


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


def units(arguments: argparse.Namespace) -> dict[str, Any]:
    """--person and --weight, as Python takes them."""
    validation.positive("--max-weight", arguments.max_weight)
    return {"groups": arguments.person, "sample_weight": arguments.weight}
