import json

import in_process
import numpy as np
import pytest
import xarray as xr
from project import TINY
from standin.fake_cuda import cuda

import selftrain
from selftrain.core.errors import SelftrainWarning, UserError
from selftrain.io.cube_file import open_cube
from selftrain.pipeline.results import cube as cube_module

FIXED = ("M", "N", "lam", "delta_tilde", "trial")


def test_dimensions_coordinates_and_attributes(tmp_path):
    seed = 1267650600228229401496703205376
    swept = {"lam": [0.7, 0.3], "relabel": [True, False], "init": ["random", "near_truth"], "K": [2]}
    cube = in_process.cube(tmp_path, TINY | swept, seed=seed)
    for name in ("error", "initial_error", "generalization_error", "iterations", "rate", "status"):
        assert cube[name].dims == ("K", "init", "relabel", *FIXED)
    assert cube.lam.values.tolist() == [0.3, 0.7]
    assert cube.relabel.dtype == bool
    assert cube.sel(lam=0.3, relabel=True, init="random", M=40).lam_used.item() == 0.3
    assert cube.status.dtype == np.int8
    assert "_FillValue" not in cube.status.encoding
    assert cube.status.flag_values.tolist() == [0, 1, 2, 3, 4]
    config = json.loads(cube.attrs["config"])
    assert config["seed"] == seed
    assert config["experiments"]["a"]["K"] == [2]
    assert config["experiments"]["a"]["signed"] is False
    assert (cube.format_version, cube.devices, cube.backends, cube.partial) == (2, "cpu", "fused", 0)
    assert json.loads(cube.versions)["numpy"] == np.__version__


def test_rules_are_labels_and_their_values_are_variables(tmp_path):
    cube = in_process.cube(tmp_path, TINY | {"N": 20, "lam": ["proportional", "paper"], "delta_tilde": 2})
    cell = cube.sel(M=40, lam="proportional")
    assert cube.sel(M=0, lam="paper").lam_used.item() == pytest.approx((20 / 24) ** 0.5)
    assert cell.lam_used.item() == pytest.approx(1 / 3)
    assert cell.lam_hat.item() == pytest.approx(1 / 9)
    assert cell.eta_used.item() == pytest.approx(2 / (4 / 3 + 2 / 3 * 4 * 4))


def test_history_and_weights_are_padded_where_cells_differ(tmp_path, monkeypatch):
    monkeypatch.setattr(cube_module, "IN_MEMORY", 0)
    swept = {"d": [4, 6], "max_iterations": [7, 12], "tol": 0, "history": True, "save_weights": True}
    cube = in_process.cube(tmp_path, TINY | swept)
    assert cube.iteration.values.tolist() == [0, 1, 2, 3, 4, 5, 6, 7, 8, 10, 12]
    small = cube.sel(d=4, max_iterations=7, M=40).squeeze()
    np.testing.assert_allclose(small.error_history.sel(iteration=0), 0.5, rtol=1e-6)
    np.testing.assert_array_equal(small.error_history.sel(iteration=7), small.error)
    assert small.error_history.sel(iteration=8).isnull().all()
    assert small.weights[:, 4:].isnull().all()
    error = selftrain.relative_error(small.weights.values[:, :4], small.true_weights.values[:, :4])
    np.testing.assert_array_equal(error, small.error)


def test_divergence_is_a_result(tmp_path):
    cube = in_process.cube(tmp_path, TINY | {"eta": [0.5, 1e4], "history": True})
    assert (cube.status.sel(eta=1e4) == 2).all()
    assert cube.error.sel(eta=1e4).isnull().all()
    assert cube.error.sel(eta=0.5).notnull().all()


def test_a_fallback_to_the_reference_is_said_and_kept_in_the_cube(tmp_path):
    with cuda(), pytest.warns(SelftrainWarning, match="d = 129"):
        cube = in_process.cube(tmp_path, TINY | {"d": 129, "max_iterations": 2}, gpus=1)
    assert cube.backends == "reference"
    assert "d = 129" in cube.notes


@pytest.mark.parametrize(
    "settings",
    [
        {"init": "tensor", "signed": True, "noise": 0.1, "delta": 2},
        {"init": "supervised", "activation": "sigmoid", "labels": "binary", "batches": "full"},
        {"init": "random", "relabel": False, "beta": 0.3, "delta_tilde": 0.7},
    ],
)
def test_replay_and_the_public_trainer_give_the_cubes_value(tmp_path, settings):
    cube = in_process.cube(tmp_path, TINY | settings | {"N": [30, 45]})
    again = selftrain.replay(cube, trial=2, M=40, N=30)
    assert again.error == cube.error.sel(trial=2, M=40, N=30).item() == again.history[-1]
    options = {
        key: settings[key] for key in settings.keys() & {"activation", "labels", "batches", "relabel", "beta"}
    }
    rows = [array[None] for array in again.rows]
    trained = selftrain.self_train(
        again.start[None],
        *rows,
        lam=again.lam,
        eta=again.eta,
        signs=again.signs[None],
        max_iterations=15,
        **options,
    )
    np.testing.assert_array_equal(trained.weights[0], again.weights)
    larger = selftrain.replay(tmp_path / "results/a/cube.nc", trial=2, M=0, N=45)
    np.testing.assert_array_equal(larger.rows.y[:30], again.rows.y)


@pytest.mark.parametrize(
    ("asked", "message"),
    [
        ({"trial": 3, "M": 0}, "trial = 3"),
        ({"trial": 0}, "M is an axis"),
        ({"trial": 0, "M": 1}, "M = 1 is not"),
    ],
)
def test_replay_refuses_what_is_not_in_the_cube(tmp_path, asked, message):
    with pytest.raises(UserError, match=message):
        selftrain.replay(in_process.cube(tmp_path, TINY), **asked)


def test_a_newer_format_is_refused(tmp_path):
    xr.Dataset(attrs={"format_version": 3, "config": "{}"}).to_netcdf(tmp_path / "cube.nc")
    with pytest.raises(UserError, match=r"format_version = 3.*Upgrade"):
        open_cube(tmp_path / "cube.nc")


def test_a_gpu_that_torch_cannot_use_is_noted(tmp_path, monkeypatch):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    cube = in_process.cube(tmp_path, TINY, gpus=1)
    assert cube.devices == "cpu"
    assert "meant for a GPU ran on the CPU: torch" in cube.notes
