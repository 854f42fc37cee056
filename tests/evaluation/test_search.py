import collections
import math
import pickle
import warnings

import dp_accounting
import numpy as np
import pytest
from msgspec.structs import replace
from scipy.special import ndtr

import hushfit as hf
from hushfit._core.mechanisms.selection import best_run
from hushfit._core.search import SearchBudget
from hushfit._core.spec import Privacy
from hushfit._receipt.verify import verify
from hushfit._utils.progress import listening, report_progress
from hushfit.accounting._search import run_mu, search_epsilon
from hushfit.audit import replay
from hushfit.evaluation import search

GRID = {"alpha": [1e7, 1.0, 1e6]}


@pytest.mark.parametrize(("mu", "runs"), [(0.05, 2), (0.2, 10), (1.0, 100)])
def test_the_price_is_dp_accountings(mu, runs):
    event = dp_accounting.dp_event.RepeatAndSelectDpEvent(
        dp_accounting.GaussianDpEvent(1 / mu), runs, 1
    )
    oracle = dp_accounting.rdp.RdpAccountant(1 + np.geomspace(0.01, 2000, 600)).compose(event)
    assert search_epsilon(mu, 0, runs, 1e-6) == pytest.approx(oracle.get_epsilon(1e-6), rel=1e-3)


@pytest.mark.parametrize("runs", [2, 10, 100])
def test_the_price_covers_the_exact_law_of_the_best_gaussian(runs):
    mu = run_mu(1.0, 0.0, runs, 1e-6)
    grid = np.linspace(-12, 12, 20_001)

    def law(shift):
        below = ndtr(grid - shift)
        return np.diff(below / runs / (1 - (1 - 1 / runs) * below))

    def delta(epsilon):
        gaps = (law(a) - math.exp(epsilon) * law(b) for a, b in ((mu, 0), (0, mu)))
        return max(np.maximum(gap, 0).sum() for gap in gaps)

    assert delta(1.0) <= 1e-6 < delta(0.4)


@pytest.mark.parametrize("runs", [2, 1000])
@pytest.mark.parametrize("place", [0, 2000, 2600, 4000])
def test_the_price_covers_runs_that_give_the_table_away(runs, place):
    """With chance `extra`, a run has an outcome that only its table can give, ranked at `place`."""
    extra = 0.9e-4 / runs
    mu = run_mu(1.0, extra, runs, 1e-4)

    def law(shift, telltale):
        run = (1 - extra) * np.diff(ndtr(np.linspace(-10, 10, 4001) - shift))
        below = np.cumsum([0, *np.insert(run, place, telltale)])
        return np.diff(below / runs / (1 - (1 - 1 / runs) * below))

    first, second = law(mu, [extra, 0]), law(0, [0, extra])
    delta = max(np.maximum(p - math.e * q, 0).sum() for p, q in ((first, second), (second, first)))
    assert (0.89e-4 if place == 4000 else 0) < delta <= 1e-4


def test_the_extra_deltas_count_even_with_no_other_cost():
    assert search_epsilon(0.0, 1e-6, 100, 1e-5) == math.inf


@pytest.mark.parametrize(
    ("epsilon", "delta", "runs"), [(0.02, 1e-6, 2), (1, 1e-2, 50), (30, 1e-30, 10_000)]
)
def test_a_run_that_spends_all_that_it_may_is_within_the_price(epsilon, delta, runs):
    budget = SearchBudget(Privacy(epsilon, delta, "add_remove", None, None), runs)
    fitting, scoring = budget.fitting, budget.scoring
    mu = math.hypot(fitting.budget().stages[0].mu, scoring.budget().stages[0].mu)
    extra = fitting.budget(names_levels=True).stages[0].extra_delta
    assert 0.99 * epsilon < search_epsilon(mu, extra, runs, delta) <= epsilon


