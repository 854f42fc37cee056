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

    It minimises the mean hinge loss + ‖w‖² / (2 C n), or + ‖w‖₁ / (C n), for n rows and the
    coefficients w of standardised columns.

    Parameters
    ----------
    C : float, default 1.0
        The inverse strength of the penalty.
    loss : str, default "hinge"
        Or "smoothed_hinge", for a solver that needs a smooth loss. There is no squared hinge.
    penalty : str, default "l2"
        Or "l1".
    classes : sequence, optional
        The public labels, in the order of `classes_`. Rows with another label are left out. By
        default the labels are learned, at a charge.
    class_weight : "balanced" or dict, optional
        Weights from the noisy class sizes, or by label, with 1 for labels that are not listed.

    Attributes
    ----------
    classes_ : ndarray
        The labels, as declared or else sorted.

    Notes
    -----
    The privacy arguments (`epsilon`, `delta` and the rest) and the other fitted attributes are
    those of [`LinearRegression`][hushfit.LinearRegression].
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
