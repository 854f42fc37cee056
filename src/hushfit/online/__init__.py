"""Learn from a stream under one budget, with a model to publish after every batch."""

from hushfit.exceptions import StateError
from hushfit.online._estimators import OnlineLinearRegression, OnlineLogisticRegression, resume

__all__ = ["OnlineLinearRegression", "OnlineLogisticRegression", "StateError", "resume"]
