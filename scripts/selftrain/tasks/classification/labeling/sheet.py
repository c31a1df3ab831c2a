"""The file to fill in, and the page that shows its pictures."""

import base64
import io

import numpy as np
import pandas as pd
import pyarrow as pa

from selftrain.io.columns.spellings import name_key
from selftrain.io.dataset import Dataset
from selftrain.io.images.pixels import picture
from selftrain.io.labeling.entries import COLUMNS
from selftrain.io.parts import FileRows
from selftrain.io.tables.sheet import Sheet

LONGEST_CELL = 30_000  # characters; a spreadsheet breaks a row at a cell of 32,768
MOST_ENTRIES = 1000  # of an array's row that are shown
THUMBNAIL = 448  # pixels a side


def own_columns(data: Dataset, parts: list[FileRows], rows: np.ndarray, target: str) -> pd.DataFrame:
    """The cells of `rows` as their files have them, but for the label and a column named `id` that has it."""
    if data.kind == "vectors":
        return pd.DataFrame(data.x[rows, :MOST_ENTRIES]).rename(columns=lambda place: f"column_{place + 1}")
    pieces = [pd.DataFrame()]
    start = 0
    for part in parts:
        within = rows[(rows >= start) & (rows < start + len(part.x))]
        if part.sheet and len(within):
            pieces.append(pd.DataFrame(_cells(part.sheet, within - start), within, dtype=object))
        start += len(part.x)
    table = pd.concat(pieces).reindex(rows).reset_index(drop=True)
    table = table.drop(columns=[name for name in table if name_key(name) == name_key(target)])
    if "id" in table and table["id"].astype(str).str.strip().tolist() == data.ids[rows].astype(str).tolist():
        table = table.drop(columns="id")
    taken = {*COLUMNS, "suggestion"}
    return table.rename(columns=lambda name: f"{name} (data)" if name_key(name) in taken else name)


def _cells(sheet: Sheet, rows: np.ndarray) -> dict[str, list[object]]:
    """Without the columns that are no numbers, text or dates."""
    names = [name for name in sheet.names if name not in (*sheet.pictures, *sheet.nested)]
    columns = {}
    for name, column in zip(names, sheet.columns(names), strict=True):
        columns[name] = [_shortened(cell) for cell in column.take(pa.array(rows)).to_pylist()]
    return columns


def _shortened(cell: object) -> object:
    return f"{cell[:LONGEST_CELL]}…" if isinstance(cell, str) and len(cell) > LONGEST_CELL else cell


def page(data: Dataset, rows: np.ndarray, suggestions: list[str], file: str) -> bytes:
    """It holds the pictures, so that it can be sent to whoever labels them."""
    from selftrain.report.page.environment import new_environment

    pictures = []
    for row, suggestion in zip(rows, suggestions, strict=True):
        stored = None if data.files is None else data.files[row]
        image = picture(data.x[row] if stored is None else stored, data.schema.bits or 16)
        image.thumbnail((THUMBNAIL, THUMBNAIL))
        jpeg = io.BytesIO()
        image.save(jpeg, "JPEG", quality=90)
        encoded = base64.b64encode(jpeg.getvalue()).decode()
        pictures.append({"id": data.ids[row], "suggestion": suggestion, "jpeg": encoded})
    text = new_environment().get_template("to_label.html").render(pictures=pictures, file=file)
    return text.encode(errors="replace")
