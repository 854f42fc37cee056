import pytest

from hushfit._data.readers import ReadOptions, open_table
from hushfit._schema.text import NOT_UTF8


def unmarked(cell):
    return cell.removesuffix(NOT_UTF8) if isinstance(cell, str) else cell


@pytest.fixture(scope="session")
def rows_of():
    def rows_of(table):
        batches = table.batches(table.names)
        return [list(map(unmarked, row.values())) for batch in batches for row in batch.to_pylist()]

    return rows_of


@pytest.fixture(scope="session")
def saved(tmp_path_factory):
    """Save bytes or text as a file, and open it."""
    folder = tmp_path_factory.mktemp("tables")

    def saved(content, name="table.csv", expect=(), private=True, **options):
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
        path, given = folder / name, ReadOptions(**options)
        return open_table(path, given, expect=expect, others=True, private=private)

    return saved
