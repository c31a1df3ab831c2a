"""The one comparison that a report leads with, and what it shows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

import pandas as pd
import xarray as xr

from selftrain.core.errors import UserError
from selftrain.stats import baselines, cubes
from selftrain.stats.bootstrap import MOST_DIVERGED
from selftrain.stats.estimates import NEGATIVE, POSITIVE, Estimate, Region
from selftrain.stats.sweeps import paired_gain
from selftrain.tasks.classification.report.answer import phrases

WORTHWHILE = 0.01  # the gain that an interval must rule out before there is said to be none

GainVerdict = Literal["gain", "loss", "no gain", "too little evidence"]


@dataclass(frozen=True)
class Answer:
    """`cell` has a value for every axis, and is the best of `compared` settings."""

    cell: dict[str, Any]
    metric: str
    gain: Estimate  # a difference of shares
    verdict: GainVerdict
    sentence: str
    compared: int = 1


def is_answerable(cube: xr.Dataset) -> bool:
    """Whether the headline metric has a labeled-only baseline."""
    return any(baselines.has_baseline(cube, metric) for metric in cubes.metrics(cube)[:1])


def answer(cube: xr.Dataset) -> Answer:
    """The gain in the headline metric at the largest M and N, in the setting that scores highest there."""
    if not is_answerable(cube):
        name = cube.attrs.get("name", "This experiment")
        raise UserError(f"{name} has no labeled-only baseline to compare with. Use task: classification.")
    metric = cubes.metrics(cube)[0]
    largest = cube.isel({axis: [int(cube[axis].to_numpy().argmax())] for axis in ("M", "N")})
    if largest["M"].item() == 0:
        cell = {axis: largest[axis].to_numpy().tolist()[0] for axis in cubes.axes(cube)}
        sentence = "Too little evidence: M = 0 in every cell, so no unlabeled row was used."
        return Answer(cell, metric, Estimate(), "too little evidence", sentence)

    compared = max(1, int((paired_gain(largest)["pairs"] > 0).sum()))
    # The highest score and not the highest gain, which would favour the model with the weakest baseline.
    best = max(
        judged(largest, compared).to_dict("records"),
        key=lambda row: (row["pairs"] > 0, not _unstable(row), row["pairs"] > 1, row["self_trained"]),
    )
    cell = {axis: best[axis] for axis in cubes.axes(cube)}
    sentence = _sentence(cube, metric, best, compared)
    return Answer(cell, metric, Estimate.from_columns(best, "gain"), best["verdict"], sentence, compared)


def judged(cube: xr.Dataset, comparisons: int = 1) -> pd.DataFrame:
    """One row for each cell with M > 0: its paired gain and its `verdict`."""
    table = paired_gain(cube, comparisons=comparisons).to_dataframe(dim_order=cubes.axes(cube)).reset_index()
    return table.assign(verdict=[_verdict(row) for row in table.to_dict("records")])


def through(cube: xr.Dataset, cell: Mapping[str, Any], *free: str) -> xr.Dataset:
    """The part of the cube that agrees with `cell` on all but the `free` axes. Every dimension is kept."""
    held = [axis for axis in cell if axis not in free]
    return cube.isel({axis: [cube[axis].to_numpy().tolist().index(cell[axis])] for axis in held})


def _unstable(row: Mapping[str, Any]) -> bool:
    return bool(row["lost"] > MOST_DIVERGED * (row["pairs"] + row["lost"]))


def _verdict(row: Mapping[str, Any]) -> GainVerdict:
    verdict = verdict_of(Estimate.from_columns(row, "gain"))
    return "too little evidence" if _unstable(row) and verdict != "loss" else verdict


def verdict_of(gain: Estimate) -> GainVerdict:
    if gain.lies_in(POSITIVE):
        return "gain"
    if gain.lies_in(NEGATIVE):
        return "loss"
    return "no gain" if gain.lies_in(Region(high=WORTHWHILE)) else "too little evidence"


def _sentence(cube: xr.Dataset, metric: str, row: Mapping[str, Any], compared: int) -> str:
    opening = {
        "gain": "Unlabeled data helps",
        "loss": "Unlabeled data hurts",
        "no gain": "No gain from unlabeled data",
        "too little evidence": "Too little evidence to say whether unlabeled data helps",
    }[row["verdict"]] + (", in the trials computed so far" if cubes.is_partial(cube) else "")
    place = f"N = {row['N']:,} labeled and M = {row['M']:,} unlabeled rows"
    if not row["pairs"]:
        reason = "every computed trial diverged" if row["lost"] else "no trial has a result yet"
        return f"{opening}: with {place}, {reason}."
    trials = through(cube, {axis: row[axis] for axis in cubes.axes(cube)})
    idle = int(((trials["iterations"] == 0) & trials[metric].notnull()).sum())
    text = (
        f"{opening}: with {place}, {cubes.words(cube, metric)} goes from {phrases.percent(row['baseline'])} "
        f"(labeled rows only) to {phrases.percent(row['self_trained'])} (self-trained), "
        f"{phrases.points(row['gain'])} points"
    )
    if not math.isnan(row["ci_low"]):
        text += f" (95% interval {phrases.span(row['ci_low'], row['ci_high'])}, {row['pairs']:,} trials)"
    sentences = [f"{text}.", _qualification(row)]
    if idle >= row["pairs"]:
        sentences = [
            f"No unlabeled row was used: with {place}, every trial kept its labeled-only model, whose "
            f"{cubes.words(cube, metric)} is {phrases.percent(row['baseline'])}.",
            _why_idle(cube, row),
        ]
    elif idle:
        sentences += [f"In {idle:,} of the trials no unlabeled row was used.", _why_idle(cube, row)]
    if setting := phrases.setting(cube, row, "M", "N"):
        sentences.append(
            f"This is the best of {compared} settings ({setting}), so it is optimistic; the interval is "
            f"widened for {compared} comparisons."
            if compared > 1
            else f"This is at {setting}, the only setting with results."
        )
    if metric == "pool_accuracy":
        sentences.append(
            "The pool's class shares differ from the labels', so test rows are weighted to match it."
        )
    elif "metric" in cubes.settings(cube):
        sentences.append(f"The config's `metric` makes {cubes.words(cube, metric)} lead.")
    elif metric == "balanced_accuracy":
        sentences.append(
            "Balanced accuracy, the mean recall of the classes, leads because their sizes differ: plain "
            "accuracy could hide the loss of a rare one."
        )
    elif "balanced_accuracy" in cube:
        sentences.append("Accuracy leads because the classes are of similar size.")
    return " ".join(filter(None, sentences))


def _why_idle(cube: xr.Dataset, row: Mapping[str, Any]) -> str:
    cell = cubes.settings(cube) | dict(row)
    if cell.get("lam") == 1:
        return "At lam = 1 they have no weight."
    return f"Lower threshold = {cell['threshold']:g} to let rows in." if cell.get("threshold") else ""


def _qualification(row: Mapping[str, Any]) -> str | None:
    if _unstable(row):
        return f"That leaves out the {row['lost']:,} of {row['pairs'] + row['lost']:,} trials that diverged."
    if row["pairs"] == 1:
        return "One trial cannot show how much this varies, so there is no interval: raise trials."
    if math.isnan(row["ci_low"]):
        return "The two models agree on every test row, which leaves nothing to estimate an interval from."
    if row["verdict"] == "no gain":
        return "The interval rules out a gain of one point."
    if row["verdict"] == "too little evidence":
        return "The interval allows both no gain and a gain of a point or more."
    return "The gain is less than one point." if 0 < row["ci_high"] < WORTHWHILE else None
