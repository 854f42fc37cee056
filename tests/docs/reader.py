"""Follow the manual's examples as a reader would, but in one process."""

import contextlib
import doctest
import importlib.metadata
import io
import re
import runpy
import shlex
import sys
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parents[2]
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```", re.MULTILINE | re.DOTALL)
NOT_CODE = ("text", "toml", "json")
INSTALLERS = ("make", "pip")


def installed_with(name):
    """The distributions that installing this one brings, without extras."""
    found = {canonicalize_name(name)}
    for needed in map(Requirement, importlib.metadata.requires(name) or ()):
        if needed.marker is None or needed.marker.evaluate({"extra": ""}):
            found |= installed_with(needed.name)
    return found


class _Missing:
    def __init__(self, modules):
        self.modules = modules

    def find_spec(self, name, path=None, target=None):
        if name in self.modules:
            raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def hide_other_packages():
    """Leave importable only what `pip install .` provides."""
    provided = installed_with("hushfit")
    owners = importlib.metadata.packages_distributions()
    others = {
        m for m, names in owners.items() if provided.isdisjoint(map(canonicalize_name, names))
    }
    sys.meta_path.insert(0, _Missing(others - sys.stdlib_module_names))


def run_command(line):
    from hushfit._cli.main import main

    command, _, file = line.partition(" > ")
    program, *words = shlex.split(command, comments=True)
    if program in INSTALLERS:
        return
    output = open(file, "w", encoding="utf-8") if file else io.StringIO()  # noqa: SIM115
    with output, contextlib.redirect_stdout(output):
        if program == "python":
            (script,) = words
            runpy.run_path(script, run_name="__main__")
        else:
            assert program == "hushfit", f"cannot run {line!r}"
            assert main(words) == 0, line


def follow(text, folder):
    """Run a page's blocks in order, sharing their variables."""
    names = {"__name__": "__main__"}
    with contextlib.chdir(folder):
        for language, code in BLOCK.findall(text):
            if language == "python":
                exec(code, names)
            elif language == "sh":
                for line in code.replace("\\\n", "").splitlines():
                    run_command(line)
            else:
                assert language in NOT_CODE, f"a block marked {language!r} would not be run"


def failures_in_docstring(text, folder):
    test = doctest.DocTestParser().get_doctest(text, {}, "docstring", None, None)
    report = io.StringIO()
    with contextlib.chdir(folder):
        doctest.DocTestRunner(verbose=False).run(test, out=report.write)
    return report.getvalue()
