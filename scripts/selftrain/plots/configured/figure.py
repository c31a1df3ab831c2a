"""Draws a config's figure at its exact width, and writes its files."""

import math
from collections.abc import Mapping
from dataclasses import replace
from itertools import cycle
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import MathTextParser

from selftrain.core.errors import UserError, warn
from selftrain.core.text import as_typed
from selftrain.plots import labels, scales, series, style
from selftrain.plots.configured.latex import tabular
from selftrain.plots.configured.points import Points, points, under_users_names
from selftrain.plots.configured.settings import EXPERIMENT, GAIN, FigureSpec
from selftrain.plots.facets import Facet, Grid, legend_of
from selftrain.plots.files import save
from selftrain.plots.fonts import provide_for
from selftrain.plots.spec import Axis, Chart, Frame, Layer, Look, Panel, Reference
from selftrain.stats import cubes

_PRINT: dict[str, Any] = {
    "font.size": 8,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.handlelength": 1.8,
    "legend.columnspacing": 1.2,
    # Relative sizes follow a style's font.size.
    **dict.fromkeys(
        (
            "figure.titlesize",
            "axes.titlesize",
            "axes.labelsize",
            "xtick.labelsize",
            "ytick.labelsize",
            "legend.fontsize",
        ),
        "medium",
    ),
}


def draw(name: str, spec: FigureSpec, named: Mapping[str, xr.Dataset], folder: Path) -> str:
    """Write NAME.png, .pdf, .csv and .tex, and return the caption. `named` has the cubes by experiment."""
    named = {experiment: cubes.given(cube) for experiment, cube in named.items()}
    shown = points(spec, named)
    with style.styled(), matplotlib.rc_context(_rc_params(spec.style)):  # type: ignore[arg-type]
        texts = [spec.title, spec.xlabel, spec.ylabel, shown.metric, *map(str, shown.levels.values())]
        for note in provide_for("".join(filter(None, texts))):
            warn(note)
        save(_chart(name, spec, shown, named), folder)
    (folder / f"{name}.tex").write_text(tabular(spec, shown, named), encoding="utf-8")
    return shown.caption


def _rc_params(own: dict[str, Any]) -> dict[str, Any]:
    """Mathtext follows the user's font as far as it can, and our font supplies what theirs lacks."""
    if "font.family" not in own:
        return _PRINT | own
    families = matplotlib.RcParams({"font.family": own["font.family"]})["font.family"]
    first = families[0].lower()
    is_serif = any(
        word in first.replace("sans-serif", "") for word in ("serif", "times", "roman", "stix", "cm")
    )
    maths = {"mathtext.fontset": "dejavuserif" if is_serif else "dejavusans"}
    return maths | _PRINT | own | {"font.family": [*families, style.FONT]}


def _chart(name: str, spec: FigureSpec, shown: Points, named: Mapping[str, xr.Dataset]) -> Chart:
    table, looks = _placed(spec, shown), _looks(spec, shown)
    rows, columns, hue = (_split(spec, shown, named, role) for role in ("row", "col", "hue"))
    grid = Grid(rows, columns, longest_title=14 * spec.width / len(columns))
    panel_height = float(np.clip(0.65 * (spec.width - 0.5) / len(columns), 1.2, 2.6))
    x = _x_axis(spec, shown, named, table, len(columns))
    y = _y_axis(spec, shown, named, table, panel_height)

    panels = []
    for title, own in grid.panels(table):
        layers: list[Layer] = []
        for level, look in looks.items():
            layers += series.curve(hue.rows(own, level), look)
        if spec.y == GAIN and "y" not in spec.log:
            layers.append(Reference(0, style.ZERO_LINE))
        panels.append(Panel(layers, x, y, title))

    legend = legend_of(hue, looks)
    legend_rows = _legend_rows(legend, spec.width)
    row_height = panel_height + (0.2 if spec.row or spec.col else 0)
    height = len(rows) * row_height + 0.45 + 0.2 * (legend_rows + bool(spec.title))
    return Chart(
        name=name,
        caption=shown.caption,
        points=under_users_names(spec, shown.table),
        frame=Frame(spec.width, spec.height or height, _typed(spec.title, "")),
        panels=panels,
        columns=len(columns),
        legend=legend,
        legend_columns=math.ceil(len(legend) / max(legend_rows, 1)),
    )


def _cube_with(name: str, named: Mapping[str, xr.Dataset]) -> xr.Dataset:
    """The first that has words and a symbol for this variable."""
    return next((cube for cube in named.values() if name in cube.variables), xr.Dataset({name: 0}))


