"""Well-conditioned parameters for the columns of a formula, from released values alone.

Each column is a function of numbers times an indicator. That function is replaced by what its
lower terms do not explain, as a square is centred, wherever the design holds those terms for the
same rows. So the model stays the same. The functions are compared on synthetic rows, in which each
number has its released distribution, and different numbers are independent.
"""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence

import numpy as np
from scipy.special import ndtri

from hushfit._inference.likelihood import Predictors, looks_binary
from hushfit._regression.marginals import Marginal
from hushfit._schema.expressions import Call, Expression, Number, evaluate
from hushfit._schema.formula import Category, Curve, DesignColumn, Formula
from hushfit._utils.arrays import Flags, Floats

_ROWS = 2048
_JITTER = 0.1  # of a spread, so that values too rare to be seen leave no column empty
_ROUNDING = 1e-13  # of the terms that cancel, below which a difference is zero

_Numbers = tuple[tuple[int, int], ...]
_Levels = tuple[tuple[int, int], ...]


def atoms_of(value: Expression) -> Iterator[Expression]:
    """The parts of which it is a product or a power, after any shift and change of unit."""
    match value:
        case Number():
            return
        case (
            Call("add" | "subtract", (Number(), inner) | (inner, Number()))
            | Call("divide", (inner, Number()))
            | Call("negative", (inner,))
        ):
            yield from atoms_of(inner)
        case Call("power", (inner, Number(power))) if power >= 1 and power.is_integer():
            yield from atoms_of(inner)
        case Call("multiply", parts):
            for part in parts:
                yield from atoms_of(part)
        case _:
            yield value


@dataclasses.dataclass(frozen=True)
class Coordinates:
    """`contrasts` takes the parameters to the coefficients of the design's columns.

    `unplaced` columns are left out, as a number in them seems constant. `implied` columns are
    combinations of each other, whatever the rows are.
    """

    predictors: Predictors
    contrasts: Floats
    unplaced: Flags
    implied: Flags


