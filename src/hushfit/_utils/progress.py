"""Tell whoever listens which step a fit has reached. Steps are named by public facts alone."""

import contextlib
import contextvars
from collections.abc import Callable, Iterator

_LISTENER: contextvars.ContextVar[Callable[[str], None] | None] = contextvars.ContextVar(
    "listener", default=None
)


def report_progress(step: str) -> None:
    if (listener := _LISTENER.get()) is not None:
        listener(step)


@contextlib.contextmanager
def listening(listener: Callable[[str], None]) -> Iterator[None]:
    token = _LISTENER.set(listener)
    try:
        yield
    finally:
        _LISTENER.reset(token)
