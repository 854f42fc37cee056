"""The noise that a mechanism draws is the noise that it charges for."""

import collections
import math

import numpy as np
import pytest
from core.encoded_rows import block_of, powers_of_ten
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from hushfit._core import queries
from hushfit._core.mechanisms.additive import GaussianNoise, LaplaceNoise, Setting, ThresholdedNoise
from hushfit._core.queries.base import ONE
from hushfit._core.queries.counts import KeyedCounts
from hushfit._core.randomness.source import SecretSource, exact_rate
from hushfit._data.columns import from_numpy
from hushfit._data.storage.partitions import InMemory
from hushfit._data.table.table import RawBatch
from hushfit._schema.header import Header
from hushfit.accounting import Accountant
from hushfit.exceptions import InputError

HEADER = Header(("x",), ("number",), has_target=False)
ADD_REMOVE, REPLACE = Setting("add_remove", HEADER), Setting("replace", HEADER)
BOTH = pytest.mark.parametrize("setting", [ADD_REMOVE, REPLACE], ids=lambda s: s.neighbors)
WIDE = 4000
METRIC = queries.Preconditioner.identity(np.ones(WIDE))
SUM = queries.ClippedGradient(None, METRIC, 2.0, 1.0)
COUNT = queries.Sizes(None, queries.Preconditioner.identity(np.ones(1)), np.array([]))


def run(mechanism, query, parts, setting=ADD_REMOVE, seed=0):
    secret = SecretSource(seed)
    exact = mechanism.exact(query, InMemory(parts), secret)
    return mechanism.randomise(query, exact, setting, secret)


def ones(rows):
    return block_of(np.ones((rows, 1)), 1)


def words(*cells):
    return [RawBatch(len(cells), lambda _: from_numpy(np.array(cells, dtype=object)))]


@BOTH
@pytest.mark.parametrize("rows", [1, 10, 1000])
@pytest.mark.parametrize(
    ("mechanism", "law"), [(GaussianNoise(0.5), stats.norm), (LaplaceNoise(0.5), stats.laplace)]
)
def test_a_sum_of_zero_gradients_has_the_noise_on_its_receipt(mechanism, law, rows, setting):
    line = mechanism.charge(SUM, setting, "test")
    noisy = run(mechanism, SUM, [block_of(np.zeros((rows, WIDE), np.int16), 0)], setting, rows)
    values = noisy.value.ravel()
    assert stats.kstest(values, law(scale=line.noise).cdf).pvalue > 1e-3
    assert stats.kstest(values, law(scale=1.3 * line.noise).cdf).pvalue < 1e-4
    assert noisy.deviation == pytest.approx(law(scale=line.noise).std())
    clip = 2.0 * (1 if law is stats.norm else math.sqrt(WIDE))
    assert line.noise == pytest.approx(setting.kappa * clip / 0.5, rel=1e-4)


@BOTH
@given(strength=powers_of_ten(-3, 9), query=st.sampled_from([SUM, COUNT]))
def test_the_noise_is_rounded_up_and_costs_what_was_asked(setting, strength, query):
    scale = GaussianNoise(strength).scale(query, setting)
    assert scale**2 >= (query.sensitivity(setting.neighbors) / strength) ** 2 + 16
    laplace = LaplaceNoise(strength)
    assert laplace.scale(query, setting) * strength >= query.sensitivity(setting.neighbors, 1)
    accountant = Accountant(setting.neighbors)
    accountant.add(laplace.event(setting))
    assert accountant.epsilon(0.0) == pytest.approx(strength)


@BOTH
def test_a_gaussian_event_is_priced_at_its_mu_under_either_relation(setting):
    accountant = Accountant(setting.neighbors)
    accountant.add(GaussianNoise(0.5).event(setting))
    epsilon = accountant.epsilon(1e-5)
    delta = stats.norm.cdf(0.25 - 2 * epsilon) - math.exp(epsilon) * stats.norm.cdf(
        -0.25 - 2 * epsilon
    )
    assert delta == pytest.approx(1e-5, rel=1e-3)


