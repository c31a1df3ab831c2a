"""`rows_to_label`, and the class shares that are estimated from its labels."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from scipy.spatial.distance import cdist

from selftrain import rows_to_label
from selftrain.core.errors import SelftrainWarning, UserError
from selftrain.semi_supervised import choosing
from selftrain.semi_supervised.class_shares import ShareEstimator


def blobs(sizes, width=4, seed=0):
    rng = np.random.default_rng(seed)
    y = rng.permutation(np.repeat(range(len(sizes)), sizes))
    return 8 * np.eye(width)[y] * (1 if width < 9 else 4) + rng.normal(size=(len(y), width)), y


def test_each_step_is_the_best_that_brute_force_finds():
    rng = np.random.default_rng(0)
    x, covered = rng.normal(size=(60, 3)), rng.normal(size=(4, 3))
    width = np.median(np.sort(cdist(x, x, "sqeuclidean"))[:, 60 // 10]) / choosing.SHARPNESS

    def coverage(rows):
        return np.exp(-cdist(x, np.vstack([covered, x[rows]]), "sqeuclidean") / width).max(axis=1).sum()

    taken = []
    for _ in range(6):
        taken.append(max(range(60), key=lambda row: coverage([*taken, row])))
    assert choosing.most_typical(x, covered, 6).tolist() == taken


@pytest.mark.parametrize("width", [4, 400])
def test_the_first_rows_are_typical_and_reach_a_small_class(width):
    x, y = blobs([300, 150, 40, 10], width)
    rows = rows_to_label(x, None, 20)
    assert set(y[rows]) == {0, 1, 2, 3} and len(set(rows)) == 20


def test_later_rows_lie_near_the_boundary_and_spread_along_it():
    x = np.random.default_rng(0).uniform(-1, 1, (1500, 2))
    y = np.where(np.arange(1500) < 60, x[:, 0] > 0, -1)
    rows = rows_to_label(x, y, 10)
    assert rows.min() >= 60 and (np.abs(x[rows, 0]) < 0.25).sum() >= 9 and np.ptp(x[rows, 1]) > 1


@pytest.mark.parametrize("blank", [-1, None, np.nan, ""])
def test_any_mark_of_no_label_will_do_also_beside_one_class(blank):
    x, _ = blobs([20, 20])
    assert len(rows_to_label(x, [blank] * 40, 5)) == 5
    assert sorted(rows_to_label(x, [1] * 30 + [blank] * 10, 10)) == list(range(30, 40))


@pytest.mark.parametrize("kind", ["array", "frame", "sparse", "texts"])
def test_no_duplicate_is_asked_for(kind):
    x = np.tile(blobs([6, 6])[0], (3, 1))
    texts = [f"note on matter {row % 12}" for row in range(24)] + [
        f"NOTE on matter {row}" for row in range(12)
    ]
    X = {"array": x, "frame": pd.DataFrame(x), "sparse": sparse.csr_array(x), "texts": texts}[kind]
    y = np.append([0, 1, 0], np.full(33, -1))
    with pytest.warns(SelftrainWarning, match="only 9 rows left"):
        assert sorted(rows_to_label(X, y, 10) % 12) == list(range(3, 12))


def test_many_rows_are_chosen_in_batches_and_the_seed_decides(monkeypatch):
    monkeypatch.setattr(choosing, "BATCH", 7)
    monkeypatch.setattr(choosing, "MOST_COVERED", 30)
    x, _ = blobs([50, 50])
    first, again, other = (rows_to_label(x, None, 20, random_state=seed).tolist() for seed in (0, 0, 1))
    assert first == again != other and len(set(first)) == 20 and not len(rows_to_label(x, None, 0))


@pytest.mark.parametrize("count", [-1, 2.5, "3", True])
def test_a_count_that_is_none_is_refused(count):
    with pytest.raises(UserError, match="whole number"):
        rows_to_label(np.eye(4), None, count)


def test_labels_at_the_boundary_do_not_hand_their_shares_to_the_pool():
    x = np.random.default_rng(0).normal(size=(2000, 3)).astype(np.float32)
    y = (x[:, 0] > 1).astype(int)
    labeled = np.append(np.argsort(np.abs(x[:, 0] - 1))[:240:4], range(20))
    assert y[labeled].mean() > 0.35
    assert ShareEstimator(x[labeled], y[labeled], 2).shares_in(x)[1] == pytest.approx(y.mean(), abs=0.04)
