"""The figures that a config asks for."""

import re

import in_process
import numpy as np
import pandas as pd
import pytest
import scipy.stats
import xarray as xr
from pipeline.archive.archives import members
from project import Project

import selftrain
from selftrain.core.errors import UserError

BASE = {"d": 4, "K": 2, "M": [0, 40], "lam": 0.5, "init": "near_truth", "max_iterations": 5, "trials": 6}
EXPERIMENTS = {
    "a": BASE | {"N": ["3*d", "10*d"], "eta": [0.2, 0.5], "history": True},
    "b_2": BASE | {"N": [12, 30], "eta": 0.5, "noise": [0, 1], "inputs": "spiked", "separation": 0.5},
}
MAIN = {"x": "N", "hue": "experiment", "where": {"M": 40, "noise": 0, "eta": 0.5}, "width": 3.25}
DRAWN = ("generate", "initialize", "train", "aggregate", "figure")


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("figures")


def drawn(folder, **spec):
    in_process.run(folder, EXPERIMENTS, only=DRAWN, figures={"main": spec})
    return pd.read_csv(folder / "results/_figures/main.csv")


def cube(folder, name="a"):
    return xr.load_dataset(folder / "results" / name / "cube.nc")


def test_two_experiments_share_a_column_wide_figure(folder):
    table = drawn(folder, **MAIN, log="y", style={"font.family": "serif", "font.size": 7}, title="$x^$ 50%")
    assert table.N_used.tolist() == [12, 40, 12, 30] and table.experiment.tolist() == ["a", "a", "b_2", "b_2"]
    errors = cube(folder, "b_2").error.sel(M=40, noise=0, N=30).values.ravel()
    interval = scipy.stats.ttest_1samp(errors, 0).confidence_interval()
    assert table[["centre", "band_low", "band_high"]].values[-1] == pytest.approx([errors.mean(), *interval])
    pdf = (folder / "results/_figures/main.pdf").read_bytes()
    assert float(re.search(rb"/MediaBox \[ 0 0 (\S+)", pdf)[1]) == pytest.approx(3.25 * 72)
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"DejaVuSerif" in pdf
    tex = (folder / "results/_figures/main.tex").read_text()
    assert r"$N$ & a & b\_2 \\" in tex and rf"30 & -- & ${errors.mean():.3g}\;[" in tex


@pytest.mark.parametrize(("band", "ends"), [("quartiles", [50, 25, 75]), ("none", None), ("sd", None)])
def test_each_band_and_a_history(folder, band, ends):
    spec = {"experiments": "a", "x": "iteration", "y": "error_history", "hue": "M", "col": "N", "row": "eta"}
    table = drawn(folder, **spec, band=band, log=["x"], where={"λ": 0.5})
    values = cube(folder).error_history.isel(eta=1, M=1, N=1, iteration=-1).values.ravel()
    spread = values.std(ddof=1) if band == "sd" else np.nan
    expected = np.percentile(values, ends) if ends else values.mean() + np.array([0, -spread, spread])
    assert table[["centre", "band_low", "band_high"]].values[-1] == pytest.approx(expected, nan_ok=True)


@pytest.mark.usefixtures("blank_figures")
def test_an_unnamed_axis_is_tuned_if_it_may_be(folder):
    table = drawn(folder, experiments=["a"], x="N", hue="M")
    gain = selftrain.tuned_gain(cube(folder)).squeeze()
    assert table.centre.tolist() == pytest.approx([*gain.control_mean.values, *gain.self_trained_mean.values])
    table = drawn(folder, experiments=["a"], x="N", y="tuned_gain")
    assert pytest.approx(np.array([gain.gain, gain.ci_low])) == table[["centre", "band_low"]].values.T


def test_a_setting_that_no_experiment_sweeps_can_be_an_axis_of_the_figure(folder):
    table = drawn(folder, x="inputs", hue="M", where={"N": ["3*d", 12], "noise": 0})
    assert table.inputs.tolist() == ["isotropic"] * 2 + ["spiked"] * 2


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"where": {"M": 40}}, "where does not name noise, which b_2 sweeps"),
        ({"where": {"noise": 0}}, "where does not name M"),
        ({"where": {"M": 41}}, "where.M = 41 is none of its values: 0, 40"),
        ({"where": {"m": 40}}, "where.m is not a setting"),
        ({"where": MAIN["where"] | {"eta": 0.2}}, "leaves nothing of b_2"),
        ({"x": "M", "hue": None, "where": {"N": ["3*d", 12], "noise": 0}}, "would give the same points"),
        ({"y": "eror"}, "y = eror is not a result of a"),
        ({"x": "n"}, "x = n is not a setting of a"),
        ({"hue": "N"}, "x and hue are both N"),
        ({"experiments": ["c"]}, "experiments names c"),
        ({"hues": "M"}, "Did you mean hue"),
        ({"width": 0}, "width = 0 should be"),
        ({"log": True}, "log = true should be"),
        ({"style": {"font.sise": 3}}, "style.font.sise is not one of"),
        ({"style": {"font.size": "big"}}, "style.font.size = big"),
        ({"style": {"font.family": "No Such Font"}}, "is not installed"),
        ({"style": {"text.usetex": True}}, "needs no LaTeX"),
    ],
)
def test_a_figure_that_cannot_be_drawn_is_refused_before_any_work(tmp_path, change, cause):
    with pytest.raises(UserError, match=f"figures.main..*{re.escape(cause)}|figures.main.{re.escape(cause)}"):
        in_process.plan(tmp_path, EXPERIMENTS, figures={"main": MAIN | change})


def test_an_edit_redraws_that_figure_alone_and_archives_keep_it(tmp_path, monkeypatch):
    monkeypatch.setattr("selftrain.plots.automatic.MOST_METRICS", 1)  # other figures only take time
    experiments, figures = {"b_2": EXPERIMENTS["b_2"] | {"noise": 0}}, {"one": {"x": "N", "hue": "M"}}
    figures["two"] = figures["one"] | {"y": "rate"}
    project = Project(tmp_path / "ours").write(experiments, figures=figures).finish(in_process.TO_REPORT)
    assert "Figure: results/_figures/two.pdf" in project.selftrain("run").text
    assert 'href="./_figures/two.tex"' in (project.results / "report.html").read_text()

    def dates():
        return {path.name: path.stat().st_mtime_ns for path in project.results.glob("*/**/*.pdf")}

    before = dates()
    project.write(experiments, figures=figures | {"two": figures["two"] | {"title": "Edited"}})
    assert "figures.two" in in_process.command(project.folder, "plan")
    project.snakemake("--cores", 1, "results/_figures/two.pdf", "results/_figures/one.pdf")
    assert [name for name, date in dates().items() if date != before[name]] == ["two.pdf"]

    in_process.command(project.folder, "archive", "x.zip")
    in_process.command(tmp_path, "restore", project.folder / "x.zip")
    assert "title: Edited" in (tmp_path / "config.yaml").read_text()
    (tmp_path / "results/_figures/two.pdf").unlink()
    in_process.command(tmp_path, "report")
    assert (tmp_path / "results/_figures/two.pdf").read_bytes() == (
        project.results / "_figures/two.pdf"
    ).read_bytes()

    in_process.run(project.folder, {"b_2": experiments["b_2"] | {"trials": 2}})
    assert "figure one is of an earlier cube" in in_process.command(project.folder, "archive", "y.zip")
    assert not any("results/_figures/" in name for name in members(project.folder / "y.zip"))
