"""An upgrade loses nothing that a release stored, and costs no teacher–student unit."""

import json
import shutil
from pathlib import Path

import in_process
import pandas as pd
import pytest
import xarray as xr
from project import TINY, Project, units

import selftrain

pytestmark = pytest.mark.usefixtures("blank_figures")

RELEASE = Path(__file__).parent / "fixtures" / "release-0.1.0"
PLANTS = {
    "task": "classification",
    "dataset": "plants.csv",
    "target": "kind",
    "id": "name",
    "N": 20,
    "trials": 1,
}


def test_neither_a_reworded_message_nor_an_added_setting_retrains_anything(project):
    shutil.copy(RELEASE / "plants.csv", project.folder)
    experiments = {"a": TINY, "plants": PLANTS}
    in_process.run(project.folder, experiments)
    package = project.with_own_code().write(experiments).checkout / "scripts/selftrain"
    for module, old, new in [
        ("io/tables/workbook.py", "raise UserError(", 'raise UserError("Sorry. " + '),
        ("io/tables/text.py", "\ndef ", "\nEDITED = 1\ndef "),
        ("semi_supervised/models/classical.py", "could not {doing}", "failed to {doing}"),
        ("tasks/teacher_student/settings.py", "    noise:", "    decay: float = 0.0\n    noise:"),
        ("tasks/teacher_student/task.py", "added = _ADDED", 'added = _ADDED | {"decay": 0.0}'),
        ("tasks/teacher_student/task.py", '"delta_tilde", "beta",', '"delta_tilde", "beta", "decay",'),
    ]:
        text = (package / module).read_text()
        assert old in text
        (package / module).write_text(text.replace(old, new))
    assert project.pending() == units()
    assert project.write({"a": TINY | {"decay": [0.0, 0.5]}}).pending() == units(train=6)


@pytest.mark.parametrize("archived", [False, True])
def test_what_the_release_made_reports_exports_replays_and_keeps_its_teacher_student_units(
    tmp_path, archived
):
    shutil.unpack_archive(RELEASE / "project.zip", tmp_path)
    exported = pd.read_csv(tmp_path / "model/predictions.csv")
    if archived:
        shutil.rmtree(tmp_path / "results")
        (tmp_path / "config.yaml").unlink()
        in_process.command(tmp_path, "restore", RELEASE / "archive.zip")
    else:  # the changelog's step for the old behaviour
        config = (tmp_path / "config.yaml").read_text()
        (tmp_path / "config.yaml").write_text(config.replace("target:", "class_shares: labeled, target:"))
    project = Project(tmp_path)
    before = {name: project.cube(name) for name in ("starts", "plants")}
    plan = json.JSONDecoder().raw_decode(in_process.command(tmp_path, "plan", "--json"))[0]
    assert plan["experiments"]["starts"] == units()
    assert plan["reasons"]["plants"] == ["changed code: initialize, train"]
    if archived:
        assert "warning" not in in_process.command(tmp_path, "report").lower()
    assert "changed code" in in_process.command(tmp_path, "export", "plants", "model", "--force")
    assert pd.read_csv(tmp_path / "model/predictions.csv")[["id", "label"]].equals(exported[["id", "label"]])
    again = selftrain.replay(project.results / "starts/cube.nc", trial=1, init="random")
    assert again.error == pytest.approx(before["starts"].error.sel(trial=1, init="random").item(), rel=1e-4)
    if not archived:
        project.finish()
        xr.testing.assert_equal(
            project.cube("starts").reset_coords()[list(before["starts"])], before["starts"]
        )
        xr.testing.assert_allclose(project.cube("plants")[list(before["plants"])], before["plants"])
