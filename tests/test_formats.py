"""Files of every released format stay readable. The fixtures are never made again."""

import json
import shutil
from pathlib import Path

import bagit
import exporting
import in_process
import pandas as pd
import pytest
import xarray as xr
from project import TINY, Project

import selftrain
from selftrain.io.cube_file import open_cube
from selftrain.pipeline.archive import bag
from selftrain.pipeline.archive.restore import restore_archive
from selftrain.pipeline.config import yaml_file
from selftrain.pipeline.config.parser import load_config
from selftrain.pipeline.results import cube as cube_format
from selftrain.pipeline.store.index import scan
from selftrain.pipeline.store.parts import gather, read_part, remove_part, write_part

FIXTURES = Path(__file__).parent / "fixtures"
CUBE, ARCHIVE = FIXTURES / "format-1" / "cube.nc", FIXTURES / "format-1" / "archive.zip"
DIMENSIONS = ("M", "N", "lam", "delta_tilde", "trial")


def test_the_current_formats_have_fixtures():
    assert (FIXTURES / f"format-{cube_format.FORMAT_VERSION}" / "cube.nc").is_file()
    assert (FIXTURES / f"format-{bag.FORMAT_VERSION}" / "archive.zip").is_file()


def test_a_format_1_cube_opens_whole():
    plain = xr.load_dataset(CUBE)
    with open_cube(CUBE) as cube:
        xr.testing.assert_identical(cube.load(), plain)
    for name in ("error", "initial_error", "generalization_error", "iterations", "rate", "status"):
        assert plain[name].dims == DIMENSIONS and plain[name].notnull().all()
    assert plain.error_history.dims == (*DIMENSIONS, "iteration")
    assert plain.weights.dims == (*DIMENSIONS, "input", "neuron")
    assert plain.lam_used.sel(lam=0.5).item() == 0.5
    assert plain.status.dtype == "int8" and plain.status.flag_meanings.split()[2] == "diverged"
    assert (plain.format_version, plain.partial, plain.task) == (1, 0, "teacher_student")
    assert json.loads(plain.config)["seed"] == 7
    assert "numpy" in json.loads(plain.versions) and len(json.loads(plain.code_keys)) == 3
    assert set(cube_format.unit_keys(CUBE)) == {"generate", "initialize", "train"}


@pytest.mark.filterwarnings("ignore:Changed since the cube was made")
def test_a_format_1_trial_replays():
    stored = xr.load_dataset(CUBE).sel(trial=1).squeeze()
    trial = selftrain.replay(CUBE, trial=1)
    assert trial.teacher == pytest.approx(stored.true_weights.values)
    assert trial.error == pytest.approx(stored.error.item(), rel=1e-3)


@pytest.mark.filterwarnings("ignore:Changed since the cube was made")
def test_a_format_2_cube_opens_whole_and_replays():
    path = FIXTURES / "format-2" / "cube.nc"
    plain = xr.load_dataset(path)
    with open_cube(path) as cube:
        xr.testing.assert_identical(cube.load(), plain)
    assert plain.format_version == 2 and plain.excess_risk.dims == DIMENSIONS
    assert {"d", "inputs", "relabel"} <= set(plain.coords) and (plain.d, plain.inputs) == (4, "mixture")
    assert plain.M.values.tolist() == ["0", "2*N"] and plain.M_used.values.ravel().tolist() == [0, 60]
    stored = plain.excess_risk.sel(M="2*N", trial=1).item()
    assert selftrain.replay(path, trial=1, M="2*N").excess_risk == pytest.approx(stored, rel=0.02, abs=1e-5)


def test_released_units_stay_valid_without_their_excess_risk(tmp_path):
    binary = TINY | {"activation": "sigmoid", "labels": "binary", "lam": 0.5}
    in_process.run(tmp_path, {"a": binary})
    for group in scan(tmp_path / "results/store", "train").groups:
        for part in group.parts:
            arrays, record = read_part(part)
            del arrays["excess_risk"]
            write_part(group.folder.parent, group.keys, range(part.start, part.stop), arrays, record)
            remove_part(part.path)
    cube = in_process.cube(tmp_path, binary | {"trials": 4})
    assert cube.excess_risk.isnull().sum("trial").values.ravel().tolist() == [3, 3]
    assert "--recompute train" in cube.notes
    cube = in_process.cube(tmp_path, binary | {"trials": 4}, recompute="train")
    assert cube.excess_risk.notnull().all() and "--recompute" not in cube.notes


