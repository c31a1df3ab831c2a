"""An archive holds none of the data, and does not show where it lay."""

import json
import shutil
import sys
from pathlib import Path
from types import SimpleNamespace

import in_process
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from pipeline.archive.archives import members
from project import units
from samples import blobs, task, write_pets

import selftrain
from selftrain.pipeline.config.objects import plain
from selftrain.pipeline.config.yaml_file import read

pytestmark = pytest.mark.usefixtures("blank_figures", "rough_shares")

STUDY = """
import os
from pathlib import Path
class Study:
    def generate(self, rows):
        return open(rows[0]).read()
    def train(self, data, N, weights):
        total = sum(float(open(f"{home}/parts/{{n}}.txt").read()) for n in (1, 2))  # in {home}
        total += float(os.popen("cat " + "../near/3.txt").read()) + float(open("../near/3.txt").read())
        return {{"value": total + float((Path.home() / "4.txt").read_text()) + len(data) + N * weights[1]}}
"""


@pytest.fixture
def home(tmp_path, monkeypatch):
    """The home of a user with a telling name, whose project is the working folder."""
    (tmp_path / "jane_doe/work").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "jane_doe"))
    monkeypatch.chdir(tmp_path / "jane_doe/work")
    return tmp_path / "jane_doe"


def holding(*words):
    return [
        name
        for name, content in members("x.zip").items()
        if any(w.encode() in name.encode() + content for w in words)
    ]


def restore_elsewhere(tmp_path, monkeypatch, originals):
    """Restore x.zip as another user, and put back each file that it asks for. Returns its experiments."""
    archive = Path("x.zip").absolute()
    (tmp_path / "other/work").mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "other"))
    monkeypatch.chdir(tmp_path / "other/work")
    assert "first put the data back" in in_process.command(".", "restore", archive, "--trust")
    for files in json.loads(Path("results/_archive/inputs.json").read_text()).values():
        for place in (Path(name).expanduser() for name in files):
            place.parent.mkdir(parents=True, exist_ok=True)
            if place.name in originals:
                shutil.copy(originals[place.name], place)
    shutil.rmtree(tmp_path / "jane_doe")
    return read(Path("config.yaml"))["experiments"]


def test_no_path_row_or_stray_file_of_a_table_leaves_and_the_rest_works_elsewhere(
    home, tmp_path, monkeypatch
):
    write_pets(home / "private", "a.csv"), write_pets(home / "near", "b.csv", seed=1)
    datasets = [str(home / "private/a.csv"), "../near/b.csv"]
    settings = task(datasets, N=20, M=40, trials=2, model="sklearn.neighbors:KNeighborsClassifier")
    Path("results/a").mkdir(parents=True)
    Path("results/a/mistakes.csv").write_text("who\nSECRET\n")
    in_process.run(Path.cwd(), {"a": settings}, only=in_process.TO_REPORT)
    before = xr.load_dataset("results/a/cube.nc")
    said = in_process.command(".", "archive", "x.zip", "--store")
    assert "results/a/mistakes.csv" in said and "pickles" in said and "warning" not in said
    assert holding("jane_doe", str(tmp_path), "private/", "near/", "SECRET") == []
    assert not [name for name in members("x.zip") if "store/initialize/" in name]
    assert {"data/results/report.html", "data/results/a/summary.csv"} <= members("x.zip").keys()
    xr.testing.assert_identical(xr.load_dataset("results/a/cube.nc"), before)

    experiments = restore_elsewhere(
        tmp_path, monkeypatch, {"a.csv": datasets[0], "b.csv": home / "near/b.csv"}
    )
    after = xr.load_dataset("results/a/cube.nc")
    xr.testing.assert_equal(after.drop_vars("dataset"), before.drop_vars("dataset"))
    cell = after.isel(dataset=0)
    assert selftrain.replay(cell, trial=1).accuracy == cell.accuracy.sel(trial=1).item()
    assert "Warning" not in in_process.command(
        ".", "export", "a", "model", "--at", f"dataset={cell.dataset.item()}"
    )
    assert in_process.plan(Path.cwd(), experiments).totals == units()
    assert in_process.plan(Path.cwd(), {"a": experiments["a"] | {"M": [40, 60]}}).totals == units(0, 4, 4)


