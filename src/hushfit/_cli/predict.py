"""`hushfit predict`: a model and a table in, CSV out. The output is as sensitive as the table."""

import argparse
import io
import sys
from typing import Any

from hushfit._cli.reading import add_reading_options, saved_table
from hushfit._cli.terminal import printable
from hushfit._utils.listing import spreadsheet_safe
from hushfit.exceptions import InputError


def configure(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("model", metavar="MODEL.json", help="a file that a fit saved")
    parser.add_argument(
        "data", metavar="DATA", help="a table with the model's columns, in any order"
    )
    parser.add_argument("--probabilities", action="store_true", help="add each class's probability")
    add_reading_options(parser)


def _as_text(label: object) -> str:
    text = spreadsheet_safe(str(label))
    return printable(text) if sys.stdout.isatty() else text


def _quoted(text: str) -> str:
    plain = text and not any(mark in text for mark in ',;"\t\r\n')
    return text if plain else '"' + text.replace('"', '""') + '"'


def _lines(estimator: Any, margins: Any, probabilities: bool) -> str:
    import pyarrow as pa
    import pyarrow.compute as pc

    predictions = estimator._predictions(margins)
    if estimator._model.classes:
        cells = {label: _quoted(_as_text(label)) for label in estimator.classes_.tolist()}
        predictions = list(map(cells.__getitem__, predictions.tolist()))
    columns = [predictions, *(estimator._probabilities(margins).T if probabilities else ())]
    # Arrow writes the shortest text that reads back exactly, far faster than `repr`.
    texts = [pa.array(column).cast(pa.large_string()) for column in columns]
    rows = pc.binary_join_element_wise(*texts, pa.scalar(",", pa.large_string()))
    return "\n".join([*rows.to_pylist(), ""])


def run(arguments: argparse.Namespace) -> int:
    from hushfit._estimators.base import LinearModel
    from hushfit._estimators.registry import load_estimator

    estimator = load_estimator(arguments.model)
    model = estimator._model
    if not isinstance(estimator, LinearModel):
        raise InputError(f"a {model.estimator} makes no predictions; its result is in the file")
    if arguments.probabilities and not hasattr(estimator, "predict_proba"):
        raise InputError(f"a {model.estimator} gives no probabilities; leave out --probabilities")
    pieces = estimator._margins_in_pieces(saved_table(arguments))
    if isinstance(sys.stdout, io.TextIOWrapper) and not sys.stdout.isatty():
        sys.stdout.reconfigure(encoding="utf-8")  # the locale's may lack a label's letters
    headings = ["prediction"]
    if arguments.probabilities:
        headings += [_quoted(_as_text(f"probability_{label}")) for label in model.classes or ()]
    print(",".join(headings))
    for margins in pieces:
        sys.stdout.write(_lines(estimator, margins, arguments.probabilities))
    return 0