def test_a_warning_that_comes_once_does_not_tell_that_the_first_run_won():
    merits = []

    def attempt(_candidate, _seed):
        if not merits:
            warnings.warn("as on an import", FutureWarning, stacklevel=1)
        merits.append(-len(merits))
        return merits[-1], None

    with warnings.catch_warnings(record=True, action="always") as warned:
        best_run(attempt, 3, 5, 0)
    assert warned == []


def test_runs_are_geometric_and_candidates_even():
    counts, picks = [], collections.Counter()

    def attempt(candidate, _seed):
        counts[-1] += 1
        picks[candidate] += 1
        return 0.0, None

    for seed in range(600):
        counts.append(0)
        best_run(attempt, 3, 4, seed)
    assert np.mean(counts) == pytest.approx(4, abs=0.45)
    assert np.bincount(counts)[1:3] / 600 == pytest.approx([1 / 4, 3 / 16], abs=0.05)
    assert max(picks.values()) < 1.2 * min(picks.values())


def test_nothing_of_the_other_runs_is_seen():
    def attempt(candidate, _seed):
        warnings.warn(f"from {candidate}", hf.DataWarning, stacklevel=1)
        report_progress("a step")
        if candidate == 0:
            raise hf.InputError("no label")
        return -candidate, candidate

    steps = []
    with pytest.warns(hf.DataWarning) as warned, listening(steps.append):
        assert best_run(attempt, 3, 200, 0) == 1
    assert ([str(w.message) for w in warned], steps) == (["from 1"], [])


@pytest.mark.parametrize("options", [{}, {"delta": 0}, {"neighbors": "replace"}])
def test_a_search_finds_the_setting_and_pays_once(visits, tmp_path, options):
    ledger = hf.Ledger(tmp_path / "budget.db", 9, 1e-5)
    X = visits[["age"]] if "delta" in options else visits[["age", "ward"]]
    estimator = hf.Ridge(epsilon=4, ledger=ledger, random_state=1, **options)
    found = search(estimator, GRID, X, visits.cost, mean_runs=12)
    assert found.settings == {"alpha": 1.0}
    assert found.score == pytest.approx(
        np.mean((found.estimator.predict(X) - visits.cost) ** 2), abs=0.2
    )
    assert [(entry.epsilon, entry.mu) for entry in ledger.entries()] == [(4, None)]
    assert pickle.loads(pickle.dumps(found)).estimator.random_state is None

    found.estimator.save(tmp_path / "m.json")
    receipt = hf.load(tmp_path / "m.json").receipt_
    epsilon, faults = verify(receipt)
    assert (receipt, faults) == (found.receipt, [])
    assert 3.8 < epsilon <= 4
    if "delta" not in options:
        longer = replace(receipt, stages=(replace(receipt.stages[0], mean_runs=100),))
        assert verify(longer).faults


def test_replay(visits):
    def tune(frame):
        estimator = hf.LogisticRegression(epsilon=5, random_state=1)
        found = search(estimator, {"C": [0.01, 1]}, frame[["id", "age"]], frame.ill, groups="id")
        return found.settings, found.score, found.estimator.coef_, found.receipt

    assert replay(tune, visits, visits[visits.id != 0]).faults == ()


@pytest.mark.parametrize(
    ("settings", "options", "words"),
    [
        ({"epsilon": [1, 9]}, {}, "cannot vary 'epsilon'"),
        ({"alpha": [1, -1]}, {}, "alpha"),
        ({"alpha": 1}, {}, "lists"),
        ({"solver": ["auto", "noisy_sgd"]}, {}, "stage"),
        (GRID, {"metric": "auc"}, "no metric"),
        (GRID, {"mean_runs": 0}, "mean_runs"),
    ],
)
def test_a_bad_search_is_refused_before_the_charge(visits, tmp_path, settings, options, words):
    ledger = hf.Ledger(tmp_path / "budget.db", 9, 1e-5)
    with pytest.raises(hf.InputError, match=words):
        search(hf.Ridge(ledger=ledger), settings, visits[["age"]], visits.cost, **options)
    assert ledger.entries() == []
