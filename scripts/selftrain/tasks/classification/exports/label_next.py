"""Writes an export's list of the rows to label next."""

from pathlib import Path

import numpy as np

from selftrain.core.streams import stream_key, uniform
from selftrain.core.text import counted
from selftrain.io.csv_file import write_csv
from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.label_requests import TABLE, LabelRequest, as_table, asked_rows
from selftrain.semi_supervised.drift import PoolComparison
from selftrain.semi_supervised.final_fit import FinalFit
from selftrain.semi_supervised.models.learner import Fitted, predicted

MOST_UNUSUAL = 20
CHUNK = 4096


def ask(data: Dataset, final: FinalFit, student: Fitted | None, folder: Path) -> str:
    """First the rows on which the baseline and the `student` disagree, at random. Returns a sentence."""
    pool = np.flatnonzero(data.y == UNLABELED)
    asked = []
    differing = pool[:0]
    if student is not None and len(pool):
        pool = pool[np.argsort(uniform(stream_key(final.seed, 0, "label next"), len(pool)), kind="stable")]
        classes = np.empty((2, len(pool)), int)
        for start in range(0, len(pool), CHUNK):
            x = final.features.of(pool[start : start + CHUNK])
            for own, model in zip(classes, (final.baseline, student), strict=True):
                own[start : start + CHUNK] = predicted(model, x, model.scores(x))
        disagree = classes[0] != classes[1]
        differing = pool[disagree]
        asked = asked_rows(data, differing, "disagree", *classes[:, disagree])
    unusual = pool[:0]
    if len(pool):
        sides = PoolComparison(final.features.data)
        unusual = sides.strangest(MOST_UNUSUAL, outliers_only=not sides.differ())
        unusual = unusual[~np.isin(unusual, differing)]
        asked += asked_rows(data, unusual, "unusual")
    if data.picked is not None:
        asked += asked_rows(data, np.flatnonzero(data.picked), "earlier")
    request = LabelRequest(len(pool) if student is not None else 0, asked)
    request.write(folder)
    write_csv(as_table(request), folder / TABLE)
    if not len(differing):
        return f"{TABLE} lists {counted(len(unusual), 'unusual row')} to label." if len(unusual) else ""
    return (
        f"{TABLE} lists the {counted(len(differing), 'row')} on which the labeled-only and self-trained "
        f"models disagree, then {len(unusual):,} unusual ones. Label them from the top in your data, set "
        "`previous_export` to this folder and run again, for the gain on the pool."
    )
