"""The methods for networks in a config, and what a comparison of methods is told."""

import json
import re

import in_process
import made_up
import numpy as np
import pytest
import xarray as xr
import yaml
from in_process import cube, plan
from project import ROOT, units
from samples import FAST, MODULE, blobs, pictures, task

from selftrain import SelfTrainer, replay
from selftrain.core.errors import UserError
from selftrain.stats.summary import summarize
from selftrain.tasks.classification.report import image_claims
from selftrain.tasks.classification.report.section import section

pytestmark = pytest.mark.usefixtures("alike_pools", "rough_shares", "one_fold", "blank_figures")

DATA = task("data.npz", N=20, M=100, model_options=FAST, trials=1)
OWN = """
class Mine:
    def __init__(self, cutoff, threshold=0.1):
        self.least, self.calls = cutoff * threshold, 0
    def unlabeled_loss(self, batch):
        assert self.calls == round(batch.progress * batch.steps)
        self.calls += 1
        confidence, labels = batch.weak_logits.softmax(1).max(1)
        return batch.cross_entropy(labels, confidence >= self.least)
"""


@pytest.fixture
def folder(tmp_path):
    np.savez(tmp_path / "data.npz", *blobs())
    (tmp_path / "mine.py").write_text(OWN + MODULE)
    return tmp_path


@pytest.mark.parametrize("model", ["auto", "mine:make"])
def test_an_own_loss_equals_the_method_that_it_imitates_and_all_share_their_control(folder, model):
    settings = DATA | {"algorithm": ["supervised", "fixmatch", "mine:Mine"], "M": [0, 100], "model": model}
    settings |= {"threshold": 0.7, "algorithm_options": {"cutoff": 1}, "history": True}
    assert plan(folder, {"a": settings}).totals == units(1, 1, 5)
    found = cube(folder, settings).squeeze()
    xr.testing.assert_equal(*(found.sel(algorithm=name, drop=True) for name in ("fixmatch", "mine:Mine")))
    assert (found.accuracy.sel(algorithm="supervised") == found.baseline_accuracy).all()
    assert (found.accuracy.sel(M=0) == found.baseline_accuracy).all()
    assert (found.accuracy_history.sel(iteration=4) == found.accuracy).all()
    assert 0 < found.share_kept.sel(algorithm="fixmatch", M=100, iteration=4) < 1
    control = replay(folder / "results/a/cube.nc", trial=0, algorithm="supervised", M=0).model
    assert (control.problem.options["augment"], control.problem.options["average"]) == ("strong", 0.99)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (
            {"model": "logistic", "model_options": {}},
            "fixmatch trains a network, and model = logistic is none",
        ),
        (
            {"algorithm_options": {"wieght": 1}},
            "wieght is no parameter of the algorithm. Its options are align",
        ),
        ({"algorithm_options": {"threshold": 0.5}}, "Set threshold itself"),
        ({"algorithm_options": {"weight": -1}}, "algorithm_options.weight = -1 should be"),
        ({"algorithm_options": {"unlabeled_ratio": 0.5}}, "unlabeled_ratio = 0.5 should be a whole number"),
        ({"model_options": {"augment": "heavy"}}, "augment = 'heavy' must be one of none, weak, strong"),
        ({"model": "mine:make", "model_options": {"average": 2}}, "model_options.average = 2"),
        ({"algorithm": "mine:Mine"}, "algorithm_options.cutoff is required"),
        ({"algorithm": "collections:Counter"}, "Counter"),
    ],
)
def test_a_mistake_is_named_before_any_work(folder, settings, message):
    with pytest.raises(UserError, match=re.escape(message)):
        plan(folder, {"a": DATA | {"algorithm": "fixmatch"} | settings})


def test_a_method_is_exported_and_serves_self_trainer(folder):
    x, y = blobs()
    np.savez(folder / "data.npz", x=x, y=np.where(np.arange(600) < 100, y, -1))
    cube(folder, DATA | {"algorithm": "softmatch", "N": 40, "minus_one": "unlabeled"})
    assert "100 unlabeled rows" in in_process.command(folder, "export", "a", "out", "--at", "M=100")
    trainer = SelfTrainer("fixmatch", model="mlp", model_options=FAST)
    assert trainer.fit(x, np.where(np.arange(600) < 60, y, -1)).score(x, y) > 0.7
    with pytest.raises(UserError, match="trains a network"):
        SelfTrainer("fixmatch").fit(x, y)


def test_a_history_by_rounds_follows_the_pseudo_labels(folder):
    settings = task("data.npz", N=20, M=100, threshold=0.8, class_shares="free", history=True)
    found = cube(folder, settings | {"max_iterations": 3}).squeeze()
    shorter = cube(folder, settings | {"max_iterations": 1}).squeeze()
    assert (found.accuracy_history.sel(iteration=0) == found.baseline_accuracy).all()
    assert (found.accuracy_history.sel(iteration=1) == shorter.accuracy).all()
    assert (found.accuracy_history.sel(iteration=3) == found.accuracy).all()
    unit = replay(folder / "results/a/cube.nc", trial=1)
    probabilities = np.exp(unit.teacher.scores(unit.rows.pool.x))
    is_kept = probabilities.max(axis=1) >= 0.8
    first = found.sel(trial=1, iteration=1)
    assert first.share_kept == is_kept.mean()
    assert first.pseudo_label_accuracy == (probabilities.argmax(axis=1) == unit.rows.pool.y)[is_kept].mean()


