"""Model files open in every later release; damaged and newer ones are refused in plain words."""

import json
import os
import signal
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import hushfit as hf
from hushfit._model.file import FORMAT_VERSION, _checksum
from hushfit._receipt.verify import verify

# Never write these again: they stand for the files that users hold.
SAMPLES = Path(__file__).parent / "samples"
ROWS = pd.DataFrame(
    {
        "age": [30, None, 1e6],
        "seen": ["2021-05-01", "2023-01-31", "1900-01-01"],
        "smoker": [True, False, None],
        "town": ["Genève", "Bern", "Paris"],
    }
)
OUTPUTS = {
    "multinomial": [
        [0.06117297, 0.50359461, 0.43523242],
        [0.30864663, 0.14973313, 0.54162025],
        [0.99999857, 0.0, 1.43e-06],
    ],
    "intervals": [100.00594187, 109.97116641, 215.78724291],
    "people": [0.97926944, 1.48581803, 469.04701034],
    "median": [3.00836857, -1.99614229],
}


def sample(name):
    return SAMPLES / f"model-1-{name}.json"


def document(name="intervals"):
    return json.loads(sample(name).read_bytes())


def outputs(model):
    if isinstance(model, hf.GeometricMedian):
        return model.location_
    return getattr(model, "predict_proba", model.predict)(ROWS)


@pytest.fixture
def load(tmp_path):
    """From bytes, or from a document that is given a fresh checksum."""

    def load(content):
        if isinstance(content, dict):
            body = {k: v for k, v in content.items() if k not in ("format", "version", "checksum")}
            content = json.dumps({**content, "checksum": _checksum(body)}).encode()
        (tmp_path / "model.json").write_bytes(content)
        return hf.load(tmp_path / "model.json")

    return load


@pytest.mark.parametrize("name", OUTPUTS)
def test_version_1_loads_predicts_verifies_and_is_saved_again(name, tmp_path):
    model = hf.load(sample(name))
    np.testing.assert_allclose(outputs(model), OUTPUTS[name], rtol=0, atol=1e-8)
    assert verify(model.receipt_).faults == []
    assert model.receipt_.unit == ("person" if name == "people" else "row")
    model.save(tmp_path / "again.json")
    assert hf.load(tmp_path / "again.json")._model == model._model


def test_version_1_keeps_its_intervals():
    assert hf.load(sample("intervals")).summary().bse[1] == pytest.approx(0.00080665788)


def test_what_is_written_today_has_the_fields_of_the_samples(tmp_path):
    """An older release refuses a field that it does not know, so a new one needs a new version."""

    def fields(content):
        stage = content["receipt"]["stages"][0]
        return [set(part) for part in (content, content["receipt"], stage, stage["releases"][0])]

    X = np.random.default_rng(0).normal(size=(2000, 2))
    hf.LinearRegression(random_state=0).fit(X, X[:, 0]).save(tmp_path / "model.json")
    written = json.loads((tmp_path / "model.json").read_bytes())
    assert (written["version"], fields(written)) == (1, fields(document()))
    assert written["parameters"].keys() == document()["parameters"].keys()


def test_version_2_keeps_the_warnings_of_its_fit(tmp_path):
    model = hf.load(SAMPLES / "model-2-warnings.json")
    assert len(model.warnings_) == 1
    assert model.warnings_[0].startswith("no coefficient for column 'x1'")
    assert model.predict([[2.0, 0.0]]) == pytest.approx([2], abs=0.1)
    model.save(tmp_path / "again.json")
    assert json.loads((tmp_path / "again.json").read_bytes())["version"] == 2
    assert hf.load(tmp_path / "again.json")._model == model._model
    assert hf.load(sample("people")).warnings_ == ()


def test_the_manuals_recipe_predicts_without_hushfit():
    content = document()
    row = {"age": 30, "seen": 18748, "smoker": 1, "town=Genève": 1}
    weights = dict(zip(content["features"], content["coefficients"][0], strict=True))
    margin = content["intercepts"][0] + sum(weights[name] * cell for name, cell in row.items())
    assert margin == pytest.approx(OUTPUTS["intervals"][0])


