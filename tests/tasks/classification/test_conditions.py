"""How labels are drawn, wrong labels, classes outside the task, and rules for N."""

import re

import numpy as np
import pytest
from in_process import command, cube, plan
from samples import task

from selftrain import replay
from selftrain.core.errors import UserError

pytestmark = pytest.mark.usefixtures("alike_pools", "rough_shares", "one_fold")

SIZES = [300, 120, 60, 100, 100]
Y = np.repeat(np.arange(5), SIZES)
DATA = task("data.npz", N=30, M=100, max_iterations=1, trials=1)


@pytest.fixture
def folder(tmp_path):
    np.savez(tmp_path / "data.npz", np.random.default_rng(0).normal(size=(len(Y), 5)) + 3 * np.eye(5)[Y], Y)
    return tmp_path


def rows(folder, **cell):
    return replay(folder / "results/a/cube.nc", **{"trial": 0} | cell).rows


def test_labels_are_drawn_as_asked_beside_the_same_test_rows(folder):
    cube(folder, DATA | {"labels_drawn": ["stratified", "random", "by_class"], "N": [10, 30], "trials": 3})
    counts = {}
    for how in ("stratified", "random", "by_class"):
        splits = [rows(folder, labels_drawn=how, N=30, trial=trial).split for trial in range(3)]
        counts[how] = np.array([np.bincount(Y[split.labeled], minlength=5) for split in splits])
        fewer = rows(folder, labels_drawn=how, N=10).split
        assert len(np.unique(np.concatenate(splits[0]))) == 170 + 30 + 100
        np.testing.assert_array_equal(fewer.labeled, splits[0].labeled[:10])
        np.testing.assert_array_equal(fewer.test, rows(folder, labels_drawn="stratified", N=10).split.test)
    expected = 30 * np.array(SIZES) / len(Y)
    assert (counts["by_class"] == 6).all()
    assert abs(counts["stratified"] - expected).max() < 1.5 < abs(counts["random"] - expected).max()


@pytest.mark.parametrize("algorithm", ["weighted", "auto", "graph"])
def test_random_labels_may_miss_classes(folder, algorithm):
    found = cube(folder, DATA | {"labels_drawn": "random", "N": 5, "algorithm": algorithm, "trials": 3})
    assert found.accuracy.notnull().all() and (found.recall == 0).any()


def test_label_noise_changes_that_share_of_the_training_labels_alone(folder):
    cube(folder, DATA | {"label_noise": [0, 0.2, 0.5]})
    changed = []
    for share in (0, 0.2, 0.5):
        trial = rows(folder, label_noise=share)
        changed.append(set(np.flatnonzero(trial.labeled.y != Y[trial.split.labeled])))
        assert (trial.test.y == Y[trial.split.test]).all() and (trial.pool.y == Y[trial.split.pool]).all()
    assert list(map(len, changed)) == [0, 6, 15] and changed[1] < changed[2]
    with pytest.raises(UserError, match="changed labels"):
        command(folder, "export", "a", "out", "--at", "label_noise=0.2")


@pytest.mark.parametrize(("named", "withheld"), [({}, [3, 4]), ({"withheld": [1, 3]}, [1, 3])])
def test_the_pool_has_its_share_of_classes_that_nothing_else_has(folder, named, withheld):
    found = cube(folder, DATA | named | {"pool_outside": [0, 0.25, 1], "M": [40, 100], "N": "5*classes"})
    assert found["class"].values.tolist() == sorted({0, 1, 2, 3, 4} - {*withheld}) and found.N.item() == 15
    assert len(np.unique(found.baseline_accuracy)) == 1
    for share, M in ((0, 100), (0.25, 40), (0.25, 100), (1, 100)):
        trial = rows(folder, pool_outside=share, M=M)
        assert np.isin(Y[trial.split.pool[:M]], withheld).sum() == share * M
        for part, at in ((trial.labeled, trial.split.labeled), (trial.test, trial.split.test)):
            np.testing.assert_array_equal(np.array(trial.classes)[part.y], Y[at])


def test_all_of_the_pool_is_as_much_as_every_share_allows(folder):
    assert cube(folder, DATA | {"pool_outside": [0, 0.8], "M": "all"}).M.item() == 250
    assert len(rows(folder, pool_outside=0.8).pool.y) == 250


def test_a_rule_gives_each_data_set_its_own_number(folder):
    settings = DATA | {"dataset": ["data.npz", "digits"], "N": ["10*classes", "4*classes"], "model": "lda"}
    found = cube(folder, settings)
    assert found.N_used.squeeze().values.tolist() == [[50, 20], [100, 40]]
    assert "N = 10*classes" in command(folder, "export", "a", "out", "--at", "dataset=digits")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"N": "4*d"}, "a rule such as 4*classes"),
        ({"N": "classes-5"}, "gives 0 for 5 classes"),
        ({"labels_drawn": "by_class", "N": 230}, "Lower N to 225"),
        ({"label_noise": 20}, "label_noise = 20 should be"),
        ({"pool_outside": 0.9, "M": 300}, "222 rows with pool_outside = 0.9"),
        ({"pool_outside": 0.5, "withheld": "cat"}, "withheld names the class 'cat'"),
        ({"pool_outside": 0.5, "dataset": "two_gaussians"}, "two must be left"),
    ],
)
def test_a_mistake_is_named(folder, settings, message):
    with pytest.raises(UserError, match=re.escape(message)):
        plan(folder, {"a": DATA | settings})
