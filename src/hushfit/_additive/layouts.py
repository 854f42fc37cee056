"""The layouts of an additive fit, and weights that give one model in each of them."""

from collections.abc import Mapping, Sequence

import numpy as np

from hushfit._schema.columns import Column
from hushfit._schema.layout import Layout
from hushfit._schema.scales import ParseOptions
from hushfit._schema.splines import Axis, Knots, Spline
from hushfit._schema.terms import NumericColumns
from hushfit._utils.arrays import Floats

Terms = Sequence[tuple[Axis, ...]]


class Layouts:
    """The `plain` layout with splines added. `columns` are as in `Spline`."""

    def __init__(self, plain: Layout, columns: Mapping[str, tuple[int, Column]]) -> None:
        self._plain, self._columns = plain, columns
        self._splines: dict[tuple[Axis, ...], Spline] = {}

    def whole(self, terms: Terms) -> Layout:
        """As in a model."""
        new = (axes for axes in terms if axes not in self._splines)
        self._splines |= {axes: Spline(axes, self._columns) for axes in new}
        return self._plain.extended(*map(self._splines.__getitem__, terms))

    def compact(self, terms: Terms) -> Layout:
        """Without the line of a column that has a curve, whose knots can make that line too.

        The time of a row's norm follows the square of its cells.
        """
        whole = self.whole(terms)
        old, curves = whole.numeric, _curves(whole)
        kept = [k for k, reading in enumerate(old.readings) if reading not in curves]
        names, scales = [old.names[k] for k in kept], [old.scales[k] for k in kept]
        new = NumericColumns(names, scales, [old.readings[k] for k in kept])
        return Layout(tuple(new if term is old else term for term in whole.terms))


def _curves(layout: Layout) -> dict[ParseOptions, tuple[Knots, slice]]:
    return {
        term.readings[0]: (term.axes[0], at)
        for term, at in layout.placed
        if isinstance(term, Spline) and len(term.axes) == 1 and isinstance(term.axes[0], Knots)
    }


def transferred(weights: Floats, old: Layout, new: Layout) -> Floats:
    """The weights that give the same margins in a layout that has all the old one's splines."""
    result, places = np.zeros((len(weights), new.dimension)), dict(new.placed)
    for term, at in old.placed:
        if term is not old.numeric:
            result[:, places[term]] = weights[:, at]
    lines, curves = {reading: k for k, reading in enumerate(new.readings)}, _curves(new)
    for own, reading, scale in zip(weights.T, old.readings, old.scales, strict=False):
        if reading in lines:
            result[:, lines[reading]] = own
        else:
            axis, at = curves[reading]
            result[:, at] += np.outer(own, (np.array(axis.knots) - scale.mean) / scale.spread)
    return result
