"""Tables of predictions, and how they are saved."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from selftrain.core.errors import UserError
from selftrain.core.files import file_digest, replacing
from selftrain.data.inputs import Reading, format_of
from selftrain.data.parts import Log, counted, listed
from selftrain.data.reader import read_new, within_memory
from selftrain.report.tables import write_csv
from selftrain.tasks.classification.exports.loading import Export


def predict(model: Path, data: Path, reading: Reading, log: Log) -> pd.DataFrame:
    """`id`, `label`, `confidence` and each class's probability, for every row of a raw file or folder."""
    export = Export(model)
    with within_memory(data):
        x, ids = read_new(data, export.schema, replace(reading, id=reading.id or export.id), log)
        labels, probabilities = export.apply(_embedded(export, x, ids, data) if export.encoder else x)
    each = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in export.spellings])
    return pd.concat([table_of(ids, export.spellings, labels, probabilities, log), each], axis=1)


def _embedded(export: Export, x: Any, ids: np.ndarray, data: Path) -> Any:
    from selftrain.core.devices import on_device
    from selftrain.tasks.classification.encoders.embedding import Embedding
    from selftrain.tasks.classification.encoders.finding import found

    assert export.encoder is not None
    encoder = found(export.encoder["name"], Path(), file_digest, export.encoder["revision"])
    if encoder["digest"] != export.encoder["digest"]:
        raise UserError(
            f"The encoder {encoder['name']} has changed since the export. Restore it, or export again."
        )
    folder = data if data.is_dir() else data.parent
    files = np.array([folder / name for name in ids], object) if format_of(data) == "images" else None
    return on_device(
        "auto", lambda device, _: Embedding(encoder, device=device).rows(x, export.schema, files)
    )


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
