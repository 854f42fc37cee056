"""A person with very many rows is evaluated in slices, with the same sums and bounds."""

import tracemalloc

import numpy as np
import pytest
from core.test_score_sensitivity import MATRIX, cases, total, unit_queries

from hushfit._core.queries import equations
from hushfit._core.queries.equations import Equation
from hushfit._core.queries.row_losses import Episodes
from hushfit._data.encoding.cases import Cases
from hushfit.losses import Logistic, Poisson

COEFFICIENTS = np.array([1.0, -2, 0.5, 0])


def people(*sizes):
    rng = np.random.default_rng(0)
    return [[(*rng.normal(size=2), 2 + k % 2, k % 3 == 0, 0.5) for k in range(n)] for n in sizes]


@pytest.mark.parametrize("robust", [False, True])
@pytest.mark.parametrize("clip", [1.0, 1e3])
def test_slices_give_the_sums_of_the_whole(monkeypatch, robust, clip):
    everyone = people(2, 50, 1, 8, 9, 3, 41)
    equation = Equation(Logistic(), COEFFICIENTS, MATRIX, 2.0, *(12.0, 1.0) * robust)
    queries = list(unit_queries(equation, clip))
    expected = [total(query, cases(*everyone)) for query in queries]
    monkeypatch.setattr(equations, "_MOST_TERMS", 8)
    for query, whole in zip(queries, expected, strict=True):
        sliced = total(query, cases(*everyone))
        np.testing.assert_allclose(sliced, whole, atol=2)
        np.testing.assert_array_equal(sliced, total(query, *map(cases, everyone)))


@pytest.mark.parametrize("cell", [0.7, 1e4, 1e60, -1e308, np.inf])
@pytest.mark.parametrize("extreme_rows", [1, 40])
def test_a_long_person_moves_a_sum_by_its_sensitivity_at_most(monkeypatch, cell, extreme_rows):
    monkeypatch.setattr(equations, "_MOST_TERMS", 8)
    other, usual = people(3, 30)
    person = usual + [(cell, cell, 2, 1.0, 5e4)] * extreme_rows
    for loss, robust in [(Logistic(), ()), (Poisson(), ()), (Poisson(), (12.0, 1.0))]:
        for query in unit_queries(Equation(loss, COEFFICIENTS, MATRIX, 2.0, *robust), 1.0):
            without, one, two = (total(query, cases(other, *p)) for p in ([], [person], [usual]))
            for norm in (1, 2):
                assert np.linalg.norm(one - without, norm) <= query.sensitivity("add_remove", norm)
                assert np.linalg.norm(one - two, norm) <= query.sensitivity("replace", norm)


def test_memory_does_not_grow_with_one_persons_rows():
    loss = Episodes(np.arange(1.0, 65), np.full(64, 0.01))
    equation = Equation(loss, np.zeros(65), np.ones((3, 65)), leverage=12.0)

    def peak(rows):
        ones, starts = np.ones(rows), np.array([0, 1, rows])
        table = Cases(ones[:, None], np.empty((rows, 0), int), ones, ones, starts, 64 * ones)
        tracemalloc.start()
        try:
            for query in unit_queries(equation, 1.0):
                total(query, table)
            return tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()

    peak(2)  # compiles
    assert peak(5000) < 1.5 * peak(500)
