"""What planning must know of a data set. It is cached by content, so that a no-op run parses no data."""

import json
from collections.abc import Callable
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

from selftrain.core import caches
from selftrain.core.files import file_digest, fingerprint
from selftrain.tasks.classification.dataset import UNLABELED
from selftrain.tasks.classification.sizes import held_out
from selftrain.tasks.classification.source import Source


@dataclass(frozen=True)
class Facts:
    kind: str
    shape: list[int]  # of one row; for a table, the number of columns once categories are spread out
    classes: list
    counts: list[int]  # of each class, outside any separate test set
    unlabeled: int
    test: int  # rows of a separate test set
    notes: list[str]
    cautions: list[str]
    content: str = ""  # a digest of the data as it was read
    texts: int = 0  # columns of free text
    timed: bool = False  # whether the test rows are the latest, and so the same in all trials
    picked: int = 0  # rows that were labeled at an export's request, and are not in `counts`
    warnings: dict[str, str] = field(default_factory=dict)  # in words, by name
    pool_gain: dict[str, Any] = field(default_factory=dict)  # what the picked rows show
    independent: float = 1.0  # the share of the labeled rows that are no duplicate or groupmate of another

    @property
    def rows(self) -> int:
        return sum(self.counts) + self.unlabeled + self.test + self.picked

    def test_rows(self, test_size: float) -> int:
        return self.test or held_out(sum(self.counts), test_size)

    def trainable(self, test_size: float) -> int:
        """The labeled rows that are not held out."""
        return sum(self.counts) - (0 if self.test else self.test_rows(test_size))


def facts_of(reading: Source, files: list[Path], digest: Callable[[Path], str]) -> Facts:
    # Messages name the files, and the readers' code decides what they hold.
    here = Path(__file__).parent
    readers = sorted([*here.glob("*.py"), *(here.parents[1] / "data").rglob("*.py")])
    name = f"data-{fingerprint([repr(reading), [*map(digest, files)], [*map(file_digest, readers)]])}.json"
    if cached := caches.read(name):
        return Facts(**json.loads(cached))
    facts = _read(reading)
    caches.write(name, json.dumps(asdict(facts)).encode())
    return facts


def _read(reading: Source) -> Facts:
    import numpy as np

    from selftrain.tasks.classification import drift, requests
    from selftrain.tasks.classification.examining import split_cautions
    from selftrain.tasks.classification.reading import content, read
    from selftrain.tasks.classification.sizes import MOST_CATEGORIES, MOST_WORDS

    data = read(reading)
    shape = list(data.x.shape[1:])
    if not isinstance(data.x, np.ndarray):
        widths = (
            1 if column.dtype.kind == "f" else column.nunique(dropna=False)
            for name, column in data.x.items()
            if name not in data.texts
        )
        shape = [sum(min(width, MOST_CATEGORIES) for width in widths) + MOST_WORDS * len(data.texts)]
    picked = np.zeros(len(data.y), bool) if data.picked is None else data.picked
    labels, cautions = data.y[(data.y != UNLABELED) & ~data.is_test & ~picked], split_cautions(data)
    difference, earlier = drift.difference(data), reading.previous_export
    kin = np.flatnonzero(data.y != UNLABELED) if data.ties is None else data.ties[data.y != UNLABELED]
    return Facts(
        data.kind,
        shape,
        list(data.classes),
        np.bincount(labels, minlength=len(data.classes)).tolist(),
        int(np.count_nonzero(data.y == UNLABELED)),
        int(data.is_test.sum()),
        list(data.notes),
        [*data.cautions, *cautions],
        content(data),
        len(data.texts),
        data.times is not None,
        int(picked.sum()),
        {"pool_differs": difference} if difference else {},
        requests.pool_gain(requests.Request.of(earlier), data) if earlier else {},
        len(np.unique(kin)) / len(kin),
    )
