"""Whole additive fits are replayed on neighbouring tables, and their own query is bounded."""

import itertools
import math
import types

import numpy as np
import pandas as pd
import pytest
from additive.tables import X, Y, fitted, regressor
from audit.neighbours import LABELS, assert_replays, extreme_pair, frame, target_for
from core.encoded_rows import CELLS, WEIGHTS, block_of, metrics, powers_of_ten
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.special import expit, softmax

import hushfit as hf
from hushfit._additive.scores import indicator_sums
from hushfit._core.filters import GaussianFilter
from hushfit._core.queries import Point, Preconditioner
from hushfit._core.queries.grids import INTERCEPT, GridBatch, GridSums, Placement
from hushfit._core.queries.interactions import ProductGradient
from hushfit._data.columns import NumberColumn
from hushfit._data.encoding.encoder import Encoder
from hushfit._data.encoding.evaluation import check_term
from hushfit._data.table.table import RawBatch
from hushfit._receipt.verify import verify
from hushfit._schema.layout import LARGEST_CELL, Layout, Target
from hushfit._schema.splines import Buckets, Groups, Knots, Period, Spline
from hushfit.losses import Logistic, Multinomial, Poisson, Squared

pytestmark = pytest.mark.filterwarnings("error::RuntimeWarning", "ignore::hushfit.DataWarning")


@settings(max_examples=25)
@given(st.data(), metrics(4, full=True), powers_of_ten(-6, 6), WEIGHTS, st.booleans())
def test_a_row_moves_the_products_by_its_weight_at_most(data, metric, clip, weight, multinomial):
    loss = Multinomial(3) if multinomial else Squared()
    point = Point(loss, data.draw(arrays(float, (loss.outputs, 4), elements=st.floats(-9, 9))))
    target = data.draw(st.sampled_from([0, 2] if multinomial else [0, -1e100, 1e100, 3]))
    row = block_of([data.draw(arrays(np.int16, 4, elements=CELLS))], 2, [target], [weight])
    query = ProductGradient(point, metric, clip, data.draw(st.sampled_from([0, 0.5, 1e9])))
    with np.errstate(all="ignore"):
        assert np.linalg.norm(query.partial(row)) <= weight * query.bound


def test_products_of_a_sample_of_small_slopes_are_unbiased():
    rng = np.random.default_rng(0)
    cells = rng.integers(-999, 999, (40_000, 3))
    block = block_of(cells, 2, cells[:, 0] * cells[:, 1] / 1e6)
    point, metric = Point(Squared(), np.zeros((1, 3))), Preconditioner(np.eye(3), np.full(3, 1e-3))
    whole, some = (ProductGradient(point, metric, 9.0, least).partial(block) for least in (0, 1))
    assert 0 < np.abs(some - whole).max() < 0.04 * np.abs(whole).max()


def test_unclipped_products_are_the_gradient_of_the_products():
    rng = np.random.default_rng(0)
    cells, y = rng.integers(-999, 999, (500, 3)), rng.normal(size=500)
    metric = Preconditioner(np.eye(3), np.full(3, 1e-3))
    query = ProductGradient(Point(Squared(), np.zeros((1, 3))), metric, 12.0)
    expected = (-y * cells.T @ cells / 1e6)[np.triu_indices(3, 1)]
    assert query.decode(query.partial(block_of(cells, 2, y)))[0] == pytest.approx(expected, abs=0.1)


FIRST, SECOND = Knots("a", (0.0, 1.0, 5.0)), Groups("b", ("1",))
POSITIONS = st.sampled_from([0, 1, 2, 3, -5, 1e30, math.nan]) | st.floats(0, 3, width=32)
MARGINS = st.sampled_from([1e308, -1e308, math.inf, math.nan]) | st.floats(-50, 50)


def on_grid(margins, first, second, targets, weights):
    positions = {FIRST: first, SECOND: second, None: np.ones(len(first))}
    positions = {axis: np.array(own, np.float32) for axis, own in positions.items()}
    return GridBatch(np.array(margins, float), positions, *np.array([targets, weights], float))