def _split(spec: FigureSpec, shown: Points, named: Mapping[str, xr.Dataset], role: str) -> Facet:
    if role not in spec.roles:
        return Facet()
    setting = spec.roles[role]
    texts = {}
    for level in shown.levels[role]:
        if setting == EXPERIMENT and level in named:
            texts[level] = labels.level(level)
        else:
            texts[level] = labels.setting(_cube_with(setting, named), setting, level)
    return Facet(f"_{role}", texts)


def _font_size() -> float:
    return FontProperties(size=matplotlib.rcParams["legend.fontsize"]).get_size_in_points()


def _legend_rows(legend: Mapping[str, Look], width: float) -> int:
    size = _font_size()
    entry = max((labels.width(label, size) + 3.8 * size / 72 for label in legend), default=1)
    return math.ceil(len(legend) / max(1, int((width - 0.1) / entry)))


def _typed(text: str | None, default: str) -> str:
    """The user's words, with their mathtext if it parses."""
    if text is None:
        return default
    try:
        MathTextParser("path").parse(text.replace("\n", " "))
    except ValueError:
        return labels.literal(text)
    return text if text.count("$") > 1 else labels.literal(text)


def _placed(spec: FigureSpec, shown: Points) -> pd.DataFrame:
    """With each role's levels as text, and the horizontal `_place`."""
    table = shown.table.assign(**{f"_{role}": shown.table[f"_{role}"].map(as_typed) for role in spec.roles})
    if shown.places:
        place = shown.table[shown.places].astype(float)
    else:
        hues = shown.levels.get("hue", [""])
        number = table["_hue"].map(hues.index) if spec.hue else 0
        place = series.dodged(table["_x"].map(shown.levels["x"].index), number, len(hues))

    for axis, values, is_numeric in (("x", place, bool(shown.places)), ("y", table["centre"], True)):
        has_logarithm = is_numeric and (values > 0).any() and not (values < 0).any()
        if axis in spec.log and not has_logarithm:
            raise UserError(f"log has {axis}, whose values are not positive numbers. Take it out.")
    return table.assign(_place=place).sort_values("_place", kind="stable")


def _looks(spec: FigureSpec, shown: Points) -> dict[str | None, Look]:
    """By the level of the hue. The control is grey and dashed."""
    levels: list[Any] = shown.levels.get("hue", [None])
    others = [level for level in levels if not (spec.hue == "M" and level == "0")]
    is_ordered = len(others) > 4 and pd.to_numeric(pd.Series(others), errors="coerce").notna().all()
    colours = style.palette(len(others), ordered=bool(is_ordered))
    own_cycle: Any = cycle(
        matplotlib.rcParams["axes.prop_cycle"] if "axes.prop_cycle" in spec.style else [{}]
    )

    looks = dict.fromkeys(levels, Look(style.CONTROL, "--", "x"))
    for level, colour, marker, own in zip(others, colours, style.MARKERS, own_cycle, strict=False):
        looks[level] = Look(
            colour=own.get("color", colour),
            line=own.get("linestyle", matplotlib.rcParams["lines.linestyle"]),
            marker=own.get("marker", marker),
            line_width=own.get("linewidth"),
        )
    if not shown.places:
        return {level: replace(look, line="none") for level, look in looks.items()}
    return looks


def _x_axis(
    spec: FigureSpec, shown: Points, named: Mapping[str, xr.Dataset], table: pd.DataFrame, columns: int
) -> Axis:
    label = _typed(spec.xlabel, labels.quantity(_cube_with(spec.x, named), spec.x, spec.width / columns))
    inches = (spec.width - 0.6) / columns - 0.15
    if shown.places:
        return scales.setting_axis(label, table["_place"], logarithmic="x" in spec.log, inches=inches)
    return scales.category_axis(label, shown.levels["x"], inches)


def _y_axis(
    spec: FigureSpec, shown: Points, named: Mapping[str, xr.Dataset], table: pd.DataFrame, inches: float
) -> Axis:
    cube = _cube_with(shown.metric, named)
    if spec.y == GAIN:
        default = labels.wrapped(f"Gain in {cubes.words(cube, shown.metric)}", inches + 0.3, _font_size() + 1)
    else:
        default = labels.quantity(cube, shown.metric, inches + 0.5)
    label = _typed(spec.ylabel, default)
    if "y" not in spec.log:
        return Axis(label, margin=0.05)

    least = table["centre"][table["centre"] > 0].min()
    top = 1.3 * table[["centre", "band_high"]].max().max()
    if (table["centre"] == 0).any():  # zero has no logarithm, so the axis is linear near it
        return Axis(label, "symlog", linear_below=10 ** np.floor(np.log10(least)), limits=(-least / 10, top))
    lowest_band = table["band_low"][table["band_low"] > 0].min()
    return Axis(label, "log", limits=(np.fmax(np.fmin(lowest_band, least), least / 10) / 1.3, top))
