"""Record what a release promises: its public surface, and stored samples with their answers.

To pin a new release, install it, add samples below for whatever it newly stores, and run
`python -m release.record VERSION` in the `tests` folder. That writes `tests/release/VERSION`, which
the tests find by themselves. The folder of an earlier release is never recorded again or edited.
"""

import json
import pickle
import shutil
import sys
import tarfile
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from release import surface
from release.answers import GAUSSIAN_CHARGE, LEDGER, answers, table

import hushfit as hf
from hushfit import accounting as ac
from hushfit import audit, constraints, evaluation, local, losses, online, penalties, theory
from hushfit import solvers as sv
from hushfit import workspace as ws

ROWS = 3000
SCHEMA = """\
version = 1
rows = 3000
target = {type = "categorical", levels = ["no", "yes"]}

[columns]
age = {type = "numeric", lower = 17, upper = 90, mean = 45, spread = 12, missing = true}
price = {type = "numeric", lower = 0, upper = 100, decimal = ","}
smoker = {type = "boolean", mean = 0.5, missing = false}
town = {type = "categorical", levels = ["Köln", "north", "south"]}
grade = {type = "categorical", levels = [1, 2]}
seen = {type = "ignore"}
born = {type = "date", lower = 2019-01-01, upper = 2023-01-01, day_first = true}
"""
ESTIMATORS = {
    "LogisticRegression": "binary",
    "LinearSVC": "binary",
    "LinearRegression": "number",
    "Ridge": "number",
    "Lasso": "number",
    "ElasticNet": "number",
    "HuberRegressor": "number",
    "QuantileRegressor": "number",
    "PoissonRegressor": "count",
    "GeometricMedian": None,
}
PURE, REPLACE = {"delta": 0.0}, {"neighbors": "replace"}
SOLVERS = {
    "output": (sv.OutputPerturbation(), {}),
    "output_pure": (sv.OutputPerturbation(), PURE),
    "output_laplace": (sv.OutputPerturbation(noise="laplace"), {}),
    "output_gamma": (sv.OutputPerturbation(noise="gamma"), {}),
    "output_dimension_free": (sv.OutputPerturbation(dimension_free=True), {}),
    "objective": (sv.ObjectivePerturbation(), {}),
    "objective_pure": (sv.ObjectivePerturbation(), PURE),
    "objective_gamma": (sv.ObjectivePerturbation(noise="gamma"), REPLACE),
    "exponential": (sv.Exponential(), {}),
    "exponential_pure": (sv.Exponential(), PURE),
    "exponential_grid": (sv.Exponential(method="grid", points=256), {}),
    "exponential_localized": (sv.Exponential(localize=True, regularization=1.0), PURE),
    "exponential_langevin": (sv.Exponential(method="langevin", steps=10), {}),
    "exponential_langevin_pure": (sv.Exponential(method="langevin", steps=10), PURE),
    "noisy_gd": (sv.NoisyGD(steps=10), {}),
    "noisy_gd_pure": (sv.NoisyGD(steps=10), PURE),
    "noisy_sgd": (sv.NoisySGD(steps=10), {}),
    "noisy_sgd_replace": (sv.NoisySGD(steps=10), REPLACE),
    "noisy_sgd_one_row": (sv.NoisySGD(steps=500, schedule="one_row"), REPLACE),
    "laplace_sgd": (sv.LaplaceSGD(steps=10), {}),
    "laplace_sgd_pure": (sv.LaplaceSGD(steps=10), PURE),
    "laplace_sgd_one_row": (sv.LaplaceSGD(steps=500, schedule="one_row"), PURE | REPLACE),
    "pnsgd": (sv.PNSGD(), REPLACE),
    "pnsgd_fixed": (sv.PNSGD(order="fixed"), REPLACE),
    "pnsgd_random_stop": (sv.PNSGD(order="random_stop"), REPLACE),
    "pnsgd_epochs": (sv.PNSGD(epochs=5), REPLACE),
    "mirror_descent": (sv.MirrorDescent(steps=10, geometry="entropic"), {}),
    "frank_wolfe": (sv.FrankWolfe(steps=10), {}),
    "frank_wolfe_pure": (sv.FrankWolfe(steps=10), PURE),
    "random_projection": (sv.RandomProjection(inner=sv.NoisyGD(steps=10), dimension=2), {}),
}


