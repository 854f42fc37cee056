"""A set's image under a projection, and the way back. No row is involved."""

import math

import numpy as np

from hushfit._optim.problem import Objective
from hushfit._optim.proximal import descend, prox_of
from hushfit._utils.arrays import Floats
from hushfit.constraints import Box, Constraint, Hull, L1Ball, L2Ball, Unconstrained
from hushfit.penalties import L1, L2

_TOLERANCE = 1e-9
_MOST_SPLITS = 2000


def has_vertex_list(region: Constraint) -> bool:
    return region.is_polytope and not region.is_product


def random_matrix(rows: int, columns: int, region: Constraint, seed: int) -> Floats:
    """Orthogonal rows in uniformly random directions. For a set of few vertices they are scaled to
    keep inner products on average; otherwise to length one, so that a ball stays the same ball.
    """
    basis = np.linalg.qr(np.random.default_rng(seed).standard_normal((columns, rows)))[0].T
    return np.asarray(basis * (math.sqrt(columns / rows) if has_vertex_list(region) else 1.0))


def projected(objective: Objective, matrix: Floats) -> Objective:
    """Over the image of the set, or a box that holds it. The L1 penalty waits for the lift."""
    penalty, margins = objective.penalty, objective.loss.outputs
    ridge = L2(penalty.l2) if penalty and penalty.l2 else None
    return Objective(objective.loss, ridge, _image(objective.constraint, matrix, margins))


def _image(region: Constraint, matrix: Floats, margins: int) -> Constraint:
    if has_vertex_list(region):
        whole = np.kron(np.eye(margins), matrix)
        return Hull(np.column_stack([region.vertex_scores(row) for row in whole]))
    if isinstance(region, L2Ball) or not region.is_bounded:
        return region if region.is_bounded else Unconstrained()
    lower, upper = (ends.reshape(margins, -1) for ends in region.intervals(margins * len(matrix.T)))
    middle, half = (upper + lower) / 2 @ matrix.T, (upper - lower) / 2 @ np.abs(matrix).T
    return Box((middle - half).ravel(), (middle + half).ravel())


def lifted(solved: Floats, matrix: Floats, objective: Objective, curvature: float) -> Floats:
    """The weights in the set whose image is nearest to `solved`; in an L1 ball, of least gauge.

    An L1 penalty is weighed against that distance, taking the loss's `curvature` as known.
    """
    region, l1 = objective.constraint, objective.penalty.l1 if objective.penalty else 0.0
    if isinstance(region, L1Ball) and not l1:
        return region.project(_least_l1_norm(matrix, solved))
    prox = prox_of(L1(l1 / curvature), region, np.ones(matrix.shape[1], bool))
    start = solved @ matrix / (matrix**2).sum(axis=1).mean()
    tolerance = _TOLERANCE * float(np.abs(solved).max())
    return descend(lambda w: (w @ matrix.T - solved) @ matrix, prox, start, tolerance)[0]


def _least_l1_norm(matrix: Floats, solved: Floats) -> Floats:
    """Basis pursuit by Douglas-Rachford splitting. Orthogonal rows make each step two products."""
    inverse = matrix / (matrix**2).sum(axis=1, keepdims=True)
    shadow = solved @ inverse
    threshold = float(np.abs(shadow).max()) / 10
    for _ in range(_MOST_SPLITS):
        weights = shadow + (solved - shadow @ matrix.T) @ inverse
        mirrored = 2 * weights - shadow
        move = mirrored - np.clip(mirrored, -threshold, threshold) - weights
        if np.abs(move).max() <= _TOLERANCE * threshold:
            break
        shadow = shadow + move
    return np.asarray(weights)
