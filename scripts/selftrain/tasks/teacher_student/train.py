"""The `train` stage: Algorithm 1 on every cell and trial of a batch, and the metrics of where it ends."""

import numpy as np

from selftrain.core.batch import Batch, Output
from selftrain.tasks.teacher_student.checkpoints import log_spaced
from selftrain.tasks.teacher_student.inputs import Inputs
from selftrain.tasks.teacher_student.metrics import matching, relative_error
from selftrain.tasks.teacher_student.predictions import prediction_errors
from selftrain.tasks.teacher_student.rows import draw_rows
from selftrain.tasks.teacher_student.trainers import dispatch
from selftrain.tasks.teacher_student.trainers.dispatch import norms
from selftrain.tasks.teacher_student.trainers.problem import (
    GROWTH_LIMIT,
    Options,
    Outcome,
    Runs,
    TrainingRows,
)


def train(batch: Batch) -> Output:
    shared = batch.shared
    cells = batch.cells
    trials = len(batch.trials)
    generated = cells[0].upstream["generate"]

    def setting(name: str) -> np.ndarray:
        return np.repeat([cell.settings[name] for cell in cells], trials)

    def initialized(name: str) -> np.ndarray:
        return np.concatenate([cell.upstream["initialize"][name] for cell in cells])

    runs = Runs(
        w0=initialized("start"),
        signs=initialized("signs"),
        trial=np.tile(np.arange(trials), len(cells)),
        unlabeled_scale=setting("delta_tilde"),
        growth_limit=GROWTH_LIMIT / setting("init_scale"),
        M=np.where(setting("lam") < 1, setting("M"), 0),  # rows without weight would only cost time
        **{name: setting(name) for name in ("N", "lam", "eta", "beta", "weight_decay", "threshold")},
    )
    checkpoints = log_spaced(shared["max_iterations"]) if shared["history"] else []
    names = ("steps", "max_iterations", "tol", "activation", "labels", "pseudo_labels", "relabel", "batches")
    options = Options(**{name: shared[name] for name in names}, checkpoints=tuple(checkpoints))
    rows = TrainingRows(*draw_rows(batch, int(runs.N.max()), int(runs.M.max())))
    outcome = dispatch.train(
        rows, runs, options, device=batch.device, warmup=shared["warmup"], or_cpu=batch.or_cpu
    )

    def by_cell(array: np.ndarray) -> np.ndarray:
        return array.reshape(len(cells), trials, *array.shape[1:])

    teacher, true_signs = generated["teacher"][runs.trial], generated["signs"][runs.trial]
    arrays = _distances(runs, outcome, teacher, true_signs, setting("lam_hat"))
    arrays |= {"iterations": outcome.iterations, "rate": outcome.rate, "status": outcome.status}
    neurons = max(shared["K"], runs.w0.shape[2])
    if shared["save_weights"]:
        saved = {
            "weights": outcome.weights,
            "true_weights": teacher,
            "signs": runs.signs,
            "true_signs": true_signs,
        }
        for name, array in saved.items():
            margins = [(0, 0)] * (array.ndim - 1) + [(0, neurons - array.shape[-1])]
            arrays[name] = np.pad(array, margins, constant_values=np.nan)
    return Output(
        {name: by_cell(array) for name, array in arrays.items()}
        | prediction_errors(Inputs.of(batch), by_cell(outcome.weights), by_cell(runs.signs)),
        labels={"iteration": checkpoints, "input": list(range(shared["d"])), "neuron": list(range(neurons))},
        backend=outcome.backend,
        kernel_seconds=outcome.kernel_seconds,
        notes=outcome.notes,
    )


def _distances(
    runs: Runs, outcome: Outcome, teacher: np.ndarray, true_signs: np.ndarray, lam_hat: np.ndarray
) -> dict[str, np.ndarray]:
    """The metrics that match neurons, which are NaN for a student of another width."""
    count, checkpoints = outcome.snapshots.shape[:2]
    distances = {name: np.full(count, np.nan) for name in ("error", "initial_error", "lam_hat_distance")}
    if checkpoints:
        distances["error_history"] = np.full((count, checkpoints), np.nan)
    if runs.w0.shape != teacher.shape:
        return distances

    def error(w: np.ndarray, target: np.ndarray = teacher) -> np.ndarray:
        return relative_error(w, target, signs=runs.signs, true_signs=true_signs)

    # W^[λ̂] lies between W* and W⁰, whose neurons must first be put in the teacher's order.
    start = np.take_along_axis(runs.w0, matching(runs.w0, teacher, runs.signs, true_signs)[:, None], axis=2)
    limit = lam_hat[:, None, None] * teacher + (1 - lam_hat[:, None, None]) * start
    for place in range(checkpoints):
        distances["error_history"][:, place] = error(outcome.snapshots[:, place])
    return distances | {
        "error": error(outcome.weights),
        "initial_error": norms(start.astype(np.float64) - teacher) / norms(teacher),
        "lam_hat_distance": error(outcome.weights, limit) * norms(limit) / norms(teacher),
    }
