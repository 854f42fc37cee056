"""Let pickles load that name a class by the private module in which a release had it.

When a module with a picklable class moves, add a line here. A package that took the name of such
a module exports its classes instead. Guarded by tests/release/test_stored.py.
"""

import importlib
import sys
from importlib.machinery import ModuleSpec
from types import ModuleType

_MOVED = {
    "hushfit._errors": "hushfit.exceptions",
    "hushfit._estimators.counts": "hushfit._estimators.glm",
    "hushfit._inference.summary": "hushfit._report.summary",
    "hushfit._local_mechanisms": "hushfit._core.local.constants",
    "hushfit.losses._own": "hushfit.losses._custom",
    "hushfit.solvers._exponential": "hushfit.solvers._erm.exponential",
    "hushfit.solvers._frank_wolfe": "hushfit.solvers._gradient.frank_wolfe",
    "hushfit.solvers._mirror_descent": "hushfit.solvers._gradient.mirror_descent",
    "hushfit.solvers._noisy_gd": "hushfit.solvers._gradient.gd",
    "hushfit.solvers._noisy_sgd": "hushfit.solvers._gradient.sgd",
    "hushfit.solvers._objective_perturbation": "hushfit.solvers._erm.objective",
    "hushfit.solvers._output_perturbation": "hushfit.solvers._erm.output",
    "hushfit.solvers._pnsgd": "hushfit.solvers._erm.pnsgd",
}


class _Finder:
    """Stands in for a module that has moved. It is asked only when no real module has the name."""

    def find_spec(self, name: str, *_: object) -> ModuleSpec | None:
        return ModuleSpec(name, self) if name in _MOVED else None  # type: ignore[arg-type]

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        home = vars(importlib.import_module(_MOVED[module.__name__]))
        vars(module).update(
            {name: thing for name, thing in home.items() if isinstance(thing, type)}
        )


def install() -> None:
    sys.meta_path.append(_Finder())
