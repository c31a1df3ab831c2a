"""The score after each round of `selftrain label`."""

from functools import partial

import pandas as pd
import xarray as xr

from selftrain.plots import facets, labels, style
from selftrain.plots.spec import Axis, Chart, Look, Panel, Series
from selftrain.report.sections import Section
from selftrain.tasks.classification.report.answer.datasets import pool_of


def by_round(cube: xr.Dataset) -> Section:
    table = pd.DataFrame(pool_of(cube)["rounds"])
    if table.empty:
        return Section()
    table = table.rename(columns={"low": "ci_low", "high": "ci_high"})
    return Section(tables={"rounds": table}, figures=[partial(_chart, cube, table)])


def _chart(cube: xr.Dataset, table: pd.DataFrame) -> Chart:
    metric = table["metric"].iloc[-1]
    table = table[table["metric"] == metric]
    notes = [
        "The score to expect on the unlabeled rows after each round of labeling, with its 95% interval.",
        "Each is from the labels that had been drawn at random by then.",
    ]
    look = Look(style.first_colour(), "-" if len(table) > 1 else "none")
    series = Series(table["labels"], table["score"], look, table["ci_low"], table["ci_high"])
    x = Axis("Labels", numbers="whole")
    y = Axis(labels.quantity(cube, metric), numbers="percent")
    return Chart(
        name="rounds",
        caption=facets.caption(cube, notes),
        points=table,
        frame=facets.cube_frame(cube, (5.0, 3.0), notes),
        panels=[Panel([series], x, y)],
    )
