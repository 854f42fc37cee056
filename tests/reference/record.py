"""Record the reference fits again, after a change that is meant to alter them.

`python tests/reference/record.py [NAME ...]` takes names or patterns such as "poisson-*", and by
default every case. A file is rewritten only if its test would fail, and the first difference is
printed. A change that only moves or renames code must leave every file as it is.
"""

import fnmatch
import json
import sys
from pathlib import Path

if __name__ == "__main__":
    sys.path[0] = str(Path(__file__).resolve().parents[1])

from reference.cases import CASES
from reference.portable import fitting
from release.answers import differences

FOLDER = Path(__file__).parent / "fits"
TOLERANCE = 1e-6


def departures(name, found):
    return list(
        differences(json.loads((FOLDER / f"{name}.json").read_text()), found, name, TOLERANCE)
    )


def record(name, found):
    path = FOLDER / f"{name}.json"
    if changes := departures(name, found) if path.exists() else [f"{name} is new"]:
        print(changes[0])
        short = json.loads(json.dumps(found), parse_float=lambda text: float(f"{float(text):.12g}"))
        lines = (f"{json.dumps(key)}: {json.dumps(value)}" for key, value in short.items())
        path.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    with fitting() as figures:
        for pattern in sys.argv[1:] or ["*"]:
            for name in fnmatch.filter(CASES, pattern) or sys.exit(f"no case matches {pattern!r}"):
                record(name, figures(name))
