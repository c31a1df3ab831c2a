import re

import in_process
import numpy as np
import pandas as pd
import pytest
import xarray as xr
import yaml

import selftrain
from selftrain import bounds
from selftrain.core.errors import UserError
from selftrain.pipeline.config.locations import studies
from selftrain.pipeline.plan.source import Source
from selftrain.pipeline.results.publish import publish_report
from selftrain.report.experiment import describe
from selftrain.tasks.classification.report.claims import violations
from selftrain.tasks.classification.report.section import section

GAUSSIANS = {
    "task": "classification",
    "dataset": "two_gaussians",
    "algorithm": "randomized",
    "class_shares": "free",
    "N": 2,
    "teacher_error": 0.25,
    "test_size": 200,
}
DIGITS = {"task": "classification", "dataset": "digits", "N": 100, "M": 400, "max_iterations": 2, "trials": 2}


def test_algorithm_2_follows_an_independent_implementation(tmp_path):
    cube = in_process.cube(tmp_path, GAUSSIANS | {"M": 200_000, "max_iterations": 4, "trials": 2})
    mean = cube.squeeze().mean("trial").isel(iteration=slice(1, None))
    np.testing.assert_allclose(mean.risk, [0.226, 0.196, 0.158, 0.111], atol=0.004)
    np.testing.assert_allclose(mean.one_step_bound, [0.181, 0.169, 0.159, 0.151], atol=0.01)
    np.testing.assert_allclose(mean.theorem1_bound, [0.281, 0.245, 0.203, 0.153], atol=0.015)
    np.testing.assert_allclose(mean.theorem1_pseudo, [0.079, 0.079, 0.084, 0.091], atol=0.015)
    assert violations(cube, "one_step_bound").value == 1
    assert violations(cube, "certificate").value == 0

    one = cube.squeeze().isel(trial=0)
    m, errors = one.m[1].item(), (one.clean_error[1].item(), one.random_error[1].item())
    assert m == int(bounds.max_random_labels(0.5, 200_000, one.validation_risk[0].item()))
    assert one.theorem1_pseudo[1] == pytest.approx(bounds.theorem1(*errors, 2, m, 200_000 - m, 0.05))
    assert one.teacher_accuracy == pytest.approx(0.75)


def test_algorithm_1_trains_on_the_pool_alone(tmp_path):
    from sklearn.linear_model import RidgeClassifier

    settings = {"algorithm": "pseudo_label", "M": 500, "max_iterations": 1, "trials": 1, "test_size": 200_000}
    cube = in_process.cube(tmp_path, GAUSSIANS | settings)
    unit = selftrain.replay(cube, trial=0)
    pool = unit.rows.pool.x
    peer = RidgeClassifier().fit(pool, unit.teacher.scores(pool).argmax(axis=1))
    assert cube.accuracy.item() == pytest.approx(peer.score(*unit.rows.test), abs=0.004)
    assert cube.m.sel(iteration=1).item() == 0


@pytest.mark.parametrize(
    "settings", [{"M": 4000, "max_iterations": 2}, {"algorithm": "certify", "N": 4000, "M": 0}]
)
@pytest.mark.usefixtures("rough_shares")
def test_the_certificate_fails_no_more_often_than_it_says(tmp_path, settings):
    cube = in_process.cube(tmp_path, GAUSSIANS | {"teacher_error": 0.05, "trials": 200} | settings)
    assert cube.certified_error.median() < 0.5
    found = violations(cube, "certificate")
    assert found.trials == 200
    assert found.value <= 0.05


@pytest.mark.usefixtures("blank_figures")
def test_a_weak_teacher_is_a_status_with_an_explanation(tmp_path):
    cube = in_process.cube(tmp_path, GAUSSIANS | {"teacher_error": 0.4, "M": 500, "trials": 2})
    assert (cube.status == 4).all()
    np.testing.assert_allclose(cube.accuracy, 0.6, rtol=1e-5)
    assert "too weak for Algorithm 2" in " ".join(describe(cube, tmp_path, section).sentences)


