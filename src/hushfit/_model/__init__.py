"""A fitted model, and its file."""

# Pickles of release 0.1.0 look for these classes here.
from hushfit._model.model import Model, Uncertainty

__all__ = ["Model", "Uncertainty"]
