"""Run foreign code on rows without letting it warn, since a warning would tell of a row."""

import contextlib
import threading
import warnings
from collections.abc import Iterator

import numpy as np

# Warning filters belong to the whole process, so only one thread may swap them at a time.
_FILTERS = threading.RLock()


@contextlib.contextmanager
def no_warnings() -> Iterator[None]:
    with _FILTERS, warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
        yield
