"""Writes a chart as NAME.pdf, NAME.png and NAME.csv."""

import json
from collections.abc import Iterable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure
from PIL import Image
from PIL.PngImagePlugin import PngInfo

from selftrain.core.parallel import results_of
from selftrain.io.csv_file import write_csv
from selftrain.plots.previews import PANELS, Previews
from selftrain.plots.render import render
from selftrain.plots.spec import Axis, Chart, ChartBuilder, Frame, Look, Panel, Series
from selftrain.plots.style import DPI, styled

Captions = list[dict[str, Any]]  # entries of captions.json


def save(chart: Chart, folder: Path, previews: Previews | None = None) -> None:
    """Call it inside `styled()`."""
    figure = render(chart)
    figure.set_dpi(DPI)
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    image = Image.frombuffer("RGBA", canvas.get_width_height(), canvas.buffer_rgba()).convert("RGB")
    png = folder / f"{chart.name}.png"
    image.info[PANELS] = _rows_of_panels(figure)
    marks = PngInfo()
    marks.add_text(PANELS, image.info[PANELS])
    image.save(png, compress_level=3, dpi=(DPI, DPI), pnginfo=marks)
    if previews:
        previews.add(png, image)

    figure.set_layout_engine("none")  # the panels stay where the PNG has them
    FigureCanvasPdf(figure).print_pdf(folder / f"{chart.name}.pdf", metadata={"CreationDate": None})
    write_csv(chart.points, folder / f"{chart.name}.csv")


def _rows_of_panels(figure: Figure) -> str:
    """The first and last row of pixels between a drawn figure's title and its note."""
    height = figure.bbox.height
    top, bottom = 0.0, height
    for text in figure.texts:
        box = text.get_window_extent()
        if text.get_text() == figure.get_suptitle():
            top = height - box.y0 + 2
        else:
            bottom = height - box.y1 - 2
    return f"{top:.0f} {bottom:.0f}"


def build_and_save(build: ChartBuilder, folder: Path, previews: Previews | None = None) -> Captions:
    chart = build()
    if chart is None:
        return []
    save(chart, folder, previews)
    return [{"name": chart.name, "caption": chart.caption, "labels": chart.labels}]


def save_all(
    builders: Iterable[ChartBuilder], folder: Path, workers: int = 1, previews: Previews | None = None
) -> None:
    """Draw and save on up to `workers` cores. Call it inside `styled()`."""
    folder.mkdir(exist_ok=True)
    calls = [partial(build_and_save, build, folder, previews) for build in builders]
    write_captions(results_of(calls, workers), folder)


def write_captions(saved: Iterable[Captions], folder: Path) -> None:
    """List the figures in order."""
    entries = [entry for captions in saved for entry in captions]
    text = json.dumps(entries, indent=2, ensure_ascii=False)
    (folder / "captions.json").write_text(text + "\n", encoding="utf-8")


def warm_up() -> None:
    """Pay for what only a process's first figure costs: fonts and late imports."""
    panel = Panel([Series([0, 1], [0, 1], Look("black"))], Axis("λ"), Axis())
    chart = Chart("first", "", pd.DataFrame({"x": [1]}), Frame(2, 2), [panel])
    with styled(), TemporaryDirectory() as folder:
        save(chart, Path(folder), Previews(Path(folder), 1))
