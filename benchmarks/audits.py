"""For docs/benchmarks.md: the epsilon that an attack proves for each solver's claim of 1."""

import argparse

from hushfit import InputError
from hushfit.audit import audit_solver
from hushfit.solvers._registry import SOLVERS

COLUMNS = {
    "Logistic": {},
    "Linear, replace": {"model": "linear", "neighbors": "replace"},
    "Logistic, delta 0": {"delta": 0.0, "canaries": 1, "runs": 1000},
}
LONG_RUNS = 2500


def bound(solver, seed, **options):
    try:
        found = audit_solver(solver, epsilon=1.0, random_state=seed, **options)
    except InputError as refusal:
        if "needs" not in str(refusal):
            raise
        return "refused"
    return f"{int(found.epsilon_lower_bound * 100) / 100:.2f}"


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("solvers", nargs="*", default=list(SOLVERS))
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"| Solver | {' | '.join(COLUMNS)} |\n|---|{'--:|' * len(COLUMNS)}")
    for solver in arguments.solvers:
        cells = [bound(solver, arguments.seed, **options) for options in COLUMNS.values()]
        print(f"| `{solver}` | {' | '.join(cells)} |", flush=True)
    if "noisy_gd" in arguments.solvers:
        print(
            f"\nnoisy_gd, {LONG_RUNS:,} runs: {bound('noisy_gd', arguments.seed, runs=LONG_RUNS)}"
        )


if __name__ == "__main__":
    main()
