"""Let a solver work on linear combinations of the encoded features, while the rows stay compact.

Only public parts of a query are rewritten, and the curator charges for the query that results.
"""

import dataclasses
from typing import Any

import numpy as np

from hushfit._core.curator import Curator
from hushfit._core.queries import Point, Preconditioner
from hushfit._core.queries.fit_check import FitCheck
from hushfit._utils.arrays import Floats


class MappedCurator:
    """Stands in for a curator whose rows had the features `matrix` @ f in place of f."""

    def __init__(self, curator: Curator, matrix: Floats, steps: Floats) -> None:
        self._curator, self._matrix, self._steps = curator, matrix, steps
        self.filter, self.header, self.setting = curator.filter, curator.header, curator.setting
        self._last: tuple[Preconditioner, Preconditioner] | None = None

    def release(self, query: Any, mechanism: Any, purpose: str) -> Any:
        return self._curator.release(self._mapped(query), mechanism, purpose)

    def _mapped(self, part: Any) -> Any:
        if isinstance(part, Point):
            return dataclasses.replace(part, weights=part.weights @ self._matrix)
        if isinstance(part, Preconditioner):
            if self._last is None or self._last[0] is not part:
                matrix = np.ascontiguousarray(part.forward(self._matrix.T).T)
                self._last = part, Preconditioner(matrix, self._steps, part.order)
            return self._last[1]
        if isinstance(part, FitCheck):
            part = dataclasses.replace(part, baseline=part.baseline @ self._matrix)
        if dataclasses.is_dataclass(part) and not isinstance(part, type):
            fields = {f.name: getattr(part, f.name) for f in dataclasses.fields(part) if f.init}
            return dataclasses.replace(part, **{k: self._mapped(v) for k, v in fields.items()})
        return part
