"""Draw the terms of an additive model."""

import base64
import io
import math
import warnings
from collections.abc import Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from markupsafe import Markup
from matplotlib.figure import Figure

from hushfit._model.model import Model
from hushfit._model.shapes import Shape, shapes_of
from hushfit._schema.columns import Label
from hushfit._utils.arrays import Array
from hushfit._utils.listing import plain

_MOST_PANELS, _MOST_LEVELS, _MOST_CLASSES, _ACROSS = 24, 24, 10, 3
_STYLE: Any = {"text.parse_math": False, "font.size": 8, "date.converter": "concise"}
_CROSS: Any = {"marker": "x", "color": "grey", "linestyle": "", "zorder": 3}


def strongest(shapes: Sequence[Shape]) -> list[Shape]:
    return sorted(shapes, key=lambda shape: -shape.size)[:_MOST_PANELS]


def shape_figure(shapes: Sequence[Shape], classes: Sequence[Label] | None) -> Figure:
    across, down = min(_ACROSS, len(shapes)) or 1, math.ceil(len(shapes) / _ACROSS) or 1
    with mpl.rc_context(_STYLE):
        figure = Figure(figsize=(3.2 * across, 2.6 * down), layout="constrained")
        for number, shape in enumerate(shapes):
            panel = figure.add_subplot(down, across, number + 1, title=_short(shape.name, 44))
            draw = _draw_effect if len(shape.points) == 1 else _draw_interaction
            draw(panel, shape, [_short(label) for label in classes or ()])
    return figure


def _short(label: object, most: int = 14) -> str:
    text = plain(f"{label:.6g}" if isinstance(label, float) else str(label))
    return text if len(text) <= most else text[: most - 1] + "…"


def _ticks(axis: Any, points: Array, **options: Any) -> None:
    shown = points.astype("datetime64[D]") if points.dtype.kind == "M" else points
    axis.set_ticks(range(len(points)), list(map(_short, shown)), parse_math=False, **options)


def _draw_effect(panel: Any, shape: Shape, classes: list[str]) -> None:
    (places,), effects, noisy = shape.points, shape.effects[:_MOST_CLASSES], shape.noisy
    style = ".-"
    if places.dtype == object:
        common = np.sort(np.argsort(-shape.shares, kind="stable")[:_MOST_LEVELS])
        _ticks(panel.xaxis, places[common], rotation=90)
        places, effects, noisy = np.arange(len(common)), effects[:, common], noisy[common]
        style = "o"
    panel.axhline(0, color="lightgrey")
    lines = panel.plot(places, effects.T, style, markersize=4)
    panel.plot(places[noisy], effects[:, noisy].T, **_CROSS)
    if len(effects) > 1:
        panel.legend(lines, classes[:_MOST_CLASSES], fontsize=6)


def _draw_interaction(panel: Any, shape: Shape, classes: list[str]) -> None:
    """Of several classes, for the one that it moves most."""
    margin = int(np.argmax(np.abs(shape.effects) @ shape.shares))
    grid = shape.effects[margin].reshape(*map(len, shape.points))
    reach = float(np.abs(grid).max()) or 1.0
    image = panel.imshow(grid.T, "RdBu_r", origin="lower", aspect="auto", vmin=-reach, vmax=reach)
    panel.plot(*np.nonzero(shape.noisy.reshape(grid.shape)), markersize=3, **_CROSS)
    _ticks(panel.xaxis, shape.points[0], rotation=90)
    _ticks(panel.yaxis, shape.points[1])
    panel.figure.colorbar(image, label=classes[margin] if len(shape.effects) > 1 else "")


def shapes_html(model: Model) -> Markup:
    """An image whose content is in the page."""
    figure, image = shape_figure(strongest(shapes_of(model)), model.classes), io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # of a label that the font cannot draw
        figure.savefig(image, format="png", dpi=110, metadata={"Software": None})
    return Markup(
        '<img style="max-width: 100%" alt="The shape of each term" src="data:image/png;base64,{}">'
        "<p>The terms that vary most. Crosses mark where noise is likely to dominate.</p>"
    ).format(base64.b64encode(image.getvalue()).decode())
