"""The linear support vector classifier."""

from collections.abc import Sequence

from hushfit._estimators.arguments import LinearArguments, with_arguments
from hushfit._estimators.base import ClassWeight
from hushfit._estimators.classifiers import LinearClassifier
from hushfit._optim.problem import Objective
from hushfit._schema.columns import Label
from hushfit._utils import validation
from hushfit.exceptions import InputError
from hushfit.losses import Hinge, Loss, SmoothedHinge
from hushfit.losses._vector import OneVersusRest
from hushfit.penalties import L1, L2

_LOSSES: dict[str, Loss] = {"hinge": Hinge(), "smoothed_hinge": SmoothedHinge()}
_PENALTIES: dict[str, type[L1 | L2]] = {"l2": L2, "l1": L1}


@with_arguments
class LinearSVC(LinearArguments, LinearClassifier):
    """A differentially private linear support vector classifier, one class against the rest.

    `C` is the inverse strength of the `penalty` ("l2" or "l1") on standardised columns, as in
    scikit-learn after scaling. `loss` is "hinge", or "smoothed_hinge" for a solver that needs a
    smooth one. `classes` lists the labels; if left out they are learned, at a charge. The other
    arguments are shared by all estimators: see docs/guide/estimators.md.
    """

    C: float = 1.0
    loss: str = "hinge"
    penalty: str = "l2"
    classes: Sequence[Label] | None = None
    class_weight: ClassWeight = None

    def _objective(self, rows: float, target_spread: float, classes: int) -> Objective:
        for name, value, known in (
            ("loss", self.loss, _LOSSES),
            ("penalty", self.penalty, _PENALTIES),
        ):
            if not (isinstance(value, str) and value in known):
                raise InputError(f"{name} must be {' or '.join(map(repr, known))}, not {value!r}")
        binary = _LOSSES[self.loss]
        penalty = _PENALTIES[self.penalty](1 / (validation.positive("C", self.C) * rows))
        return Objective(OneVersusRest(binary, classes) if classes > 2 else binary, penalty)
