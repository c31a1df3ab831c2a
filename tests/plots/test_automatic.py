import json
import subprocess
import sys

import made_up
import matplotlib
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from drawing import built, figure_of
from matplotlib.backends.backend_agg import FigureCanvasAgg

from selftrain.core.status import Status
from selftrain.plots import views
from selftrain.plots.automatic import automatic_charts
from selftrain.plots.style import styled
from selftrain.report.experiment import describe
from selftrain.stats.summary import summarize

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")


def errors_only(**settings):
    return made_up.teacher_student(**settings).assign_attrs(metrics="error")


def drawn(cube):
    return built(automatic_charts(cube, summarize(cube)))


def test_a_cube_on_disk_gives_every_file_with_the_right_points(tmp_path):
    cube = errors_only(M=[0, 100], N=[10, 20], lam=["paper"], relabel=[True], history=True)
    cube["error_history"][{"M": 0, "iteration": -1}] = np.nan
    cube.to_netcdf(tmp_path / "cube.nc")
    with xr.open_dataset(tmp_path / "cube.nc") as opened:
        assert len(describe(opened, tmp_path).findings) == 5
    figures = tmp_path / "figures"
    names = [entry["name"] for entry in json.loads((figures / "captions.json").read_text())]
    assert names == ["gain", "error", "error_history"]
    expected = {f"{name}.{suffix}" for name in names for suffix in ("png", "pdf", "csv")}
    assert {path.name for path in figures.iterdir()} == expected | {"captions.json"}
    means = cube["error"].mean("trial").to_numpy().ravel()
    assert pd.read_csv(tmp_path / "summary.csv")["error_mean"].to_numpy() == pytest.approx(means)
    assert pd.read_csv(figures / "error.csv")["mean"].to_numpy() == pytest.approx(means)
    paths = cube["error_history"].to_numpy().mean(axis=-2).ravel()
    assert pd.read_csv(figures / "error_history.csv")["mean"].to_numpy() == pytest.approx(paths[paths > 0])


def test_files_are_reproducible_and_settings_are_left_alone(tmp_path):
    cube = made_up.classification(model=["lda", "=mlp"])
    before = matplotlib.rcParams.copy()
    contents = []
    for folder, own_settings in ((tmp_path / "a", {}), (tmp_path / "b", {"axes.titlecolor": "red"})):
        folder.mkdir()
        with matplotlib.rc_context(own_settings):
            describe(cube, folder, workers=1 + 2 * bool(own_settings))
        contents.append({path.name: path.read_bytes() for path in folder.rglob("*.*")})
    assert contents[0] == contents[1]
    pdf = contents[0]["accuracy.pdf"]
    assert b"/FontFile2" in pdf and b"/Type3" not in pdf and b"CreationDate" not in pdf
    assert b"'=mlp" in contents[0]["summary.csv"]
    assert dict.__eq__(matplotlib.rcParams, before)


@pytest.mark.parametrize("title", [r"$\bad{ and $ <script> Привет " * 20, "W" * 300, "自己学習"])
def test_any_text_is_drawn_inside_the_figure(title):
    cube = made_up.classification(title=title, M=[0, 10], lam=[r"$\bad{$", "猫", r"a\$b\\"])
    figure = figure_of(drawn(cube)["accuracy"])
    with styled():
        FigureCanvasAgg(figure).draw()
        box = figure.get_tightbbox()
    assert box.x0 >= 0 and box.x1 <= figure.get_figwidth()
    assert box.y0 >= 0 and box.y1 <= figure.get_figheight()


@pytest.mark.parametrize("axes", [{}, {"M": [0, 10], "N": [5, 6]}])
@pytest.mark.parametrize(
    ("status", "reason"),
    [(Status.DIVERGED, "Every trial diverged"), (Status.NOT_COMPUTED, "Not computed yet")],
)
def test_a_figure_without_values_says_why(axes, status, reason):
    cube = made_up.with_status(made_up.teacher_student(history=True, **axes), status)
    first = next(iter(drawn(cube).values()))
    assert reason in [text.get_text() for axes in figure_of(first).axes for text in axes.texts]
    assert (
        ("PARTIAL" in figure_of(first).get_suptitle())
        == ("PARTIAL" in first.caption)
        == cube.attrs["partial"]
    )


def test_a_single_trial_of_a_single_cell_is_drawn():
    cube = errors_only(trials=1, history=True)
    found = drawn(cube)
    assert list(found) == ["distribution", "error_history"]
    assert found["distribution"].points["error"].item() == cube["error"].item()


def test_a_curve_breaks_at_a_lost_cell_and_shows_the_diverged_shares():
    cube = made_up.with_status(errors_only(M=[1, 2, 3, 4]), Status.DIVERGED, M=1)
    cube = made_up.with_status(cube, Status.DIVERGED, M=3, trial=[0, 1])
    strip, axes = figure_of(drawn(cube)["error"]).axes
    assert [list(line.get_xdata()) for line in axes.lines if line.get_linestyle() == "-"] == [[1], [3, 4]]
    assert list(strip.lines[0].get_ydata()) == [0, 1, 0, 0.25]


def test_a_heat_map_puts_each_mean_and_share_in_its_square():
    cube = errors_only(M=list(range(8)), N=list(range(5, 12)))
    cube = made_up.with_status(cube, Status.DIVERGED, M=1, N=0)
    cube = made_up.with_status(cube, Status.DIVERGED, M=0, N=1, trial=[0, 1])
    axes = figure_of(drawn(cube)["error_heat_map"]).axes[0]
    marks = {line.get_marker(): line.get_xydata().tolist() for line in axes.lines}
    assert marks == {"x": [[1.5, 0.5]], "o": [[0.5, 1.5]]}
    means = cube["error"].mean("trial").squeeze().transpose("N", "M")
    np.testing.assert_allclose(axes.collections[0].get_array().filled(np.nan), means)


def test_a_heat_map_is_not_drawn_of_what_the_curves_show():
    assert list(drawn(errors_only(M=list(range(8)), N=list(range(5, 11))))) == ["error"]


@pytest.mark.parametrize(("factor", "scale"), [(1, "linear"), (1e-4, "log")])
def test_a_wide_band_stays_above_zero(factor, scale):
    cube = errors_only(M=[0, 10], trials=4)
    cube["error"][...] = np.reshape(np.outer([1, factor], [0.01, 0.01, 4, 4]), cube["error"].shape)
    plot = drawn(cube)["error"]
    axes = figure_of(plot).axes[0]
    assert axes.get_yscale() == scale
    assert axes.collections[0].get_paths()[0].vertices[:, 1].min() >= max(0, axes.get_ylim()[0])
    assert "cut off" in plot.caption


def test_a_wide_sweep_is_bounded_and_says_what_is_left_out():
    axes = {"M": [0, 1], "N": range(1, 21), "a": range(9), "b": range(5), "c": [0, 1], "d": [1, 2]}
    cube = made_up.classification(trials=1, **{name: list(levels) for name, levels in axes.items()})
    cube = made_up.with_status(cube, Status.NOT_COMPUTED, d=0)
    summary = summarize(cube)
    view = views.curve_view(cube, summary)
    assert view.omissions(cube) == [
        "Held fixed: d = 2.",
        "Shown: 3 of the 9 values of a, 4 of the 5 values of b.",
    ]
    assert view.select(summary)["accuracy_mean"].notnull().all()


def test_reporting_needs_no_training_code():
    code = "import sys, selftrain.report.experiment; print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert not {"torch", "numba", "selftrain.pipeline", "selftrain.tasks.teacher_student"} & set(
        loaded.split()
    )
