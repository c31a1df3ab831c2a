import random
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch
from torch import nn

from selftrain.core.errors import UserError
from selftrain.semi_supervised.models.estimators import Calibration
from selftrain.semi_supervised.models.learner import Problem, TrainingSet
from selftrain.semi_supervised.neural import checkpoints, residence, trainer
from selftrain.semi_supervised.neural.costs import estimate
from selftrain.semi_supervised.neural.learner import NeuralLearner

IMAGE = (8, 9, 2)
SHORT = {"epochs": 3, "steps_per_epoch": 4, "batch_size": 8}
AUGMENT = {"crop_padding": 1, "flip": True}
needs_cuda = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA GPU")


def learner(model, shape=IMAGE, device="cpu", **options):
    statistics = ((100.0,) * shape[2], (50.0,) * shape[2]) if len(shape) == 3 else ()
    return NeuralLearner(Problem(shape, 3, SHORT | options, device, *statistics), model)


def examples(shape=IMAGE, seed=0):
    y = np.arange(60) % 3
    x = np.random.default_rng(seed).normal(size=(60, *shape)) + 3 * (y - 1).reshape(-1, *[1] * len(shape))
    x = (120 + 15 * x).clip(0, 255).astype(np.uint8) if len(shape) == 3 else x.astype(np.float32)
    x.flags.writeable = False
    return TrainingSet(x, y, 20, 0.5)


class Own(nn.Module):
    """Has a lazy layer, dropout and a `view`, and overwrites its input."""

    def __init__(self):
        super().__init__()
        self.layers = nn.Sequential(nn.Dropout(0.2), nn.LazyLinear(3))

    def forward(self, x):
        return self.layers(x.mul_(0.5).view(x.shape[0], -1))


@pytest.mark.parametrize(("model", "shape"), [("mlp", (5,)), ("mlp", IMAGE), ("cnn", IMAGE), (Own, IMAGE)])
def test_a_network_learns_and_survives_a_dump(model, shape):
    fitted = learner(model, shape, steps_per_epoch=25).fit(examples(shape), 0)
    test = examples(shape, seed=1)
    scores = fitted.scores(test.x)
    assert (scores.argmax(1) == test.y).mean() > 0.9
    np.testing.assert_allclose(np.exp(scores).sum(1), 1, rtol=1e-5)
    loaded = learner(model, shape).load(fitted.dump())
    np.testing.assert_array_equal(loaded.scores(test.x), scores)
    assert loaded.losses == fitted.losses and len(fitted.losses) == 3
    np.testing.assert_allclose(fitted.scores(np.concatenate([test.x] * 80))[-60:], scores, atol=1e-4)
    assert fitted.scores(test.x[:0]).shape == (0, 3)


def test_steps_are_nesterovs_on_the_weighted_loss_of_stretched_images():
    def zero():
        linear = nn.Linear(2, 3, bias=False)
        nn.init.zeros_(linear.weight)
        return nn.Sequential(nn.Flatten(), linear)

    x = np.array([[150, 50], [200, 125]], np.uint8).reshape(2, 1, 1, 2)
    rows = TrainingSet(x, np.array([0, 2]), labeled=1, lam=0.75, stretch=2.0)
    fitted = learner(zero, (1, 1, 2), learning_rate=0.1, weight_decay=0.01).fit(rows, 0)

    z = np.array([[1, -1], [4, 1]])
    w, velocity = np.zeros((3, 2)), 0
    for step in range(12):
        p = np.exp(z @ w.T) / np.exp(z @ w.T).sum(1, keepdims=True)
        gradient = ((p - np.eye(3)[rows.y]).T * [0.75, 0.25]) @ z + 0.01 * w
        velocity = 0.9 * velocity + gradient
        w -= 0.05 * (1 + np.cos(np.pi * step / 12)) * (gradient + 0.9 * velocity)
    logits = w @ z[1]
    np.testing.assert_allclose(fitted.scores(x[1:], 2.0)[0], logits - np.log(np.exp(logits).sum()), atol=1e-5)