def test_a_format_1_archive_opens_whole(tmp_path):
    shutil.unpack_archive(ARCHIVE, tmp_path / "bag")
    assert bagit.Bag(str(tmp_path / "bag")).validate()

    (path,) = restore_archive(ARCHIVE, tmp_path)
    config, results, cube = load_config([path]), tmp_path / "results", xr.load_dataset(CUBE)
    assert (config.seed, config.experiments[0].trials) == (7, 2)
    assert (results / "tiny" / "cube.nc").read_bytes() == CUBE.read_bytes()
    assert pd.read_csv(results / "tiny" / "summary.csv").error_mean.item() == pytest.approx(cube.error.mean())
    (key,) = cube_format.unit_keys(CUBE)["train"]
    stored = gather(scan(results / "store", "train"), [key], range(2))[key]
    assert stored["error"].tolist() == cube.error.values.ravel().tolist()
    for name in ("README.md", "requirements.txt", "inputs.json", f"source/{cube.source}/pyproject.toml"):
        assert (results / "_archive" / name).is_file()


def test_the_commands_redraw_a_format_1_archive(tmp_path):
    project = Project(tmp_path)
    assert "is intact" in project.command("verify", ARCHIVE)
    project.command("restore", ARCHIVE)
    shutil.rmtree(project.results / "tiny" / "figures")
    project.command("report")
    assert list(project.results.glob("tiny/figures/*.png"))
    assert "--force" in project.selftrain("restore", ARCHIVE, ok=False).text


@pytest.mark.parametrize("name", ["plain", "blend", "network"])
def test_a_format_2_export_predicts_what_it_did(tmp_path, name):
    shutil.unpack_archive(FIXTURES / "format-2" / "exports.zip", tmp_path)
    released = pd.read_csv(tmp_path / f"{name}.csv")
    predicted = exporting.predict(tmp_path / name, tmp_path / "visits.csv")
    pd.testing.assert_frame_equal(predicted[released.columns], released, check_dtype=False, atol=1e-5)
    assert list(predicted)[-1] == "unusual" and predicted.unusual.isna().all()


@pytest.mark.usefixtures("blank_figures")
def test_format_2_cubes_of_classifiers_restore_report_and_export(tmp_path):
    shutil.unpack_archive(FIXTURES / "format-2" / "exports.zip", tmp_path)
    in_process.command(tmp_path, "restore", FIXTURES / "format-2" / "archive.zip")
    assert "expect 86.1% accuracy" in in_process.command(tmp_path, "report")
    with open_cube(tmp_path / "results/plain/cube.nc") as cube:
        xr.testing.assert_identical(cube.load(), xr.load_dataset(tmp_path / "results/plain/cube.nc"))
        assert cube.format_version == 2 and cube.recall["class"].values.tolist() == ["ill", "well"]
    in_process.command(tmp_path, "export", "network", "again", "--at", "M=20")
    released, again = (pd.read_csv(tmp_path / name / "predictions.csv") for name in ("network", "again"))
    pd.testing.assert_frame_equal(again[["id", "label"]], released[["id", "label"]])


@pytest.mark.usefixtures("blank_figures", "one_fold")
def test_a_cube_and_an_archive_that_name_previous_export_restore_run_and_export(tmp_path):
    shutil.unpack_archive(FIXTURES / "format-2" / "previous-export.zip", tmp_path)
    in_process.command(tmp_path, "restore", "archive.zip")
    assert '"previous_export": "model"' in xr.load_dataset(tmp_path / "results/d/cube.nc").config
    in_process.command(tmp_path, "report")
    assert "all 32 labeled rows" in in_process.command(tmp_path, "export", "d", "again")
    in_process.command(tmp_path, "archive", "again.zip")
    in_process.run(tmp_path, yaml_file.read(tmp_path / "config.yaml")["experiments"])
    assert "previous_export" not in xr.load_dataset(tmp_path / "results/d/cube.nc").config


def test_a_format_3_export_marks_the_rows_that_it_did(tmp_path):
    shutil.unpack_archive(FIXTURES / "format-3" / "exports.zip", tmp_path)
    released = pd.read_csv(tmp_path / "predicted.csv")
    predicted = exporting.predict(tmp_path / "model", tmp_path / "new.csv")
    pd.testing.assert_frame_equal(predicted, released, check_dtype=False, atol=1e-5)
    assert released.unusual.any() and not released.unusual.all()
