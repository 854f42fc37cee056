"""What is refused before the charge, the result, its file and the commands."""

import json
import pickle
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hushfit as hf
from hushfit._cli.main import main
from hushfit._model.file import _checksum

pytestmark = pytest.mark.filterwarnings("ignore::hushfit.DataWarning")
SAMPLE = Path(__file__).with_name("format-2.json")


@pytest.fixture
def ledger(tmp_path):
    return hf.Ledger(tmp_path / "paper.db", epsilon=100, delta=1e-4)


@pytest.fixture(scope="module")
def fit(survey):
    formula = "event ~ center(x) + g + bs(z, df=4)"
    return hf.glm(formula, survey, "binomial", epsilon=300, label="Table <2>", random_state=0)


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("y ~ x + yaer", {}, "'yaer' at character 9.*did you mean 'year'"),
        ("y ~ x + np.lgo(z)", {}, r"'np.lgo\(z\)' at character 9.*no function np.lgo"),
        ("y ~ x z", {}, "'x z' at character 5.*missing operator"),
        ("y ~ (x + z", {}, "character 5"),
        ("y ~ log(x +)", {}, "cannot be read"),
        ("x + z", {}, "no target"),
        ("y + x ~ z", {}, "one target"),
        ("y ~ x | g", {}, "formula"),
        ("y ~ 0", {}, "no term"),
        ("y ~ ", {}, "no term"),
        ("y ~ x + x^2", {}, r"I\(x \*\* 2\)"),
        ("y ~ 2:x", {}, "reads no column"),
        ("y ~ y", {}, "target also"),
        ("y ~ np.log(g)", {}, "'g' holds text"),
        ("g ~ x", {}, "'g' holds text"),
        ("y ~ I(x / (1 / 0))", {}, "has no value"),
        (f"y ~ I({'x + ' * 99}x)", {}, "too long"),
        ("y ~ I(x[0])", {}, "not allowed"),
        ("y ~ I((lambda: x)())", {}, "no function"),
        ("y ~ print(x)", {}, "no function print"),
        ("y ~ np.cumsum(x)", {}, "no function"),
        ("y ~ np.log(x, 2)", {}, "takes 1 argument"),
        ("y ~ C(g, Sum)", {}, "only coding"),
        ("y ~ C(g, Treatment('d'), levels=['b', 'c'])", {}, "no declared level"),
        ("y ~ I(x > x.mean())", {}, "learned mean"),
        ("y ~ bs(x, df=2)", {}, "df from 3"),
        ("y ~ bs(x, knots=[1, 1])", {}, "different numbers"),
        ("y ~ bs(x, df=30):bs(z, df=30)", {}, "901 coefficients"),
        ("y ~ x:offset(z)", {}, "interaction"),
        ("y ~ g", {"delta": 0}, "delta=0"),
        ("y ~ g", {"by": "g"}, "constant in each group"),
        ("y ~ x", {"by": "region"}, "no column 'region'"),
        ("y ~ x", {"by": ["g", "h"]}, "one column"),
        ("y ~ x", {"where": "g = 'b'"}, "=="),
        ("y ~ x", {"where": "x + 1"}, "no condition"),
        ("y ~ x", {"where": "g == b"}, "no column 'b'"),
        ("y ~ x", {"exposure": "z"}, "log link"),
        ("y ~ x", {"offset": [1.0]}, "length"),
        ("y ~ x", {"family": "probit"}, "family must be"),
        ("y ~ x", {"average": "mean"}, "average"),
        ("y ~ x", {"schema": hf.Schema({"x": hf.Ignore()})}, "Ignore"),
        ("y ~ x", {"schema": hf.Schema({"xx": hf.Numeric()})}, "table lacks"),
        ("C(k, levels=[1, 2, 10]) ~ x", {"family": "binomial"}, "two values"),
    ],
)
def test_a_bad_call_is_refused_before_the_charge(survey, ledger, formula, options, message):
    with pytest.raises(hf.InputError, match=message):
        hf.glm(formula, survey.astype({"g": "string"}), epsilon=1, ledger=ledger, **options)
    assert not ledger.entries()


def test_all_groups_are_one_labelled_charge(survey, ledger):
    parts = hf.glm("y ~ x", survey, by="g", epsilon=8, ledger=ledger, label="Table 3")
    (entry,) = ledger.entries()
    assert (entry.epsilon, entry.label, len(parts)) == (8, "Table 3", 3)
    assert parts["b"].receipt_ == parts.receipt_
    assert parts.to_frame().loc["b"].equals(parts["b"].to_frame())


