"""At which confidence a model's labels could be accepted without a look."""

import pandas as pd
import xarray as xr

from selftrain.report.sections import Section
from selftrain.stats import cubes
from selftrain.stats.intervals import wilson
from selftrain.tasks.classification.report.answer.datasets import pool_of
from selftrain.tasks.classification.report.answer.promise import rows_tested
from selftrain.tasks.classification.report.answer.verdict import Answer, through

HEAD = ("Confidence of at least", "Rows accepted", "Of those, right", "95% interval")


def acceptance(cube: xr.Dataset, best: Answer, *, self_trained: bool) -> Section:
    """For the advised model, pooled over the trials. Cubes of earlier releases lack the counts."""
    table = _table(through(cube, best.cell), "" if self_trained else "baseline_")
    if table.empty:
        return Section()
    rows = [
        [
            f"{row.confidence:.0%}" if row.confidence else "Any",
            f"{row.accepted:.0%}",
            f"{row.right:.0%}",
            f"{row.ci_low:.0%} to {row.ci_high:.0%}",
        ]
        for row in table.itertuples()
    ]
    return Section(tables={"acceptance": table}, inset=[list(HEAD), *rows])


def _table(cell: xr.Dataset, prefix: str) -> pd.DataFrame:
    if f"{prefix}accepted" not in cell:
        return pd.DataFrame()
    counts = [cubes.measured(cell, f"{prefix}{name}") for name in ("accepted", "accepted_right")]
    accepted, right = (each.sum(set(each.dims) - {"confidence"}).to_numpy().astype(float) for each in counts)
    trials = int(counts[0].isel(confidence=0).count())
    rows = []
    for confidence, taken, hits in zip(cell["confidence"].to_numpy(), accepted, right, strict=True):
        if taken > 0:
            share = taken / accepted[0]
            estimate = wilson(hits / taken, share * rows_tested(cell, "accuracy", pool_of(cell), trials))
            rows.append((confidence, share, estimate.value, max(estimate.low, 0), min(estimate.high, 1)))
    return pd.DataFrame(rows, columns=["confidence", "accepted", "right", "ci_low", "ci_high"])
