"""Whatever a release stored opens whole, and gives the answers that it gave then."""

import json
import shutil
import tarfile
from pathlib import Path

import pytest
from release.answers import GAUSSIAN_CHARGE, admitted, answers, differences, plain, table, unpickle
from sklearn.base import clone

import hushfit as hf

ARCHIVES = {path.parent.name: path for path in Path(__file__).parent.glob("*/samples.tar.xz")}


def recorded(release):
    with tarfile.open(ARCHIVES[release]) as archive:
        return json.load(archive.extractfile("answers.json"))


ANSWERS = {release: recorded(release) for release in sorted(ARCHIVES)}
SAMPLES = [(release, name) for release, names in ANSWERS.items() for name in names]


@pytest.fixture(scope="module")
def unpacked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("releases")
    for release, path in ARCHIVES.items():
        shutil.unpack_archive(path, folder / release, filter="data")
    return folder


@pytest.mark.parametrize(("release", "name"), SAMPLES)
def test_a_sample_gives_its_answers(release, name, unpacked, tmp_path):
    folder, kind = unpacked / release, name.partition("/")[0]
    if kind in ("ledgers", "states"):
        folder = shutil.copytree(folder / kind, tmp_path / kind).parent
    assert list(differences(ANSWERS[release][name], answers(folder, name))) == []


@pytest.mark.parametrize("release", ANSWERS)
def test_an_old_model_or_pickle_can_be_saved_again(release, unpacked, tmp_path):
    for path in sorted((unpacked / release / "models").iterdir()):
        old = hf.load(path)
        for model in (old, unpickle(path.parents[1] / f"pickles/{path.stem}.pickle")):
            model.save(tmp_path / "again.json")
            assert plain(hf.load(tmp_path / "again.json")) == plain(old), path.name


@pytest.mark.filterwarnings("ignore::hushfit.PrivacyWarning", "ignore::hushfit.DataWarning")
@pytest.mark.parametrize("release", ANSWERS)
def test_an_unpickled_estimator_fits_and_charges_its_ledger(release, unpacked, tmp_path):
    folder = shutil.copytree(unpacked / release, tmp_path / release)
    estimators = [clone(model) for model in unpickle(folder / "pickles/unfitted.pickle")]
    (model,) = (model for model in estimators if model.ledger is not None)
    before = len(model.ledger.entries())
    X, targets = table("array", 3000, 0)
    model.set_params(random_state=0).fit(X, targets["binary"])
    assert model.score(X, targets["binary"]) > 0.7
    assert len(model.ledger.entries()) == before + 1


@pytest.mark.parametrize(
    ("name", "count"), [("auto_gaussian", 64), ("auto_past_sums", 35), ("gaussian", 31)]
)
def test_a_first_release_ledger_runs_out_where_it_did(name, count, unpacked, tmp_path):
    path = Path(shutil.copy(unpacked / f"0.1.0/ledgers/{name}.db", tmp_path))
    charge = GAUSSIAN_CHARGE | {"neighbors": "add_remove"}
    assert admitted(path, charge, most=99) == [count, "BudgetExceeded"]
