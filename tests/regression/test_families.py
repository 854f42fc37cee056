"""The Gamma, multinomial and ordinal families of `glm`, against statsmodels."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from statsmodels.miscmodels.ordinal_model import OrderedModel

import hushfit as hf

EXACT = {"epsilon": 1e6, "random_state": 0}
ORDER = ["short", "usual", "long", "longest"]
ADULT = Path(__file__).parents[2] / "examples" / "data" / "adult_test.csv.gz"


@pytest.fixture(scope="module")
def adult():
    table = pd.read_csv(ADULT, usecols=["age", "sex", "hours_per_week"], nrows=1500)
    codes = np.digitize(table.hours_per_week, [35, 41, 55])
    return table.assign(code=codes, week=np.array(ORDER)[codes], shift=table.age % 3 / 2)


def assert_agrees(ours, theirs):
    params, errors = np.asarray(theirs.params), np.asarray(theirs.bse)
    assert list(ours.params.index) == list(theirs.params.index)
    assert np.abs((ours.params.to_numpy() - params) / errors).max() < 0.1
    assert ours.bse.to_numpy() == pytest.approx(errors, rel=0.04)


def test_gamma_with_an_exposure(adult):
    table, formula = adult.assign(span=1e6 * adult.age), "hours_per_week ~ sex + age"
    ours = hf.glm(formula, table, "gamma", exposure="span", **EXACT)
    family = sm.families.Gamma(sm.families.links.Log())
    theirs = smf.glm(formula, table, family=family, exposure=table.span).fit(cov_type="HC0")
    assert_agrees(ours, theirs)
    assert ours.predict(table).to_numpy() == pytest.approx(theirs.fittedvalues.to_numpy(), rel=2e-3)


def test_multinomial(adult, tmp_path):
    hf.glm("code ~ sex + age", adult, "multinomial", **EXACT).save(tmp_path / "fit.json")
    ours = hf.load(tmp_path / "fit.json")
    theirs = smf.mnlogit("code ~ sex + age", adult).fit(cov_type="HC0", disp=False)
    assert_agrees(ours, theirs)
    assert list(ours.params.columns) == [1, 2, 3]
    assert ours.conf_int().loc[(2, "age")].tolist() == pytest.approx(
        theirs.conf_int().loc[("2", "age")].tolist(), abs=1e-3
    )
    assert ours.predict(adult).to_numpy() == pytest.approx(theirs.predict(), abs=2e-3)
    assert ours.wald_test("age").df == 3


def test_a_multinomial_reference_can_be_chosen(adult):
    fit = hf.glm("C(week, Treatment('usual')) ~ 1", adult, "multinomial", **EXACT)
    counts = adult.week.value_counts()
    expected = np.log(counts.drop("usual") / counts["usual"]).to_dict()
    assert fit.params.loc["Intercept"].to_dict() == pytest.approx(expected, abs=0.01)


def test_ordinal_with_an_offset_and_a_declared_order(adult):
    formula = f"C(week, levels={ORDER}) ~ 0 + sex + age"
    ours = hf.glm(formula, adult, "ordinal", offset="shift", **EXACT)
    X = pd.DataFrame({"sex[T.Male]": 1.0 * (adult.sex == "Male"), "age": adult.age})
    y = adult.week.astype(pd.CategoricalDtype(ORDER, ordered=True))
    model = OrderedModel(y, X, offset=adult["shift"].to_numpy(), distr="logit")
    theirs = model.fit(method="newton", cov_type="HC0", disp=False)
    assert_agrees(ours, theirs)
    predicted = ours.predict(adult)
    assert list(predicted.columns) == ORDER
    assert predicted.to_numpy() == pytest.approx(theirs.predict(), abs=2e-3)


@pytest.mark.parametrize("family", ["ordinal", "multinomial"])
def test_a_declared_class_with_no_rows_spoils_only_its_own_parameters(adult, family):
    with pytest.warns(hf.DataWarning, match="undetermined"):
        fit = hf.glm("C(code, levels=[0, 1, 2, 3, 9]) ~ age", adult, family, **EXACT)
    table = fit.to_frame().estimate
    assert set(table.index[table.isna()]) in ({"3/9"}, {"9:Intercept", "9:age"})


@pytest.mark.parametrize(
    ("formula", "family", "options", "message"),
    [
        ("week ~ age", "ordinal", {}, "no known order"),
        ("code ~ age", "multinomial", {"offset": "shift"}, "takes no offset"),
        ("code ~ age", "ordinal", {"exposure": "shift"}, "log link"),
        ("C(code, levels=[1]) ~ age", "ordinal", {}, "two values at least"),
        ("C(code, levels=[0, 1, 2, 3]) ~ bs(age, df=150)", "multinomial", {}, "453 coefficients"),
    ],
)
def test_refusals_cost_nothing(adult, tmp_path, formula, family, options, message):
    book = hf.Ledger(tmp_path / "book.db", epsilon=4, delta=1e-5)
    table = adult.astype({"week": pd.CategoricalDtype(ORDER, ordered=True)})
    with pytest.raises(hf.InputError, match=message):
        hf.glm(formula, table, family, epsilon=1, ledger=book, **options)
    assert not book.entries()


def test_a_files_numbers_have_their_order_and_its_words_have_none(adult, tmp_path):
    adult.assign(code=adult.code * 5).to_csv(path := tmp_path / "adult.csv", index=False)
    assert list(hf.glm("code ~ 1", path, "ordinal", **EXACT).params.index) == [
        "0/5",
        "5/10",
        "10/15",
    ]
    with pytest.warns(hf.DataWarning, match=r"no known order \(found: 'long', "):
        hf.glm("week ~ 1", path, "ordinal", **EXACT)
