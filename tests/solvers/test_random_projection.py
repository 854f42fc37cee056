"""Projecting the rows, and lifting the weights."""

import numpy as np
import pytest
from core.encoded_rows import block_of, random_cells
from solvers.convex_problems import SETS, region_of

import hushfit as hf
from hushfit import losses, solvers
from hushfit._data.encoding.projection import Projection
from hushfit._data.encoding.subset import taken
from hushfit._optim.problem import Objective
from hushfit._receipt.verify import verify
from hushfit.constraints import L1Ball
from hushfit.solvers._lifting import lifted, projected, random_matrix
from hushfit.solvers._registry import SOLVERS

RNG = np.random.default_rng(0)
STEPS = np.full(40, 1e-4)
BLOCK = block_of(random_cells(RNG, 200, 40), 25)
MATRIX = RNG.normal(size=(6, 40)) / np.sqrt(6)


def test_an_image_is_the_product_clipped_to_the_radius():
    projection = Projection(MATRIX, STEPS, 10.0, intercept=True)
    images = projection(BLOCK, 0).features(projection.steps).toarray()
    wanted = BLOCK.features(STEPS) @ MATRIX.T
    norms = np.linalg.norm(wanted, axis=1, keepdims=True)
    assert norms.min() < 10 < norms.max()
    assert images[:, :6] == pytest.approx(wanted * np.minimum(1, 10 / norms), abs=1e-3)
    assert np.linalg.norm(images[:, :6], axis=1).max() <= 10
    assert (images[:, 6] == 1).all()


def test_an_image_does_not_depend_on_other_rows_or_on_its_place():
    projection, rows = Projection(MATRIX, STEPS, 10.0, intercept=False), np.arange(199, 0, -3)
    assert np.array_equal(projection(taken(BLOCK, rows), 0).dense, projection(BLOCK, 0).dense[rows])


@pytest.mark.parametrize("name", SETS)
@pytest.mark.parametrize("margins", [1, 3])
def test_a_lift_lies_in_the_set_and_has_the_same_image(name, margins):
    region = region_of(name, 8 * margins)
    objective = Objective(losses.Multinomial(3) if margins > 1 else losses.Squared(), None, region)
    matrix = random_matrix(3, 8, region, 0)
    image = region.project(np.random.default_rng(1).normal(size=(margins, 8))) @ matrix.T
    assert projected(objective, matrix).constraint.contains(image, tolerance=1e-6)
    weights = lifted(image, matrix, objective, 1.0)
    assert region.contains(weights, tolerance=1e-6)
    assert weights @ matrix.T == pytest.approx(image, abs=1e-4)


def test_the_lift_into_an_l1_ball_recovers_sparse_weights():
    sparse, region = np.eye(200)[[7]] * 0.5, L1Ball(1)
    matrix = random_matrix(20, 200, region, 0)
    objective = Objective(losses.Squared(), None, region)
    assert lifted(sparse @ matrix.T, matrix, objective, 1.0) == pytest.approx(sparse, abs=1e-6)


@pytest.mark.parametrize("inner", SOLVERS)
def test_any_inner_solver_fits_rows_of_low_rank(inner):
    rng = np.random.default_rng(2)
    factor = rng.normal(size=(8000, 1))
    X, y = factor + 0.05 * rng.normal(size=(8000, 12)), (factor[:, 0] > 0.4).astype(int)
    solver = solvers.RandomProjection(inner=inner, dimension=3)
    model = hf.LogisticRegression(
        solver=solver, epsilon=8, neighbors="replace", classes=[0, 1], random_state=0
    )
    assert model.fit(X, y).score(X, y) > (0.98 if inner == "auto" else 0.93)
    assert not verify(model.receipt_).faults
