"""Let a solver work on linear combinations of the encoded features, while the rows stay compact.

Only public parts of a query are rewritten, and the curator charges for the query that results.
"""

import dataclasses
from typing import Any

import numpy as np

from hushfit._core.curator import Curator
from hushfit._core.queries import ClippedGradient, Curvature, Point, Preconditioner, SparseCurvature
from hushfit._core.queries.fit_check import FitCheck
from hushfit._utils.arrays import Floats

_MAPPING_COST = 15  # tuned for speed


class MappedCurator:
    """Stands in for a curator whose rows had the features `matrix` @ f in place of f.

    `whitening` is the metric of the solver's last full gradient, as a map of f.
    """

    def __init__(self, curator: Curator, matrix: Floats, steps: Floats, rows: float) -> None:
        self._curator, self._matrix, self._steps = curator, matrix, steps
        # A sum over pairs of cells saves time on each row, but must then be mapped.
        is_long = rows * len(matrix) > _MAPPING_COST * len(steps) ** 2
        self._curvature = SparseCurvature if is_long else Curvature
        self.filter, self.header, self.setting = curator.filter, curator.header, curator.setting
        self.thinned = curator.thinned
        self.whitening: Floats | None = None
        self._last: tuple[Preconditioner, Preconditioner] | None = None

    def release(self, query: Any, mechanism: Any, purpose: str) -> Any:
        mapped = self._mapped(query)
        if isinstance(query, ClippedGradient) and query.metric.outputs == len(self._matrix):
            self.whitening = mapped.metric.matrix
        return self._curator.release(mapped, mechanism, purpose)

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
            kind = self._curvature if isinstance(part, Curvature) else type(part)
            return kind(**{name: self._mapped(value) for name, value in fields.items()})
        return part
