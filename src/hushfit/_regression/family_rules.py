"""What each family asks of a formula and of its target's classes."""

import dataclasses
from collections.abc import Sequence

from msgspec.structs import replace

from hushfit._inference.families import Family
from hushfit._preprocess.classes import PLACEHOLDER
from hushfit._regression.request import Request, known_levels
from hushfit._regression.specification import Specification
from hushfit._schema.columns import Label
from hushfit._schema.expressions import Cell
from hushfit._schema.formula import Category
from hushfit._schema.header import Header
from hushfit._schema.text import normalize_name
from hushfit._utils.deferred_warnings import warn
from hushfit._utils.listing import plain
from hushfit.exceptions import InputError

_PAIRS: tuple[tuple[Label, Label], ...] = (0, 1), (0.0, 1.0), (False, True), ("no", "yes")


def suited(specification: Specification, family: Family) -> Specification:
    """Thresholds and a baseline hazard hold an intercept, whether or not the formula has one."""
    if specification.offsets and not family.takes_offsets:
        raise specification.offsets[0].source.fault("this family takes no offset; leave it out")
    if not family.needs_intercept:
        return specification
    return dataclasses.replace(specification, terms=((), *filter(None, specification.terms)))


def _unordered(request: Request, found: Sequence[Label] = ()) -> InputError:
    response = request.specification.response
    named = f" (found: {plain(', '.join(map(repr, found)))})" * bool(found)
    return response.source.fault(
        f"an ordinal target's words have no known order{named}; list them from lowest to highest, "
        f"as in C({response.name}, levels=['low', 'middle', 'high']), or in a schema"
    )


def _miscounted(request: Request, family: str, classes: Sequence[Label]) -> InputError | None:
    fault = request.specification.response.source.fault
    if family == "binomial" and len(classes) != 2:
        return fault(
            f"a binomial target needs two values, not {len(classes)}; write a condition such as "
            "I(y > 0), or choose another family"
        )
    if len(classes) < 2:
        return fault(f"the target needs two values at least, not {len(classes)}")
    return None


def check_declared_classes(request: Request, family: str, header: Header) -> None:
    """Before the charge. The order of a categorical dtype is not public, so it does not count."""
    response = request.specification.response
    kinds = zip(header.names, header.kinds, strict=True)
    texts = [Cell(name) for name, kind in kinds if kind in ("text", "category")]
    if (classes := known_levels(response, request.columns)) is not None:
        if fault := _miscounted(request, family, classes):
            raise fault
    elif family == "ordinal" and response.value in texts:
        raise _unordered(request)


def _no_and_yes(named: tuple[Label, ...]) -> tuple[Label, ...]:
    """A usual pair, though one was too rare to be named, or a stray label stands beside it."""
    spelled = {normalize_name(str(label)): label for label in named if label != PLACEHOLDER}
    for pair in _PAIRS:
        words = [normalize_name(str(label)) for label in pair]
        if spelled.keys() >= set(words) or spelled.keys() <= set(words):
            return tuple(map(spelled.get, words, pair))
    return named


def settled_classes(request: Request, family: str, found: Category) -> tuple[str, Category]:
    """The family that suits classes which are declared or released, and those classes.

    The budget is charged by now, so a multinomial, which takes any, beats an error. Its reference
    comes first.
    """
    is_declared = known_levels(request.specification.response, request.columns) is not None
    if family == "binomial" and not is_declared:
        found = replace(found, levels=_no_and_yes(found.levels), reference=0)
    levels, at = found.levels, found.reference
    fault = _miscounted(request, family, levels)
    if family == "ordinal" and not is_declared and any(isinstance(v, str) for v in levels):
        fault = _unordered(request, levels)
    if fault is not None:
        if len(levels) < 2 or request.specification.offsets:
            raise fault
        warn(f"this model is multinomial, not {family}, because {fault}")
    elif family != "multinomial":
        return family, found
    reordered = levels[at], *levels[:at], *levels[at + 1 :]
    return "multinomial", replace(found, levels=reordered, reference=0)
