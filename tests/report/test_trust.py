"""Sweeps whose plain summaries would mislead, and random cubes with every kind of axis."""

import json
import re

import in_process
import made_up
import numpy as np
import pandas as pd
import pytest
import xarray as xr
from drawing import built, figure_of

from selftrain.core.status import Status
from selftrain.plots import views
from selftrain.plots.automatic import automatic_charts
from selftrain.report import findings
from selftrain.report.experiment import describe
from selftrain.report.sections import Narrative
from selftrain.stats.summary import summarize
from selftrain.tasks.teacher_student.report.section import section

pytestmark = pytest.mark.filterwarnings("error::UserWarning", "error::RuntimeWarning")
NEAR = {"init": "near_truth"}


class Told:
    """What is said and drawn about a real sweep."""

    def __init__(self, folder, **settings):
        cube = in_process.cube(folder, {"d": 10, "K": 3, "max_iterations": 200, "trials": 12} | settings)
        self.cube = cube.drop_vars([name for name in cube.coords if name not in cube.dims])
        self.summary = summarize(self.cube)
        said = section(self.cube, self.summary)
        self.text, self.tables = " ".join(Narrative.of(vars(said)).sentences), said.tables
        self.findings, self.steps = said.findings, said.steps
        self.plots = built(said.figures)


def first_axes(cube):
    (chart,) = built([next(automatic_charts(cube, summarize(cube)))]).values()
    return figure_of(chart).axes[0]


def test_a_boolean_axis_keeps_both_series(tmp_path):
    sweep = {"N": 100, "M": [0, 200, 400, 1000], "lam": 0.5, "relabel": [True, False]}
    points = Told(tmp_path, **sweep, **NEAR, trials=5, max_iterations=50).plots["gain"].points
    assert points.groupby("relabel").gain.mean().tolist() == pytest.approx([-0.24, 0], abs=0.01)


def test_unused_rows_give_no_best_M_and_no_gain(tmp_path):
    told = Told(tmp_path, N=60, M=[0, 10, 100, 10000], noise=0.1)
    assert "unlabeled rows are unused" in told.text and "unlabeled rows are unused" in told.cube.notes
    assert not re.search("best|R²|helped|matters", told.text) and "gain" not in told.plots
    assert (told.tables["gain"].gain == 0).all()


def test_a_coarse_grid_only_brackets_the_boundary(tmp_path):
    told = Told(tmp_path, N=[30, 400], M=0, lam=0.8, trials=20)
    assert "between 30 and 400" in told.text and "215" not in told.text
    assert told.tables["phase_boundary"][["boundary_ci_low", "boundary_ci_high"]].values.tolist() == [
        [30, 400]
    ]


def test_divergence_counts_and_one_blown_up_trial_makes_no_trend(tmp_path):
    told = Told(
        tmp_path, N=100, M=[0, 100, 400, 1600], eta=[0.5, 2, 6, 10, 14, 20], lam=0.5, **NEAR, trials=20
    )
    assert "eta matters most" in told.text and "largest stable step size is eta = 2" in told.text
    assert (
        "of the 18 settings" in told.text
        and "hurt most at eta = 10, M = 100: 100% of the trials" in told.text
    )
    assert told.plots["error"].points.centre.max() < 10 and told.tables["gain"].gain.min() > -10
    assert "No trend in M is fitted to 4 curves" in told.text
    if told.summary.trials_blown_up.any():  # which trials overflow, and which only grow, depends on rounding
        assert "blew up" in told.text and "blew up" in told.plots["error"].caption


def test_bimodal_errors_get_medians_and_a_share_of_successes(tmp_path):
    told = Told(tmp_path, N=[40, 50, 60, 70, 80, 100, 160], M=0, lam=0.8, trials=20)
    assert told.plots["error"].points.centre.is_monotonic_decreasing
    wins = (told.cube.error <= 0.01).mean("trial").values.ravel()
    assert told.plots["successes"].points.share.tolist() == pytest.approx(wins)
    alone = Told(tmp_path, N=80, M=0, lam=0.8, trials=20).text
    assert "quartiles" in alone and not re.search(r"-\d", alone)


