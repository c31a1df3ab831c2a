"""The one comparison that a report leads with, and what it shows."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import pandas as pd
import xarray as xr

from selftrain.core.errors import UserError
from selftrain.core.text import counted
from selftrain.stats import baselines, cubes
from selftrain.stats.bootstrap import MOST_DIVERGED
from selftrain.stats.estimates import WORTHWHILE, Estimate, GainVerdict, verdict_of
from selftrain.stats.sweeps import paired_gain
from selftrain.tasks.classification.report.answer import phrases
from selftrain.tasks.classification.report.answer.datasets import pool_of


@dataclass(frozen=True)
class Answer:
    """`cell` has a value for every axis, and is the best of `compared` settings."""

    cell: dict[str, Any]
    metric: str
    gain: Estimate  # a difference of shares
    verdict: GainVerdict
    sentence: str  # the two scores, and their difference
    remarks: list[str] = field(default_factory=list)  # on how far to trust them
    is_idle: bool = False  # whether no trial used an unlabeled row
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
        sentence = "M = 0 in every setting, so there is nothing to compare."
        return Answer(cell, metric, Estimate(), "too little evidence", sentence, is_idle=True)

    compared = max(1, int(baselines.scores(largest, metric)[1].notnull().any("trial").sum()))
    # The highest score and not the highest gain, which would favour the model with the weakest baseline.
    best = max(
        judged(largest, compared).to_dict("records"),
        key=lambda row: (row["pairs"] > 0, not _unstable(row), row["pairs"] > 1, row["self_trained"]),
    )
    cell = {axis: best[axis] for axis in cubes.axes(cube)}
    trials = through(cube, cell)
    idle = int(((trials["iterations"] == 0) & trials[metric].notnull()).sum())
    return Answer(
        cell=cell,
        metric=metric,
        gain=Estimate.from_columns(best, "gain"),
        verdict=best["verdict"],
        sentence=_sentence(cube, metric, best, compared, idle),
        remarks=_remarks(cube, metric, best, idle),
        is_idle=idle >= best["pairs"] > 0,
        compared=compared,
    )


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


def _sentence(cube: xr.Dataset, metric: str, row: Mapping[str, Any], compared: int, idle: int) -> str:
    """`idle` trials used no unlabeled row."""
    labels = sum(pool_of(cube)["counts"])
    is_drawn = cubes.settings(cube).get("dataset") == "two_gaussians"
    some = f" of the {labels:,}" if labels > row["N"] and not is_drawn else ""
    place = f"Each trial trained on {row['N']:,}{some} labeled rows and {row['M']:,} unlabeled ones"
    if not row["pairs"]:
        return f"{place}, and {'every computed one diverged' if row['lost'] else 'none has a result yet'}."
    words = cubes.words(cube, metric)
    if idle >= row["pairs"]:
        kept = (
            f"Every trial kept its labeled-only model, whose {words} is {phrases.percent(row['baseline'])}."
        )
        return f"{kept} {_why_idle(cube, row)}".strip()
    scoring = sum(pool_of(cube)["scoring"])
    tested = f"the {counted(scoring, 'row')} drawn at random from the pool" if scoring else "other rows"
    text = (
        f"{place}. On {tested}, self-training took the {words} from {phrases.percent(row['baseline'])} to "
        f"{phrases.percent(row['self_trained'])}: {phrases.points(row['gain'])} points"
    )
    if not math.isnan(row["ci_low"]):
        text += f" (95% interval {phrases.span(row['ci_low'], row['ci_high'])}, {row['pairs']:,} trials)"
    sentences = [f"{text}.", _qualification(row)]
    if setting := phrases.setting(cube, row, "M", "N"):
        sentences.append(
            f"This is the best of {compared} settings ({setting}), so it is optimistic; the interval is "
            f"widened for {compared} comparisons."
            if compared > 1
            else f"This is at {setting}, the only setting with results."
        )
    return " ".join(filter(None, sentences))


def _remarks(cube: xr.Dataset, metric: str, row: Mapping[str, Any], idle: int) -> list[str]:
    remarks = []
    if 0 < idle < row["pairs"]:
        remarks.append(f"In {idle:,} of the trials no unlabeled row was used. {_why_idle(cube, row)}".strip())
    if metric == "pool_accuracy":
        remarks.append(
            "The pool's class shares differ from the labels', so test rows are weighted to match it."
        )
    elif metric == "balanced_accuracy" and "metric" not in cubes.settings(cube):
        remarks.append(
            "Balanced accuracy leads because the classes differ in size: plain accuracy could hide the loss "
            "of a rare one."
        )
    return remarks


def _why_idle(cube: xr.Dataset, row: Mapping[str, Any]) -> str:
    cell = cubes.settings(cube) | dict(row)
    if cell.get("algorithm") == "supervised":
        return "`algorithm: supervised` ignores the unlabeled rows."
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
    return "The gain is less than one point." if 0 < row["ci_high"] < WORTHWHILE else None
