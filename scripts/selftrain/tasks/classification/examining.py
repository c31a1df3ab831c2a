"""What could make a data set's scores mislead."""

import numpy as np

from selftrain.core.streams import stream_key
from selftrain.io.parts import counted
from selftrain.tasks.classification import kinship
from selftrain.tasks.classification.dataset import UNLABELED, Dataset
from selftrain.tasks.classification.split import split_of


def split_cautions(data: Dataset) -> list[str]:
    """What the user should know of how the rows are split. Data that cannot be split is refused."""
    held_out, labeled, cautions = int(not data.is_test.any()), data.y != UNLABELED, []
    rows = split_of(data, stream_key(0, 0, "split"), held_out=held_out, N=len(data.y))
    if data.ties is None and (count := kinship.repeated(data)):
        cautions.append(
            f"Duplicates: {counted(count, 'labeled row')} have the features of another, and too few rows "
            "differ to keep them apart. The score holds only for rows that repeat them as often."
        )
    if data.ties is not None and not held_out and (count := len(data.y) - sum(map(len, rows))):
        cautions.append(f"Left out {counted(count, 'row')} with a duplicate or their group in the test set.")
    elif data.groups is not None and np.isin(data.groups[~labeled], data.groups[labeled]).any():
        cautions.append(
            "Unlabeled rows of a trial's test groups leave its pool, which may then be less than M."
        )
    if data.times is not None and (count := int(np.isnan(data.times[labeled & ~data.is_test]).sum())):
        cautions.append(f"`time` is missing in {counted(count, 'labeled row')}, which count as the earliest.")
    if data.picked is not None and not data.picked.any():
        cautions.append(
            "No row of previous_export's label_next.csv has a label yet. Label them in `dataset`."
        )
    return cautions
