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
    teacher: np.ndarray  # (d, K)
    start: np.ndarray  # (d, student_width), like `weights`
    weights: np.ndarray
    true_signs: np.ndarray  # (K,)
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
    excess_risk: float  # NaN unless the labels are binary


def replay_trial(batch: Batch) -> Replay:
    cell = batch.cells[0]
    output = train(replace(batch, shared=batch.shared | {"history": True, "save_weights": True}))
    arrays = {name: array[0, 0] for name, array in output.arrays.items()}
    x, y, unlabeled = draw_rows(batch, cell.settings["N"], cell.settings["M"])
    generated, initialized = cell.upstream["generate"], cell.upstream["initialize"]
    return Replay(
        teacher=generated["teacher"][0],
        start=initialized["start"][0],
        weights=arrays["weights"][:, : initialized["start"].shape[2]],
        true_signs=generated["signs"][0],
        signs=initialized["signs"][0],
        rows=TrialRows(x[0], y[0], unlabeled[0] * np.float32(cell.settings["delta_tilde"])),
        history=xr.DataArray(
            arrays["error_history"], {"iteration": output.labels["iteration"]}, name="error"
        ),
        lam=cell.settings["lam"],
        eta=cell.settings["eta"],
        status=Status(arrays["status"]),
        excess_risk=float(arrays.get("excess_risk", np.nan)),
        **{
            name: arrays[name].item()
            for name in ("error", "initial_error", "generalization_error", "rate", "iterations")
        },
    )
