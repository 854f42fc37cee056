"""A path, or what `read_table` returns, serves as X wherever a table does."""

import dask.dataframe as dd
import numpy as np
import pyarrow as pa
import pytest

import hushfit as hf
from hushfit.evaluation import evaluate, search

ROLES = {"groups": "id", "sample_weight": "weight"}


def classifier(**arguments):
    return hf.LogisticRegression(epsilon=3, max_weight=4, random_state=0, **arguments)


@pytest.fixture
def path(tmp_path, visits):
    visits.to_csv(tmp_path / "saved.csv", index=False)
    return tmp_path / "saved.csv"


@pytest.mark.parametrize("name", ["visits.csv", "visits.jsonl"])
def test_a_seeded_fit_from_a_path_is_that_of_the_command_line(run, visits, name):
    visits.to_json("visits.jsonl", orient="records", lines=True)
    flags = "--model logistic --drop cost --person id --weight weight --max-weight 4 --seed 0"
    assert run(f"fit {name} --target ill --epsilon 3 --out m.json {flags}")[0] == 0
    model = classifier().fit(hf.read_table(name, drop="cost"), "ill", **ROLES)
    np.testing.assert_array_equal(model.coef_, hf.load("m.json").coef_)
    assert model.receipt_ == hf.load("m.json").receipt_
    assert model.receipt_.unit == "person"
    assert list(model.feature_names_in_) == ["age", "ward"]


def test_a_handle_reads_nothing_and_shows_only_what_it_was_given():
    table = hf.read_table("absent.csv", delimiter="tab", drop=["name"])
    assert repr(table) == "read_table('absent.csv', delimiter='\\t', drop=('name',))"


@pytest.mark.parametrize(
    ("model", "target"),
    [(hf.LogisticRegression, "ill"), (hf.Ridge, "cost"), (hf.PoissonRegressor, "weight")],
)
def test_predictions_and_scores_by_name_are_those_of_the_cells(path, visits, model, target):
    visits.to_csv(path, index=False, sep=";", decimal=",")
    X, y = visits.drop(columns=target), visits[target]
    fitted = model(random_state=0).fit(visits, target)
    np.testing.assert_array_equal(fitted.coef_, model(random_state=0).fit(X, y).coef_)
    table = hf.read_table(path, decimal="comma")
    np.testing.assert_array_equal(fitted.predict(table), fitted.predict(X))
    for data in (table, visits):
        assert fitted.score(data, target) == pytest.approx(fitted.score(X, y))
        assert fitted.score(data, target, "age") == pytest.approx(fitted.score(X, y, visits.age))
    scores = [
        evaluate(fitted, d, target, epsilon=1, random_state=0).scores for d in (table, visits)
    ]
    assert scores[0] == pytest.approx(scores[1])


def test_a_score_counts_an_unknown_label_as_wrong_and_tells_of_rows_with_none(visits):
    model = classifier().fit(visits, "ill")
    right = (model.predict(visits) == visits.ill).to_numpy()
    visits.loc[:99, "ill"], visits.loc[100:199, "ill"] = None, "perhaps"
    with pytest.warns(hf.DataWarning, match="100 rows with no target"):
        score = model.score(visits, "ill")
    assert score == pytest.approx(right[200:].sum() / (len(visits) - 100))


ENTRY_POINTS = {
    "fit": lambda X, **a: hf.Ridge(**a).fit(X, "cost").coef_,
    "median": lambda X, **a: hf.GeometricMedian(**a).fit(X).location_,
    "minimize": lambda X, **a: hf.minimize("squared", X, "cost", **a).weights,
    "search": lambda X, **a: search(hf.Ridge(**a), {"alpha": [1]}, X, "cost").score,
    "online": lambda X, **a: (
        hf.online.OnlineLinearRegression(horizon=2, **a)
        .partial_fit(X, "cost")
        .partial_fit(X, "cost")
        .score(X, "cost")
    ),
    "workspace": lambda X, **a: (
        hf.workspace.Workspace(X, {"age": [40, 60], "cost": [2, 4]}, problems=1, **a)._rows
    ),
}


@pytest.mark.filterwarnings("ignore::hushfit.workspace.CompositionWarning")
@pytest.mark.parametrize("name", ENTRY_POINTS)
def test_every_entry_point_reads_a_file_as_it_does_a_frame(tmp_path, visits, name):
    frame = visits[["age", "cost"]]
    frame.to_parquet(path := tmp_path / "t.parquet")
    found = [ENTRY_POINTS[name](X, random_state=0) for X in (path, frame)]
    np.testing.assert_allclose(*found, rtol=0.02)


@pytest.mark.parametrize(("neighbors", "rows"), [("replace", 110), ("add_remove", 100)])
def test_blank_records_are_rows_exactly_when_the_count_is_public(tmp_path, neighbors, rows):
    (path := tmp_path / "t.csv").write_text("x,y\n" + "1,2\n" * 100 + ",\n" * 10)
    table = hf.Ridge(neighbors=neighbors)._table(path, "y", None, None)
    assert sum(piece.rows for piece in table.open()) == rows


def test_mistakes_are_refused_before_the_charge(tmp_path, path, visits):
    book = hf.Ledger(tmp_path / "book.db", epsilon=9, delta=1e-4)
    visits.to_json(lines := tmp_path / "t.jsonl", orient="records", lines=True)
    model = hf.Ridge(ledger=book)
    for call, message in [
        (lambda: model.fit(path, visits.cost), "must be names of its columns"),
        (lambda: model.fit(path, "cost", groups=visits.id), "must be names of its columns"),
        (lambda: model.fit(path, "costs"), "did you mean 'cost'"),
        (lambda: model.fit(path, "cost", groups="COST"), "different columns"),
        (lambda: model.fit(visits, "cost", groups="COST"), "different columns"),
        (lambda: hf.Ridge(delta=0, ledger=book).fit(lines, "cost"), "column_names="),
        (lambda: search(model, {"alpha": [1]}, lines, "cost"), "column_names="),
        (lambda: hf.minimize("squared", lines, "cost", ledger=book), "column_names="),
        (lambda: hf.read_table(path, column_names="a,b"), "list of column names"),
        (lambda: hf.read_table(visits), "not a DataFrame"),
    ]:
        with pytest.raises(hf.InputError, match=message):
            call()
    with pytest.raises(FileNotFoundError):
        model.fit(tmp_path / "absent.csv", "cost")
    assert not book.entries()


@pytest.mark.parametrize(
    "container",
    [pa.RecordBatch.from_pandas, pa.Table.from_pandas, lambda frame: frame.to_records(index=False)],
)
def test_a_named_column_of_groups_does_not_stay_on_as_a_feature(visits, container):
    X = container(visits[["id", "age"]])
    model = hf.Ridge(random_state=0).fit(X, visits.cost, groups=visits.id)
    assert list(model.feature_names_in_) == ["age"]


def test_y_may_name_a_column_of_a_dask_frame(visits):
    frame = visits[["age", "cost"]]
    models = [hf.Ridge(random_state=0) for _ in "ab"]
    spread = dd.from_pandas(frame, npartitions=3)
    np.testing.assert_allclose(
        models[0].fit(spread, "cost").coef_, models[1].fit(frame, "cost").coef_
    )
    assert models[0].score(spread, "cost") == pytest.approx(models[1].score(frame, "cost"))