def test_a_dot_and_backticks(survey):
    frame = survey[["y", "x", "a b", "id"]]
    fit = hf.glm("y ~ . + np.log(`a b`)", frame, groups="id", epsilon=30, random_state=0)
    assert list(fit.params.index) == ["Intercept", "x", "a b", "np.log(`a b`)"]


def test_the_decimal_points_of_a_summary_line_up(survey):
    fit = hf.glm("y ~ x + year + I(z * 1000)", survey, epsilon=30, random_state=0)
    lines = repr(fit.summary()).splitlines()[4:8]
    assert len({tuple(found.start() for found in re.finditer(r"\.", line)) for line in lines}) == 1
    assert float(lines[3].split()[3]) == pytest.approx(fit.params.iloc[3], rel=0.01)


@pytest.mark.parametrize(
    ("terms", "lacking", "advice"),
    [
        ("z + I(2 * z)", ["z", "I(2 * z)"], "imply each other"),
        ("one", ["one"], "drop what is constant"),
        ("C(g, levels=['b', 'c', 'A', 'd'])", ["C(g, levels=['b', 'c', 'A', 'd'])[T.d]"], "merge"),
    ],
)
def test_an_undetermined_coefficient_shows_no_estimate(survey, terms, lacking, advice):
    fit = hf.glm(f"y ~ x + {terms}", survey.assign(one=7.0), epsilon=1e3, random_state=0)
    assert list(fit.bse.index[np.isinf(fit.bse)]) == lacking
    assert fit.to_frame().estimate[lacking].isna().all()
    assert re.search(re.escape(lacking[0]) + " +undetermined\n", repr(fit))
    assert any(advice in warning for warning in fit.warnings_)
    with pytest.raises(hf.InputError, match="undetermined"):
        fit.wald_test(lacking)


def test_a_misspelled_reference_or_filter_is_reported(survey):
    fit = hf.glm("y ~ C(g, Treatment('z'))", survey, epsilon=30, random_state=0)
    assert "'A' is the reference" in fit.warnings_[0]
    fit = hf.glm("y ~ x", survey, where="g == 'z'", epsilon=30, random_state=0)
    assert any("too few complete rows" in warning for warning in fit.warnings_)
    assert np.isinf(fit.bse).all()


def test_a_group_that_lacks_the_reference_level_says_so(survey):
    frame = survey[(survey.g != "A") | (survey.h == "no")]
    parts = hf.glm("y ~ g", frame, by="h", epsilon=100, random_state=0)
    assert parts["no"].warnings_ == ()
    assert np.isinf(parts["yes"].bse).all()
    assert "where h is 'yes', the reference level 'A'" in parts["yes"].warnings_[-1]


def test_a_labelled_column_stays_a_category_when_its_codes_are_filtered(survey, tmp_path):
    frame = survey[["y"]].assign(g=pd.Categorical(survey.g))
    frame.to_stata(tmp_path / "survey.dta", write_index=False)
    fit = hf.glm("y ~ g", tmp_path / "survey.dta", where="g > 0", epsilon=100, random_state=0)
    assert list(fit.params.index) == ["Intercept", "g[T.c]"]


def test_a_binomial_target_keeps_its_direction_beside_odd_labels(survey):
    words = survey.event.astype(str).astype(object)
    stray = survey.assign(event=words.where(survey.index >= 100, "refused"))
    fit = hf.glm("event ~ z", stray, "binomial", epsilon=30, random_state=0)
    assert fit.params["z"] > 2
    assert "none of its levels" in fit.warnings_[0]
    rare = survey.assign(event=words.where(survey.index < 3, "0"))
    fit = hf.glm("event ~ 1", rare, "binomial", epsilon=1, random_state=0)
    assert "for event = 1" in fit.summary().title
    assert fit.predict(survey)[0] < 0.05


def test_knots_that_would_tie_lie_among_the_other_rows(survey):
    frame = survey.assign(spent=survey["a b"] * (survey.index % 5 == 0))
    fit = hf.glm("y ~ bs(spent, df=5)", frame, epsilon=1e3, random_state=0)
    lower, *inner, _ = fit._fit.formula.variables[0].knots
    assert lower == 0
    assert inner == pytest.approx(survey["a b"].quantile([1 / 3, 2 / 3]).tolist(), rel=0.35)


