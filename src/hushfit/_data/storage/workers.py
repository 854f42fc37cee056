"""Find the current Dask cluster, and refuse one that cannot do the work, before any charge."""

import functools
import importlib.metadata
import os
import sys
from typing import Any

from hushfit.exceptions import InputError

_SECONDS_TO_JOIN = 30


def current_client() -> Any:
    """None if there is none."""
    try:
        return sys.modules["distributed"].Client.current()
    except (KeyError, ValueError):
        return None


def check_workers(client: Any, path: str | None = None) -> None:
    """Only the standard library is sent, so that a worker without hushfit can answer too."""
    try:
        client.wait_for_workers(1, timeout=_SECONDS_TO_JOIN)
    except TimeoutError:
        raise InputError("the Dask cluster has no worker; start some with 'dask worker'") from None
    version = functools.partial(importlib.metadata.version, "hushfit")
    if not _all_agree(client, version):
        raise InputError(f"a Dask worker lacks hushfit {version()}; install it on every worker")
    if path is not None:
        probe = os.path.isdir if os.path.isdir(path) else os.path.getsize
        if not _all_agree(client, functools.partial(probe, path)):
            raise InputError(f"a Dask worker does not see {path}; put it on a shared file system")


def _all_agree(client: Any, question: Any) -> bool:
    expected = question()
    answers = client.run(question, on_error="return").values()
    # A worker that has just gone will be given no work.
    return all(a == expected or type(a).__name__ == "CommClosedError" for a in answers)
