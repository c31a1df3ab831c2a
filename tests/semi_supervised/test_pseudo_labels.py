import itertools

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment
from scipy.special import log_softmax

from selftrain.semi_supervised.pseudo_labels import assign


def random_scores(rows, classes, seed=0):
    rng = np.random.default_rng(seed)
    return log_softmax(2 * rng.standard_normal((rows, classes)) + np.arange(classes), axis=1)


def total(scores, labels):
    return scores[np.arange(len(scores)), labels].sum()


def test_two_classes_get_the_likeliest_labels_of_all_that_keep_the_shares():
    scores = random_scores(10, 2)
    candidates = [labels for labels in itertools.product((0, 1), repeat=10) if sum(labels) == 3]
    best = max(candidates, key=lambda labels: total(scores, labels))
    assert tuple(assign(scores, np.array([0.7, 0.3]))) == best


@pytest.mark.parametrize("seed", range(3))
def test_many_classes_get_the_solution_of_the_transport_problem(seed):
    scores, quotas = random_scores(300, 5, seed), np.array([150, 60, 45, 30, 15])
    labels = assign(scores, quotas / 300)
    counts = np.bincount(labels)
    assert abs(counts - quotas).max() <= 1
    seats = scores[:, np.repeat(np.arange(5), counts)]
    assert total(scores, labels) == pytest.approx(seats[linear_sum_assignment(seats, maximize=True)].sum())


def test_shares_are_kept_when_a_model_is_certain_of_one_class():
    scores = np.tile([0.0, -np.inf], (100, 1))
    assert np.bincount(assign(scores, np.array([0.8, 0.2]))).tolist() == [80, 20]


def test_a_threshold_leaves_out_unsure_rows():
    scores = np.log([[0.95, 0.05], [0.6, 0.4], [0.1, 0.9]])
    assert assign(scores, None).tolist() == [0, 0, 1]
    assert assign(scores, None, 0.8).tolist() == [0, -1, 1]


def test_a_threshold_keeps_the_shares_among_the_rows_that_stay():
    scores, shares = random_scores(1000, 3), np.array([0.6, 0.3, 0.1])
    labels = assign(scores, shares, 0.8)
    confident = np.count_nonzero(np.exp(scores.max(axis=1)) >= 0.8)
    np.testing.assert_allclose(np.bincount(labels[labels >= 0]), confident * shares, atol=2)
