"""What a schema declares is used as it stands, and is not paid for."""

import datetime
import enum
import math

import numpy as np
import pandas as pd
import pytest

import hushfit as hf
from hushfit.accounting import Accountant, Repeated

ROWS = 6000
RNG = np.random.default_rng(0)
X = pd.DataFrame({"share": RNG.random(ROWS), "town": RNG.choice(["east", "west"], ROWS)})
Y = 2 * X["share"] + (X["town"] == "east") + 0.2 * RNG.normal(size=ROWS)
SHARE = hf.Numeric(0, 1, mean=0.5, spread=0.3, missing=False)
TOWN = hf.Categorical(["west", "east"], missing=False)
WHOLE = hf.Schema({"share": SHARE, "town": TOWN}, hf.Numeric(mean=1.5, spread=0.8), ROWS)


def fit(schema, table=X, y=Y, **options):
    return hf.LinearRegression(schema=schema, random_state=0, **options).fit(table, y)


def spent_on_the_schema(model):
    accountant = Accountant("add_remove")
    for line in model.receipt_.releases:
        if any(word in line.purpose for word in ("column", "target", "level", "row count")):
            accountant.add(Repeated(line.event, line.count))
    return accountant.epsilon(1e-6)


def test_each_declaration_saves_budget():
    schemas = [
        None,
        hf.Schema({"share": hf.Numeric(0, 1)}),
        hf.Schema({"share": SHARE}),
        hf.Schema({"share": SHARE, "town": TOWN}),
        WHOLE,
    ]
    models = [fit(schema) for schema in schemas]
    spent = [spent_on_the_schema(model) for model in models]
    assert all(np.diff(spent) < 0)
    assert spent[-1] == 0
    assert all(model.score(X, Y) > 0.88 for model in models)
    assert models[-1].schema_.columns == WHOLE.columns


def test_a_published_schema_can_be_declared_in_the_next_fit():
    learned = fit(None).schema_
    again = fit(hf.Schema(learned.columns, learned.target, ROWS))
    assert again.schema_ == learned
    assert spent_on_the_schema(again) == 0


def test_a_cell_beyond_its_bounds_counts_as_the_bound():
    schema = hf.Schema({"share": hf.Numeric(0, 1)}, hf.Numeric(-1, 4))
    models = []
    for cell, target in ((1.0, 4.0), (1e12, 1e12)):
        table, y = X.copy(), Y.copy()
        table.loc[0, "share"], y[0] = cell, target
        models.append(fit(schema, table, y))
    assert models[0]._model == models[1]._model
    assert models[0].predict(table[:1]) == models[0].predict(table[:1].assign(share=1.0))


@pytest.mark.parametrize(
    "declared",
    [
        hf.Numeric(),
        hf.Numeric(0, None),
        hf.Numeric(None, 1),
        hf.Numeric(mean=0.5),
        hf.Numeric(spread=0.3),
        hf.Numeric(-1, 50),
        hf.Numeric(0, 1e6),
        hf.Numeric(-1e300, 1e300),
    ],
    ids=repr,
)
def test_a_partial_or_loose_description_is_completed_privately(declared):
    model = fit(hf.Schema({"share": declared}), epsilon=3)
    learned = model.schema_.columns["share"]
    assert all(
        math.isfinite(getattr(learned, name)) for name in ("lower", "upper", "mean", "spread")
    )
    assert model.coef_[0] == pytest.approx(2, rel=0.15)


@pytest.mark.parametrize("epsilon", [0.1, 1, 100])
def test_bounds_that_are_only_loose_stay_as_declared(epsilon):
    model = fit(hf.Schema({"share": hf.Numeric(-3, 3)}), epsilon=epsilon)
    assert (model.schema_.columns["share"].lower, model.schema_.columns["share"].upper) == (-3, 3)


def test_a_true_bound_does_not_let_a_wild_cell_through():
    table = X.assign(share=X["share"].mask(X.index == 0, 40.0))
    with pytest.warns(hf.DataWarning, match="a declared bound of column 'share'"):
        model = fit(hf.Schema({"share": hf.Numeric(0, 40)}), table)
    assert model.schema_.columns["share"].lower == 0
    assert model.score(table, Y) > 0.88
    with_spread = fit(hf.Schema({"share": hf.Numeric(0, 40, spread=0.3)}), table)
    assert with_spread.schema_.columns["share"].upper == 40


@pytest.mark.parametrize("bounds", [(5, 5), (-100, 0), (50, 100)])
def test_bounds_that_miss_every_cell_leave_the_other_columns_to_work(bounds):
    model = fit(hf.Schema({"share": hf.Numeric(*bounds)}))
    east, west = model.predict(pd.DataFrame({"share": 0.5, "town": ["east", "west"]}))
    assert (east, west) == pytest.approx((2, 1), abs=0.15)


