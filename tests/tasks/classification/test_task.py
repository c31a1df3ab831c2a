"""What is computed, what is reused and what is refused."""

import os
import pickle
import re
import sys

import numpy as np
import pytest
import xarray as xr
import yaml
from in_process import cube, plan, run
from project import ROOT, units
from samples import ESTIMATOR, FAST, MODULE, blobs, pictures, task, write_pets

from selftrain import replay
from selftrain.core.errors import UserError
from selftrain.io import loader
from selftrain.pipeline.plan.source import Source
from selftrain.semi_supervised import trial
from selftrain.semi_supervised.neural import checkpoints, trainer
from selftrain.tasks.classification import data, trials

pytestmark = pytest.mark.usefixtures("alike_pools", "rough_shares")


def pending(folder, settings):
    counts = units()
    for shard in plan(folder, {"a": settings}).shards:
        counts[shard.stage] += sum(len(chunk.trials) * len(chunk.bundle.members) for chunk in shard.chunks)
    return counts


def test_one_teacher_serves_every_pool_and_weight(tmp_path):
    write_pets(tmp_path)
    settings = task(id="tag", M=[20, 60], lam=[0.3, 0.6])
    assert pending(tmp_path, settings) == units(2, 2, 8)
    run(tmp_path, {"a": settings})
    assert pending(tmp_path, settings | {"M": [20, 60, 90], "lam": [0.3, 0.6, 0.9]}) == units(train=10)


def test_a_files_content_decides_what_is_stale(tmp_path):
    write_pets(tmp_path)
    settings, path = task(id="tag"), tmp_path / "data.csv"
    run(tmp_path, {"a": settings})
    os.utime(path, (1e9, 1e9))
    assert pending(tmp_path, settings) == units()
    path.write_text(path.read_text().replace("cat", "dog", 1))
    os.utime(path, (1e9, 1e9))
    assert pending(tmp_path, settings) == units(2, 2, 2)


def test_cost_estimates_are_in_no_code_key():
    files = Source().closure("selftrain.tasks.classification.train")
    assert "selftrain/semi_supervised/neural/trainer.py" in files
    assert not [file for file in files if file.endswith("costs.py")]


@pytest.mark.parametrize(("source", "options"), [(ESTIMATOR, {}), (MODULE, FAST)], ids=["sklearn", "torch"])
def test_an_edit_to_a_users_model_reruns_it_and_a_comment_does_not(tmp_path, monkeypatch, source, options):
    monkeypatch.setattr(sys, "path", sys.path.copy())
    name = f"own_{len(options)}"
    write_pets(tmp_path)
    (tmp_path / f"{name}.py").write_text(source)
    settings = task(id="tag", model=f"{name}:make", model_options=options, max_iterations=2)
    assert cube(tmp_path, settings)["accuracy"].min() > 0.6
    (tmp_path / f"{name}.py").write_text(f"# A remark.\n{source}")
    assert pending(tmp_path, settings) == units()
    (tmp_path / f"{name}.py").write_text(source.replace("=3", "=5"))
    assert pending(tmp_path, settings) == units(0, 2, 2)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"N": 91}, "N = 91 is more than the 90 labeled rows"),
        ({"N": 80, "M": [10, 241]}, "M = 241 is more than the pool"),
        ({"N": 1}, "N = 1 is too few for 2 classes"),
        ({"test_size": 120}, "test_size = 120 leaves 0"),
        ({"target": "height"}, "continuous"),
        ({"target": "lable"}, "Did you mean 'label'"),
        ({"dataset": "absent.csv"}, "absent.csv: there is no file"),
        ({"dataset": "digits", "id": None}, "N is required"),
        ({"model": "cnn"}, "needs images"),
        ({"model": "forest"}, "model = forest should be one of"),
        ({"model": "absent:make"}, "there is no module absent"),
        ({"model": "sklearn.linear_model:LinearRegression"}, "It should give a torch module, or a"),
        ({"model": "sklearn:__version__"}, "should name a function or a class"),
        ({"model": "lda", "lam": 0.5}, "needs sample weights"),
        ({"model": "sklearn.neighbors:KNeighborsClassifier", "lam": 0.5}, "needs sample weights"),
        ({"model": "mlp", "model_options": {"epoch": 3}}, "Did you mean epochs?"),
        ({"model_options": {"Cc": 3}}, "model_options: Invalid parameter 'Cc'"),
        ({"model_options": {"C": -1}}, "The 'C' parameter"),
    ],
)
def test_a_mistake_is_named(tmp_path, settings, message):
    write_pets(tmp_path)
    with pytest.raises(UserError, match=re.escape(message)):
        run(tmp_path, {"a": task(id="tag") | settings})


def test_a_setting_decides_whether_minus_one_is_a_class(tmp_path):
    x, y = blobs()
    np.savez(tmp_path / "data.npz", x=x, y=np.where(np.arange(600) % 3, y, -1))
    with pytest.raises(UserError, match="minus_one"):
        plan(tmp_path, {"a": task("data.npz", N=30)})
    for reading, classes in (("class", [-1, 0, 1]), ("unlabeled", [0, 1])):
        assert cube(tmp_path, task("data.npz", N=30, minus_one=reading))["class"].values.tolist() == classes


def test_a_pickle_that_would_run_code_is_refused(tmp_path):
    class Maker:
        def __reduce__(self):
            return os.mkdir, (str(tmp_path / "made"),)

    (tmp_path / "data.pkl").write_bytes(pickle.dumps({"data": Maker()}))
    with pytest.raises(UserError, match="mkdir"):
        plan(tmp_path, {"a": task("data.pkl")})
    assert not (tmp_path / "made").exists()


