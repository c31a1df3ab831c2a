"""The `when` study: where unlabeled data beats a tuned control. Effects are points of excess risk."""

import math
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.errors import UserError
from selftrain.core.text import cell_name
from selftrain.plots import facets, scales, series, style
from selftrain.plots.spec import Axis, Chart, Layer, Look, Panel, Reference, Series
from selftrain.report.sections import table_of
from selftrain.report.studies import Cubes, Work
from selftrain.stats import cubes, outcomes
from selftrain.stats.claims import Claim, Hypothesis
from selftrain.stats.estimates import Estimate, Region
from selftrain.stats.tuned import compared, tuned_axes, tuned_gain

# Each role's own axis, and its words in the figure.
_AXES = {
    "inputs": ("inputs", "Inputs"),
    "alignment": ("alignment", "Alignment of clusters and classes"),
    "separation": ("separation", "Separation of the clusters"),
    "shift": ("shift", "Shift of the unlabeled rows"),
    "labels": ("N", "Labels per dimension, N/d"),
    "pool": ("M", "Unlabeled rows M"),
}
ROLES = tuple(_AXES)
METRIC = "excess_risk"
NOTICEABLE = 0.1  # points
HELPS = Region(low=NOTICEABLE)
HARMLESS = Region(low=-NOTICEABLE)
_POINTS = ["gain", "ci_low", "ci_high", "control_mean", "self_trained_mean"]
_GAIN = "points gained over the tuned M = 0"

_MOST = Look(style.CONTROL, "--", "", line_width=1)

Comparison = Callable[[xr.Dataset], xr.Dataset]


def prepare(named: Cubes, workers: int) -> Work:
    named = {role: cubes.given(cube) for role, cube in named.items()}
    gains = {role: _table(cube, _tuned) for role, cube in named.items()}
    return lambda: list(_claims(named, gains)), [partial(_figure, named, gains)]


def _table(cube: xr.Dataset | None, compare: Comparison) -> pd.DataFrame:
    """In points, with each row's `setting` in words. It is empty if an edit has left nothing to compare."""
    if cube is not None:
        with suppress(UserError, LookupError, ValueError):
            table = table_of(compare(cube))
            table[_POINTS] *= 100
            swept = [axis for axis in cubes.swept_axes(cube) if axis in table and table[axis].nunique() > 1]
            for name in ("inputs", "pseudo_labels"):
                table[name] = table.get(name, str(cubes.settings(cube)[name]))
            return table.assign(_swept=[swept] * len(table))
    return pd.DataFrame(columns=[*_POINTS, "inputs", "pseudo_labels"])


def _effects(table: pd.DataFrame, **where: list[str]) -> dict[str, Estimate]:
    """The rows with these values, in their order: first the claim's own setting, then its controls."""
    for name, values in where.items():
        table = pd.concat([table[table[name] == value] for value in values])
    effects = {}
    for row in table.to_dict("records"):
        named = [axis for axis in row["_swept"] if len(where.get(axis, "..")) > 1] or ["inputs"]
        obstacle = "no trial is computed at every setting" if np.isnan(row["gain"]) else ""
        effect = Estimate(row["gain"], row["ci_low"], row["ci_high"], row["pairs"], obstacle)
        effects[cell_name({axis: row[axis] for axis in named})] = effect
    return effects or {"its experiment": Estimate(obstacle="its experiment is not run, or lacks the cells")}


def _tuned(cube: xr.Dataset) -> xr.Dataset:
    return tuned_gain(cube, METRIC)


def _arms(cube: xr.Dataset) -> tuple[xr.DataArray, xr.DataArray]:
    losses, (control, treated) = outcomes.losses(cube, METRIC), cubes.arms(cube)
    if control is None or not treated:
        raise LookupError
    return losses.isel(M=control, drop=True), losses.isel(M=treated)


def _hard_over_soft(cube: xr.Dataset) -> xr.Dataset:
    soft, hard = (_arms(cube)[1].sel(pseudo_labels=kind, drop=True) for kind in ("soft", "hard"))
    return compared(soft, hard, tuned_axes(cube))


def _most_over_fewer(cube: xr.Dataset) -> xr.Dataset:
    treated = _arms(cube)[1]
    return compared(treated.isel(M=slice(-1)), treated.isel(M=-1, drop=True), tuned_axes(cube))


def _committed(cube: xr.Dataset) -> xr.Dataset:
    """Self-training that cannot fall back on λ = 1, after a warm-up."""
    control, treated = _arms(cube)
    return compared(control, treated.sel(lam=treated["lam"] < 1, warmup=[1]), tuned_axes(cube))


def _small_steps(cube: xr.Dataset) -> xr.Dataset:
    """Self-training without its largest step size, at which steps overshoot. The control keeps it."""
    control, treated = _arms(cube)
    return compared(control, treated.isel(eta=slice(-1)), tuned_axes(cube))


def _tuning_of_control(cube: xr.Dataset) -> xr.Dataset:
    """What the control gains by leaving the settings that are best for self-training."""
    control = _arms(cube)[0]
    over = tuned_axes(cube)
    best = _tuned(cube)
    matched = control.sel({axis: best[f"self_trained_{axis}"] for axis in over}).drop_vars(over)
    return compared(matched, control, over)


