"""The public algebra of an additive fit, against plain matrices."""

import numpy as np
import pytest

import hushfit as hf
from hushfit._additive.knots import Sample, _without_idle_knots
from hushfit._additive.layouts import Layouts, transferred
from hushfit._additive.product_basis import ProductBasis
from hushfit._additive.roughness import Process
from hushfit._data.columns import NumberColumn
from hushfit._data.encoding.encoder import Encoder
from hushfit._data.table.table import RawBatch
from hushfit._schema.layout import Layout
from hushfit._schema.splines import Groups, Knots


def test_weights_give_one_model_in_the_plain_the_compact_and_the_whole_layout():
    rng = np.random.default_rng(0)
    numbers = np.where(rng.random((3, 200)) < 0.1, np.nan, rng.integers(-3, 14, (3, 200)))
    cells = RawBatch(200, lambda column: NumberColumn(numbers[column]))
    described = [hf.Numeric(0, 10, 4, 2, True), hf.Categorical((1, 2)), hf.Numeric(0, 9, 3, 1)]
    plain = Layout.of(list(zip(range(3), "abc", described, strict=True)), intercept=True)
    layouts = Layouts(plain, dict(zip("abc", enumerate(described), strict=True)))
    terms = [(Knots("a", (0.0, 0.5, 7.0, 10.0)),), (Knots("c", (0.0, 9.0)), Groups("b", (1,)))]
    compact, whole = layouts.compact(terms), layouts.whole(terms)
    assert compact.dimension == whole.dimension - 1

    def margins(weights, layout):
        return Encoder(layout)(cells).features(layout.steps()) @ weights.T

    for old, new in [(plain, compact), (compact, whole), (whole, compact)]:
        weights = rng.normal(size=(2, old.dimension))
        moved = transferred(weights, old, new)
        np.testing.assert_allclose(margins(moved, new), margins(weights, old), atol=2e-3)


def test_the_posterior_mean_on_a_grid_is_that_of_ridge_regression():
    rng = np.random.default_rng(0)
    sample = Sample(np.linspace(0, 4, 41), np.full(41, 1 / 41))
    first = Process.on_knots(Knots("a", (0.0, 1.0, 2.0, 2.5, 4.0)), sample)
    second = Process.on_groups(Groups("b", (1, 2)), np.array([0.5, 0.3, 0.2]), np.arange(3.0))
    basis = ProductBasis(first, second)
    values = basis.values(np.eye(15).reshape(15, 5, 3)).reshape(15, 15).T
    gram = np.kron(first.gram, second.gram)
    design = (values + gram @ values / gram.sum(axis=1, keepdims=True)) / 2
    precisions, data = rng.lognormal(5, 2, (2, 5, 3)), rng.normal(size=(2, 5, 3))
    signals = basis.variances
    found = basis.ridge_solution(precisions, basis.projected(precisions * data), signals)
    for k, own in enumerate(precisions.reshape(2, 15)):
        normal = design.T * own @ design
        np.testing.assert_allclose(basis.information(precisions)[k].ravel(), normal.diagonal())
        expected = np.linalg.solve(
            normal + np.diag(1 / signals.ravel()), design.T @ (own * data[k].ravel())
        )
        np.testing.assert_allclose(found[k].ravel(), expected, atol=0.01)


@pytest.mark.parametrize(
    ("between", "noise_std", "kept"), [(0, 10, [0, 1, 2, 3]), (90, 10, None), (0, 100, None)]
)
def test_a_knot_between_spikes_goes_only_if_evidently_few_rows_are_there(between, noise_std, kept):
    knots = np.array([0, 1, 1.5, 2, 3])
    counts = np.array([0, 0, 0, 0, 2000, between, 0, between, 2000, 0, 0, 0], float)
    found, left = _without_idle_knots(knots, counts, noise_std)
    assert found.tolist() == (kept or knots.tolist())
    assert len(left) == 2 * len(found) + 2
    assert left.sum() == counts.sum()
