"""`hushfit fit --formula`: its options, and the call of `hushfit.glm`."""

import argparse
from typing import Any

from hushfit._cli.reading import saved_table
from hushfit._cli.releasing import units
from hushfit.exceptions import InputError

_OWN = ("family", "where", "by", "offset", "exposure")
_OF_ESTIMATORS = {
    "target": "it stands before the ~",
    "model": "choose a --family",
    "classes": "write C(target, levels=[...]) before the ~",
    "class_weight": "use --weight",
    "monotone": "use --model additive",
    "set": "a formula has no settings",
}


def add_formula_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("a regression from a formula, with intervals").add_argument
    add("--formula", metavar="'Y ~ TERMS'", help="in place of --target, such as 'y ~ x + C(z)'")
    add(
        "--family",
        metavar="NAME",
        help="gaussian (default), binomial, poisson, gamma, multinomial or ordinal",
    )
    add("--where", metavar="CONDITION", help="use only these rows, such as 'age >= 18'")
    add("--by", metavar="COLUMN", help="fit each of its levels by itself, at no further charge")
    add("--offset", metavar="COLUMN", help="added to the linear predictor")
    add("--exposure", metavar="COLUMN", help="its logarithm is added to the linear predictor")


def check_flags(arguments: argparse.Namespace) -> None:
    """Refuse a flag that the chosen kind of fit would ignore."""
    if arguments.formula is None:
        for name in _OWN:
            if getattr(arguments, name) is not None:
                raise InputError(f"--{name} needs --formula, such as --formula 'y ~ .'")
        return
    for name, fix in _OF_ESTIMATORS.items():
        if getattr(arguments, name):
            raise InputError(f"--{name.replace('_', '-')} does not go with --formula; {fix}")
    if arguments.solver != "auto":
        raise InputError("a formula has a solver of its own; leave out --solver")


def fit_formula(arguments: argparse.Namespace, client: Any) -> Any:
    from hushfit._ledger import Ledger
    from hushfit._regression.entry import glm

    people, weights = units(arguments).values()
    given = {name: getattr(arguments, name) for name in (*_OWN, "average", "label")}
    return glm(
        arguments.formula,
        saved_table(arguments, drop=arguments.drop, spill_dir=arguments.spill_dir, client=client),
        epsilon=arguments.epsilon,
        delta=arguments.delta,
        groups=people,
        weights=weights,
        max_weight=arguments.max_weight,
        neighbors=arguments.neighbors,
        schema=arguments.schema,
        ledger=Ledger(arguments.ledger) if arguments.ledger else None,
        random_state=arguments.seed,
        **{name: value for name, value in given.items() if value is not None},
    )