def test_the_long_axis_is_horizontal_and_the_control_dashed(tmp_path):
    told = Told(tmp_path, N=60, M=[0, 500], lam=[0.01, 0.1, 0.3, 0.5, 0.7, 0.9, 1], noise=0.3, **NEAR)
    lines = {line.get_linestyle(): line for line in figure_of(told.plots["error"]).axes[0].lines}
    control = told.cube.error.sel(M=0).mean("trial").values.ravel()
    assert lines["--"].get_ydata() == pytest.approx(control) and len(lines["-"].get_xdata()) == 7
    assert "d = 10, K = 3, N = 60" in " ".join(figure_of(told.plots["error"]).get_supxlabel().split())


def test_errors_at_the_floor_of_tol_are_ties(tmp_path):
    text = Told(tmp_path, N=300, M=[0, 400], lam=[0.3, 0.9], **NEAR, max_iterations=1000).text
    assert "floor that tol sets" in text and "best swept λ is" not in text and "matters" not in text


def test_two_trials_support_few_claims(tmp_path):
    told = Told(tmp_path, N=[40, 160], M=[0, 50, 100, 400, 1600], lam=[0.3, 0.8], trials=2)
    best = told.tables["best_lam"]
    assert (best.best_lam_ci_low == best.best_lam_ci_high).sum() == 2
    assert "exponent" not in told.text and "step size changes with M" in told.text


def test_the_cap_and_the_start_are_marked(tmp_path):
    told = Told(tmp_path, N=[40, 100, 300], M=[0, 100, 400, 1600], noise=[0, 0.1, 1], lam=0.5, **NEAR)
    assert re.search(r"worse than at the start.*noise = 1.*N = 40: from 0.5 to 0.7", told.text)
    assert "max_iterations" in told.plots["error"].caption and "the start" in told.plots["error"].caption


def test_the_weakest_axis_is_held_and_geometric_levels_get_a_log_axis():
    two = [1, 2]
    cube = made_up.teacher_student(M=[0, 100, 400, 1600], a=two, b=two, c=two, e=two, f=two)
    cube["error"][...] = cube.M / 100 + cube.a + cube.b / 100 + cube.c + cube.e + cube.f
    assert views.curve_view(cube, summarize(cube)).omissions(cube) == ["Held fixed: b = 1."]
    assert first_axes(cube).get_xscale() == "symlog"


def test_equal_series_all_show():
    cube = made_up.teacher_student(N=[1, 2, 3], init=["a", "b", "c"])
    cube["error"][...] = cube.N
    sizes = [line.get_markersize() for line in first_axes(cube).lines if line.get_marker() == "o"]
    assert sizes[0] > sizes[1] > sizes[2]


@pytest.mark.parametrize("trials", [2, 5, 12])
def test_noise_is_seldom_called_an_effect(trials):
    cube, claims = made_up.teacher_student(N=[1, 2, 3, 4], a=[1, 2, 3], trials=trials), 0
    cube = cube.drop_vars(["generalization_error", "rate"]).assign_attrs(metrics="error")
    for seed in range(20):
        cube["error"][...] = np.random.default_rng(seed).lognormal(-3, 1, cube["error"].shape)
        claims += "No setting has a clear effect" not in findings.section(cube, summarize(cube)).findings[0]
    assert claims <= 3


AXES = {
    "M": [[0], [0, 10], [5, 50], [0, 10, 100, 1000, 5000], ["0", "N", "3*N", "10*N"], ["2*N"]],
    "N": [[8], [8, 16], [5, 10, 20, 400], ["d", "9", "2*d"]],
    "lam": [[0.5], [0.2, 1.0], [0.1, 0.5, 0.9], ["paper", "proportional"]],
    "eta": [[0.1, 1.0], [1e-9, 1.0, 1e9], ["auto"]],
    "relabel": [[False, True], [True]],
    "init": [["random", "tensor"], ["=1+1", "$x^$", "a" * 60]],
    "shift": [[-2.0, 0.0, 2.0], [1e-300, 1e300]],
    "tol": [[0.0, 0.01]],
    "d": [[4, 12], list(range(1, 10))],
}


