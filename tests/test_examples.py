"""The folders of `examples/`, used as their docs say."""

import shutil

import in_process
import pandas as pd
import pytest
import xarray as xr
import yaml
from project import NO_FIGURES, ROOT, Project, units

from selftrain.pipeline.config.yaml_file import read


def copied(name, tmp_path):
    ignored = shutil.ignore_patterns("results", ".snakemake")
    return Project(shutil.copytree(ROOT / "examples" / name, tmp_path / name, ignore=ignored))


@pytest.mark.usefixtures("blank_figures")
def test_the_function_runs_with_a_rule_of_its_own_and_again_from_an_archive(tmp_path):
    project = copied("function", tmp_path)
    project.finish(in_process.TO_REPORT).call("snakemake", "--cores", 2)
    cube, worst = project.cube("gaussians"), pd.read_csv(project.folder / "worst.csv")
    assert worst.risk.to_numpy() == pytest.approx(cube.risk.max("trial").to_numpy().ravel())
    assert 0.0668 < cube.risk.sel(M=1000).median() < 0.075 < cube.risk.sel(M=0).median()  # Φ(−1.5) = 0.0668
    assert "helped in all 4 settings" in project.command("report")

    in_process.command(project.folder, "archive", "kept.zip", "--store")
    module = project.folder / "gaussians.py"
    module.write_text(module.read_text().replace("range(10)", "range(1)"))
    assert project.written(lambda: project.call("snakemake", "--cores", 2, "worst.csv")) == units(train=180)
    assert not pd.read_csv(project.folder / "worst.csv").equals(worst)

    elsewhere = Project(tmp_path / "elsewhere")
    in_process.command(elsewhere.folder, "restore", project.folder / "kept.zip", "--trust")
    assert elsewhere.pending() == units()
    elsewhere.selftrain("run", "--recompute", "train", *NO_FIGURES)
    xr.testing.assert_equal(elsewhere.cube("gaussians"), cube)


def test_the_class_runs(tmp_path):
    folder = copied("stages", tmp_path).folder
    settings = read(folder / "config.yaml")["experiments"]["moons"] | {"trials": 4}
    assert in_process.plan(folder, {"a": settings}).totals == units(4, 8, 24)
    cube = in_process.cube(folder, settings)
    assert (cube.pseudo_labels.sel(M=0) == 0).all() and (cube.pseudo_labels.sel(M=900) > 800).all()
    assert cube.accuracy.sel(M=900).mean() > cube.accuracy.sel(M=0).mean()


def test_the_algorithm_runs_beside_the_built_in_one_and_exports(tmp_path):
    folder = copied("algorithm", tmp_path).folder
    settings = read(folder / "config.yaml")["experiments"]["curriculum"] | {"trials": 2}
    cube = in_process.cube(folder, settings).squeeze()
    own = cube.sel(algorithm="curriculum:curriculum")
    assert own.iterations.to_numpy().tolist() == [[0, 0], [4, 4], [4, 4]]
    assert (cube.baseline_accuracy == own.accuracy.sel(M=0)).all()
    assert own.accuracy.sel(M=1200).mean() > own.baseline_accuracy.mean()
    assert in_process.plan(folder, {"a": settings | {"algorithm_options": {"rounds": 2}}}).totals == units(
        train=6
    )
    in_process.command(folder, "export", "a", "model", "--at", "algorithm=curriculum:curriculum,M=400")
    assert (folder / "model/model.joblib").exists()


@pytest.mark.usefixtures("blank_figures", "rough_shares")
def test_the_method_gets_a_table_beside_the_built_in_ones_and_an_edit_reruns_it_alone(tmp_path):
    project = copied("method", tmp_path)
    config = yaml.safe_load((project.folder / "config.yaml").read_text())
    config["experiments"]["bench"] |= {
        "N": 20,
        "trials": 2,
        "model_options": {"epochs": 1, "steps_per_epoch": 2},
    }
    project.write(config["experiments"], tables=config["tables"]).finish((*in_process.TO_CUBE, "plot"))
    said = project.selftrain("run").stdout
    assert said.index("| supervised |") < said.index("| softmatch |") < said.index("| Ours |")
    module = project.folder / "sharpen.py"
    module.write_text(module.read_text().replace("0.8", "0.9"))
    assert project.pending() == units(train=2)
