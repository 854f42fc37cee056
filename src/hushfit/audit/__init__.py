"""Evidence that a guarantee holds: replays, statistical audits, and attacks. None is private."""

from hushfit._core.replay.tape import Fault
from hushfit.audit._attacks import (
    Record,
    membership_by_loss,
    reconstruct_record,
    records_equal_to,
    support_vectors_among,
)
from hushfit.audit._bounds import epsilon_from_errors, epsilon_from_guesses
from hushfit.audit._canaries import audit_canaries
from hushfit.audit._pair import audit_pair
from hushfit.audit._replay import Replay, replay
from hushfit.audit._result import Audit
from hushfit.audit._solvers import audit_solver

__all__ = [
    "Audit",
    "Fault",
    "Record",
    "Replay",
    "audit_canaries",
    "audit_pair",
    "audit_solver",
    "epsilon_from_errors",
    "epsilon_from_guesses",
    "membership_by_loss",
    "reconstruct_record",
    "records_equal_to",
    "replay",
    "support_vectors_among",
]
