"""JSON and JSON Lines with a record for each row, also as Label Studio and doccano export them."""

import json
import re
from pathlib import Path
from typing import Any

import pandas as pd

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.columns.frames import Table
from selftrain.io.columns.spellings import matched
from selftrain.io.formats import ReadOptions
from selftrain.io.label_words import only_label
from selftrain.io.parts import Log
from selftrain.io.tables.in_memory import open_frame
from selftrain.io.tables.sheet import Sheet
from selftrain.io.text_file import read_text

_VALUE = re.compile(r"[^\s\x1a]")
Record = dict[str, Any]


def open_json(path: Path, reading: ReadOptions, log: Log, like: Table | None) -> Sheet:
    has_rows = path.name.lower().removesuffix(".gz").endswith((".jsonl", ".ndjson"))
    try:
        records = _records(_values(read_text(path, reading.encoding, has_rows=has_rows), path), path)
        if all(isinstance(record.get("data"), dict) and "annotations" in record for record in records):
            records = _from_label_studio(records, reading.target, path)
            log.notes.append(f"{path}: read as Label Studio's export.")
        records = [_flat(record) for record in records]
    except RecursionError:
        raise UserError(f"{path}: its values are nested too deeply to be a table.") from None
    names = list(dict.fromkeys(name for record in records for name in record))
    limits.check_table(len(records), len(names), path)
    targets = matched([reading.target], names).values()
    columns = {
        name: _column([record.get(name) for record in records], path, is_target=name in targets)
        for name in names
    }
    return open_frame(pd.DataFrame(columns, dtype=object), str(path), reading)


def _values(text: str, path: Path) -> list[Any]:
    """One after another, since files of either kind go by either ending."""
    decoder = json.JSONDecoder()
    values = []
    position = 0
    while start := _VALUE.search(text, position):
        try:
            value, position = decoder.raw_decode(text, start.start())
        except ValueError as error:
            raise UserError(f"{path} is no valid JSON: {error}. Mend it there, or export it again.") from None
        values.append(value)
    return values


def _records(values: list[Any], path: Path) -> list[Record]:
    """A file's only value may be their list, or hold that list, or hold columns as pandas writes them."""
    rows = values[0] if len(values) == 1 else values
    if isinstance(rows, dict):
        lists = [value for value in rows.values() if value and isinstance(value, list)]
        of_records = [value for value in lists if isinstance(value[0], dict)]
        if len(of_records) == 1 and "annotations" not in rows:
            rows = of_records[0]
        elif len(rows) > 1 and all(isinstance(value, dict | list) for value in rows.values()):
            rows = _from_columns(rows, path)
        else:
            rows = [rows]
    if not rows:
        raise UserError(f"{path}: the table has no rows.")
    for number, row in enumerate(rows if isinstance(rows, list) else [rows], 1):
        if not isinstance(row, dict):
            raise UserError(
                f'{path}, row {number}: {str(row)[:60]!r} is no record such as {{"text": …, "label": …}}.'
            )
    return rows


def _from_columns(columns: Record, path: Path) -> list[Record]:
    try:
        if columns.keys() - {"index"} == {"columns", "data"}:
            return pd.DataFrame(columns["data"], columns=columns["columns"], dtype=object).to_dict("records")
        frame = pd.DataFrame(columns, dtype=object)
    except (ValueError, TypeError) as error:
        raise UserError(f"{path} holds no list of records, and no columns of one length ({error}).") from None
    return (frame.T if all(map(str.isdigit, columns)) else frame).to_dict("records")


def _from_label_studio(tasks: list[Record], target: str, path: Path) -> list[Record]:
    """Each task's data, and its choices under the name of their question. An only question is the target."""
    try:
        answers = [_choices(task["annotations"] or []) for task in tasks]
    except (AttributeError, KeyError, TypeError) as error:
        raise UserError(f"{path}: its annotations are not as Label Studio writes them ({error!r}).") from None
    questions = list(dict.fromkeys(name for answer in answers for name in answer))
    names = {questions[0]: target} if len(questions) == 1 else dict(zip(questions, questions, strict=True))
    rows = []
    for task, answer in zip(tasks, answers, strict=True):
        row = {"id": task.get("id"), **task["data"]}
        rows.append(row | {names[question]: choices for question, choices in answer.items()})
    return rows if questions else [{target: None} | row for row in rows]


def _choices(annotations: list[Record]) -> dict[str, list[Any]]:
    """Those of all annotations, or of the ground truth if one is marked so."""
    given = [annotation for annotation in annotations if not annotation.get("was_cancelled")]
    choices: dict[str, list[Any]] = {}
    for annotation in [each for each in given if each.get("ground_truth")] or given:
        for result in annotation["result"]:
            value = result.get("value", {})
            labels = value.get("choices", []) + ["/".join(levels) for levels in value.get("taxonomy", [])]
            if labels:
                choices.setdefault(result.get("from_name", "label"), []).extend(labels)
    return choices


def _flat(record: Record, prefix: str = "") -> Record:
    """{"meta": {"source": …}} gives the column meta.source."""
    flat: Record = {}
    for name, value in record.items():
        if isinstance(value, dict) and list(value) != ["choices"]:
            flat |= _flat(value, f"{prefix}{name}.")
        else:
            flat[f"{prefix}{name}"] = value["choices"] if isinstance(value, dict) else value
    return flat


def _column(cells: list[Any], path: Path, *, is_target: bool) -> list[Any]:
    """A list is its only entry, or a vector, or else text."""
    lists = {row: cell for row, cell in enumerate(cells) if isinstance(cell, list)}
    are_vectors = any(len(cell) > 1 for cell in lists.values())
    are_vectors &= all(isinstance(entry, int | float | None) for cell in lists.values() for entry in cell)
    for row, cell in lists.items():
        if is_target:
            cells[row] = only_label(cell, f"{path}, row {row + 1}")
        elif not are_vectors:
            cells[row] = ", ".join(map(str, cell)) or None
    # JSON may hold half an emoji, where a text was cut short.
    return [cell.encode(errors="replace").decode() if isinstance(cell, str) else cell for cell in cells]