@settings(max_examples=80)
@given(st.data(), powers_of_ten(-6, 6), powers_of_ten(-6, 6), st.sampled_from([1, 2]), WEIGHTS)
def test_a_row_moves_the_sums_of_a_grid_by_its_weight_at_most(data, clip, scale, order, weight):
    loss = data.draw(st.sampled_from([Multinomial(3), Squared(), Logistic(), Poisson()]))
    target = data.draw(st.sampled_from([0, 1] if loss.slope_bound < 9 else [0, 1e100, 3]))
    margins = data.draw(arrays(float, (loss.outputs, 1), elements=MARGINS))
    row = on_grid(margins, [data.draw(POSITIONS)], [data.draw(POSITIONS)], [target], [weight])
    tables = data.draw(arrays(float, (loss.outputs, 3, 2), elements=st.floats(-9, 9)))
    point, axes = Point(loss, np.zeros((loss.outputs, 1))), (FIRST, SECOND)
    query = GridSums(point, {axes: tables}, axes, scale, clip, order)
    with np.errstate(all="ignore"):
        moved = query.partial(row).ravel().astype(float)
    assert moved.size == query.size
    assert np.linalg.norm(moved, order) <= weight * query.sensitivity("add_remove", order)


@pytest.mark.parametrize("order", [1, 2])
def test_the_sensitivity_of_a_grid_is_reached(order):
    point, axes = Point(Squared(), np.zeros((1, 1))), (FIRST, SECOND)
    query = GridSums(point, {axes: np.zeros((1, 3, 2))}, axes, 0.0, 1.0, order)
    up, down = (query.partial(on_grid([[0]], [1.3], [2], [y], [1])) for y in (-9, 9))
    reached = np.linalg.norm((up - down).ravel(), order) / query.sensitivity("replace", order)
    assert 0.999 < reached <= 1


@pytest.mark.parametrize("loss", [Logistic(), Multinomial(3), Poisson()], ids=lambda x: x.name)
def test_unclipped_sums_of_a_grid_are_the_gradient_and_curvatures_of_its_spline(loss):
    rng, rows = np.random.default_rng(0), 700
    numbers = np.where(rng.random(rows) < 0.1, np.nan, rng.uniform(-1, 6, rows))
    held = [NumberColumn(own) for own in (numbers, *rng.integers(0, 2, (2, rows)) * 1.0)]
    cells, y = RawBatch(rows, held.__getitem__, weights=rng.random(rows)), held[2].cells
    columns = {"a": (0, hf.Numeric(0, 5, 2, 1)), "b": (1, hf.Categorical(("1",)))}
    layout = Layout((Spline([FIRST], columns), Spline([FIRST, SECOND], columns)))
    encoded = Encoder(layout, Target(2, classes=(0, 1)))(cells)
    features = encoded.features(layout.steps()).toarray()
    main, tables = rng.normal(size=(loss.outputs, 3)) / 2, rng.normal(size=(loss.outputs, 3, 2)) / 2
    point = Point(loss, np.pad(main, [(0, 0), (0, 6)]))
    effects = {(FIRST, SECOND): tables, INTERCEPT: np.full((loss.outputs, 1, 1), 0.3)}
    query = GridSums(point, effects, (FIRST, SECOND), 2.0, 99.0, 2)
    found = query.decode(query.partial(Placement(point, layout.steps(), layout)(cells, encoded)))

    margins = features @ np.hstack([main, tables.reshape(-1, 6)]).T + 0.3
    if loss.outputs > 1:
        means, y = softmax(margins, axis=1), np.eye(3)[y.astype(int)]
    else:
        means, y = (np.exp if loss.name == "poisson" else expit)(margins), y[:, np.newaxis]
    curvatures = means if loss.name == "poisson" else means * (1 - means)
    expected = np.hstack([means - y, 2 * curvatures]).T * cells.weights @ features[:, 3:]
    np.testing.assert_allclose(found.reshape(expected.shape), expected, rtol=2e-3, atol=0.02)


def every_kind_of_spline():
    columns = {"day": (0, hf.Numeric(0, 9, 4, 2)), "town": (1, hf.Categorical(("1",)))}
    periods = [Period("day", unit) for unit in ("hour", "weekday", "month")]
    knots = [Knots("day", (-1.0, 0.5, 3.0, 7.0, 1e4)), Knots("day", (0.0, 1e-320))]
    axes = [*knots, Groups("town", ("1",)), Buckets("town", 7), *periods]
    terms = (*([axis] for axis in axes), *itertools.permutations(axes, 2), axes[:1] * 2, axes[:3])
    return columns, [Spline(term, columns) for term in terms]


def test_every_kind_of_spline_computes_each_row_alone():
    for term in every_kind_of_spline()[1]:
        check_term(term)


