"""What planning must know of a data set. It is cached by content, so that a no-op run parses no data."""

import json
import os
from collections.abc import Callable
from dataclasses import asdict, dataclass, field, replace
from itertools import zip_longest
from pathlib import Path
from typing import Any

from selftrain.core import caches
from selftrain.core.files import file_digest, fingerprint
from selftrain.io.dataset import CHOSEN, UNLABELED
from selftrain.io.formats import TABLES, ReadOptions, format_of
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
    pool_warnings: dict[str, str] = field(default_factory=dict)  # in words, by name
    withheld: list[int] = field(default_factory=list)  # the positions that these classes had in `classes`
    outside: int = 0  # their rows, outside any separate test set
    independent: float = 1.0  # the share of the labeled rows that are no duplicate or groupmate of another
    pictures: list[str] = field(default_factory=list)  # the files that a table lists
    pictures_digest: str = ""
    # The rest is for data with a labels file.
    own_counts: list[int] | None = None  # as `counts`, of the labels that are in the data's own files
    scoring: list[int] = field(default_factory=list)  # likewise, of the random rows if they are the test rows
    chosen: int = 0  # labels that were chosen, and so never score
    rounds: list[dict[str, Any]] = field(default_factory=list)  # the score after each

    @property
    def rows(self) -> int:
        return sum(self.counts) + self.unlabeled + self.test + self.outside

    @property
    def has_pool(self) -> bool:
        """Whether it has rows without a label, or had them before they were asked for."""
        return self.unlabeled > 0 or self.own_counts is not None

    @property
    def training_counts(self) -> list[int]:
        """Of the labels that some trial trains on."""
        return [count - tested for count, tested in zip_longest(self.counts, self.scoring, fillvalue=0)]

    def pool_record(self) -> dict[str, Any]:
        """Its entry in a cube's attribute `pools`."""
        return {
            "unlabeled": self.unlabeled,
            "counts": self.counts,
            "test": self.test,
            "independent": self.independent,
            "warnings": self.pool_warnings,
            "scoring": self.scoring,
            "chosen": self.chosen,
            "rounds": self.rounds,
        }

    def test_rows(self, test_size: float) -> int:
        return self.test or sum(self.scoring) or held_out(sum(self.counts) - self.chosen, test_size)

    def trainable(self, test_size: float) -> int:
        """The labeled rows that are not held out."""
        return sum(self.counts) - (0 if self.test else self.test_rows(test_size))


def summary_of(reading: ReadOptions, files: list[Path], digest: Callable[[Path], str]) -> DataSummary:
    # Messages name the files, and the readers' code decides what they hold.
    package = Path(__file__).parents[2]
    readers = sorted([Path(__file__), *package.glob("io/**/*.py"), *package.glob("semi_supervised/**/*.py")])
    name = f"data-{fingerprint([repr(reading), [*map(digest, files)], [*map(file_digest, readers)]])}.json"

    def digest_of(pictures: list[str]) -> str:
        return fingerprint([os.path.isfile(file) and digest(Path(file)) for file in pictures])

    if cached := caches.read(name):
        summary = DataSummary(**json.loads(cached))
        if summary.pictures_digest == digest_of(summary.pictures):
            return summary
    summary = _read(reading)
    summary = replace(summary, pictures_digest=digest_of(summary.pictures))
    caches.write(name, json.dumps(asdict(summary)).encode())
    return summary


def _read(reading: ReadOptions) -> DataSummary:
    import numpy as np

    from selftrain.io.labeling.paths import LabelPaths
    from selftrain.io.labeling.rounds import Rounds
    from selftrain.io.loader import content_digest, load_dataset, split_warnings
    from selftrain.io.parts import Log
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

    def counts_of(rows: np.ndarray) -> list[int]:
        return np.bincount(data.y[rows], minlength=len(data.classes)).tolist()

    sources = [path for path in (reading.dataset, reading.unlabeled, reading.test) if isinstance(path, Path)]
    files = data.files if data.files is not None and any(format_of(p) in TABLES for p in sources) else ()
    rounds = (
        Rounds.read(LabelPaths.of(reading.labels_file).rounds, Log()) if reading.labels_file else Rounds()
    )
    warnings = split_warnings(data)
    difference = drift.difference(data)
    if data.split_groups is None:
        groups = np.flatnonzero(data.y != UNLABELED)
    else:
        groups = data.split_groups[data.y != UNLABELED]
    return DataSummary(
        kind=data.kind,
        shape=shape,
        classes=list(data.classes),
        counts=counts_of(data.is_labeled),
        unlabeled=int(np.count_nonzero(data.y == UNLABELED)),
        test=int(data.is_test.sum()),
        notes=list(data.notes),
        warnings=[*data.warnings, *warnings],
        content=content_digest(data),
        texts=len(data.texts),
        timed=data.times is not None,
        pool_warnings={"pool_differs": difference} if difference else {},
        independent=len(np.unique(groups)) / len(groups),
        pictures=[str(file) for file in files if isinstance(file, Path)],
        own_counts=None if data.drawn is None else counts_of(data.is_own_label),
        scoring=counts_of(data.scoring_rows) if len(data.scoring_rows) else [],
        chosen=int(data.was_drawn(CHOSEN).sum()),
        rounds=[score.model_dump() for score in rounds.scores],
    )
