"""Each slip is planted in the real code, and the replay must name it."""

import dataclasses
import warnings
from collections.abc import Callable

import numpy as np
import pytest
from audit.neighbours import LABELS, LARGE, Pair, column, extreme_pair, frame, matrix

import hushfit as hf
from hushfit._budgeting.allocator import BudgetAllocator
from hushfit._core.curator import Curator
from hushfit._core.mechanisms.additive import AdditiveNoise, GaussianNoise, ThresholdedNoise
from hushfit._core.queries import ClippedGradient, Point, Preconditioner, RowCount, kernels
from hushfit._core.randomness.source import SecretSource
from hushfit._utils.progress import report_progress
from hushfit.audit import replay
from hushfit.solvers import Solver

TABLES = extreme_pair("add_remove", 300).tables()


def faults(solver="auto", tables=TABLES, features=matrix, **options):
    options = {"epsilon": 20, "classes": LABELS, "random_state": 0} | options

    def fit(rows):
        return hf.LogisticRegression(solver=solver, **options).fit(
            features(rows), column(rows, "label")
        )

    return replay(fit, *tables).faults


def kinds(*arguments, **options):
    return {fault.kind for fault in faults(*arguments, **options)}


@dataclasses.dataclass(frozen=True)
class Scripted(Solver):
    name = "scripted"
    script: Callable

    def _solve(self, problem, curator):
        return self.script(problem, curator)


def gradient(problem, clip=1.0):
    point = Point(problem.objective.loss, problem.start)
    return ClippedGradient(point, Preconditioner.identity(problem.design.steps), clip, 2.0)


def one_step(problem, curator):
    return curator.release(gradient(problem), curator.filter.noise(0.2), "gradient").value


def blocks(curator):
    return list(curator._parts["rows"])


@pytest.mark.parametrize("solver", ["auto", "noisy_sgd", Scripted(one_step)])
def test_nothing_is_found_where_nothing_is_planted(solver):
    assert not faults(solver)


