import html.parser
import math
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from msgspec.structs import replace
from scipy.stats import norm

import hushfit as hf
from hushfit._estimators.registry import ESTIMATORS
from hushfit._model.file import write_model
from hushfit._receipt.spending import spending
from hushfit._report.budget import attack_on
from hushfit._report.pages import page_html
from hushfit.accounting import gaussian_mu
from hushfit.evaluation import evaluate

MARKUP = '</title></td><script>alert(1)</script><img src="x">{{ 7 * 7 }}'


class Page(html.parser.HTMLParser):
    def __init__(self, source):
        super().__init__()
        self.tags, self.attributes, self.text = set(), set(), ""
        self.feed(source)

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self.text += data


@pytest.mark.parametrize("name", ESTIMATORS)
def test_the_command_fits_and_reports_every_model(run, name):
    role = {"logistic": "--target ward", "svm": "--target ill", "median": "--drop ward,ill"}
    words = f"{role.get(name, '--target cost')} --person id --epsilon 3 --seed 0 --out m.json"
    status, out, _ = run(f"fit visits.csv --model {ESTIMATORS[name].__name__} {words}")
    assert status == 0
    assert ("(intercept)" in out, "Location" in out) == (name != "median", name == "median")
    os.remove("visits.csv")
    assert run("report m.json")[0] == 0
    page, model = Page(Path("m.html").read_text()), hf.load("m.json")
    for words in (model.receipt_.sentence(), "attacker", "row count", "age", "Not for publication"):
        assert words in page.text
    assert not page.attributes & {"src", "href"}


def test_text_from_a_table_stays_text(visits):
    X = visits[["age", "ward"]].replace({"b": MARKUP, "c": "left\u202eright"})
    X, y = X.rename(columns={"age": MARKUP}), visits.ill.replace("yes", MARKUP).rename(MARKUP)
    model = hf.LogisticRegression(epsilon=9, intervals=True, random_state=918273645).fit(X, y)
    for source in (page_html(model._model), model._repr_html_(), model.summary()._repr_html_()):
        page = Page(source)
        assert not page.tags & {"script", "img"}
        assert f"ward={MARKUP}" in page.text
        assert "\u202e" not in source
        assert f"{model.summary().conf_int()[1, 0]:.4g}" in page.text
    assert "918273645" not in str(model._repr_mimebundle_())


def test_a_notebook_shows_receipts_scores_and_unfitted_estimators(visits):
    model = hf.LogisticRegression(random_state=0)
    assert "LogisticRegression" in model._repr_html_()
    model.fit(visits[["age"]], visits.ill)
    scores = evaluate(model, visits, visits.ill, epsilon=1)
    assert model.receipt_.sentence() in Page(model.receipt_._repr_html_()).text
    assert f"{scores.scores['auc']:.4g}" in Page(scores._repr_html_()).text


@pytest.mark.parametrize("options", [{}, {"delta": 0}, {"solver": "noisy_sgd"}])
def test_the_attacker_and_the_shares(visits, options):
    receipt = hf.Ridge(random_state=0, **options).fit(visits[["age"]], visits.cost).receipt_
    best = math.e / (1 + math.e) if options else norm.cdf(gaussian_mu(1, 1e-6) / 2)
    assert attack_on(receipt).accuracy == pytest.approx(best, abs=1e-4)
    assert sum(
        share for *_, share in spending(receipt.stages, receipt.epsilon, receipt.neighbors)
    ) == pytest.approx(1)
    assert np.all(np.diff([caught for _, caught in attack_on(receipt).curve]) >= 0)


def test_a_receipt_that_does_not_add_up_gets_no_report(run, visits):
    model = hf.Ridge(random_state=0).fit(visits[["age"]], visits.cost)._model
    write_model(replace(model, receipt=replace(model.receipt, epsilon=0.1)), "m.json")
    status, _, err = run("report m.json")
    assert (status, "does not verify" in err, os.path.exists("m.html")) == (1, True, False)
    write_model(model, "m.json")
    assert "overwrite" in run("report m.json --out m.json")[2]


@pytest.mark.long
def test_only_the_first_fit_says_that_it_is_compiling(run, tmp_path):
    words = "-m hushfit fit visits.csv --target ill --epsilon 1 --seed 0 --out m.json"
    environment = {**os.environ, "NUMBA_CACHE_DIR": str(tmp_path / "cache")}
    command = [sys.executable, *words.split()]
    runs = [subprocess.run(command, env=environment, capture_output=True, check=True) for _ in "12"]
    assert [b"compiling" in done.stderr for done in runs] == [True, False]
