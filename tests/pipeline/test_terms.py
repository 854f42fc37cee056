"""Terms defined outside the package are fitted and predicted, and held to what they declare."""

import warnings

import numpy as np
import pandas as pd
import pytest
from scipy.interpolate import BSpline

import hushfit as hf
from hushfit._core.spec import Privacy
from hushfit._data.encoding.encoder import Encoder
from hushfit._data.exact.predict import Scorer
from hushfit._data.sources import training_table
from hushfit._optim.problem import Design, Objective
from hushfit._pipeline.fit import Plan, declare, encode, in_user_units, layout_of
from hushfit._preprocess.learning import learn_schema
from hushfit._schema.layout import LARGEST_CELL, Layout
from hushfit._schema.scales import ParseOptions, Scale
from hushfit._schema.terms import DenseTerm, Factor, IndicatorTerm, SparseTerm
from hushfit.losses import Squared
from hushfit.solvers._registry import resolve_solver

A, B, GROUP = ParseOptions(0), ParseOptions(1), Factor(2, ("p", "q", "r"))
SCHEMA = hf.Schema(
    {"a": hf.Numeric(0, 4), "b": hf.Numeric(0, 4), "group": hf.Categorical(GROUP.levels)}
)


class Products(DenseTerm):
    def __init__(self):
        scales = [Scale(0, 16, 4, 3.5), Scale(0, 16, 5.3, 4.8)]
        super().__init__(["a:b", "b^2"], scales, [A, B])

    def evaluate(self, numbers, codes):
        return numbers * numbers[:, 1:]


class Hats(SparseTerm):
    """A linear spline of `a`, with knots at 0, 1, 2, 3 and 4."""

    def __init__(self):
        super().__init__([f"hat{k}" for k in range(5)], entries=2, bound=1.0, readings=[A])

    def evaluate(self, numbers, codes):
        left = np.clip(np.floor(numbers), 0, 3)
        share = np.clip(numbers - left, 0, 1)
        return left.astype(int) + np.arange(2), np.hstack([1 - share, share])


class SlopeByGroup(SparseTerm):
    def __init__(self):
        names = [f"b:group={level}" for level in GROUP.levels]
        super().__init__(names, entries=1, bound=2.0, spread=1.2, readings=[B], factors=[GROUP])

    def evaluate(self, numbers, codes):
        return codes, numbers - 2


class Band(IndicatorTerm):
    def __init__(self):
        super().__init__(["b in [0, 1)", "b in [1, 2)"], readings=[B])

    def evaluate(self, numbers, codes):
        return np.floor(np.nan_to_num(numbers, nan=-1)).astype(int)


def rows(count, seed=0):
    generator = np.random.default_rng(seed)
    X = pd.DataFrame(generator.uniform(0, 4, (count, 2)), columns=["a", "b"])
    return X.assign(group=generator.choice(GROUP.levels, count))


def fitted(X, y, terms, epsilon, solver="auto"):
    table, objective = training_table(X, y), Objective(Squared())
    solver, privacy = resolve_solver(solver), Privacy.checked(epsilon, 1e-6, "add_remove", None, 0)
    columns = declare(table.header, SCHEMA, "number", None)
    plan = Plan.checked(table, columns, privacy, solver, objective, rows=None, purpose="terms")
    with plan.begin() as fit:
        learned = learn_schema(fit.allocator, fit.columns)
        layout = layout_of(table.header, learned.columns, intercept=True).extended(*terms)
        prepared = encode(fit, learned, "number", intercept=True, layout=layout)
        weights = solver._solve(prepared.problem(objective), prepared.curator)
    return layout, *in_user_units(prepared, weights, "number")


def predicted(model, X):
    return Scorer(*model).margins(training_table(X, None))[:, 0]


def encoded(layout, X):
    (batch,) = training_table(X, None).open().map(Encoder(layout))
    return batch


def test_a_dense_term_of_two_columns_has_coefficients_in_the_users_units():
    def truth(X):
        return 7 + 2 * X.a + 3 * X.a * X.b - 1.5 * X.b**2

    X, new = rows(5000), rows(200, seed=1)
    layout, coefficients, _ = model = fitted(X, truth(X), [Products()], epsilon=100)
    found = dict(zip((f.name for f in layout.features), coefficients[0], strict=True))
    assert [found[name] for name in ("a", "b", "a:b", "b^2")] == pytest.approx(
        [2, 0, 3, -1.5], abs=0.05
    )
    assert predicted(model, new) == pytest.approx(truth(new).to_numpy(), abs=0.1)


@pytest.mark.parametrize(("epsilon", "unexplained"), [(100, 0.02), (1, 0.15)])
def test_sparse_and_indicator_terms_fit_what_no_line_can(epsilon, unexplained):
    curve = BSpline([0, 0, 1, 2, 3, 4, 4], [0, 3, -2, 2, -1], 1)

    def truth(X):
        slopes = X.group.map({"p": 2.0, "q": 0.0, "r": -2.0}).astype(float)
        return (curve(X.a) + slopes * (X.b - 2) + 2 * (X.b < 1)).to_numpy()

    X, new = rows(20000), rows(500, seed=1)
    model = fitted(X, truth(X), [Hats(), SlopeByGroup(), Band()], epsilon)
    assert np.std(predicted(model, new) - truth(new)) < unexplained * np.std(truth(new))


