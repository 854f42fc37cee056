"""From a command's arguments to the table that it works on."""

import argparse
import contextlib
import dataclasses
import functools
import os
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, Any

from hushfit._cli.reading import reading_options
from hushfit._cli.releasing import with_units
from hushfit.exceptions import InputError

if TYPE_CHECKING:
    from hushfit._data.sources import Table

_CONNECT_SECONDS = 10


def add_storage_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("large tables").add_argument
    add("--spill-dir", metavar="FOLDER", help="for rows beyond memory; default: TMPDIR")
    add("--scheduler", metavar="ADDRESS", help="a trusted Dask cluster, whose workers read DATA")


@contextlib.contextmanager
def joined_cluster(arguments: argparse.Namespace) -> Iterator[None]:
    """With --scheduler, make that cluster the current one. Enter it before `table_to_fit`."""
    address = getattr(arguments, "scheduler", None)
    if not address:
        yield
        return
    try:
        from distributed import Client
    except ImportError:
        raise InputError("--scheduler needs Dask; pip install 'hushfit[dask]'") from None
    try:
        client = Client(address, timeout=_CONNECT_SECONDS)
    except (OSError, ValueError, RuntimeError):
        raise InputError(
            f"no Dask scheduler answers at {address}; start one with 'dask scheduler', and give "
            "its address as tcp://HOST:PORT"
        ) from None
    with client:
        yield


def _client_for(arguments: argparse.Namespace, path: str) -> Any:
    from hushfit._data.storage.workers import check_workers, current_client

    client = current_client()
    assert client is not None, "enter joined_cluster first"
    if arguments.spill_dir:
        raise InputError("--spill-dir does not apply to a cluster; see its --local-directory")
    check_workers(client, path)
    return client


def table_to_fit(
    arguments: argparse.Namespace,
    target: str | None,
    dropped: Sequence[str],
    extras: Sequence[str] = (),
    names: tuple[str, ...] | None = None,
) -> "Table":
    """Every column of the file but the dropped ones and the extras, the target last.

    JSON Lines with no names, given or released, leaves its other columns for the fit to learn.
    """
    from hushfit._data.readers import open_table
    from hushfit._data.readers.base import KEYS
    from hushfit._data.sources.files import Storage, file_table
    from hushfit._data.storage.spill import chosen_folder
    from hushfit._data.table.table import UnknownKeys
    from hushfit._schema.names import match_columns

    options = reading_options(arguments)
    if names is not None:
        options = dataclasses.replace(options, column_names=names)
    on_cluster = bool(getattr(arguments, "scheduler", None))
    path = os.path.abspath(arguments.data) if on_cluster else arguments.data
    targets = [] if target is None else [target]
    named = [*targets, *extras, *dropped]
    file = open_table(path, options, expect=named, others=True)
    if not file.names_are_complete:
        if target is None or arguments.delta == 0:
            raise InputError(
                f"{arguments.data} has no header, and its keys cannot be learned without a delta "
                "and a target; name the columns with --column-names A,B,..."
            )
        file = open_table(
            path, options, expect=[*named, *_declared_features(arguments, named), KEYS]
        )
    spelled = match_columns(named, file.names)
    features = [name for name in file.names if name not in (*spelled, KEYS)]
    if not features and file.names_are_complete:
        raise InputError(
            f"{arguments.data} has no column to fit on; check --delimiter, --header-row and --drop"
        )
    if on_cluster:
        place = Storage(client=_client_for(arguments, path))
    else:
        place = Storage(folder=chosen_folder(getattr(arguments, "spill_dir", None)))
    beside = spelled[len(targets) : len(targets) + len(extras)]
    beside += [] if file.names_are_complete else [KEYS]
    table = file_table(
        file,
        options,
        features,
        spelled[0] if targets else None,
        beside,
        place,
        neighbors=arguments.neighbors,
    )
    if file.names_are_complete:
        return table

    def with_keys(keys: Sequence[str]) -> "Table":
        names = _column_names(arguments, keys, named, features)
        return with_units(
            arguments, functools.partial(table_to_fit, arguments, target, dropped, names=names)
        )

    unknown_keys = UnknownKeys(len(table.header.names) + len(extras), with_keys)
    return dataclasses.replace(table, unknown_keys=unknown_keys)


def _declared_features(arguments: argparse.Namespace, named: Sequence[str]) -> list[str]:
    """The other columns that a schema describes, whose names are therefore public."""
    from hushfit._schema.schema import Schema
    from hushfit._schema.text import normalize_name

    described = Schema.load(arguments.schema).columns if arguments.schema else {}
    taken = set(map(normalize_name, named))
    return list(
        {
            normalize_name(name): name for name in described if normalize_name(name) not in taken
        }.values()
    )


def _column_names(
    arguments: argparse.Namespace, keys: Sequence[str], named: list[str], declared: list[str]
) -> tuple[str, ...]:
    """The released keys, and the names that the caller gave. The target is first in `named`."""
    from hushfit._schema.names import advice
    from hushfit._schema.text import normalize_name
    from hushfit._utils.deferred_warnings import warn

    if not keys:
        raise InputError(
            f"no key of {arguments.data} is common enough to be named at this epsilon; give "
            "--column-names A,B,..., or see with 'hushfit check' that each line is one object "
            "(UTF-16 needs --encoding) and that any --person or --weight is spelled right"
        )
    names = {normalize_name(key): key for key in keys}
    if normalize_name(named[0]) not in names:
        raise InputError(
            f"too few records have the key {named[0]!r} for it to be found; give --column-names, "
            f"or else {advice(named[0], keys)}"
        )
    for name in (*named, *declared):
        if normalize_name(name) not in names:
            names[normalize_name(name)] = name
            warn(f"few records or none have the key {name!r}; {advice(name, keys)}")
    if not names.keys() - set(map(normalize_name, named)):
        raise InputError(f"no key of {arguments.data} was found to fit on; give --column-names")
    return tuple(names.values())