def _synthetic(formula: Formula, marginals: Mapping[Expression, Marginal]) -> dict[int, Floats]:
    """The basis of each variable that is a number."""
    generator, ranks = np.random.default_rng(0), (np.arange(_ROWS) + 0.5) / _ROWS
    samples = {}
    for atom, marginal in marginals.items():
        jitter = _JITTER * marginal.scale.spread * ndtri(generator.permutation(ranks))
        samples[atom] = marginal.quantiles(generator.permutation(ranks)) + jitter
    bases = {}
    for index, variable in enumerate(formula.variables):
        if isinstance(variable, Category):
            continue
        atoms = {atom: samples[atom] for atom in atoms_of(variable.value)}
        values = evaluate(variable.value, atoms.get)
        if isinstance(variable, Curve):  # a few rows between all knots, however those were chosen
            places = np.linspace(0, len(variable.knots) - 1, _ROWS // 8)
            spaced = np.interp(places, np.arange(len(variable.knots)), variable.knots)
            values = np.append(spaced, values[len(spaced) :])
        bases[index] = variable.basis(values)
    return bases


def _overlaps(
    first: Sequence[_Levels], second: Sequence[_Levels], shares: Mapping[int, Floats]
) -> Floats:
    """The share of the rows that each two indicators have in common, for independent categories."""
    overlaps = np.ones((len(first), len(second)))
    for index, own in shares.items():
        left, right = ([dict(cell).get(index, -1) for cell in side] for side in (first, second))
        table = np.block([[np.diag(own), own[:, np.newaxis]], [own, 1.0]])
        overlaps *= table[np.ix_(np.array(left, int), np.array(right, int))]
    return overlaps


def _combinations(
    cells: Sequence[_Levels], given: Sequence[_Levels], shares: Mapping[int, Floats]
) -> tuple[Floats, Flags]:
    """Each of `cells` as a sum of the `given` indicators, and whether it is one."""
    even = {index: np.full(len(own), 1 / len(own)) for index, own in shares.items()}
    cross = _overlaps(given, cells, even)
    weights = np.linalg.solve(_overlaps(given, given, even), cross).round(6)
    sizes = np.array([_overlaps([cell], [cell], even).item() for cell in cells])
    return np.asarray(weights.T), np.asarray(np.sum(weights * cross, axis=0) > sizes * (1 - 1e-5))


def _size(values: Floats) -> float:
    """The root mean square, without overflow."""
    largest = float(np.abs(values).max())
    return largest and largest * float(np.sqrt(np.mean((values / largest) ** 2)))


def _residual(values: Floats, lower: Sequence[Floats]) -> tuple[Floats, Floats, bool]:
    """What the `lower` functions leave, their weights, and whether that is more than rounding."""
    sizes = np.array([_size(column) for column in lower])
    matrix = np.column_stack([np.empty((_ROWS, 0)), *lower]) / sizes
    weights, rest = np.zeros(len(lower)), values
    for _ in range(2):  # the second pass mends the rounding of the first
        weights = weights + np.linalg.lstsq(matrix, rest, rcond=1e-15)[0]
        rest = values - matrix @ weights
    return rest, weights / sizes, _size(rest) > _ROUNDING * (_size(values) + np.abs(weights).sum())


class _Builder:
    """Takes the columns in order of their numbers, the lowest terms first."""

    def __init__(self, design: Sequence[DesignColumn], shares: Mapping[int, Floats]) -> None:
        self._design, self._shares = design, shares
        self.kept: dict[_Numbers, list[int]] = {}
        self._values: dict[_Numbers, Floats] = {}
        self.rows: dict[int, Floats] = {}  # each parameter's coefficients
        self.features: dict[int, Floats] = {}  # and its function of the numbers
        self.null: list[Floats] = []

    def add(self, numbers: _Numbers, values: Floats, lower: Sequence[_Numbers]) -> None:
        own = [k for k, column in enumerate(self._design) if column.numbers == numbers]
        cells = [self._design[k].levels for k in own]
        spans = {part: self.in_terms_of(part, cells) for part in lower if self.kept.get(part)}
        residuals: dict[tuple[_Numbers, ...], tuple[Floats, Floats, bool]] = {}
        self._values[numbers], self.kept[numbers] = values, []
        for place, index in enumerate(own):
            parts = tuple(part for part, (_, is_spanned) in spans.items() if is_spanned[place])
            if parts not in residuals:
                residuals[parts] = _residual(values, [self._values[part] for part in parts])
            rest, weights, is_new = residuals[parts]
            row = np.zeros(len(self._design))
            row[index] = 1.0
            for part, weight in zip(parts, weights, strict=True):
                if abs(weight) * _size(self._values[part]) > 1e-9 * _size(values) or is_new:
                    row[self.kept[part]] -= weight * spans[part][0][place]
            if is_new:
                self.rows[index], self.features[index] = row / _size(rest), rest / _size(rest)
                self.kept[numbers].append(index)
            else:
                self.null.append(row)

    def in_terms_of(self, part: _Numbers, cells: Sequence[_Levels]) -> tuple[Floats, Flags]:
        given = [self._design[k].levels for k in self.kept.get(part, [])]
        return _combinations(cells, given, self._shares)


def coordinates_of(
    formula: Formula, marginals: Mapping[Expression, Marginal], shares: Mapping[int, Floats]
) -> Coordinates:
    """`shares` has those of the levels of each category."""
    design, builder = formula.design(), _Builder(formula.design(), shares)
    with np.errstate(all="ignore"):
        bases = _synthetic(formula, marginals)
        atoms = {
            column.numbers: {
                a for v, _ in column.numbers for a in atoms_of(formula.variables[v].value)
            }
            for column in design
        }
        for numbers in sorted(atoms, key=lambda part: len(atoms[part])):
            values = np.prod([np.ones(_ROWS), *(bases[v][:, k] for v, k in numbers)], axis=0)
            if (
                all(marginals[a].scale.reach for a in atoms[numbers])
                and 1e-290 < _size(values) < 1e290
            ):
                builder.add(
                    numbers, values, [p for p in builder.kept if atoms[p] <= atoms[numbers]]
                )
    free = sorted(builder.rows)
    contrasts = np.reshape([builder.rows[k] for k in free], (len(free), len(design))).T
    features = np.reshape([builder.features[k] for k in free], (len(free), _ROWS))
    cells = [design[k].levels for k in free]

    def adding_one_to(cells: Sequence[_Levels]) -> Floats:
        """The parameters that do so, for those of the cells that have some."""
        weights, is_spanned = builder.in_terms_of((), cells)
        parameters = np.zeros((len(cells), len(design)))
        parameters[:, builder.kept.get((), [])] = weights
        return np.asarray(parameters[is_spanned][:, free])

    constant = adding_one_to([()])
    encoded = np.argsort([column.is_indicator for column in design], kind="stable")
    predictors = Predictors(
        basis=np.ascontiguousarray(contrasts[encoded].T),
        moments=features @ features.T / _ROWS * _overlaps(cells, cells, shares),
        indicators=np.array([design[k].is_indicator for k in free], bool),
        gaps=np.array([_gap(formula, design[k], marginals, builder.rows[k][k]) for k in free]),
        levels=adding_one_to(_cells_of(formula)),
        constant=constant[0] if len(constant) else None,
    )
    unplaced = np.array([column.numbers not in builder.kept for column in design], bool)
    contrasts, implied = _least_norm(formula, contrasts, builder.null)
    return Coordinates(predictors, contrasts, unplaced, implied)


def _gap(
    formula: Formula, column: DesignColumn, marginals: Mapping[Expression, Marginal], unit: float
) -> float:
    """Between the two values of a feature that is `unit` times the column, if it seems binary."""
    if len(column.numbers) != 1:
        return float(column.is_indicator)
    variable = formula.variables[column.numbers[0][0]]
    marginal = None if isinstance(variable, Curve) else marginals.get(variable.value)
    is_binary = marginal is not None and looks_binary(marginal.scale.mean, marginal.scale.spread)
    return abs(unit) * is_binary


def _cells_of(formula: Formula) -> list[_Levels]:
    """Every combination of levels that a term of categories tells apart, references too."""
    whole = (type(product)(product.variables, product.variables) for product in formula.products)
    columns = (column for product in whole for column in formula.columns_in(product))
    return list(dict.fromkeys(column.levels for column in columns if column.is_indicator))


def _least_norm(
    formula: Formula, contrasts: Floats, null: Sequence[Floats]
) -> tuple[Floats, Flags]:
    """A whole spline basis adds up to the intercept. As in statsmodels, the coefficients are then
    the shortest that fit. Any other columns that imply each other have none.
    """
    design = formula.design()
    in_curve = np.array(
        [any(isinstance(formula.variables[v], Curve) for v, _ in c.numbers) for c in design]
    )
    of_curves = [row for row in null if row[in_curve].any()]
    others = [row != 0 for row in null if not row[in_curve].any()]
    if of_curves:
        matrix = np.array(of_curves).T
        touched = matrix.any(axis=1)
        contrasts = contrasts.copy()
        contrasts[touched] -= matrix[touched] @ np.linalg.pinv(matrix[touched]) @ contrasts[touched]
    return contrasts, np.asarray(np.any([np.zeros(len(design), bool), *others], axis=0))
