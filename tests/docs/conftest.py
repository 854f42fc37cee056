import multiprocessing
import shutil
from concurrent.futures import ProcessPoolExecutor

import pytest

from docs import reader


@pytest.fixture(scope="session")
def plain_install():
    """Call a function in a process that can import only what the documented install provides."""
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(1, context, initializer=reader.hide_other_packages) as pool:
        yield lambda function, *arguments: pool.submit(function, *arguments).result()


@pytest.fixture
def checkout(tmp_path):
    shutil.copytree(reader.ROOT / "examples", tmp_path / "examples")
    return tmp_path
