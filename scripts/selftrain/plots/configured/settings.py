"""An entry of a config's `figures`, and whether cubes can give it. Planning imports this."""

from collections.abc import Mapping
from typing import Annotated, Any, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from selftrain.core.errors import UserError
from selftrain.core.fields import Real, Settings, Text, as_list
from selftrain.core.text import as_typed

EXPERIMENT, GAIN = "experiment", "tuned_gain"
ROLES = ("x", "hue", "col", "row")
MOST_LEVELS = {"hue": 12, "col": 8, "row": 8}
_OURS = {
    "figure.figsize": "Use width and height",
    "text.usetex": r"Mathtext, such as $\lambda$, needs no LaTeX",
    "pdf.use14corefonts": "Fonts are always embedded",
    "backend": "Remove it",
}
Inches = Annotated[Real, Field(ge=1.5, le=30)]


class FigureSpec(Settings):
    experiments: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = ()
    x: Text
    y: Text | None = None
    hue: Text | None = None
    col: Text | None = None
    row: Text | None = None
    where: dict[str, Any] = Field(default={})
    log: Annotated[tuple[Literal["x", "y"], ...], BeforeValidator(as_list)] = ()
    band: Literal["ci", "sd", "quartiles", "none"] = "ci"
    width: Inches = 5.5
    height: Inches | None = None
    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    style: dict[str, Any] = Field(default={})

    @property
    def roles(self) -> dict[str, str]:
        return {role: name for role in ROLES if (name := getattr(self, role))}


class Outline(NamedTuple):
    """What a figure needs to know of an experiment, from its cube or from the plan for one."""

    settings: dict[str, Any]
    axes: dict[str, list[Any]]  # the dimensions before `trial`
    labels: dict[str, list[Any]]  # those after it
    variables: dict[str, list[str]] | None  # per trial, with their dimensions after it; None if not known yet
    metric: str | None
    tuned: list[str] | None  # None where trials share rows, so that nothing can be


class Slice(NamedTuple):
    """The part of one experiment that a figure shows."""

    positions: dict[str, list[int]]  # along each dimension
    tuned: list[str]
    constant: dict[str, Any]  # the roles' settings that are no dimension here


def sliced(spec: FigureSpec, outlines: Mapping[str, Outline]) -> tuple[str | None, dict[str, Slice]]:
    """The variable to draw, and each experiment's part. A refusal begins with the key at fault."""
    names = list(spec.roles.values())
    if twice := [role for role, name in spec.roles.items() if names.count(name) > 1]:
        raise UserError(
            f"{twice[0]} and {twice[1]} are both {spec.roles[twice[0]]}. Give each its own setting."
        )
    metrics = {outline.metric for outline in outlines.values()} - {None}
    if spec.y in (None, GAIN) and len(metrics) > 1:
        raise UserError(
            f"y cannot follow the headline metric, which is {' or '.join(sorted(map(str, metrics)))} here. "
            "Set y, or each experiment's metric."
        )
    if spec.y == GAIN and (spec.band in ("sd", "quartiles")):
        raise UserError(
            f"band = {spec.band} cannot go with y = {GAIN}, which has an interval. Use ci or none."
        )
    y = spec.y if spec.y not in (None, GAIN) else next(iter(metrics), None)
    for name, wanted in spec.where.items():
        present = {as_typed(v): 0 for outline in outlines.values() for v in _levels(outline, name)}
        if not present:
            raise UserError(f"where.{name} is not a setting of {' or '.join(outlines)}.")
        for value in as_list(wanted) or [None]:
            if as_typed(value) not in present:
                raise UserError(
                    f"where.{name} = {as_typed(value)} is none of its values: {', '.join(present)}."
                )
    is_setting = any(EXPERIMENT in outline.axes for outline in outlines.values())
    slices = {name: _slice(spec, name, outline, y, is_setting) for name, outline in outlines.items()}
    _check_points(spec, outlines, slices)
    return y, slices


def _levels(outline: Outline, name: str) -> list[Any]:
    dimensions = outline.axes | outline.labels
    return dimensions.get(name, [outline.settings[name]] if name in outline.settings else [])