def test_fitting_and_predicting_see_the_same_features():
    X = rows(300)
    X.loc[:5, "a"], X.loc[3:9, "b"] = np.nan, [np.nan, np.inf, -9, 9, 0, 4, 1e300]
    X.loc[8:12, "group"] = [None, "unseen", None, "p", "q"]
    columns = [hf.Numeric(0, 4, mean=2, spread=1, missing=True)] * 2 + [SCHEMA.columns["group"]]
    plain = Layout.of(list(zip(range(3), X, columns, strict=True)), intercept=True)
    layout = plain.extended(Hats(), Products(), Band(), SlopeByGroup())
    weights = np.random.default_rng(0).normal(size=(1, layout.dimension))
    in_the_fit = encoded(layout, X).features(layout.steps()) @ weights[0]
    model = layout, *layout.to_user_units(weights)
    assert predicted(model, X) == pytest.approx(in_the_fit, abs=1e-3)


class WildDense(Products):
    def evaluate(self, numbers, codes):
        numbers *= 1e3  # writes to its input, too
        return np.exp(numbers - 2e3) * np.log(numbers - 500)


class WildSparse(SparseTerm):
    def __init__(self):
        super().__init__("wxyz", entries=4, bound=3.0, spread=0.5, readings=[A, B])

    def evaluate(self, numbers, codes):
        both = np.hstack([numbers, numbers[:, ::-1] / 2])
        return (both * 2 - 2).astype(int), np.exp(both**6) * np.log(both[:, ::-1] - 0.2)


class WildIndicators(IndicatorTerm):
    def __init__(self):
        super().__init__("stuv", sizes=[1, 3], readings=[A, B])

    def evaluate(self, numbers, codes):
        return (numbers * 3 - 4).astype(int)


@pytest.mark.parametrize("wild", [WildDense, WildSparse, WildIndicators])
def test_the_encoder_holds_a_term_to_what_it_declared(wild):
    X = rows(2000)[["a", "b"]].to_numpy().copy()
    before, layout = X.copy(), Layout((wild(),))
    batch, design = encoded(layout, X), Design.of(layout, None)
    assert np.array_equal(X, before)
    for cells in (batch.dense, batch.values):
        assert cells.dtype == np.int16
        assert cells.min(initial=0) >= -LARGEST_CELL
    for slots in np.split(batch.slots, batch.starts[1:-1]):
        assert (np.diff([layout.dense_width - 1, *sorted(slots), layout.dimension]) > 0).all()
    features = batch.features(design.steps).toarray()
    longest = np.linalg.norm(features, axis=1).max()
    assert 0.99 * design.largest_norm < longest <= design.largest_norm * (1 + 1e-12)
    assert all(features[:, group].sum(axis=1).max() == 1 for group in design.groups)


@pytest.mark.parametrize("fault", ["error", "shape"])
def test_a_row_on_which_a_term_fails_is_blank_and_alters_no_other(fault):
    class Fragile(Products):
        def evaluate(self, numbers, codes):
            if (numbers == 1.2345).any() and fault == "error":
                raise ArithmeticError
            return super().evaluate(numbers, codes)[(numbers != 1.2345).all(axis=1)]

    X = rows(100)
    X.loc[37, "a"] = 1.2345
    expected = encoded(Layout((Products(),)), X).dense.copy()
    expected[37] = 0
    assert np.array_equal(encoded(Layout((Fragile(),)), X).dense, expected)


@pytest.mark.parametrize("action", ["always", "error"])
def test_a_term_that_warns_of_one_row_shows_nothing(action):
    class Noisy(Products):
        def evaluate(self, numbers, codes):
            if (numbers == 1.2345).any():
                warnings.warn("as np.nanmean does of an empty row", RuntimeWarning, stacklevel=1)
            return super().evaluate(numbers, codes)

    X = rows(100)
    X.loc[37, "a"] = 1.2345
    with warnings.catch_warnings(record=True, action=action) as shown:
        found = encoded(Layout((Noisy(),)), X).dense
    assert shown == []
    assert np.array_equal(found, encoded(Layout((Products(),)), X).dense)


@pytest.mark.parametrize("fault", ["masked", "exit"])
def test_a_term_that_masks_a_value_or_exits_on_one_row_shows_nothing(fault):
    class Odd(Products):
        def evaluate(self, numbers, codes):
            values = super().evaluate(numbers, codes).tolist()
            for row in np.flatnonzero((numbers == 1.2345).any(axis=1)):
                if fault == "exit":
                    raise SystemExit(numbers[row])
                values[row] = [np.ma.masked] * self.width  # NumPy warns as it converts these
            return values

    X = rows(100)
    X.loc[37, "a"] = 1.2345
    expected = encoded(Layout((Products(),)), X).dense
    expected[37, : Products().width] = 0
    with warnings.catch_warnings(record=True, action="always") as shown:
        found = encoded(Layout((Odd(),)), X).dense
    assert shown == []
    assert np.array_equal(found, expected)


@pytest.mark.parametrize(
    ("evaluate", "scale", "message"),
    [
        (lambda x: x - x.mean(), Scale(-1, 1, 0, 1), "from that row alone"),
        (lambda x: np.sort(x, axis=0), Scale(-1, 1, 0, 1), "from that row alone"),
        (lambda x: x[:, 0], Scale(-1, 1, 0, 1), "fails on synthetic rows"),
        (np.asarray_chkfinite, Scale(-1, 1, 0, 1), "fails on synthetic rows"),
        (np.abs, Scale(0, np.inf, 0, 1), "finite scale"),
        (np.abs, Scale(0, 1, 0, 0), "finite scale"),
    ],
)
def test_a_wrong_term_is_refused_before_it_sees_a_row(evaluate, scale, message):
    class Wrong(DenseTerm):
        def evaluate(self, numbers, codes):
            return evaluate(numbers)

    with pytest.raises(ValueError, match=message):
        Encoder(Layout((Wrong(["wrong"], [scale], [A]),)))


def test_derived_terms_refuse_a_sparse_matrix():
    with pytest.raises(hf.InputError, match="pass a dense table"):
        Layout.of([], intercept=True, sparse=True).extended(Hats())