@pytest.mark.parametrize("model", ["cnn", Own])
def test_a_fit_depends_on_its_seed_alone_and_leaves_global_state_alone(model):
    def state():
        generators = torch.get_rng_state().tolist(), np.random.get_state()[1].tolist(), random.getstate()
        return torch.get_num_threads(), generators

    rows, original, found = examples(), torch.get_num_threads(), []
    try:
        for threads, seed in ((1, 5), (3, 5), (1, 2**63)):
            torch.set_num_threads(threads)
            torch.manual_seed(threads)
            before = state()
            found.append(learner(model, **AUGMENT).fit(rows, seed).scores(rows.x).tobytes())
            assert state() == before
    finally:
        torch.set_num_threads(original)
    assert found[0] == found[1] != found[2]


def test_a_module_that_works_in_place_changes_no_input():
    rows = examples((5,))
    learner(Own, (5,)).fit(rows, 0).scores(rows.x)
    np.testing.assert_array_equal(rows.x, examples((5,)).x)


def test_a_factory_that_returns_one_object_still_trains_from_scratch():
    module = nn.Linear(5, 3)
    own = learner(lambda: module, (5,))
    assert own.fit(examples((5,)), 0).losses == own.fit(examples((5,)), 0).losses


@pytest.mark.parametrize(
    ("factory", "message"),
    [
        (lambda: nn.Linear(5, 4), r"returned shape \(2, 4\) .* \(2, 3\)"),
        (lambda: nn.Linear(6, 3), r"must take float32 \(rows, features\)"),
        (lambda: nn.GRU(5, 3), "returned a tuple"),
        (lambda: nn.AdaptiveAvgPool1d(3), "no parameter"),
        (lambda: "network", "not a torch.nn.Module"),
    ],
)
def test_an_unsuitable_module_is_explained(factory, message):
    with pytest.raises(UserError, match=message):
        learner(factory, (5,)).fit(examples((5,)), 0)


def test_divergence_gives_scores_that_are_not_finite():
    wild = learner("mlp", learning_rate=1e6, epochs=50)
    fitted = wild.fit(examples(), 0)
    assert len(fitted.losses) < 50
    assert np.isnan(wild.load(fitted.dump()).scores(examples().x)).all()


def test_the_wide_network_has_its_published_size_and_takes_a_step():
    problem = Problem((8, 8, 3), 10, {"epochs": 1, "steps_per_epoch": 1, "batch_size": 2})
    rows = examples(problem.shape)
    fitted = NeuralLearner(problem, "wrn-28-10").fit(rows, 0)
    assert sum(parameter.numel() for parameter in fitted.classifier.parameters()) == 36_479_194
    assert np.isfinite(fitted.scores(rows.x[:1])).all()
    assert estimate("wrn-28-10", {}, problem.shape, False)[2] == pytest.approx(4 * 36_479_194, rel=0.02)


@pytest.fixture
def steps(monkeypatch):
    """Saves after every step, records the steps taken, and interrupts step 6 the first time."""
    taken, rate = [], trainer.Hyperparameters.rate

    def recorded(recipe, step):
        taken.append(step)
        if taken == list(range(7)):
            raise KeyboardInterrupt
        return rate(recipe, step)

    def start():
        monkeypatch.setattr(checkpoints, "INTERVAL", 0)
        monkeypatch.setattr(trainer.Hyperparameters, "rate", recorded)
        return taken

    return start


@pytest.mark.parametrize("model", ["cnn", Own])
def test_an_interrupted_fit_resumes_bit_for_bit_and_is_not_repeated(model, tmp_path, monkeypatch, steps):
    rows, path = examples(), tmp_path / "fits" / "one.pt"
    monkeypatch.setattr(checkpoints, "INTERVAL", np.inf)
    whole = learner(model, **AUGMENT).fit(rows, 0, path)
    assert not path.exists()

    taken = steps()
    with pytest.raises(KeyboardInterrupt):
        learner(model, **AUGMENT).fit(rows, 0, path)
    monkeypatch.setattr(checkpoints, "INTERVAL", np.inf)
    for remaining in (list(range(6, 12)), []):
        taken.clear()
        resumed = learner(model, **AUGMENT).fit(rows, 0, path)
        assert taken == remaining and resumed.losses == whole.losses
        np.testing.assert_array_equal(resumed.scores(rows.x), whole.scores(rows.x))
    assert list(path.parent.iterdir()) == [path]


