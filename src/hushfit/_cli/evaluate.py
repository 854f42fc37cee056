"""`hushfit evaluate`: a model, a table and a budget in, scores that are safe to publish out."""

import argparse
import functools
import json
import sys
from collections.abc import Sequence
from typing import TYPE_CHECKING

from hushfit._cli.outputs import save_elsewhere
from hushfit._cli.reading import add_reading_options, reading_options
from hushfit._cli.releasing import add_release_options, listed, with_units
from hushfit._cli.terminal import outliving_the_terminal, output_lost
from hushfit.exceptions import InputError

if TYPE_CHECKING:
    from hushfit._data.sources import Table
    from hushfit._model.model import Model
    from hushfit.evaluation import Evaluation

_JSON_VERSION = 1


def configure(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", metavar="MODEL.json", help="a file that a fit saved")
    add("data", metavar="DATA", help="a table with the model's columns and its target")
    add("--epsilon", type=float, required=True, help="the privacy budget of this evaluation")
    add("--target", metavar="COLUMN", help="default: the model's")
    add(
        "--metrics",
        type=listed,
        metavar="A,B,...",
        help="accuracy, log_loss, auc, calibration, squared_error; default: all that suit",
    )
    add("--json", action="store_true", help="print the scores and their receipt as JSON")
    add_release_options(parser, neighbors=None)
    add_reading_options(parser)


def _table(arguments: argparse.Namespace, model: "Model", extras: Sequence[str]) -> "Table":
    from hushfit._data.readers import open_table
    from hushfit._data.sources.files import file_table
    from hushfit._schema.names import match_columns

    options, named = reading_options(arguments), [*model.columns, arguments.target, *extras]
    file = open_table(arguments.data, options, expect=named)
    # The keys of JSON Lines are as private as its values, so none is looked for among them.
    if not file.names_are_complete:
        raise InputError(f"{arguments.data} has no header; name the columns with --column-names")
    spelled, width = match_columns(named, file.names), len(model.columns)
    features, target, beside = spelled[:width], spelled[width], spelled[width + 1 :]
    neighbors = arguments.neighbors or model.receipt.neighbors
    return file_table(file, options, features, target, beside, neighbors=neighbors)


def _as_read(model: "Model", table: "Table") -> "Model":
    """In the style that the options or the header give this file. The cells have no say."""
    from msgspec.structs import replace

    from hushfit._schema.columns import Column, Date, Numeric

    dialect = table.header.dialect

    def restyled(column: Column) -> Column:
        if isinstance(column, Numeric):
            return replace(
                column, decimal=dialect.decimal or column.decimal or dialect.decimal_hint
            )
        if isinstance(column, Date) and dialect.day_first is not None:
            return replace(column, day_first=dialect.day_first)
        return column

    columns = {name: restyled(column) for name, column in model.schema.columns.items()}
    target = model.schema.target and restyled(model.schema.target)
    return replace(model, schema=replace(model.schema, columns=columns, target=target))


def _as_json(evaluation: "Evaluation") -> str:
    import msgspec

    document = {
        "version": _JSON_VERSION,
        "scores": evaluation.scores,
        "noise": evaluation.noise,
        "calibration_bins": [entry._asdict() for entry in evaluation.calibration_bins],
        "rows": evaluation.rows,
        "receipt": msgspec.to_builtins(evaluation.receipt),
    }
    return json.dumps(document, indent=1)


def _show(evaluation: "Evaluation", model: "Model", table: "Table") -> None:
    from hushfit._cli.display import print_table
    from hushfit._model.model import size_in_words

    size = size_in_words(evaluation.rows, table.header.unit, table.header.weighted)
    print(f"Evaluated {model.estimator} on {size}.")
    for listing in evaluation._listings():
        print_table(*listing, numeric=True)
    print(f"\n{evaluation.receipt.sentence()}")


def _keep_elsewhere(evaluation: "Evaluation", data: str) -> object:
    text = _as_json(evaluation)
    if (place := save_elsewhere("evaluation", f"{text}\n".encode(), data)) is None:
        print(text, file=sys.stderr)
    return place or "the lines above"


def run(arguments: argparse.Namespace) -> int:
    from msgspec.structs import replace

    from hushfit._cli.display import progress
    from hushfit._core.spec import Privacy
    from hushfit._estimators.base import LinearModel
    from hushfit._estimators.registry import load
    from hushfit._ledger import Ledger
    from hushfit._schema.columns import Ignore
    from hushfit.evaluation._evaluate import examine

    estimator = load(arguments.model)
    model = estimator._model
    if not isinstance(estimator, LinearModel):
        raise InputError(f"a {model.estimator} makes no predictions, so it has no scores")
    used = [name for name in model.columns if not isinstance(model.schema.columns[name], Ignore)]
    model = replace(model, columns=tuple(used))
    if arguments.target is None:
        arguments.target = model.target
    ledger = Ledger(arguments.ledger) if arguments.ledger else None
    neighbors = arguments.neighbors or model.receipt.neighbors
    privacy = Privacy.checked(arguments.epsilon, arguments.delta, neighbors, ledger, arguments.seed)
    with outliving_the_terminal() as output:
        with progress():
            table = with_units(arguments, functools.partial(_table, arguments, model))
            estimator._adopt(_as_read(model, table))
            evaluation = examine(estimator, table, privacy, arguments.metrics)
        if arguments.json:
            print(_as_json(evaluation))
        else:
            _show(evaluation, model, table)
        if output.fault is None:
            return 0
        return output_lost(output.fault, "evaluation", _keep_elsewhere(evaluation, arguments.data))