def test_ratios(fit):
    ratios = fit.to_frame(exponentiate=True)
    assert ratios.estimate.tolist() == np.exp(fit.params).tolist()
    assert (
        ratios[["lower", "upper"]].to_numpy().tolist() == np.exp(fit.conf_int().to_numpy()).tolist()
    )


@pytest.mark.parametrize("hypothesis", ["xx", "g[T.b] * g[T.c]", "1 = 0", [[1.0, 2.0]], [], None])
def test_a_bad_hypothesis_is_refused(fit, hypothesis):
    with pytest.raises(hf.InputError):
        fit.wald_test(hypothesis)


def test_a_row_that_cannot_be_predicted_gets_nan_alone(fit, survey):
    new = pd.DataFrame({"g": ["b", "?!", None, "b"], "x": [0, 0, 0, np.inf], "z": 2}, [5, 6, 7, 8])
    with pytest.warns(hf.DataWarning, match="1 rows hold a level of g"):
        means = fit.predict(new)
    assert means.isna().to_dict() == {5: False, 6: True, 7: True, 8: True}
    assert fit.predict({"x": 0, "g": "b", "z": 2}).tolist() == [means[5]]
    with pytest.raises(hf.InputError, match="no column 'z'"):
        fit.predict(survey[["x", "g"]])


def test_a_result_is_saved_and_pickled_whole(fit, survey, tmp_path):
    fit.save(tmp_path / "fit.json")
    for copy in (hf.load(tmp_path / "fit.json"), pickle.loads(pickle.dumps(fit))):
        assert copy._record == fit._record
        assert copy.predict(survey).equals(fit.predict(survey))
    assert "Table &lt;2&gt;" in fit._repr_html_()


@pytest.mark.parametrize(
    "change",
    [
        lambda fit: fit["formula"]["variables"][0]["value"].update(function="load"),
        lambda fit: fit["formula"]["variables"][2].update(knots=[2.0, 1.0]),
        lambda fit: fit["formula"]["variables"][1]["levels"].pop(),
        lambda fit: fit["formula"]["products"][1].update(variables=[9]),
        lambda fit: fit["formula"]["columns"].pop("x"),
        lambda fit: fit["names"].pop(),
    ],
)
def test_a_damaged_file_is_refused(fit, tmp_path, change):
    fit.save(path := tmp_path / "fit.json")
    document = json.loads(path.read_text())
    change(document["fits"][0])
    content = {k: v for k, v in document.items() if k not in ("format", "version", "checksum")}
    path.write_text(json.dumps(document | {"checksum": _checksum(content)}))
    with pytest.raises(hf.ModelFileError, match="damaged"):
        hf.load(path)


def test_the_stored_sample_opens():
    parts = hf.load(SAMPLE)
    row = {"x": 0.5, "z": 2.0, "g": "c", "w": 3.0, "year": 2000}
    assert {level: fit.predict(row)[0] for level, fit in parts.items()} == pytest.approx(
        {"no": 3.03081182, "yes": 3.59685087}
    )
    assert "groups of h" in parts.warnings_[0]
    assert main(["verify", str(SAMPLE)]) == 0


def test_the_commands(survey, tmp_path, monkeypatch, capsys, ledger):
    monkeypatch.chdir(tmp_path)
    survey.to_csv("survey.csv", index=False)
    flags = "--family poisson --exposure z --by h --epsilon 30 --out fit.json --ledger paper.db"
    line = ["fit", "survey.csv", "--formula", "count ~ x + g", "--where", "k < 10", *flags.split()]
    assert main([*line, "--target", "y"]) == 1
    assert main(["fit", "survey.csv", "--target", "y", *flags.split()]) == 1
    assert main([*line, "--label", "Rates", "--seed", "0"]) == 0
    output, errors = capsys.readouterr()
    assert repr(hf.load("fit.json")) in output
    assert "Reference levels: 'A' for g." in output
    assert "... fitting each group" in errors
    assert [entry.label for entry in ledger.entries()] == ["Rates"]
    assert main(["verify", "fit.json"]) == main(["report", "fit.json"]) == 0
    capsys.readouterr()
    assert main(["predict", "fit.json", "survey.csv"]) == 0
    heading, *means = capsys.readouterr().out.split()
    assert heading == "prediction"
    assert list(map(float, means)) == hf.load("fit.json").predict("survey.csv").tolist()
    assert np.mean(list(map(float, means))) == pytest.approx(survey["count"].mean(), rel=0.05)
