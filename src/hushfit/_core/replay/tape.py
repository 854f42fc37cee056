"""Record a fit's releases from inside the wall, then feed them to a fit on a neighbouring table.

Claim: a private fit, given the same answers, asks the same questions of a neighbour, and each
exact answer moves by no more than was charged for. That is the induction behind composition, so
one failure refutes the proof. Nothing here is private. Guarded by tests/audit/test_planted_bugs.py.
"""

import collections
import contextlib
import copy
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple, NoReturn

from hushfit._core.hook import RELEASE_HOOK
from hushfit._core.randomness.source import SecretSource
from hushfit._core.replay.noise_tests import Draw, noise_faults, poisson_faults
from hushfit._core.replay.releases import ReleaseRecord
from hushfit._core.replay.snapshots import Snapshot, first_difference
from hushfit._receipt.lines import Release
from hushfit._receipt.verify import _faults_of_line
from hushfit.accounting import PoissonSampled

Kind = Literal["sequence", "sensitivity", "noise", "sampling", "unknown", "receipt", "outcome"]

_ROUNDING = 1 + 1e-12  # of the division that turns a receipt's figures back into grid steps
# No seed leads to this key, so a redraw cannot repeat the noise of a seeded fit.
_REDRAW_KEY = b"redraws of a replay".ljust(32)


class Fault(NamedTuple):
    """One way in which a fit broke its proof.

    Attributes
    ----------
    kind : str
        One of the kinds below.
    message : str
        Where it happened.

    Notes
    -----
    - "sequence": a query, mechanism or charge differs between the runs, as when a bound is read
      from the data.
    - "sensitivity": an exact value moves by more than was charged for, as without clipping.
    - "noise": the noise has the wrong size, repeats or is correlated.
    - "sampling": batches are not the Poisson sample that was charged for.
    - "receipt": a release is not on the receipt, or the receipt does not add up.
    - "outcome": the result, a warning, an error or a progress message differs.
    - "unknown": a mechanism offers no way to compare exact values.
    """

    kind: Kind
    message: str


class Diverged(BaseException):
    """Stops a second run for which no recorded answer fits. No `except Exception` may hide it."""


class _Recorded(NamedTuple):
    question: Snapshot
    line: Release
    exact: Any
    answer: Any


class Tape:
    """The releases of a first run, and what a second run shows to be wrong with them."""

    def __init__(self, redraws: int) -> None:
        self.faults: list[Fault] = []
        self.largest_ratio = 0.0
        self.untested_noise: set[str] = set()
        self._redraws = redraws
        self._recorded: list[_Recorded] = []
        self._played = 0
        self._draws: dict[str, list[Draw]] = collections.defaultdict(list)
        self._probed: set[tuple[type, float]] = set()
        self._noted: set[tuple[Kind, str]] = set()
        self._secret = SecretSource.from_key(_REDRAW_KEY, 0)

    @property
    def lines(self) -> list[Release]:
        return [recorded.line for recorded in self._recorded]

    @contextlib.contextmanager
    def recording(self) -> Iterator[None]:
        with _witnessed(self._record):
            yield
        for title, draws in self._draws.items():
            self.faults += [Fault("noise", f"{title}: {text}") for text in noise_faults(draws)]

    @contextlib.contextmanager
    def playing(self) -> Iterator[None]:
        """Raises `Diverged` if the run asks anything but the recorded questions, all of them."""
        with _witnessed(self._play):
            yield
        if self._played < len(self._recorded):
            self._diverge(self.lines[self._played], "is made on the table, not on its neighbour")

    def _note(self, kind: Kind, line: Release, text: str) -> None:
        """Once for each purpose, since a fault in a loop recurs at every step."""
        if (kind, line.purpose) not in self._noted:
            self._noted.add((kind, line.purpose))
            self.faults.append(Fault(kind, f"{line.purpose}: {text}"))

    def _diverge(self, line: Release, text: str) -> NoReturn:
        self._note("sequence", line, f"release {self._played + 1} {text}")
        raise Diverged

    def _record(self, seen: ReleaseRecord) -> Any:
        line, exact = seen.line, None
        if seen.is_known:
            exact = seen.comparable(len(self._recorded))
            self._check_charge(seen)
            self._collect_noise(seen)
        else:
            self._note("unknown", line, f"{type(seen.mechanism).__name__} has no distance_ratio")
        self._recorded.append(_Recorded(seen.question(), line, exact, copy.deepcopy(seen.answer)))
        return seen.answer

    def _check_charge(self, seen: ReleaseRecord) -> None:
        line, event = seen.line, seen.line.event
        for text in _faults_of_line(line, seen.setting.neighbors):
            self._note("noise", line, text)
        if seen.names_a_rare_value():
            self._note("noise", line, "a value is named at a count that delta does not cover")
        if isinstance(event, PoissonSampled):
            sampler = type(seen.mechanism), event.rate
            if sampler not in self._probed:
                self._probed.add(sampler)
                if texts := list(poisson_faults(seen.mechanism, event.rate, self._secret)):
                    self._note("sampling", line, "; ".join(texts))

    def _collect_noise(self, seen: ReleaseRecord) -> None:
        if (draw := seen.draw(seen.answer)) is None:
            self.untested_noise.add(seen.line.mechanism)
            return
        title = f"{seen.line.mechanism} on {type(seen.query).__name__}"
        if title not in self._draws:
            # A short fit draws too little to judge by, so its first release is drawn again.
            for _ in range(-(-self._redraws // max(draw.values.size, 1))):
                again = seen.query, seen.exact, seen.setting, self._secret.spawn()
                self._draws[title].append(seen.draw(seen.mechanism.randomise(*again)) or draw)
        self._draws[title].append(draw)

    def _play(self, seen: ReleaseRecord) -> Any:
        if self._played == len(self._recorded):
            self._diverge(seen.line, "is made on the neighbour, not on the table")
        recorded = self._recorded[self._played]
        if (path := first_difference(recorded.question, seen.question())) is not None:
            self._diverge(seen.line, f"depends on the rows, in {path}")
        if seen.is_known:
            self._compare(seen, recorded.exact, seen.comparable(self._played))
        self._played += 1
        return recorded.answer

    def _compare(self, seen: ReleaseRecord, first: Any, second: Any) -> None:
        ratio = seen.distance_ratio(first, second)
        self.largest_ratio = max(self.largest_ratio, ratio)
        if not ratio <= _ROUNDING:
            text = f"the exact value moves by {ratio:.6g} times its declared sensitivity"
            self._note("sensitivity", seen.line, text)
        if seen.brings_too_many_values(first, second):
            text = "one unit brings more new values, or counts more, than the threshold allows"
            self._note("sensitivity", seen.line, text)


@contextlib.contextmanager
def _witnessed(handle: Callable[[ReleaseRecord], Any]) -> Iterator[None]:
    token = RELEASE_HOOK.set(lambda *shown: handle(ReleaseRecord(*shown)))
    try:
        yield
    finally:
        RELEASE_HOOK.reset(token)
