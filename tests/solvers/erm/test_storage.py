"""Rows that are spilled to disk give the weights of memory, and a cluster is refused for free."""

import pytest
from solvers.test_storage import cluster, fit, in_pieces, storage  # noqa: F401

import hushfit as hf
from hushfit.solvers import Exponential


@pytest.mark.parametrize(
    "name", ["output_perturbation", "objective_perturbation", "exponential", "pnsgd"]
)
def test_a_solver_that_needs_all_the_rows(name, storage, tmp_path):  # noqa: F811
    if storage == "disk":
        assert fit(name, in_pieces()) == pytest.approx(fit(name), abs=1e-9)
        return
    ledger = hf.Ledger(tmp_path / "budget.db", epsilon=10, delta=1e-4)
    with pytest.raises(hf.InputError, match=r"one machine.*noisy_gd"):
        fit(name, in_pieces(), ledger=ledger)
    assert not ledger.entries()


@pytest.mark.parametrize(
    "solver",
    [Exponential(method="grid", points=64), Exponential(method="langevin", steps=3)],
    ids=lambda solver: solver.method,
)
def test_a_method_made_of_sums_runs_anywhere(solver, storage):  # noqa: F811
    assert (fit(solver, in_pieces()) == fit(solver)).all()
