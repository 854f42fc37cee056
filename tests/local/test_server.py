import json
import math
import pickle
from pathlib import Path

import numpy as np
import pytest

from hushfit import InputError
from hushfit._receipt.verify import verify
from hushfit.constraints import L1Ball
from hushfit.local import Client, FrequencyServer, MessageError, Server
from hushfit.losses import Huber, Multinomial
from hushfit.penalties import L2

SAMPLES = Path(__file__).parent / "samples"
RNG = np.random.default_rng(0)
X = RNG.normal(size=(1000, 2))
MARGINS = X @ [1.0, -0.5] + 0.5


def fit(loss, y, rows=X, **options):
    server = Server(loss, 2, epsilon=5, **options)
    for seed, (row, target) in enumerate(zip(rows, y, strict=True)):
        server.receive(Client(5, random_state=seed).report_gradient(server.request(), row, target))
        if seed % 25 == 24:
            server.step()
    return server.model()


def answered():
    server = Server("logistic", 2, epsilon=1)
    return server, Client(1, random_state=0).report_gradient(server.request(), [1, 2], 1)


def test_a_classifier_is_learned_and_has_a_receipt():
    model = pickle.loads(pickle.dumps(fit("logistic", MARGINS > 0)))
    assert np.mean(model.predict(X) == (MARGINS > 0)) > 0.93
    receipt, (release,) = model.receipt_, model.receipt_.releases
    assert (receipt.epsilon, receipt.delta, receipt.neighbors) == (5, 0, "replace")
    assert (release.event.epsilon, release.count, model.reports_) == (5, 1, 1000)
    assert receipt.seeded
    assert release.real_arithmetic_only


@pytest.mark.parametrize("mechanism", ["privunit", "djw"])
def test_regression_recovers_the_weights(mechanism):
    model = fit(Huber(0.8), MARGINS, mechanism=mechanism)
    np.testing.assert_allclose([*model.coef_, model.intercept_], [1, -0.5, 0.5], atol=0.15)


def test_the_scale_of_reports_is_right_beside_a_penalty():
    model = fit("squared", MARGINS, clip=3, penalty=L2(1))
    np.testing.assert_allclose(model.coef_, [0.5, -0.25], atol=0.15)


def test_the_constraint_binds_the_coefficients_alone():
    model = fit("squared", MARGINS + 1, constraint=L1Ball(0.5), step_size=1)
    assert np.abs(model.coef_).sum() <= 0.5 + 1e-9
    assert model.intercept_ > 1


def test_several_classes():
    y = (X @ [[1, -1, 0], [0, 0, 1]]).argmax(axis=1)
    assert np.mean(fit(Multinomial(3), y).predict(X) == y) > 0.88


def test_geometric_median():
    model = fit("distance", [None] * len(X), rows=X + np.array([2, -1]))
    np.testing.assert_allclose(model.coef_, [2, -1], atol=0.2)


def test_the_receipt_composes_what_a_client_may_send():
    server, client = Server("hinge", 1, epsilon=0.1, reports_per_client=3), Client(0.1, budget=1)
    for _ in range(3):
        server.receive(client.report_gradient(server.request(), [1], 1))
        server.step()
    receipt = server.model().receipt_
    assert (receipt.epsilon, receipt.releases[0].count, receipt.seeded) == (client.spent, 3, False)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"direction": [1, 0]}, "needs 3 numbers"),
        ({"direction": [0, 0, 0]}, "norm 1"),
        ({"direction": [1.00001, 0, 0]}, "norm 1"),
        ({"direction": [1e308, 1e308, 1e308]}, "norm 1"),
        ({"direction": [math.nan, 0, 0]}, "malformed"),
        ({"direction": [math.inf, 0, 0]}, "malformed"),
        ({"direction": ["1", 0, 0]}, "malformed"),
        ({"direction": [0] * 5000}, "at most"),
        ({"round": 2}, "round 2"),
        ({"survey": "0" * 32}, "another survey"),
        ({"epsilon": 2}, "epsilon 2"),
        ({"ordinal": 2}, "at most 1"),
        ({"version": 2}, "version 2"),
        ({"type": "level_report"}, "not a gradient report"),
        ({"extra": 1}, "malformed"),
    ],
)
def test_a_malformed_report_is_refused_and_changes_nothing(change, message):
    server, report = answered()
    before = pickle.dumps(server)
    with pytest.raises(MessageError, match=message):
        server.receive(json.dumps(json.loads(report) | change).encode())
    assert pickle.dumps(server) == before
    server.receive(report)


