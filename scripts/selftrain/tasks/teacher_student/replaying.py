"""One teacher–student trial, with everything that a cube leaves out."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import xarray as xr

from selftrain.core.batch import Batch
from selftrain.core.status import Status
from selftrain.tasks.teacher_student.rows import draw_rows
from selftrain.tasks.teacher_student.train import train


class TrialRows(NamedTuple):
    x: np.ndarray  # (N, d)
    y: np.ndarray  # (N,)
    x_unlabeled: np.ndarray  # (M, d)


@dataclass(frozen=True)
class Replay:
    teacher: np.ndarray  # (d, K), like `start` and `weights`
    start: np.ndarray
    weights: np.ndarray
    true_signs: np.ndarray  # (K,), like `signs`
    signs: np.ndarray
    rows: TrialRows
    history: xr.DataArray  # the error by iteration
    lam: float
    eta: float
    error: float
    initial_error: float
    generalization_error: float
    rate: float
    iterations: int
    status: Status


def replay_trial(batch: Batch) -> Replay:
    cell = batch.cells[0]
    output = train(replace(batch, shared=batch.shared | {"history": True, "save_weights": True}))
    found = {name: array[0, 0] for name, array in output.arrays.items()}
    x, y, unlabeled = draw_rows(
        cell.upstream["generate"], batch.shared, cell.settings["N"], cell.settings["M"]
    )
    return Replay(
        teacher=found["true_weights"],
        start=cell.upstream["initialize"]["start"][0],
        weights=found["weights"],
        true_signs=found["true_signs"],
        signs=found["signs"],
        rows=TrialRows(x[0], y[0], unlabeled[0] * np.float32(cell.settings["delta_tilde"])),
        history=xr.DataArray(found["error_history"], {"iteration": output.labels["iteration"]}, name="error"),
        lam=cell.settings["lam"],
        eta=cell.settings["eta"],
        status=Status(found["status"]),
        **{
            name: found[name].item()
            for name in ("error", "initial_error", "generalization_error", "rate", "iterations")
        },
    )
