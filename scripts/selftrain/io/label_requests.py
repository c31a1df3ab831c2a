"""The rows that an export asks to have labeled, and what their labels then show.

Two models differ only on the rows where they disagree. If those are a share q of the pool, the gain in
accuracy there is q times the mean of (self-trained right − labeled-only right) over them.
"""

import json
import math
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from selftrain.core.errors import UserError
from selftrain.core.files import fingerprint
from selftrain.core.text import counted
from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.groups import fingerprints
from selftrain.io.parts import Log

TABLE, RECORD = "label_next.csv", "label_next.json"
Z = 1.96
ROUNDING = 1e-12  # an end of the interval can be the truth itself


class Asked(NamedTuple):
    """A row, and how to find it again."""

    id: str
    print: int  # of its features
    has_twin: bool  # a labeled row had the same features
    reason: str  # "disagree", "unusual", or "earlier" if a former export asked for it
    labeled_only: str = ""  # the two models' classes
    self_trained: str = ""


class LabelRequest(NamedTuple):
    pool: int  # the rows on which the two models were compared; 0 if there was only one
    rows: list[Asked]

    @classmethod
    def of(cls, folder: Path) -> "LabelRequest":
        try:
            record = json.loads((folder / RECORD).read_bytes())
            return cls(int(record["pool"]), [Asked(*row) for row in record["rows"]])
        except (OSError, ValueError, KeyError, TypeError):
            raise UserError(
                f"previous_export: {folder} has no readable {RECORD}. Name a folder that `selftrain export` "
                f"wrote, with a {TABLE}."
            ) from None

    @property
    def digest(self) -> str:
        return fingerprint(self)

    def write(self, folder: Path) -> None:
        (folder / RECORD).write_text(json.dumps(self._asdict()) + "\n")

    def located(self, data: Dataset, log: Log) -> np.ndarray:
        """Each row's place in the data, or −1. Rows may have been reordered, or moved to a class's folder."""
        prints = fingerprints(data.x).tolist()
        places = []
        by_id_alone = 0
        by_id = {str(name): row for row, name in reversed(list(enumerate(data.ids)))}
        labeled: dict[int, list[int]] = {}
        for row in np.flatnonzero((data.y != UNLABELED) & ~data.is_test).tolist():
            labeled.setdefault(prints[row], []).append(row)
        exact = {
            by_id[asked.id]
            for asked in self.rows
            if asked.id in by_id and prints[by_id[asked.id]] == asked.print
        }
        anywhere = set(prints)
        for asked in self.rows:
            row = by_id.get(asked.id, -1)
            if row >= 0 and asked.print not in anywhere:  # its numbers were rounded when the file was saved
                by_id_alone += data.y[row] != UNLABELED
            elif row < 0 or prints[row] != asked.print or data.y[row] == UNLABELED:
                if asked.has_twin:
                    moved = []
                else:
                    moved = [at for at in labeled.get(asked.print, ()) if at not in exact]
                row = moved[0] if moved else -1
                exact.add(row)
            places.append(row)
        if by_id_alone:
            log.warnings.append(
                f"The values of {counted(by_id_alone, 'row')} of {TABLE} have changed, so only their id "
                "shows that they are the same rows."
            )
        return np.array(places, int)


def asked_rows(data: Dataset, rows: np.ndarray, reason: str, *classes: np.ndarray) -> list[Asked]:
    """`classes` are the two models' predictions for these rows."""
    prints = fingerprints(data.x, rows)
    twins = np.isin(prints, fingerprints(data.x, np.setdiff1d(np.flatnonzero(data.y != UNLABELED), rows)))
    return [
        Asked(
            str(data.ids[row]),
            int(prints[at]),
            bool(twins[at]),
            reason,
            *(str(data.classes[c[at]]) for c in classes),
        )
        for at, row in enumerate(rows)
    ]


def as_table(request: LabelRequest) -> pd.DataFrame:
    return pd.DataFrame(
        [(row.id, row.reason) for row in request.rows if row.reason != "earlier"], columns=["id", "reason"]
    )


def pool_gain(request: LabelRequest, data: Dataset) -> dict[str, Any]:
    """The two former models' gain in accuracy on their pool, from those of its rows that have a label now."""
    changes, answered = [], []
    for asked, row in zip(request.rows, request.located(data, Log()), strict=True):
        if asked.reason == "disagree":
            answered.append(bool(row >= 0 and data.y[row] != UNLABELED))
            if answered[-1]:
                truth = str(data.classes[data.y[row]])
                changes.append((asked.self_trained == truth) - (asked.labeled_only == truth))
    if not request.pool or (answered and not changes):
        return {}
    mean, low, high = mean_interval(changes, len(answered))
    share = len(answered) / request.pool
    counts = {"labeled": len(changes), "disagreeing": len(answered), "pool": request.pool}
    return counts | {
        "gain": share * mean,
        "interval": [share * low - ROUNDING, share * high + ROUNDING],
        "skipped": not all(answered[: len(changes)]),
    }


def mean_interval(sample: list[int], population: int) -> tuple[float, float, float]:
    """The mean of values −1, 0 and 1 drawn without replacement, and a 95% interval for the population's.

    One more value of each sign keeps a one-sided sample from looking certain.
    """
    if len(sample) == population:
        return (float(np.mean(sample)) if sample else 0.0,) * 3
    padded = np.array([*sample, -1, 1])
    rest = 1 - len(sample) / population
    centre = (1 - rest) * np.mean(sample) + rest * padded.mean()
    margin = Z * padded.std() * math.sqrt(rest / len(padded)) + 0.5 / population
    known = sum(sample) / population
    mean = float(np.mean(sample))
    low = max(centre - margin, known - rest)
    high = min(centre + margin, known + rest)
    return mean, float(min(low, mean)), float(max(high, mean))
