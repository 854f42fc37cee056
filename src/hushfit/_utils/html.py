"""Fill HTML templates. Every value is escaped, so text from a table stays text."""

import functools
import math
from collections.abc import Iterable, Sequence

import jinja2
from markupsafe import Markup

from hushfit._utils.listing import Listing, plain

_LINES_IN_A_NOTEBOOK = 100


def _visible(value: object) -> object:
    """Control characters could reorder or hide the text round them."""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _rate(share: float) -> str:
    """Rounded up, since each is a bound."""
    return f"{math.ceil(1000 * share - 1e-9) / 10:g}%"


@functools.cache
def templates(*packages: str) -> jinja2.Environment:
    """The shared templates, and those of these packages."""
    loaders = [jinja2.PackageLoader(package) for package in (*packages, "hushfit._utils")]
    environment = jinja2.Environment(
        loader=jinja2.ChoiceLoader(loaders),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["rate"] = _rate
    return environment


def table_html(
    title: str, headings: Sequence[str], lines: Iterable[tuple[str, ...]], notes: Sequence[str] = ()
) -> str:
    listing = Listing(title, tuple(headings), list(lines))
    return notebook_html(notes=notes, shown=listing, folded={})


def notebook_html(**parts: object) -> str:
    return templates().get_template("notebook.html").render(most=_LINES_IN_A_NOTEBOOK, **parts)
