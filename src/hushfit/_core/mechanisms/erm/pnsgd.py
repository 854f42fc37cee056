"""Projected noisy SGD whose iterates stay in the core. Guarded by tests/core/erm/test_pnsgd.py."""

import dataclasses
import math
from typing import Any, ClassVar

import numpy as np

from hushfit._core.mechanisms.additive import Setting
from hushfit._core.mechanisms.erm.regulariser import Regulariser
from hushfit._core.mechanisms.erm.row_kernels import CellType, Rows, add_rows
from hushfit._core.mechanisms.erm.row_losses import RowLoss, SummedLoss
from hushfit._core.randomness.source import SecretSource
from hushfit._data.storage.partitions import Partitions
from hushfit._receipt.lines import Release
from hushfit._utils.arrays import Floats, Integers, kernel
from hushfit.accounting import HiddenEpochs, HiddenPass
from hushfit.accounting._events import Order
from hushfit.accounting._hidden import position_note
from hushfit.constraints._codes import HULL, UNCONSTRAINED
from hushfit.constraints._projections import prox_in_place

_DRAWS_AT_ONCE = 2**18
_LEAST_STRIDE = 1e-10  # over the size of the start: about a million times its rounding


@kernel
def _take_steps(
    rows: Rows,
    form: CellType,
    order: Integers,
    batch: int,
    first: int,
    noise: Floats,
    step: float,
    terms: tuple[Floats, Floats, int, Floats],
    w: Floats,
) -> None:
    """One step for each row of `noise`, from batch number `first` on, round and round `order`."""
    l1, l2, constraint, parameters = terms
    total, batches = np.empty(w.shape), max(1, -(-order.size // batch))
    flat, gradient = w.reshape(w.size), total.reshape(w.size)
    for count in range(noise.shape[0]):
        start = (first + count) % batches * batch
        gradient[:] = 0.0
        add_rows(rows, form, order[start : start + batch], w, total)
        for j in range(flat.size):
            flat[j] -= step * ((gradient[j] + noise[count, j]) / batch + l2[j] * flat[j])
        if constraint == UNCONSTRAINED:
            for j in range(flat.size):
                flat[j] -= min(max(flat[j], -step * l1[j]), step * l1[j])
        else:
            prox_in_place(constraint, parameters, step * l1[0], 0.0, flat)


@dataclasses.dataclass(frozen=True)
class LastIterate:
    """Descent on the mean loss plus `penalty`, from a public start, over a public row count.

    A short last batch is filled up with losses of zero.
    """

    loss: RowLoss
    penalty: Regulariser
    start: Floats
    records: int
    step: float
    order: Order = "shuffled"
    epochs: int = 1
    batch: int = 1

    reads: ClassVar[str] = "rows"

    @property
    def batches(self) -> int:
        return max(1, -(-self.records // self.batch))

    @property
    def smoothness(self) -> float:
        return self.loss.smoothness + float(self.penalty.l2.max())

    @property
    def contracts(self) -> bool:
        """Whether a step, as computed, brings no two points further apart.

        A projection onto a hull stops short, and jumps where its stopping rule changes. Rounding
        does the same to a step that is tiny beside the weights, and swallows its noise.
        """
        constraint, stride = self.penalty.constraint, self.step * self.loss.lipschitz / self.batch
        size = float(np.abs(constraint.project(self.start)).max())
        return constraint._code != HULL and stride > _LEAST_STRIDE * size


@dataclasses.dataclass(frozen=True)
class HiddenNoise:
    """Gaussian noise of `multiplier` times L on each batch's summed gradient.

    Assumes that one row is replaced and, unless they are shuffled, that the others keep their
    positions. A step must be a contraction.
    Claim: the accountant's, for `HiddenPass` or `HiddenEpochs` (Feldman, Mironov, Talwar, Thakurta
    2018; Asoodeh, Diaz, Calmon 2020; Bok, Su, Altschuler 2024). The L1 part of the penalty joins
    the projection in a proximal step. The proofs ask of a projection only that it ignores the
    data, ends in the set, and brings no two points further apart, and all three hold for that step.
    Unless the query `contracts`, the event claims no convexity, smoothness or diameter. It is then
    priced as one Gaussian release of a batch's gradient in each epoch, and all else that a step
    does is post-processing.
    The order and the stopping time never leave `exact`.
    `epsilon` is only where the note reads off the guarantee by position.
    """

    multiplier: float
    epsilon: float

    def event(self, query: LastIterate) -> HiddenPass | HiddenEpochs:
        if not (query.loss.curved and query.step * query.smoothness < 2):
            raise AssertionError("a hidden step must be a contraction")
        diameter = query.penalty.constraint.diameter(query.loss.size)
        shared: dict[str, Any] = {"lipschitz": query.loss.lipschitz, "step_size": query.step}
        if contracts := query.contracts:
            shared |= {
                "diameter": diameter if diameter < math.inf else None,
                "smoothness": query.smoothness,
                "strong_convexity": query.penalty.modulus,
            }
        if query.epochs == query.batch == 1:
            return HiddenPass(
                self.multiplier,
                records=query.batches,
                order=query.order,
                convex=contracts,
                **shared,
            )
        if query.order == "random_stop":
            raise AssertionError("a random stop is accounted for only in one pass, row by row")
        return HiddenEpochs(
            self.multiplier,
            epochs=query.epochs,
            batches=query.batches,
            batch_size=query.batch,
            **shared,
        )

    def charge(self, query: LastIterate, setting: Setting, purpose: str) -> Release:
        if setting.header.unit != "row":
            raise AssertionError("a person's rows would take many positions")
        event, note = self.event(query), ""
        if isinstance(event, HiddenPass) and query.order == "fixed":
            note = position_note(event, self.epsilon)
        return Release(
            purpose=purpose,
            mechanism="Gaussian noise on hidden steps",
            sensitivity=2 * query.loss.lipschitz,
            noise=self.multiplier * query.loss.lipschitz,
            event=event,
            real_arithmetic_only=True,
            note=note,
        )

    def exact(self, query: LastIterate, parts: Partitions[Any], secret: SecretSource) -> Floats:
        loss, penalty = query.loss, query.penalty
        summed = SummedLoss(loss, parts)
        if len(summed.targets) != query.records:
            raise AssertionError("the row count is public, and must be the one that was charged")
        shuffled = query.order == "shuffled"
        order = secret.permutation(query.records) if shuffled else np.arange(query.records)
        steps = query.epochs * query.batches
        if query.order == "random_stop":
            steps = 1 + int(secret.integers(steps, 1)[0])
        terms = penalty.l1, penalty.l2, penalty.constraint._code, penalty.parameters
        w, chunk = penalty.constraint.project(query.start), max(1, _DRAWS_AT_ONCE // loss.size)
        for first in range(0, steps, chunk):
            noise = secret.normal((min(chunk, steps - first), loss.size))
            noise *= self.multiplier * loss.lipschitz
            _take_steps(
                summed.rows, loss.form, order, query.batch, first, noise, query.step, terms, w
            )
        return w

    def randomise(
        self, query: LastIterate, exact: Floats, setting: Setting, secret: SecretSource
    ) -> Floats:
        return exact

    def distance_ratio(self, query: LastIterate, a: Floats, b: Floats, setting: Setting) -> float:
        """For audits: under one order and one noise, only the changed row's steps part two runs."""
        parted = query.epochs * query.step * 2 * query.loss.lipschitz / query.batch
        return float(np.linalg.norm(a - b)) / parted
