"""Euclidean projections and proximal steps, compiled so that sequential loops can call them.

A set supplies `_code` and `_parameters(d)`. Nothing here raises, and every loop is capped.
Guarded by tests/constraints/test_constraints.py and test_penalties.py, against CVXPY.
"""

import math

import numpy as np

from hushfit._utils.arrays import Floats, Integers, kernel
from hushfit.constraints._codes import BOX, HULL, L1_BALL, L2_BALL, SIMPLEX

_ROUNDING = 1e-13
_MOST_DUAL_STEPS = 20_000


@kernel
def project_in_place(code: int, parameters: Floats, w: Floats) -> None:
    """Move the flat vector `w` to the nearest point of the set."""
    if code == L2_BALL:
        _onto_l2_ball(parameters[0], w)
    elif code == BOX:
        for j in range(w.size):
            w[j] = min(max(w[j], parameters[j]), parameters[w.size + j])
    elif code in (L1_BALL, SIMPLEX):
        _onto_sum(parameters[0], code == L1_BALL, w)
    elif code == HULL:
        _onto_hull(parameters, w)


@kernel
def prox_in_place(code: int, parameters: Floats, l1: float, l2: float, w: Floats) -> None:
    """Move `w` to the u in the set that minimises ||u - w||^2/2 + l1 ||u||_1 + l2 ||u||^2/2.

    Thresholding and then projecting is exact for balls (their projections keep signs and zeros)
    and for boxes (each coordinate stands alone). On the simplex the L1 norm is constant.
    """
    if l2 > 0.0:
        for j in range(w.size):
            w[j] /= 1.0 + l2
    threshold = l1 / (1.0 + l2)
    if threshold > 0.0 and code == HULL:
        _threshold_within_hull(parameters, threshold, w)
        return
    if threshold > 0.0 and code != SIMPLEX:
        for j in range(w.size):
            w[j] -= min(max(w[j], -threshold), threshold)
    project_in_place(code, parameters, w)


@kernel
def _largest(w: Floats) -> float:
    largest = 0.0
    for entry in w:
        largest = max(largest, abs(entry))
    return largest


@kernel
def _onto_l2_ball(radius: float, w: Floats) -> None:
    unit, squares = 1.0, 0.0
    for entry in w:
        squares += entry * entry
    if not 1e-280 < squares < 1e280:
        unit, squares = _largest(w), 0.0
        for entry in w:
            squares += (entry / unit) * (entry / unit)
    norm = math.sqrt(squares)
    if norm * unit > radius:
        for j in range(w.size):
            w[j] = w[j] / unit * (radius / norm)


@kernel
def _onto_sum(total: float, signed: bool, w: Floats) -> None:
    """Michelot's (1986) method for the simplex, or on absolute values for the L1 ball."""
    top, mass = -math.inf, 0.0
    for entry in w:
        top = max(top, abs(entry) if signed else entry)
        mass += abs(entry)
    if signed and mass <= total:
        return
    # Heights are measured from the largest entry, so that a far point loses no precision.
    level, kept = -total, w.size + 1
    while True:
        count, mass = 0, 0.0
        for entry in w:
            height = (abs(entry) if signed else entry) - top
            if height > level:
                count += 1
                mass += height
        if count == 0 or count >= kept:
            break
        level, kept = (mass - total) / count, count
    for j in range(w.size):
        size = max((abs(w[j]) if signed else w[j]) - top - level, 0.0)
        w[j] = -size if signed and w[j] < 0.0 else size


@kernel
def _affine_weights(vertices: Floats, corral: Integers, target: Floats, weights: Floats) -> bool:
    """Weights of the point nearest `target` in the corral's affine span; False if degenerate."""
    d, edges = target.size, corral.size - 1
    basis, triangle = np.empty((edges + 1, d)), np.empty((edges + 1, edges + 1))
    for i in range(edges + 1):  # Modified Gram-Schmidt, with the target as the last column.
        before, after = 0.0, 0.0
        for j in range(d):
            end = vertices[corral[i + 1] * d + j] if i < edges else target[j]
            basis[i, j] = end - vertices[corral[0] * d + j]
            before += basis[i, j] * basis[i, j]
        for k in range(i):
            overlap = 0.0
            for j in range(d):
                overlap += basis[k, j] * basis[i, j]
            for j in range(d):
                basis[i, j] -= overlap * basis[k, j]
            triangle[k, i] = overlap
        if i == edges:
            break
        for j in range(d):
            after += basis[i, j] * basis[i, j]
        if not after > _ROUNDING * _ROUNDING * before:
            return False
        triangle[i, i] = math.sqrt(after)
        for j in range(d):
            basis[i, j] /= triangle[i, i]
    weights[0] = 1.0
    for i in range(edges - 1, -1, -1):
        rest = triangle[i, edges]
        for k in range(i + 1, edges):
            rest -= triangle[i, k] * weights[k + 1]
        weights[i + 1] = rest / triangle[i, i]
        weights[0] -= weights[i + 1]
    return math.isfinite(weights[0])


