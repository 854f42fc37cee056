"""Statistical audits of real fits, from Python and from the command line."""

import json

import pytest

import hushfit as hf
from hushfit._cli.main import main
from hushfit._core.randomness.source import SecretSource
from hushfit._estimators.registry import ESTIMATORS
from hushfit.audit import audit_solver
from hushfit.solvers._registry import SOLVERS

# Many audits are made here, so each may be wrong only seldom.
SURE = {"confidence": 0.999, "random_state": 0}


def test_the_default_command(capsys, tmp_path):
    plot = tmp_path / "curve.png"
    words = "audit --model logistic --solver noisy_gd --epsilon 1 --json --seed 0 --plot"
    assert main([*words.split(), str(plot)]) == 0
    printed = capsys.readouterr()
    found = json.loads(printed.out)
    assert 0.25 <= found["epsilon_lower_bound"] <= found["epsilon"] == 1
    assert "NoisyGD(steps=4" in found["setup"]
    assert printed.err.endswith("125 of 125 fits\n")
    assert plot.read_bytes().startswith(b"\x89PNG")


def test_half_the_noise_is_refuted(monkeypatch, capsys):
    real = SecretSource.discrete_laplace
    monkeypatch.setattr(
        SecretSource, "discrete_laplace", lambda s, scale, n: real(s, scale // 2, n)
    )
    command = "audit --solver output_perturbation --model svm --delta 0 --canaries 1 --runs 500"
    assert main([*command.split(), "--seed", "0"]) == 1
    printed = capsys.readouterr()
    assert "REFUTES" in printed.out
    assert "security bug" in printed.err


@pytest.mark.parametrize(
    ("words", "complaint"),
    [
        ("--solver gd", "not private"),
        ("--model tree", "no model"),
        ("--epsilon nan", "epsilon"),
        ("--runs 0", "runs"),
        ("--canaries 1000000", "at most"),
        ("--confidence 1", "confidence"),
        ("--seed -1", "0 or more"),
        ("--plot curve.txt", ".png"),
        ("--plot no/such/folder.png", "cannot be written"),
        ("--solver pnsgd --neighbors add_remove", "replace"),
    ],
)
def test_a_bad_call_is_refused_before_any_fit(capsys, words, complaint):
    assert main(["audit", *words.split()]) == 1
    printed = capsys.readouterr()
    assert printed.err.startswith("error: ")
    assert complaint in printed.err
    assert not printed.out


def test_a_seed_repeats_an_audit_and_an_object_keeps_its_options():
    first, second = (audit_solver(hf.solvers.NoisyGD(steps=2), runs=2, **SURE) for _ in range(2))
    assert first == second
    assert "NoisyGD(steps=2)" in first.setup


@pytest.mark.parametrize("neighbors", ["add_remove", "replace"])
@pytest.mark.parametrize("model", ESTIMATORS)
def test_the_canaries_of_every_model_are_seen(model, neighbors):
    found = audit_solver(
        "noisy_gd", model=model, neighbors=neighbors, epsilon=8, canaries=100, runs=10, **SURE
    )
    assert 0.5 < found.epsilon_lower_bound <= 8


@pytest.mark.parametrize("solver", SOLVERS)
def test_the_canaries_of_every_solver_are_seen(solver):
    found = audit_solver(
        solver, epsilon=16, neighbors="replace", runs=40 if solver == "frank_wolfe" else 4, **SURE
    )
    assert 0 < found.epsilon_lower_bound <= 16


@pytest.mark.long
@pytest.mark.parametrize("solver", SOLVERS)
def test_no_solver_exceeds_its_claim(solver):
    assert not audit_solver(solver, confidence=0.99, random_state=0).refuted


@pytest.mark.long
def test_a_long_audit_comes_close():
    assert 0.6 <= audit_solver("noisy_gd", runs=2500, random_state=0).epsilon_lower_bound <= 1


@pytest.mark.long
def test_half_the_gaussian_noise_is_refuted_by_a_long_audit(monkeypatch):
    real = SecretSource.discrete_gaussian
    monkeypatch.setattr(
        SecretSource, "discrete_gaussian", lambda s, scale, n: real(s, scale // 2, n)
    )
    assert audit_solver("noisy_gd", runs=400, random_state=0).refuted
