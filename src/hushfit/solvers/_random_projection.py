"""Fit in fewer dimensions, then lift the result (Kasiviswanathan and Jin 2016)."""

import dataclasses
import math

import numpy as np

from hushfit._core.curator import Curator
from hushfit._core.encodings import Projection
from hushfit._optim.problem import Design, Objective, Problem
from hushfit._schema.header import Kind
from hushfit._utils import validation
from hushfit._utils.arrays import Floats
from hushfit.constraints import Box, Hull, Unconstrained
from hushfit.solvers._base import FitRequest, Needs, Rule, Solver
from hushfit.solvers._calibration import is_pure, precision
from hushfit.solvers._lifting import has_vertex_list, lifted, projected, random_matrix
from hushfit.solvers._registry import register, resolve_solver

_LONGEST_IMAGE = 8.0  # in typical ones
_MOST_DIMENSIONS = 512  # by default


@dataclasses.dataclass(frozen=True, kw_only=True)
class RandomProjection(Solver):
    """Multiply each row by a random matrix, fit with `inner`, and lift the weights into the set.

    The guarantee is the inner solver's. The intercept is not projected.

    Parameters
    ----------
    inner
        Any solver, or its name. The default needs no projection onto the image of a polytope,
        which is slow.
    dimension
        The number of features after the projection. By default it grows with the rows and the
        budget, and once it reaches the number of features nothing is projected.
    matrix_seed
        Fixes the matrix, which is public. It has no bearing on the noise.

    Notes
    -----
    The matrix has orthogonal rows, and each projected row is clipped again. The inner solver works
    on the image of the set or, for a box, on a box that holds the image. The result is the point of
    the set whose image is nearest, and in an L1 ball the one of least L1 norm. An L1 penalty is
    applied in that last step only, so it is approximate.
    """

    inner: Solver | str = "mirror_descent"
    dimension: int | None = None
    matrix_seed: int = 0

    name = "random_projection"

    def __post_init__(self) -> None:
        object.__setattr__(self, "inner", resolve_solver(self.inner))
        validation.whole("matrix_seed", self.matrix_seed, least=0)
        if self.dimension is not None:
            validation.whole("dimension", self.dimension)

    @property
    def _inner(self) -> Solver:
        assert isinstance(self.inner, Solver)
        return self.inner

    @property
    def _needs(self) -> Needs:
        needs = self._inner._needs
        return needs if "margin" in needs.loss else _with_margin(needs)

    @property
    def _has_units(self) -> bool:
        return self._inner._has_units

    def _obstacle(self, request: FitRequest) -> str | None:
        if (obstacle := _with_margin(Needs()).unmet(request)) is not None:
            return obstacle
        for asked in [self._stand_in(request), *[request] * (self.dimension is None)]:
            if (obstacle := self._inner._obstacle(asked)) is not None:
                return f"runs {self._inner.name!r}, which {obstacle}"
        return None

    def _rule(self, request: FitRequest) -> Rule:
        return self._inner._rule(self._stand_in(request))

    def _stand_in(self, request: FitRequest) -> FitRequest:
        """A request of the kind that the inner solver will meet, before the matrix is known."""
        header, objective = request.header, request.objective
        width = min(self.dimension or header.width, 4 * _MOST_DIMENSIONS)
        region = objective.constraint
        if has_vertex_list(region):
            region = Hull(np.outer([1.0, -1.0], np.ones(width * objective.loss.outputs)))
        elif region.is_product:
            region = Box(-1.0, 1.0) if region.is_bounded else Unconstrained()
        penalty = projected(Objective(objective.loss, objective.penalty), np.eye(1)).penalty
        number: Kind = "number"
        header = dataclasses.replace(
            header,
            names=(*(f"z{k}" for k in range(width)), *header.names[header.width :]),
            kinds=(number,) * width + header.kinds[header.width :],
            sparse=False,
        )
        objective = Objective(objective.loss, penalty, region)
        return dataclasses.replace(request, objective=objective, header=header)

    def _solve(self, problem: Problem, curator: Curator) -> Floats:
        design, objective = problem.design, problem.objective
        slots = np.flatnonzero(design.penalised)
        wanted = self.dimension or _default_dimension(problem, curator)
        if not len(slots) or (self.dimension is None and wanted >= len(slots)):
            return self._inner._solve(problem, curator)
        count = min(self.dimension or min(wanted, _MOST_DIMENSIONS), len(slots))
        matrix = random_matrix(count, len(slots), objective.constraint, self.matrix_seed)
        smaller = projected(objective, matrix)
        intercepts = np.delete(problem.start, slots, axis=1)
        inner_problem = dataclasses.replace(
            problem,
            objective=smaller,
            design=_project_rows(curator, design, matrix),
            start=np.hstack([problem.start[:, slots] @ matrix.T, intercepts]),
        )
        solved = self._inner._solve(inner_problem, curator)
        # The mean loss's curvature along one image, were the features independent.
        curvature = min(objective.loss.curvature_bound, 1.0) * design.typical_norm**2 / len(slots)
        weights = np.empty_like(problem.start)
        weights[:, slots] = lifted(solved[:, :count], matrix, objective, curvature)
        weights[:, design.penalised == 0] = solved[:, count:]
        return weights


def _with_margin(needs: Needs) -> Needs:
    return dataclasses.replace(needs, loss=("margin", *needs.loss))


def _default_dimension(problem: Problem, curator: Curator) -> int:
    """Where the error of projecting, 1 / sqrt(m), meets the inner solver's sqrt(m) or m."""
    region, size = problem.objective.constraint, problem.start.size
    signal = problem.rows * precision(curator) / len(problem.start)
    if has_vertex_list(region):
        signal *= math.sqrt(2 * math.log(2 * region.vertex_count(size)))
    wanted = signal ** (2 / 3) / 2 if is_pure(curator) else signal / 8
    return math.ceil(min(max(wanted, 2), size))


def _project_rows(curator: Curator, design: Design, matrix: Floats) -> Design:
    """Project the curator's rows, and describe what it then holds."""
    intercept = design.intercept is not None
    whole = np.zeros((len(matrix), design.dimension))
    whole[:, design.penalised == 1] = matrix
    stretch = math.sqrt((matrix**2).sum() / matrix.shape[1])
    typical = stretch * design.typical_norm
    radius = min(3 * stretch * design.largest_norm, _LONGEST_IMAGE * typical, 1e100)
    projection = Projection(whole, design.steps, radius, intercept=intercept)
    curator.project(projection)
    return Design(
        steps=projection.steps,
        intercept=len(matrix) if intercept else None,
        typical_norm=math.hypot(typical, intercept),
        largest_norm=math.hypot(radius, intercept),
        means=None if design.means is None else np.append(whole @ design.means, [0.0] * intercept),
    )


register(RandomProjection)
