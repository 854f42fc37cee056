"""Every public name has a docstring whose examples run, and a place in the reference."""

import importlib
import inspect
import re

import pytest
from docs.reader import ROOT, failures_in_docstring

import hushfit as hf

MODULES = ["hushfit", *(f"hushfit.{name}" for name in (*hf._MODULES, "solvers.nonprivate"))]
PUBLIC = {
    f"{module.__name__}.{name}": getattr(module, name)
    for module in map(importlib.import_module, MODULES)
    for name in module.__all__
}


def docstrings():
    """Those of public classes and functions, and of the methods that hushfit gives the classes."""
    for name, value in PUBLIC.items():
        if inspect.isfunction(value):
            yield name, inspect.getdoc(value)
        elif inspect.isclass(value):
            # A dataclass with no docstring is given its signature as one.
            own = inspect.cleandoc(vars(value).get("__doc__") or "")
            yield name, None if own.startswith(f"{value.__name__}(") else own
            for attribute, member in inspect.getmembers(value):
                function = member.fget if isinstance(member, property) else member
                is_ours = inspect.isroutine(function) and "hushfit" in str(
                    getattr(function, "__module__", "")
                )
                if is_ours and not attribute.startswith("_"):
                    yield f"{name}.{attribute}", inspect.getdoc(member)


DOCSTRINGS = dict(docstrings())
EXAMPLES = {text: name for name, text in DOCSTRINGS.items() if text and ">>>" in text}


def test_every_public_name_has_a_docstring():
    assert "hushfit.Ridge.fit" in DOCSTRINGS
    assert [name for name, text in DOCSTRINGS.items() if not text] == []


def test_every_public_name_is_in_the_reference():
    pages = "".join(page.read_text("utf-8") for page in (ROOT / "docs/reference").glob("*.md"))
    listed = set(re.findall(r"^::: (\S+)", pages, re.MULTILINE))
    assert [name for name in PUBLIC if listed.isdisjoint([name, name.rpartition(".")[0]])] == []


@pytest.mark.parametrize("text", EXAMPLES, ids=EXAMPLES.get)
def test_the_examples_of_a_docstring_run(text, plain_install, checkout):
    assert "+SKIP" not in text
    assert plain_install(failures_in_docstring, text, checkout) == ""


def test_a_wrong_example_fails(tmp_path):
    assert "Expected" in failures_in_docstring(">>> 1 + 1\n3", tmp_path)
