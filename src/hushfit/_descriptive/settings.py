"""Every constant of a descriptive table. None of them bears on the guarantee.

benchmarks/describe.py measures the coverage and the errors that they give.
"""

import dataclasses


@dataclasses.dataclass(frozen=True)
class Settings:
    # What is left after learning the columns is shared in proportion to these, for each column.
    tails: float = 0.6
    histogram: float = 1.0
    moments: float = 2.4

    # A number is clamped no nearer than this many spreads, or that doubled at most so many times.
    nearest_bound: float = 1.75
    doublings: int = 48
    # The chance that noise moves a bound out by one doubling. It falls by this factor for each
    # empty doubling that is skipped, down to the last figure.
    false_tail: float = 0.03
    false_tail_decay: float = 4.0
    least_false_tail: float = 1e-6
    # An interval allows for the noisy count of clamped rows and this many standard errors more.
    unseen_rows: float = 0.5

    fewest_cuts: int = 6
    most_cuts: int = 512
    most_groups: int = 100


SETTINGS = Settings()
