"""The audit hook: it sees values before their noise. Only `hushfit.audit` may import it."""

# Pickles of release 0.1.0 look for these classes here.
from hushfit._core.replay.tape import Fault

__all__ = ["Fault"]
