import json

import made_up
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from drawing import figure_of

from selftrain.core.status import Status
from selftrain.plots.automatic import automatic_charts
from selftrain.plots.style import styled
from selftrain.report.experiment import describe
from selftrain.stats.summary import summarize
from selftrain.tasks.classification.report.answer.extrapolation import outlook
from selftrain.tasks.classification.report.answer.figures import answer_charts
from selftrain.tasks.classification.report.answer.verdict import answer
from selftrain.tasks.classification.report.section import section

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")

M = [0, 100, 400, 1600]


def linear(cube):
    return 0.06 - 0.4 / np.sqrt(cube["M"].clip(1))


def ahead(cube):
    return outlook(cube, answer(cube))


def drawn(cube):
    with styled():
        drawings = answer_charts(cube, summarize(cube), answer(cube), ahead(cube))
        return {plot.name: plot for plot in (draw() for draw in drawings)}


def test_the_extrapolation_continues_a_known_line_with_growing_intervals():
    found = ahead(made_up.self_trained(linear, M=M))
    table, expected = found.table, 0.06 - 0.4 / np.sqrt([3200, 16000, np.inf])
    assert table["gain"].to_numpy() == pytest.approx(expected)
    assert table["further_gain"].to_numpy() == pytest.approx(expected - 0.05)
    assert (np.diff([0, *(table["ci_high"] - table["ci_low"])]) > 0).all()
    assert found.sentence.startswith("Extrapolation, not a measurement")


def test_the_extrapolation_never_passes_a_perfect_score():
    table = ahead(made_up.self_trained(linear, baseline=0.945, spread=0.001, M=M)).table
    assert table["ci_high"].max() == pytest.approx(0.055)


@pytest.mark.parametrize(
    ("gain", "sizes", "reason"),
    [
        (linear, [0, 400, 1600], "three or more values of M"),
        (lambda c: 0.05 - 0.03 * (c["M"] == 400), M, "does not follow a line"),
        (lambda c: linear(c) - 0.05, M, "no gain was shown"),
    ],
)
def test_the_extrapolation_is_withheld_with_a_reason(gain, sizes, reason):
    found = ahead(made_up.self_trained(gain, M=sizes))
    assert found.table is None
    assert reason in found.sentence


def test_a_cell_that_diverged_is_left_out_of_the_line():
    cube = made_up.with_status(made_up.self_trained(linear, M=[25, *M[1:]]), Status.DIVERGED, M=0)
    assert ahead(cube).table["gain"].iloc[-1] == pytest.approx(0.06)


def test_the_report_opens_with_the_answer_and_its_figures(tmp_path):
    cube = made_up.self_trained(linear, M=M, classes=["=1+1", r"$\bad{$"]).assign_attrs(metrics="accuracy")
    cube["recall"].loc[{"class": "=1+1"}] = 0.0
    cube["rate"][...] = 0.9 + 0.1 / np.sqrt(cube["M"].clip(1))
    cube.to_netcdf(tmp_path / "cube.nc")
    with xr.open_dataset(tmp_path / "cube.nc") as opened:
        said = describe(opened, tmp_path, section)
    assert [sentence.split()[0] for sentence in said] == [
        "Use",
        "Unlabeled",
        "Next:",
        "Warning:",
        "Extrapolation,",
    ]
    figures = tmp_path / "figures"
    names = [entry["name"] for entry in json.loads((figures / "captions.json").read_text())]
    assert names == ["gain", "accuracy_scaling", "rate_scaling", "recall", "accuracy"]
    for table in (figures / "gain.csv", tmp_path / "gain.csv"):
        assert pd.read_csv(table)["gain"].to_numpy() == pytest.approx([0.02, 0.04, 0.05])
    assert pd.read_csv(figures / "rate_scaling.csv")["slope"].to_numpy() == pytest.approx(0.1)
    assert list(pd.read_csv(figures / "recall.csv")["class"]) == ["'=1+1", r"$\bad{$"]
    assert set(pd.read_csv(tmp_path / "extrapolation.csv")["kind"]) == {"extrapolation"}
    curve = pd.read_csv(figures / "accuracy_scaling.csv")
    assert set(curve[curve["M"] > 1600]["kind"]) == {"extrapolation"}
    assert curve["mean"].to_numpy() == pytest.approx(0.86 - 0.4 / np.sqrt(curve["M"].to_numpy()))


@pytest.mark.parametrize(("shift", "dashed"), [(0, True), (-0.1, False)])
def test_only_an_extrapolation_is_dashed(shift, dashed):
    plot = drawn(made_up.self_trained(lambda c: linear(c) + shift, M=M))["accuracy_scaling"]
    beyond = [line for line in figure_of(plot).axes[0].lines if min(line.get_xdata()) < 1600**-0.5]
    assert {line.get_linestyle() for line in beyond} == ({"--"} if dashed else set())
    assert ("is an extrapolation" in plot.caption) == dashed


@pytest.mark.parametrize(
    ("cube", "reason"),
    [
        (made_up.with_status(made_up.self_trained(M=M), Status.DIVERGED), "every computed trial diverged"),
        (made_up.with_status(made_up.self_trained(), Status.NOT_COMPUTED), "no trial has a result yet"),
        (made_up.self_trained(M=[0]), "no unlabeled row was used"),
    ],
)
def test_a_cube_with_nothing_to_compare_says_why(tmp_path, cube, reason):
    said = describe(cube.assign_attrs(metrics="accuracy"), tmp_path, section)
    assert any(line.startswith("Too little evidence") and reason in line for line in said[:2])
    assert json.loads((tmp_path / "answer.json").read_text())["gain"] is None
    assert not (tmp_path / "extrapolation.csv").exists()


def test_bands_and_intervals_stop_at_one():
    cube = made_up.self_trained(0.008, baseline=0.99, spread=0.02, test_ratio=2, M=[10, 20])
    summary = summarize(cube)
    with styled():
        assert next(automatic_charts(cube, summary))().points["band_high"].max() == 1
    assert summary["accuracy_ci_high"].max() == drawn(cube)["accuracy_scaling"].points["high"].max() == 1


def test_the_gain_figure_of_a_wide_sweep_shows_the_answers_cell():
    axes = {"model": list("abcdefghijklmnopqrst"), "model_options.depth": ["deep", "flat"]}
    cube = made_up.self_trained(lambda c: 0.05 * (c["model"] == "b"), **axes)
    table = drawn(cube)["gain"].points
    assert table["model"].nunique() < 20
    assert table["gain"].max() == pytest.approx(0.05)
