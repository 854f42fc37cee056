"""Additive models are whole estimators: files, commands, scores, plots and scikit-learn."""

import json
import pickle
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from additive.tables import NEW, X, Y, fitted, regressor
from estimators import test_contract as linear_contract

import hushfit as hf
from hushfit._cli.main import main
from hushfit._model.file import write_model
from hushfit._report.pages import page_html
from hushfit.evaluation import evaluate

pytestmark = pytest.mark.filterwarnings("ignore::hushfit.DataWarning")

SAMPLE = Path(__file__).parent / "model-2-additive.json"


@pytest.mark.long
@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("kind", [hf.AdditiveClassifier, hf.AdditiveRegressor])
def test_scikit_learns_checks(kind):
    linear_contract.test_scikit_learns_checks_pass_but_for_those_in_the_manual(kind)


def test_files_and_pickles_are_the_same_model(tmp_path):
    fitted().save(tmp_path / "model.json")
    for twin in (hf.load(tmp_path / "model.json"), pickle.loads(pickle.dumps(fitted()))):
        assert (twin._model, twin.random_state) == (fitted()._model, None)
        np.testing.assert_array_equal(twin.predict(NEW), fitted().predict(NEW))


def test_the_stored_sample_predicts_as_its_format_says():
    stored, model = json.loads(SAMPLE.read_text()), hf.load(SAMPLE)
    assert stored["version"] == 2
    row = {"age": 41.5, "dose": 0.3, "town": "Bern", "time": "2023-03-05 04:30:00"}
    days = (pd.Timestamp(row["time"]) - pd.Timestamp(0)) / pd.Timedelta(days=1)
    cells = {**row, "time": days}

    def hats(axis):
        if axis["type"] == "knots":
            units = np.eye(len(axis["knots"]))
            return [np.interp(cells[axis["column"]], axis["knots"], unit) for unit in units]
        if axis["type"] == "groups":
            return [level == cells[axis["column"]] for level in (*axis["levels"], None)]
        size, place = {"hour": (24, 4), "weekday": (7, 6), "month": (12, 2)}[axis["unit"]]
        return np.eye(size)[place]

    features = []
    for column in stored["columns"]:
        levels = stored["schema"]["columns"][column].get("levels")
        features += [level == row[column] for level in levels] if levels else [cells[column]]
        for axes in stored["additive"]["splines"]:
            if max((axis["column"] for axis in axes), key=stored["columns"].index) == column:
                features += np.kron(hats(axes[0]), hats(axes[1]) if axes[1:] else 1).tolist()
    kinds = {axis["type"] for axes in stored["additive"]["splines"] for axis in axes}
    assert kinds == {"knots", "groups", "period"}
    expected = stored["intercepts"][0] + np.dot(features, stored["coefficients"][0])
    assert model.predict(pd.DataFrame([row])) == pytest.approx([expected])


@pytest.mark.parametrize("damage", ["column", "shares", "absent"])
def test_a_file_whose_splines_are_wrong_is_refused(damage, tmp_path):
    model, replace = hf.load(SAMPLE)._model, msgspec.structs.replace
    (axis,), *others = model.additive.splines
    additive = {
        "column": replace(model.additive, splines=((replace(axis, column="town"),), *others)),
        "shares": replace(model.additive, shares=()),
        "absent": msgspec.UNSET,
    }[damage]
    write_model(replace(model, additive=additive), tmp_path / "model.json")
    with pytest.raises(hf.ModelFileError, match="damaged"):
        hf.load(tmp_path / "model.json")


def test_the_terms_of_a_prediction_add_up_and_follow_their_shapes():
    model, rows = fitted(), NEW.copy()
    rows.loc[:3, "age"], rows.loc[2:5, "town"], rows.loc[6, "time"] = None, "Zug", None
    terms = pd.DataFrame(model.predict_terms(rows), columns=model.term_names_)
    np.testing.assert_allclose(terms.sum(axis=1) + model.baseline_, model.predict(rows), atol=1e-9)
    assert terms.mean().abs().max() < 0.15
    age, town = model.shape("age"), model.shape("town")
    np.testing.assert_allclose(terms.age[9:], np.interp(rows.age[9:], age["point"], age["effect"]))
    effects = dict(zip(town["point"], town["effect"], strict=True))
    np.testing.assert_allclose(terms.town[9:], rows.town[9:].map(effects).astype(float))
    with pytest.raises(hf.InputError, match="no term 'height'"):
        model.shape("height")


