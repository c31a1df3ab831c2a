"""The loop with a loss on the pool."""

import collections
from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pytest
import torch
from samples import pictures
from standin import fake_cuda
from torch import nn

from selftrain.core.errors import UserError
from selftrain.semi_supervised import algorithms
from selftrain.semi_supervised.base import Context
from selftrain.semi_supervised.models.learner import Monitor, Problem, TrainingSet, UnlabeledTerm
from selftrain.semi_supervised.neural import checkpoints, residence, trainer
from selftrain.semi_supervised.neural.learner import NeuralLearner
from selftrain.semi_supervised.neural.options import WITH_VIEWS

METHODS = [name for name in algorithms.names() if algorithms.named(name).needs_network]
X, Y = pictures(60)
SHORT = WITH_VIEWS | {"epochs": 2, "steps_per_epoch": 3, "batch_size": 4, "flip": True}
MONITOR = Monitor(lambda model: float(np.mean(model.scores(X).argmax(1) == Y)), Y[10:])


def learner(model="cnn", device="cpu", **options):
    options = SHORT | ({"width": 4} if model == "cnn" else {}) | options
    return NeuralLearner(Problem(X.shape[1:], 2, options, device, (100.0,) * 3, (50.0,) * 3), model)


def with_loss(loss, **more):
    return TrainingSet(X, Y[:10], 10, unlabeled=UnlabeledTerm("mine:Mine", loss, 2), **more)


def loss_of(function):
    return type("Mine", (), {"unlabeled_loss": lambda self, batch: function(batch)})()


def self_trained(name, network, checkpoint=None, monitor=MONITOR):
    teacher = network.fit(TrainingSet(X[:10], Y[:10], 10), 0)
    context = Context(2, lambda rows, _: network.fit(rows, 0, checkpoint), None, None, monitor=monitor)
    settings = {"algorithm": name, "threshold": 0.5, "class_shares": "free"}
    return algorithms.named(name).from_settings(settings).fit(X[:10], Y[:10], X[10:], teacher, context)


def test_the_steps_and_their_average_are_those_of_the_summed_loss():
    def zero():
        linear = nn.Linear(2, 2, bias=False)
        nn.init.zeros_(linear.weight)
        return linear

    x = np.array([[1, -1], [2, 0.5]], np.float32)
    loss = loss_of(lambda batch: (batch.strong_logits - batch.average_logits - 1).square().mean())
    options = {"epochs": 1, "steps_per_epoch": 12, "batch_size": 2, "average": 0.4, "augment": "none"}
    rows = TrainingSet(x, np.array([0]), 1, unlabeled=UnlabeledTerm("mine", loss, 1))
    fitted = NeuralLearner(Problem((2,), 2, options), zero).fit(rows, 0)

    w, average, velocity = np.zeros((2, 2)), np.zeros((2, 2)), 0
    for step in range(12):
        p = np.exp(w @ x[0]) / np.exp(w @ x[0]).sum()
        gradient = np.outer(p - [1, 0], x[0]) + np.outer((w - average) @ x[1] - 1, x[1]) + 5e-4 * w
        velocity = 0.9 * velocity + gradient
        w = w - 0.025 * (1 + np.cos(np.pi * step / 12)) * (gradient + 0.9 * velocity)
        average += (1 - min(0.4, (step + 1) / (step + 10))) * (w - average)
    np.testing.assert_allclose(fitted.classifier.network.weight.detach(), average, atol=1e-5)


def test_a_loss_of_zero_gives_the_labeled_only_control():
    nothing = loss_of(lambda batch: 0 * (batch.strong_logits * batch.weak_logits).sum())
    control = learner().fit(TrainingSet(X[:10], Y[:10], 10), 0)
    np.testing.assert_allclose(learner().fit(with_loss(nothing), 0).scores(X), control.scores(X), atol=1e-6)


@pytest.mark.parametrize("read", [(), ("weak",), ("strong", "average"), ("strong", "weak", "weak")])
def test_only_the_logits_that_are_read_are_computed_and_each_once(read):
    passes = []

    class Counted(nn.Linear):
        def forward(self, x):
            passes.append((len(x), torch.is_grad_enabled()))
            return super().forward(x.flatten(1))

    def loss(batch):
        with torch.no_grad():
            tensors = [getattr(batch, f"{name}_logits") for name in read]
        assert [each.requires_grad for each in tensors] == [name == "strong" for name in read]
        return sum((each.mean() for each in tensors), torch.tensor(0.0))

    learner(lambda: Counted(192, 2)).fit(with_loss(loss_of(loss)), 0)
    on_pool = [has_gradient for rows, has_gradient in passes if rows == 8]
    assert (len(on_pool), sum(on_pool)) == (6 * len(set(read)), 6 * ("strong" in read))


