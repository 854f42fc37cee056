"""What is asked of each stored thing, both when it is recorded and when it is tested."""

import datetime
import json
import math
import os
import pickle
import shutil
from collections.abc import Mapping

import numpy as np
import pandas as pd
import scipy.sparse
from release.surface import command_line

import hushfit as hf
from hushfit import local, online

LEDGER = "ledgers/auto_gaussian.db"
GAUSSIAN_CHARGE = {"epsilon": 0.5, "delta": 1e-7, "mu": 0.11, "extra_delta": 1e-8}


def table(form, rows, seed):
    """Features in one form, and a target of each kind. RandomState's stream never changes."""
    random = np.random.RandomState(seed)
    numbers = random.uniform(-1, 1, (rows, 3))
    margin = numbers @ [2.0, -1.0, 0.0] + random.logistic(size=rows) / 2
    targets = {
        "binary": np.where(margin > 0, "yes", "no"),
        "bit": (margin > 0).astype(int),
        "three": np.digitize(margin, [-0.7, 0.7]),
        "number": 10 + 3 * margin,
        "count": random.poisson(np.exp(numbers[:, 0])),
    }
    if form != "frame":
        sparse = scipy.sparse.csr_array(numbers * (np.abs(numbers) > 0.4))
        return {"array": numbers, "sparse": sparse}[form], targets
    days = pd.Timestamp("2020-01-01") + pd.to_timedelta(random.randint(900, size=rows), unit="D")
    columns = {
        "age": np.where(np.arange(rows) % 5 == 4, np.nan, 45 + 20 * numbers[:, 0]),
        "price": [f"{50 + 30 * value:.2f}".replace(".", ",") for value in numbers[:, 1]],
        "smoker": numbers[:, 2] > 0,
        "town": random.choice(["Köln", "north", "south"], rows),
        "grade": pd.Categorical(random.choice([1, 2], rows)),
        "seen": days,
        "born": days.strftime("%d/%m/%Y"),
    }
    return pd.DataFrame(columns), targets


def plain(value):
    """The public content of a value, as JSON. Classes are left unnamed, since they may move."""
    if isinstance(value, np.ndarray | np.generic):
        return plain(value.tolist())
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, datetime.date):
        return value.isoformat()
    if isinstance(value, os.PathLike):
        return os.path.basename(value)
    if isinstance(value, hf.Ledger):
        return plain({"budget": value.budget, "entries": value.entries()})
    if isinstance(value, Mapping):
        return {str(key): plain(entry) for key, entry in value.items()}
    if isinstance(value, list | tuple) and not hasattr(value, "_fields"):
        return [plain(entry) for entry in value]
    found = {name: getattr(value, name, len) for name in dir(value) if not name.startswith("_")}
    return {name: plain(entry) for name, entry in found.items() if not callable(entry)}