@pytest.mark.parametrize("mechanism", [GaussianNoise(1.0), LaplaceNoise(1.0)])
def test_releases_of_zero_and_one_lie_on_one_grid(mechanism):
    for rows in (0, 1):
        steps = np.array([run(mechanism, COUNT, [ones(rows)], seed=s).value[0] for s in range(100)])
        steps /= COUNT.unit
        np.testing.assert_array_equal(steps, np.rint(steps))
        assert set(steps % 4) == {0, 1, 2, 3}


@pytest.mark.parametrize("rows", [1000, 20])
def test_poisson_samples_are_binomial_and_an_empty_one_gets_noise(rows):
    mechanism, draws = GaussianNoise(100.0, rate=exact_rate(0.01)), 600
    parts = [ones(rows // 2), ones(rows // 2)]
    noisy = np.array([run(mechanism, COUNT, parts, seed=seed).value[0] for seed in range(draws)])
    sizes, law = np.rint(noisy), stats.binom(rows, mechanism.rate)
    assert sizes.mean() == pytest.approx(law.mean(), abs=4 * law.std() / math.sqrt(draws))
    assert sizes.var() == pytest.approx(law.var(), rel=0.3)
    assert np.mean(sizes == 0) == pytest.approx(law.pmf(0), abs=0.05)
    assert np.std((noisy - sizes)[sizes == (rows == 1000) * 10]) == pytest.approx(0.01, rel=0.3)
    assert mechanism.charge(COUNT, ADD_REMOVE, "test").event.rate == mechanism.rate


def test_a_sampled_count_pays_for_a_whole_row_twice_under_replacement():
    line = GaussianNoise(1.0, rate=0.5).charge(COUNT, REPLACE, "test")
    assert line.sensitivity == 2


def test_sampling_by_row_is_refused_when_the_unit_is_a_person():
    persons = Setting("add_remove", Header(("x",), ("number",), False, unit="person"))
    with pytest.raises(AssertionError, match="sampling is by row"):
        GaussianNoise(1.0, rate=0.5).charge(COUNT, persons, "test")


def test_noise_too_large_to_draw_is_refused_by_name():
    with pytest.raises(InputError, match="epsilon is too small"):
        GaussianNoise(1e-15).charge(COUNT, ADD_REMOVE, "test")


@BOTH
@given(
    mu=powers_of_ten(-2, 7),
    delta=powers_of_ten(-30, -1),
    columns=st.integers(1, 50),
    rows=st.integers(1, 9),
)
def test_the_threshold_keeps_one_units_values_within_delta(setting, mu, delta, columns, rows):
    setting = Setting(setting.neighbors, Header(("x",), ("text",), False, rows_per_unit=rows))
    mechanism, query = (
        ThresholdedNoise(GaussianNoise(mu), delta),
        queries.TypeCounts(range(columns)),
    )
    gap = mechanism.threshold(query, setting) - ONE - 1
    assert columns * rows * stats.norm.sf(gap / mechanism.noise.scale(query, setting)) <= delta


def test_a_lone_value_is_named_no_more_often_than_delta():
    mechanism, query = ThresholdedNoise(GaussianNoise(1.0), 0.05), queries.TypeCounts([0])
    lone = 4000
    named = run(mechanism, query, words(*(f"w{k}x" for k in range(lone)), *["common"] * 50)).named[
        0
    ]
    assert named[0] == ("common", pytest.approx(50, abs=5))
    assert 0.03 * lone < len(named) < 0.06 * lone
    assert [count for _, count in named] == sorted((count for _, count in named), reverse=True)


def test_without_a_threshold_no_value_is_named():
    tally = KeyedCounts(
        np.zeros((1, 12), np.int64), collections.Counter({(0, "str", "secret"): 2**40})
    )
    noisy = LaplaceNoise(1.0).randomise(queries.TypeCounts([0]), tally, ADD_REMOVE, SecretSource(0))
    assert noisy.value.shape == (1, 12)
    assert np.abs(noisy.value).max() < 20
