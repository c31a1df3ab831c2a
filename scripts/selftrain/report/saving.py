"""A finished figure, and the files that it becomes."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd
import pypdfium2
from matplotlib.backends.backend_pdf import FigureCanvasPdf
from matplotlib.figure import Figure

from selftrain.core.forking import results_of
from selftrain.report.previews import Previews
from selftrain.report.style import DPI, styled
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
    """Write NAME.png, NAME.pdf and NAME.csv. Returns the name and caption."""
    if (plot := drawing()) is None:
        return None
    pdf, png = folder / f"{plot.name}.pdf", folder / f"{plot.name}.png"
    FigureCanvasPdf(plot.figure).print_pdf(pdf, metadata={"CreationDate": None})
    # PDFium turns the page into pixels in a tenth of the time that matplotlib would take to draw it again.
    with pypdfium2.PdfDocument(pdf.read_bytes()) as document:
        image = document[0].render(DPI / 72, rev_byteorder=True).to_pil()
    image.save(png, compress_level=3, dpi=(DPI, DPI))
    if previews:
        previews.add(png, image)
    write_csv(plot.points, folder / f"{plot.name}.csv")
    return {"name": plot.name, "caption": plot.caption}


def rehearse() -> None:
    """Pay for what only a process's first figure costs: fonts, mathtext's grammar and late imports."""
    with styled(), TemporaryDirectory() as folder:
        figure = Figure(figsize=(1, 1))
        figure.text(0, 0, r"λ $\|W\|_F$")
        save(
            lambda: Plot("first", "", figure, pd.DataFrame({"x": [1]})),
            Path(folder),
            Previews(Path(folder), 1),
        )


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
