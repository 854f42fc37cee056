"""Why an answer may be far off. It follows from the problem and the public model alone."""

from collections.abc import Iterator

from hushfit.workspace._method import Solved
from hushfit.workspace._problem import Posed

_MANY_INCOMPLETE = 0.1


def warnings_for(answer: Solved, problem: Posed) -> Iterator[str]:
    """The message of each warning that the answer needs."""
    if not answer.reached:
        yield "the best weights were not reached; add a penalty, or rescale the features"
    if problem.target.table.min() == problem.target.table.max():
        yield (
            "the target has one value on all levels, so the answer is a constant; if a rare "
            "level was not learned, declare the column's levels"
        )
    if problem.constant_features:
        yield (
            f"the effect of {', '.join(map(repr, problem.constant_features))} is not estimated, "
            "as it has one value on all levels, and its weight may hold part of the intercept; "
            "leave it out, or if a rare level was not learned, declare the column's levels"
        )
    if answer.too_noisy:
        yield (
            f"the other features determine {answer.too_noisy[0]!r} almost to within the noise, so "
            "the weights may be far off; leave it out, or fit this problem by itself"
        )
    if answer.incomplete > _MANY_INCOMPLETE and len(problem.kept) > 2:
        # Pairs of columns cannot show what the complete rows of three have in common.
        yield (
            f"about {answer.incomplete:.0%} of the rows have an empty or unknown cell here, "
            "so the weights of correlated features may be far off; fit this problem by itself"
        )
