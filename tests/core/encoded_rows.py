"""Encoded rows for tests of the core: random, or drawn at the extremes."""

import numpy as np
import scipy.sparse
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hushfit import losses
from hushfit._core.queries.preconditioner import Preconditioner
from hushfit._data.encoding.rows import EncodedBatch
from hushfit._schema.layout import LARGEST_CELL

ONE_MARGIN_LOSSES = [
    losses.Squared(),
    losses.Logistic(),
    losses.Hinge(),
    losses.SmoothedHinge(),
    losses.Huber(),
    losses.Quantile(0.2),
    losses.Poisson(),
]
CELLS = st.sampled_from([-LARGEST_CELL, -1, 0, 1, LARGEST_CELL]) | st.integers(
    -LARGEST_CELL, LARGEST_CELL
)
WEIGHTS = st.sampled_from([1.0, 0.0, 1e-9]) | st.floats(0, 1)


def powers_of_ten(least, most):
    return st.floats(least, most).map(lambda power: 10.0**power)


def block_of(cells, dense_width, targets=None, weights=None):
    """The leading columns dense, and the others stored by their non-zero cells."""
    cells = np.asarray(cells, np.int16)
    stored = scipy.sparse.csr_array(cells * (np.arange(cells.shape[1]) >= dense_width))
    return EncodedBatch(
        cells[:, :dense_width].copy(),
        stored.indptr.astype(np.int64),
        stored.indices.astype(np.int32),
        stored.data.astype(np.int16),
        np.zeros(len(cells)) if targets is None else np.array(targets, np.float64),
        np.ones(len(cells)) if weights is None else np.array(weights, np.float64),
        cells.shape[1],
    )


def random_cells(rng, rows, dimension):
    cells = rng.integers(-LARGEST_CELL, LARGEST_CELL + 1, (rows, dimension))
    return cells * (rng.random(cells.shape) < 0.7)


@st.composite
def metrics(draw, dimension, *, full=None):
    steps = draw(arrays(np.float64, dimension, elements=powers_of_ten(-7, -1)))
    full = draw(st.booleans()) if full is None else full
    shape = (draw(st.integers(1, dimension + 1)), dimension) if full else (dimension,)
    entries = st.sampled_from([0.0, 1.0, -1.0]) | st.floats(-1e3, 1e3, allow_subnormal=False)
    matrix = draw(arrays(np.float64, shape, elements=entries))
    matrix.flat[0] = draw(powers_of_ten(-3, 3))
    return Preconditioner(matrix, steps, 2 if full else draw(st.sampled_from([1, 2])))
