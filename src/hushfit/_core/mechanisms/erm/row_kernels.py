"""The compiled loops over gathered rows, in float64. Their twins are in tests/core/erm/twins.py."""

import math

import numpy as np

from hushfit._utils.arrays import Array, Floats, Integers, kernel
from hushfit.losses import _kernels
from hushfit.losses._codes import DISTANCE, MULTINOMIAL, POISSON, QUANTILE

# `EncodedBatch.stored`, then the layout's steps, the targets, and the factor on each row's loss.
Rows = tuple[Array, Array, Array, Array, Floats, Floats, Floats]
# The `code`, `parameter` and `width` of a RowLoss.
CellType = tuple[int, float, float]

_TILE = 1024  # rows that are summed apart, which keeps the rounding of a long sum small


@kernel
def _slope(form: CellType, margin: float, y: float) -> float:
    code, parameter, width = form
    if code == POISSON:
        return min(math.exp(margin), parameter) - min(max(y, 0.0), parameter)
    if code == QUANTILE and width > 0:
        return min(max((margin - y) / width, -parameter), 1 - parameter)
    return _kernels.slope(code, parameter, margin, y)


@kernel
def _value(form: CellType, margin: float, y: float) -> float:
    code, parameter, width = form
    if code == POISSON:
        knee = min(margin, math.log(parameter))
        return math.exp(knee) * (1 + margin - knee) - min(max(y, 0.0), parameter) * margin
    if code == QUANTILE and width > 0:
        slope = _slope(form, margin, y)
        return slope * (margin - y - slope * width / 2)
    return _kernels.value(code, parameter, margin, y)


@kernel
def _distance(width: float, length: float) -> float:
    return length - width / 2 if length >= width else length * length / width / 2


@kernel
def add_rows(rows: Rows, form: CellType, chosen: Integers, w: Floats, total: Floats) -> None:
    """Add the chosen rows' gradients at `w` to `total`."""
    dense, starts, slots, values, steps, targets, shares = rows
    outputs, d = w.shape
    scratch = np.empty(d if form[0] == DISTANCE else outputs)
    for row in chosen:
        share, y = shares[row], targets[row]
        if share == 0:
            continue
        if form[0] == DISTANCE:
            for j in range(d):
                scratch[j] = w[0, j] - (dense[row, j] * steps[j] if j < dense.shape[1] else 0.0)
            for entry in range(starts[row], starts[row + 1]):
                scratch[slots[entry]] -= values[entry] * steps[slots[entry]]
            squares = 0.0
            for j in range(d):
                squares += scratch[j] * scratch[j]
            length = math.sqrt(squares)
            for j in range(d):
                total[0, j] += share * scratch[j] / max(length, form[2], 1e-150)
            continue
        for k in range(outputs):
            margin = 0.0
            for j in range(dense.shape[1]):
                margin += dense[row, j] * steps[j] * w[k, j]
            for entry in range(starts[row], starts[row + 1]):
                margin += values[entry] * steps[slots[entry]] * w[k, slots[entry]]
            if form[0] == MULTINOMIAL:
                scratch[k] = margin
                continue
            label = y if outputs == 1 else 1.0 * (y == k)
            scratch[k] = _slope(form, margin, label)
        if form[0] == MULTINOMIAL:
            _kernels.multinomial_in_place(scratch, y)
        for k in range(outputs):
            slope = share * scratch[k]
            for j in range(dense.shape[1]):
                total[k, j] += slope * dense[row, j] * steps[j]
            for entry in range(starts[row], starts[row + 1]):
                total[k, slots[entry]] += slope * values[entry] * steps[slots[entry]]


@kernel
def summed(rows: Rows, form: CellType, w: Floats) -> Floats:
    """The gradient of all the rows."""
    count, total = rows[5].size, np.zeros(w.shape)
    for first in range(0, count, _TILE):
        tile = np.zeros(w.shape)
        add_rows(rows, form, np.arange(first, min(first + _TILE, count)), w, tile)
        for k in range(w.shape[0]):
            for j in range(w.shape[1]):
                total[k, j] += tile[k, j]
    return total


