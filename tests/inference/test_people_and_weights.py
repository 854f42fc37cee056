import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf

import hushfit as hf
from hushfit.audit import replay


def assert_agree(ours, theirs):
    assert np.abs((ours.params - theirs.params) / theirs.bse).max() < 0.05
    assert ours.bse == pytest.approx(theirs.bse, rel=0.03)


def clustered(frame):
    return {"cov_type": "cluster", "cov_kwds": {"groups": frame.id}}


@pytest.fixture(scope="module")
def person_years():
    """A constant hazard, so a person's number of rows follows the outcome."""
    event = np.random.default_rng(0).geometric(0.08, 4000)
    years = np.minimum(event, 10)
    person = np.repeat(np.arange(4000), years)
    year = np.concatenate([np.arange(1, count + 1) for count in years])
    return pd.DataFrame({"id": person, "year": year, "died": (year == event[person]) * 1})


def hazard(frame, **options):
    model = hf.LogisticRegression(intervals=True, classes=[0, 1], random_state=0, **options)
    return model.fit(frame[["year", "id"]], frame.died, groups="id").summary()


@pytest.mark.filterwarnings("error")
def test_the_average_row_has_the_clustered_errors_of_statsmodels(person_years):
    theirs = smf.logit("died ~ year", person_years).fit(disp=False, **clustered(person_years))
    assert_agree(hazard(person_years, epsilon=1e6, average="row"), theirs)
    noisy = hazard(person_years, epsilon=2, average="row")
    assert abs(noisy.params[1]) < 3 * noisy.bse[1] < 12 * theirs.bse["year"]


def test_the_average_person_warns_when_the_number_of_rows_matters(person_years):
    with pytest.warns(hf.DataWarning, match="average='row'"):
        hazard(person_years, epsilon=2)


@pytest.mark.filterwarnings("error")
def test_the_average_person_counts_complete_rows_alone(visits):
    blank = visits[visits.id % 3 == 0].assign(cost=np.nan, age=np.nan)
    frame = pd.concat([visits, *[blank] * 4])
    model = hf.LinearRegression(epsilon=1e6, intervals=True, random_state=0)
    ours = model.fit(frame[["age", "id"]], frame.cost, groups="id").summary()
    shares = 1 / visits.groupby("id").id.transform("size")
    assert_agree(ours, smf.wls("cost ~ age", visits, weights=shares).fit(**clustered(visits)))
    assert "about 3,000 people" in ours.title


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(("scale", "cap"), [(1.0, 1), (1e-9, 1), (1.0, 1e6)])
def test_heavy_survey_weights_need_no_cap(visits, scale, cap):
    weights = scale * np.random.default_rng(0).lognormal(4.5, 1.3, len(visits))
    theirs = smf.wls("cost ~ age", visits, weights=weights).fit(cov_type="HC0")

    def fitted(epsilon):
        model = hf.LinearRegression(epsilon=epsilon, intervals=True, max_weight=cap, random_state=0)
        return model.fit(visits[["age"]], visits.cost, weights).summary()

    assert_agree(fitted(1e6), theirs)
    noisy = fitted(2)
    assert (np.abs(noisy.params - theirs.params) < 3 * noisy.bse).all()
    assert (noisy.bse < 3 * theirs.bse).all()


def test_a_declared_cap_still_binds(visits):
    model = hf.LinearRegression(epsilon=1e6, intervals=True, max_weight=2, random_state=0)
    with pytest.warns(hf.DataWarning, match="over the cap"):
        ours = model.fit(visits[["age"]], visits.cost, visits.weight).summary()
    capped = np.minimum(visits.weight, 2)
    assert_agree(ours, smf.wls("cost ~ age", visits, weights=capped).fit(cov_type="HC0"))


def test_a_model_that_can_have_no_intervals_keeps_its_weights(visits):
    model = hf.LogisticRegression(epsilon=50, intervals=True, random_state=0)
    with pytest.warns(hf.DataWarning, match="two classes"):
        model.fit(visits[["age"]], visits.ward, np.where(visits.ward == "a", 1, 0.25))
    assert model.predict_proba(visits[["age"]])[:, 0].mean() == pytest.approx(2 / 3, abs=0.05)


def test_a_model_that_can_have_no_intervals_says_that_it_caps_weights(visits):
    model = hf.LogisticRegression(epsilon=50, intervals=True, random_state=0)
    with pytest.warns(hf.DataWarning):
        model.fit(visits[["age"]], visits.ward, np.where(visits.ward == "a", 400, 100))
    assert any("over the cap of 1" in message for message in model.warnings_)


@pytest.mark.parametrize("neighbors", ["add_remove", "replace"])
def test_replay_of_a_person_with_many_heavy_rows(visits, neighbors):
    def with_person(cost):
        rows = {"id": [-1] * 500, "age": 90.0, "ward": "a", "weight": 1e9, "cost": cost}
        return pd.concat([visits, pd.DataFrame(rows)], ignore_index=True)

    def fit(frame):
        options = {"average": "row", "neighbors": neighbors, "random_state": 1}
        model = hf.LinearRegression(epsilon=3, intervals=True, **options)
        return model.fit(frame.drop(columns=["ill", "cost"]), frame.cost, "weight", "id")

    found = replay(
        fit, visits if neighbors == "add_remove" else with_person(-1e6), with_person(1e6)
    )
    assert found.faults == ()
    assert found.largest_ratio > 0.99


def test_the_command_line_offers_the_average_row(run):
    fit = (
        "fit visits.csv --target cost --person id --drop ill --epsilon 4 --out m.json --average row"
    )
    status, _, errors = run(fit)
    assert status != 0
    assert "--intervals" in errors
    assert run(f"{fit} --intervals")[0] == 0
    assert hf.load("m.json").average == "row"
