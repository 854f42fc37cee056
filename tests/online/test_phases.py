"""A stream of small batches goes on learning its schema."""

import pickle
import shutil
import sqlite3
from pathlib import Path

import msgspec
import numpy as np
import pandas as pd
import pytest
from msgspec.structs import replace

import hushfit as hf
from hushfit import online
from hushfit._core.hook import RELEASE_HOOK
from hushfit._data.sources import HeldRows, training_table
from hushfit._pipeline.fit import in_user_units
from hushfit._receipt.verify import verify
from hushfit.audit import replay
from hushfit.online._leader import Leader

pytestmark = pytest.mark.filterwarnings("ignore::hushfit.DataWarning")


def batches(count, rows=60):
    rng = np.random.default_rng(0)
    for _ in range(count):
        X = pd.DataFrame({"pay": rng.normal(5e4, 1e4, rows), "town": rng.choice([*"abcde"], rows)})
        yield X, (X.pay - 5e4) / 1e4 + 2 * (X.town == "e") + rng.logistic(size=rows) > 0.5


def learner(**changes):
    usual = {"horizon": 40, "epsilon": 4, "classes": [False, True], "random_state": 0}
    return online.OnlineLogisticRegression(**usual | changes)


def models(stream, **changes):
    model = learner(**changes)
    return [model.partial_fit(X, y).model_._model for X, y in stream]


@pytest.mark.parametrize("relation", ["replace", "add_remove"])
def test_levels_are_added_as_rows_arrive(relation):
    with pytest.warns(hf.DataWarning, match="added as rows arrive"):
        first, *_, last = found = models(batches(40), neighbors=relation)
    slopes = dict(zip(last.features, last.coefficients[0], strict=True))
    assert len(first.features) < 3
    assert slopes["town=e"] - slopes["town=a"] > 0.8
    assert slopes["pay"] == pytest.approx(1e-4, rel=0.5)
    assert first.warnings
    assert not last.warnings
    for model in found[::3]:
        assert not verify(model.receipt).faults
    assert verify(last.receipt).epsilon > 3.9


def neighbours(at):
    stream = list(batches(18))
    X, y = stream[at]
    other = list(stream)
    other[at] = X.assign(pay=[1e12, *X.pay[1:]], town=["secret", *X.town[1:]]), y
    return stream, other


@pytest.mark.parametrize(
    "options", [{}, {"delta": 0, "schema": {"town": hf.Categorical([*"abcde"])}}]
)
def test_replay_across_phases(options):
    options = options | ({"schema": hf.Schema(options["schema"])} if options else {})
    found = replay(lambda stream: models(stream, **options), *neighbours(2))
    assert not found.faults
    assert found.largest_ratio > 0.5


def test_a_row_is_read_by_the_releases_of_its_own_phase_alone():
    """The second run is given the first one's answers, so only the row can move an exact value."""
    tape, moved = [], []

    def record(query, mechanism, setting, line, exact, answer, parts):
        tape.append((repr(exact), answer))
        return answer

    def compare(query, mechanism, setting, line, exact, answer, parts):
        before, answer = tape[len(moved)]
        moved.append(before != repr(exact))
        return answer

    for hook, stream in zip((record, compare), neighbours(2), strict=True):
        token, model, phases = RELEASE_HOOK.set(hook), learner(), []
        try:
            for X, y in stream:
                receipt = model.partial_fit(X, y).receipt_
                phases += [model._stream.state.phase.number] * (receipt.count - len(phases))
        finally:
            RELEASE_HOOK.reset(token)
    assert {phase for phase, differs in zip(phases, moved, strict=True) if differs} == {1}
    assert set(phases) >= {0, 1, 2}


def test_verify_charges_the_dearest_phase_and_only_in_a_stream():
    receipt = models(batches(6))[-1].receipt

    def faults(change):
        (stage,) = receipt.stages
        lines = tuple(change(k, line) for k, line in enumerate(stage.releases))
        return " ".join(verify(replace(receipt, stages=(replace(stage, releases=lines),))).faults)

    assert not faults(lambda k, line: line)
    assert "over the 4 claimed" in faults(lambda k, line: replace(line, phase=msgspec.UNSET))
    assert "each has a tree" in faults(lambda k, line: replace(line, phase=k))