@kernel
def _unpack(rows: Rows, row: int, x: Floats) -> None:
    dense, starts, slots, values, steps, _, _ = rows
    for j in range(x.size):
        x[j] = dense[row, j] * steps[j] if j < dense.shape[1] else 0.0
    for entry in range(starts[row], starts[row + 1]):
        x[slots[entry]] = values[entry] * steps[slots[entry]]


@kernel
def _loss_in_place(form: CellType, z: Floats, y: float) -> float:
    """Turn a row's margins, or a point's offset from the row, into slopes. Returns the loss."""
    if form[0] == MULTINOMIAL:
        return _kernels.multinomial_in_place(z, y)
    total = 0.0
    if form[0] == DISTANCE:
        for entry in z:
            total += entry * entry
        length = math.sqrt(total)
        for j in range(z.size):
            z[j] /= max(length, form[2], 1e-150)
        return _distance(form[2], length)
    for k in range(z.size):
        label = y if z.size == 1 else 1.0 * (y == k)
        total += _value(form, z[k], label)
        z[k] = _slope(form, z[k], label)
    return total


@kernel
def changes(rows: Rows, form: CellType, centre: Floats, offset: Floats) -> tuple[Floats, Floats]:
    """Each row's loss at `centre + offset` less that at `centre`, and the summed gradient there.

    A difference of two large losses is mostly rounding. By convexity the true one lies between the
    move times the slope at either end, so it is clamped to those, which do not cancel.
    """
    targets, shares = rows[5], rows[6]
    outputs, d = centre.shape
    size = d if form[0] == DISTANCE else outputs
    x, before, move, after = np.empty(d), np.empty(size), np.empty(size), np.empty(size)
    found, total = np.zeros(targets.size), np.zeros(centre.shape)
    for row in range(targets.size):
        if shares[row] == 0:
            continue
        _unpack(rows, row, x)
        for k in range(size):
            if form[0] == DISTANCE:
                before[k], move[k] = centre[0, k] - x[k], offset[0, k]
            else:
                before[k], move[k] = 0.0, 0.0
                for j in range(d):
                    before[k] += x[j] * centre[k, j]
                    move[k] += x[j] * offset[k, j]
            after[k] = before[k] + move[k]
        change = _loss_in_place(form, after, targets[row])
        change -= _loss_in_place(form, before, targets[row])
        least, most = 0.0, 0.0
        for k in range(size):
            least += before[k] * move[k]
            most += after[k] * move[k]
            if form[0] == DISTANCE:
                total[0, k] += shares[row] * after[k]
            else:
                for j in range(d):
                    total[k, j] += shares[row] * after[k] * x[j]
        found[row] = shares[row] * (min(change, most) if change > least else least)
    return found, total


@kernel
def grid_scores(
    rows: Rows, form: CellType, weights: Floats, points: Floats, span: float, top: int
) -> Integers:
    """For each point, the sum of the rows' losses in steps of `span / top`.

    A row's loss is counted from its least over the points, and its integer lies between zero and
    its weight times `top`, whatever the floats that led to it.
    """
    targets, shares = rows[5], rows[6]
    count, outputs, d = points.shape
    scores, losses = np.zeros(count, np.int64), np.empty(count)
    x, margins = np.empty(d), np.empty(outputs)
    for row in range(targets.size):
        _unpack(rows, row, x)
        y, least = targets[row], math.inf
        for point in range(count):
            loss = 0.0
            for k in range(outputs):
                margins[k] = 0.0
                for j in range(d):
                    at = points[point, k, j]
                    margins[k] += (at - x[j]) ** 2 if form[0] == DISTANCE else at * x[j]
                if form[0] == DISTANCE:
                    loss = _distance(form[2], math.sqrt(margins[k]))
                elif form[0] != MULTINOMIAL:
                    loss += _value(form, margins[k], y if outputs == 1 else 1.0 * (y == k))
            if form[0] == MULTINOMIAL:
                loss = _kernels.multinomial_in_place(margins, y)
            losses[point], least = loss, min(least, loss)
        most = math.floor(weights[row] * top * (1 - 1e-9))
        for point in range(count):
            score = (losses[point] - least) * shares[row] / span * top
            scores[point] += int(min(score, most)) if score > 0 else 0
    return scores