def test_nothing_that_a_users_code_read_leaves_and_its_units_stay_valid(home, tmp_path, monkeypatch):
    names = ["work/rows.txt", "parts/1.txt", "parts/2.txt", "near/3.txt", "4.txt", "declared/5.txt"]
    originals = {Path(name).name: home / name for name in names}
    for name, path in originals.items():
        path.parent.mkdir(exist_ok=True)
        path.write_text("SECRET" if name == "rows.txt" else name[0])
    Path("mine.py").write_text(STUDY.format(home=home))
    settings = {
        "rows": [[str(originals["rows.txt"])]],
        "depends_on": "~/declared/5.txt",
        "weights": {1: 2, 0: 0},
    }
    before = in_process.cube(Path.cwd(), settings | {"task": "mine:Study", "N": [1, 2], "trials": 1})
    assert "mine.py has other paths" in in_process.command(".", "archive", "x.zip", "--store")
    assert holding("jane_doe", str(tmp_path), "SECRET") == []

    experiments = restore_elsewhere(tmp_path, monkeypatch, originals)
    assert in_process.plan(Path.cwd(), experiments).totals == units()
    assert selftrain.replay("results/a/cube.nc", trial=0, N=2) == {"value": before.value.sel(N=2).item()}
    again = in_process.cube(Path.cwd(), experiments["a"], recompute="generate")
    np.testing.assert_array_equal(again.value, before.value)


def test_data_frames_stay_at_home_and_prune_frees_those_and_the_embeddings_that_no_cube_uses(
    home, monkeypatch
):
    x, y = blobs(60)
    frame = pd.DataFrame(x).assign(label=y)
    old, new = (
        plain(task(rows, N=20, trials=1), Path("results")) for rows in (frame.assign(who="Ann"), frame)
    )
    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(__version__="6.1.0"))
    in_process.run(Path.cwd(), {"a": new}, only=("generate",))
    monkeypatch.delitem(sys.modules, "sentence_transformers")
    pending = json.loads(Path("results/a/.pending.json").read_text())
    pending["layout"]["attrs"]["encoder"] = "a" * 32
    Path("results/a/.pending.json").write_text(json.dumps(pending))
    for encoder in "ab":
        Path(f"results/store/embeddings/{encoder * 32}-code").mkdir(parents=True)
    in_process.command(".", "prune", "--yes")
    assert [path.name[0] for path in Path("results/store/embeddings").iterdir()] == ["a"]
    assert Path(new["dataset"]).exists() and not Path(old["dataset"]).exists()

    assert json.loads(in_process.cube(Path.cwd(), new).versions)["sentence-transformers"] == "6.1.0"
    in_process.command(".", "prune", "--yes")
    assert new["dataset"] in in_process.command(".", "archive", "x.zip") and Path(new["dataset"]).exists()
    assert not [name for name in members("x.zip") if "_data" in name]
    assert b"sentence-transformers==6.1.0" in members("x.zip")["data/requirements.txt"]
    in_process.command(".", "restore", "x.zip", "--to", "later")
    shutil.copytree("results/_data", "later/results/_data")
    assert "restored from an archive without a store" in in_process.command("later", "plan")


def test_the_ids_that_an_earlier_release_quoted_stay_at_home(home):
    in_process.command(".", "restore", Path(__file__).parents[2] / "fixtures/format-2/archive.zip")
    assert "'v85'" in xr.load_dataset("results/plain/cube.nc").attrs["pools"]
    in_process.command(".", "archive", "x.zip")
    assert holding("v85") == []
    in_process.command(".", "restore", "x.zip", "--to", "later")
    assert "pool_differs" in xr.load_dataset("later/results/plain/cube.nc").attrs["pools"]


def test_a_module_without_a_path_is_archived_as_it_is(home):
    source = b"def run(N, seed):\n    all = [N]\n    for x1 in all: return {'error': x1}\n"
    Path("mine.py").write_bytes(source)
    in_process.run(Path(), {"a": {"task": "mine:run", "N": 3, "trials": 1}})
    in_process.command(".", "archive", "x.zip")
    assert [text for name, text in members("x.zip").items() if name.endswith("/mine.py")] == [source]
