"""Each method's loss against NumPy: in value, and in its gradient with respect to the student's logits."""

import numpy as np
import pytest
import torch
from scipy.special import softmax

from selftrain.semi_supervised import algorithms
from selftrain.semi_supervised.neural.unlabeled import UnlabeledBatch

ROWS, CLASSES, STEPS = 12, 4, 200


def logits(seed):
    """Weak, average and strong."""
    return np.random.default_rng(seed).normal(scale=4, size=(3, ROWS, CLASSES))


def value_and_gradient(method, weak, average, strong, step=20):
    batch = UnlabeledBatch(
        None, torch.arange(ROWS), network=None, average=None, views=None, stretch=1, step=step, steps=STEPS
    )
    batch.weak_logits, batch.average_logits = torch.tensor(weak), torch.tensor(average)
    batch.strong_logits = torch.tensor(strong, requires_grad=True)
    loss = method.unlabeled_loss(batch)
    loss.backward()
    return loss.item(), batch.strong_logits.grad.numpy()


def cross_entropy(strong, labels, weights):
    p = softmax(strong, axis=1)
    value = np.mean(weights * -np.log(p[np.arange(ROWS), labels]))
    return value, weights[:, None] * (p - np.eye(CLASSES)[labels]) / ROWS


def assert_same(ours, theirs):
    assert theirs[0] > 0
    np.testing.assert_allclose(ours[0], theirs[0], rtol=1e-4)
    np.testing.assert_allclose(ours[1], theirs[1], rtol=1e-4, atol=1e-8)


def method(name, **options):
    return algorithms.named(name)(algorithm=name, **options)


def test_fixmatch():
    weak, average, strong = logits(0)
    q = softmax(weak, axis=1)
    is_sure = q.max(axis=1) >= 0.95
    assert 0 < is_sure.sum() < ROWS
    expected = cross_entropy(strong, q.argmax(axis=1), is_sure)
    assert_same(value_and_gradient(method("fixmatch"), weak, average, strong), expected)


def test_fixmatch_with_alignment():
    weak, average, strong = logits(0)
    q = softmax(weak + np.array([3, 0, 0, 0]), axis=1)
    aligned = q / q.mean(axis=0)
    aligned /= aligned.sum(axis=1, keepdims=True)
    expected = cross_entropy(strong, aligned.argmax(axis=1), 2.0 * (aligned.max(axis=1) >= 0.7))
    ours = method("fixmatch", align=True, threshold=0.7, weight=2.0)
    assert_same(value_and_gradient(ours, np.log(q), average, strong), expected)


@pytest.mark.parametrize(("step", "weight"), [(20, 0.25), (80, 1), (199, 1)])
def test_lees_method(step, weight):
    weak, average, strong = logits(1)
    p = softmax(strong, axis=1)
    expected = cross_entropy(strong, p.argmax(axis=1), weight * (p.max(axis=1) >= 0.95))
    assert_same(value_and_gradient(method("online_pseudo_label"), weak, average, strong, step), expected)


def test_mean_teacher():
    weak, average, strong = logits(2)
    p, teacher = softmax(strong, axis=1), softmax(average, axis=1)
    weight = 50 * 0.25
    by_probability = 2 * weight * (p - teacher) / p.size
    gradient = p * (by_probability - (p * by_probability).sum(axis=1, keepdims=True))
    expected = weight * np.mean((p - teacher) ** 2), gradient
    assert_same(value_and_gradient(method("mean_teacher"), weak, average, strong), expected)


def test_softmatch_over_several_steps():
    ours, means = method("softmatch"), {}

    def running(name, latest):
        means[name] = 0.9 * means.get(name, latest) + 0.1 * latest  # a tenth, as 20 of the 200 steps
        return means[name]

    for step in range(3):
        weak, average, strong = logits(step)
        q = softmax(weak, axis=1)
        aligned = q / running("classes", q.mean(axis=0))
        c = aligned.max(axis=1) / aligned.sum(axis=1)
        weights = np.exp(-2 * np.minimum(c - running("m", c.mean()), 0) ** 2 / running("v", c.var(ddof=1)))
        expected = cross_entropy(strong, q.argmax(axis=1), weights)
        assert_same(value_and_gradient(ours, weak, average, strong, step), expected)


def test_noisy_student_learns_its_teachers_labels_where_it_is_sure():
    weak, average, strong = logits(3)
    q = softmax(np.random.default_rng(4).normal(size=(ROWS, CLASSES)), axis=1)
    student = method("noisy_student", class_shares="free", threshold=0.5)
    student.teacher_ = type("Teacher", (), {"scores": lambda self, x, stretch: np.log(q)})()
    loss = student._new_loss(None, np.zeros((ROWS, 1)), 1.0, None)
    expected = cross_entropy(strong, q.argmax(axis=1), q.max(axis=1) >= 0.5)
    assert_same(value_and_gradient(loss, weak, average, strong), expected)
