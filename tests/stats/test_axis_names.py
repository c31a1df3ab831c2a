"""A user's axis or result may be named like a column or a figure of the report's own."""

import in_process
import pandas as pd
import pytest
import xarray as xr

import selftrain
from selftrain.plots.automatic import automatic_charts
from selftrain.plots.configured.latex import tabular
from selftrain.plots.configured.points import points, under_users_names
from selftrain.plots.configured.settings import FigureSpec
from selftrain.stats import cubes
from selftrain.stats.summary import as_table, summarize

TASK = """
def trial(seed, M, lam, size, knob):
    return {"loss": 100.0 * size + knob + 1 / (1 + M) + lam + seed % 7 / 1e4, "other": size}
"""
AXES = {"M": [0, 4, 9, 16], "lam": [0, 1], "size": [1, 2], "knob": [0, 1]}


@pytest.fixture(scope="module")
def cube(tmp_path_factory):
    folder = tmp_path_factory.mktemp("clashes")
    (folder / "mine.py").write_text(TASK)
    return in_process.cube(folder, {"task": "mine:trial", "trials": 4, "tune": ["knob"], **AXES})


def renamed(cube, **names):
    attrs = dict(cube.attrs)
    for old, new in names.items():
        attrs |= {key: attrs[key].replace(old, new) for key in ("config", "metrics")}
    return cube.rename(names).assign_attrs(attrs)


@pytest.mark.parametrize("name", ["centre", "experiment", "count", "mean", "trials_diverged", "test_ratio"])
def test_a_configs_figure_draws_the_result_whatever_its_axis_is_called(cube, name):
    named = {"a": renamed(cube, size=name)}
    spec = FigureSpec(x=name, where={"M": 0, "lam": 0})
    shown = points(spec, named)
    table = under_users_names(spec, shown.table)
    assert table["experiment"].tolist() == ["a", "a"] and table["count"].tolist() == [4, 4]
    assert table[name if name == "test_ratio" else f"{name}_"].tolist() == [1, 2]
    assert table["centre"].tolist() == pytest.approx([101, 201], abs=0.01)
    assert "\n1 & $101" in (tex := tabular(spec, shown, named)) and "\n2 & $201" in tex


def test_a_fixed_setting_and_a_tuned_one_may_be_named_so_too(tmp_path):
    (tmp_path / "mine.py").write_text("def trial(seed, count, gain):\n    return {'loss': count + gain}")
    experiments = {
        f"e{n}": {"task": "mine:trial", "count": n, "gain": [3, 5], "tune": ["gain"]} for n in (1, 2)
    }
    in_process.run(
        tmp_path, experiments, only=("train", "aggregate", "figure"), figures={"f": {"x": "count"}}
    )
    table = pd.read_csv(tmp_path / "results/_figures/f.csv")
    assert table[["count_", "centre", "count"]].to_numpy().tolist() == [[1, 4, 10], [2, 5, 10]]


@pytest.mark.parametrize(
    ("analysis", "name", "dimension"),
    [
        (selftrain.paired_gain, "gain", "gain_"),
        (selftrain.paired_gain, "count", "count"),
        (selftrain.tuned_gain, "pairs", "pairs_"),
        (selftrain.tuned_gain, "control_knob", "control_knob_"),
        (selftrain.scaling_fit, "slope_ci_low", "slope_ci_low_"),
        (selftrain.best_lam, "value", "value_"),
    ],
)
def test_an_analysis_gives_the_same_numbers_whatever_an_axis_is_called(cube, analysis, name, dimension):
    xr.testing.assert_equal(analysis(renamed(cube, size=name)), analysis(cube).rename(size=dimension))


def test_the_best_value_of_a_tuned_axis_does_not_replace_a_score(cube):
    gain, plain = selftrain.tuned_gain(renamed(cube, knob="mean"), over="mean"), selftrain.tuned_gain(cube)
    xr.testing.assert_equal(gain["control_mean"], plain["control_mean"])
    assert (gain["control_mean_"] == 0).all()


def test_results_keep_their_columns_and_get_figures_of_their_own(cube):
    odd = cubes.given(renamed(cube, loss="gain", other="test_ratio")).isel(lam=[0], knob=[0], size=[0])
    summary = summarize(odd)
    assert {"gain_mean", "test_ratio_mean"} <= set(as_table(summary))
    assert [draw().name for draw in automatic_charts(odd, summary)] == ["gain_", "test_ratio"]
    assert selftrain.tuned_gain(renamed(cube, other="test_ratio"))["gain"].notnull().all()
