"""Times of day and durations, such as 14:02:11 and "2 days, 3:00:00", as numbers of days.

The seconds are required, since 14:02 may be hours and minutes, minutes and seconds, or a ratio.
"""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hushfit._utils.arrays import Floats

# On shapes, as the other grammars are.
CLOCK_PATTERN = (
    r"(?:(?P<days>-?1{1,9}) days?,? \+?)?(?P<hours>1{1,9}):(?P<minutes>11):"
    r"(?P<seconds>11(?:\.1{1,9})?)(?: ?(?P<half>[ap])m)?"
)
_WITH_DIGITS = "^" + CLOCK_PATTERN.replace("1{", r"\d{").replace("11", r"\d\d") + "$"


def read_clocks(words: pa.Array) -> Floats:
    """Of words that are shaped like a clock; NaN where the digits make no time."""
    fields = pc.extract_regex(pc.ascii_lower(words), _WITH_DIGITS)
    days, hours, minutes, seconds = (
        pc.utf8_lpad(fields.field(name), 1, "0").cast(pa.float64()).to_numpy()
        for name in ("days", "hours", "minutes", "seconds")
    )
    half = fields.field("half").to_numpy(zero_copy_only=False)
    valid = (minutes < 60) & (seconds < 60) & ((half == "") | (hours <= 12))
    hours = np.where(half == "", hours, hours % 12 + 12 * (half == "p"))
    return np.where(valid, days + (hours * 3600 + minutes * 60 + seconds) / 86_400, np.nan)
