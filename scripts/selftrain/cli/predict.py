"""`selftrain predict`."""

import sys
from pathlib import Path

from selftrain.core.errors import UserError, warn
from selftrain.core.text import counted
from selftrain.io.csv_file import write_csv
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log
from selftrain.tasks.classification.exports import predictions

MANY_UNUSUAL = 0.25


def predict_rows(model: Path, data: Path, out: Path | None, reading: ReadOptions, *, force: bool) -> None:
    if out and out.is_dir():
        raise UserError(f"--out {out} is a folder. Name a file.")
    if out and out.exists() and data.exists() and out.samefile(data):
        raise UserError(f"--out {out} would overwrite the data. Choose another name.")
    if out and not force and not predictions.may_replace(out):
        raise UserError(
            f"--out {out} exists, and holds something other than predictions. Choose another name, or pass "
            "--force to replace it."
        )
    log = Log()
    table = predictions.predict(model, data, reading, log)
    if out:
        predictions.save(table, out, log)
    elif altered := write_csv(table, sys.stdout.buffer):
        log.warnings.append(
            f"{predictions.guarded(altered)} With --out, an exact copy is written as Parquet."
        )
    for warning in dict.fromkeys([*(note for note in log.notes if ": skipped" in note), *log.warnings]):
        warn(warning)
    if out:
        print(f"Wrote {out}, with the labels of {counted(len(table), 'row')}.")
    if (share := table["unusual"].fillna(False).mean()) > MANY_UNUSUAL and len(table) >= 20:
        warn(
            f"{share:.0%} of the rows are `unusual`, against 5% of rows like the training data. Their labels "
            "and confidence say little."
        )
