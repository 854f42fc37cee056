"""Noisy Newton descent, the method behind `solver="auto"`. It sees releases only.

Start with `loop`. `tuning` holds the constants.
"""

from hushfit.solvers._newton.loop import descend

__all__ = ["descend"]
