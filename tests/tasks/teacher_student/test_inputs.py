"""Inputs with structure, the metrics on them, and the settings that came with them."""

import in_process
import numpy as np
import pytest
import xarray as xr

import selftrain
from selftrain.core.errors import UserError

BASE = {"d": 6, "K": 2, "N": 30, "M": 60, "lam": 0.5, "init": "random", "max_iterations": 3, "trials": 2}
BINARY = BASE | {"activation": "sigmoid", "labels": "binary", "weight_bound": 1}
SAMPLER = """
def skewed(rng, rows, teacher):
    return rng.exponential(size=(rows, len(teacher))) - 0.5
"""


def replayed(folder, settings, **cell):
    cube = in_process.cube(folder, settings)
    return cube, selftrain.replay(folder / "results" / "a", trial=1, **cell)


def outputs(x, w, signs, activation):
    z = x.astype(float) @ w
    return (signs * (np.maximum(z, 0) if activation == "relu" else 1 / (1 + np.exp(-z)))).mean(axis=1)


def mean_direction(trial):
    m = trial.teacher @ trial.true_signs
    return m / np.linalg.norm(m)


@pytest.mark.parametrize("inputs", ["mixture", "spiked"])
@pytest.mark.parametrize("alignment", [1, 0.6, 0])
def test_clustered_rows_have_one_long_direction_at_the_stated_angle(tmp_path, inputs, alignment):
    settings = BASE | {"inputs": inputs, "alignment": alignment, "separation": 3, "M": 40_000}
    _, trial = replayed(tmp_path, settings | {"delta_tilde": 2})
    x = trial.rows.x_unlabeled / 2
    variances, directions = np.linalg.eigh(np.cov(x.T))
    assert variances == pytest.approx([1] * 5 + [10], rel=0.04)
    assert abs(directions[:, -1] @ mean_direction(trial)) == pytest.approx(alignment, abs=0.01)
    kurtosis = np.mean((x @ directions[:, -1]) ** 4) / 100
    assert kurtosis == pytest.approx(3 if inputs == "spiked" else (81 + 54 + 3) / 100, rel=0.06)


def test_power_law_variances_and_a_shift_of_the_unlabeled_rows_alone(tmp_path):
    settings = {"inputs": "power_law", "spectrum_decay": 2, "shift": 1.5, "delta_tilde": 2}
    _, trial = replayed(tmp_path, BASE | settings | {"N": 40_000, "M": 40_000})
    law = np.arange(1, 7) ** -2.0
    assert trial.rows.x.var(axis=0) == pytest.approx(law / law.mean(), rel=0.03)
    assert trial.rows.x.mean(axis=0) == pytest.approx(np.zeros(6), abs=0.04)
    assert trial.rows.x_unlabeled.mean(axis=0) == pytest.approx(1.5 * mean_direction(trial), abs=0.08)


@pytest.mark.parametrize("inputs", ["isotropic", "mixture", "spiked", "power_law", "rows:skewed"])
@pytest.mark.parametrize("task", [BASE | {"signed": True}, BINARY], ids=["relu", "binary"])
def test_the_metrics_agree_with_brute_force_on_any_inputs(tmp_path, inputs, task):
    (tmp_path / "rows.py").write_text(SAMPLER)
    settings = task | {"inputs": inputs, "alignment": 0.7, "student_width": 3, "delta": 0.8}
    cube, trial = replayed(tmp_path, settings | {"delta_tilde": 0.8, "M": [60, 400_000]}, M=60)
    x = selftrain.replay(tmp_path / "results" / "a", trial=1, M=400_000).rows.x_unlabeled
    assert np.array_equal(x[:60], trial.rows.x_unlabeled)
    activation = task.get("activation", "relu")
    truth = outputs(x, trial.teacher, trial.true_signs, activation)
    g = outputs(x, trial.weights, trial.signs, activation)
    stored = cube.sel(M=60, trial=1).squeeze()
    assert stored.generalization_error == pytest.approx(np.mean((g - truth) ** 2), rel=0.04)
    assert np.isnan(stored.error) and cube.metrics.split()[0] == "generalization_error"
    if activation == "sigmoid":
        excess = np.mean(np.abs(2 * truth - 1) * ((g > 0.5) != (truth > 0.5)))
        assert stored.excess_risk == trial.excess_risk == pytest.approx(excess, rel=0.04, abs=2e-4)
    else:
        assert "excess_risk" not in cube


