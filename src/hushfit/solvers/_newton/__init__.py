"""The method behind `solver="auto"`."""

from hushfit.solvers._newton.loop import descend

__all__ = ["descend"]
