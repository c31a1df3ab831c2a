"""Nothing from an archive runs until `restore` is given --trust."""

import json
import pickle
import shutil
from pathlib import Path

import in_process
import netCDF4
import numpy as np
import pytest
from pipeline.archive.archives import FIXTURES, members, resealed, zipped
from project import units

import selftrain
from selftrain.core.errors import SelftrainWarning, UserError
from selftrain.pipeline.archive.restore import restore_archive
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.config.yaml_file import read
from selftrain.pipeline.store.parts import write_part

pytestmark = pytest.mark.usefixtures("blank_figures", "rough_shares")

MODULE = "open('imported', 'w').close()\ndef trial(seed):\n    return {'risk': 1}\n"
MINE = {"task": "mine:trial", "trials": 1}
DIGITS = {"task": "classification", "dataset": "digits", "N": 20}


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def archive_with(files):
    """An archive of a built-in task, with other files in its payload."""
    payload = {f"data/{name}": content for name, content in files.items()}
    return zipped(Path("x.zip"), resealed(members(FIXTURES / "archive.zip") | payload))


def config(settings):
    return {"config.yaml": json.dumps({"experiments": {"a": settings}}).encode()}


def test_every_way_to_an_archives_module_is_closed_until_it_is_trusted(tmp_path, monkeypatch):
    Path("mine.py").write_text(MODULE)
    in_process.run(tmp_path, {"a": MINE})
    in_process.command(".", "archive", "x.zip", "--store")
    said = in_process.command(".", "restore", "x.zip", "--to", "ours")
    assert "--trust" in said and "data back" not in said
    Path("imported").unlink()
    with pytest.raises(UserError, match="--trust"):
        load_config([Path("ours/config.yaml")])
    monkeypatch.chdir("ours")
    for attempt in (
        lambda: in_process.command(".", "plan"),
        lambda: in_process.command(".", "run"),
        lambda: in_process.command(".", "prune", "config.yaml"),
        lambda: selftrain.run(read(Path("config.yaml"))),
        lambda: selftrain.replay("results/a/cube.nc", trial=0),
    ):
        with pytest.raises(UserError, match=r"selftrain restore \S+x\.zip --trust"):
            attempt()
    assert not list(tmp_path.rglob("imported"))

    Path("mine.py").write_text(MODULE)  # the user's own is not the archive's
    assert in_process.plan(Path.cwd(), {"b": MINE}).totals == units()
    in_process.command(".", "restore", "../x.zip", "--trust")
    assert json.loads(in_process.command(".", "plan", "--json"))["total"] == units()


@pytest.mark.parametrize(
    "files",
    [
        config({"task": "os:getcwd"}),
        config(DIGITS | {"model": ["lda", "subprocess:run"], "model_options": {"args": ["true"]}}),
        config(DIGITS | {"model": "torch:load", "code_folder": "results/_code/x"}),
        config(DIGITS | {"model": "sklearn.datasets:load_files"}),
        config(DIGITS | {"model": "sklearn.svm:SVC", "code_folder": "results/zipped.npz"}),
        config({"task": "results.planted:trial"}) | {"results/planted.py": MODULE.encode()},
    ],
)
def test_a_config_cannot_call_what_is_installed_or_planted(files):
    (path,) = restore_archive(archive_with(files), Path())
    with pytest.raises(UserError, match="--trust"):
        load_config([path])


def test_a_cube_cannot_either_and_an_exported_model_is_not_loaded():
    with netCDF4.Dataset(shutil.copy(FIXTURES / "cube.nc", "cube.nc"), "a") as cube:
        cube.config = json.dumps({"seed": 0, "experiments": {"tiny": {"task": "os:getcwd"}}})
    files = {"results/tiny/cube.nc": Path("cube.nc").read_bytes(), "results/model/model.joblib": b"."}
    restore_archive(archive_with(files), Path())
    with pytest.raises(UserError, match="--trust"):
        selftrain.replay("results/tiny/cube.nc", trial=0)
    with pytest.raises(UserError, match="--trust"):
        in_process.command(".", "predict", "results/model", "rows.csv")


def test_built_in_tasks_and_scikit_learns_classifiers_need_no_trust():
    said = in_process.command(".", "restore", archive_with(config(DIGITS | {"model": "sklearn.svm:SVC"})))
    assert "--trust" not in said and load_config([Path("config.yaml")]).experiments


@pytest.mark.parametrize("array", ["pickle", "model"])
def test_pickles_enter_the_store_only_with_trust(array):
    dumped = np.frombuffer(pickle.dumps([1], protocol=0), np.uint8)[None, None]
    record = {"labels": {}, "backend": "", "notes": [], "device": "cpu", "versions": {}}
    part = write_part(Path("results/store/initialize"), ["0" * 32], range(1), {array: dumped}, record)
    archive = archive_with({str(path): path.read_bytes() for path in part.parent.iterdir()})
    shutil.rmtree("results")
    in_process.command(".", "merge", archive)
    with pytest.warns(SelftrainWarning, match="--trust"):
        restore_archive(archive, Path("wary"))
    restore_archive(archive, Path("trusting"), trust=True)
    assert [Path(folder, part).exists() for folder in (".", "wary", "trusting")] == [False, False, True]


@pytest.mark.parametrize(
    "files",
    [
        {"config.yaml": b"__use_yte__: true\nseed: ?1"},
        {"results/tiny/.pending.json": b"{}"},
        {"results/_untrusted/a.json": b"{}"},
    ],
)
def test_what_snakemake_or_a_later_command_would_act_on_is_refused(files):
    with pytest.raises(UserError, match="never writes"):
        restore_archive(archive_with(files), Path("new"))
    assert not Path("new").exists()
