"""Class shares, confidence and the promised score, against the truth of a made-up pool."""

import json

import in_process
import numpy as np
import pandas as pd
import pytest
from exporting import export, predict
from samples import FAST, task
from sklearn.datasets import load_digits

from selftrain import SelfTrainer
from selftrain.core.errors import UserError
from selftrain.semi_supervised import calibration
from selftrain.semi_supervised.class_shares import ShareEstimator
from selftrain.stats.summary import summarize
from selftrain.tasks.classification.report.section import section

pytestmark = pytest.mark.usefixtures("blank_figures", "alike_pools")


def mixture(shares, labels, *, by_class, width=5, spread=1.5, pool=600, seed=0):
    """The first `labels` rows are to be labeled: as many of each class, or as the pool has them."""
    rng, k = np.random.default_rng(seed), len(shares)
    y = rng.choice(k, labels + pool, p=shares)
    if by_class:
        y[:labels] = np.arange(labels) % k
    return spread * rng.normal(size=(k, width))[y] + rng.normal(size=(len(y), width)), y


def saved(folder, x, y, labels, name="data.csv"):
    names = np.where(np.arange(len(y)) < labels, np.char.add("c", y.astype(str)), "")
    pd.DataFrame(x).add_prefix("x").assign(label=names).to_csv(folder / name, index=False)


def answer_of(cube):
    return section(cube, summarize(cube)).records["answer"]


@pytest.mark.parametrize("by_class", [True, False])
@pytest.mark.parametrize(("width", "spread"), [(5, 1.5), (400, 0.4)])
@pytest.mark.parametrize("shares", [[0.8, 0.15, 0.05], [1 / 3] * 3])
def test_the_estimate_is_near_the_pools_shares_however_the_labels_were_drawn(shares, width, spread, by_class):
    x, y = mixture(shares, 60, by_class=by_class, width=width, spread=spread)
    estimate = ShareEstimator(x[:60], y[:60], 4).shares_in(x[60:])
    assert estimate == pytest.approx(np.bincount(y[60:], minlength=4) / 600, abs=0.06)


@pytest.mark.parametrize("spread", [0, 0.2])
def test_an_unsure_classifier_does_not_even_out_two_unequal_classes(spread):
    errors = []
    for seed in range(10):
        x, y = mixture([0.85, 0.15], 60, by_class=False, width=400, spread=spread, seed=seed)
        errors.append(ShareEstimator(x[:60], y[:60], 2).shares_in(x[60:])[1] - y[60:].mean())
    assert np.abs(errors).mean() < 0.06  # the labels' own share has a standard error of 0.046


def test_a_class_that_draws_its_neighbours_rows_does_not_tilt_equal_shares():
    rng, y = np.random.default_rng(0), np.arange(4000) % 3
    x = rng.normal(size=(4000, 320)) * np.array([1, 1, 8])[y, None] + 0.2 * rng.normal(size=(3, 320))[y]
    assert ShareEstimator(x[:1500], y[:1500], 3).shares_in(x[1500:]) == pytest.approx([1 / 3] * 3, abs=0.04)


def test_labels_picked_by_class_force_no_shares_on_the_pool():
    x, y = mixture([0.95, 0.05], 30, by_class=True)
    few = np.where(np.arange(630) < 30, y, -1)
    estimated, forced, given = (
        SelfTrainer("weighted", class_shares=rule).fit(x, few).score(x[30:], y[30:])
        for rule in ("estimated", "labeled", {0: 95, 1: 5})
    )
    assert min(estimated, given) > 0.95 > 0.7 > forced


@pytest.mark.parametrize(
    ("shares", "cause"),
    [
        ({"c0": 1}, "no share above 0 to the class 'c1'"),
        ({"c0": 1, "d": 1}, "'d'"),
        ({"c0": -1}, "from 0 up"),
    ],
)
def test_wrong_shares_are_named(tmp_path, shares, cause):
    saved(tmp_path, *mixture([0.5, 0.5], 30, by_class=True, pool=20), 30)
    with pytest.raises(UserError, match=f"class_shares.*{cause}"):
        in_process.plan(tmp_path, {"a": task(class_shares=shares)})


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "lda"},
        {"model": "sklearn.tree:DecisionTreeClassifier"},
        {"model": "mlp", "model_options": FAST},
        {"algorithm": "auto"},
    ],
    ids=str,
)
@pytest.mark.usefixtures("rough_shares")
def test_an_exports_confidence_is_its_accuracy_on_new_rows(tmp_path, settings):
    x, y = mixture([0.25] * 4, 240, by_class=False, width=20, spread=0.35, pool=2300)
    saved(tmp_path, x[:540], y[:540], 240)
    saved(tmp_path, x[540:], y[540:], 0, "new.csv")
    predicted = predict(export(tmp_path, M=300, max_iterations=2, **settings), tmp_path / "new.csv")
    is_right = predicted.label == np.char.add("c", y[540:].astype(str))
    assert 0.35 < is_right.mean() < 0.8
    # The accuracy on some 200 held-out labels has a standard error of 0.033.
    assert predicted.confidence.mean() == pytest.approx(is_right.mean(), abs=0.08)


def test_the_final_model_is_credited_with_the_labels_that_its_folds_lacked():
    weights, seen, counts, shares = (
        np.full(999, 1 / 999),
        np.full(999, 2),
        np.full(100, 8),
        np.full(100, 0.01),
    )
    sure, guessing = (
        calibration.expected_accuracy(np.arange(999) < right, weights, seen, counts, shares)
        for right in (979, 9)
    )
    assert sure == pytest.approx(0.99, abs=0.001)  # four times the labels halve the error
    assert guessing == pytest.approx(0.01, abs=0.001)


