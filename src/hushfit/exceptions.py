"""The errors and warnings that hushfit raises on purpose. None of them quotes a cell."""


class HushfitError(Exception):
    """The base of every deliberate error. The message is one line with the cause and the fix."""


class InputError(HushfitError, ValueError):
    """The call, or a file as a whole, is wrong."""


class BudgetExceeded(HushfitError):
    """A charge would spend more privacy budget than is left. Nothing was charged."""


class LedgerError(HushfitError):
    """A ledger is missing, damaged, newer than this release, or does not match the charge."""


class ModelFileError(HushfitError, ValueError):
    """A model file is damaged or newer than this release."""


class PrivacyWarning(UserWarning):
    """The guarantee that was asked for is weaker than it may look."""


class DataWarning(UserWarning):
    """A noisy count suggests that part of the table was not understood."""


class StateError(HushfitError):
    """A stream cannot go on: its state is absent, damaged, newer than this release, or stale."""


class MessageError(InputError):
    """A request or report was refused. Nothing was charged, and nothing was counted."""
