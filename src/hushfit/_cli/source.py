"""Where a command keeps the rows of a large table."""

import argparse
import contextlib
from collections.abc import Iterator
from typing import Any

from hushfit.exceptions import InputError

_CONNECT_SECONDS = 10


def add_storage_options(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("large tables").add_argument
    add("--spill-dir", metavar="FOLDER", help="for rows beyond memory; default: TMPDIR")
    add("--scheduler", metavar="ADDRESS", help="a trusted Dask cluster, whose workers read DATA")


@contextlib.contextmanager
def joined_cluster(arguments: argparse.Namespace) -> Iterator[Any]:
    """The client of the cluster that --scheduler names, or None."""
    address = getattr(arguments, "scheduler", None)
    if not address:
        yield None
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
        yield client
