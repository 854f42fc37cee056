"""What a classical solver does when no option is set: whiten the rows first, and rescale after.

Both are ordinary releases of the stage's filter. The whitened rows replace the curator's, so a
mechanism enforces its bounds on them as on any others, and no guarantee rests on this module.
"""

import dataclasses
import math
from collections.abc import Callable

import numpy as np

from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.encodings import Projection
from hushfit._core.queries import Curvature, Preconditioner
from hushfit._optim.problem import Design, Problem
from hushfit._utils.arrays import Floats
from hushfit.constraints import Unconstrained
from hushfit.solvers._calibration import signal_of
from hushfit.solvers._newton.covariance import initial_whitening, least_variances, updated_whitening
from hushfit.solvers._rescaling import rescaled, rescaling_share
from hushfit.solvers._whitening import Whitening

_MOST_FEATURES = 256  # whitened rows are dense
_LONGEST_IMAGE = 32.0  # in typical ones; 16 bits resolve no more
_COARSEST_STEP = 0.25  # of a typical feature
# These are judged by benchmarks/solvers.py.
_LEAST_SIGNAL = 10.0  # under it, the solver needs all of the budget
_RIDGE_PER_NOISE, _LEAST_RIDGE = 20.0, 1e-3  # in mean variances
_COMMONEST_LEVEL = 8.0  # it is scaled as if its mean square were this many times as large
_COVARIANCE_SHARES = (0.04, 0.04)
_COVARIANCE_CLIP = 2.0  # in mean squared norms of a row
_MOST_NOISE = (
    2.0  # about half the spectral norm of a covariance's noise, beyond which it is not asked
)


def preconditioned(
    solve: Callable[[Problem, Curator], Floats],
    problem: Problem,
    curator: Curator,
    *,
    whiten: bool = True,
) -> Floats:
    """Only an L2 penalty keeps its form under a rotation, so other problems are solved as given.

    Without `whiten`, the features are only scaled.
    """
    objective, design = problem.objective, problem.design
    if (
        not (objective.loss.is_margin and isinstance(objective.constraint, Unconstrained))
        or (objective.penalty is not None and objective.penalty.l1 > 0)
        or design.sparse
        or not 0 < design.penalised.sum() <= _MOST_FEATURES
        # Beside a column with so wide a range, a matrix of integers would lose the others.
        or design.steps.max() > _COARSEST_STEP * design.typical_norm / math.sqrt(design.dimension)
        or signal_of(problem, curator) < _LEAST_SIGNAL
    ):
        return solve(problem, curator)
    allocator = BudgetAllocator(curator, problem.rows)
    whitening = _without_scales(initial_whitening(design, allocator))
    ridge = _ridge(problem, curator)
    if whiten:
        whitening = _measured(whitening, ridge, design, allocator)
        problem, whitening, basis = _whitened(problem, whitening, ridge, curator)
    else:
        problem, whitening, basis = _scaled(problem, whitening, ridge, curator)
    share = rescaling_share(problem, curator)
    with curator.filter.limited_to(1 - share):
        weights = solve(dataclasses.replace(problem, is_rescaled=share > 0), curator)
    return (rescaled(problem, whitening, weights, curator) if share else weights) @ basis


def _without_scales(whitening: Whitening) -> Whitening:
    """With axes that are orthogonal in the features' own units, an L2 penalty stays diagonal."""
    ones = np.ones_like(whitening.scales)
    covariance = whitening.feature_moments(np.diag(whitening.variances * whitening.slopes), ones)
    return Whitening.of(covariance, ones, centre=whitening.centre, intercept=whitening.intercept)


def _ridge(problem: Problem, curator: Curator) -> float:
    """The variance under which a direction is not scaled up, as noise or the penalty rules it."""
    penalty, design = problem.objective.penalty, problem.design
    unit = design.typical_norm**2 / design.dimension
    noise = _RIDGE_PER_NOISE * unit * design.dimension / signal_of(problem, curator) ** 2
    curvature = min(problem.objective.loss.curvature_bound, 1.0)
    return max(noise, _LEAST_RIDGE * unit) + (penalty.l2 / curvature if penalty else 0.0)