def _claims(named: Cubes, gains: Mapping[str, pd.DataFrame]) -> Iterator[Claim]:
    def table(role: str, compare: Comparison | None = None) -> pd.DataFrame:
        if role in gains and compare is None:
            return gains[role]
        return _table(named.get(role), compare or _tuned)

    hard: dict[str, Any] = {"pseudo_labels": ["hard"]}
    aligned, others = ["mixture", "spiked"], ["isotropic", "power_law"]

    def on_aligned(kind: str) -> dict[str, Estimate]:
        whole, gentle = (
            _effects(table("inputs", compare), pseudo_labels=[kind], inputs=aligned)
            for compare in (None, _small_steps)
        )
        return whole | {f"{name}, without the largest η": effect for name, effect in gentle.items()}

    yield Hypothesis(
        "hard-labels-help",
        "Inputs",
        "Hard pseudo-labels help where the inputs spread along the direction that separates the classes.",
        _GAIN,
        HELPS,
    ).judged(
        on_aligned("hard"),
        "spiked has the covariance of mixture, and no clusters.",
    )
    yield Hypothesis(
        "soft-labels-help", "Inputs", "On those inputs, soft pseudo-labels help too.", _GAIN, HELPS
    ).judged(on_aligned("soft"))
    yield Hypothesis(
        "hard-beats-soft",
        "Inputs",
        "On those inputs, hard pseudo-labels beat soft ones.",
        "points by which tuned hard labels beat tuned soft ones",
        HELPS,
    ).judged(
        _effects(table("inputs", _hard_over_soft), inputs=aligned)
        | _effects(table("separation", _hard_over_soft))
    )
    yield Hypothesis(
        "helps-without-structure",
        "Inputs",
        "Unlabeled data helps where the inputs say nothing about the classes.",
        _GAIN,
        HELPS,
    ).judged(_effects(table("inputs"), pseudo_labels=["hard", "soft"], inputs=others))
    for role, claim in {
        "alignment": "at any angle between the clusters and the classes",
        "separation": "at any separation of the clusters",
        "shift": "even if the unlabeled rows are shifted towards one class",
        "labels": "however many labels there are",
        "pool": "however few unlabeled rows there are",
    }.items():
        hypothesis = Hypothesis(
            f"any-{role}", role.capitalize(), f"Hard pseudo-labels help {claim}.", _GAIN, HELPS
        )
        yield hypothesis.judged(_effects(table(role), **hard))
    yield Hypothesis(
        "more-is-better",
        "Pool",
        "With hard pseudo-labels, the largest pool beats a smaller one.",
        "points by which the largest M beats this one, both tuned",
        HELPS,
    ).judged(_effects(table("pool", _most_over_fewer), **hard))
    yield Hypothesis(
        "does-no-harm",
        "Alignment",
        "Hard pseudo-labels do no harm, if one is bound to use them.",
        f"{_GAIN}, with λ < 1 and a warm-up",
        HARMLESS,
        universal=True,
    ).judged(_effects(table("alignment", _committed), **hard))
    yield Hypothesis(
        "untuned-overstates",
        "Inputs",
        "A control that takes self-training's settings overstates the gain of hard pseudo-labels.",
        "points by which tuning improves that control",
        HELPS,
    ).judged(_effects(table("inputs", _tuning_of_control), **hard, inputs=aligned))


def _figure(named: Cubes, gains: Mapping[str, pd.DataFrame]) -> Chart | None:
    """Of the experiments that sweep their own axis, and no other but the kind of pseudo-label."""
    roles = [
        role
        for role in ROLES
        if len(gains.get(role, ()))
        and set(gains[role]["_swept"].iloc[0]) - {"pseudo_labels"} == {_AXES[role][0]}
    ]
    if not roles:
        return None
    note = (
        "Excess risk that self-training removes, with its 95% interval. It and the M = 0 control are tuned. "
        "The dashed line is the control's excess risk, and so the most that could be gained. "
        "All panels but the first have mixture inputs."
    )
    columns = min(3, len(roles))
    panels = []
    for place, role in enumerate(roles):
        y = Axis("" if place % columns else "Tuned gain (points of excess risk)")
        panels.append(_panel(named[role], gains[role], *_AXES[role], y))
    size = 1.6 + 2.9 * columns, 2.6 * math.ceil(len(roles) / columns)
    frame = facets.frame("When does unlabeled data help?", size, [note])
    points = pd.concat([gains[role].drop(columns="_swept").assign(panel=role) for role in roles])
    legend = {f"{kind.capitalize()} labels": look for kind, look in _looks().items()} | {
        "Most possible": _MOST
    }
    return Chart("when", note, points, frame, panels, columns, legend=legend)


def _looks() -> dict[str, Look]:
    hard, soft = style.palette(2, ordered=False)
    return {"hard": Look(hard), "soft": Look(soft)}


def _panel(cube: xr.Dataset, table: pd.DataFrame, axis: str, label: str, y: Axis) -> Panel:
    is_numeric = cubes.is_numeric(cube, axis)
    names = list(dict.fromkeys(table[axis]))
    place = table[cubes.scale_of(cube, axis)] if is_numeric else table[axis].map(names.index)
    if axis == "N":
        place = place / cubes.settings(cube)["d"]
    table = series.estimates(table, place, "gain").drop(columns="trials_diverged").sort_values("_place")

    layers: list[Layer] = [Reference(0, style.ZERO_LINE)]
    for number, (kind, look) in enumerate(_looks().items()):
        own = table[table["pseudo_labels"] == kind]
        if is_numeric:
            layers += series.curve(own, look)
        else:
            beside = own.assign(_place=series.dodged(own["_place"], number, 2))
            layers += series.curve(beside, replace(look, line="none"))

    most = table.groupby("_place")["control_mean"].mean()
    if is_numeric:
        layers.append(Series(most.index, most, _MOST))
        return Panel(layers, scales.setting_axis(label, most.index.to_numpy().round(2)), y)
    layers += [Series([place - 0.35, place + 0.35], [risk, risk], _MOST) for place, risk in enumerate(most)]
    return Panel(layers, scales.category_axis(label, names, 2.8), y)
