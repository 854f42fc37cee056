import multiprocessing
import os
import shutil
import signal
from pathlib import Path

import numpy as np
import pytest
from sklearn.exceptions import FitFailedWarning
from sklearn.model_selection import cross_val_score

import hushfit as hf
from hushfit import accounting as acc
from hushfit._core.randomness.source import SecretSource
from hushfit._data.table.table import RawBatch
from hushfit.accounting._search import gaussian_cost

X = np.random.default_rng(0).normal(size=(4000, 3))
y = (X[:, 0] > 0).astype(int)

FITTED, REFUSED = 10, 11

forks = pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
pytestmark = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")


def charged_to(ledger, **options):
    return hf.LogisticRegression(classes=[0, 1], ledger=ledger, **options)


@pytest.mark.parametrize("jobs", [1, 2])
def test_cross_validation_runs_one_fold_and_is_refused_the_rest(path, jobs):
    ledger = hf.Ledger(path, epsilon=1.2, delta=1e-5)
    with pytest.warns(FitFailedWarning, match="BudgetExceeded"):
        scores = cross_val_score(charged_to(ledger, random_state=0), X, y, cv=5, n_jobs=jobs)
    assert np.isfinite(scores).sum() == len(ledger.entries()) == 1


def test_ten_pure_fits_of_a_tenth_run_and_the_eleventh_reads_no_row(path, monkeypatch):
    ledger = hf.Ledger(path, epsilon=1.0)
    model = charged_to(ledger, epsilon=0.1, delta=0, random_state=0)
    for _ in range(10):
        model.fit(X, y)
    receipt = model.receipt_
    monkeypatch.setattr(RawBatch, "__init__", lambda *_, **__: pytest.fail("the table was opened"))
    with pytest.raises(hf.BudgetExceeded, match="used up"):
        model.fit(X, y)
    assert (len(ledger.entries()), ledger.spent) == (10, (1.0, 0.0))
    assert model.receipt_ is receipt


@pytest.mark.parametrize("budget", [3, 30])
def test_the_mu_on_the_ledger_covers_the_releases_of_the_fit(path, budget):
    ledger = hf.Ledger(path, epsilon=budget, delta=1e-5)
    receipt = hf.LogisticRegression(ledger=ledger, random_state=0).fit(X, y).receipt_
    (entry,) = ledger.entries()
    events = tuple(acc.Repeated(line.event, line.count) for line in receipt.releases)
    accountant = acc.Accountant().add(acc.Composed(events))
    assert 0 < gaussian_cost(acc.Composed(events), "add_remove")[1] <= entry.extra_delta
    assert accountant.delta(receipt.epsilon) <= receipt.delta
    for epsilon in (0, 0.5, 1, 3):
        charged = acc.gaussian_delta(epsilon, entry.mu) + entry.extra_delta
        assert accountant.delta(epsilon) <= charged


def test_only_a_new_ledger_that_composes_gaussian_fits_changes_a_seeded_fit(path, tmp_path):
    def receipt(ledger):
        return hf.LogisticRegression(ledger=ledger, random_state=0).fit(X, y).receipt_

    old = hf.Ledger(shutil.copyfile(Path(__file__).with_name("format-1.ledger"), path))
    sums = hf.Ledger(tmp_path / "sums.db", 10, 1e-5, rule="sum")
    new = hf.Ledger(tmp_path / "new.db", 10, 1e-5)
    assert receipt(None) == receipt(old) == receipt(sums) != receipt(new)
    before, after = sums.entries()[-1], new.entries()[-1]
    assert (after.epsilon, after.delta, after.mu) == (before.epsilon, before.delta, before.mu)
    assert after.extra_delta == pytest.approx(1e-5 / 8 / 72, rel=0.01)
    assert new.fits_left() == 60


@forks
def test_eight_processes_compete_for_a_budget_of_three_fits(path, exit_codes):
    model = charged_to(hf.Ledger(path, epsilon=3, delta=1e-5, rule="sum"))
    charged_to(None).fit(X, y)  # so that the kernels are loaded once
    start = multiprocessing.get_context("fork").Barrier(8)

    def work():
        start.wait(60)
        try:
            model.fit(X, y)
        except hf.BudgetExceeded:
            os._exit(REFUSED)
        os._exit(FITTED)

    assert sorted(exit_codes(work, 8)) == [FITTED] * 3 + [REFUSED] * 5
    assert len(model.ledger.entries()) == 3


@forks
@pytest.mark.parametrize("moment", [(RawBatch, "__init__"), (SecretSource, "discrete_gaussian")])
def test_a_fit_killed_at_its_first_row_or_noise_is_already_charged(path, exit_codes, moment):
    ledger = hf.Ledger(path, epsilon=1.2, delta=1e-5)

    def work():
        setattr(*moment, lambda *_, **__: os.kill(os.getpid(), signal.SIGKILL))
        charged_to(ledger).fit(X, y)

    assert exit_codes(work, 1) == [-signal.SIGKILL]
    assert ledger.spent == (1.0, 1e-6)
    with pytest.raises(hf.BudgetExceeded):
        charged_to(ledger).fit(X, y)
