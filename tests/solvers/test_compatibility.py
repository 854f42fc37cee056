"""The table in docs/advanced/solvers.md comes from the solvers. Run this file to write it again."""

import dataclasses
from pathlib import Path

import numpy as np

from hushfit import losses, penalties
from hushfit._optim.problem import Objective
from hushfit._schema.header import Header
from hushfit.constraints import Box, Hull, L1Ball, L2Ball
from hushfit.solvers._base import FitRequest
from hushfit.solvers._registry import SOLVERS

PAGE = Path(__file__).parents[2] / "docs" / "advanced/solvers.md"
BEGIN, END = "<!-- generated: compatibility -->\n\n", "\n<!-- end: compatibility -->\n"


def request(*, loss=None, delta=1e-6, neighbors="replace", width=2, header=(), **objective):
    loss = loss or losses.Logistic()
    names = tuple(f"x{k}" for k in range(width + loss.is_margin))
    plain = Header(names, ("number",) * len(names), has_target=loss.is_margin)
    header = dataclasses.replace(plain, **dict(header))
    return FitRequest(Objective(loss, **objective), delta, neighbors, header)


REQUESTS = {
    "Squared loss": request(loss=losses.Squared()),
    "Poisson loss": request(loss=losses.Poisson()),
    "Gamma or Tweedie loss": request(loss=losses.Tweedie()),
    "Hinge or quantile loss": request(loss=losses.Hinge()),
    "Multinomial loss": request(loss=losses.Multinomial(3)),
    "Distance loss": request(loss=losses.Distance()),
    "Your `MarginLoss`": request(loss=losses.MarginLoss(slope=np.subtract)),
    "Your `GradientLoss`": request(loss=losses.GradientLoss(lambda w, x, y: x, np.zeros(2))),
    "L2 ball": request(constraint=L2Ball()),
    "L1 ball or simplex": request(constraint=L1Ball()),
    "Box": request(constraint=Box(0, 1)),
    "Box with an open end": request(constraint=Box(0, np.inf)),
    "Hull": request(constraint=Hull(np.eye(2))),
    "L1 penalty": request(penalty=penalties.L1(0.1)),
    "L1 penalty in a hull": request(penalty=penalties.L1(0.1), constraint=Hull(np.eye(2))),
    "100 columns": request(width=100),
    '`neighbors="add_remove"`': request(neighbors="add_remove"),
    "`delta=0`": request(delta=0.0),
    "People (`groups`)": request(header={"unit": "person"}),
    "Weights": request(header={"weighted": True}),
    "Streamed file": request(header={"storage": "disk"}),
    "Dask cluster": request(header={"storage": "cluster"}),
}


def table():
    rows = [["With", "These solvers refuse"], ["---", "---"]]
    for title, asked in REQUESTS.items():
        if unable := [f"`{name}`" for name, kind in SOLVERS.items() if kind()._obstacle(asked)]:
            rows.append([title, ", ".join(unable)])
    return "".join(f"| {' | '.join(row)} |\n" for row in rows)


def current_page():
    before, rest = PAGE.read_text().split(BEGIN)
    return before + BEGIN + table() + END + rest.split(END)[1]


def test_the_page_is_current():
    assert PAGE.read_text() == current_page(), f"run python {__file__}"


def test_auto_takes_everything_and_every_solver_works_under_replace():
    assert all(SOLVERS["auto"]()._obstacle(asked) is None for asked in REQUESTS.values())
    assert all(kind()._obstacle(request()) is None for kind in SOLVERS.values())


if __name__ == "__main__":
    PAGE.write_text(current_page())
