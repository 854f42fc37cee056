"""`hushfit ledger`: create a privacy budget, or show what is spent and left."""

import argparse
import json
from typing import TYPE_CHECKING

from hushfit._cli.terminal import printable

if TYPE_CHECKING:
    from hushfit._ledger.account import Account

_JSON_VERSION = 1


def configure(parser: argparse.ArgumentParser) -> None:
    actions = parser.add_subparsers(dest="action", metavar="ACTION", required=True)
    create = actions.add_parser(
        "create", help="start a budget; an existing ledger is never reset", allow_abbrev=False
    )
    create.add_argument("--epsilon", type=float, required=True, help="the total for all fits")
    create.add_argument(
        "--delta", type=float, help="the total for all fits; without it, only pure fits are taken"
    )
    create.add_argument(
        "--rule", choices=("auto", "sum", "gaussian"), help="how charges add up (default: auto)"
    )
    show = actions.add_parser("show", help="spent, left and history", allow_abbrev=False)
    show.set_defaults(epsilon=None, delta=None, rule=None)
    for action in (create, show):
        action.add_argument("file", metavar="FILE", help="the ledger, such as budget.db")
        action.add_argument("--json", action="store_true", help="print JSON instead of text")


def run(arguments: argparse.Namespace) -> int:
    from hushfit._ledger import Ledger, store
    from hushfit._ledger.summary import summary_lines

    path = Ledger(arguments.file, arguments.epsilon, arguments.delta, rule=arguments.rule).path
    account = store.read(path)
    if arguments.json:
        print(json.dumps(_document(str(path), account), indent=2))
    else:
        print("\n".join(map(printable, summary_lines(str(path), account))))
    return 0


def _document(path: str, account: "Account") -> dict[str, object]:
    return {
        "version": _JSON_VERSION,
        "path": path,
        "rule": account.terms.rule,
        "budget": account.terms.budget._asdict(),
        "spent": account.spent()._asdict(),
        "left": account.left()._asdict(),
        "repeats_left": account.repeats_left() if account.entries else None,
        "entries": [entry._asdict() | {"label": entry.label} for entry in account.entries],
    }
