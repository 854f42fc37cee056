"""`hushfit report`: one HTML page from a model file. It reads no rows and costs nothing."""

import argparse
from pathlib import Path

from hushfit._cli.outputs import check_output
from hushfit._cli.terminal import printable
from hushfit._utils.outputs import PAGE


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.json", help="a file that a fit saved")
    parser.add_argument("--out", metavar="PAGE.html", help="default: the model's name, with .html")


def run(arguments: argparse.Namespace) -> int:
    from hushfit._model.file import read_model
    from hushfit._model.verify import verify_model
    from hushfit._report.pages import page_html
    from hushfit._utils.atomic import write_atomically
    from hushfit.exceptions import HushfitError

    model = read_model(arguments.model)
    if faults := verify_model(model).faults:
        raise HushfitError(
            f"{arguments.model} does not verify, so it gets no report: {'; '.join(faults)}"
        )
    out = arguments.out or str(Path(arguments.model).with_suffix(".html"))
    check_output("--out", out, PAGE, arguments.model)
    write_atomically(out, page_html(model).encode(errors="replace"))
    print(f"Saved to {printable(out)}.")
    return 0