def random_cube(seed):
    rng = np.random.default_rng(seed)
    names = {"M", *rng.choice(list(AXES), rng.integers(4), replace=False).tolist()}
    axes = {name: AXES[name][rng.integers(len(AXES[name]))] for name in sorted(names)}
    cube = made_up.teacher_student(
        **axes, trials=int(rng.choice([1, 2, 3, 8])), history=seed % 5 == 0, seed=seed
    )
    cells, size = xr.zeros_like(cube["eta_used"]), cube["status"].shape

    def counts(axis, **sizes):
        rules = {str(number): number + cells for number in range(10)} | {"1": 1 + cells}
        rules |= {
            f"{k}*{name}".removeprefix("1*"): k * v + cells
            for name, v in sizes.items()
            for k in (1, 2, 3, 10)
        }
        if cube[axis].dtype.kind == "i":
            return cells + cube[axis]
        return sum(rules[label].where(cube[axis] == label, 0) for label in cube[axis].values)

    cube["N_used"] = counts("N", d=cube.get("d", 4))
    cube["M_used"] = counts("M", N=cube["N_used"])
    cube["lam_used"] = cells + (cube["lam"] if cube["lam"].dtype.kind == "f" else rng.choice([0.5, 1]))
    cube["eta_used"] += (cube["M_used"] == 10) * rng.integers(2)
    kind = rng.choice(["plain", "equal", "bimodal", "outlier", "missing"])
    factor = {
        "bimodal": rng.choice([1e-3, 1], size),
        "outlier": 1 + 1e4 * (rng.random(size) < 0.05),
        "missing": np.nan,
    }
    cube["error"][...] = 0.25 if kind == "equal" else cube["error"] * factor.get(kind, 1)
    for status in (Status.HIT_MAX_ITERATIONS, Status.DIVERGED, Status.NOT_COMPUTED):
        hit = rng.random((*size[:-1], rng.choice([1, size[-1]]))) < rng.choice(
            [0, 0, 0, 0.1, 0.5, 1], p=[0.2] * 4 + [0.15, 0.05]
        )
        cube["status"].values[np.broadcast_to(hit, size)] = status
    for name in ("error", "generalization_error", "rate"):
        cube[name] = cube[name].where(~cube["status"].isin([Status.DIVERGED, Status.NOT_COMPUTED]))
    return cube.assign_attrs(metrics="error")


@pytest.mark.parametrize("seed", range(16))
def test_any_cube_is_drawn_and_worded(tmp_path, seed):
    cube = random_cube(seed)
    sentences = describe(cube, tmp_path, section).sentences
    captions = json.loads((tmp_path / "figures/captions.json").read_text())
    text = " ".join([*sentences, *(entry["caption"] for entry in captions)])
    assert not re.search(r"\b(nan|inf|None|True|False|np\.)", text), text
    assert all(sentence.endswith(".") for sentence in sentences)
    assert len(pd.read_csv(tmp_path / "summary.csv")) == cube["eta_used"].size
    assert all((tmp_path / "figures" / f"{entry['name']}.pdf").stat().st_size for entry in captions)


def test_a_null_result_says_why_and_what_to_try(tmp_path):
    told = Told(tmp_path, N=[60, 100], M=[0, 200], lam=[0.5, 1], noise=0.3, **NEAR, trials=6)
    assert told.findings[0] == "Unlabeled data made no clear difference in any of the 2 settings."
    assert re.search("is expected.*Try `inputs: mixture`", told.steps[0])
    assert list(told.plots) == ["tuned_gain", "error"]
    gain = told.tables["tuned_gain"]
    assert told.plots["tuned_gain"].points["ci_low"].tolist() == gain["ci_low"].tolist()
    control, treated = (layer for layer in told.plots["tuned_gain"].panels[0].layers if hasattr(layer, "low"))
    assert control.y.tolist() == gain["control_mean"].tolist()
    assert treated.y.tolist() == gain["self_trained_mean"].tolist()
    assert (control.y.to_numpy() - treated.high.to_numpy()) == pytest.approx(gain["ci_low"].to_numpy())


@pytest.mark.parametrize(
    ("errors", "is_drawn"),
    [([0.6, 0.5, 0.3, 0.2, 0.15], True), ([0.6, 0.3, 0.6, 0.3, 0.15], False), ([0.3] * 5, False)],
    ids=["a line", "a trend but no line", "no trend"],
)
def test_a_line_is_stated_and_drawn_only_if_it_fits(errors, is_drawn):
    cube = made_up.teacher_student(M=[0, 25, 100, 400, 1600])
    noise = np.random.default_rng(0).normal(0, 0.01, cube["error"].shape)
    cube["error"][...] = np.reshape(errors, (5, 1, 1, 1, 1)) + noise
    content = section(cube, summarize(cube))
    assert ("scaling" in built(content.figures)) == ("R²" in " ".join(content.findings)) == is_drawn
