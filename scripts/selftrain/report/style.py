"""The look that all figures share."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib.style
from matplotlib.colors import to_rgb
from matplotlib.font_manager import FontEntry, fontManager
from matplotlib.typing import LineStyleType

FONT = "DejaVu Sans"  # Ships with matplotlib, so a figure is the same on every machine.
COMMON = "Common DejaVu"  # Its most used characters; see fonts/README.txt.
DPI = 200
INK = "0.15"
MUTED = "0.38"
CONTROL = (0.4, 0.4, 0.4)
ALERT = "#b34700"
MARKERS = ("o", "s", "^")
LINE_STYLES: tuple[LineStyleType, ...] = ("-", "--", ":")

# Seaborn's "colorblind".
HUES = "0173b2 de8f05 029e73 d55e00 cc78bc ca9161 fbafe4 949494 ece133 56b4e9".split()  # noqa: SIM905

Colour = tuple[float, float, float]

SETTINGS: dict[str, Any] = {
    "font.family": [COMMON, FONT],
    "mathtext.fontset": "custom",
    "mathtext.fallback": "stixsans",
    **dict.fromkeys(("mathtext.rm", "mathtext.sf", "mathtext.tt", "mathtext.cal"), COMMON),
    "mathtext.it": f"{COMMON}:italic",
    **dict.fromkeys(("text.color", "axes.labelcolor", "axes.edgecolor", "xtick.color", "ytick.color"), INK),
    "font.size": 9,
    "axes.titlesize": 9,
    "axes.labelsize": 9,
    "xtick.labelsize": 8,
    "ytick.labelsize": 8,
    "legend.fontsize": 8,
    "legend.frameon": False,
    "legend.handlelength": 2.6,
    "axes.titley": 1.0,  # which spares a slow search for a free place
    "axes.axisbelow": True,
    "patch.edgecolor": "white",
    "patch.force_edgecolor": True,
    "lines.solid_capstyle": "round",
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.linewidth": 0.8,
    "axes.grid": True,
    "grid.color": "0.92",
    "grid.linewidth": 0.6,
    "lines.linewidth": 1.5,
    "lines.markersize": 5,
    "figure.dpi": DPI,
    "pdf.fonttype": 42,  # TrueType: many publishers refuse the default, Type 3.
}

fontManager.ttflist += [
    FontEntry(
        str(Path(__file__).parent / "fonts" / file), name=COMMON, style=slant, weight=400, size="scalable"
    )
    for file, slant in (("DejaVuSans.ttf", "normal"), ("DejaVuSans-Oblique.ttf", "italic"))
]


@contextmanager
def styled() -> Iterator[None]:
    """Draw and save inside this block. It ignores the user's matplotlibrc and restores it afterwards."""
    with matplotlib.style.context(["default", SETTINGS]):
        yield


def palette(size: int, *, ordered: bool) -> list[Colour]:
    """Colour-blind safe colours: from dark to light for numbers, distinct hues for names."""
    if ordered and size > 2:
        colours = matplotlib.colormaps["viridis"]
        return [colours(0.82 * index / (size - 1))[:3] for index in range(size)]
    return [to_rgb(f"#{HUES[index % len(HUES)]}") for index in range(size)]
