import json

import in_process
import made_up
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from drawing import built, figure_of
from samples import task
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import confusion_matrix

import selftrain
from selftrain.core.status import Status
from selftrain.plots.automatic import automatic_charts
from selftrain.plots.style import styled
from selftrain.report.experiment import describe
from selftrain.stats import cubes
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
    return built(answer_charts(cube, summarize(cube), answer(cube), ahead(cube), self_trained=True))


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
    ("gain", "sizes"),
    [
        (linear, [0, 400, 1600]),
        (lambda c: 0.05 - 0.03 * (c["M"] == 400), M),
        (lambda c: linear(c) - 0.05, M),
        (lambda c: 0.05 + linear(c) / 100, M),
    ],
    ids=["two points", "no line", "no gain", "no clear slope"],
)
def test_a_line_that_fails_its_test_is_neither_drawn_nor_mentioned(gain, sizes):
    cube = made_up.self_trained(gain, M=sizes)
    cube["rate"][...] = 0.9 + np.random.default_rng(0).normal(0, 0.01, cube["rate"].shape)
    content = section(cube, summarize(cube))
    assert list(built(content.figures)) == ["models", "gain", "recall"]
    assert "xtrapolation" not in " ".join(content.records["answer"]["findings"])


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
    assert [sentence.split()[0] for sentence in said.findings] == ["Unlabeled", "Each", "Extrapolation,"]
    assert "recall collapses" in said.warnings[0] and said.steps[0].startswith("Next:")
    figures = tmp_path / "figures"
    names = [entry["name"] for entry in json.loads((figures / "captions.json").read_text())]
    assert names == ["models", "gain", "accuracy_scaling", "rate_scaling", "recall"]
    for table in (figures / "gain.csv", tmp_path / "gain.csv"):
        assert pd.read_csv(table)["gain"].to_numpy() == pytest.approx([0.02, 0.04, 0.05])
    assert pd.read_csv(figures / "rate_scaling.csv")["slope"].to_numpy() == pytest.approx(0.1)
    assert list(pd.read_csv(figures / "recall.csv")["class"]) == ["'=1+1", r"$\bad{$"]
    assert set(pd.read_csv(tmp_path / "extrapolation.csv")["kind"]) == {"extrapolation"}
    curve = pd.read_csv(figures / "accuracy_scaling.csv")
    assert set(curve[curve["M"] > 1600]["kind"]) == {"extrapolation"}
    assert curve["mean"].to_numpy() == pytest.approx(0.86 - 0.4 / np.sqrt(curve["M"].to_numpy()))


def test_only_an_extrapolation_is_dashed():
    plot = drawn(made_up.self_trained(linear, M=M))["accuracy_scaling"]
    beyond = [line for line in figure_of(plot).axes[0].lines if min(line.get_xdata()) < 1600**-0.5]
    assert {line.get_linestyle() for line in beyond} == {"--"} and "is an extrapolation" in plot.caption


def test_the_sentence_the_table_and_the_figure_have_one_interval():
    cube = made_up.self_trained(lambda c: c["lam"] / 10, lam=[0.2, 0.4, 0.6])
    content = section(cube, summarize(cube))
    table, points = content.tables["gain"], built(content.figures)["gain"].points
    assert table["ci_low"].tolist() == points["ci_low"].tolist()
    assert table["ci_low"].iloc[-1] == answer(cube).gain.low


@pytest.mark.usefixtures("rough_shares")
def test_the_confusion_matrix_and_logistic_regression_are_those_of_scikit_learn(tmp_path):
    settings = task("digits", N=60, M=100, trials=2, max_iterations=1, class_shares="labeled")
    cube = in_process.cube(tmp_path, settings)
    counts, scores = 0, []
    for trial in range(2):
        unit = selftrain.replay(cube, trial=trial)
        x, y = unit.rows.test
        counts += confusion_matrix(y, unit.teacher.scores(x).argmax(axis=1))
        scores.append(LogisticRegression(max_iter=300).fit(*unit.rows.labeled).score(x, y))
    content = section(cubes.given(cube), summarize(cubes.given(cube)))
    charts = built(content.figures)
    assert content.records["answer"]["model"] == "labeled-only"
    assert charts["confusion"].points["rows"].tolist() == counts.ravel().tolist()
    (squares,) = charts["confusion"].panels[0].layers
    np.testing.assert_allclose(squares.values, 100 * counts / counts.sum(axis=1, keepdims=True))
    assert cube["logistic_accuracy"].to_numpy().ravel() == pytest.approx(scores)
    assert f"logistic regression on the labels alone scores {np.mean(scores):.1%}" in " ".join(
        content.findings
    )


def test_of_many_classes_the_most_confused_are_drawn():
    names = [f"class {number:02}" for number in range(40)]
    cube = made_up.self_trained(classes=names)
    counts = xr.DataArray(9 * np.eye(40), {"class": names, "predicted": names})
    counts[37, 21] = 3
    cube["confusion"] = (cube["accuracy"] * 0 + counts).assign_coords(predicted=names)
    content = section(cube, summarize(cube))
    ticks = built(content.figures)["confusion"].panels[0].x.ticks.values()
    assert len(ticks) == 15 and {"class 21", "class 37"} <= set(ticks)
    assert "take “class 37” for “class 21”, in 25.0%" in " ".join(content.findings)


@pytest.mark.parametrize(
    ("cube", "reason"),
    [
        (made_up.with_status(made_up.self_trained(M=M), Status.DIVERGED), "every computed one diverged"),
        (made_up.with_status(made_up.self_trained(), Status.NOT_COMPUTED), "none has a result yet"),
        (made_up.self_trained(M=[0]), "nothing to compare"),
    ],
)
def test_a_cube_with_nothing_to_compare_says_why(tmp_path, cube, reason):
    said = describe(cube.assign_attrs(metrics="accuracy"), tmp_path, section)
    assert reason in said.findings[1] and "use the self-trained" not in said.findings[0]
    assert json.loads((tmp_path / "answer.json").read_text())["gain"] is None
    assert not (tmp_path / "extrapolation.csv").exists()


def test_bands_and_intervals_stop_at_one():
    cube = made_up.self_trained(0.008, baseline=0.99, spread=0.02, test_ratio=2, M=[10, 20])
    summary = summarize(cube)
    with styled():
        assert next(automatic_charts(cube, summary))().points["band_high"].max() == 1
    assert summary["accuracy_ci_high"].max() == drawn(cube)["models"].points["ci_high"].max() == 1


def test_the_gain_figure_of_a_wide_sweep_shows_the_answers_cell():
    axes = {"model": list("abcdefghijklmnopqrst"), "model_options.depth": ["deep", "flat"]}
    cube = made_up.self_trained(lambda c: 0.05 * (c["model"] == "b"), **axes)
    table = drawn(cube)["gain"].points
    assert table["model"].nunique() < 20
    assert table["gain"].max() == pytest.approx(0.05)
