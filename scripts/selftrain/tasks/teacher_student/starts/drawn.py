"""Starts that need no labeled rows."""

import numpy as np

from selftrain.core.batch import Batch, Output
from selftrain.core.streams import normal, stream_key
from selftrain.tasks.teacher_student.generate import draw_network


def random(batch: Batch) -> Output:
    """A fresh draw from the teacher's distribution, at the student's width, times `init_scale`."""
    network = batch.shared | {"K": batch.shared["student_width"] or batch.shared["K"]}
    starts, signs = zip(*(draw_network(batch.seed, t, "start", network) for t in batch.trials), strict=True)
    scaled = np.stack(starts) * np.float32(network["init_scale"])
    return Output({"start": scaled[None], "signs": np.stack(signs)[None]})


def near_truth(batch: Batch) -> Output:
    """W* plus a Gaussian direction of length `init_radius`·‖W*‖, with the true signs."""
    generated = batch.cells[0].upstream["generate"]
    starts = []
    for trial, teacher in zip(batch.trials, generated["teacher"].astype(np.float64), strict=True):
        direction = normal(stream_key(batch.seed, trial, "direction"), teacher.T.shape).T
        scale = batch.shared["init_radius"] * np.sqrt(np.sum(teacher**2) / np.sum(direction**2))
        starts.append(teacher + scale * direction)
    return Output({"start": np.array(starts, np.float32)[None], "signs": generated["signs"][None]})