def fitted(name, form="array", target=None, given=None, **options):
    X, targets = table(form, ROWS, 0)
    model = getattr(hf, name)(**{"epsilon": 4.0, "random_state": 0, **options})
    return model.fit(X, targets.get(target or ESTIMATORS[name]), **given or {})


def streamed(kind, form, **options):
    learner = kind(horizon=5, epsilon=4.0, random_state=0, **options)
    for seed in range(3):
        X, targets = table(form, ROWS, seed)
        learner.partial_fit(X, targets["binary" if hasattr(learner, "classes") else "number"])
    return learner


def searched(**options):
    X, targets = table("array", ROWS, 0)
    lasso = hf.Lasso(epsilon=4.0, random_state=0, **options)
    return evaluation.search(lasso, {"alpha": [0.01, 0.1]}, X, targets["number"], mean_runs=2)


def results():
    """One fresh object of each class that users receive but cannot name, and each estimator."""
    found = {name: fitted(name) for name in ESTIMATORS if name != "LogisticRegression"}
    found["LogisticRegression"] = fitted("LogisticRegression", "frame", intervals=True)
    found["summary"] = found["LogisticRegression"].summary()
    found["OnlineLogisticRegression"] = streamed(online.OnlineLogisticRegression, "frame")
    found["OnlineLinearRegression"] = streamed(online.OnlineLinearRegression, "array")
    return found


