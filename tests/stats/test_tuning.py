"""The tuned gain, against brute force and against a known truth."""

import in_process
import made_up
import numpy as np
import pandas as pd
import pytest
import xarray as xr

from selftrain import best_lam, paired_gain, phase_boundary, scaling_fit, tuned_gain
from selftrain.core.errors import UserError
from selftrain.core.status import Status

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


def held_out(values):
    """(settings, trials) -> each trial at the setting that the other half chose."""
    scored = np.empty(values.shape[1])
    for half in (0, 1):
        scored[half::2] = values[values[:, 1 - half :: 2].mean(axis=1).argmin(), half::2]
    return scored


def noisy(**axes):
    cube = made_up.teacher_student(**axes)
    cube["error"][...] = np.random.default_rng(1).uniform(size=cube["error"].shape)
    return cube


def test_each_arm_is_chosen_on_one_half_and_scored_on_the_other():
    cube = noisy(M=[0, 10, 20], N=[5, 6], eta=[1, 2, 3], lam=[0.2, 0.5], trials=9)
    result = tuned_gain(cube)
    assert result["gain"].dims == ("M", "N", "delta_tilde") and result.over == "eta lam"
    control, treated = (held_out(cube["error"].sel(M=M, N=6).values.reshape(6, 9)) for M in (0, 20))
    cell = result.sel(M=20, N=6).squeeze()
    assert [cell.gain, cell.control_mean] == pytest.approx([np.mean(control - treated), control.mean()])
    assert (result.ci_low < result.gain).all() and (result.gain < result.ci_high).all()
    best = cube["error"].sel(M=20, N=6).mean("trial").squeeze().argmin(...)
    assert (cell.self_trained_eta, cell.self_trained_lam) == (cube.eta[best["eta"]], cube.lam[best["lam"]])
    xr.testing.assert_allclose(tuned_gain(cube.sel(N=6)), result.sel(N=6))
    assert "lam" in tuned_gain(cube, over="eta").dims

    flipped = tuned_gain(cube.assign(error=(-cube["error"]).assign_attrs(better="higher")))
    xr.testing.assert_allclose(flipped[["gain", "ci_low"]], result[["gain", "ci_low"]])
    xr.testing.assert_allclose(flipped["control_mean"], -result["control_mean"])


def test_with_nothing_to_choose_it_is_the_paired_gain():
    cube, names = noisy(M=[0, 10]), ["gain", "ci_low", "ci_high"]
    xr.testing.assert_allclose(tuned_gain(cube, over=[])[names], paired_gain(cube)[names])


def test_a_diverged_trial_takes_the_worst_value_and_one_not_computed_is_left_out():
    cube = made_up.teacher_student(M=[0, 10], eta=[1, 2], trials=101)
    cube["error"][...] = xr.DataArray([[0.5, 0.1], [0.6, 0.9]], dims=("eta", "M"))
    cube = made_up.with_status(cube, Status.DIVERGED, eta=0, M=1, trial=[3, 4])
    cell = tuned_gain(made_up.with_status(cube, Status.NOT_COMPUTED, eta=1, M=0, trial=100)).squeeze()
    assert (cell.pairs, cell.trials_diverged) == (100, 2)
    assert cell.self_trained_mean == pytest.approx(0.98 * 0.1 + 0.02 * 0.9)


def test_an_edge_is_named_unless_it_is_a_limit_of_the_setting():
    cube = made_up.teacher_student(M=[0, 10], eta=[1, 2, 3], weight_decay=[0, 1, 2])
    cube["error"][...] = abs(cube.eta - xr.DataArray([2, 3], dims="M")) + cube.weight_decay
    assert tuned_gain(cube).at_edge.item() == "self_trained_eta"


