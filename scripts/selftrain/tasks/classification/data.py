"""The data set of a batch. None of this is in a unit's key, which holds the data as it was read."""

from functools import lru_cache, partial
from pathlib import Path
from typing import Any

from selftrain.core.batch import Batch
from selftrain.core.caches import once
from selftrain.core.user_code import tracker
from selftrain.io.dataset import Dataset
from selftrain.io.formats import TABLES, ReadOptions, format_of
from selftrain.io.loader import load_dataset


def read_options(batch: Batch) -> ReadOptions:
    paths: dict[str, Any] = {role: Path(path) for role, path in batch.shared["paths"].items()}
    return ReadOptions.of(paths | batch.shared["reading"])


def dataset_of(batch: Batch) -> Dataset:
    with tracker.paused():
        return as_learnt_from(_remembered(read_options(batch), batch.shared["content"], batch.memo), batch)


def as_learnt_from(data: Dataset, batch: Batch) -> Dataset:
    """Through the batch's encoder, if it has one."""
    if "encoder" not in batch.shared:
        return data
    from selftrain.semi_supervised.encoders.embeddings import encoded

    return encoded(data, batch)


@lru_cache(maxsize=1)
def _remembered(reading: ReadOptions, content: str, memo: Path | None) -> Dataset:
    """`content` keeps a file that has changed from being taken for the one in memory."""
    # Arrays load as fast from the user's file. Tables must be parsed, and pictures decoded.
    slow = isinstance(reading.dataset, Path) and format_of(reading.dataset) in (*TABLES, "images")
    return once(memo if slow else None, content, partial(load_dataset, reading))