@pytest.mark.parametrize(
    "rewrite",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.encode("utf-16"),
        lambda text: json.dumps(json.loads(text), sort_keys=True).encode(),
        lambda text: text.replace(".0,", ",").encode(),
    ],
    ids=["Windows", "UTF-16", "sorted keys", "whole numbers"],
)
def test_a_file_that_another_tool_rewrote_still_loads(load, rewrite):
    model = load(rewrite(sample("intervals").read_text("utf-8")))
    np.testing.assert_allclose(outputs(model), OUTPUTS["intervals"])


def test_a_newer_version_is_refused_whatever_it_holds(load):
    with pytest.raises(hf.ModelFileError, match="upgrade hushfit"):
        load({"format": "hushfit-model", "version": FORMAT_VERSION + 1, "trees": []})


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        (b"", "damaged"),
        (bytes(100), "damaged"),
        (sample("median").read_bytes()[:-40], "not whole JSON"),
        (sample("median").read_bytes().replace(b"3.008", b"3.009"), "checksum"),
        (b'{"a":' * 10**5, "damaged"),
        (b"[1]", "not a hushfit model"),
        (b"\x80\x04N.", "not a hushfit model"),
        ({**document(), "version": "1"}, "no format version"),
        ({**document(), "estimator": "os.system"}, "unknown"),
        ({**document(), "estimator": "LogisticRegression"}, "no LogisticRegression"),
        ({**document(), "intercepts": [float("nan")]}, "not finite"),
        ({**document(), "coefficients": [[1.0]]}, "do not fit"),
        ({**document(), "features": ["age"]}, "do not fit"),
        ({**document(), "parameters": {"ledger": "budget.db"}}, "damaged"),
        ({**document(), "parameters": {"random_state": 7}}, "damaged"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_damaged_file_is_refused_with_the_cause(load, content, cause):
    with pytest.raises(hf.ModelFileError, match=cause):
        load(content)


def mutants(value):
    """Copies with one entry left out or replaced. Of a list, only the first entry is changed."""
    yield from (None, "x", -1, 1e308, [], {})
    if isinstance(value, dict):
        for key, entry in value.items():
            yield {k: v for k, v in value.items() if k != key}
            yield from ({**value, key: mutant} for mutant in mutants(entry))
    elif isinstance(value, list) and value:
        yield value[1:]
        yield from ([mutant, *value[1:]] for mutant in mutants(value[0]))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize(
    "name", [n if n == "intervals" else pytest.param(n, marks=pytest.mark.long) for n in OUTPUTS]
)
def test_any_one_edit_is_refused_or_leaves_a_model_that_works(load, name):
    refused = 0
    for mutant in filter(lambda m: isinstance(m, dict), mutants(document(name))):
        try:
            model = load(mutant)
        except hf.ModelFileError:
            refused += 1
            continue
        assert len(outputs(model)) == len(OUTPUTS[name])
        assert model.receipt_.sentence()
        verify(model.receipt_)
    assert refused > 200


def test_a_failed_save_keeps_the_old_file_and_leaves_no_draft(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (tmp_path / "model.json").write_text("old")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(OSError, match=r"No space.*/?model\.json'"):
        hf.load(sample("median")).save(tmp_path / "model.json")
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_kill_during_a_save_keeps_the_old_file(tmp_path):
    model = hf.load(sample("median"))
    (tmp_path / "model.json").write_text("old")
    if (child := os.fork()) == 0:
        try:
            os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)
            model.save(tmp_path / "model.json")
        finally:
            os._exit(0)
    assert os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL
    assert (tmp_path / "model.json").read_text() == "old"


def test_version_2_keeps_the_number_of_rows_that_intervals_used():
    summary = hf.load(SAMPLES / "model-2-intervals.json").summary()
    assert "on about 1,002 rows" in summary.title
    assert summary.params[1] == pytest.approx(1, abs=3 * summary.bse[1])
