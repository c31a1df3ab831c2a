"""Which axis of a sweep plays which role in a figure, and which cells are left out."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import xarray as xr

from selftrain.core.text import cell_name
from selftrain.stats import cubes

MOST_LEVELS = {"hue": 6, "column": 4, "row": 3, "style": 3}
MOST_CATEGORIES = 12
MOST_NAMED_HUES = 10  # names have distinct colours, and no order from which to guess those left out


@dataclass(frozen=True)
class View:
    """`roles` maps a role to its axis. `shown` holds, for each swept axis, the positions that are drawn."""

    roles: Mapping[str, str]
    shown: Mapping[str, list[int]]

    def select(self, data: xr.Dataset) -> xr.Dataset:
        return data.isel(self.shown)

    def levels(self, cube: xr.Dataset, role: str) -> list[object]:
        """The values drawn in a role; one None when no axis plays it."""
        axis = self.roles.get(role)
        return [None] if axis is None else list(cube[axis].to_numpy()[self.shown[axis]])

    def omissions(self, cube: xr.Dataset) -> list[str]:
        """Sentences that say which part of the sweep is drawn, if not all of it."""
        held = {
            axis: cube[axis].to_numpy()[positions[0]]
            for axis, positions in self.shown.items()
            if axis not in self.roles.values()
        }
        thinned = [
            f"{len(positions)} of the {cube.sizes[axis]} values of {axis}"
            for axis, positions in self.shown.items()
            if axis not in held and len(positions) < cube.sizes[axis]
        ]
        sentences = [f"Held fixed: {cell_name(held)}."] if held else []
        return [*sentences, f"Shown: {', '.join(thinned)}."] if thinned else sentences


def ranked_axes(cube: xr.Dataset, summary: xr.Dataset) -> list[str]:
    """The swept axes, best horizontal axis first.

    Numbers come before names. Then come an axis too long for any other role, and any that makes a curve.
    Among equals the strongest goes first.
    """

    def rank(axis: str) -> tuple[bool, int, float]:
        size = cube.sizes[axis]
        length = size if size > MOST_LEVELS["hue"] else min(size, 3)
        return not cubes.is_numeric(cube, axis), -length, -_strength(summary, axis)

    return sorted(cubes.swept_axes(cube), key=rank)


def _strength(summary: xr.Dataset, axis: str) -> float:
    return summary.attrs["effects"].get(axis, 0.0)


def curve_view(cube: xr.Dataset, summary: xr.Dataset) -> View:
    if not cubes.swept_axes(cube):
        return View({"x": "M"}, {"M": [0]})
    roles = _roles(cube, summary, ("x",), ("hue", "column", "row", "style"))
    most = {
        **MOST_LEVELS,
        "x": cube.sizes[roles["x"]] if cubes.is_numeric(cube, roles["x"]) else MOST_CATEGORIES,
    }
    if "style" in roles:
        most["hue"] = 3  # Each colour then has several curves.
    return _view(cube, summary, roles, most)


def arms_view(cube: xr.Dataset, summary: xr.Dataset) -> View:
    """With the control as a curve of its own, unless M is the only numeric axis or has too many values."""
    others = ranked_axes(cube.isel(M=[0]), summary)
    if not others or not cubes.is_numeric(cube, others[0]) or cube.sizes["M"] > MOST_LEVELS["hue"]:
        return curve_view(cube, summary)
    roles = _roles(cube.isel(M=[0]), summary, ("x",), ("column", "row")) | {"hue": "M"}
    return _view(cube, summary, roles, {**MOST_LEVELS, "x": cube.sizes[roles["x"]]})


def heat_map_view(cube: xr.Dataset, summary: xr.Dataset) -> View | None:
    """None unless two numeric axes are swept, each with more values than curves have colours."""
    ranked = ranked_axes(cube, summary)
    if (
        len(ranked) < 2
        or not cubes.is_numeric(cube, ranked[1])
        or cube.sizes[ranked[1]] <= MOST_LEVELS["hue"]
    ):
        return None
    roles = _roles(cube, summary, ("x", "y"), ("column", "row"))
    return _view(cube, summary, roles, {**MOST_LEVELS, "x": 40, "y": 40, "column": 3})


def history_view(cube: xr.Dataset, summary: xr.Dataset) -> View:
    """An axis of more names than there are columns takes the colours."""
    names = [axis for axis in cubes.axes(cube) if cube.sizes[axis] > 3 and not cubes.is_numeric(cube, axis)]
    return panel_view(cube, summary, next(iter(names + ranked_axes(cube, summary)), None))


def panel_view(cube: xr.Dataset, summary: xr.Dataset, hue: str | None = None) -> View:
    """Axes go to columns and rows, but for one that is named to be the `hue`."""
    once = {hue: [0]} if hue else {}
    roles = _roles(cube.isel(once), summary, (), ("column", "row")) | ({"hue": hue} if hue else {})
    return _view(cube, summary, roles, {**MOST_LEVELS, "column": 3, "row": 2})


def _roles(
    cube: xr.Dataset, summary: xr.Dataset, leading: tuple[str, ...], further: tuple[str, ...]
) -> dict[str, str]:
    """The best axes take the `leading` roles, and the strongest of the rest the `further` ones."""
    ranked = ranked_axes(cube, summary)
    rest = sorted(ranked[len(leading) :], key=lambda axis: -_strength(summary, axis))[: len(further)]
    # As a colour, M stands beside its control.
    beside = "M" if further[0] == "hue" and cubes.arms(cube)[0] is not None else ""
    rest.sort(key=lambda axis: (-max(cube.sizes[axis], 4), axis != beside, -cube.sizes[axis]))
    return dict(zip(leading + further, ranked[: len(leading)] + rest, strict=False))


def _view(cube: xr.Dataset, summary: xr.Dataset, roles: dict[str, str], most: Mapping[str, int]) -> View:
    if "hue" in roles and "style" not in roles and not cubes.is_numeric(cube, roles["hue"]):
        most = {**most, "hue": MOST_NAMED_HUES}
    shown = {axis: _spread(cube.sizes[axis], most[role]) for role, axis in roles.items()}
    has_results = (summary["trials_computed"] > summary["trials_diverged"]).isel(shown)
    for axis in cubes.swept_axes(cube):
        if axis not in shown:
            # The middle of the values with the most cells to draw, so that a partial sweep is not empty.
            filled = has_results.sum([other for other in has_results.dims if other != axis]).to_numpy()
            candidates = np.flatnonzero(filled == filled.max())
            shown[axis] = [int(candidates[(len(candidates) - 1) // 2])]
            has_results = has_results.isel({axis: shown[axis]})
    return View(roles, shown)


def _spread(size: int, most: int) -> list[int]:
    """At most `most` evenly spaced positions out of `size`, with both ends."""
    return [round(position) for position in np.linspace(0, size - 1, min(size, most))]
