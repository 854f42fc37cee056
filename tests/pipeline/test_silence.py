"""What is printed, warned or raised does not depend on one row."""

import numba
import numpy as np
import pandas as pd
import pytest

from hushfit._cli.display import progress
from hushfit._data.sources.memory import training_table
from hushfit._schema.layout import ParseOptions
from hushfit._utils.progress import report_progress

pytestmark = pytest.mark.filterwarnings("error")


def test_a_kernel_that_only_some_tables_need_is_compiled_unannounced(capsys):
    with progress():
        report_progress("estimating")
        assert "... estimating" in capsys.readouterr().err
        numba.njit(lambda: 1)()
    assert capsys.readouterr() == ("", "")


def first_column(X):
    (cells,) = training_table(X).open()
    return cells.column(0).numbers(ParseOptions(0))


@pytest.mark.parametrize("kind", [int, bool, float])
@pytest.mark.parametrize("fill", [np.nan, pd.NA])
@pytest.mark.parametrize("values", [[1, 0], [1, None, 0], [None], []])
def test_an_empty_cell_of_a_sparse_dtype_is_read_as_empty(kind, fill, values):
    cells = np.array([fill if value is None else kind(value) for value in values], object)
    column = pd.arrays.SparseArray(cells, dtype=pd.SparseDtype(kind, fill))
    np.testing.assert_array_equal(
        first_column(pd.DataFrame({"a": column})), np.array(values, float)
    )


def test_a_sparse_dtype_keeps_its_fill_value():
    column = pd.arrays.SparseArray([0.0, np.nan, 2.5], fill_value=0.0)
    np.testing.assert_array_equal(first_column(pd.DataFrame({"a": column})), [0, np.nan, 2.5])


def test_a_masked_array_may_hold_a_number_beyond_any_float():
    cells = np.ma.array([[1], [np.finfo(np.longdouble).max]], dtype=np.longdouble)
    assert first_column(cells)[0] == 1
