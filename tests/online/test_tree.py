import contextlib

import numpy as np
import pytest
from online.streams import batches, fed, learner

from hushfit import Numeric, Schema
from hushfit._core.hook import RELEASE_HOOK


@contextlib.contextmanager
def watching(seen):
    def hook(query, mechanism, setting, line, exact, answer, parts):
        leaf = query.finish(parts.total(lambda part, _: query.partial(part)))
        seen.append((leaf.ravel(), exact, query.unit))
        return answer

    token = RELEASE_HOOK.set(hook)
    try:
        yield
    finally:
        RELEASE_HOOK.reset(token)


@pytest.mark.parametrize(("horizon", "sigma"), [(1000, 11.797293), (1024, 12.373105)])
def test_reference_noise_of_a_node(horizon, sigma):
    model = fed(learner(horizon=horizon, epsilon=1, delta=1e-5, clip=0.5), batches(1, 5))
    (line,) = model.receipt_.releases
    assert (line.sensitivity, line.noise) == pytest.approx((1, sigma), rel=2e-6)


@pytest.mark.parametrize("horizon", [1, 7, 8, 13])
def test_each_dyadic_run_is_released_once_and_a_leaf_is_in_no_more_than_were_paid_for(horizon):
    with watching(seen := []):
        model = fed(learner(horizon=horizon), batches(horizon, 5))
    leaves, uses = np.array([leaf for leaf, _, _ in seen]), np.zeros(horizon)
    for end, (_, nodes, _) in enumerate(seen, 1):
        widths = [2**k for k in range(8) if end % 2**k == 0]
        assert nodes.tolist() == [leaves[end - w : end].sum(axis=0).tolist() for w in widths]
        for width in widths:
            uses[end - width : end] += 1
    assert uses.max() == model.receipt_.releases[0].event.count


@pytest.mark.parametrize("delta", [1e-6, 0])
def test_the_running_sum_is_unbiased_with_the_stated_noise(delta):
    rng, errors = np.random.default_rng(0), []
    wide = Schema(dict.fromkeys(range(3000), Numeric(-1, 1)))
    model = learner(horizon=7, delta=delta, schema=wide)
    with watching(seen := []):
        for _ in range(7):
            model.partial_fit(rng.uniform(size=(4, 3000)), [0, 1, 1, 1])
            total = model._stream.state.gradients.total
            exact = sum(leaf * unit for leaf, _, unit in seen)
            errors.append((total.value - exact) / total.deviation)
    assert np.abs(np.mean(errors, axis=1)).max() < 0.08
    assert np.std(errors, axis=1) == pytest.approx(1, abs=0.08)
    node = model.receipt_.releases[0].noise * (1 if delta else 2**0.5)
    assert total.deviation == pytest.approx(node * (1 + 2 / 3 + 4 / 7) ** 0.5)


def test_memory_and_receipt_grow_with_the_logarithm_of_the_stream():
    model = learner(horizon=200, neighbors="add_remove")
    for number, (X, y) in enumerate(batches(130, 2), 1):
        state = model.partial_fit(X, y)._stream.state
        assert len(state.gradients.nodes) == len(state.counts.nodes) == number.bit_count()
        assert len(model.receipt_.releases) <= 4
    assert sum(line.count for line in model.receipt_.releases) == 2 * 130
