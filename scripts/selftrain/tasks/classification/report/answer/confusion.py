"""Draws the confusion matrix."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.plots import facets, labels
from selftrain.plots.spec import Axis, Chart, ColourBar, HeatMap, Panel

MOST_CLASSES = 15


def confusion_chart(cube: xr.Dataset, table: pd.DataFrame, self_trained: bool, place: Sequence[str]) -> Chart:
    """`table` is that of `classes.confusions`."""
    model = "self-trained" if self_trained else "labeled-only"
    notes = [
        f"The confusion matrix of the {model} model: which class it gives the test rows of each true class, "
        "in percent. The diagonal is right.",
        *place,
    ]
    classes = table["class"].unique().tolist()
    if len(classes) > MOST_CLASSES:
        notes.append(f"Shown: the {MOST_CLASSES} of {len(classes)} classes that are most often confused.")
        mistakes = table[table["class"] != table["predicted"]].sort_values(
            "rows", ascending=False, kind="stable"
        )
        worst = pd.unique(mistakes[["class", "predicted"]].to_numpy().ravel())
        shown = [name for name in worst if name in classes][:MOST_CLASSES]
        classes = [name for name in classes if name in shown]
    shares = (
        100 * table.pivot(index="class", columns="predicted", values="share").loc[classes, classes].to_numpy()
    )
    texts = np.reshape([f"{share:.0f}" if share >= 0.5 else "" for share in shares.flat], shares.shape)

    names = [labels.level(name) for name in classes]
    side = min(max(2.0, 0.34 * len(classes)), 4.5)
    widest = max(labels.width(name, 8) for name in names)
    is_slanted = widest > side / len(classes) - 0.05
    ticks = {position + 0.5: name for position, name in enumerate(names)}
    x = Axis("Predicted class", limits=(0, len(classes)), ticks=ticks, is_slanted=is_slanted, has_grid=False)
    y = replace(x, label="True class", limits=(len(classes), 0), is_slanted=False)
    size = max(4.2, side + widest + 1.5), side + 0.6 + 0.65 * widest * is_slanted
    return Chart(
        name="confusion",
        caption=facets.caption(cube, notes),
        points=table,
        frame=facets.cube_frame(cube, size, notes),
        panels=[Panel([HeatMap(shares, texts)], x, y)],
        colour_bar=ColourBar("% of the true class", (0, 100), "Blues"),
    )
