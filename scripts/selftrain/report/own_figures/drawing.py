"""Draws a config's figure at its exact width, and writes its files."""

import warnings
from collections.abc import Mapping
from itertools import cycle, product
from pathlib import Path
from typing import Any

import matplotlib
import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.lines import Line2D
from matplotlib.mathtext import MathTextParser
from matplotlib.ticker import MaxNLocator

from selftrain.core.errors import Notice, UserError
from selftrain.report import cubes, labels, scales, style
from selftrain.report.own_figures.latex import tabular
from selftrain.report.own_figures.points import Points, points, under_users_names
from selftrain.report.own_figures.spec import EXPERIMENT, GAIN, FigureSpec, text_of
from selftrain.report.saving import Plot, save
from selftrain.report.typefaces import provide_for

MARKERS = "osD^vPX<>ph*"  # so that series differ in print without colour
_PRINT: dict[str, Any] = {
    "font.size": 8,
    "lines.linewidth": 1.2,
    "lines.markersize": 3.5,
    "legend.handlelength": 1.8,
    "legend.columnspacing": 1.2,
    # Relative sizes follow a style's font.size.
    **dict.fromkeys(
        ("axes.titlesize", "axes.labelsize", "xtick.labelsize", "ytick.labelsize", "legend.fontsize"),
        "medium",
    ),
}


def draw(name: str, spec: FigureSpec, named: Mapping[str, xr.Dataset], folder: Path) -> str:
    """Write NAME.png, .pdf, .csv and .tex, and return the caption. `named` has the cubes by experiment."""
    named = {experiment: cubes.given(cube) for experiment, cube in named.items()}
    shown = points(spec, named)
    with style.styled(), matplotlib.rc_context(_settings(spec.style)):  # type: ignore[arg-type]
        texts = [spec.title, spec.xlabel, spec.ylabel, shown.metric, *map(str, shown.levels.values())]
        for note in provide_for("".join(filter(None, texts))):
            warnings.warn(note, Notice, stacklevel=1)
        figure = _figure(spec, shown, named)
        save(lambda: Plot(name, shown.caption, figure, under_users_names(spec, shown.table)), folder)
    (folder / f"{name}.tex").write_text(tabular(spec, shown, named), encoding="utf-8")
    return shown.caption


def _settings(own: dict[str, Any]) -> dict[str, Any]:
    settings = _PRINT | own
    if "font.family" in own:
        families = matplotlib.RcParams({"font.family": own["font.family"]})["font.family"]
        serif = any(word in families[0].lower() for word in ("times", "roman", "stix", "cm")) or (
            "serif" in families[0].lower() and "sans" not in families[0].lower()
        )
        maths = {"mathtext.fontset": "dejavuserif" if serif else "dejavusans"}
        settings = maths | settings | {"font.family": [*families, style.FONT]}
    return settings