def test_damaged_bytes_are_refused():
    server, report = answered()
    cut = [report[:length] for length in range(len(report))]
    spoiled = [report[:at] + b"\xff" + report[at + 1 :] for at in range(len(report))]
    for damaged in [*cut, *spoiled, b'{"a":' + b"[" * 1100]:
        with pytest.raises(MessageError):
            server.receive(damaged)


def test_a_replay_is_refused_in_its_round_after_a_restart_and_later():
    server, report = answered()
    server.receive(report)
    server = pickle.loads(pickle.dumps(server))
    with pytest.raises(MessageError, match="already received"):
        server.receive(report + b" ")
    server.step()
    with pytest.raises(MessageError, match="round 1, not 2"):
        server.receive(report)
    server.step()
    assert server.model().reports_ == 1


def test_frequencies_are_unbiased_and_unknown_values_spread_evenly():
    server = FrequencyServer(np.array(["a", "b", "c"]), epsilon=2)
    for seed, value in enumerate(["a"] * 2100 + ["b"] * 600 + ["other"] * 300):
        server.receive(Client(2, random_state=seed).report_level(server.request(), value))
    result = server.frequencies()
    errors = result.shares_ - (np.array([0.7, 0.2, 0]) + 0.1 / 3)
    assert (np.abs(errors) < 3 * result.standard_errors_).all()
    assert result.standard_errors_.max() < 0.015
    assert result.shares_.sum() == pytest.approx(1)
    assert not result.receipt_.releases[0].real_arithmetic_only


@pytest.mark.parametrize("level", [-1, 2, 0.5])
def test_a_level_out_of_range_is_refused(level):
    server = FrequencyServer([False, True], epsilon=1)
    report = json.loads(Client(1).report_level(server.request(), True)) | {"level": level}
    with pytest.raises(MessageError):
        server.receive(json.dumps(report).encode())


def test_version_1_reports_are_accepted():
    server, census = Server("logistic", 2, epsilon=1), FrequencyServer(["no", "yes"], epsilon=1)
    for receiver, name in ((server, "gradient_report.json"), (census, "level_report.json")):
        survey = json.loads(receiver.request())["survey"].encode()
        receiver.receive((SAMPLES / name).read_bytes().replace(b"0" * 32, survey))
    server.step()
    assert server.model().reports_ == census.frequencies().reports_ == 1


class OwnLoss(Huber):
    pass


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: Server("logistic", 0, epsilon=1), "features"),
        (lambda: Server("logistic", 2, epsilon=1e-9), "epsilon"),
        (lambda: Server("logistic", 2, epsilon=1, mechanism="laplace"), "mechanism"),
        (lambda: Server("logistic", 2, epsilon=1, penalty="l2"), "penalty"),
        (lambda: Server(OwnLoss(), 2, epsilon=1), "built-in"),
        (lambda: Server("logistic", 2, epsilon=1).model(), "no round"),
        (lambda: FrequencyServer(["a", "a"], epsilon=1), "distinct"),
        (lambda: FrequencyServer("ab", epsilon=1), "levels"),
        (lambda: FrequencyServer([0, 1], epsilon=1).frequencies(), "no report"),
    ],
)
def test_mistakes_are_named(mistake, message):
    with pytest.raises(InputError, match=message):
        mistake()


@pytest.mark.parametrize("epsilon", [0.01, 1, 8])
def test_receipts_pass_verification(epsilon):
    server, census = (
        Server("logistic", 2, epsilon=epsilon),
        FrequencyServer([0, 1, 2], epsilon=epsilon),
    )
    server.receive(Client(epsilon).report_gradient(server.request(), [1, 2], 1))
    census.receive(Client(epsilon).report_level(census.request(), 1))
    server.step()
    for receipt in (server.model().receipt_, census.frequencies().receipt_):
        assert verify(receipt) == (pytest.approx(epsilon), [])
