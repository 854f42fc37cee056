"""Column names: tidying them, and matching the ones that a caller asks for."""

import difflib
from collections.abc import Sequence

from hushfit._schema.text import PADDING, normalize_name
from hushfit._utils.limits import MAX_CELL_LENGTH, MAX_COLUMNS
from hushfit.exceptions import InputError


def match_column(name: str, names: Sequence[str]) -> str:
    """The one of `names` that is `name`, exactly or else despite case, padding and Unicode form."""
    return match_columns([name], names)[0]


def match_columns(wanted: Sequence[str], names: Sequence[str]) -> list[str]:
    exact = set(names)
    if exact.issuperset(wanted):
        return list(wanted)
    folded: dict[str, list[str]] = {}
    for name in names:
        folded.setdefault(normalize_name(name), []).append(name)
    matched = []
    for name in wanted:
        found = [name] if name in exact else folded.get(normalize_name(name), [])
        if not found:
            raise InputError(f"the table has no column {name!r}; {advice(name, names)}")
        if len(found) > 1:
            choices = " or ".join(map(repr, found))
            raise InputError(f"the column {name!r} could be {choices}; spell it exactly")
        matched.append(found[0])
    return matched


def advice(missing: str, names: Sequence[str]) -> str:
    folded = {normalize_name(name): name for name in names}
    near = difflib.get_close_matches(normalize_name(missing), folded, cutoff=0.7)
    if near:
        return f"did you mean {' or '.join(repr(folded[key]) for key in near)}?"
    return "check the spelling ('hushfit check' lists the columns)"


def column_positions(header: Sequence[str], expect: Sequence[str]) -> dict[str, int]:
    """Each named column's position. A repeated name is numbered: `age`, `age (2)`."""
    if len(header) > MAX_COLUMNS and any(header[MAX_COLUMNS:]):
        raise InputError(
            f"the table has more than {MAX_COLUMNS:,} columns, which is the limit; "
            "keep fewer, or pass a sparse matrix from Python"
        )
    tidy = [" ".join(cell.strip(PADDING).splitlines()) for cell in header]
    taken = set(tidy)
    positions: dict[str, int] = {}
    twins: dict[str, str] = {}
    copies: dict[str, int] = {}
    for position, original in enumerate(tidy):
        if len(original) > MAX_CELL_LENGTH:
            raise InputError(
                f"the name of column {position + 1} is longer than the limit of "
                f"{MAX_CELL_LENGTH:,} characters; shorten it"
            )
        name = original
        while name in positions or (name != original and name in taken):
            copies[original] = copies.get(original, 1) + 1
            name = twins[original] = f"{original} ({copies[original]})"
        if name:
            positions[name] = position
    matched = set(match_columns(expect, list(positions)))
    for name, twin in twins.items():
        if name in matched and twin not in matched:
            raise InputError(f"more than one column is named {name!r}; rename or remove the others")
    if not positions:
        raise InputError("the table has no named columns; give it a header, or set --header-row")
    return positions
