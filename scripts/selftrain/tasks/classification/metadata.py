"""What planning must know of a data set. It is cached by content, so that a no-op run parses no data."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from selftrain.core import caches
from selftrain.core.files import file_digest, fingerprint
from selftrain.io.dataset import UNLABELED
from selftrain.io.formats import ReadOptions
from selftrain.semi_supervised.sizes import held_out


@dataclass(frozen=True)
class DataSummary:
    kind: str
    shape: list[int]  # of one row; for a table, the number of columns once categories are spread out
    classes: list
    counts: list[int]  # of each class, outside any separate test set
    unlabeled: int
    test: int  # rows of a separate test set
    notes: list[str]
    warnings: list[str]
    content: str = ""  # a digest of the data as it was read
    texts: int = 0  # columns of free text
    timed: bool = False  # whether the test rows are the latest, and so the same in all trials
    picked: int = 0  # rows that were labeled at an export's request, and are not in `counts`
    pool_warnings: dict[str, str] = field(default_factory=dict)  # in words, by name
    pool_gain: dict[str, Any] = field(default_factory=dict)  # what the picked rows show
    withheld: list[int] = field(default_factory=list)  # the positions that these classes had in `classes`
    outside: int = 0  # their rows, outside any separate test set
    independent: float = 1.0  # the share of the labeled rows that are no duplicate or groupmate of another

    @property
    def rows(self) -> int:
        return sum(self.counts) + self.unlabeled + self.test + self.picked + self.outside

    def pool_record(self) -> dict[str, Any]:
        """Its entry in a cube's attribute `pools`."""
        return {
            "unlabeled": self.unlabeled,
            "counts": self.counts,
            "test": self.test,
            "independent": self.independent,
            "warnings": self.pool_warnings,
            "pool_gain": self.pool_gain,
        }

    def test_rows(self, test_size: float) -> int:
        return self.test or held_out(sum(self.counts), test_size)

    def trainable(self, test_size: float) -> int:
        """The labeled rows that are not held out."""
        return sum(self.counts) - (0 if self.test else self.test_rows(test_size))


def summary_of(reading: ReadOptions, files: list[Path], digest: Callable[[Path], str]) -> DataSummary:
    # Messages name the files, and the readers' code decides what they hold.
    package = Path(__file__).parents[2]
    readers = sorted([Path(__file__), *package.glob("io/**/*.py"), *package.glob("semi_supervised/**/*.py")])
    name = f"data-{fingerprint([repr(reading), [*map(digest, files)], [*map(file_digest, readers)]])}.json"
    if cached := caches.read(name):
        return DataSummary(**json.loads(cached))
    summary = _read(reading)
    caches.write(name, json.dumps(asdict(summary)).encode())
    return summary


def _read(reading: ReadOptions) -> DataSummary:
    import numpy as np

    from selftrain.io import label_requests
    from selftrain.io.loader import content_digest, load_dataset, split_warnings
    from selftrain.semi_supervised import drift
    from selftrain.semi_supervised.sizes import MOST_CATEGORIES, MOST_WORDS

    data = load_dataset(reading)
    shape = list(data.x.shape[1:])
    if not isinstance(data.x, np.ndarray):
        widths = (
            1 if column.dtype.kind == "f" else column.nunique(dropna=False)
            for name, column in data.x.items()
            if name not in data.texts
        )
        shape = [sum(min(width, MOST_CATEGORIES) for width in widths) + MOST_WORDS * len(data.texts)]
    picked = np.zeros(len(data.y), bool) if data.picked is None else data.picked
    labels = data.y[(data.y != UNLABELED) & ~data.is_test & ~picked]
    warnings = split_warnings(data)
    difference = drift.difference(data)
    earlier = reading.previous_export
    if data.split_groups is None:
        groups = np.flatnonzero(data.y != UNLABELED)
    else:
        groups = data.split_groups[data.y != UNLABELED]
    return DataSummary(
        kind=data.kind,
        shape=shape,
        classes=list(data.classes),
        counts=np.bincount(labels, minlength=len(data.classes)).tolist(),
        unlabeled=int(np.count_nonzero(data.y == UNLABELED)),
        test=int(data.is_test.sum()),
        notes=list(data.notes),
        warnings=[*data.warnings, *warnings],
        content=content_digest(data),
        texts=len(data.texts),
        timed=data.times is not None,
        picked=int(picked.sum()),
        pool_warnings={"pool_differs": difference} if difference else {},
        pool_gain=label_requests.pool_gain(label_requests.LabelRequest.of(earlier), data) if earlier else {},
        independent=len(np.unique(groups)) / len(groups),
    )