@pytest.mark.parametrize(
    ("function", "message"),
    [
        (lambda batch: 0.5, "returned 0.5, a float"),
        (lambda batch: None, "returned None"),
        (lambda batch: batch.strong_logits.sum(1), r"shape \(8,\)"),
        (lambda batch: batch.weak_logits.argmax(), "torch.int64"),
        (lambda batch: batch.strong_logits[:0].mean(), "NaN or infinity in epoch 1"),
        (lambda batch: batch.strong_logits.mean() / float(batch.progress < 0.8), "infinity in epoch 2"),
    ],
)
def test_a_loss_that_is_no_finite_scalar_is_named(function, message):
    with pytest.raises(UserError, match=f"algorithm = mine:Mine: unlabeled_loss .*{message}"):
        learner().fit(with_loss(loss_of(function)), 0)


@pytest.mark.parametrize("name", METHODS)
def test_a_network_that_diverges_is_no_fault_of_the_loss(name):
    fitted = self_trained(name, learner("mlp", learning_rate=1e6, steps_per_epoch=10))
    assert np.isnan(fitted.model_.scores(X)).all()


@pytest.mark.parametrize("name", METHODS)
def test_a_method_resumes_bit_for_bit_and_its_history_changes_nothing(name, tmp_path, monkeypatch):
    whole = self_trained(name, learner())
    unwatched = self_trained(name, learner(), monitor=None)
    descend, taken = trainer.Training.descend, []

    def interrupted(self):
        if self._rows.unlabeled:
            taken.append(self.step)
            if taken == list(range(5)):
                raise InterruptedError
        descend(self)

    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    monkeypatch.setattr(trainer.Training, "descend", interrupted)
    with pytest.raises(InterruptedError):
        self_trained(name, learner(), tmp_path / "fit")
    resumed = self_trained(name, learner(), tmp_path / "fit")
    assert taken[5:] == [4, 5]
    for other in (resumed, unwatched):
        np.testing.assert_array_equal(other.model_.scores(X), whole.model_.scores(X))
    np.testing.assert_array_equal(resumed.history_, whole.history_)
    assert len(whole.history_) == 3 and whole.history_[-1].accuracy == MONITOR.accuracy(whole.model_)


def test_a_loss_whose_state_cannot_be_saved_gets_no_checkpoint(tmp_path, monkeypatch):
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    loss = loss_of(lambda batch: batch.strong_logits.square().mean())
    for name, state in (("plain", [nn.MSELoss().reduction, torch.ones(2)]), ("other", collections.deque())):
        loss.state, loss.module = state, nn.MSELoss()
        learner().fit(with_loss(loss), 0, tmp_path / name)
    assert [path.name for path in tmp_path.iterdir()] == ["plain"]


@pytest.mark.parametrize("says_so", [True, False])
def test_the_history_counts_the_kept_rows_and_their_hidden_labels(says_so):
    def loss(batch):
        is_kept = batch.rows % 4 == 0
        batch.weak_logits = torch.eye(2)[(batch.rows >= 12).long()]
        if says_so:
            return batch.cross_entropy(batch.weak_logits.argmax(1), is_kept)
        return batch.strong_logits[is_kept].square().sum()

    hidden = np.where(np.arange(24) == 20, -1, np.arange(24) >= 8)  # of the five known, row 8 is wrong
    rows = replace(with_loss(loss_of(loss), monitor=MONITOR._replace(pool_labels=hidden)), x=X[:34])
    for point in learner().fit(rows, 0).history[1:]:
        assert (point.pseudo_label_accuracy, point.share_kept) == pytest.approx((0.8, 0.25))


def test_bfloat16_trains_every_weight_and_is_scored_in_float32(monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": True})
    fitted, exact = (self_trained("fixmatch", learner(precision=p)).model_ for p in ("auto", "float32"))
    assert fitted.classifier.precision == torch.bfloat16 and fitted.losses != exact.losses
    np.testing.assert_allclose(fitted.losses, exact.losses, rtol=0.1)
    expected = fitted.classifier(torch.from_numpy(X)).log_softmax(1).detach()
    np.testing.assert_allclose(fitted.scores(X), expected, atol=1e-5)


@pytest.mark.parametrize(("name", "room"), [*((name, 2**30) for name in METHODS), ("noisy_student", 0)])
def test_a_method_trains_on_a_gpu_and_no_step_waits_for_it(name, room, tmp_path, monkeypatch):
    monkeypatch.setattr(residence, "room", lambda device: room)
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    is_real, descend, waits = torch.cuda.is_available(), trainer.Training.descend, []

    def watched(self):
        before = fake_cuda.CALLS["_local_scalar_dense"] + fake_cuda.CALLS["download"]
        descend(self)
        waits.append(fake_cuda.CALLS["_local_scalar_dense"] + fake_cuda.CALLS["download"] - before)

    monkeypatch.setattr(trainer.Training, "descend", watched)
    with nullcontext() if is_real else fake_cuda.cuda():
        assert torch.cuda.is_available()
        network = learner(device="cuda", steps_per_epoch=1)
        fitted = self_trained(name, network, tmp_path / "fit")
        assert fitted.model_.classifier.centre.is_cuda and np.isfinite(fitted.history_[-1]).all()
        restored = self_trained(name, network, tmp_path / "fit")
        np.testing.assert_allclose(restored.model_.scores(X), fitted.model_.scores(X), atol=0.02)
    assert waits == [0] * 6
