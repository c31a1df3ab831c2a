"""A figure's points as a LaTeX table: a row for each x, and a column for each series."""

import math
from collections.abc import Mapping
from itertools import product
from typing import Any

import xarray as xr

from selftrain.core.text import as_typed, rounded
from selftrain.plots.configured.points import Points
from selftrain.plots.configured.settings import EXPERIMENT, GAIN, FigureSpec

_WORDS = {"\\": "backslash", "~": "asciitilde", "^": "asciicircum", "<": "less", ">": "greater", "|": "bar"}
_ESCAPES = str.maketrans(
    {character: rf"\{character}" for character in "&%$#_{}"}
    | {character: rf"\text{word}{{}}" for character, word in _WORDS.items()}
    | {"[": "{[}", "*": "{*}", "\n": " ", "\r": " "}  # after \\, the first two would be its arguments
)


def tabular(spec: FigureSpec, shown: Points, named: Mapping[str, xr.Dataset]) -> str:
    def heading(name: str) -> str:
        symbols = (cube[name].attrs.get("symbol") for cube in named.values() if name in cube.variables)
        return next(filter(None, symbols), None) or escaped(name.replace("_", " "))

    roles = [role for role in ("row", "col", "x") if role in spec.roles]
    hues = shown.levels.get("hue", [""])
    cells = {
        tuple(as_typed(point[f"_{role}"]) if role in spec.roles else "" for role in (*roles, "hue")): point
        for point in shown.table.to_dict("records")
    }
    if spec.hue:
        prefix = "" if spec.hue == EXPERIMENT and hues[0] in named else f"{heading(spec.hue)} = "
        series = [prefix + escaped(hue) for hue in hues]
    else:
        series = ["gain" if spec.y == GAIN else heading(shown.metric)]
    rows = [[*(heading(spec.roles[role]) for role in roles), *series]]
    for levels in product(*(shown.levels[role] for role in roles)):
        points = [cells.get((*levels, hue)) for hue in hues]
        if any(points):
            rows.append([*map(escaped, levels), *(_cell(point, spec.band) for point in points)])
    return booktabs(rows, len(roles), shown.caption)


def booktabs(rows: list[list[str]], text_columns: int, caption: str) -> str:
    """The first row is the head. The cells are LaTeX already."""
    head, *body = (" & ".join(row) + r" \\" for row in rows)
    alignment = "l" * text_columns + "r" * (len(rows[0]) - text_columns)
    lines = [rf"% Needs \usepackage{{booktabs}}. {' '.join(caption.split())}"]
    lines += [rf"\begin{{tabular}}{{{alignment}}}", r"\toprule", head, r"\midrule"]
    return "\n".join([*lines, *body, r"\bottomrule", r"\end{tabular}", ""])


def escaped(text: str) -> str:
    return text.translate(_ESCAPES)


def _cell(point: dict[Any, Any] | None, band: str) -> str:
    if point is None or math.isnan(point["centre"]):
        return "--"
    text = _number(point["centre"])
    if not math.isnan(point["band_high"]):
        ends = rf"\;[{_number(point['band_low'])}, {_number(point['band_high'])}]"
        text += rf" \pm {_number(point['sd'], 2)}" if band == "sd" else ends
    return f"${text}$"


def _number(value: float, digits: int = 3) -> str:
    mantissa, _, exponent = rounded(value, digits).partition("e")
    return rf"{mantissa}{{\times}}10^{{{int(exponent)}}}" if exponent else mantissa