def test_an_ignored_column_is_never_read_and_may_be_absent_later():
    class Tripwire:
        def __str__(self):
            reads.append(self)
            return ""

    reads = []
    model = fit(hf.Schema({"name": hf.Ignore()}), X.assign(name=Tripwire()))
    assert model.score(X, Y) > 0.88
    assert not reads


def test_an_array_is_described_by_position():
    codes = np.column_stack([X["share"], np.where(X["town"] == "east", 7, 3)])
    model = fit(hf.Schema({1: hf.Categorical([3, 7])}), codes)
    assert list(model.coef_names_) == ["x0", "x1=3", "x1=7"]
    assert model.score(codes, Y) > 0.88


def test_pure_privacy_needs_levels_and_labels_but_no_bounds(tmp_path):
    ledger = hf.Ledger(tmp_path / "ledger", epsilon=9, delta=0)
    with pytest.raises(hf.InputError, match="levels of column 'town'"):
        fit(None, delta=0, ledger=ledger)
    with pytest.raises(hf.InputError, match="classes="):
        hf.LogisticRegression(delta=0, ledger=ledger).fit(X[["share"]], X["town"])
    assert not ledger.entries()
    model = fit(hf.Schema({"town": TOWN}), delta=0, epsilon=3, ledger=ledger)
    assert {line.mechanism for line in model.receipt_.releases} == {"discrete Laplace"}
    assert model.score(X, Y) > 0.85


def test_a_column_that_the_table_lacks_is_refused_with_the_nearest_name():
    with pytest.raises(hf.InputError, match="did you mean 'share'"):
        fit(hf.Schema({"shares": SHARE}))


@pytest.mark.parametrize(
    "column",
    [
        hf.Numeric(math.nan, 1),
        hf.Numeric(0, math.inf),
        hf.Numeric(0, 10**400),
        hf.Numeric("0", 1),
        hf.Numeric(2, 1),
        hf.Numeric(0, 1, mean=2),
        hf.Numeric(spread=0),
        hf.Numeric(0, 1e300, spread=1e-300),
        hf.Numeric(missing=1),
        hf.Numeric(decimal=";"),
        hf.Date("yesterday"),
        hf.Date(pd.NaT),
        hf.Date(spread=datetime.date(2020, 1, 1)),
        hf.Boolean(mean=2),
        hf.Categorical("abc"),
        hf.Categorical(["a", "a"]),
        hf.Categorical([None]),
        hf.Categorical([math.nan]),
        hf.Categorical(["\ud800"]),
        hf.Numeric,
        (0, 1),
    ],
    ids=ascii,
)
def test_a_bad_description_is_refused_by_its_columns_name(column):
    with pytest.raises(hf.InputError, match="column 'age'"):
        hf.Schema({"age": column})


@pytest.mark.parametrize("rows", [0, -1, 2.5, True, "many", 10**400])
def test_a_bad_row_count_is_refused(rows):
    with pytest.raises(hf.InputError, match="rows"):
        hf.Schema(rows=rows)


def test_descriptions_become_plain_values_that_can_be_saved(tmp_path):
    side = enum.StrEnum("side", ["west", "east"])
    columns = {
        "share": hf.Numeric(np.int8(0), np.float32(1), missing=np.False_),
        "town": hf.Categorical(set(side)),
    }
    fit(hf.Schema(columns)).save(tmp_path / "model.json")
    assert hf.load(tmp_path / "model.json").schema_.columns["town"].levels == ("east", "west")


@pytest.mark.parametrize(
    "day",
    [
        datetime.date(1970, 1, 11),
        "1970-01-11",
        np.datetime64("1970-01-11"),
        10,
        pd.Timestamp("1970-01-11 09:00", tz="Asia/Tokyo"),
    ],
)
def test_a_date_bound_may_be_written_in_many_ways(day):
    assert hf.Schema({"day": hf.Date(day)}).columns["day"].lower == 10.0


def test_true_figures_of_a_nearly_constant_column_give_it_no_wild_slope():
    rng = np.random.default_rng(0)
    table = X[["share"]].assign(debt=(rng.random(ROWS) < 0.004) * rng.uniform(1, 800, ROWS))
    y = pd.Series(rng.poisson(rng.gamma(0.3, 1, ROWS)) * 1.0)
    facts = [hf.Numeric(c.min(), c.max(), c.mean(), c.std(), False) for _, c in table.items()]
    schema = hf.Schema(dict(zip(table, facts, strict=True)))
    models = (hf.LinearRegression(schema=schema, epsilon=0.3, random_state=s) for s in range(12))
    assert max(abs(model.fit(table, y).coef_[1]) for model in models) * facts[1].spread < 0.06