def test_compiled_splines_equal_the_clipped_ones_on_extreme_cells():
    class Clipped(Spline):
        """The encoder trusts no subclass."""

    columns, terms = every_kind_of_spline()
    odd = [-1e308, np.inf, -np.inf, np.nan, 1e308, 0.0, -1.0, 0.5, 1e4, 7.0]
    days = np.append(odd, np.random.default_rng(0).uniform(-2, 12, 50))
    held = [NumberColumn(days), NumberColumn(np.resize([1.0, np.nan, 2.0, 3.0], len(days)))]
    cells, found = RawBatch(len(days), held.__getitem__), []
    for kind in (Spline, Clipped):
        layout = Layout(tuple(kind(term.axes, columns) for term in terms))
        with np.errstate(all="ignore"):
            found.append(Encoder(layout)(cells).features(layout.steps()).toarray())
    np.testing.assert_allclose(*found, atol=1.01 / LARGEST_CELL)
    assert found[0].min() == 0
    assert all(found[0][:, at].sum(axis=1).max() <= 1 + 1e-12 for _, at in layout.placed)


@pytest.mark.parametrize("delta", [1e-6, 0])
def test_the_sums_of_indicators_are_not_clipped(delta):
    rows = block_of([[0, 4096, 0, 4096], [4096, 0, 0, 4096]], 0, [0, 0])
    allocator = types.SimpleNamespace(is_pure=not delta)
    query = indicator_sums(allocator, np.full(4, 1 / 4096), [slice(0, 2), slice(2, 4)])
    assert query.decode(query.finish(query.partial(rows)))[0] == pytest.approx([1, 1, 0, 2], 1e-3)


def test_a_limit_on_a_filter_hides_budget_for_a_while():
    stage = GaussianFilter(1.0, 1e-6, "add_remove")
    with stage.limited_to(0.25):
        assert stage.left == pytest.approx(0.25)
    assert stage.left == 1


def test_the_receipt_covers_every_step_and_uses_the_budget():
    receipt = fitted().receipt_
    purposes = {line.purpose for line in receipt.releases}
    assert {"knots", "scores of curves", "effects of an interaction"} <= purposes
    assert not verify(receipt).faults
    assert verify(receipt).epsilon == pytest.approx(1, rel=0.02)


@pytest.mark.parametrize(
    ("model", "relation"),
    [(hf.AdditiveRegressor(), "add_remove"), (hf.AdditiveClassifier(classes=LABELS), "replace")],
)
def test_a_fit_replays_on_an_extreme_neighbour(model, relation):
    model.set_params(epsilon=3000, neighbors=relation, random_state=0)

    def fit(rows):
        return model.fit(frame(rows, ("size", "colour", "day")), target_for(model, rows))

    assert assert_replays(fit, extreme_pair(relation).tables()).error is None
    assert "scores of interactions" in {line.purpose for line in model.receipt_.releases}


@pytest.mark.parametrize("delta", [1e-6, 0])
def test_a_fit_replays_without_a_person_of_many_heavy_rows(delta):
    rows = X[["age", "dose"]][:400].assign(y=Y[:400], who=np.arange(400) // 2, weight=1.5)
    heavy = rows.copy()
    heavy.loc[360:, ["age", "y", "who", "weight"]] = 79, 1e9, -1, 1e9
    model = regressor(epsilon=5000, delta=delta, max_weight=2)

    def fit(table):
        return model.fit(table, "y", sample_weight="weight", groups="who")

    assert assert_replays(fit, (rows[:360], heavy), redraws=64).error is None
    assert model.receipt_.unit == "person"
    assert "scores of interactions" in {line.purpose for line in model.receipt_.releases}


def test_an_interaction_replays_on_a_row_with_a_huge_target():
    rows = X[["dose", "town"]][:600].assign(y=X.dose * (X.town == "Bern"))
    more = pd.concat([rows, pd.DataFrame({"dose": [1e9], "town": ["Zug"], "y": [-1e9]})])
    model = regressor(epsilon=100)
    assert assert_replays(lambda table: model.fit(table, "y"), (rows, more)).error is None
    assert "effects of an interaction" in {line.purpose for line in model.receipt_.releases}


@pytest.mark.long
def test_the_order_of_rows_does_not_change_a_seeded_model():
    assert regressor().fit(X[::-1], Y[::-1])._model == fitted()._model


@pytest.mark.parametrize("rows", [0, 1, 30])
def test_a_few_extreme_rows_give_a_finite_model(rows, tmp_path):
    odd = [-1e308, np.inf, np.nan, 1e-320, 1e308, 0.0]
    cells = [np.resize(odd, 30), 1e-300 * Y[:30], 1e300 * Y[:30], 1e15 + X.age[:30], X.age[:30]]
    table = np.column_stack(cells)
    regressor(epsilon=1e7).fit(table[:rows], Y[:rows]).save(tmp_path / "model.json")
    assert np.isfinite(hf.load(tmp_path / "model.json").predict(table)).all()
