"""A convex loss with the bounds that a proof needs, and the rows gathered under it."""

import dataclasses
import math
from collections.abc import Iterable

import numpy as np

from hushfit._core.mechanisms.erm import row_kernels
from hushfit._core.queries import kernels
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._utils.arrays import Floats
from hushfit.losses import Loss
from hushfit.losses import _codes as codes

_SAFE = 1 - 1e-9  # far more than the rounding of a row's norm
_LEAST_SHARE = 1e-300  # a smaller float may have been rounded far up
# The forms whose bounds `RowLoss` derives. It takes no loss's word for a bound.
_BOUNDED = (
    codes.LOGISTIC,
    codes.HINGE,
    codes.SMOOTHED_HINGE,
    codes.HUBER,
    codes.QUANTILE,
    codes.POISSON,
    codes.MULTINOMIAL,
    codes.DISTANCE,
)


@dataclasses.dataclass(frozen=True)
class RowLoss:
    """What one row adds to a summed objective. It holds no data.

    Claim: for a row of weight a, it is convex, its gradient is at most a * `lipschitz` long and,
    if `curved`, its Hessian has eigenvalues of at most a * `smoothness` and a trace of at most
    a * `trace`. A person's weights add up to one at most, so the same holds for a person.

    A row longer than `row_norm` is weighted down, by the square of the ratio if `curved`. That
    depends on features alone, so it does not bias a correct model. An unbounded slope is capped,
    which keeps the loss convex. A row whose norm overflows, or whose label is no class, counts for
    nothing. The constants follow from the formulas; the softmax's curvature is Boehning's (1992).
    Guarded by tests/core/erm/test_row_losses.py.
    """

    code: int
    parameter: float
    width: float  # over which a kink is rounded
    outputs: int
    steps: Floats
    row_norm: float
    curved: bool
    largest_target: float = math.inf  # keeps the minimiser where floats can certify it
    longest_row: float = math.inf  # beyond it the square applies, or one row could stall a solve

    def __post_init__(self) -> None:
        if self.code not in _BOUNDED:
            raise ValueError("only a compiled built-in loss is known to be convex and bounded")

    @classmethod
    def of(
        cls,
        loss: Loss,
        steps: Floats,
        row_norm: float,
        slope_cap: float,
        *,
        width: float = 0.0,
        curved: bool = False,
    ) -> "RowLoss":
        """`slope_cap` applies to the squared, Huber and Poisson losses."""
        code, parameter = loss._per_margin._code, loss._per_margin._parameter
        if code in (codes.SQUARED, codes.HUBER):
            code, parameter = codes.HUBER, min(slope_cap, loss.slope_bound)
        elif code == codes.POISSON:
            parameter = slope_cap  # of the target and of the predicted mean
        elif code == codes.HINGE and width:
            code, parameter = codes.SMOOTHED_HINGE, width / 2
        row_norm = row_norm if loss.is_margin else 1.0
        return cls(code, float(parameter), float(width), loss.outputs, steps, row_norm, curved)

    @property
    def shape(self) -> tuple[int, int]:
        return self.outputs, len(self.steps)

    @property
    def size(self) -> int:
        return self.outputs * len(self.steps)

    @property
    def form(self) -> row_kernels.CellType:
        return self.code, self.parameter, self.width

    @property
    def slope_bound(self) -> float:
        if self.code == codes.MULTINOMIAL:
            return math.sqrt(2)
        each = self.parameter if self.code in (codes.HUBER, codes.POISSON) else 1.0
        if self.code == codes.QUANTILE:
            each = max(self.parameter, 1 - self.parameter)
        return each * math.sqrt(self.outputs)

    @property
    def curvature_bound(self) -> float:
        if self.code == codes.POISSON:
            return self.parameter
        if self.code == codes.SMOOTHED_HINGE:
            return 0.5 / self.parameter
        fixed = {codes.LOGISTIC: 0.25, codes.MULTINOMIAL: 0.5, codes.HUBER: 1.0}
        return fixed.get(self.code, 1 / self.width if self.width else math.inf)

    @property
    def lipschitz(self) -> float:
        return self.row_norm * self.slope_bound

    @property
    def smoothness(self) -> float:
        return self.row_norm**2 * self.curvature_bound

    @property
    def trace(self) -> float:
        """For a loss of margins. That of the softmax's Hessian is one minus the sum of p^2."""
        if self.code == codes.MULTINOMIAL:
            return self.row_norm**2 * (1 - 1 / self.outputs)
        return self.smoothness * self.outputs


class SummedLoss:
    """All the rows in one process, in their order. Nothing that it computes is private."""

    def __init__(self, loss: RowLoss, batches: Iterable[EncodedBatch]) -> None:
        blocks = list(batches)
        offsets = np.cumsum([0, *(block.slots.size for block in blocks)])
        ends = [block.starts[1:] + offset for block, offset in zip(blocks, offsets, strict=False)]
        stored = (
            np.concatenate([block.dense for block in blocks]),
            np.concatenate([np.zeros(1, np.int64), *ends]),
            np.concatenate([block.slots for block in blocks]),
            np.concatenate([block.values for block in blocks]),
        )
        self.loss = loss
        self.targets: Floats = np.concatenate([block.targets for block in blocks])
        if loss.code in (codes.HUBER, codes.QUANTILE):
            self.targets = np.clip(self.targets, -loss.largest_target, loss.largest_target)
        self.weights: Floats = np.concatenate([block.weights for block in blocks])
        if loss.code == codes.LOGISTIC and loss.outputs == 1:
            self.targets = np.clip(self.targets, 0.0, 1.0)
        if loss.code == codes.MULTINOMIAL:
            self.weights = self.weights * np.isin(self.targets, np.arange(loss.outputs))
        norms = np.ones(len(self.targets))
        if loss.code != codes.DISTANCE:
            norms = kernels.diagonal_norms(stored, loss.steps, 2)
        with np.errstate(all="ignore"):
            ratios = loss.row_norm / np.maximum(norms, loss.row_norm)
            shares = self.weights * ratios ** (1 + loss.curved) * _SAFE
            if not loss.curved:
                shares /= np.maximum(norms / loss.longest_row, 1.0)
            self.shares: Floats = np.where(shares > _LEAST_SHARE, shares, 0.0)
            bends = np.where(self.shares > 0, self.shares * norms * norms, 0.0)
            self.smoothness = float(bends.sum()) * loss.curvature_bound
        self.rows: row_kernels.Rows = (*stored, loss.steps, self.targets, self.shares)

    def gradient(self, w: Floats) -> Floats:
        """Weights and gradients are flat."""
        return row_kernels.summed(self.rows, self.loss.form, self._shaped(w)).ravel()

    def change_and_gradient(self, centre: Floats, w: Floats) -> tuple[float, Floats]:
        """The loss at `w` less the loss at `centre`, and the gradient at `w`.

        Claim: a row of weight a adds at most a * lipschitz * |w - centre|, in floats too, however
        large its own loss. So no row can round away what the others add.
        Guarded by tests/core/erm/test_extreme_rows.py.
        """
        ends = self._shaped(centre), self._shaped(w - centre)
        changes, total = row_kernels.changes(self.rows, self.loss.form, *ends)
        return float(changes.sum()), total.ravel()

    def _shaped(self, w: Floats) -> Floats:
        return np.array(w, np.float64).reshape(self.loss.shape)
