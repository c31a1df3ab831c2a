"""What is printed, archived or exported is current, and only our own files are ever deleted."""

import json
from pathlib import Path

import netCDF4
import numpy as np
import pytest
import xarray as xr
import yaml
from in_process import TO_REPORT, command, cube, plan, run
from pipeline.archive.archives import members
from project import TINY, units
from samples import blobs, task

from selftrain.core.errors import SelftrainWarning, UserError
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.jobs import job
from selftrain.pipeline.jobs.launch import Launch
from selftrain.pipeline.jobs.worklists import write_code, write_work
from selftrain.pipeline.plan.planner import make_plan
from selftrain.pipeline.plan.site import Site

pytestmark = pytest.mark.usefixtures("blank_figures", "rough_shares")

MINE = {"task": "mine:trial", "N": [1], "trials": 2}
TABLE = task("data.npz", N=20, M=50, trials=2)


@pytest.fixture
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    library = "len(os.popen('printf %s $LIBRARY').read())"  # which is in no key
    Path("mine.py").write_text(
        f"import os\ndef trial(seed, N, M=0):\n    return {{'risk': N + M + {library}}}"
    )
    np.savez("data.npz", *blobs())
    return tmp_path


def files(folder):
    return {path: path.read_bytes() for path in Path(folder).rglob("*") if path.is_file()}


def test_recompute_outdates_every_cube_of_those_units(here, monkeypatch):
    run(here, {"a": MINE, "b": MINE})
    monkeypatch.setenv("LIBRARY", "new")
    run(here, {"a": MINE}, recompute="train")
    assert "results/b/cube.nc is out of date" in command(here, "archive", "kept.zip")
    assert run(here, {"b": MINE}).totals == units()
    assert (xr.load_dataset("results/b/cube.nc").risk == 4).all()


def test_a_removed_cells_warning_leaves_with_it(here):
    np.savez("data.npz", *blobs(positives=0.08))
    settings = task("data.npz", N=50, model_options={"C": 1e-3}, trials=1)
    assert "collapsed" in cube(here, settings | {"class_shares": ["labeled", "free"]}).notes
    assert "collapsed" not in cube(here, settings | {"class_shares": "labeled"}).notes


def test_an_edit_to_a_cells_constants_rebuilds_the_cube(here, monkeypatch):
    before = cube(here, TABLE).test_ratio.item()
    monkeypatch.setattr(
        "selftrain.tasks.classification.task._constants", lambda *_: {"test_ratio": 2 * before}
    )
    assert plan(here, {"a": TABLE}).totals == units()
    assert cube(here, TABLE).test_ratio.item() == 2 * before


def test_a_damaged_cube_is_refused_until_a_run_renews_it(here):
    before = cube(here, TABLE)
    with netCDF4.Dataset("results/a/cube.nc", "a") as file:
        file["accuracy"][...] = 1
    for words in ("report", "export a model", "prune --yes"):
        with pytest.raises(UserError, match="may be damaged"):
            command(here, *words.split())
    with pytest.warns(SelftrainWarning, match="is kept as"):
        xr.testing.assert_equal(cube(here, TABLE), before)


def test_prune_keeps_an_unfinished_sweep(here):
    run(here, {"a": TINY}, only=("generate", "initialize", "train"))
    assert "a is unfinished" in command(here, "prune", "--yes")
    assert plan(here, {"a": TINY}).totals == units()


def test_an_edited_table_is_set_aside_and_a_file_of_the_users_stays(here):
    run(here, {"a": MINE}, only=TO_REPORT)
    Path("results/a/summary.csv").write_text("my edits")
    Path("results/a/figures/mine.png").write_text("my figure")
    with pytest.warns(SelftrainWarning, match="summary.csv"):
        run(here, {"a": MINE | {"N": [1, 2]}}, only=TO_REPORT)
    assert list(files("results/_replaced").values()) == [b"my edits"]
    assert Path("results/a/figures/mine.png").read_text() == "my figure"


def test_export_deletes_none_of_the_users_files(here):
    cube(here, TABLE)
    Path("app").mkdir()
    for name in ("README.md", "classes.json", "model.pt2"):
        Path("app", name).write_text(f"my own {name}")
    before = files("app")
    with pytest.raises(UserError, match="is no export"):
        command(here, "export", "a", "app", "--force")
    assert files("app") == before
    command(here, "export", "a", "model")
    for name in ("README.md", "classes.json"):
        Path("model", name).write_text(f"my own {name}")
    assert "warning: model/README.md was not as" in command(here, "export", "a", "model", "--force")
    assert {b"my own README.md", b"my own classes.json"} <= set(files("model").values())


def test_an_archive_leaves_out_the_tables_of_an_earlier_cube_and_the_users_folders(here):
    run(here, {"a": MINE}, only=TO_REPORT)
    Path("results/notes").mkdir()
    Path("results/notes/plan.txt").write_text("mine")
    run(here, {"a": MINE | {"N": [2]}})
    assert "of an earlier cube" in command(here, "archive", "kept.zip")
    names = [Path(name).name for name in members("kept.zip")]
    assert {"cube.nc", "mine.py"} <= set(names) and not {"plan.txt", "summary.csv", "report.html"} & set(
        names
    )


def test_restore_removes_what_described_the_cube_that_it_replaces(here):
    run(here, {"a": MINE}, only=TO_REPORT)
    before = files("results/a")
    command(here, "archive", "kept.zip")
    run(here, {"a": MINE | {"M": [0, 1]}}, only=TO_REPORT)
    assert Path("results/a/gain.csv").exists()
    command(here, "restore", "kept.zip", "--force")
    assert files("results/a") == before


def test_the_restored_config_keeps_two_configs_data_and_two_spellings_of_a_name_apart(here):
    for year, name in (("2023", "Pets"), ("2024", "pets")):
        Path(year).mkdir()
        np.savez(f"{year}/data.npz", *blobs(int(year)))
        Path(year, "c.yaml").write_text(json.dumps({"experiments": {name: TABLE}}))
        launch = Launch(make_plan(load_config([Path(year, "c.yaml")]), Path("results"), Site(1, 0, 16e9)))
        write_code(launch.plan, launch.work)
        write_work(launch.plan, launch.jobs, launch.work)
        for due in list(launch.jobs)[:-2]:
            job.run(launch.work / f"{due}.done")
    said = command(here, "archive", "kept.zip", "--store")
    assert "differ only in case" in said and "2023/data.npz" in said and "2024/data.npz" in said
    command(here, "restore", "kept.zip", "--force")
    experiments = yaml.safe_load(Path("config.yaml").read_text())["experiments"]
    paths = {name: settings["dataset"] for name, settings in experiments.items()}
    assert paths == {"Pets-2": "2023/data.npz", "pets": "2024/data.npz"}
    assert json.loads(command(here, "plan", "--json"))["total"] == units()


def test_an_experiment_named_like_a_studys_is_still_the_users_own(here):
    run(here, {"pseudo-label-digits": TABLE}, only=TO_REPORT)
    assert not Path("results/claims.csv").exists()
    assert "accuracy" in Path("results/report.html").read_text()
