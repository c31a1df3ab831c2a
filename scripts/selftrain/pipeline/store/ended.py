"""Stored units that stopped before their limit on iterations, and so hold under another limit too."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np

from selftrain.core.batch import Units
from selftrain.core.status import Status
from selftrain.pipeline.store.index import Index
from selftrain.pipeline.store.parts import pieces


def ended_units(
    index: Index, twins: Sequence[Sequence[str]], limits: Sequence[int], trials: range
) -> Iterator[tuple[Units, dict[str, Any]]]:
    """Those of each part, with its record.

    For each of some cells, `limits` has its limit and `twins` the keys that it has under other limits.
    """
    keys = [key for of_cell in twins for key in of_cell]
    cell_of = np.repeat(np.arange(len(twins)), [len(of_cell) for of_cell in twins])
    for piece in pieces(index, keys, trials):
        cells = cell_of[piece.positions]
        is_within = piece.arrays["iterations"] <= np.asarray(limits)[cells, None]
        rows, columns = np.nonzero(is_within & (piece.arrays["status"] != Status.HIT_MAX_ITERATIONS))
        if len(rows):
            arrays = {name: array[rows, columns] for name, array in piece.arrays.items()}
            record = piece.record
            yield (
                Units(cells[rows], columns + piece.trials.start, arrays, record["labels"], record["backend"]),
                record,
            )
