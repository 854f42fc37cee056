"""Run the reference fits in a process that uses no optional instruction of the processor.

Wider vectors add in another order. That changes the last bits, which a fit rounds to its grids, so
the figures would otherwise differ between machines.
"""

import contextlib
import multiprocessing
import os
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from unittest import mock

import numpy as np
from reference.cases import figures

SETTINGS = {
    "NUMBA_CPU_NAME": "generic",
    "NUMBA_CACHE_DIR": str(Path(__file__).resolve().parents[2] / "build" / "reference-kernels"),
    "NPY_DISABLE_CPU_FEATURES": " ".join(
        np.show_config("dicts")["SIMD Extensions"].get("found", [])
    ),
    "OPENBLAS_CORETYPE": "Nehalem",
    "OPENBLAS_NUM_THREADS": "1",
}


@contextlib.contextmanager
def fitting():
    """Gives a function from a case's name to its figures."""
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        with mock.patch.dict(os.environ, SETTINGS):
            pool.submit(int).result()  # starts the process
        yield lambda name: pool.submit(figures, name).result()
