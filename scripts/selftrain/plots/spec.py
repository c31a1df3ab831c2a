"""What a figure shows, as plain data. `render` draws it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
import pandas as pd

Colour = tuple[float, float, float] | str
Values = Any  # numbers along one dimension: a list, an array or a column


@dataclass(frozen=True)
class Look:
    """How a series is drawn. A size of None is the style's."""

    colour: Colour
    line: Any = "-"  # one of matplotlib's line styles; "none" leaves the points unjoined
    marker: str = "o"  # "" for none
    marker_size: float | None = None
    line_width: float | None = None  # 0 leaves the points alone in their band
    is_open: bool = False  # whether the marker is white inside


@dataclass(frozen=True)
class Series:
    """Points, with an interval from `low` to `high`: a band if they are joined, and else bars.

    A line breaks at NaN.
    """

    x: Values
    y: Values
    look: Look
    low: Values = None
    high: Values = None


@dataclass(frozen=True)
class Flags:
    """Marks that say something about points, and do not widen the axes."""

    x: Values
    y: Values  # None puts them at the top of the panel
    look: Look
    lift: float = 0.0  # typographic points upwards


@dataclass(frozen=True)
class Reference:
    """A horizontal line across the panel."""

    y: float
    look: Look


@dataclass(frozen=True)
class Histogram:
    """With a dashed line at the mean."""

    values: np.ndarray
    edges: np.ndarray


@dataclass(frozen=True)
class HeatMap:
    """Row i and column j is the square from (j, i) to (j + 1, i + 1), in the chart's `colour_bar`."""

    values: np.ndarray
    texts: np.ndarray | None = None


Layer = Series | Flags | Reference | Histogram | HeatMap


@dataclass(frozen=True, eq=False)
class Axis:
    """Panels that are given the same object share the axis, and only the outer ones label it."""

    label: str = ""
    scale: Literal["linear", "log", "symlog"] = "linear"
    linear_below: float = 1.0  # for symlog
    limits: tuple[float, float] | None = None  # by default the data's, and the `margin`
    margin: float = 0.08
    ticks: Mapping[float, str] | None = None  # by default round `numbers`
    numbers: Literal["plain", "whole", "percent"] = "plain"
    is_slanted: bool = False  # whether the ticks' labels are
    has_grid: bool = True


@dataclass(frozen=True)
class ColourBar:
    label: str
    limits: tuple[float, float]
    colour_map: str
    is_logarithmic: bool = False


@dataclass(frozen=True)
class Panel:
    layers: Sequence[Layer]
    x: Axis
    y: Axis
    title: str = ""
    message: str = ""  # in its middle, such as why it is empty
    legend: Mapping[str, Look] = field(default_factory=dict)


@dataclass(frozen=True)
class Frame:
    """A figure's size in inches, and the texts above and below its panels."""

    width: float
    height: float
    title: str = ""
    note: str = ""
    is_alert: bool = False  # whether the title warns


@dataclass(frozen=True)
class Chart:
    """One figure. Its texts are as matplotlib reads them, apart from the `caption`, which is plain."""

    name: str  # the stem of its files
    caption: str
    points: pd.DataFrame  # what is drawn, for its CSV file
    frame: Frame
    panels: Sequence[Panel]  # row by row
    columns: int = 1
    row_heights: Sequence[float] | None = None  # relative
    legend: Mapping[str, Look] = field(default_factory=dict)  # for all panels, on their right
    legend_columns: int = 0  # if given, the legend is below the panels
    colour_bar: ColourBar | None = None

    @property
    def labels(self) -> list[str]:
        """The words on and beside its panels."""
        texts = []
        for panel in self.panels:
            texts += [panel.y.label, panel.x.label, panel.title, *panel.legend]
            texts += [tick for axis in (panel.x, panel.y) for tick in (axis.ticks or {}).values()]
        return [text for text in dict.fromkeys([*texts, *self.legend]) if any(map(str.isalpha, text))]


# To be called inside `style.styled()`, perhaps in a process of its own.
ChartBuilder = Callable[[], Chart | None]
