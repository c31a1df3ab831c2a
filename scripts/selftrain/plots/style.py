"""The look that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
import seaborn as sns
from matplotlib.font_manager import FontEntry, fontManager

from selftrain.plots.spec import Colour, Look

FONT = "DejaVu Sans"  # Ships with matplotlib, so a figure is the same on every machine.
COMMON = "Common DejaVu"  # Its most used characters; see ttf/README.txt.
DPI = 200
NOTE_SIZE = 7.5
SYMLOG_GAP = 0.5  # decades that the linear part of an axis takes
INK = "0.15"
MUTED = "0.38"
CONTROL = (0.4, 0.4, 0.4)
ALERT = "#b34700"
ZERO_LINE = Look(MUTED, line_width=0.8)
MARKERS = "os^DvPX<>ph*"  # so that series differ in print without colour
LINE_STYLES: tuple[str, ...] = ("-", "--", ":")


SETTINGS: dict[str, Any] = {
    "font.family": [COMMON, FONT],
    "mathtext.fontset": "custom",
    "mathtext.fallback": "stixsans",
    **dict.fromkeys(("mathtext.rm", "mathtext.sf", "mathtext.tt", "mathtext.cal"), COMMON),
    "mathtext.it": f"{COMMON}:italic",
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
    "font.sans-serif": [FONT],
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "axes.titley": 1.0,  # which spares a slow search for a free place
    "figure.titlesize": 11,
    "figure.constrained_layout.h_pad": 0.06,
    "figure.constrained_layout.w_pad": 0.06,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.8,
    "xtick.bottom": True,
    "ytick.left": True,
    "grid.color": "0.92",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.5,
    "lines.markersize": 4,
    "figure.dpi": DPI,
    "pdf.fonttype": 42,  # TrueType: many publishers refuse the default, Type 3.
}

fontManager.ttflist += [
    FontEntry(
        str(Path(__file__).parent / "ttf" / file), name=COMMON, style=slant, weight=400, size="scalable"
    )
    for file, slant in (("DejaVuSans.ttf", "normal"), ("DejaVuSans-Oblique.ttf", "italic"))
]


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this block. It ignores the user's matplotlibrc and restores it afterwards."""
    with matplotlib.style.context(["default", sns.axes_style("whitegrid"), SETTINGS]):
        yield


def palette(size: int, *, ordered: bool, colour_map: str = "viridis") -> list[Colour]:
    """Colour-blind safe colours: from dark to light for numbers, distinct hues for names."""
    if ordered and size > 2:
        colours = sns.color_palette(colour_map, as_cmap=True)
        return [colours(0.82 * index / (size - 1))[:3] for index in range(size)]
    return list(sns.color_palette("colorblind", size))


def first_colour() -> Colour:
    return palette(1, ordered=False)[0]


def has_grid() -> bool:
    """A config's figure may turn it off."""
    return matplotlib.rcParams["axes.grid"]