def _scaling(whitening: Whitening, ridge: float) -> Floats:
    return np.where(whitening.slopes, (whitening.variances + ridge) ** -0.5, 1.0)


def _measured(
    whitening: Whitening, ridge: float, design: Design, allocator: BudgetAllocator
) -> Whitening:
    """Each release of the covariance is made in the coordinates that the last one gave."""
    for share in _COVARIANCE_SHARES:
        scaling = _scaling(whitening, ridge)
        squared_norm = float(whitening.variances @ scaling**2)
        metric = Preconditioner(whitening.matrix(scaling), design.steps)
        query = Curvature(None, metric, _COVARIANCE_CLIP * squared_norm)
        noise_std = allocator.mean_noise_std(query, share) * query.OFF_DIAGONAL_NOISE
        if noise_std * math.sqrt(design.dimension) > _MOST_NOISE:
            break
        moments = allocator.mean(query, share, "covariance")._replace(deviation=noise_std)
        least = least_variances(design, noise_std * math.sqrt(share) / query.clip)
        whitening = updated_whitening(whitening, moments, scaling, least)
    return whitening


def _scaled(
    problem: Problem, whitening: Whitening, ridge: float, curator: Curator
) -> tuple[Problem, Whitening, Floats]:
    """As `_whitened`, but each feature is only scaled, so that rows stay short in the L1 norm."""
    design, ones = problem.design, np.ones(problem.design.dimension)
    covariance = whitening.feature_moments(np.diag(whitening.variances * whitening.slopes), ones)
    squares = np.where(design.penalised, np.diag(covariance) + whitening.centre**2, 1.0)
    sizes = squares.copy()
    if design.intercept is not None:
        for group in design.groups:
            # The intercept and the other levels can stand in for the commonest one.
            sizes[group.start + np.argmax(squares[group])] *= _COMMONEST_LEVEL
    apart = Whitening(design.intercept, 0 * ones, ones, None, sizes)
    problem, _, basis = _whitened(problem, apart, ridge, curator)
    slots, squares = np.abs(basis).argmax(axis=0).tolist(), basis**2 @ squares
    design = dataclasses.replace(
        problem.design,
        typical_norm=math.sqrt(squares.sum()),
        variances=squares,
        groups=tuple(slice(slots[g.start], slots[g.stop - 1] + 1) for g in design.groups),
    )
    covariance, centre = basis @ covariance @ basis.T, basis @ whitening.centre
    scaled = Whitening.of(covariance, ones, centre=centre, intercept=design.intercept)
    return dataclasses.replace(problem, design=design), scaled, basis


def _whitened(
    problem: Problem, whitening: Whitening, ridge: float, curator: Curator
) -> tuple[Problem, Whitening, Floats]:
    """Whiten the curator's rows. Returns the problem on what it then holds, the covariance of those
    rows, and the matrix that takes their weights back.
    """
    design, scaling = problem.design, _scaling(whitening, ridge)
    count = int(whitening.slopes.sum())
    intercept = None if design.intercept is None else count
    order = np.argsort(-whitening.slopes, kind="stable")  # A projection puts the intercept last.
    basis, variances = whitening.matrix(scaling)[order], (whitening.variances * scaling**2)[order]
    basis[:count] = Preconditioner(basis[:count], design.steps).matrix  # as it will be rounded
    radius = _LONGEST_IMAGE * math.sqrt(variances[:count].sum())
    projection = Projection(basis[:count], design.steps, radius, intercept=intercept is not None)
    curator.project(projection)
    whitened = Design(
        steps=projection.steps,
        intercept=intercept,
        typical_norm=math.sqrt(variances.sum()),
        largest_norm=math.hypot(radius, intercept is not None),
        variances=variances,
        whitening_scales=scaling[order],
    )
    start = (whitening.coordinates(problem.start) / scaling)[:, order]
    ones = np.ones(design.dimension)
    diagonal = Whitening(intercept, 0 * ones, ones, None, variances)
    return dataclasses.replace(problem, design=whitened, start=start), diagonal, basis
