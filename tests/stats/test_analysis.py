import made_up
import numpy as np
import pytest
import scipy.stats
import xarray as xr

from selftrain import best_lam, paired_gain, phase_boundary, scaling_fit
from selftrain.core.errors import UserError
from selftrain.core.status import Status

pytestmark = pytest.mark.filterwarnings("error", "ignore::ResourceWarning")


def with_error(error, **axes):
    cube = made_up.teacher_student(**axes)
    cube["error"][...] = error(cube)
    return cube


def test_the_gain_is_the_paired_t_interval_of_the_trials_that_finished():
    whole = made_up.teacher_student(M=[0, 100, 200], trials=9)
    cube = made_up.with_status(whole, Status.DIVERGED, M=0, trial=0)
    cube = made_up.with_status(cube, Status.NOT_COMPUTED, M=2, trial=8)
    found = paired_gain(cube).sel(M=200).squeeze()
    control, treated = (whole["error"].sel(M=M).to_numpy().ravel()[1:8] for M in (0, 200))
    expected = [np.mean(control - treated), *scipy.stats.ttest_rel(control, treated).confidence_interval()]
    assert [found[name].item() for name in ("gain", "ci_low", "ci_high")] == pytest.approx(expected)
    assert (found["pairs"], found["lost"]) == (7, 1)


def test_a_gain_is_positive_in_whichever_direction_is_better():
    cube = with_error(lambda c: 0.5 - c["M"] / 1000, M=[0, 100])
    assert paired_gain(cube)["gain"].item() == pytest.approx(0.1)
    cube["error"].attrs["better"] = "higher"
    assert paired_gain(cube)["gain"].item() == pytest.approx(-0.1)


def test_a_different_step_size_gives_no_gain_and_an_unknown_one_is_not_different():
    cube = made_up.with_status(made_up.teacher_student(M=[0, 100, 200, 300]), Status.NOT_COMPUTED, M=3)
    cube["eta_used"][...] = xr.DataArray([2, 1, 2, np.nan], dims="M")
    found = paired_gain(cube).squeeze()
    assert list(found["same_step"]) == [False, True, True]
    assert list(found["gain"].notnull()) == [False, True, False]


def test_a_selection_gives_the_same_values_as_the_whole_cube():
    cube = made_up.teacher_student(M=[0, 10, 20, 40], N=[5, 6], lam=[0.2, 0.4])
    for analyse in (paired_gain, scaling_fit, best_lam):
        xr.testing.assert_allclose(analyse(cube.sel(N=6)), analyse(cube).sel(N=6))
    xr.testing.assert_allclose(phase_boundary(cube.sel(M=40), 0.03), phase_boundary(cube, 0.03).sel(M=40))
    cube = made_up.self_trained(M=[10, 20])
    xr.testing.assert_allclose(paired_gain(cube.sel(M=20)).squeeze(), paired_gain(cube).sel(M=20).squeeze())


def test_the_line_is_scipys_and_leaves_out_M_0():
    cube = made_up.teacher_student(M=[0, 100, 200, 400, 800])
    means = cube["error"].mean("trial").to_numpy().ravel()
    line = scipy.stats.linregress(np.array([100, 200, 400, 800]) ** -0.5, means[1:])
    found = scaling_fit(cube).squeeze()
    assert [found[name].item() for name in ("intercept", "slope", "r_squared")] == pytest.approx(
        [line.intercept, line.slope, line.rvalue**2]
    )
    assert found["slope_ci_low"] < line.slope < found["slope_ci_high"]


@pytest.mark.parametrize("power", [0.5, 1.5])
def test_a_known_exponent_is_recovered_whatever_each_trial_adds(power):
    cube = with_error(lambda c: c["trial"] / 10 + 3 * c["M"] ** -power, M=[100, 200, 400, 800, 1600])
    found = scaling_fit(cube).squeeze()
    for name in ("exponent", "exponent_ci_low", "exponent_ci_high"):
        assert found[name].item() == pytest.approx(power, abs=0.006)