def test_noise_is_marked_where_there_are_no_rows():
    schema = hf.Schema({"age": hf.Numeric(18, 400)})
    shape = regressor(schema=schema).fit(X[["age"]], Y).shape("age")
    assert shape["share"][-1] < 0.02  # up to 0.012, by where the last inner knot falls
    assert not shape["noisy"][(shape["point"] > 25) & (shape["point"] < 75)].any()
    assert fitted().shape("time")["noisy"].any()
    (pair,) = {"dose & town", "town & dose"} & set(fitted().term_names_)
    grid = fitted().shape(pair)
    towns = grid["point" if pair.startswith("town") else "second_point"]
    assert set(grid["noisy"][towns == "(other)"]) == {True}


def test_shapes_are_drawn():
    figure = fitted().plot_shapes(["age", "town"])
    assert [panel.get_title() for panel in figure.axes] == ["age", "town"]
    ages, drawn = figure.axes[0].lines[1].get_data()
    shape = fitted().shape("age")
    np.testing.assert_allclose(np.interp(shape["point"], ages, drawn), shape["effect"])
    assert ages[0] > shape["point"][0]


@pytest.mark.long
def test_the_report_and_a_notebook_show_the_shapes():
    assert 'src="data:image/png;base64,iVBOR' in fitted()._repr_html_()
    assert 'src="data:image/png;base64,iVBOR' in page_html(hf.load(SAMPLE)._model)


def test_a_private_evaluation_sees_the_curves():
    found = evaluate(fitted(), X, Y, epsilon=100, metrics=["squared_error"], random_state=0)
    exact = np.mean((fitted().predict(X) - Y) ** 2)
    assert found.scores["squared_error"] == pytest.approx(exact, rel=0.1)


@pytest.mark.parametrize(("target", "kind"), [("y", "Regressor"), ("high", "Classifier")])
def test_the_command_chooses_by_the_target_and_streams_a_file(target, kind, tmp_path, capsys):
    rows = X[["age"]].assign(**{target: Y if target == "y" else np.where(Y > 0, "yes", "no")})
    data, out = tmp_path / "rows.csv", tmp_path / "model.json"
    rows.to_csv(data, index=False)
    words = f"fit {data} --target {target} --model additive --epsilon 1 --seed 0 --out {out}"
    assert main(words.split()) == 0
    assert f"Fitted Additive{kind}" in capsys.readouterr().out
    model = hf.load(out)
    assert len(model.shape("age")["point"]) > 5
    np.testing.assert_array_equal(model.predict(data), model.predict(rows))


def test_the_command_takes_monotone_columns(tmp_path, capsys):
    data, out = tmp_path / "rows.csv", tmp_path / "model.json"
    X[["age", "dose"]].assign(y=Y)[:4000].to_csv(data, index=False)
    words = f"fit {data} --target y --epsilon 1 --seed 0 --out {out} --monotone".split()
    assert main([*words, "age=1"]) != 0
    assert "no parameter 'monotone'" in capsys.readouterr().err
    assert main([*words, "age=-1,dose=+1", "--model", "additive"]) == 0
    effects = hf.load(out).shape("age")["effect"]
    assert np.diff(effects).max() <= 0 < np.ptp(effects)


def test_a_ledger_is_charged_once_for_the_whole_fit(tmp_path):
    ledger = hf.Ledger(tmp_path / "ledger.db", epsilon=1.2, delta=2e-6)
    model = regressor(ledger=ledger, delta=1e-6, random_state=None).fit(X[["age"]], Y)
    assert len(ledger.entries()) == 1
    with pytest.raises(hf.BudgetExceeded):
        model.fit(X[["age"]], Y)


def test_weights_choose_whose_curve_is_fitted():
    counts = np.arange(len(X)) % 2
    y = np.where(counts, 1, -1) * np.cos(X.age / 10)
    model = regressor().fit(X[["age"]], y, sample_weight=counts)
    assert np.abs(model.predict(NEW) - np.cos(NEW.age / 10)).mean() < 0.1


@pytest.mark.long
def test_partitions_of_a_dask_frame_give_the_same_model():
    import dask.dataframe as dd

    model = regressor().fit(dd.from_pandas(X.assign(y=Y), npartitions=3), "y")
    np.testing.assert_array_equal(model.coef_, fitted().coef_)
