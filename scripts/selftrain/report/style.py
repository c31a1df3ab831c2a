"""The look that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import matplotlib.style
import seaborn as sns
from matplotlib.typing import LineStyleType

FONT = "DejaVu Sans"  # Ships with matplotlib, so a figure is the same on every machine.
INK = "0.15"
MUTED = "0.38"
ALERT = "#b34700"
MARKERS = ("o", "s", "^")
LINE_STYLES: tuple[LineStyleType, ...] = ("-", "--", ":")

Colour = tuple[float, float, float]

SETTINGS: dict[str, Any] = {
    "font.family": FONT,
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "figure.constrained_layout.h_pad": 0.05,
    "figure.constrained_layout.w_pad": 0.06,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.8,
    "axes.grid": True,
    "grid.color": "0.92",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.5,
    "lines.markersize": 5,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # TrueType: many publishers refuse the default, Type 3.
}


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this block. It ignores the user's matplotlibrc and restores it afterwards."""
    with matplotlib.style.context(["default", dict(sns.axes_style("ticks")), SETTINGS]):
        yield


def palette(size: int, *, ordered: bool) -> list[Colour]:
    """Colour-blind safe colours: from dark to light for numbers, distinct hues for names."""
    if ordered and size > 2:
        colours = matplotlib.colormaps["viridis"]
        return [colours(0.82 * index / (size - 1))[:3] for index in range(size)]
    return list(sns.color_palette("colorblind", size))
