"""From a path to a `Sheet`, by the reader of its format."""

from dataclasses import replace
from pathlib import Path

from selftrain.core.errors import UserError
from selftrain.core.syntax import load
from selftrain.core.text import counted
from selftrain.io.columns.frames import Table
from selftrain.io.columns.spellings import by_position, matched
from selftrain.io.formats import ReadOptions, format_of
from selftrain.io.parts import Log, quoted
from selftrain.io.tables.sheet import Sheet
from selftrain.io.tables.vectors import spread

# By name, so that only the library of the format at hand is loaded.
_READERS = {
    "text": "selftrain.io.tables.text:open_text",
    "parquet": "selftrain.io.tables.parquet:open_parquet",
    "xlsx": "selftrain.io.tables.workbook:open_workbook",
    "json": "selftrain.io.tables.json_records:open_json",
    "arff": "selftrain.io.tables.foreign:open_arff",
    "stata": "selftrain.io.tables.foreign:open_stata",
    "libsvm": "selftrain.io.tables.foreign:open_libsvm",
    "texts": "selftrain.io.tables.text_folder:open_texts",
}


def open_sheet(path: Path | Sheet, reading: ReadOptions, log: Log, like: Table | None = None) -> Sheet:
    """With the column names of `like`, as far as they can be matched."""
    sheet = (
        path if isinstance(path, Sheet) else load(_READERS[str(format_of(path))])(path, reading, log, like)
    )
    if like is not None:  # a column that was left out, or read in another way, need not hold sound vectors
        wanted = [name for name in sheet.vectors if matched([f"{name}_0"], like.names)]
        sheet = replace(sheet, vectors=wanted)
    sheet = spread(sheet, reading, log)
    if like is None:
        return sheet
    pairs = matched(like.names, sheet.names) if sheet.headed else {}
    if not (pairs or (sheet.headed and like.headed)):
        pairs = by_position(like.names, sheet.names, like.target) if like.rows else {}
        if not pairs:
            raise UserError(
                f"{path} has {counted(len(sheet.names), 'column')}, which cannot be matched with those of "
                f"the training data, {quoted(like.names)}. Give it a header row with these names; `header` "
                "says whether it has one."
            )
        if sheet.headed or like.headed:
            log.warnings.append(
                f"{path}: only one of the tables has a header, so columns are matched by position."
            )
    return sheet.renamed(pairs)
