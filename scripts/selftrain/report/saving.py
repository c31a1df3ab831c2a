"""A finished figure, and the files that it becomes."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from selftrain.forking import results_of
from selftrain.report.margins import arrange
from selftrain.report.previews import Previews
from selftrain.report.tables import write_csv


@dataclass(frozen=True)
class Plot:
    """`name` is the stem of its files, `caption` is plain text, and `points` holds what is drawn."""

    name: str
    caption: str
    figure: Figure
    points: pd.DataFrame


Drawing = Callable[[], Plot | None]  # to be called inside `styled()`, perhaps in a process of its own


def save(drawing: Drawing, folder: Path, previews: Previews | None = None) -> dict[str, str] | None:
    """Write NAME.png, NAME.pdf and NAME.csv, with the same bytes each time. Returns the name and caption."""
    if (plot := drawing()) is None:
        return None
    figure, png = plot.figure, folder / f"{plot.name}.png"
    arrange(figure)
    pixels, size = cast(FigureCanvasAgg, figure.canvas).print_to_buffer()
    image = Image.frombytes("RGB", size, pixels, "raw", "RGBX")
    image.save(png, compress_level=3, dpi=(figure.dpi, figure.dpi))
    if previews:
        previews.add(png, image)
    figure.savefig(folder / f"{plot.name}.pdf", metadata={"CreationDate": None})
    write_csv(plot.points, folder / f"{plot.name}.csv")
    return {"name": plot.name, "caption": plot.caption}


def save_all(
    drawings: Iterable[Drawing], folder: Path, workers: int = 1, previews: Previews | None = None
) -> None:
    """Draw and save on up to `workers` cores. Call it inside `styled()`."""
    folder.mkdir(exist_ok=True)
    write_captions(results_of([partial(save, each, folder, previews) for each in drawings], workers), folder)


def write_captions(saved: Iterable[dict[str, str] | None], folder: Path) -> None:
    """List the figures in order."""
    text = json.dumps(list(filter(None, saved)), indent=2, ensure_ascii=False)
    (folder / "captions.json").write_text(text + "\n", encoding="utf-8")