def _slice(
    spec: FigureSpec, name: str, outline: Outline, y: str | None, experiment_is_setting: bool
) -> Slice:
    if outline.variables is not None and y not in outline.variables:
        raise UserError(f"y = {y} is not a result of {name}, which has: {', '.join(outline.variables)}.")
    further = (outline.variables or {}).get(y or "", [])
    dimensions = outline.axes | {dim: outline.labels[dim] for dim in further}
    positions = {dim: list(range(len(values))) for dim, values in dimensions.items()}
    for key, wanted in spec.where.items():
        if levels := list(map(as_typed, _levels(outline, key))):
            kept = [
                levels.index(text) for text in dict.fromkeys(map(as_typed, as_list(wanted))) if text in levels
            ]
            if not kept:
                raise UserError(
                    f"where.{key} leaves nothing of {name}, which has {key} = {', '.join(levels)}."
                )
            if key in positions:
                positions[key] = kept
    constant = {}
    for role, key in spec.roles.items():
        if key == EXPERIMENT and not (experiment_is_setting and key in outline.settings):
            constant[key] = name
        elif key not in dimensions:
            if key not in outline.settings or isinstance(outline.settings[key], dict | list):
                swept = [dim for dim, values in dimensions.items() if len(values) > 1]
                raise UserError(
                    f"{role} = {key} is not a setting of {name}. Try: {', '.join([*swept, EXPERIMENT])}."
                )
            constant[key] = outline.settings[key]
    if spec.y == GAIN:
        controls = [at for at, M in enumerate(dimensions.get("M", [])) if as_typed(M) == "0"]
        positions["M"] = [at for at in positions.get("M", []) if at not in controls]
        if not (controls and positions["M"]) or outline.tuned is None:
            raise UserError(
                f"y = {GAIN} needs independent trials at M = 0 and a larger M, which {name} lacks."
            )
    free = [dim for dim in dimensions if len(positions[dim]) > 1 and dim not in spec.roles.values()]
    if loose := [dim for dim in free if dim not in (outline.tuned or ())]:
        raise UserError(
            f"where does not name {loose[0]}, which {name} sweeps, and nothing is averaged over silently. "
            f"Make it x, hue, col or row; or pick a value, as in `where: {{{loose[0]}: "
            f"{as_typed(dimensions[loose[0]][0])}}}`"
            + (
                "."
                if outline.tuned is None or loose[0] not in outline.axes or loose[0] == "M"
                else "; or add it to the experiment's `tune`."
            )
        )
    return Slice(positions, free, constant)


def _check_points(spec: FigureSpec, outlines: Mapping[str, Outline], slices: Mapping[str, Slice]) -> None:
    def shown(name: str, key: str) -> set[str]:
        part = slices[name]
        if key in part.constant:
            return {as_typed(part.constant[key])}
        return {as_typed(_levels(outlines[name], key)[at]) for at in part.positions[key]}

    for role, key in spec.roles.items():
        count = len(set().union(*(shown(name, key) for name in slices)))
        if count > MOST_LEVELS.get(role, count):
            raise UserError(
                f"{role} = {key} has {count} values, and the limit is {MOST_LEVELS[role]}. "
                "Pick some with `where`."
            )
    for one in slices:
        for other in slices:
            if one < other and all(shown(one, key) & shown(other, key) for key in spec.roles.values()):
                raise UserError(
                    f"experiments {one} and {other} would give the same points. Tell them apart with "
                    f"`hue: {EXPERIMENT}`, or with a setting in which they differ as hue, col or row."
                )


def check_style(style: Mapping[str, Any]) -> None:
    """Matplotlib is loaded only if there is a style to check."""
    for key, value in style.items():
        from matplotlib import RcParams, font_manager

        if key in _OURS:
            raise UserError(f"style.{key} cannot be set. {_OURS[key]}.")
        try:
            checked = RcParams({key: value})
        except KeyError:
            raise UserError(f"style.{key} is not one of matplotlib's settings, such as font.size.") from None
        except (ValueError, TypeError) as error:
            raise UserError(f"style.{key} = {value}: {str(error).removeprefix(f'Key {key}: ')}.") from None
        if key == "font.family":
            try:
                font_manager.findfont(
                    font_manager.FontProperties(family=checked.get("font.family")), fallback_to_default=False
                )
            except ValueError:
                raise UserError(f"style.{key} = {value} is not installed. Try serif or sans-serif.") from None
