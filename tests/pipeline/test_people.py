from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import hushfit as hf
from hushfit._core.queries.contributions import bounded
from hushfit._data.sources.memory import training_table
from hushfit.audit import replay
from hushfit.evaluation import evaluate


def shares_of(identifiers):
    table = training_table(np.zeros((len(identifiers), 1)), None, [identifiers])
    parts = bounded(table, person=True, max_weight=None).open()
    return np.concatenate([cells.weights for cells in parts])


@pytest.mark.parametrize(
    ("identifiers", "sizes"),
    [
        (np.array([7, 8, 7, -7, 2**62, 2**62 + 1, 0]), [2, 1, 2, 1, 1, 1, 1]),
        (np.array([7.0, 7.5, 7.0, np.nan, np.inf]), [2, 1, 2, np.inf, np.inf]),
        (["7", "7,000", "7.000", "7.00", "7000.000", "7000"], [2, 1, 1, 2, 2, 2]),
        (pd.Series([7, 7.0, " 7", "7,0", "70", None], dtype=object), [4, 4, 4, 4, 1, np.inf]),
        (pd.Series(["Ann  Lee", "ann lee", "ÉVA", "éva", "", "x"]), [2, 2, 2, 2, np.inf, 1]),
        (pd.Series(["a" * 15, "a" * 16, "A" * 16, "a" * 16 + "b", "a" * 14]), [1, 2, 2, 1, 1]),
        (pd.Series([3, None, 3], dtype="Int64"), [2, np.inf, 2]),
        (pd.Series([None, None], dtype="str"), [np.inf, np.inf]),
        (pd.Series([], dtype="str"), []),
    ],
)
def test_a_person_shares_one_vote(identifiers, sizes):
    assert shares_of(identifiers) == pytest.approx(1 / np.array(sizes, float))


@pytest.mark.parametrize("scale", [0, 10])
@pytest.mark.parametrize("wrap", [lambda cells: cells, lambda cells: pa.chunked_array([cells])])
def test_decimals_that_round_to_one_float_are_different_people(scale, wrap):
    numbers = [Decimal(n) for n in (10**18, 10**18 + 1, 10**18 + 1, 7, 7, 8)]
    cells = pa.array([*numbers, None], pa.decimal128(38, scale))
    assert shares_of(wrap(cells)) == pytest.approx([1, 0.5, 0.5, 0.5, 0.5, 1, 0])
    assert shares_of(wrap(cells[3:])) == pytest.approx([0.5, 0.5, 1, 0])
    assert not len(shares_of(wrap(cells[:0])))


def test_a_person_is_found_across_pieces_of_different_types():
    identifiers = pd.Series(np.arange(150_000) % 50_000, dtype="Int64")
    identifiers[0] = None  # so that the first piece takes another path than the others
    shares = shares_of(identifiers)
    totals = np.bincount(np.arange(150_000) % 50_000, shares)
    assert totals.max() <= 1
    assert totals.min() == pytest.approx(1)


@pytest.mark.parametrize("neighbors", ["add_remove", "replace"])
@pytest.mark.parametrize("intervals", [False, True])
def test_a_person_with_many_wild_rows_stays_within_every_sensitivity(visits, neighbors, intervals):
    def with_person(age, ward, ill):
        rows = {"id": [-1] * 500, "age": age, "ward": ward, "weight": 1e9, "cost": 0.0, "ill": ill}
        return pd.concat([visits, pd.DataFrame(rows)], ignore_index=True)

    def fit(frame):
        options = {"class_weight": "balanced", "max_weight": 4, "intervals": intervals}
        model = hf.LogisticRegression(epsilon=3, neighbors=neighbors, random_state=1, **options)
        return model.fit(frame.drop(columns=["ill", "cost"]), frame.ill, "weight", "id")

    table = visits if neighbors == "add_remove" else with_person(20.0, "a", "yes")
    found = replay(fit, table, with_person(80.0, "secret", "no"))
    assert found.faults == ()
    assert found.largest_ratio > 0.9


