"""A finished figure, and the files that it becomes."""

import json
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure

from selftrain.report.tables import write_csv


@dataclass(frozen=True)
class Plot:
    """`name` is the stem of its files, `caption` is plain text, and `points` holds what is drawn."""

    name: str
    caption: str
    figure: Figure
    points: pd.DataFrame


def save(plot: Plot, folder: Path) -> None:
    """Write NAME.png, NAME.pdf and NAME.csv, with the same bytes each time. Call it inside `styled()`."""
    figure = plot.figure
    FigureCanvasAgg(figure)
    # Layout is the slowest step, and savefig would repeat it for each format.
    if engine := figure.get_layout_engine():
        engine.execute(figure)
        figure.set_layout_engine(None)
    figure.savefig(folder / f"{plot.name}.png")
    figure.savefig(folder / f"{plot.name}.pdf", metadata={"CreationDate": None})
    write_csv(plot.points, folder / f"{plot.name}.csv")


def save_all(plots: Iterable[Plot], folder: Path) -> None:
    """Save each plot as it arrives, and list them in order in captions.json."""
    folder.mkdir(exist_ok=True)
    captions = []
    for plot in plots:
        save(plot, folder)
        captions.append({"name": plot.name, "caption": plot.caption})
    text = json.dumps(captions, indent=2, ensure_ascii=False)
    (folder / "captions.json").write_text(text + "\n", encoding="utf-8")