def test_a_table_as_people_save_it_gives_the_clean_files_result(tmp_path):
    table = write_pets(tmp_path)
    lines = table.replace({"coat": {"long": " längs ", "short": "short "}}).to_csv(
        sep=";", decimal=",", index=False
    )
    (tmp_path / "saved.csv").write_bytes(
        f"Pets, née strays\n\n{lines}\n;;;;;;\n".replace("\n", "\r\n").encode("cp1252")
    )
    clean, saved = (cube(tmp_path, task(name, id="tag")) for name in ("data.csv", "saved.csv"))
    for name in ("accuracy", "baseline_accuracy", "recall", "iterations"):
        np.testing.assert_array_equal(saved[name], clean[name])


@pytest.mark.parametrize("model", [{"model": "logistic"}, {"model": "mlp", "model_options": FAST}], ids=str)
def test_sharding_changes_no_bit_and_replay_repeats_a_trial(tmp_path, model):
    settings = task(id="tag", N=30, M=[0, 50, 150], max_iterations=2, trials=3, **model)
    for name in ("one", "many"):
        write_pets(tmp_path / name)
    whole = cube(tmp_path / "one", settings)
    assert len(plan(tmp_path / "many", {"a": settings}, shard_minutes=1e-6).shards) > 9
    xr.testing.assert_equal(cube(tmp_path / "many", settings, shard_minutes=1e-6), whole)
    for name, value in replay(whole, trial=2, M=50).metrics.items():
        stored = whole[name].sel(trial=2, M=50).squeeze()
        np.testing.assert_array_equal(stored, np.asarray(value, stored.dtype))


def test_an_interrupted_fit_resumes_and_its_checkpoints_are_then_removed(tmp_path, monkeypatch):
    settings = task(id="tag", model="mlp", model_options=FAST, max_iterations=1, trials=1)
    for name in ("whole", "resumed"):
        write_pets(tmp_path / name)
    whole = cube(tmp_path / "whole", settings)
    steps, descend = [], trainer.Training.descend

    def counted(self, *arguments):
        steps.append(self.step)
        if len(steps) == 32 + 21:
            raise InterruptedError
        descend(self, *arguments)

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(trainer.Training, "descend", counted)
    saved = tmp_path / "resumed/results/store/checkpoints"
    with pytest.raises((InterruptedError, UserError)):
        cube(tmp_path / "resumed", settings)
    assert len(list(saved.iterdir())) == 1
    xr.testing.assert_equal(cube(tmp_path / "resumed", settings), whole)
    assert steps[32 + 21 :] == list(range(20, 32))
    assert not list(saved.iterdir())


def test_a_diverged_network_is_a_result(tmp_path):
    write_pets(tmp_path)
    found = cube(tmp_path, task(id="tag", model="mlp", model_options=FAST | {"learning_rate": 1e6}))
    assert (found["status"] == 2).all()
    assert found["accuracy"].isnull().all()


def test_the_papers_image_study_takes_some_steps_on_small_files(tmp_path):
    batches = tmp_path / "data/cifar-10-batches-py"
    batches.mkdir(parents=True)
    for seed, name in enumerate([*(f"data_batch_{number}" for number in range(1, 6)), "test_batch"]):
        x, y = pictures(4, 32, classes=10, seed=seed)
        batch = {b"data": x.transpose(0, 3, 1, 2).reshape(4, -1), b"labels": ((y + 4 * seed) % 10).tolist()}
        (batches / name).write_bytes(pickle.dumps(batch, protocol=2))
    x, y = pictures(6, 32, classes=10)
    pool = {"data": x, "extrapolated_targets": y}
    (tmp_path / "data/ti_500K_pseudo_labeled.pickle").write_bytes(pickle.dumps(pool))
    study = yaml.safe_load((ROOT / "workflow/studies/cifar10-500k.yaml").read_text())
    short = {
        "M": 4,
        "model": "cnn",  # the paper's own network takes long to build, and has a test of its own
        "model_options": {"epochs": 2, "steps_per_epoch": 1, "batch_size": 2, "learning_rate": 1e-3},
    }
    found = cube(tmp_path, study["experiments"]["cifar10-500k"] | short)
    assert (found["N"].item(), found["iterations"].item(), found.sizes["class"]) == (20, 1, 10)
    assert found["lam_used"].item() == pytest.approx(20 / 24)
    assert np.isfinite([found["accuracy"].item(), found["rate"].item()]).all()


def test_a_run_parses_a_table_once_and_fits_a_trials_preprocessing_once(tmp_path, monkeypatch):
    calls = []
    for module, name in ((loader, "_read"), (trial, "fit_features")):
        real = getattr(module, name)
        monkeypatch.setattr(module, name, lambda *a, f=real, n=name, **k: calls.append(n) or f(*a, **k))
    monkeypatch.setattr(data, "_remembered", data._remembered.__wrapped__)  # as if each job were a process
    write_pets(tmp_path, "pets.csv")
    experiment = {
        "task": "classification",
        "dataset": "pets.csv",
        "N": [10, 20],
        "trials": 3,
    }
    shared = cube(tmp_path, experiment)
    assert sorted(calls) == ["_read"] * 2 + ["fit_features"] * 3  # by the planner, and by one job
    monkeypatch.setattr(trials, "once", lambda folder, name, make: make())
    assert cube(tmp_path, experiment, recompute="initialize").equals(shared)
