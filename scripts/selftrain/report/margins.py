"""Places a figure's panels in one pass, from the sizes of its text.

Matplotlib's constrained layout finds the same margins by laying out every tick several times, which takes
longer than drawing. Lengths here are in inches.
"""

from collections.abc import Callable
from itertools import accumulate
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.text import Text
from matplotlib.transforms import ScaledTranslation

PAD = 0.06
TICKS = 0.11  # a tick, and the space between it and its label
BAR = 0.14  # a colour bar's width

Size = tuple[float, float]


class Sheet(Figure):
    """A grid of panels between a title, a footer, and a legend or colour bar on the right."""

    def draw(self, renderer: Any) -> None:
        # Here the renderer that measures the text is the one that draws it, and does so once.
        _arrange(self, renderer)
        super().draw(renderer)


def _arrange(figure: Figure, renderer: Any) -> None:
    def size(text: Text) -> Size:
        box = text.get_window_extent(renderer)
        return (box.width / figure.dpi, box.height / figure.dpi) if text.get_text() else (0, 0)

    width, height = figure.get_size_inches()
    panels = [axes for axes in figure.axes if axes.get_subplotspec()]
    spots: list[Any] = [axes.get_subplotspec() for axes in panels]
    bars = [axes for axes in figure.axes if axes not in panels]
    grid = spots[0].get_gridspec()
    rows, columns = grid.get_geometry()
    left, right, top, bottom = np.zeros(columns), np.zeros(columns), np.zeros(rows), np.zeros(rows)
    ticks = [(_tick_labels(axes.xaxis, size), _tick_labels(axes.yaxis, size)) for axes in panels]
    for axes, spot, ((wide, deep), (aside, _)) in zip(panels, spots, ticks, strict=True):
        i, j = spot.rowspan.start, spot.colspan.start
        left[j] = max(left[j], _label(axes, axes.yaxis, aside, size), 0.6 * wide * (deep > 0.2))
        bottom[i] = max(bottom[i], _label(axes, axes.xaxis, deep, size))
        right[j] = max(right[j], min(wide / 2, 0.2))
        top[i] = max(
            top[i], size(axes.title)[1] + 0.08, 0.16 * bool(axes.yaxis.get_major_formatter().get_offset())
        )

    title, footer = figure.texts
    title.set_y(1 - PAD / height)
    footer.set_y(PAD / height)
    low, high = size(footer)[1] + 2 * PAD, height - size(title)[1] - 2 * PAD
    keys = [key.get_window_extent(renderer).width / figure.dpi + PAD for key in figure.legends]
    keys += [BAR + _label(bar, bar.yaxis, _tick_labels(bar.yaxis, size)[0], size) + 2 * PAD for bar in bars]
    end = width - sum(keys) - PAD / 2
    across = _spans(PAD / 2, end, left, right, grid.get_width_ratios())
    up = _spans(low, high, bottom[::-1], top[::-1], grid.get_height_ratios()[::-1])[::-1]
    for axes, spot in zip(panels, spots, strict=True):
        (x, dx), (y, dy) = across[spot.colspan.start], up[spot.rowspan.start]
        axes.set_position((x / width, y / height, dx / width, dy / height))
    for bar in bars:
        y, dy = up[-1][0], sum(up[0]) - up[-1][0]
        bar.set_position(((end + PAD) / width, y / height, BAR / width, dy / height))


def _spans(
    start: float, stop: float, before: np.ndarray, after: np.ndarray, ratios: list[float]
) -> list[tuple[float, float]]:
    """Each panel's start and length along one direction."""
    taken = before + after + PAD
    lengths = max(stop - start - taken.sum(), 0.5) * np.divide(ratios, sum(ratios))
    starts = accumulate(taken + lengths, initial=start + PAD / 2)
    return [(at + margin, length) for at, margin, length in zip(starts, before, lengths, strict=False)]


def _tick_labels(axis: Axis, size: Callable[[Text], Size]) -> Size:
    """The greatest width and height of an axis's tick labels."""
    low, high = sorted(axis.get_view_interval())
    first, slack = axis.majorTicks[0], 1e-9 * (high - low)
    if not (first.label1.get_visible() or first.label2.get_visible()):
        return 0, 0
    places = zip(axis.get_majorticklabels(), axis.get_majorticklocs(), strict=True)
    sizes = [size(label) for label, place in places if low - slack <= place <= high + slack]
    return tuple(np.max([(0, 0), *sizes], axis=0))


def _label(axes: Axes, axis: Axis, ticks: float, size: Callable[[Text], Size]) -> float:
    """Fix an axis's label beyond tick labels of this depth, and return the depth of all that."""
    depth = TICKS + ticks if ticks else TICKS / 2
    reach = depth + PAD
    if axis is axes.xaxis:
        anchor, shift, side = (0.5, 0.0), (0.0, -reach), 1
    elif axis.get_label_position() == "left":
        anchor, shift, side = (0, 0.5), (-reach, 0), 0
    else:
        anchor, shift, side = (1, 0.5), (reach, 0), 0
    axis.set_label_coords(*anchor, axes.transAxes + ScaledTranslation(*shift, axes.figure.dpi_scale_trans))
    return reach + size(axis.label)[side] if axis.label.get_text() else depth