def compared(gains, **options):
    gain = xr.DataArray(list(gains.values()), {"algorithm": list(gains)})
    made = made_up.self_trained(lambda cube: gain, algorithm=list(gains), **options)
    return section(made, summarize(made))


def test_a_sweep_over_methods_is_told_the_best_and_its_lead_and_nothing_of_exports():
    said = compared({"fixmatch": 0.1, "pseudo_label": 0.01, "softmatch": 0.15})
    assert said.findings[0].startswith("Of the 3 algorithms, softmatch is best, with 95.0% accuracy")
    assert "leads fixmatch by 5.0 points (95% interval" in said.findings[0]
    assert "pseudo_label by 14.0 points" in said.findings[1] and "Lee's" in said.findings[1]
    assert not said.steps and not re.search("use the|export", json.dumps(said.records))
    assert said.tables["comparison"]["gain"].tolist() == pytest.approx([-0.05, -0.14, 0])
    close = compared({"fixmatch": 0.1, "softmatch": 0.1001})
    assert "scores highest" in close.findings[0] and "cannot tell it from fixmatch" in close.findings[1]


def test_a_fit_that_collapses_to_one_class_is_reported(folder):
    (folder / "mine.py").write_text(
        "class Zero:\n"
        "    def unlabeled_loss(self, batch): return -20 * batch.strong_logits.log_softmax(1)[:, 0].mean()"
    )
    found = cube(folder, DATA | {"algorithm": ["mine:Zero", "supervised"]})
    warnings = " ".join(section(found, summarize(found)).warnings)
    assert "collapsed to one class in 1 of 1 trial at algorithm = mine:Zero" in warnings
    assert "other setting." not in warnings


def test_the_image_studies_run_on_small_files(tmp_path):
    np.savez(tmp_path / "cifar10", *pictures(300, 16, classes=10))
    short = {"dataset": "cifar10.npz", "N": 20, "model_options": FAST | {"steps_per_epoch": 1, "width": 2}}
    study = yaml.safe_load((ROOT / "workflow/studies/cifar10-small.yaml").read_text())["experiments"]
    study = {name: settings | short | {"M": [10, 20, 40], "trials": 1} for name, settings in study.items()}
    in_process.run(tmp_path, study, only=in_process.TO_REPORT)
    assert (tmp_path / "results/claims.csv").read_text().count("inconclusive") == 10
    assert len(list(tmp_path.glob("results/_figures/cifar10-small/fig1*.png"))) == 3
    large = yaml.safe_load((ROOT / "workflow/studies/cifar10.yaml").read_text())
    planned = plan(tmp_path, {"cifar10": large["experiments"]["cifar10"] | short}, tables=large["tables"])
    assert planned.totals["train"] == 18 and len(planned.exhibits) == 1


def test_the_image_claims_follow_the_curves():
    M = xr.DataArray([100, 400, 1600, 6400], dims="M")
    sign = xr.DataArray([-1, 1], {"algorithm": ["weighted", "noisy_student"]})
    made = made_up.self_trained(
        lambda cube: sign * (0.1 - 0.5 * M**-0.5),
        spread=1e-4,
        trials=3,
        algorithm=["noisy_student", "weighted"],
        M=M.values.tolist(),
    )
    made["rate"] = 1 - made["accuracy"] + made["baseline_accuracy"]
    claims = {claim.id: claim for claim in image_claims.prepare({"pool": made}, 1)[0]()}
    assert claims["noisy_student-trend"].effect == pytest.approx(-50, rel=0.01)
    failing = {name for name, claim in claims.items() if claim.verdict != "holds"}
    assert failing == {"weighted-gain", "weighted-trend", "weighted-rate"}
    assert {claims[name].verdict for name in failing} == {"does not hold"}
    gain = next(iter(image_claims.prepare({"pool": made}, 1)[1]))()
    bands = [layer for layer in gain.panels[0].layers if getattr(layer, "low", None) is not None]
    assert len(bands) == 2 and all(np.less(layer.low, layer.y).all() for layer in bands)


def test_every_other_algorithm_has_a_history_from_its_teacher_to_its_model(folder):
    names = ["auto", "graph", "pseudo_label", "randomized", "certify", "supervised"]
    found = cube(
        folder, task("data.npz", N=40, M=100, algorithm=names, max_iterations=2, history=True, trials=1)
    )
    history = found.accuracy_history.squeeze().to_pandas().ffill(axis=1)
    np.testing.assert_array_equal(history[0], found.baseline_accuracy.squeeze())
    np.testing.assert_array_equal(history[2], found.accuracy.squeeze())