def test_held_rows_stay_in_the_state_and_go_once_the_schema_is_final(tmp_path):
    model, stream = learner(state=tmp_path / "s.db"), neighbours(2)[1] + list(batches(22))
    for X, y in stream[:3]:
        model.partial_fit(X, y)
    assert b"secret" in b"".join(model._stream.state.phase.held.pieces)
    assert b"secret" not in pickle.dumps(model) + repr(model._stream.state).encode()
    (tmp_path / "s.db").chmod(0o644)
    model = online.resume(tmp_path / "s.db")
    for X, y in stream[3:]:
        model.partial_fit(X, y)
    assert model.batches_ == 40
    assert (tmp_path / "s.db").stat().st_mode & 0o077 == 0
    assert model._stream.state.phase.held is None
    with pytest.raises(hf.BudgetExceeded):
        model.partial_fit(X, y)


def test_dropped_rows_leave_no_trace_in_the_file(tmp_path, monkeypatch):
    def connect(*arguments, plain=sqlite3.connect, **options):
        link = plain(*arguments, **options)
        link.execute("PRAGMA secure_delete = OFF")  # as most builds of SQLite have it
        return link

    monkeypatch.setattr(sqlite3, "connect", connect)
    model, sizes = learner(state=tmp_path / "s.db"), []
    for X, y in batches(16, 150):
        model.partial_fit(X, y)
        content = (tmp_path / "s.db").read_bytes()
        sizes.append(len(content.replace(b"\0", b"")))
    assert model._stream.state.phase.held is None
    assert sizes[-1] < len(msgspec.json.encode(model._stream.state)) + 1000 < max(sizes)


def test_a_new_schema_leaves_the_predictions_as_they_were():
    def leader_at(mean, spread):
        column = hf.Numeric(-99, 99, mean=mean, spread=spread)
        target = hf.Numeric(-99, 99, mean=2 * mean, spread=3 / spread)
        model = online.OnlineLinearRegression(horizon=2, schema=hf.Schema({0: column}, target))
        state = model.partial_fit([[1.0]], [1.0])._stream.state
        return Leader(state.settings, state.model), state.position

    def line(leader, position):
        return np.concatenate(
            in_user_units(leader, np.array([position.published]), "number"), axis=None
        )

    (old, position), (new, _) = leader_at(1.0, 2.0), leader_at(2.0, 1.5)
    position = replace(position, published=[0.7, -0.2])
    assert line(new, new.carried(position, old)) == pytest.approx(line(old, position))
    far, _ = leader_at(1.0, 2000.0)
    assert far.carried(position, old).published == position.published


def test_a_held_table_gives_the_cells_that_were_given():
    frame = pd.DataFrame(
        {
            "n": [1.5, np.inf, np.nan],
            "d": pd.to_datetime(["2024-03-01", None, "1960-01-01"]),
            "t": ["1,5", "#DIV/0!", None],
            "o": pd.Series([2**70, True, "NA"], dtype=object),
        }
    )
    table = training_table(frame)
    (given,), (held,) = (
        table.open(),
        HeldRows.like(table.header, [None] * 4).with_rows(table).table().open(),
    )
    for index in (2, 3):
        first, second = (cells.column(index).distinct() for cells in (given, held))
        assert first[1][first[0]].tolist() == second[1][second[0]].tolist()
    np.testing.assert_array_equal(held.column(0).cells, [1.5, np.nan, np.nan])
    np.testing.assert_array_equal(held.column(1).cells, [19783, np.nan, -3653])


def test_a_stored_state_with_held_rows_goes_on(tmp_path):
    model = online.resume(shutil.copy(Path(__file__).with_name("format-2.state"), tmp_path))
    assert model.batches_ == 3
    for X, y in list(batches(18))[3:]:
        model.partial_fit(X, y)
    assert not verify(model.receipt_).faults
    assert "town=e" in model.coef_names_


def test_a_fault_in_the_held_rows_ends_the_phase_and_stays_on_the_receipt():
    schema = hf.Schema({"day": hf.Date()})
    model, rng, surveys = learner(schema=schema), np.random.default_rng(0), []
    for number, (X, y) in enumerate(batches(20)):
        style = "{:02}/{:02}/2024" if number else "2024-{:02}-{:02}"
        days = [style.format(*pair) for pair in rng.integers(1, 13, (len(X), 2))]
        receipt = model.partial_fit(X.assign(day=days), y).receipt_
        surveys.append({line.phase for line in receipt.releases if "running" not in line.purpose})
    assert model.batches_ == 20
    assert surveys[-1] == {0, 1, 2}
    assert "could not be learned again" in model.model_.warnings_[-1]
    assert not verify(receipt).faults