def test_all_algorithms_share_a_cube_on_real_data(tmp_path):
    algorithms = ["certify", "pseudo_label", "randomized", "weighted"]
    cube = in_process.cube(tmp_path, DIGITS | {"algorithm": algorithms}).squeeze()
    assert cube.accuracy.notnull().all()
    assert cube.risk.sel(algorithm="weighted").isnull().all()
    np.testing.assert_allclose(cube.risk.sel(iteration=2)[1:3], 1 - cube.accuracy[1:3])
    assert (cube.m.sel(algorithm="certify", iteration=1) == 33).all()
    assert (cube.baseline_accuracy.std("algorithm") < 1e-12).all()


def test_algorithm_2_chooses_nothing_by_test_labels(tmp_path):
    rng = np.random.default_rng(0)
    y = np.arange(900) % 2
    x = rng.normal(size=(900, 3)) + 2 * y[:, None]
    np.savez(tmp_path / "train.npz", x=x[:700], y=np.where(np.arange(700) < 100, y[:700], -1))
    settings = {
        "task": "classification",
        "dataset": "train.npz",
        "test": "test.npz",
        "algorithm": "randomized",
    }
    settings |= {"minus_one": "unlabeled"}
    settings |= {"model": "mlp", "model_options": {"epochs": 1}, "max_iterations": 2, "trials": 1}
    cubes = []
    for labels in (y[700:], 1 - y[700:]):
        np.savez(tmp_path / "test.npz", x=x[700:], y=labels)
        cubes.append(in_process.cube(tmp_path, settings))
    for name in ("m", "clean_error", "certificate"):
        xr.testing.assert_equal(cubes[0][name], cubes[1][name])
    assert cubes[0].accuracy.item() + cubes[1].accuracy.item() == pytest.approx(1)
    assert cubes[0].certified_error.notnull().all()
    assert cubes[0].theorem1_bound.isnull().all()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"teacher_error": 0.2}, "two_gaussians"),
        ({"N": 12}, "validation_size"),
        ({"noise_ratio": 1}, "noise_ratio"),
    ],
)
def test_refusals(tmp_path, settings, message):
    with pytest.raises(UserError, match=message):
        in_process.plan(tmp_path, {"a": DIGITS | {"algorithm": "randomized"} | settings})


def test_the_shipped_study_gives_its_figures_and_claims(tmp_path):
    experiments = yaml.safe_load(studies()["pseudo-label"].read_text())["experiments"]
    shrunk = {name: entry | {"trials": 2, "max_iterations": 2} for name, entry in experiments.items()}
    shrunk["pseudo-label-pool"]["M"] = [500, 1000]
    in_process.run(tmp_path, shrunk)
    cubes = {name: xr.load_dataset(tmp_path / "results" / name / "cube.nc") for name in shrunk}
    publish_report(tmp_path / "results", Source(), workers=2)
    assert len(list(tmp_path.glob("results/_figures/pseudo-label/*.pdf"))) == 5
    ledger = pd.read_csv(tmp_path / "results/claims.csv").set_index("id")
    assert ledger.effect[["theorem-1", "one-step", "certificate"]].tolist() == [0, 1, 0]
    assert set(ledger.verdict) == {"inconclusive"}
    said = " ".join(describe(cubes["pseudo-label-assumption"], tmp_path, section).sentences)
    assert "probability 0.95" in said
    assert "Assumption 1" in said
    least = pd.read_csv(tmp_path / "assumption.csv").nsmallest(1, "best_error")
    assert f"best met at noise_ratio = {least.noise_ratio.item()}," in said


def test_export_gives_the_certified_model_its_own_certificate(tmp_path, monkeypatch, capsys):
    from selftrain.cli.export import export_model

    y = np.arange(6000) % 2
    np.savez(tmp_path / "rows.npz", x=np.random.default_rng(0).normal(size=(6000, 2)) + 3 * y[:, None], y=y)
    settings = {
        "task": "classification",
        "dataset": "rows.npz",
        "algorithm": "certify",
        "N": 4000,
        "trials": 2,
    }
    cube = in_process.cube(tmp_path, settings)
    monkeypatch.chdir(tmp_path)
    export_model("a", tmp_path / "out", [], folder=None, device="cpu", force=False)
    certified = float(re.search(r"error is at most (0\.\d+)", capsys.readouterr().out)[1])
    assert 1 - cube.accuracy.min() < certified < 0.5
