"""The import contracts of pyproject.toml hold for modules that nobody has written yet."""

import ast
import graphlib
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import grimp

import hushfit

ROOT = Path(__file__).parents[1]
SOURCE = Path(hushfit.__file__).parent
PLANTED = {
    "solvers/_rows.py": "hushfit._data.encoding.rows",
    "solvers/_table.py": "hushfit._data.sources",
    "solvers/_noise.py": "hushfit._core.randomness.source",
    "solvers/_hook.py": "hushfit._core.hook",
    "_preprocess/exact.py": "hushfit._data.exact.diagnostics",
    "_estimators/new_rows.py": "hushfit._data.table.new",
    "_estimators/new_secret.py": "hushfit._core.randomness.new",
    "losses/_upward.py": "hushfit.solvers",
}


def test_forbidden_imports_and_a_loose_module_break_the_contracts(tmp_path):
    copy = shutil.copytree(SOURCE, tmp_path / "hushfit", ignore=shutil.ignore_patterns("__py*"))
    for name in ("_data/table/new.py", "_core/randomness/new.py", "_loose.py"):
        (copy / name).touch()
    for name, imported in PLANTED.items():
        (copy / name).write_text(f"import {imported}\n")
    done = subprocess.run(
        [Path(sys.executable).with_name("lint-imports"), "--config", ROOT / "pyproject.toml"],
        cwd=tmp_path,
        env={**os.environ, "COLUMNS": "300"},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    reported = set(re.findall(r"(hushfit[\w.]+)\s+->\s+(hushfit[\w.]+)", done.stdout))
    modules = {f"hushfit.{name[:-3].replace('/', '.')}": it for name, it in PLANTED.items()}
    assert reported == set(modules.items())
    assert "hushfit._loose" in done.stdout


def test_no_modules_import_each_other_in_a_circle():
    graph = grimp.build_graph("hushfit", cache_dir=None)
    # The top module names everything, lazily.
    modules = graph.modules - {"hushfit"}
    imports = {m: graph.find_modules_directly_imported_by(m) & modules for m in modules}
    assert set(graphlib.TopologicalSorter(imports).static_order()) == modules


def _reaches_inside(node):
    """Whether this opens a table, or takes a curator's rows or generator."""
    if isinstance(node, ast.Call) and isinstance(node.func, ast.Attribute):
        return node.func.attr == "open" and not node.args
    return isinstance(node, ast.Attribute) and node.attr in ("_parts", "_secret")


def test_tables_and_curators_are_opaque_outside_the_core():
    inside = {
        path.relative_to(SOURCE).parts[0]
        for path in SOURCE.rglob("*.py")
        if any(map(_reaches_inside, ast.walk(ast.parse(path.read_text(encoding="utf-8")))))
    }
    assert inside == {"_core", "_data"}
