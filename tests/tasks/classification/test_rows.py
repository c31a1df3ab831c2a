"""Which rows a trial trains on and is scored on."""

import numpy as np
import pytest
import xarray as xr
from in_process import cube, run
from samples import blobs, task, write_pets
from sklearn.metrics import accuracy_score, balanced_accuracy_score

from selftrain import replay

pytestmark = pytest.mark.usefixtures("alike_pools", "rough_shares")


def trial_of(folder, trial=0, **cell):
    return replay(folder / "results/a/cube.nc", trial=trial, **cell)


def test_rows_with_empty_labels_or_minus_one_enter_the_pool_and_no_metric(tmp_path):
    table = write_pets(tmp_path)
    table.assign(label=table["label"].fillna("-1").mask(table.index == 0)).to_csv(
        tmp_path / "data.csv", index=False
    )
    found = cube(tmp_path, task(id="tag"))
    assert found["class"].values.tolist() == ["cat", "dog"]
    assert (found["N"].item(), found["M"].item()) == (90, 120)
    unit = trial_of(tmp_path, 1)
    assert sorted(unit.rows.split.pool) == np.flatnonzero(table["label"].isna()).tolist()
    truth = table["label"].iloc[unit.rows.split.test]
    guess = np.array(["cat", "dog"])[unit.model.scores(unit.rows.test.x).argmax(axis=1)]
    stored = found.isel(trial=1)
    assert stored["accuracy"].item() == pytest.approx(accuracy_score(truth, guess))
    assert stored["balanced_accuracy"].item() == pytest.approx(balanced_accuracy_score(truth, guess))


@pytest.mark.parametrize(("names", "kind"), [([-1, 1], np.int64), ([0, 255], np.uint8)])
def test_signed_and_byte_labels_are_two_classes(tmp_path, names, kind):
    x, y = blobs()
    np.savez(tmp_path / "data.npz", x=x, y=np.array(names, kind)[y])
    found = cube(tmp_path, task("data.npz", N=60))
    assert found["class"].values.tolist() == names
    assert found["accuracy"].min() > 0.7


def test_every_row_of_unequal_classes_is_used_once(tmp_path):
    x, _ = blobs(203)
    y = np.repeat([0, 1, 2], [160, 40, 3])
    np.savez(tmp_path / "data.npz", x=x, y=y)
    cube(tmp_path, task("data.npz", N=12, trials=4))
    for trial in range(4):
        split = trial_of(tmp_path, trial).rows.split
        assert sorted(np.concatenate(split)) == list(range(203))
        assert set(y[split.labeled]) == {0, 1, 2}
        np.testing.assert_allclose(np.bincount(y[split.test], minlength=3), [40, 10, 0.75], atol=1.5)


def test_smaller_sizes_take_prefixes_and_the_same_test_rows(tmp_path):
    write_pets(tmp_path)
    cube(tmp_path, task(id="tag", N=[10, 40], M=[30, 160]))
    small, large = (trial_of(tmp_path, N=N, M=M).rows.split for N, M in ((10, 30), (40, 160)))
    np.testing.assert_array_equal(small.test, large.test)
    np.testing.assert_array_equal(small.labeled, large.labeled[:10])
    np.testing.assert_array_equal(small.pool, large.pool[:30])
    np.testing.assert_array_equal(trial_of(tmp_path, N=10, M=160).rows.split.pool, large.pool)
    assert set(trial_of(tmp_path, 1, N=10, M=30).rows.split.test) != set(small.test)


def test_test_rows_and_their_labels_leave_the_model_unchanged(tmp_path):
    write_pets(tmp_path)
    test = write_pets(tmp_path, "test.csv", blank=0, seed=1)
    units = []
    for table in (test, test.assign(label=test["label"].to_numpy()[::-1], height=10 * test["height"])):
        table.to_csv(tmp_path / "test.csv", index=False)
        cube(tmp_path, task(id="tag", test="test.csv", trials=1))
        units.append(trial_of(tmp_path))
    np.testing.assert_array_equal(units[0].model.weights, units[1].model.weights)
    assert units[0].accuracy > units[1].accuracy


def test_a_resumed_run_equals_an_uninterrupted_one(tmp_path):
    settings = task(id="tag", N=20, M=[0, 100], trials=3)
    for name in ("whole", "resumed"):
        write_pets(tmp_path / name)
    run(tmp_path / "resumed", {"a": settings | {"trials": 1}})
    run(tmp_path / "resumed", {"a": settings}, only=("generate", "initialize"))
    xr.testing.assert_equal(cube(tmp_path / "resumed", settings), cube(tmp_path / "whole", settings))