def test_the_slopes_interval_covers_the_truth():
    cube = with_error(lambda c: 1 + 2 * c["M"] ** -0.5, M=[100, 200, 400], N=list(range(200)), trials=10)
    cube["error"] += np.random.default_rng(0).normal(0, 0.05, cube["error"].shape)
    found = scaling_fit(cube)
    assert 0.9 <= ((found["slope_ci_low"] < 2) & (found["slope_ci_high"] > 2)).mean() < 0.995


def test_a_curve_that_lost_many_trials_is_not_fitted():
    cube = made_up.teacher_student(M=[1, 2, 3, 4], N=[5, 6])
    found = scaling_fit(made_up.with_status(cube, Status.DIVERGED, M=2, N=0, trial=[0, 1]))
    assert found.sel(N=5).to_array().isnull().all()
    assert found.sel(N=6).to_array().notnull().all()


def test_the_best_lam_is_the_known_minimum_unless_it_diverges():
    cube = with_error(lambda c: 0.1 + (c["lam"] - c["N"] / 10) ** 2, N=[2, 8], lam=[0.2, 0.5, 0.8])
    found = best_lam(cube).squeeze()
    assert list(found["best_lam"]) == list(found["best_lam_ci_low"]) == [0.2, 0.8]
    assert found["value"].to_numpy() == pytest.approx(0.1)
    cube = made_up.with_status(cube, Status.DIVERGED, lam=2, trial=[0, 1])
    assert list(best_lam(cube).squeeze()["best_lam"]) == [0.2, 0.5]


def test_values_of_lam_that_tie_are_all_inside_the_interval():
    found = best_lam(with_error(lambda c: c["lam"].clip(0.5), lam=[0.2, 0.5, 0.8]))
    assert (found["best_lam_ci_low"].item(), found["best_lam_ci_high"].item()) == (0.2, 0.5)


def test_no_lam_is_clearly_best_while_a_rival_is_not_computed():
    cube = made_up.with_status(made_up.teacher_student(lam=[0.2, 0.5]), Status.NOT_COMPUTED, lam=1)
    found = best_lam(cube)
    assert found["best_lam"].item() == 0.2
    assert found["best_lam_ci_low"].isnull().all()


def test_the_boundary_is_interpolated_and_a_diverged_trial_fails():
    wins = xr.DataArray([0, 10, 30, 40], dims="N")
    cube = with_error(lambda c: 1.0 * (c["trial"] >= wins), N=[100, 200, 300, 400], trials=40)
    found = phase_boundary(cube).squeeze()
    assert found["boundary"] == pytest.approx(250)
    assert 200 < found["boundary_ci_low"] < 250 < found["boundary_ci_high"] < 300
    lost = made_up.with_status(cube, Status.DIVERGED, N=2, trial=list(range(10)))
    assert phase_boundary(lost)["boundary"].item() == pytest.approx(300)


@pytest.mark.parametrize("error", [0.0, 1.0])
def test_a_boundary_outside_the_sweep_is_not_guessed(error):
    assert phase_boundary(with_error(lambda c: error, N=[100, 200])).to_array().isnull().all()


@pytest.mark.parametrize(
    ("analyse", "axes", "message"),
    [
        (paired_gain, {"M": [10, 20]}, "Add 0 to M"),
        (paired_gain, {"M": [0]}, "only M = 0"),
        (lambda cube: paired_gain(cube, "eror"), {"M": [0, 10]}, "'eror' is not in the cube"),
        (scaling_fit, {"M": [0, 10, 20]}, r"M = \[0, 10, 20\]"),
        (best_lam, {"lam": ["paper", "proportional"]}, "at least 2 numbers"),
        (phase_boundary, {}, r"N = \[300\]"),
    ],
)
def test_a_sweep_that_cannot_answer_is_refused_by_name(analyse, axes, message):
    with pytest.raises(UserError, match=message):
        analyse(made_up.teacher_student(**axes))
