"""Preprocessing takes what it needs of the budget, and the solver gets the rest."""

import json

import numpy as np
import pytest
from msgspec.structs import replace

import hushfit as hf
from hushfit import accounting as acc
from hushfit import solvers
from hushfit._receipt.verify import verify
from hushfit.solvers._registry import SOLVERS

X = np.random.default_rng(0).uniform(-1, 1, (40_000, 2))
Y = (X[:, 0] > 0).astype(int)
CALL = {"epsilon": 1.0, "neighbors": "replace", "random_state": 0}


def declared(solver):
    """A hundred rows are too few to check the schema against."""
    unit = hf.Numeric(-1, 1, mean=0.0, spread=0.6, missing=False)
    model = hf.Ridge(solver=solver, schema=hf.Schema({0: unit, 1: unit}, unit), **CALL)
    return model.fit(X[:100], X[:100, 0]).receipt_


def cost(lines):
    events = acc.Composed(tuple(acc.Repeated(line.event, line.count) for line in lines))
    return acc.Accountant("replace").add(events).epsilon(1e-6)


@pytest.mark.parametrize(
    "solver",
    [
        solvers.NoisySGD(steps=5),
        solvers.NoisySGD(steps=5, sampling_rate=0.1),
        solvers.FrankWolfe(steps=5),
        solvers.ObjectivePerturbation(textbook=True),
        solvers.OutputPerturbation(noise="gamma"),
        solvers.PNSGD(),
        solvers.PNSGD(epochs=3),
    ],
)
def test_a_solver_gets_everything_if_nothing_else_is_released(solver):
    receipt = declared(solver)
    (stage,) = receipt.stages
    assert len(stage.releases) == 1
    assert verify(receipt) == (pytest.approx(1.0, abs=1e-3), [])


OWN_STAGE = [
    solvers.PNSGD(),
    solvers.NoisySGD(steps=5, sampling_rate=0.1),
    solvers.NoisySGD(steps=5, schedule="one_row"),
    solvers.LaplaceSGD(steps=5, sampling_rate=0.1),
    solvers.OutputPerturbation(noise="gamma"),
    solvers.ObjectivePerturbation(noise="gamma"),
    solvers.Exponential(method="grid", points=100),
]


@pytest.mark.parametrize("is_declared", [True, False])
@pytest.mark.parametrize(
    "solver", OWN_STAGE + [pytest.param(name, marks=pytest.mark.long) for name in SOLVERS]
)
def test_the_releases_use_the_whole_budget(solver, is_declared):
    """Only the rounding of a first stage is lost: a sixteenth of 0.1, or of 0.3."""
    schema = hf.Schema({0: hf.Numeric(-1, 1, mean=0.0, spread=0.6, missing=False)})
    model = hf.LogisticRegression(solver=solver, classes=[0, 1], **CALL)
    model.set_params(schema=schema if is_declared else None).fit(X[:3000, :1], Y[:3000])
    cost, faults = verify(model.receipt_)
    assert not faults
    assert cost > (0.99 if is_declared else 0.98)


@pytest.fixture(scope="module")
def sampled():
    return hf.LogisticRegression(solver=solvers.NoisySGD(steps=20), **CALL).fit(X, Y)


def test_a_solver_gets_what_schema_learning_leaves(sampled):
    assert cost(line for line in sampled.receipt_.releases if line.purpose == "gradient") > 0.85
    assert verify(sampled.receipt_) == (pytest.approx(1.0, abs=0.01), [])


def test_a_renyi_stage_with_one_more_step_does_not_verify(sampled):
    receipt = sampled.receipt_
    *first, steps = receipt.releases
    stage = replace(receipt.stages[0], releases=(*first, replace(steps, count=steps.count + 1)))
    (fault,) = verify(replace(receipt, stages=(stage,), count=receipt.count + 1)).faults
    assert "over the 1 claimed" in fault


def test_a_renyi_stage_is_saved_as_version_2(sampled, tmp_path):
    sampled.save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 2
    assert hf.load(tmp_path / "model.json").receipt_ == sampled.receipt_


def test_a_ledger_does_not_take_a_renyi_stage_for_gaussian_dp(tmp_path):
    ledger = hf.Ledger(tmp_path / "budget.db", epsilon=10, delta=1e-4)
    for solver in ("noisy_gd", "frank_wolfe"):
        hf.minimize("logistic", X[:100], Y[:100], solver=solver, ledger=ledger, **CALL)
    assert [entry.mu is None for entry in ledger.entries()] == [False, True]


def test_the_stage_before_a_single_pass_shrinks_as_rows_grow():
    model = hf.LogisticRegression(solver=solvers.PNSGD(), **{**CALL, "epsilon": 4.0})
    few, many = (model.fit(X[:rows], Y[:rows]).receipt_ for rows in (2000, len(X)))
    assert many.stages[0].epsilon < min(0.4, few.stages[0].epsilon / 1.5)
    assert verify(many).faults == []
    assert sum(stage.epsilon for stage in many.stages) == pytest.approx(4)


def test_a_receipt_pays_the_delta_of_every_stop(tmp_path):
    model = hf.LogisticRegression(solver=solvers.PNSGD(), **CALL).fit(X[:3000], Y[:3000])
    model.save(tmp_path / "model.json")
    assert json.loads((tmp_path / "model.json").read_text())["version"] == 2
    receipt = hf.load(tmp_path / "model.json").receipt_
    first, last = receipt.stages
    assert verify(receipt).faults == []
    (fault,) = verify(replace(receipt, stages=(replace(first, delta=first.delta * 2), last))).faults
    assert "add up to delta" in fault


def single_pass(noise):
    return declared(solvers.PNSGD(order="fixed", noise_multiplier=noise))


def test_the_noise_of_a_single_pass_is_kept_if_the_budget_covers_it():
    receipt = single_pass(20.0)
    assert receipt.releases[-1].event.noise_multiplier == 20
    assert verify(receipt) == (pytest.approx(acc.gaussian_epsilon(0.1, 1e-6)), [])


def test_too_little_noise_is_raised_with_a_warning():
    with pytest.warns(hf.DataWarning, match="noise_multiplier=2 exceeds the budget"):
        receipt = single_pass(2.0)
    assert verify(receipt) == (pytest.approx(1.0, abs=1e-3), [])