def test_copies_of_a_row_do_not_vouch_for_it():
    rng = np.random.default_rng(0)
    x, y = np.tile(rng.normal(size=(60, 30)), (4, 1)), np.tile(rng.integers(2, size=60), 4)
    assert SelfTrainer("weighted").fit(x, y).predict_proba(rng.normal(size=(200, 30))).max(1).mean() < 0.65
    assert len(set(calibration.folds_of(y, np.arange(240) % 60)[::60])) == 1


def test_the_promise_is_for_the_pools_shares(tmp_path):
    """The pool is mostly of the two classes that are hard to tell apart."""
    rng = np.random.default_rng(0)
    y = np.append(np.arange(160) % 4, rng.choice(4, 800, p=[0.46, 0.46, 0.04, 0.04]))
    x = np.array([[0, 0], [1, 0], [9, 0], [0, 9]])[y] + rng.normal(size=(960, 2))
    saved(tmp_path, x, y, 160)
    cube = in_process.cube(tmp_path, task(trials=6, max_iterations=1))
    in_process.command(tmp_path, "export", "a", "model")
    truth = (
        pd.read_csv(tmp_path / "model/predictions.csv").label == np.char.add("c", y[160:].astype(str))
    ).mean()
    answer = answer_of(cube)
    assert answer["metric"] == "accuracy" and answer["score"] == pytest.approx(truth, abs=0.06)
    assert cube.baseline_accuracy.mean() > truth + 0.08
    assert answer["score_interval"][0] < truth < answer["score_interval"][1]


@pytest.mark.usefixtures("rough_shares")
def test_the_promise_allows_for_classes_without_a_label_and_is_never_certain(tmp_path):
    x, y = mixture([1 / 30] * 30, 50, by_class=False, width=30, spread=3)
    saved(tmp_path, x, y, 50)
    cube = in_process.cube(tmp_path, task(M=0, trials=3, metric="accuracy"))
    answer, seen = answer_of(cube), np.isin(y[50:], y[:50]).mean()
    assert cube.accuracy.min() == 1 > seen
    assert answer["score"] < 0.95 and answer["score_interval"][0] < seen < answer["score_interval"][1]
    assert answer["warnings"] == ["unseen_classes", "cautions"]
    assert set(json.loads(cube.notes)) < set(answer["warning_messages"])

    saved(tmp_path, *mixture([0.5, 0.5], 40, by_class=True, spread=9, pool=20), 40)
    answer = answer_of(in_process.cube(tmp_path, task(M=0, trials=10)))
    assert answer["score"] == answer["score_interval"][1] == pytest.approx(1)
    assert 0.85 < answer["score_interval"][0] < 0.93  # 40 right rows of 40


@pytest.mark.usefixtures("rough_shares")
def test_each_data_set_has_its_own_pool_and_answer(tmp_path):
    saved(tmp_path, *mixture([0.5, 0.5], 40, by_class=True, spread=9, pool=30), 40, "easy.csv")
    saved(tmp_path, *mixture([0.5, 0.5], 80, by_class=True, spread=0.2, pool=200), 80, "hard.csv")
    settings = task(["easy.csv", "hard.csv"], max_iterations=1)
    in_process.run(tmp_path, {"a": settings}, only=in_process.TO_FIGURES)
    answers = json.loads((tmp_path / "results/a/answer.json").read_text())["datasets"]
    assert [(answer["N"], answer["M"]) for answer in answers.values()] == [(30, 30), (60, 200)]
    assert answers["easy.csv"]["score"] > 0.95 > 0.8 > answers["hard.csv"]["score"]
    alone = in_process.plan(tmp_path, {"b": settings | {"dataset": "easy.csv"}})
    assert not any(alone.pending["b"].values())
    with pytest.raises(UserError, match="--at dataset="):
        in_process.command(tmp_path, "export", "a", "model")
    said = in_process.command(tmp_path, "export", "a", "model", "--at", "dataset=easy.csv")
    assert "all 40 labeled rows" in said


def test_a_config_still_runs_once_rows_of_its_pool_are_labeled(tmp_path):
    x, y = mixture([0.5, 0.5], 40, by_class=True, pool=200)
    saved(tmp_path, x, y, 60)
    planned = in_process.plan(tmp_path, {"a": task(N=30, M=[20, 200])})
    assert planned.sweeps[0].experiment.values("M") == [20, 195]
    assert "taken as 195" in " ".join(planned.warnings())


@pytest.mark.parametrize("classes", [2, 4])
def test_a_large_pool_whose_classes_take_turns_has_equal_shares(classes):
    y = np.arange(20_040) % classes
    x = np.random.default_rng(0).normal(size=(len(y), classes)) + 4 * np.eye(classes)[y]
    shares = ShareEstimator(x[:40], y[:40], classes).shares_in(x[40:])
    np.testing.assert_allclose(shares, 1 / classes, atol=0.03)


def test_few_labeled_pictures_do_not_skew_equal_shares():
    images, y = load_digits().images, load_digits().target
    x = (15 * images.repeat(3, axis=1).repeat(3, axis=2)[..., None]).astype(np.uint8)
    for seed in range(4):
        order = np.random.default_rng(seed).permutation(len(y))
        labeled = np.concatenate([order[y[order] == digit][:4] for digit in range(10)])
        assert abs(ShareEstimator(x[labeled], y[labeled], 10).shares_in(x) - 0.1).sum() / 2 < 0.05
