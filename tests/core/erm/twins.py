"""Small tables, and their summed losses written a second time for CVXPY."""

import cvxpy as cp
import numpy as np
from core.encoded_rows import block_of

from hushfit import losses
from hushfit._core.mechanisms.additive import Setting
from hushfit._core.mechanisms.erm import Regulariser, RowLoss
from hushfit._data.storage.partitions import InMemory
from hushfit._schema.header import Header
from hushfit.constraints import Unconstrained
from hushfit.losses import _codes as codes
from hushfit.losses._vector import OneVersusRest

STEP = 1e-4  # of one cell, so features reach 3.2767
SMOOTH = [
    losses.Logistic(),
    losses.Squared(),
    losses.Huber(0.4),
    losses.SmoothedHinge(),
    losses.Poisson(),
    losses.Multinomial(3),
]
KINKED = [losses.Hinge(), losses.Quantile(0.3), losses.Distance(), OneVersusRest(losses.Hinge(), 3)]
LOSSES = SMOOTH + KINKED


def setting(neighbors, unit="row"):
    return Setting(neighbors, Header(("x",), ("number",), False, unit=unit))


def parts_of(X, y=None, weights=None, pieces=1):
    """The last column is stored by its non-zero cells, unless it is the only one."""
    cells = np.rint(np.reshape(X, (len(X), -1)) / STEP)
    y = np.zeros(len(X)) if y is None else np.asarray(y, float)
    weights = np.ones(len(X)) if weights is None else np.asarray(weights)
    return InMemory(
        [
            block_of(cells[at], max(1, cells.shape[1] - 1), y[at], weights[at])
            for at in np.array_split(np.arange(len(X)), pieces)
        ]
    )


def row_loss(loss, d, row_norm=1.0, cap=1.0, *, width=0.05, curved=False):
    width = 0.0 if loss.is_smooth else width
    return RowLoss.of(loss, np.full(d, STEP), row_norm, cap, width=width, curved=curved)


def regulariser(size, l2=0.0, l1=0.0, region=None):
    return Regulariser(
        np.full(size, float(l1)),
        np.full(size, float(l2)),
        np.zeros(size),
        region or Unconstrained(),
    )


def targets_for(loss, numbers):
    if loss.outputs > 1 or "hinge" in loss.name or loss.name == "logistic":
        return np.floor(np.abs(numbers)) % max(loss.outputs, 2)
    return np.abs(numbers) if loss.name == "poisson" else np.asarray(numbers, float)


def random_table(loss, rows, d, seed=0):
    rng = np.random.default_rng(seed)
    X = np.round(rng.uniform(-1.5, 1.5, (rows, d)), 4)
    return X, targets_for(loss, X[:, 0] + 1 + 0.5 * rng.normal(size=rows))


def _huber(residuals, knee):
    return cp.huber(residuals, knee) / 2


def summed_twin(loss, X, y, w):
    """`w` is flat. The Poisson twin is right only while no predicted mean reaches the cap."""
    code, p, width = loss.form
    if code == codes.DISTANCE:
        return sum(_huber(cp.norm(w - x), width) / width for x in X)
    shares = np.minimum(1, loss.row_norm / np.linalg.norm(X, axis=1)) ** (1 + loss.curved)
    margins = X @ cp.reshape(w, loss.shape, order="C").T
    labels = y[:, None] if loss.outputs == 1 else np.eye(loss.outputs)[y.astype(int)]
    if code == codes.MULTINOMIAL:
        chosen = cp.sum(cp.multiply(labels, margins), axis=1)
        return shares @ (cp.log_sum_exp(margins, axis=1) - chosen)
    if code == codes.LOGISTIC:
        each = cp.logistic(margins) - cp.multiply(labels, margins)
    elif code == codes.HUBER:
        each = _huber(margins - labels, p)
    elif code == codes.POISSON:
        each = cp.exp(margins) - cp.multiply(np.minimum(labels, p), margins)
    elif code == codes.SMOOTHED_HINGE:
        each = _huber(cp.pos(1 + p - cp.multiply(2 * labels - 1, margins)), 2 * p) / (2 * p)
    else:
        over, under = cp.pos(margins - labels), cp.pos(labels - margins)
        each = (_huber(over, (1 - p) * width) + _huber(under, p * width)) / width
    return shares @ cp.sum(each, axis=1)
