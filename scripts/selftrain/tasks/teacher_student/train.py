"""The `train` stage: Algorithm 1 on every cell and trial of a batch, and the metrics of where it ends."""

import numpy as np

from selftrain.core.batch import Batch, Output
from selftrain.tasks.teacher_student.checkpoints import log_spaced
from selftrain.tasks.teacher_student.metrics import generalization_error, matching, relative_error
from selftrain.tasks.teacher_student.rows import draw_rows
from selftrain.tasks.teacher_student.trainers import dispatch
from selftrain.tasks.teacher_student.trainers.problem import Options, Rows, Runs


def train(batch: Batch) -> Output:
    shared, cells, trials = batch.shared, batch.cells, len(batch.trials)
    generated = cells[0].upstream["generate"]

    def setting(name: str) -> np.ndarray:
        return np.repeat([cell.settings[name] for cell in cells], trials)

    def initialized(name: str) -> np.ndarray:
        return np.concatenate([cell.upstream["initialize"][name] for cell in cells])

    runs = Runs(
        w0=initialized("start"),
        signs=initialized("signs"),
        trial=np.tile(np.arange(trials), len(cells)),
        N=setting("N"),
        M=setting("M"),
        unlabeled_scale=setting("delta_tilde"),
        lam=setting("lam"),
        eta=setting("eta"),
        beta=setting("beta"),
    )
    checkpoints = log_spaced(shared["max_iterations"]) if shared["history"] else []
    names = ("steps", "max_iterations", "tol", "activation", "labels", "relabel", "batches")
    options = Options(**{name: shared[name] for name in names}, checkpoints=tuple(checkpoints))
    rows = Rows(*draw_rows(generated, shared, int(runs.N.max()), int(runs.M.max())))
    outcome = dispatch.train(rows, runs, options, device=batch.device, or_cpu=batch.or_cpu)

    teacher, true_signs = generated["teacher"][runs.trial], generated["signs"][runs.trial]

    def error(w: np.ndarray, target: np.ndarray = teacher) -> np.ndarray:
        return relative_error(w, target, signs=runs.signs, true_signs=true_signs)

    # W^[λ̂] lies between W* and W⁰, whose neurons must first be put in the teacher's order.
    start = np.take_along_axis(runs.w0, matching(runs.w0, teacher, runs.signs, true_signs)[:, None], axis=2)
    lam_hat = setting("lam_hat")[:, None, None]
    limit = lam_hat * teacher + (1 - lam_hat) * start
    arrays = {
        "error": error(outcome.weights),
        "initial_error": _norm(start.astype(np.float64) - teacher) / _norm(teacher),
        "lam_hat_distance": error(outcome.weights, limit) * _norm(limit) / _norm(teacher),
        "generalization_error": generalization_error(
            outcome.weights,
            teacher,
            signs=runs.signs,
            true_signs=true_signs,
            delta=shared["delta"],
            activation=shared["activation"],
        ),
        "iterations": outcome.iterations,
        "rate": outcome.rate,
        "status": outcome.status,
    }
    if checkpoints:
        arrays["error_history"] = np.stack([error(w) for w in outcome.snapshots.swapaxes(0, 1)], axis=1)
    if shared["save_weights"]:
        arrays |= {
            "weights": outcome.weights,
            "true_weights": teacher,
            "signs": runs.signs,
            "true_signs": true_signs,
        }
    return Output(
        {name: array.reshape(len(cells), trials, *array.shape[1:]) for name, array in arrays.items()},
        labels={
            "iteration": checkpoints,
            "input": list(range(shared["d"])),
            "neuron": list(range(shared["K"])),
        },
        backend=outcome.backend,
        kernel_seconds=outcome.kernel_seconds,
        notes=outcome.notes,
    )


def _norm(w: np.ndarray) -> np.ndarray:
    return np.sqrt(np.square(w.reshape(len(w), -1), dtype=np.float64).sum(axis=1))
