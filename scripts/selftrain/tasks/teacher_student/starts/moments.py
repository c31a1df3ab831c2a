"""The start that tensor initialization gives."""

from selftrain.core.batch import Batch, Output
from selftrain.core.streams import stream_key
from selftrain.tasks.teacher_student.rows import draw_rows
from selftrain.tasks.teacher_student.tensor.estimate import estimate


def tensor(batch: Batch) -> Output:
    shared = batch.shared
    x, y, _ = draw_rows(batch, shared["N"], 0)
    start, signs = estimate(
        x,
        y,
        shared["K"],
        delta=shared["delta"],
        rounds=shared["init_rounds"],
        activation=shared["activation"],
        signed=shared["signed"],
        seeds=[int(stream_key(batch.seed, trial, "tensor")[0]) for trial in batch.trials],
        slots=batch.trials,
        device="cpu",  # CUDA loops over the thousands of small eigenproblems, one at a time
    )
    return Output({"start": start[None], "signs": signs[None]})
