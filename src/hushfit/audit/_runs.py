"""Run a function many times, reading its scores and telling of the progress."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from hushfit._utils.arrays import Floats
from hushfit.exceptions import InputError

Progress = Callable[[int, int], object]  # runs done, and runs in all


class Runner:
    def __init__(self, total: int, progress: Progress | None) -> None:
        self.total = total
        self.done = 0
        self._progress = progress

    def scores(self, release: Callable[[Any], Any], inputs: Iterable[Any]) -> Floats:
        """One row for each input. NaN stands for a score that the release did not give."""
        rows: list[Floats] = []
        for given in inputs:
            released = release(given)
            try:
                rows.append(np.array(released, dtype=np.float64).ravel())
            except (TypeError, ValueError):
                kind = type(released).__name__
                raise InputError(f"the audited function must return numbers, not {kind}") from None
            if rows[-1].size != rows[0].size or not rows[0].size:
                raise InputError("the audited function must return as many numbers in every run")
            self.done += 1
            if self._progress is not None:
                self._progress(self.done, self.total)
        return np.array(rows)
