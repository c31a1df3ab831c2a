import numpy as np
import pytest
import torch
from tasks.teacher_student.trainers.support import VARIANTS, assert_identical, problem

from selftrain.tasks.teacher_student.trainers import reference


def by_autograd(rows, runs, options, run):
    """Algorithm 1 from its risk alone, with torch's own losses and heavy-ball optimiser."""
    trial, N, M, lam, T = runs.trial[run], runs.N[run], runs.M[run], runs.lam[run], options.steps
    x, y = torch.tensor(rows.x[trial, :N]), torch.tensor(rows.y[trial, :N])
    pool = torch.tensor(rows.x_unlabeled[trial, :M] * runs.unlabeled_scale[run])
    w = torch.tensor(runs.w0[run], requires_grad=True)

    def g(inputs):
        return (getattr(torch, options.activation)(inputs @ w) * torch.tensor(runs.signs[run])).mean(1)

    def loss(inputs, labels, t, weights=None):
        subset = [i for i in range(len(inputs)) if options.batches == "full" or i % T == t]
        if options.labels == "binary":
            weights = None if weights is None else weights[subset]
            return torch.nn.functional.binary_cross_entropy(g(inputs[subset]), labels[subset], weights)
        return torch.nn.functional.mse_loss(g(inputs[subset]), labels[subset]) / 2

    frozen = g(pool).detach()
    for _ in range(options.max_iterations):
        soft = g(pool).detach() if options.relabel else frozen
        pseudo_labels = soft.round() if options.pseudo_labels == "hard" else soft
        kept = ((soft - 0.5).abs() >= runs.threshold[run] - 0.5).double()
        optimiser = torch.optim.SGD(
            [w], lr=runs.eta[run], momentum=runs.beta[run], weight_decay=runs.weight_decay[run]
        )
        for t in range(T):
            optimiser.zero_grad()
            (lam * loss(x, y, t) + ((1 - lam) * loss(pool, pseudo_labels, t, kept) if M else 0)).backward()
            optimiser.step()
    return w.detach().numpy()


@pytest.mark.parametrize("variant", VARIANTS)
def test_descends_the_risk_as_autograd_does(variant):
    task = problem(dtype=np.float64, **VARIANTS[variant])
    weights = reference.train(*task).weights
    assert weights.dtype == np.float64
    np.testing.assert_allclose(weights, [by_autograd(*task, run) for run in (0, 1)], atol=1e-12)


@pytest.mark.parametrize("variant", ["plain", "binary", "frozen, full, momentum"])
def test_a_batch_as_on_a_gpu_gives_what_single_runs_do(variant, monkeypatch):
    settings = {"eta": [0.1, 0.5, 1.0, 1e9], "trial": [0, 1, 1, 0], "tol": 0.01, "max_iterations": 12}
    task = problem(dtype=np.float64, checkpoints=(0, 2, 11), **settings, **VARIANTS[variant])
    singly, batches = reference.train(*task), reference._batches
    monkeypatch.setattr(reference, "_batches", lambda runs, _: batches(runs, "cuda"))
    together = reference.train(*task)
    assert len(set(singly.iterations)) > 1
    for name in ("weights", "iterations", "status", "rate", "snapshots"):
        np.testing.assert_allclose(getattr(together, name), getattr(singly, name), atol=1e-10)


def test_torchs_threads_change_nothing_and_are_put_back():
    task, before = problem(d=50, K=10, N=3000, M=3000, batches="full"), torch.get_num_threads()
    outcomes = []
    try:
        for threads in (1, 3):
            torch.set_num_threads(threads)
            outcomes.append(reference.train(*task))
            assert torch.get_num_threads() == threads
    finally:
        torch.set_num_threads(before)
    assert_identical(*outcomes)
