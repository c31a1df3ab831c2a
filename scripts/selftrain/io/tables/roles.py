"""The columns that settings name, such as `target`, `id` and `time`, and their cells."""

from collections.abc import Iterator, Sequence

import numpy as np

from selftrain.core.errors import UserError
from selftrain.io.columns.spellings import matched, tidy
from selftrain.io.formats import ReadOptions
from selftrain.io.parts import Log, Role, quoted, suggestion
from selftrain.io.tables.inference import infer
from selftrain.io.tables.pieces import Piece
from selftrain.io.tables.sheet import Sheet


def target_of(sheet: Sheet, name: str, log: Log) -> str:
    """A name that resembles no column's is that of labels which are yet to be given."""
    if not sheet.headed and name == ReadOptions.target:
        log.warnings.append(
            f"{sheet.source}: the last column is taken as the label; `target` chooses another."
        )
        return sheet.names[-1]
    try:
        return column_named(sheet, name, "target")
    except UserError:
        if suggestion(name, sheet.names):
            raise
        return tidy(name)


def pieces_of(sheets: dict[Role, Sheet], names: list[str]) -> Iterator[tuple[str, dict[Role, Piece]]]:
    present = {role: set(sheet.names) for role, sheet in sheets.items()}
    streams = {
        role: sheet.columns([n for n in names if n in present[role]]) for role, sheet in sheets.items()
    }
    for name in names:
        yield (
            name,
            {r: Piece(sheet, name, next(streams[r])) for r, sheet in sheets.items() if name in present[r]},
        )


def times_in(
    sheets: dict[Role, Sheet], name: str | None, kinds: dict[str, str], reading: ReadOptions, log: Log
) -> dict[Role, np.ndarray]:
    if not name:
        return {}
    ((_, pieces),) = pieces_of(sheets, [name])
    values = infer([*pieces.values()], kinds.get(name), reading, log)[1]
    if not isinstance(values, np.ndarray):
        raise UserError(
            f"{sheets['dataset'].source}: `time` is {name!r}, which holds {quoted(values.categories, 3)}. "
            "It should hold dates, or numbers that rise with time."
        )
    ends = np.cumsum([piece.sheet.rows for piece in pieces.values()])
    return dict(zip(pieces, np.split(values, ends[:-1]), strict=True))


def column_named(sheet: Sheet, name: str, setting: str, names: Sequence[str] = ()) -> str:
    """The column that a setting names. Without a header, its number from 1 or its first cell will do too."""
    names = names or sheet.names
    name = tidy(name)
    for spelling in (name, *([] if sheet.headed else [f"column_{name}"])):
        if pair := matched([spelling], names):
            return pair[spelling]
    if sheet.first_row and sheet.first_row.count(name) == 1:
        return sheet.names[sheet.first_row.index(name)]
    numeric = sum(other.lstrip("-")[:1].isdigit() for other in names) > len(names) / 2
    raise UserError(
        f"{sheet.source}: `{setting}` is {name!r}, but there is no such column.{suggestion(name, names)} "
        f"The columns are {quoted(names, 30)}."
        + (" These look like values: if the table has no header row, set `header: false`." if numeric else "")
        + ("" if sheet.headed else " No header row was found; if there is one, set `header: true`.")
    )


def as_names(piece: Piece) -> np.ndarray:
    return np.array([text.strip() for text in piece.as_stored()], object)


def cells_of(sheet: Sheet, name: str) -> np.ndarray:
    return as_names(Piece(sheet, name, next(sheet.columns([name]))))
