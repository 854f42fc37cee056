"""Replay a fit on a neighbouring table, and compare everything that leaves it."""

import collections
import dataclasses
import warnings
from collections.abc import Callable, Iterable, Iterator
from typing import Any, NamedTuple, TypeVar

import msgspec

from hushfit._core.replay.snapshots import Snapshot, first_difference, snapshot
from hushfit._core.replay.tape import Diverged, Fault, Tape
from hushfit._receipt.lines import Release
from hushfit._receipt.receipt import Receipt
from hushfit._receipt.verify import verify
from hushfit._utils import validation
from hushfit._utils.progress import Progress, listening
from hushfit.exceptions import HushfitError, InputError

Data = TypeVar("Data")


@dataclasses.dataclass(frozen=True, kw_only=True)
class Replay:
    """What a replay found. It is computed from exact values, so it is not private.

    Attributes
    ----------
    faults : tuple of Fault
        Everything that was found to be wrong.
    releases : int
        The number of releases that were recorded.
    largest_ratio : float
        The most that an exact value moved, over its sensitivity.
    error : HushfitError or None
        The deliberate error with which the fit ended, if any.
    untested_noise : tuple of str
        Mechanisms whose noise is not added to a sum, and whose distribution was therefore not
        tested.
    """

    faults: tuple[Fault, ...]
    releases: int
    largest_ratio: float  # of an exact value's change to its declared sensitivity
    error: HushfitError | None  # with which the first run ended
    untested_noise: tuple[str, ...]  # mechanisms whose noise is not additive

    @property
    def passed(self) -> bool:
        """Whether no fault was found."""
        return not self.faults


class _Outcome(NamedTuple):
    result: Any
    error: Exception | None
    visible: dict[str, Snapshot]


def replay(
    fit: Callable[[Data], object], table: Data, neighbor: Data, *, redraws: int = 512
) -> Replay:
    """Run a fit on a table, then on a neighbour with the first run's releases fed back to it.

    A private fit must then do exactly the same again.

    Parameters
    ----------
    fit
        A function of one table, which must make its releases in this thread. Any reading or
        preparation that it does is tested too.
    table, neighbor
        Neighbours in the relation that the fit claims.
    redraws
        To judge the noise, each kind of release is drawn again until there are this many more
        values.

    Returns
    -------
    Replay
        The faults that were found.

    Notes
    -----
    Each test of noise or sampling has a false-alarm probability of at most 1e-10. An error that
    both runs raise is raised here, unless it is a deliberate one that follows a release.

    For output and objective perturbation it compares the certified minimisers under one linear
    term. For the exponential mechanism it compares the objectives or their gradients at 48 points,
    or the grid's scores. For PNSGD it compares the last iterates under one order and one noise.
    """
    if not callable(fit):
        raise InputError("fit must be a function of one table, such as lambda t: model.fit(*t)")
    tape = Tape(validation.whole("redraws", redraws, least=0))
    with tape.recording():
        first = _run(fit, table)
    faults = list(_receipt_faults(first.result, tape.lines))
    try:
        with tape.playing():
            second = _run(fit, neighbor)
    except Diverged:
        pass
    else:
        faults += _outcome_faults(first, second)
    faults = tape.faults + faults
    deliberate = first.error if isinstance(first.error, HushfitError) and tape.lines else None
    if not faults and first.error not in (None, deliberate):
        raise first.error
    if not (faults or tape.lines):
        raise InputError("the fit made no hushfit release in this thread, so nothing was replayed")
    return Replay(
        faults=tuple(faults),
        releases=len(tape.lines),
        largest_ratio=tape.largest_ratio,
        error=deliberate,
        untested_noise=tuple(sorted(tape.untested_noise)),
    )


def _run(fit: Callable[[Data], object], table: Data) -> _Outcome:
    result, error = None, None
    steps: list[Progress] = []
    with warnings.catch_warnings(record=True) as caught, listening(steps.append):
        warnings.simplefilter("always")
        # The garbage collector raises these whenever it likes, for anyone's objects.
        warnings.simplefilter("ignore", ResourceWarning)
        try:
            result = fit(table)
        except Exception as raised:
            error = raised
    visible = {
        "error": error and (type(error), str(error)),
        "warnings": [(warning.category, str(warning.message)) for warning in caught],
        "progress": steps,
        "result": result,
    }
    return _Outcome(result, error, {name: snapshot(part, name) for name, part in visible.items()})


def _outcome_faults(first: _Outcome, second: _Outcome) -> Iterator[Fault]:
    for name in first.visible:
        if (path := first_difference(first.visible[name], second.visible[name])) is not None:
            errors = f": {first.error!r} against {second.error!r}" if name == "error" else ""
            yield Fault("outcome", f"after the same releases, the runs differ in {path}{errors}")


def _receipt_faults(result: object, made: list[Release]) -> Iterator[Fault]:
    receipt = getattr(result, "receipt_", None) or getattr(result, "receipt", None)
    if not isinstance(receipt, Receipt):
        return
    for line in _counted(made) - _counted(receipt.releases):
        yield Fault("receipt", f"{line.purpose!r} was released more often than the receipt says")
    yield from (Fault("receipt", text) for text in verify(receipt).faults)


def _counted(lines: Iterable[Release]) -> collections.Counter[Release]:
    counts: collections.Counter[Release] = collections.Counter()
    for line in lines:
        counts[msgspec.structs.replace(line, count=1)] += line.count
    return counts