@pytest.mark.parametrize("gain", [0, 0.5])
@pytest.mark.parametrize("trials", [6, 20, 100])
@pytest.mark.parametrize("spacing", [(0, 0), (0.05, 0.05), (0.02, 1), (1, 0.02), (1, 1)])
@pytest.mark.parametrize("skewed", [False, True])
def test_the_interval_covers_the_true_gain(gain, trials, spacing, skewed):
    """Each N is a sweep of its own. `spacing` is how far apart each arm's settings are, in units of noise."""
    cube, rng = (
        made_up.teacher_student(M=[0, 10], eta=[*range(9)], N=[*range(400)], trials=trials),
        np.random.default_rng(0),
    )
    shape = cube["error"].shape
    noise = rng.exponential(size=shape) if skewed else rng.normal(size=shape)
    truth = xr.DataArray(list(spacing), dims="M") * cube.eta - gain * (cube.M > 0)
    cube["error"][...] = truth + cube["error"].copy(data=noise + rng.normal(size=shape[2:]))
    result = tuned_gain(cube)
    assert ((result.ci_low <= gain) & (gain <= result.ci_high)).mean() >= 0.92
    if gain and trials == 100 and spacing == (1, 1):
        assert (result.ci_low > 0).mean() > 0.8


@pytest.mark.parametrize(
    ("cube", "options", "cause"),
    [
        (made_up.teacher_student(M=[0, 10]), {}, "no axis to tune"),
        (made_up.teacher_student(M=[5, 10], eta=[1, 2]), {}, "needs the control"),
        (made_up.teacher_student(M=[0, 10], eta=[1, 2]), {"over": ["M"]}, "over names M"),
        (made_up.self_trained(M=[0, 10], lam=[0.2, 0.5]), {}, "independent trials"),
    ],
)
def test_a_cube_that_cannot_be_tuned_is_refused(cube, options, cause):
    with pytest.raises(UserError, match=cause):
        tuned_gain(cube, **options)


@pytest.mark.usefixtures("blank_figures")
def test_a_gain_that_early_stopping_gives_too_does_not_lead(tmp_path):
    settings = {"d": 10, "K": 3, "N": 40, "M": [0, 400], "lam": 0.5, "noise": 2, "relabel": False}
    settings |= {"init": "near_truth", "init_radius": 0.2, "trials": 12, "max_iterations": [1, 200]}
    in_process.run(
        tmp_path, {"a": settings, "b": settings | {"tune": []}}, only=("generate", "init", "train", "agg")
    )
    tuned, untuned = in_process.command(tmp_path, "report").split("\nresults/b/\n")
    folder = tmp_path / "results" / "a"
    assert paired_gain(folder).ci_low.sel(max_iterations=200).item() > 0.2
    assert abs(pd.read_csv(folder / "tuned_gain.csv").gain.item()) < 0.1
    assert tuned.splitlines()[1].strip().startswith("Unlabeled data helped: the relative error went from")
    assert "not tuned" in untuned and "not tuned" not in tuned
    assert (folder / "figures/tuned_gain.pdf").exists() and not (folder / "../b/tuned_gain.csv").exists()


def test_rules_and_paths_give_what_numbers_and_cubes_give(tmp_path):
    common = {"d": 4, "K": 2, "lam": [0.4, 0.8], "trials": 6, "max_iterations": 100, "init": "near_truth"}
    ruled = common | {"N": ["2*d", "12*d"], "M": [0, "20*d", "30*d", "40*d", "90*d"], "batches": "full"}
    in_process.run(tmp_path, {"a": ruled, "b": ruled | {"N": [8, 48], "M": [0, 80, 120, 160, 360]}})
    plain = xr.load_dataset(tmp_path / "results/b/cube.nc")
    for analyse in (paired_gain, tuned_gain, scaling_fit, best_lam, phase_boundary):
        ours, theirs = analyse(tmp_path / "results/a/cube.nc"), analyse(plain)
        assert set(theirs.coords) == set(theirs.dims)
        for name in theirs:
            np.testing.assert_array_equal(ours[name], theirs[name])
    assert tuned_gain(str(tmp_path / "results/a")).M_used.values.ravel().tolist()[::2] == [80, 120, 160, 360]