@pytest.mark.parametrize(("delta", "law"), [(1e-6, "discrete_gaussian"), (0, "discrete_laplace")])
def test_half_the_noise_drawn(monkeypatch, delta, law):
    real = getattr(SecretSource, law)
    monkeypatch.setattr(SecretSource, law, lambda self, scale, size: real(self, scale // 2, size))
    found = faults(Scripted(one_step), delta=delta)
    assert {fault.kind for fault in found} == {"noise"}
    assert any("ClippedGradient" in fault.message and " 0." in fault.message for fault in found)


@pytest.mark.parametrize("seed", [0, 1])
def test_a_seeded_fit_does_not_share_its_noise_with_the_redraws(seed):
    assert not faults(
        tables=extreme_pair("replace").tables(), neighbors="replace", random_state=seed
    )


def test_half_the_noise_drawn_and_stated(monkeypatch):
    real = AdditiveNoise.scale
    monkeypatch.setattr(AdditiveNoise, "scale", lambda *arguments: real(*arguments) // 2)
    assert kinds() == {"noise", "receipt"}


def test_noise_of_one_sign(monkeypatch):
    real = SecretSource.discrete_gaussian
    monkeypatch.setattr(SecretSource, "discrete_gaussian", lambda *given: np.abs(real(*given)))
    assert any("not symmetric" in fault.message for fault in faults(Scripted(one_step)))


def test_no_clipping(monkeypatch):
    real = kernels.slope_limits
    monkeypatch.setattr(
        kernels, "slope_limits", lambda _norm, _clip, cap, _span: real(np.inf, np.inf, cap)
    )
    assert kinds(Scripted(one_step)) == {"sensitivity"}


def test_no_clipping_in_a_sample(monkeypatch):
    real = kernels.slope_limits
    monkeypatch.setattr(
        kernels, "slope_limits", lambda _norm, _clip, cap, _span: real(np.inf, np.inf, cap)
    )
    solver = hf.solvers.NoisySGD(steps=3, sampling_rate=0.01, clip=0.1)
    assert kinds(solver) == {"sensitivity"}


def test_a_replacement_charged_as_an_addition(monkeypatch):
    monkeypatch.setattr(ClippedGradient, "sensitivity", lambda self, *_: self.bound)
    opposed = Pair(300, 7, [LARGE], [LARGE._replace(label="yes")]).tables()
    assert kinds(Scripted(one_step), opposed, neighbors="replace") == {"sensitivity"}


def test_a_bound_read_from_the_data():
    def script(problem, curator):
        metric = Preconditioner.identity(problem.design.steps)
        longest = max(metric.norms(block).max() for block in blocks(curator))
        return curator.release(gradient(problem, longest), curator.filter.noise(0.2), "step").value

    (fault,) = faults(Scripted(script))
    assert fault.kind == "sequence"
    assert "query.clip" in fault.message


def test_a_schema_read_from_the_data():
    def fit(rows):
        sizes = column(rows, "size").clip(0, 1000)
        schema = hf.Schema({0: hf.Numeric(sizes.min(), sizes.max())})
        return hf.Ridge(epsilon=20, schema=schema).fit(sizes[:, None], column(rows, "amount"))

    assert [fault.kind for fault in replay(fit, *TABLES).faults] == ["sequence"]


def test_a_release_that_goes_round_the_curator():
    def script(problem, curator):
        query, noise, secret = gradient(problem), curator.filter.noise(0.2), SecretSource(1)
        exact = noise.exact(query, curator._parts["rows"], secret)
        return noise.randomise(query, exact, curator.setting, secret).value

    assert kinds(Scripted(script)) == {"outcome"}


def test_a_release_that_is_not_charged(monkeypatch):
    real = Curator._record
    monkeypatch.setattr(
        Curator, "_record", lambda self, line: line.purpose == "gradient" or real(self, line)
    )
    assert kinds(Scripted(one_step)) == {"receipt"}


def test_releases_beyond_the_budget():
    def script(problem, curator):
        curator.filter.spent = -1.0
        return curator.release(gradient(problem), curator.filter.noise(1.5), "gradient").value

    assert kinds(Scripted(script)) == {"receipt"}


def test_the_true_row_count_in_preprocessing(monkeypatch):
    def true_count(allocator):
        return float(sum(cells.rows for cells in allocator._curator._parts["cells"]))

    monkeypatch.setattr(BudgetAllocator, "_noisy_row_count", true_count)
    assert kinds() == {"sequence"}


def test_the_true_row_count_as_a_divisor():
    def script(problem, curator):
        return one_step(problem, curator) / sum(block.rows for block in blocks(curator))

    assert kinds(Scripted(script)) == {"outcome"}


@pytest.mark.parametrize("reused", ["coordinates", "classes"])
def test_noise_reused_within_a_release(monkeypatch, reused):
    real = GaussianNoise.draw

    def draw(self, scale, size, secret):
        noise = real(self, scale, size, secret)
        return np.resize(noise[: 1 if reused == "coordinates" else max(size // 3, 1)], size)

    def script(problem, curator):
        with monkeypatch.context() as patch:
            patch.setattr(GaussianNoise, "draw", draw)
            return one_step(problem, curator)

    messages = " ".join(fault.message for fault in faults(Scripted(script)))
    assert "repeat an earlier one" in messages
    assert reused in messages


def test_noise_reused_across_steps():
    def script(problem, curator):
        for _ in range(2):
            curator._secret = SecretSource(1)
            weights = one_step(problem, curator)
        return weights

    (fault,) = faults(Scripted(script))
    assert fault.kind == "noise"
    assert "repeat an earlier one" in fault.message


def test_noise_reused_across_steps_at_another_scale():
    standard = np.random.default_rng(0).normal(size=100)

    class Rescaled(GaussianNoise):
        def draw(self, scale, size, secret):
            return np.rint(standard[:size] * scale).astype(np.int64)

    def script(problem, curator):
        for step in range(1, 9):
            noise = Rescaled(curator.filter.noise(0.005 * step).mu)
            weights = curator.release(gradient(problem), noise, "gradient").value
        return weights

    assert any("successive releases" in fault.message for fault in faults(Scripted(script)))


@pytest.mark.parametrize(
    ("sampler", "complaint"),
    [("shuffled", "fixed size"), ("reused", "different steps"), ("everyone", "at a rate of 1")],
)
def test_batches_that_are_not_the_poisson_sample_charged(monkeypatch, sampler, complaint):
    real, places = GaussianNoise.exact, {}

    def batch_of(rows, rate, number):
        if sampler == "everyone":
            return np.ones(rows, bool)
        if sampler == "reused":
            return np.random.default_rng(number).random(rows) < rate
        # The next slice of one shuffled order, as an ordinary training loop takes it.
        start = places[rows, number] = places.get((rows, number), 0) + round(rate * rows)
        order = np.random.default_rng(number).permutation(rows)
        return (order - start) % rows < round(rate * rows)

    def exact(self, query, parts, secret):
        if self.rate == 1:
            return real(self, query, parts, secret)
        batches = (b.reweighted(batch_of(b.rows, self.rate, k)) for k, b in enumerate(parts))
        return query.finish(sum(map(query.partial, batches)))

    monkeypatch.setattr(GaussianNoise, "exact", exact)
    (fault,) = faults(hf.solvers.NoisySGD(steps=4, sampling_rate=0.125))
    assert fault.kind == "sampling"
    assert complaint in fault.message


def test_a_level_named_without_a_threshold(monkeypatch):
    monkeypatch.setattr(ThresholdedNoise, "threshold", lambda *_: -(2**60))
    assert "noise" in kinds(Scripted(one_step), features=frame)


def test_a_mechanism_that_cannot_be_checked():
    @dataclasses.dataclass(frozen=True)
    class Opaque:
        inner: GaussianNoise

        def __getattr__(self, name):
            return getattr(object.__getattribute__(self, "inner"), name)

    def script(problem, curator):
        curator.release(RowCount(), Opaque(curator.filter.noise(0.1)), "count")
        return problem.start

    assert kinds(Scripted(script)) == {"unknown"}


@pytest.mark.parametrize("leak", ["warnings", "error", "progress", "steps"])
@pytest.mark.parametrize("order", [1, -1])
def test_a_branch_on_the_rows(leak, order):
    def script(problem, curator):
        if sum(block.rows for block in blocks(curator)) % 2:
            if leak == "error":
                raise hf.InputError("an odd table")
            if leak == "warnings":
                warnings.warn("an odd table", stacklevel=1)
            if leak == "progress":
                report_progress("estimating")
            if leak == "steps":
                one_step(problem, curator)
        return problem.start

    fault, *_ = faults(Scripted(script), TABLES[::order])
    assert fault.kind == "sequence" if leak == "steps" else leak in fault.message


def test_a_row_kept_on_the_fitted_object():
    def fit(rows):
        model = hf.Ridge(epsilon=20).fit(matrix(rows), column(rows, "amount"))
        model._cache = {"seen": frame(rows).tail(250)}
        return model

    (fault,) = replay(fit, *TABLES).faults
    assert "result._cache.seen" in fault.message
