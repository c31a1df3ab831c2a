"""Tables of predictions, and how they are saved."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from selftrain.core.files import replacing
from selftrain.data.inputs import Reading
from selftrain.data.parts import Log, counted, listed
from selftrain.data.reader import read_new, within_memory
from selftrain.report.tables import write_csv
from selftrain.tasks.classification.exports.loading import Export


def predict(model: Path, data: Path, reading: Reading, log: Log) -> pd.DataFrame:
    """`id`, `label`, `confidence` and each class's probability, for every row of a raw file or folder."""
    export = Export(model)
    with within_memory(data):
        x, ids = read_new(data, export.schema, replace(reading, id=reading.id or export.id), log)
        labels, probabilities = export.apply(x)
    each = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in export.spellings])
    return pd.concat([table_of(ids, export.spellings, labels, probabilities, log), each], axis=1)


def table_of(
    ids: np.ndarray, spellings: list[str], labels: np.ndarray, probabilities: np.ndarray, log: Log
) -> pd.DataFrame:
    confidence = probabilities[np.arange(len(labels)), labels]
    if (lacking := np.isnan(confidence)).any():
        log.cautions.append(
            f"The model gives no probabilities for {counted(lacking.sum(), 'row')} (id "
            f"{listed(ids[lacking].tolist(), 5)}), perhaps as nothing in training is near. Their confidence "
            "is empty, and their label says little."
        )
    return pd.DataFrame({"id": ids, "label": np.array(spellings, object)[labels], "confidence": confidence})


def save(table: pd.DataFrame, path: Path, log: Log) -> None:
    """As CSV, with an exact copy in Parquet beside it if the guard against formulas has altered a cell."""
    exact = path.with_suffix(".parquet")
    if exact != path:
        with replacing(path) as temporary:
            altered = write_csv(table, temporary)
        if not altered:
            return
        if exact.exists() and not _holds_predictions(exact):
            exact = path.with_suffix(".exact.parquet")
        log.cautions.append(
            f"{guarded(altered)} {exact.name} is an exact copy of {path.name}, to join with the data."
        )
    with replacing(exact) as temporary:
        table.to_parquet(temporary, index=False)


def _holds_predictions(path: Path) -> bool:
    with suppress(OSError, ValueError):
        return pq.read_schema(path).names[:3] == ["id", "label", "confidence"]
    return False


def guarded(cells: int) -> str:
    return f"A leading apostrophe keeps spreadsheets from taking {counted(cells, 'cell')} for a formula."