def fit_and_evaluate(X, y, **privacy):
    model = hf.LinearRegression(intervals=True, **privacy).fit(X, y, groups="id")
    return model, evaluate(model, X, y, groups="id", **privacy)


@pytest.mark.parametrize("neighbors", ["add_remove", "replace"])
@pytest.mark.parametrize(
    "release",
    [
        lambda X, y, **privacy: hf.HuberRegressor(**privacy).fit(X, y, groups="id"),
        lambda X, y, **privacy: hf.GeometricMedian(**privacy).fit(X.assign(y=y), groups="id"),
        fit_and_evaluate,
    ],
    ids=["quartiles", "median", "scores"],
)
def test_other_releases_hold_for_a_person_too(visits, neighbors, release):
    def with_person(size):
        rows = pd.DataFrame({"id": [-1] * 300, "age": size, "cost": -size})
        return pd.concat([visits, rows], ignore_index=True)

    def run(frame):
        privacy = {"epsilon": 5, "neighbors": neighbors, "random_state": 1}
        return release(frame[["id", "age"]], frame.cost, **privacy)

    found = replay(
        run, visits if neighbors == "add_remove" else with_person(-1e9), with_person(1e9)
    )
    assert found.faults == ()
    assert found.largest_ratio > 0.9


def test_the_same_rows_break_the_sensitivity_without_groups(visits):
    def fit(frame):
        return hf.LinearRegression(random_state=1).fit(frame[["age"]], frame.cost)

    many = pd.concat([visits, *[visits[:1]] * 500])
    assert "sensitivity" in {fault.kind for fault in replay(fit, visits, many).faults}


@pytest.mark.parametrize("kind", [hf.LinearRegression, hf.HuberRegressor, hf.GeometricMedian])
def test_the_receipt_names_the_unit_and_counts_its_releases(visits, kind):
    model = kind(epsilon=5, random_state=0).fit(
        visits[["id", "age"]], visits.cost, groups=visits.id
    )
    assert model.receipt_.unit == "person"
    assert "person's rows" in model.receipt_.sentence()
    assert model.receipt_.count == sum(line.count for line in model.receipt_.releases)
    assert list(model.feature_names_in_) == ["age"]
    assert model._model.rows == pytest.approx(3000, rel=0.05)


def test_a_level_that_one_person_repeats_is_not_named(visits):
    visits.loc[:1500, ["id", "ward"]] = -1, "secret"
    model = hf.Ridge(epsilon=3, random_state=0)
    model.fit(visits[["id", "ward"]], visits.cost, groups="id")
    assert list(model.coef_names_) == ["ward=a", "ward=b", "ward=c"]


def test_a_solver_whose_proof_is_for_rows_is_refused_before_the_charge(visits, tmp_path):
    ledger = hf.Ledger(tmp_path / "budget.db", 5, 1e-5)
    model = hf.LinearRegression(solver="pnsgd", neighbors="replace", ledger=ledger)
    with pytest.raises(hf.InputError, match="these would work"):
        model.fit(visits[["age"]], visits.cost, groups=visits.id)
    assert ledger.entries() == []


def test_the_command_gives_the_model_that_python_gives(run, visits):
    status, out, _ = run(
        "fit visits.csv --target cost --person ID --weight weight --max-weight 4 --drop ill "
        "--model linear --epsilon 1000 --seed 0 --out m.json"
    )
    assert status == 0
    assert "people of total weight" in out
    model = hf.LinearRegression(epsilon=1000, max_weight=4, random_state=0)
    model.fit(visits.drop(columns=["ill", "cost"]), visits.cost, "weight", "id")
    saved = hf.load("m.json")
    assert saved.receipt_.unit == "person"
    assert saved.predict(visits) == pytest.approx(model.predict(visits), abs=0.02)


def test_the_command_refuses_one_column_in_two_roles(run):
    status, _, err = run("fit visits.csv --target id --person ID --epsilon 1 --out m.json")
    assert (status, "different columns" in err) == (1, True)
