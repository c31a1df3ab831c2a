"""A user's own table, from the first command to an export elsewhere."""

import shutil

import pandas as pd
import pytest
from project import Project, units
from samples import write_pets


@pytest.mark.usefixtures("one_fold", "rough_shares")
def test_init_run_export_archive_and_restore(project, tmp_path):
    inputs = Project(project.folder / "inputs")
    table = write_pets(inputs.folder).replace({"label": {"cat": "=1+1", "dog": "<script>$"}})
    table.to_csv(inputs.folder / "data.csv", index=False)
    inputs.command("init", "--data", "data.csv")
    config = inputs.folder / "config.yaml"
    config.write_text(config.read_text().replace("trials: 10", "trials: 2").replace("algorithm: auto", ""))
    project.selftrain("run", "inputs/config.yaml")
    assert project.pending("inputs/config.yaml") == units()
    page = (project.results / "report.html").read_text(encoding="utf-8")
    assert "confusion matrix" in page and "Plain logistic regression" in page
    assert "<script>$" not in page

    (name,) = (path.parent.name for path in project.results.glob("*/cube.nc"))
    project.command("export", name, "out")
    predictions = pd.read_csv(project.folder / "out/predictions.csv")
    assert predictions["id"].tolist() == table["tag"][table["label"].isna()].tolist()
    assert not predictions["label"].str.startswith("=").any()

    project.command("archive", tmp_path / "all.zip")
    elsewhere = Project(tmp_path / "elsewhere")
    elsewhere.command("restore", tmp_path / "all.zip")
    assert elsewhere.cube(name).identical(project.cube(name))
    shutil.copy(inputs.folder / "data.csv", elsewhere.folder)
    elsewhere.command("export", name, "out")
    pd.testing.assert_frame_equal(pd.read_csv(elsewhere.folder / "out/predictions.csv"), predictions)
