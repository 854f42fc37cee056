"""What a solver's proof asks of a problem, stated as data."""

import dataclasses
from collections.abc import Callable, Iterator
from typing import Literal

from hushfit._optim.problem import Objective
from hushfit._schema.header import Header
from hushfit._utils.validation import Neighbors
from hushfit.constraints import Constraint, Unconstrained
from hushfit.losses import Loss
from hushfit.losses._codes import NOT_COMPILED

LossProperty = Literal["built_in", "convex", "smooth", "margin", "one_margin"]
SetProperty = Literal["any", "bounded", "polytope"]

LOSS_PROPERTIES: dict[LossProperty, tuple[str, Callable[[Loss], bool]]] = {
    "built_in": ("a compiled built-in loss", lambda loss: loss._code != NOT_COMPILED),
    "convex": ("a convex loss", lambda loss: loss.is_convex),
    "smooth": ("a smooth loss", lambda loss: loss.is_smooth),
    "margin": ("the loss of a linear model", lambda loss: loss.is_margin),
    "one_margin": ("a loss with one margin", lambda loss: loss.is_margin and loss.outputs == 1),
}
_SET_PROPERTIES: dict[SetProperty, tuple[str, Callable[[Constraint], bool]]] = {
    "any": ("", lambda region: True),
    "bounded": ("a bounded set", lambda region: region.is_bounded),
    "polytope": ("a polytope", lambda region: region.is_polytope),
}


@dataclasses.dataclass(frozen=True)
class FitRequest:
    """What is known before the charge. A classifier's loss may yet become multinomial."""

    objective: Objective
    delta: float
    neighbors: Neighbors
    header: Header


@dataclasses.dataclass(frozen=True, kw_only=True)
class Needs:
    """Refusals, the table in docs/advanced/solvers.md and the test grid all come from these."""

    loss: tuple[LossProperty, ...] = ()
    # Of a set that the user gives. With none, a solver that needs one chooses its own.
    constraint: SetProperty = "any"
    replace: bool = False  # neighbors="replace"
    delta: bool = False  # above zero
    single_rows: bool = False  # the privacy unit is a row, not a person
    unweighted: bool = False
    sequential: bool = False  # it visits rows in turn, so they cannot be spread over a cluster
    # The reason for a need, where it is not plain: (loss property or field name, reason).
    because: tuple[tuple[str, str], ...] = ()

    def unmet(self, request: FitRequest) -> str | None:
        """The first need that the request does not meet, in words that follow a solver's name."""
        for key, need in self._unmet(request):
            reason = dict(self.because).get(key)
            return f"needs {need}" + (f" ({reason})" if reason else "")
        return None

    def _unmet(self, request: FitRequest) -> Iterator[tuple[str, str]]:
        loss, region, header = request.objective.loss, request.objective.constraint, request.header
        for key in self.loss:
            words, holds = LOSS_PROPERTIES[key]
            if not holds(loss):
                yield key, f"{words}, which {loss.name!r} is not"
        words, fits = _SET_PROPERTIES[self.constraint]
        if not (isinstance(region, Unconstrained) or fits(region)):
            yield "constraint", f"{words}, which this {type(region).__name__} is not"
        if self.replace and request.neighbors != "replace":
            yield "replace", "neighbors='replace'"
        if self.delta and request.delta == 0:
            yield "delta", "a delta above 0"
        if self.single_rows and header.unit != "row":
            yield "single_rows", "the row, not the person, as the unit of privacy"
        if self.unweighted and header.weighted:
            yield "unweighted", "rows without weights"
        if self.sequential and header.storage == "cluster":
            yield "sequential", "the rows on one machine, since it visits them in turn"
