"""Excess risk against the number of problems: a workspace, composition and one noisy histogram.

    python benchmarks/many_problems.py [TABLE ...] [--binned COLUMNS] [--problems K ...]

A table is a Parquet or CSV file, by default Adult. A problem regresses one column on 3 to 5 others:
least squares for a number, and otherwise logistic regression for the commonest level. Its error is
the excess risk on the table's own rows, over the risk of the best constant.

The workspace learns all levels within its budget. Composition fits each problem by itself, with an
equal share of the budget added up in the best way known, and is given an exact schema for free.
With --binned, only the first few columns and the last are kept, cut to at most 5 public levels, so
that a histogram can be held. --histogram scores it, made non-negative in the better of two ways.

Each tail of a number is winsorised by --tail. Otherwise a few gross outliers set the exact schema's
bounds, and decide the mean error of composition whatever its budget.

The crossover is found for the mean error, with an 80% bootstrap interval over the problems, and for
the median problem, which a few hard ones cannot decide. The regret is the mean error of the advised
method over that of the better one, interpolated between the counts that were measured.
"""

import argparse
import functools
import math
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
from crossover import print_crossover
from scipy.special import expit

import hushfit
from hushfit import workspace
from hushfit.accounting import gaussian_epsilon, gaussian_mu

ADULT = Path(__file__).parents[1] / "examples" / "data" / "adult_train.csv.gz"
LEVELS = 5


def read(path, rows=None, columns=None):
    """Numbers as floats, and all else as text."""
    frame = pd.read_parquet(path) if path.suffix == ".parquet" else pd.read_csv(path)
    frame = frame.iloc[:, :columns]
    numbers = [name for name in frame.select_dtypes("number") if frame[name].nunique() > 2]
    frame = frame.dropna(subset=numbers).reset_index(drop=True)[:rows]
    for name in frame.drop(columns=numbers):
        frame[name] = "is " + frame[name].astype(object).map(str)
    return frame.astype({k: float if k in numbers else "category" for k in frame})


def winsorised(frame, tail):
    def cut(cells):
        lower, upper = cells.quantile([tail, 1 - tail], interpolation="nearest")
        return cells.clip(lower, upper) if lower < upper else cells

    return pd.DataFrame({k: cut(v) if v.dtype == float else v for k, v in frame.items()})


def binned(frame, count):
    def cut(cells):
        if cells.dtype != float:
            common = cells.value_counts().index[: LEVELS - 1]
            return cells.astype(object).where(cells.isin(common), "rest")
        edges = np.unique(cells.quantile(np.arange(1, LEVELS) / LEVELS))
        return cells.groupby(np.searchsorted(edges, cells)).transform("mean")

    return pd.DataFrame({name: cut(frame[name]) for name in [*frame][: count - 1] + [*frame][-1:]})


def best_weights(X, y, shares, is_logistic):
    """By Newton's method. The slight ridge keeps separated levels finite."""
    weights = np.zeros(X.shape[1])
    for _ in range(10 if is_logistic else 1):
        means = expit(X @ weights) if is_logistic else X @ weights
        curvature = shares * means * (1 - means) if is_logistic else shares
        hessian = (X.T * curvature) @ X + 1e-6 * np.eye(len(weights))
        weights -= np.linalg.solve(hessian, (shares * (means - y)) @ X + 1e-6 * weights)
    return weights