def differences(old, new, place="", tolerance=1e-9):
    """Where `new` departs from `old`. A mapping may have gained keys."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key, entry in old.items():
            yield from differences(entry, new.get(key, "(absent)"), f"{place}.{key}", tolerance)
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, pair in enumerate(zip(old, new, strict=True)):
            yield from differences(*pair, f"{place}[{index}]", tolerance)
    elif isinstance(old, float) and isinstance(new, int | float):
        both_nan = math.isnan(old) and math.isnan(new)
        if not (both_nan or math.isclose(old, new, rel_tol=tolerance, abs_tol=tolerance * 1e-6)):
            yield f"{place} was {old!r} and is {new!r}"
    elif old != new:
        yield f"{place} was {old!r:.200} and is {new!r:.200}"


def _predictions(model):
    """The frame has a number out of bounds, an unknown level and a gap."""
    X, _ = table("frame" if hasattr(model, "feature_names_in_") else "array", 6, 1)
    if isinstance(X, pd.DataFrame):
        X.loc[0, ["age", "town"]] = 1e6, "elsewhere"
    methods = "predict", "predict_proba", "decision_function"
    return {name: getattr(model, name)(X) for name in methods if hasattr(model, name)}


def _estimator(model):
    found = {"class": type(model).__name__, "parameters": model.get_params(), "state": model}
    if hasattr(model, "receipt_"):
        found["predictions"] = _predictions(model)
        found["columns"] = [[n, type(c).__name__] for n, c in model.schema_.columns.items()]
        found["events"] = [type(line.event).__name__ for line in model.receipt_.releases]
        if getattr(model, "intervals", False):
            summary = model.summary()
            found["summary"] = [summary, summary.conf_int(), summary.cov_params()]
    return found


def of_model(path):
    status, printed = command_line("verify", path, "--json")
    verdict = json.loads(printed)
    # A sharper accountant may price the same releases lower.
    verdict["epsilon"] = verdict["epsilon"] <= verdict["claimed_epsilon"] * (1 + 1e-9)
    return {**_estimator(hf.load(path)), "verify": [status, verdict]}


def admitted(path, charge, most=12):
    """How many times in a row, up to `most`, a copy of the ledger admits the charge."""
    ledger = hf.Ledger(shutil.copy(path, path.with_suffix(".copy")))
    for count in range(most):
        try:
            ledger.charge(**charge)
        except (hf.BudgetExceeded, hf.LedgerError) as refusal:
            return [count, type(refusal).__name__]
    return [most, None]


def of_ledger(path):
    ledger = hf.Ledger(path)
    last = ledger.entries()[-1:]
    same = {"neighbors": "add_remove", "unit": "row"}
    same |= {key: getattr(entry, key) for entry in last for key in same}
    charges = [
        GAUSSIAN_CHARGE | same,
        {"epsilon": 1.0, "delta": 1e-6, **same},
        {"epsilon": 0.7, "delta": 0.0, **same},
        {"epsilon": 1.0, "delta": 0.0, "neighbors": "replace", "unit": "row"},
        {"epsilon": 9.0, "delta": 0.0, **same},
    ]
    counts = [admitted(path, charge) for charge in charges]
    return {"content": ledger, "spent": ledger.spent, "left": ledger.left, "admitted": counts}


def of_schema(path):
    schema = hf.Schema.load(path)
    return {"schema": schema, "kinds": [type(c).__name__ for c in schema.columns.values()]}


def of_state(path):
    """The learner, and then the batches left to it. Those draw fresh noise, so only counts stay."""
    learner = online.resume(path)
    found = plain(_estimator(learner))
    X, targets = table("frame" if hasattr(learner, "feature_names_in_") else "array", 200, 2)
    y = targets["binary" if hasattr(learner, "classes_") else "number"]
    found["later"] = []
    for _ in range(learner.horizon):
        try:
            learner = online.resume(path).partial_fit(X, y)
        except hf.BudgetExceeded:
            break
        found["later"].append([learner.batches_, np.isfinite(learner.coef_).all()])
    learner.save(path.with_suffix(".json"))
    found["verify"] = command_line("verify", path.with_suffix(".json"))[0]
    return found


def of_survey(path):
    """A server that was pickled within a round takes stored reports, and one made today."""
    server = pickle.loads((path / "server.pickle").read_bytes())
    request, *reports = (path / "messages.jsonl").read_bytes().splitlines()
    for report in reports:
        server.receive(report)
    client = local.Client(2.0)
    if isinstance(server, local.FrequencyServer):
        found = plain(server.frequencies())
        server.receive(client.report_level(request, "yes"))
        return {"result": found, "reports": server.frequencies().reports_}
    late = pickle.loads(pickle.dumps(server))
    late.receive(client.report_gradient(request, [0.1, 0.2, 0.3], 1))
    server.step()
    late.step()
    return {"result": server.model(), "reports": late.model().reports_}


def unpickle(path):
    """A pickled ledger holds an absolute path, so the samples hold a placeholder for it."""
    with path.open("rb") as file:

        class Reader(pickle.Unpickler):
            def persistent_load(self, name):
                return str((path.parents[1] / name).resolve())

        return Reader(file).load()


def _used(thing):
    """What the methods of an object answer, where its attributes do not show that it works."""
    point = np.array([0.9, -2.0, 0.4])
    uses = {
        "project": lambda: thing.project(point),
        "prox": lambda: thing.value(point),
        "slope_bound": lambda: [thing.slope_bound, thing.lipschitz(row_norm=2.0)],
        "conf_int": lambda: [thing.conf_int(), thing.cov_params()],
        "epsilon_by_method": lambda: round(thing.epsilon(1e-6), 2),
        "reports_": lambda: hasattr(thing, "predict") and thing.predict([point]),
        "estimator": lambda: _estimator(thing.estimator),
    }
    return {name: use() for name, use in uses.items() if hasattr(thing, name)}


def _object(thing):
    if isinstance(thing, list):
        return [_object(entry) for entry in thing]
    repr(thing)
    if hasattr(thing, "get_params"):
        return _estimator(thing)
    return {"class": type(thing).__name__, "state": thing, "uses": _used(thing)}


def of_pickle(path):
    return _object(unpickle(path))


ASKED = {
    "models": of_model,
    "ledgers": of_ledger,
    "schemas": of_schema,
    "states": of_state,
    "surveys": of_survey,
    "pickles": of_pickle,
}


def answers(folder, name):
    """The answers of one sample. They may change it, so `folder` must be a copy."""
    return plain(ASKED[name.partition("/")[0]](folder / name))
