"""Say which columns and groups could not be described, from released values alone."""

import collections
import math
from collections.abc import Mapping, Sequence

from hushfit._core.queries.grouped import LevelBins
from hushfit._descriptive.columns import Number
from hushfit._descriptive.statistics import Released
from hushfit._model.description import Line
from hushfit._preprocess.scales import outliers_of
from hushfit._preprocess.tuning import TUNING
from hushfit._schema.columns import Label
from hushfit._utils.deferred_warnings import warn

_NOTABLE_SHARE = 0.01
_MORE = "raise epsilon, or describe fewer columns or groups"


def warn_of_levels(released: Released, names: Sequence[str], by: LevelBins | None) -> None:
    overall, rest = released.groups[0], released.ungrouped
    fix = f"declare its levels in a schema or check their spelling, {_MORE}"
    if by and not by.levels:
        warn(f"no group of column {names[by.column]!r} could be named; {fix}")
    elif by and rest.size > max(
        TUNING.sure * math.sqrt(rest.size_variance), _NOTABLE_SHARE * overall.size
    ):
        warn(
            f"about {rest.size / max(overall.size, rest.size):.0%} of the rows count only overall, "
            f"since their cell of column {names[by.column]!r} is empty or holds no listed level"
        )
    for index, bins in released.bins.items():
        if not isinstance(bins, LevelBins):
            continue
        histogram = overall.histograms[index]
        if not bins.levels:
            warn(f"column {names[index]!r} is not described, since no level could be named; {fix}")
        elif released.lists_others(index) and 2 * histogram.counts[-1] > histogram.present:
            warn(f"most cells of column {names[index]!r} hold none of its listed levels; {fix}")


def warn_of_codes(numbers: Mapping[int, Number], names: Sequence[str]) -> None:
    for index, number in numbers.items():
        found = number.distribution
        share = sum(outliers_of(found, TUNING.sure)) / found.total if found else 0.0
        if share > _NOTABLE_SHARE and not all(map(math.isfinite, number.bounds)):
            warn(
                f"about {share:.0%} of column {names[index]!r} lies far from the rest, and counts "
                "in its figures; if that is a code for a missing value, list it in missing_codes"
            )


def warn_of_gaps(lines: Sequence[Line]) -> None:
    """Once for each column with no estimate of something, and each with an open interval."""
    hidden: dict[str, dict[Label | None, None]] = collections.defaultdict(dict)
    statistics: dict[str, dict[str, None]] = collections.defaultdict(dict)
    unbounded: dict[str, dict[Label | None, None]] = collections.defaultdict(dict)
    for line in lines:
        if line.column is None:
            continue
        if line.estimate is None:
            hidden[line.column][line.group] = statistics[line.column][line.statistic] = None
        elif line.statistic in ("mean", "sd") and None in (line.lower, line.upper):
            unbounded[line.column][line.group] = None
    for column, groups in hidden.items():
        warn(
            f"column {column!r} has no estimate of {', '.join(statistics[column])} {_in(groups)}, "
            f"since too few of its values stand out of the noise; {_MORE}"
        )
    for column, groups in unbounded.items():
        warn(
            f"the mean and sd of column {column!r} {_in(groups)} may be far off, since the size of "
            f"its rarest values could not be learned; declare its bounds in a schema, {_MORE}"
        )


def _in(groups: Mapping[Label | None, None]) -> str:
    named = ", ".join(repr(group) for group in groups if group is not None)
    return " and ".join(["overall"] * (None in groups) + [f"in {named}"] * bool(named))