@pytest.mark.parametrize("fault", ["truncated", "overwritten", "other seed", "other labels"])
def test_a_damaged_or_foreign_checkpoint_is_ignored(fault, tmp_path, monkeypatch):
    rows, path = examples(), tmp_path / "fit.pt"
    monkeypatch.setattr(checkpoints, "INTERVAL", 0)
    first = replace(rows, y=rows.y[::-1]) if fault == "other labels" else rows
    learner("mlp").fit(first, int(fault == "other seed"), path)
    saved = path.read_bytes()
    if fault == "truncated":
        path.write_bytes(saved[:20_000])
    if fault == "overwritten":
        path.write_bytes(saved[:20_000] + bytes(400) + saved[20_400:])
    again, fresh = learner("mlp").fit(rows, 0, path), learner("mlp").fit(rows, 0)
    np.testing.assert_array_equal(again.scores(rows.x), fresh.scores(rows.x))


def test_exports_run_in_plain_torch_on_any_number_of_rows(tmp_path):
    expected = {}
    for name, model, shape in (("mlp", "mlp", (5,)), ("cnn", "cnn", IMAGE), ("own", Own, IMAGE)):
        rows = examples(shape)
        fitted = learner(model, shape).fit(rows, 0)
        fitted.export(tmp_path / f"{name}.pt2", calibration := Calibration(0.7, 0.05))
        torch.save(torch.tensor(rows.x), tmp_path / f"{name}.x")
        expected[name] = np.log(calibration.probabilities(fitted.scores(rows.x)))
    code = """
import sys, torch
sys.modules["selftrain"] = None
for name in sys.argv[1:]:
    model, x = torch.export.load(f"{name}.pt2").module(), torch.load(f"{name}.x")
    torch.save(torch.cat([model(x[:1]), model(x[1:])]).detach().log_softmax(1), f"{name}.scores")
"""
    subprocess.run([sys.executable, "-c", code, *expected], cwd=tmp_path, check=True)
    for name, scores in expected.items():
        np.testing.assert_allclose(torch.load(tmp_path / f"{name}.scores"), scores, atol=1e-4)


@needs_cuda
@pytest.mark.parametrize("room", [0, 2**30])
@pytest.mark.parametrize("bfloat16", [True, False])
def test_a_gpu_fit_learns_and_moves_to_the_cpu(room, bfloat16, monkeypatch, tmp_path):
    monkeypatch.setattr(residence, "room", lambda device: room)
    if not bfloat16:
        monkeypatch.setattr(torch.cuda, "is_bf16_supported", lambda **_: False)
    rows = examples()
    fitted = learner("cnn", device="cuda", steps_per_epoch=40, **AUGMENT).fit(rows, 0)
    assert (fitted.scores(rows.x[20:]).argmax(1) == rows.y[20:]).mean() > 0.9
    on_cpu = learner("cnn").load(fitted.dump()).scores(rows.x)
    np.testing.assert_allclose(np.exp(fitted.scores(rows.x)), np.exp(on_cpu), atol=0.05)
    fitted.export(tmp_path / "cnn.pt2", Calibration())
    logits = torch.export.load(tmp_path / "cnn.pt2").module()(torch.tensor(rows.x))
    np.testing.assert_allclose(logits.detach().log_softmax(1), on_cpu, atol=1e-3)


@needs_cuda
def test_a_gpu_fit_resumes(tmp_path, steps):
    taken, on_gpu = steps(), learner("cnn", device="cuda")
    with pytest.raises(KeyboardInterrupt):
        on_gpu.fit(examples(), 0, tmp_path / "fit.pt")
    assert np.isfinite(on_gpu.fit(examples(), 0, tmp_path / "fit.pt").losses).all()
    assert taken == [*range(7), *range(6, 12)]
