"""Tables of predictions, and how they are saved."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from selftrain.core.errors import UserError, first_line
from selftrain.core.files import file_digest, replacing
from selftrain.core.text import counted
from selftrain.io.csv_file import write_csv
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log, quoted
from selftrain.io.sources import within_memory
from selftrain.tasks.classification.exports.model import Export
from selftrain.tasks.classification.exports.portable import source_names

_FIRST_COLUMNS = ["id", "label", "confidence"]


def predict(model: Path, data: Path, reading: ReadOptions, log: Log) -> pd.DataFrame:
    """`id`, `label`, `confidence`, each class's probability and `unusual`, for every row of raw data."""
    export = Export(model)
    with within_memory(data):
        x, ids, files = export.schema.apply(data, replace(reading, id=reading.id or export.id), log)
        if export.encoder:
            x = _embedded(export, x, files)
        labels, probabilities = export.apply(x)
        unusual = export.unusual.among(x) if export.unusual else pd.array([None] * len(ids), "boolean")
    each = pd.DataFrame(probabilities, columns=[f"p_{name}" for name in export.spellings])
    table = table_of(ids, export.spellings, labels, probabilities, log)
    return pd.concat([table, each], axis=1).assign(unusual=unusual)


def _embedded(export: Export, x: Any, files: np.ndarray | None) -> Any:
    """By the code that the export carries, since its model has learnt from that code's vectors."""
    from selftrain.core.devices import on_device
    from selftrain.semi_supervised.encoders.embeddings import Embedding
    from selftrain.semi_supervised.encoders.lookup import INSTALL, digest_of

    encoder = export.encoder
    carried = source_names(export.embedder)
    assert encoder is not None
    place = f"The export's encoder {encoder['name']}"
    try:
        model = carried["folder_of"](encoder["name"], encoder["revision"])
        digest = digest_of(model, carried["files_in"](model), file_digest)
    except ImportError:
        raise UserError(f"{place} needs packages that are missing. Run: {INSTALL}") from None
    except Exception as error:  # the Hub's client passes on whatever its connection meets
        raise UserError(f"{place} is not to be had ({first_line(error)}). Fetch or restore it.") from None
    if not model.is_dir():
        raise UserError(f"{place} is missing. Restore that folder, or export again.")
    if digest != encoder["digest"]:
        raise UserError(f"{place} has changed since the export. Restore it, or export again.")
    if "picture" not in carried and isinstance(x, np.ndarray) and x.shape[-1] in (2, 4):
        x = x[..., :-1]  # an export from before `picture` was carried ignores an array's transparency

    def work(device: str, or_cpu: bool) -> Any:
        embed = partial(carried["embed"], model, device=device)
        return Embedding(encoder, embed).rows(x, export.schema, files)

    return on_device("auto", work)


def table_of(
    ids: np.ndarray, spellings: list[str], labels: np.ndarray, probabilities: np.ndarray, log: Log
) -> pd.DataFrame:
    confidence = probabilities[np.arange(len(labels)), labels]
    lacking = np.isnan(confidence)
    if lacking.any():
        log.warnings.append(
            f"The model gives no probabilities for {counted(lacking.sum(), 'row')} (id "
            f"{quoted(ids[lacking].tolist(), 5)}), perhaps as nothing in training is near. Their confidence "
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
        while not may_replace(exact):
            exact = exact.with_suffix(".exact.parquet")
        log.warnings.append(
            f"{guarded(altered)} {exact.name} is an exact copy of {path.name}, to join with the data."
        )
    with replacing(exact) as temporary:
        table.to_parquet(temporary, index=False)


def may_replace(path: Path) -> bool:
    """Whether there is no such file, or it holds just predictions as we write them.

    One with a column added, or with a label that was corrected, may hold somebody's work.
    """
    if not path.exists() or not path.stat().st_size:
        return True
    try:
        if path.suffix == ".parquet":
            table = pd.read_parquet(path)
        elif list(pd.read_csv(path, nrows=0))[:3] == _FIRST_COLUMNS:
            table = pd.read_csv(path, dtype={"label": str}, keep_default_na=False, na_values=[""])
        else:
            return False
    except (OSError, ValueError):
        return False
    table = table.drop(columns="unusual", errors="ignore")
    if list(table)[:3] != _FIRST_COLUMNS or not all(str(name).startswith("p_") for name in list(table)[3:]):
        return False
    for label, rows in table.groupby("label", dropna=False) if table.shape[1] > 3 else ():
        unguarded = str(label).removeprefix("'")
        own = rows.get(f"p_{label}", rows.get(f"p_{unguarded}"))
        if own is None or not own.equals(rows["confidence"]):
            return False
    return True


def guarded(cells: int) -> str:
    return f"A leading apostrophe keeps spreadsheets from taking {counted(cells, 'cell')} for a formula."
