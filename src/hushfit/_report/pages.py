"""Fill the templates. Every value is escaped, so text from a table stays text."""

import functools
import math
from collections.abc import Iterable, Sequence

import jinja2
from markupsafe import Markup

from hushfit._model.model import Model
from hushfit._receipt.receipt import Receipt
from hushfit._receipt.verify import by_position
from hushfit._report.budget import attack_on, release_listing, spending
from hushfit._report.forest import MOST_MARKS, forests
from hushfit._report.listings import Listing, coefficient_listing, plain, schema_listing
from hushfit._report.summary import NOTE, summary_of

_LINES_IN_A_NOTEBOOK = 100
_LINES_ON_A_PAGE = 5000


def _visible(value: object) -> object:
    """Control characters could reorder or hide the text round them."""
    return plain(value) if isinstance(value, str) and not isinstance(value, Markup) else value


def _rate(share: float) -> str:
    """Rounded up, since each is a bound."""
    return f"{math.ceil(1000 * share - 1e-9) / 10:g}%"


@functools.cache
def _templates() -> jinja2.Environment:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("hushfit._report"),
        autoescape=True,
        finalize=_visible,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters["rate"] = _rate
    return templates


def _coefficients(model: Model) -> Listing:
    if model.uncertainty is None:
        return coefficient_listing(model)
    summary = summary_of(model)
    return Listing("Coefficients, with 95% intervals", summary._headings(), list(summary._lines()))


def _title(model: Model) -> str:
    return model.estimator if model.target is None else f"{model.estimator} of {model.target}"


def table_html(
    title: str, headings: Sequence[str], lines: Iterable[tuple[str, ...]], notes: Sequence[str] = ()
) -> str:
    listing = Listing(title, tuple(headings), list(lines))
    return _notebook(notes=notes, shown=listing, folded={})


def receipt_html(receipt: Receipt) -> str:
    lines: list[tuple[str, ...]] = [
        (purpose, f"{count:,}", f"{share:.1%}") for purpose, count, share in spending(receipt)
    ]
    shown = Listing("Where the budget went", ("purpose", "releases", "share"), lines)
    folded = {"Every release": release_listing(receipt)}
    return _notebook(notes=[receipt.sentence()], shown=shown, folded=folded)


def model_html(model: Model) -> str:
    folded = {
        "Schema": schema_listing(model)._replace(title=""),
        "Every release": release_listing(model.receipt),
    }
    shown = _coefficients(model)._replace(title=f"{_title(model)}, on {model.size_in_words()}")
    return _notebook(notes=[model.receipt.sentence()], shown=shown, folded=folded)


def _notebook(**parts: object) -> str:
    return _templates().get_template("notebook.html").render(most=_LINES_IN_A_NOTEBOOK, **parts)


def page_html(model: Model) -> str:
    receipt = model.receipt
    return (
        _templates()
        .get_template("page.html")
        .render(
            title=_title(model),
            model=model,
            receipt=receipt,
            by_position=list(by_position(receipt)),
            attack=attack_on(receipt),
            spending=spending(receipt),
            releases=release_listing(receipt),
            schema=schema_listing(model)._replace(title=""),
            forests=forests(model),
            most_marks=MOST_MARKS,
            coefficients=_coefficients(model),
            note=NOTE,
            most=_LINES_ON_A_PAGE,
        )
    )