class Problem:
    def __init__(self, frame, target, features):
        self.frame, self.target, self.features = frame, target, features
        self.is_logistic = frame[target].dtype != float
        self.level = frame[target].mode()[0] if self.is_logistic else None

    def targets(self, rows):
        cells = rows[self.target]
        return np.asarray(cells == self.level if self.level else cells, float)

    def design(self, rows):
        X = pd.get_dummies(rows[self.features], dtype=float)
        numbers = self.frame[[name for name in self.features if name in X]]
        X[numbers.columns] = (X[numbers.columns] - numbers.mean()) / numbers.std()
        return X.assign(intercept=1.0).to_numpy()

    def risk(self, margins):
        y = self.targets(self.frame)
        losses = np.logaddexp(0, margins) - y * margins if self.is_logistic else (margins - y) ** 2
        return losses.mean()

    def risk_of_fit_to(self, rows, shares):
        weights = best_weights(self.design(rows), self.targets(rows), shares, self.is_logistic)
        return self.risk(self.design(self.frame) @ weights)

    @functools.cached_property
    def least_and_constant_risk(self):
        mean, rows = self.targets(self.frame).mean(), len(self.frame)
        constant = self.risk(math.log(mean / (1 - mean)) if self.is_logistic else mean)
        return self.risk_of_fit_to(self.frame, np.full(rows, 1 / rows)), constant

    def error(self, risk):
        least, constant = self.least_and_constant_risk
        return (risk - least) / constant

    def solved_in(self, space):
        if not self.is_logistic:
            return space.solve("squared", self.features, self.target)
        return space.solve("logistic", self.features, lambda p: p[self.target] == self.level)

    def error_of_answer(self, answer, space):
        weights, margins = dict(zip(answer.features, answer.weights, strict=True)), answer.intercept
        for name in self.features:
            cells = self.frame[name]
            if name in weights:
                margins = margins + weights[name] * cells.to_numpy().clip(*space.bounds[name])
            else:
                own = {level: weights.get(f"{name}={level}", 0.0) for level in space.domain[name]}
                codes, levels = pd.factorize(cells)
                effects = [own.get(level, own.get("(other)", 0.0)) for level in levels]
                margins = margins + np.take(effects, codes)
        return self.error(self.risk(margins))

    def error_of_composition(self, budget, seed):
        def described(cells):
            if cells.dtype != float:
                return hushfit.Categorical(tuple(cells.value_counts().index), missing=False)
            return hushfit.Numeric(cells.min(), cells.max(), cells.mean(), cells.std(), False)

        X, y = self.frame[self.features], self.targets(self.frame)
        columns = {name: described(cells) for name, cells in X.items()}
        if self.is_logistic:
            options = {"schema": hushfit.Schema(columns), "classes": [0.0, 1.0], **budget}
            model = hushfit.LogisticRegression(random_state=seed, **options).fit(X, y)
            return self.error(self.risk(model.decision_function(X)))
        schema = hushfit.Schema(columns, described(self.frame[self.target]))
        model = hushfit.LinearRegression(schema=schema, random_state=seed, **budget).fit(X, y)
        return self.error(self.risk(model.predict(X)))

    def error_of_histogram(self, counts, domain):
        names = [name for name in domain if name in (self.target, *self.features)]
        others = tuple(k for k, name in enumerate(domain) if name not in names)
        points = pd.MultiIndex.from_product([domain[name] for name in names], names=names)
        shares = non_negative(counts.sum(axis=others).ravel(), len(self.frame)) / len(self.frame)
        return self.error(self.risk_of_fit_to(points.to_frame(index=False), shares))


def draw_problems(frame, count, rng):
    """All different, as far as the columns allow."""
    drawn = {}
    for _ in range(20 * count):
        size = min(rng.integers(4, 7), frame.shape[1])
        target, *features = rng.choice(list(frame), size, replace=False).tolist()
        drawn.setdefault((target, frozenset(features)), (target, features))
    return [Problem(frame, *names) for names in (list(drawn.values()) * count)[:count]]


def non_negative(counts, total):
    """The nearest non-negative counts with this total."""
    descending = np.sort(counts, axis=None)[::-1]
    shift = ((descending.cumsum() - total) / np.arange(1, counts.size + 1)).max()
    return np.maximum(counts - shift, 0)


def share_of(problems, epsilon, delta):
    if not delta:
        return {"epsilon": epsilon / problems, "delta": 0}
    mu = gaussian_mu(epsilon, delta) / math.sqrt(problems)
    return {"epsilon": gaussian_epsilon(mu, delta), "delta": delta}


def histogram_errors(frame, domain, problems, rng, epsilon, delta):
    counts = np.zeros([len(levels) for levels in domain.values()])
    np.add.at(counts, tuple(pd.Categorical(frame[k], domain[k]).codes for k in domain), 1)
    if delta:
        counts += rng.normal(0, 1 / gaussian_mu(epsilon, delta), counts.shape)
    else:
        counts += rng.laplace(0, 1 / epsilon, counts.shape)
    ways = counts, non_negative(counts, len(frame))
    return min(([p.error_of_histogram(way, domain) for p in problems] for way in ways), key=np.mean)