def test_a_warm_up_is_training_on_the_labeled_rows_alone(tmp_path):
    settings = BINARY | {"pseudo_labels": "hard", "weight_decay": 0.1, "threshold": 0.55, "eta": 1, "tol": 0}
    _, trial = replayed(tmp_path, settings | {"warmup": 2, "init_scale": 0.01})
    assert np.abs(trial.start).max() <= 0.01
    start, x, y, unlabeled = (array[None] for array in (trial.start, *trial.rows))
    common = {"activation": "sigmoid", "labels": "binary", "eta": 1, "tol": 0, "weight_decay": 0.1}
    warm = selftrain.self_train(start, x, y, None, lam=1, max_iterations=2, **common).weights
    hard = common | {"lam": 0.5, "max_iterations": 3, "pseudo_labels": "hard", "threshold": 0.55}
    for w0, warmup in ((warm, 0), (start, 2)):
        ours = selftrain.self_train(w0, x, y, unlabeled, warmup=warmup, **hard)
        assert ours.weights[0] == pytest.approx(trial.weights, abs=1e-5)


def test_settings_without_effect_cost_no_unit_and_get_a_warning(tmp_path):
    in_process.run(tmp_path, {"a": BASE})
    plan = in_process.plan(tmp_path, {"a": BASE | {"separation": [1, 3], "student_width": 2}})
    assert plan.totals["train"] == 0
    assert any("separation has no effect" in line for line in plan.warnings())


def test_an_edited_sampler_is_recomputed(tmp_path):
    (tmp_path / "rows.py").write_text(SAMPLER)
    settings = BASE | {"inputs": ["isotropic", "rows:skewed"]}
    in_process.run(tmp_path, {"a": settings})
    (tmp_path / "rows.py").write_text(SAMPLER.replace("0.5", "1.0"))
    assert in_process.plan(tmp_path, {"a": settings}).totals == {"generate": 0, "initialize": 0, "train": 2}


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        ("def f(rng, rows): pass", "three arguments"),
        ("def f(rng, rows, teacher): pass", r"returned None.*\(1024, 6\)"),
        ("def f(rng, rows, teacher): return rng.normal(size=(6, rows))", r"shape \(6, 1024\)"),
        ("def f(rng, rows, teacher): return rng.normal(size=(rows, 6)) + float('nan')", "value nan"),
        ("def f(rng, rows, teacher): return 1 / 0", "ZeroDivisionError"),
    ],
)
def test_a_wrong_sampler_is_refused_before_the_run(tmp_path, body, cause):
    (tmp_path / "wrong.py").write_text(body)
    with pytest.raises(UserError, match=f"(?s)experiments.a.inputs = wrong:f.*{cause}"):
        in_process.plan(tmp_path, {"a": BASE | {"inputs": "wrong:f"}})


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ({"pseudo_labels": "hard"}, "labels: binary"),
        ({"threshold": 0.9}, "labels: binary"),
        ({"student_width": 3, "init": "tensor"}, "equal widths"),
        ({"inputs": "clusters"}, "mixture"),
        ({"N": "2*M"}, "may use d, K"),
        ({"N": "__import__('os')"}, "may use d, K"),
        ({"N": "d-K*3"}, "gives 0 at d = 6, K = 2"),
        ({"M": "9**9**9**9"}, "gives no number"),
        ({"M": "N/0"}, "gives no number"),
        ({"tune": "eta"}, "not an axis"),
        ({"metric": "excess_risk"}, "should be one of"),
    ],
)
def test_settings_that_cannot_run_are_refused_by_name(tmp_path, settings, cause):
    with pytest.raises(UserError, match=f"(?s)experiments.a.{next(iter(settings))} = .*{cause}"):
        in_process.plan(tmp_path, {"a": BASE | settings})


def test_a_rule_and_its_value_are_one_unit(tmp_path):
    ruled = BASE | {"d": [5, 6], "N": ["10*d*K", "d*K", 25], "M": [0, "2.5*N"]}
    cube = in_process.cube(tmp_path, ruled)
    assert cube.N.values.tolist() == ["d*K", "25", "10*d*K"] and cube.M.values.tolist() == ["0", "2.5*N"]
    assert cube.N_used.isel(M=0).squeeze().values.tolist() == [[10, 25, 100], [12, 25, 120]]
    assert cube.M_used.sel(d=6, M="2.5*N").squeeze().values.tolist() == [30, 63, 300]
    assert in_process.plan(tmp_path, {"b": BASE | {"N": 12, "M": 30}}).totals["train"] == 0
    trial = selftrain.replay(cube, trial=0, d=6, N=25, M="2.5*N")
    assert trial.error == cube.error.sel(d=6, N="25", M="2.5*N", trial=0)


def test_cubes_of_two_experiments_concatenate(tmp_path):
    in_process.run(tmp_path, {"a": BASE, "b": BASE | {"inputs": "mixture", "signed": False}})
    a, b = (xr.load_dataset(tmp_path / "results" / name / "cube.nc") for name in "ab")
    both = xr.concat([a, b], "inputs")
    assert both.inputs.values.tolist() == ["isotropic", "mixture"] and both.d == 6
    xr.testing.assert_equal(both.error.sel(inputs="mixture"), b.error)
    with pytest.raises(UserError, match="experiment's own cube"):
        selftrain.replay(both.sel(inputs="mixture"), trial=0)