def _models(folder):
    people = {"groups": np.arange(ROWS) // 2}
    weights = {"sample_weight": 1 + np.arange(ROWS) % 3}
    logistic, schema = "LogisticRegression", hf.Schema.load(folder / "schemas/every_field.toml")
    found = {
        "multinomial": fitted(logistic, "frame", "three"),
        "multiclass_svm": fitted("LinearSVC", target="three"),
        "linear_intervals": fitted("LinearRegression", "frame", intervals=True),
        "poisson_intervals": fitted("PoissonRegressor", intervals=True, fit_intercept=False),
        "pure_intervals": fitted("LinearRegression", intervals=True, **PURE),
        "people": fitted(logistic, "frame", given=people),
        "people_replace": fitted("Ridge", given=people, **REPLACE),
        "people_pure": fitted("Ridge", given=people, **PURE),
        "weights": fitted("Ridge", given=weights, max_weight=3.0),
        "class_weight": fitted(logistic, class_weight="balanced"),
        "sparse": fitted(logistic, "sparse"),
        "declared": fitted(logistic, "frame", schema=schema),
        "pure": fitted(logistic, classes=["no", "yes"], **PURE),
        "replace": fitted(logistic, "frame", **REPLACE),
        "unseeded": fitted("Ridge", random_state=None),
        "median_pure": fitted("GeometricMedian", **PURE),
        "with_ledger": fitted("Ridge", epsilon=0.5, delta=1e-7, ledger=hf.Ledger(folder / LEDGER)),
        "search": searched().estimator,
        "search_pure": searched(**PURE).estimator,
        "online_pure": streamed(online.OnlineLinearRegression, "array", **PURE),
        "online_add_remove": streamed(
            online.OnlineLinearRegression, "array", neighbors="add_remove"
        ),
        "objective_multinomial": fitted(logistic, target="three", solver="objective_perturbation"),
        "weights_noisy_sgd": fitted("Ridge", given=weights, solver=sv.NoisySGD(steps=10)),
    }
    for name, (solver, options) in SOLVERS.items():
        found[name] = fitted(logistic, target="bit", classes=[0, 1], solver=solver, **options)
    for name in ("output", "objective", "exponential", "noisy_gd", "frank_wolfe"):
        found[f"people_{name}"] = fitted("Ridge", given=people, solver=SOLVERS[name][0])
    X, _ = table("array", ROWS, 0)
    line = hf.GeometricMedian(solver=sv.Exponential(method="exact"), random_state=0)
    found["exponential_exact"] = line.fit(X[:, :1])
    return found


def _ledgers(folder):
    gaussian = GAUSSIAN_CHARGE
    other, pure = {"epsilon": 0.5, "delta": 1e-6}, {"epsilon": 0.25, "delta": 0.0}
    histories = {
        "auto_gaussian": ("auto", 1e-5, [gaussian] * 3),
        "auto_past_sums": ("auto", 1e-5, [gaussian] * 24 + [pure]),
        "auto_sums": ("auto", 1e-5, [other, gaussian, pure]),
        "auto_empty": ("auto", 1e-5, []),
        "sum": ("sum", 1e-5, [gaussian, other]),
        "gaussian": ("gaussian", 1e-5, [gaussian] * 30 + [pure]),
        "pure_people": ("auto", None, [pure | {"unit": "person", **REPLACE}] * 2),
    }
    for name, (rule, delta, charges) in histories.items():
        ledger = hf.Ledger(folder / f"ledgers/{name}.db", 4.0, delta, rule=rule)
        for index, charge in enumerate(charges):
            ledger.charge(**{"neighbors": "add_remove", "purpose": f"étude {index}", **charge})


def _surveys(folder):
    X, targets = table("array", 20, 0)
    ball, ridge = constraints.L2Ball(2.0), penalties.L2(0.01)
    servers = {
        "gradient": local.Server("logistic", 3, epsilon=2.0, constraint=ball, penalty=ridge),
        "djw": local.Server(losses.Huber(0.5), 3, epsilon=2.0, mechanism="djw"),
        "level": local.FrequencyServer(["no", "yes"], epsilon=2.0),
    }
    for name, server in servers.items():
        request, clients = server.request(), [local.Client(2.0) for _ in X]
        reports = [
            c.report_level(request, word) if name == "level" else c.report_gradient(request, x, y)
            for c, x, y, word in zip(clients, X, targets["bit"], targets["binary"], strict=True)
        ]
        server.receive(reports.pop())
        (path := folder / "surveys" / name).mkdir()
        (path / "server.pickle").write_bytes(pickle.dumps(server))
        (path / "messages.jsonl").write_bytes(b"\n".join([request, *reports]))
    servers["gradient"].step()
    return [servers["gradient"].model(), servers["level"].frequencies()]


def _events():
    noise, steps = ac.Gaussian(2.0), {"lipschitz": 1.0, "step_size": 0.1, "diameter": 2.0}
    perturbed = {"smoothness": 0.25, "regularization": 5.0}
    return [
        *(kind(2.0) for kind in (ac.DiscreteGaussian, ac.DiscreteLaplace, ac.Laplace)),
        *(kind(0.5) for kind in (ac.ZCDP, ac.BoundedRange, ac.GaussianDP, ac.PureDP)),
        ac.ApproximateDP(0.5, 1e-7),
        ac.Composed((noise, ac.Repeated(ac.PoissonSampled(noise, 0.1), 5))),
        ac.FixedSizeSampled(noise, 10, 100),
        ac.HiddenPass(2.0, records=100, smoothness=1.0, **steps),
        ac.HiddenEpochs(2.0, epochs=3, batches=4, batch_size=5, smoothness=1.0, **steps),
        ac.ObjectivePerturbation(2.0, tolerance=1e-3, output_noise=0.1, **perturbed),
        ac.PureObjectivePerturbation(2.0, output_epsilon=0.1, **perturbed),
    ]


def _objects(folder, models):
    X, targets = table("array", ROWS, 0)
    y, ledger = targets["number"], hf.Ledger(folder / LEDGER)
    problem = theory.Problem(n=999, d=3, constraint=constraints.L2Ball(1.0))
    accountant, random = ac.Accountant(), np.random.default_rng(0)
    accountant.add(ac.Gaussian(2.0))
    domain, bits = {"a": [0, 1], "b": [0, 1]}, pd.DataFrame(1 * (X[:, :2] > 0), columns=["a", "b"])
    space = ws.Workspace(bits, domain, problems=500, random_state=0)
    margin_losses = "Distance Hinge Huber Logistic Poisson Quantile SmoothedHinge Squared"
    return {
        "search_result": searched(),
        "solution": hf.minimize("squared", X, y, constraint=constraints.L1Ball(5), random_state=0),
        "receipts": [models[name].receipt_ for name in SOLVERS],
        "schemas": [models["declared"].schema, models["multinomial"].schema_],
        "ledger": [ledger, ledger.budget, ledger.entries()[0]],
        "evaluation": evaluation.evaluate(
            models["pure"], X, targets["binary"], epsilon=2.0, random_state=0
        ),
        "audits": [
            audit.audit_pair(lambda t: t + random.laplace(), 0.0, 1.0, epsilon=1.0, runs=200),
            audit.Record(X[0], 1.0),
            audit.Replay(
                faults=(audit.Fault("sensitivity", "too large"),),
                releases=3,
                largest_ratio=1.5,
                error=None,
                untested_noise=(),
            ),
        ],
        "unfitted": [
            *(getattr(hf, name)(random_state=1) for name in ESTIMATORS),
            *(hf.Ridge(solver=solver, **options) for solver, options in SOLVERS.values()),
            hf.LogisticRegression(solver=sv.Auto(), class_weight={"yes": 2.0}, ledger=ledger),
            online.OnlineLogisticRegression(horizon=3, classes=[0, 1]),
            online.OnlineLinearRegression(horizon=3),
        ],
        "losses": [*(getattr(losses, n)() for n in margin_losses.split()), losses.Multinomial(3)],
        "own_losses": [
            losses.MarginLoss(slope=np.subtract),
            losses.GradientLoss(np.subtract, np.zeros(3)),
        ],
        "constraints": [
            constraints.Box([0, -1, 0], [1, 1, np.inf]),
            constraints.Hull(np.eye(3)),
            constraints.L1Ball(2.0),
            constraints.L2Ball(0.5),
            constraints.Simplex(),
            constraints.Unconstrained(),
        ],
        "penalties": [penalties.L1(0.1), penalties.L2(0.2), penalties.ElasticNet(0.3, 0.4)],
        "events": _events(),
        "accounting": [accountant, ac.analyze_laplace_sgd(2.0, records=99, steps=9, delta=1e-6)],
        "theory": [problem, theory.lower_bound(problem), theory.recommend(problem)],
        "workspace": [space.solve("logistic", ["a"], "b"), ws.advise(domain, problems=500)],
        "errors": [hf.BudgetExceeded("spent"), online.StateError("old"), local.MessageError("bad")],
    }


def _store(folder):
    class Writer(pickle.Pickler):
        def persistent_id(self, thing):
            return LEDGER if isinstance(thing, str) and thing == str(folder / LEDGER) else None

    for kind in ("models", "ledgers", "schemas", "states", "surveys", "pickles"):
        (folder / kind).mkdir(parents=True)
    (folder / "schemas/every_field.toml").write_text(SCHEMA, encoding="utf-8")
    unversioned = SCHEMA.removeprefix("version = 1\n")
    (folder / "schemas/unversioned_utf16.toml").write_text(unversioned, encoding="utf-16")
    _ledgers(folder)
    states, linear = folder / "states", online.OnlineLinearRegression
    streamed(online.OnlineLogisticRegression, "frame", state=states / "logistic.db")
    streamed(linear, "array", state=states / "linear.db", neighbors="add_remove")
    streamed(linear, "array", state=states / "pure.db", radius=3.0, average=False, **PURE)
    things = results() | _models(folder)
    for name, model in things.items():
        if hasattr(model, "save"):
            model.save(folder / f"models/{name}.json")
    things |= _objects(folder, things) | {"local_results": _surveys(folder)}
    for name, thing in things.items():
        with (folder / f"pickles/{name}.pickle").open("wb") as file:
            Writer(file).dump(thing)


def described():
    """The public surface, in three parts."""
    objects = {name: {"members": surface.members(thing)} for name, thing in results().items()}
    return {"names": surface.names(), "commands": surface.commands(), "objects": objects}


def _anonymous(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def record(destination):
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, "samples").resolve()
        _store(folder)
        copy = shutil.copytree(folder, Path(scratch, "copy"))
        names = sorted(path.relative_to(folder).as_posix() for path in folder.glob("*/*"))
        (folder / "answers.json").write_text(json.dumps({n: answers(copy, n) for n in names}))
        public = json.dumps(described(), indent=1)
        destination.mkdir()
        (destination / "surface.json").write_text(public + "\n")
        with tarfile.open(destination / "samples.tar.xz", "w:xz") as archive:
            for path in sorted(folder.iterdir()):
                archive.add(path, path.name, filter=_anonymous)


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    record(Path(__file__).parent / sys.argv[1])
