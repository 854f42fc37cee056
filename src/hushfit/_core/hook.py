"""The hook through which an audit sees each release before its noise. Closed to other code."""

import contextvars
from typing import Any, Protocol

from hushfit._core.mechanisms.additive import Setting
from hushfit._data.storage.partitions import Partitions
from hushfit._receipt.lines import Release


class ReleaseHook(Protocol):
    """Sees each release from inside the wall, and may swap its answer. For audits only."""

    def __call__(
        self,
        query: Any,
        mechanism: Any,
        setting: Setting,
        line: Release,
        exact: Any,
        answer: Any,
        parts: Partitions[Any],
    ) -> Any: ...


RELEASE_HOOK: contextvars.ContextVar[ReleaseHook | None] = contextvars.ContextVar(
    "witness", default=None
)