def _figure(spec: FigureSpec, shown: Points, named: Mapping[str, xr.Dataset]) -> Figure:
    rows, columns, hues = (shown.levels.get(role, [""]) for role in ("row", "col", "hue"))
    table = _placed(spec, shown)
    looks = _looks(spec, shown)

    def owner(name: str) -> xr.Dataset:
        return next((cube for cube in named.values() if name in cube.variables), xr.Dataset({name: 0}))

    def setting(role: str, level: str) -> str:
        name = spec.roles[role]
        return (
            labels.level(level)
            if name == EXPERIMENT and level in named
            else labels.setting(owner(name), name, level)
        )

    key = [Line2D([], [], label=setting("hue", hue), **looks[hue]) for hue in hues if spec.hue]
    size = FontProperties(size=matplotlib.rcParams["legend.fontsize"]).get_size_in_points()
    entry = max((labels.width(str(line.get_label()), size) + 3.8 * size / 72 for line in key), default=1)
    lines = -(-len(key) // max(1, int((spec.width - 0.1) / entry)))
    panel = min(2.6, max(1.2, 0.65 * (spec.width - 0.5) / len(columns)))
    height = len(rows) * (panel + 0.2 * bool(spec.row or spec.col)) + 0.45 + 0.2 * (lines + bool(spec.title))
    figure = Figure(figsize=(spec.width, spec.height or height), layout="constrained")
    grid = figure.subplots(len(rows), len(columns), sharex=True, sharey=True, squeeze=False)
    y = labels.wrapped(f"Gain in {cubes.words(owner(shown.metric), shown.metric)}", panel + 0.3, size + 1)
    y = y if spec.y == GAIN else labels.quantity(owner(shown.metric), shown.metric, panel + 0.5)
    x = labels.quantity(owner(spec.x), spec.x, spec.width / len(columns))
    for (i, row), (j, column) in product(enumerate(rows), enumerate(columns)):
        axes, own = grid[i, j], table[(table["_row"] == row) & (table["_col"] == column)]
        for hue in hues:
            _series(axes, own[own["_hue"] == hue], looks[hue])
        if spec.y == GAIN and "y" not in spec.log:
            axes.axhline(0, color=style.MUTED, linewidth=0.6, zorder=1)
        heading = [
            setting(role, level) for role, level in (("row", row), ("col", column)) if role in spec.roles
        ]
        axes.set_title(
            (", " if len("".join(heading)) < 14 * spec.width / len(columns) else "\n").join(heading)
        )
        axes.set(xlabel=_typed(spec.xlabel, x), ylabel=_typed(spec.ylabel, y))
        axes.label_outer()
    _scale(grid, spec, shown, table)
    if key:
        figure.legend(handles=key, loc="outside lower center", ncols=-(-len(key) // lines))
    if spec.title:
        figure.suptitle(_typed(spec.title, ""), fontsize="medium", wrap=True)
    return figure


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
    texts = {f"_{role}": shown.table[f"_{role}"].map(text_of) for role in spec.roles}
    table = shown.table.assign(_hue="", _col="", _row="").assign(**texts)
    if shown.places:
        place = shown.table[shown.places].astype(float)
    else:
        hues = shown.levels.get("hue", [""])
        place = table["_x"].map(shown.levels["x"].index) + 0.6 * (
            (table["_hue"].map(hues.index) + 0.5) / len(hues) - 0.5
        )
    for axis, values in (("x", place), ("y", table["centre"])):
        if axis in spec.log and (
            not (values > 0).any() or (values < 0).any() or (axis == "x" and not shown.places)
        ):
            raise UserError(f"log has {axis}, whose values are not positive numbers. Take it out.")
    return table.assign(_place=place).sort_values("_place", kind="stable")


def _looks(spec: FigureSpec, shown: Points) -> dict[str, dict[str, Any]]:
    """How each series is drawn. The control is grey and dashed."""
    hues = shown.levels.get("hue", [""])
    others = [hue for hue in hues if not (spec.hue == "M" and hue == "0")]
    ordered = len(others) > 4 and pd.to_numeric(pd.Series(others), errors="coerce").notna().all()
    colours: Any = [{"color": colour} for colour in style.palette(len(others), ordered=bool(ordered))]
    if "axes.prop_cycle" in spec.style:
        colours = cycle(matplotlib.rcParams["axes.prop_cycle"])
    looks = {hue: {"marker": mark} | look for hue, mark, look in zip(others, MARKERS, colours, strict=False)}
    control = {"color": style.CONTROL, "linestyle": "--", "marker": "x", "zorder": 2.5}
    return {hue: looks.get(hue, control) | ({} if shown.places else {"linestyle": "none"}) for hue in hues}


def _series(axes: Axes, own: pd.DataFrame, look: dict[str, Any]) -> None:
    x, centre, low, high = (
        own[name].to_numpy(float) for name in ("_place", "centre", "band_low", "band_high")
    )
    (line,) = axes.plot(x, centre, **look)
    if line.get_linestyle() != "None" and np.isfinite(high).all() and len(x) > 1:
        axes.fill_between(x, low, high, color=line.get_color(), alpha=0.18, linewidth=0)
    else:
        axes.vlines(x, low, high, color=line.get_color(), linewidth=1)
    if (some := own["trials_diverged"].to_numpy() > 0).any():
        marker = str(line.get_marker()).replace("x", "o")
        axes.plot(
            x[some], centre[some], ls="none", zorder=3, marker=marker, color=line.get_color(), mfc="white"
        )


def _scale(grid: np.ndarray, spec: FigureSpec, shown: Points, table: pd.DataFrame) -> None:
    first, inches = grid[0, 0], (spec.width - 0.6) / grid.shape[1] - 0.15
    if shown.places:
        scales.scale_setting(first, table["_place"], logarithmic="x" in spec.log, inches=inches)
    else:
        for axes in grid.ravel():
            scales.name_categories(axes, shown.levels["x"], inches)
    if "y" not in spec.log:
        first.yaxis.set_major_locator(MaxNLocator(5, steps=[1, 2, 5, 10]))
        return
    least, low = table["centre"][table["centre"] > 0].min(), table["band_low"][table["band_low"] > 0].min()
    top = 1.3 * table[["centre", "band_high"]].max().max()
    if (table["centre"] == 0).any():  # zero has no logarithm, so the axis is linear near it
        first.set_yscale("symlog", linthresh=10 ** np.floor(np.log10(least)), linscale=0.5)
        first.set_ylim(-least / 10, top)
    else:
        first.set_yscale("log")
        first.set_ylim(np.fmax(np.fmin(low, least), least / 10) / 1.3, top)
        scales.log_ticks(first.yaxis)
