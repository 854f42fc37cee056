"""What only the rows show gives the nearest result and a warning, since the budget is spent."""

import numpy as np
import pandas as pd
import pytest
from regression.test_hazards import trial

import hushfit as hf
from hushfit._regression import levels, request

EXACT = {"epsilon": 1e6, "random_state": 0}


@pytest.mark.parametrize("family", ["ordinal", "binomial"])
def test_classes_that_do_not_suit_the_family_get_a_multinomial(survey, tmp_path, family):
    survey.to_csv(path := tmp_path / "survey.csv", index=False)
    with pytest.warns(hf.DataWarning, match=f"multinomial, not {family}"):
        hf.glm("g ~ y", path, family, **EXACT).save(tmp_path / "fit.json")
    found, expected = hf.load(tmp_path / "fit.json"), hf.glm("g ~ y", path, "multinomial", **EXACT)
    pd.testing.assert_frame_equal(found.params, expected.params)


def test_by_with_no_level_gives_one_fit_of_all_rows(survey):
    table = survey.assign(name=survey.index.astype(str))
    with pytest.warns(hf.DataWarning, match="one fit of all rows"):
        found = hf.glm("y ~ x", table, by="name", epsilon=10, random_state=0)
    assert found.params["x"] == pytest.approx(np.polyfit(survey.x, survey.y, 1)[0], abs=0.1)


def test_learned_levels_that_are_too_many_leave_the_commonest(monkeypatch, survey):
    for module in (levels, request):
        monkeypatch.setattr(module, "MOST_COEFFICIENTS", 7)
    table = survey.assign(town=np.resize([*"eeeeeddddcccbba"], len(survey)))
    with pytest.warns(hf.DataWarning) as caught:
        found = hf.glm("y ~ town * x", table, **EXACT)
    assert "only the 3 commonest levels of town" in str(caught[0].message)
    assert "19.9% of the rows are left out" in str(caught[1].message)
    expected = hf.glm("y ~ town * x", table[table.town >= "c"], **EXACT)
    pd.testing.assert_series_equal(found.params, expected.params, atol=0.01)


def test_declared_levels_that_are_too_many_are_refused_before_the_charge(survey, tmp_path):
    ledger = hf.Ledger(tmp_path / "budget.db", 4, 1e-5)
    schema = hf.Schema(dict.fromkeys(["year", "id"], hf.Categorical(range(21))))
    with pytest.raises(hf.InputError, match="441 coefficients"):
        hf.glm("y ~ year * id", survey, schema=schema, epsilon=1, ledger=ledger)
    assert not ledger.entries()


@pytest.mark.filterwarnings("ignore:.*the hazard up to")
@pytest.mark.parametrize("dtype", [int, float, str])
def test_events_coded_1_and_2_are_read_as_in_r(dtype):
    table = trial(600)
    table["status"] = (table.died + 1).astype(dtype)
    options = {"duration": "time", **EXACT}
    with pytest.warns(hf.DataWarning, match="2 was taken for the event"):
        found = hf.proportional_hazards("x", table, event="status", **options)
    expected = hf.proportional_hazards("x", table, event="died", **options)
    assert found.params["x"] == pytest.approx(expected.params["x"], abs=0.005)
