"""An entry of a config's `figures` or `tables`, and whether cubes can give it. Planning imports this."""

from collections.abc import Collection, Mapping
from typing import Annotated, Any, ClassVar, Literal, NamedTuple

from pydantic import BeforeValidator, Field

from selftrain.core.errors import UserError
from selftrain.core.fields import Real, Settings, Text, Whole, as_list
from selftrain.core.text import as_typed, listed

EXPERIMENT, GAIN = "experiment", "tuned_gain"
MOST_LEVELS = {"hue": 12, "col": 8, "row": 8, "rows": 200, "columns": 20}
_OURS = {
    "figure.figsize": "Use width and height",
    "text.usetex": r"Mathtext, such as $\lambda$, needs no LaTeX",
    "pdf.use14corefonts": "Fonts are always embedded",
    "backend": "Remove it",
}
Inches = Annotated[Real, Field(ge=1.5, le=30)]


def _by_text(mapping: Any) -> Any:
    return {as_typed(key): value for key, value in mapping.items()} if isinstance(mapping, dict) else mapping


class Selection(Settings):
    """Which cells of which experiments are shown, and the role of each setting that tells them apart."""

    ROLES: ClassVar[tuple[str, ...]]

    experiments: Annotated[tuple[Text, ...], BeforeValidator(as_list)] = ()
    y: Text | None = None
    where: dict[str, Any] = Field(default={})

    @property
    def roles(self) -> dict[str, str]:
        return {role: name for role in self.ROLES if (name := getattr(self, role))}

    def check(self, levels: Mapping[str, Collection[str]]) -> None:
        """Refuse what does not suit the values that each role takes."""


class FigureSpec(Selection):
    ROLES = ("x", "hue", "col", "row")

    x: Text
    hue: Text | None = None
    col: Text | None = None
    row: Text | None = None
    log: Annotated[tuple[Literal["x", "y"], ...], BeforeValidator(as_list)] = ()
    band: Literal["ci", "sd", "quartiles", "none"] = "ci"
    width: Inches = 5.5
    height: Inches | None = None
    title: str | None = None
    xlabel: str | None = None
    ylabel: str | None = None
    style: dict[str, Any] = Field(default={})

    def check(self, levels: Mapping[str, Collection[str]]) -> None:
        if self.y == GAIN and self.band in ("sd", "quartiles"):
            raise UserError(
                f"band = {self.band} cannot go with y = {GAIN}, which has an interval. Use ci or none."
            )


class TableSpec(Selection):
    ROLES = ("rows", "columns")

    rows: Text
    columns: Text | None = None
    reference: Annotated[
        Text | None, BeforeValidator(lambda value: value if value is None else as_typed(value))
    ] = None
    names: Annotated[dict[str, str], BeforeValidator(_by_text)] = Field(default={})
    order: dict[Literal["rows", "columns"], list[Annotated[str, BeforeValidator(as_typed)]]] = Field(
        default={}
    )
    percent: bool = False
    digits: Annotated[Whole, Field(ge=0, le=12)] | None = None

    def check(self, levels: Mapping[str, Collection[str]]) -> None:
        if self.y == GAIN:
            raise UserError(f"y = {GAIN} is for figures. For gains, set `rows: M` and `reference: 0`.")
        if self.reference is not None and self.reference not in levels["rows"]:
            raise UserError(
                f"reference = {self.reference} is none of the rows: {', '.join(sorted(levels['rows']))}."
            )


class Outline(NamedTuple):
    """What an entry needs to know of an experiment, from its cube or from the plan for one."""

    settings: dict[str, Any]
    axes: dict[str, list[Any]]  # the dimensions before `trial`
    labels: dict[str, list[Any]]  # those after it
    variables: dict[str, list[str]] | None  # per trial, with their dimensions after it; None if not known yet
    metric: str | None
    tuned: list[str] | None  # None where trials share rows, so that nothing can be


class Slice(NamedTuple):
    """The part of one experiment that an entry shows."""

    positions: dict[str, list[int]]  # along each dimension
    tuned: list[str]
    constant: dict[str, Any]  # the roles' settings that are no dimension here


def sliced(spec: Selection, outlines: Mapping[str, Outline]) -> tuple[str | None, dict[str, Slice]]:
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


def _either(roles: tuple[str, ...]) -> str:
    return listed(roles).replace(" and ", " or ")


def _levels(outline: Outline, name: str) -> list[Any]:
    dimensions = outline.axes | outline.labels
    return dimensions.get(name, [outline.settings[name]] if name in outline.settings else [])


def _slice(spec: Selection, name: str, outline: Outline, y: str | None, experiment_is_setting: bool) -> Slice:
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
            f"Make it {_either(spec.ROLES)}; or pick a value, as in `where: {{{loose[0]}: "
            f"{as_typed(dimensions[loose[0]][0])}}}`"
            + (
                "."
                if outline.tuned is None or loose[0] not in outline.axes or loose[0] == "M"
                else "; or add it to the experiment's `tune`."
            )
        )
    return Slice(positions, free, constant)


def _check_points(spec: Selection, outlines: Mapping[str, Outline], slices: Mapping[str, Slice]) -> None:
    def shown(name: str, key: str) -> set[str]:
        part = slices[name]
        if key in part.constant:
            return {as_typed(part.constant[key])}
        return {as_typed(_levels(outlines[name], key)[at]) for at in part.positions[key]}

    levels = {role: set().union(*(shown(name, key) for name in slices)) for role, key in spec.roles.items()}
    spec.check(levels)
    for role, key in spec.roles.items():
        count = len(levels[role])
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
                    f"`{spec.ROLES[1]}: {EXPERIMENT}`, or with a setting in which they differ as "
                    f"{_either(spec.ROLES[1:])}."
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