@kernel
def _settle_corral(vertices: Floats, corral: Integers, weights: Floats, target: Floats) -> int:
    """Wolfe's minor cycles, after a vertex has joined. Returns the new size, or 0 if stuck."""
    size, wanted = corral.size, np.empty(corral.size)
    while _affine_weights(vertices, corral[:size], target, wanted):
        if size == corral.size and wanted[size - 1] <= 0.0:
            return 0
        step, leaving = 1.0, -1
        for i in range(size):
            if wanted[i] < 0.0 and weights[i] <= step * (weights[i] - wanted[i]):
                step, leaving = weights[i] / (weights[i] - wanted[i]), i
        kept = 0
        for i in range(size):
            weight = weights[i] + step * (wanted[i] - weights[i])
            if i != leaving and weight > 0.0:
                corral[kept], weights[kept] = corral[i], weight
                kept += 1
        if leaving < 0:
            return kept
        size = kept
    return 0


@kernel
def _onto_hull(vertices: Floats, w: Floats) -> None:
    """Wolfe's (1976) nearest-point method. `w` is a mixture of vertices at every stage."""
    d, count = w.size, vertices.size // w.size
    target, shrink = np.empty(d), min(1.0, 1e150 / _largest(w))
    for j in range(d):
        target[j], w[j] = w[j] * shrink, vertices[j]
    corral, weights = np.empty(d + 2, np.int64), np.empty(d + 2)
    corral[0], weights[0], size = 0, 1.0, 1
    for _ in range(100 + 10 * (count + d)):
        best, most = -1, 0.0
        for i in range(count):
            gain, magnitude = 0.0, 0.0
            for j in range(d):
                edge = vertices[i * d + j] - w[j]
                gain += (target[j] - w[j]) * edge
                magnitude += (abs(target[j]) + abs(w[j])) * abs(edge)
            if gain > max(most, _ROUNDING * magnitude):
                best, most = i, gain
        if best < 0 or size > d:
            return
        corral[size], weights[size] = best, 0.0
        size = _settle_corral(vertices, corral[: size + 1], weights, target)
        if size == 0:
            return
        for j in range(d):
            w[j] = 0.0
            for i in range(size):
                w[j] += weights[i] * vertices[corral[i] * d + j]


@kernel
def _threshold_within_hull(vertices: Floats, threshold: float, w: Floats) -> None:
    """Accelerated ascent, with restarts, on the dual of the L1 term. Iterative, unlike the rest."""
    d = w.size
    target, dual, ahead, moved = np.empty(d), np.empty(d), np.empty(d), np.empty(d)
    for j in range(d):
        target[j] = w[j]
        dual[j] = ahead[j] = min(max(w[j], -threshold), threshold)
    tolerance, run = _ROUNDING * max(_largest(w), _largest(vertices)), 0
    for _ in range(_MOST_DUAL_STEPS):
        for j in range(d):
            w[j] = target[j] - ahead[j]
        _onto_hull(vertices, w)
        change, progress = 0.0, 0.0
        for j in range(d):
            moved[j] = min(max(ahead[j] + w[j], -threshold), threshold)
            change = max(change, abs(moved[j] - ahead[j]))
            progress += (moved[j] - ahead[j]) * (moved[j] - dual[j])
        if change <= tolerance:
            return
        run = run + 1 if progress > 0.0 else 0
        for j in range(d):
            ahead[j] = moved[j] + run / (run + 3.0) * (moved[j] - dual[j])
            dual[j] = moved[j]