def workspace_errors(frame, domain, problems, judged, count, seed, **options):
    """The problems are taken `count` at a time, each lot with a new workspace."""
    errors = {}
    for number, problem in enumerate(problems):
        if number % count == 0:
            seeded = {"random_state": 10**6 * seed + 1000 * count + number, **options}
            space = workspace.Workspace(frame, domain, problems=count, **seeded)
        answer = problem.solved_in(space)
        if problem in judged:
            errors[problem] = problem.error_of_answer(answer, space)
    return [errors[problem] for problem in judged]


def separate_errors(frame, names, counts, budget):
    """A row for each count. Also the exact risks, which are as slow to find."""
    problems = [Problem(frame, *own) for own in names]
    errors = [
        [
            p.error_of_composition(share_of(n, **budget), 1000 * n + k)
            for k, p in enumerate(problems)
        ]
        for n in counts
    ]
    return np.array(errors), [p.least_and_constant_risk for p in problems]


def compare(name, frame, domain, arguments):
    budget, counts = {"epsilon": arguments.epsilon, "delta": arguments.delta}, arguments.problems
    options, rng = {"method": arguments.method, **budget}, np.random.default_rng(arguments.seed)
    drawn = draw_problems(frame, max(*counts, arguments.judged), rng)
    judged, ours = drawn[: arguments.judged], []
    cached = joblib.Memory(arguments.cache, verbose=0).cache(separate_errors)
    theirs, risks = cached(frame, [(p.target, p.features) for p in judged], counts, budget)
    for problem, own in zip(judged, risks, strict=True):
        problem.least_and_constant_risk = own
    histogram = (
        histogram_errors(frame, domain, judged, rng, **budget) if arguments.histogram else []
    )
    for count, separate in zip(counts, theirs, strict=True):
        asked = rng.permutation(drawn[: max(count, len(judged))]) if arguments.ask_all else judged
        seeds = range(arguments.seed, arguments.seed + arguments.runs)
        runs = [workspace_errors(frame, domain, asked, judged, count, k, **options) for k in seeds]
        cells = [
            f"{np.mean(e):.2g} ({np.max(e):.2g})" for e in (runs, separate, histogram) if len(e)
        ]
        print(f"| {name} | {count:,} | {' | '.join(cells)} |", flush=True)
        ours.append(np.mean(runs, axis=0))
    if len(ours) > 1:
        advised = workspace.advise(domain, problems=1, rows=len(frame), **options).crossover
        print_crossover(name, counts, np.array(ours), theirs, advised, rng)


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("tables", type=Path, nargs="*", default=[ADULT])
    parser.add_argument("--binned", type=int, metavar="COLUMNS")
    parser.add_argument("--shape", type=int, nargs=2, help="keep so many rows and columns")
    parser.add_argument("--problems", type=int, nargs="+", default=[2, 8, 32, 128, 512])
    parser.add_argument("--judged", type=int, default=60, help="how many problems are scored")
    parser.add_argument("--ask-all", action="store_true", help="also ask those that are not")
    parser.add_argument("--runs", type=int, default=1, help="of the workspace, at each count")
    parser.add_argument("--tail", type=float, default=0.001, help="the share to winsorise")
    parser.add_argument("--histogram", action="store_true", help="with --binned, also score that")
    parser.add_argument("--cache", help="a folder for the separate fits; empty it if they change")
    parser.add_argument("--method", default="auto")
    parser.add_argument("--epsilon", type=float, default=1.0)
    parser.add_argument("--delta", type=float, default=1e-6)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    arguments.problems.sort()
    warnings.simplefilter("ignore")
    print("| Table | Problems | Workspace: mean (worst) | Composition | One histogram |")
    print("|---|---|---|---|---|")
    for path in arguments.tables:
        frame = winsorised(read(path, *arguments.shape or ()), arguments.tail)
        domain = dict.fromkeys(frame)
        if arguments.binned:
            frame = binned(frame, arguments.binned)
            domain = {name: sorted(cells.unique().tolist()) for name, cells in frame.items()}
        compare(path.name.split(".")[0], frame, domain, arguments)


if __name__ == "__main__":
    main()
