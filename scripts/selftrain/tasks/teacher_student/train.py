"""The `train` stage: Algorithm 1 on every cell and trial of a batch, and the metrics of where it ends."""

from dataclasses import replace
from functools import partial

import numpy as np

from selftrain.core.batch import Batch, Output, Units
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
from selftrain.tasks.teacher_student.trainers.stops import train_to_limits


def train(batch: Batch) -> Output:
    shared = batch.shared
    if shared["labels"] == "binary":  # the first release's units lack a metric
        batch = replace(batch, ended=[units for units in batch.ended if "excess_risk" in units.arrays])
    histories = [
        log_spaced(cell.settings["max_iterations"]) if shared["history"] else [] for cell in batch.cells
    ]
    checkpoints = sorted(set().union(*histories))
    neurons = max(shared["K"], batch.cells[0].upstream["initialize"]["start"].shape[2])
    labels = {"iteration": checkpoints, "input": list(range(shared["d"])), "neuron": list(range(neurons))}

    pieces = [_at_checkpoints(units, checkpoints) for units in batch.ended]
    cells, trials = np.nonzero(batch.wanted())
    if len(cells):
        runs = _runs(batch, cells, trials)
        outcome = _trained(batch, runs, _setting(batch, "max_iterations")[cells], checkpoints)
        metrics = _metrics(batch, runs, outcome, _setting(batch, "lam_hat")[cells], neurons)
        pieces.append(Units(cells, trials, metrics))
        output = Output({}, labels, outcome.backend, outcome.kernel_seconds, outcome.notes)
    else:
        output = Output({}, labels, pieces[0].backend)

    arrays = batch.assembled(pieces)
    for cell, own in enumerate(histories) if checkpoints else ():
        arrays["error_history"][cell][:, ~np.isin(checkpoints, own)] = np.nan
    return replace(output, arrays=arrays)


def _at_checkpoints(ended: Units, checkpoints: list[int]) -> Units:
    """With its history at other checkpoints. Once a run has ended, its error stays."""
    if not checkpoints:
        return ended
    stored = ended.labels["iteration"]
    history = ended.arrays["error_history"][:, np.searchsorted(stored, checkpoints).clip(max=len(stored) - 1)]
    is_running = np.array(checkpoints) < ended.arrays["iterations"][:, None]
    history = np.where(is_running, history, ended.arrays["error"][:, None])
    return replace(ended, arrays=ended.arrays | {"error_history": history})


def _setting(batch: Batch, name: str) -> np.ndarray:
    return np.array([cell.settings[name] for cell in batch.cells])


def _runs(batch: Batch, cells: np.ndarray, trials: np.ndarray) -> Runs:
    def setting(name: str) -> np.ndarray:
        return _setting(batch, name)[cells]

    def initialized(name: str) -> np.ndarray:
        return np.stack([cell.upstream["initialize"][name] for cell in batch.cells])[cells, trials]

    return Runs(
        w0=initialized("start"),
        signs=initialized("signs"),
        trial=trials,
        unlabeled_scale=setting("delta_tilde"),
        growth_limit=GROWTH_LIMIT / setting("init_scale"),
        M=np.where(setting("lam") < 1, setting("M"), 0),  # rows without weight would only cost time
        **{name: setting(name) for name in ("N", "lam", "eta", "beta", "weight_decay", "threshold")},
    )


def _trained(batch: Batch, runs: Runs, limits: np.ndarray, checkpoints: list[int]) -> Outcome:
    shared = batch.shared
    names = ("steps", "tol", "activation", "labels", "pseudo_labels", "relabel", "batches")
    options = Options(**{name: shared[name] for name in names}, checkpoints=tuple(checkpoints))
    rows = TrainingRows(*draw_rows(batch, int(runs.N.max()), int(runs.M.max())))
    trainer = partial(dispatch.train, rows, device=batch.device, warmup=shared["warmup"], or_cpu=batch.or_cpu)
    return train_to_limits(trainer, runs, limits, options)


def _metrics(
    batch: Batch, runs: Runs, outcome: Outcome, lam_hat: np.ndarray, neurons: int
) -> dict[str, np.ndarray]:
    """Each (runs, …). Saved weights are padded to this many `neurons`."""
    generated = batch.cells[0].upstream["generate"]
    teacher, true_signs = generated["teacher"][runs.trial], generated["signs"][runs.trial]
    arrays = _distances(runs, outcome, teacher, true_signs, lam_hat)
    arrays |= {"iterations": outcome.iterations, "rate": outcome.rate, "status": outcome.status}
    if batch.shared["save_weights"]:
        saved = {
            "weights": outcome.weights,
            "true_weights": teacher,
            "signs": runs.signs,
            "true_signs": true_signs,
        }
        for name, array in saved.items():
            margins = [(0, 0)] * (array.ndim - 1) + [(0, neurons - array.shape[-1])]
            arrays[name] = np.pad(array, margins, constant_values=np.nan)
    return arrays | prediction_errors(Inputs.of(batch), runs.trial, outcome.weights, runs.signs)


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
