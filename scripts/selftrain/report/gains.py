"""What is said and drawn about the gain over M = 0."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
import xarray as xr
from scipy.special import bdtr

from selftrain.core.status import Status
from selftrain.core.text import counted, listed, percent, rounded
from selftrain.plots.analyses import estimate_chart
from selftrain.report.sections import Section, place, table_of
from selftrain.stats import cubes, outcomes, sweeps
from selftrain.stats.bootstrap import MOST_DIVERGED
from selftrain.stats.estimates import NEGATIVE, POSITIVE, Estimate
from selftrain.stats.tuned import tuned_axes, tuned_gain

_GAIN = ("gain", "ci_low", "ci_high")


def tuned(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    """With each arm at its own best setting."""
    over = [cubes.setting_of(cube, axis) for axis in tuned_axes(cube)]
    if not over:
        return Section()
    metric = cubes.metrics(cube)[0]
    gain = tuned_gain(cube)
    words = cubes.words(cube, metric)
    tables = {"tuned_gain": table_of(gain)}
    if gain["gain"].isnull().all() or outcomes.unused(cube.isel(M=cubes.arms(cube)[1])).all():
        return Section(tables=tables)
    judged = table_of(_beyond_floor(gain, tuned_gain, cube)).dropna(subset="ci_low")
    sentences = []
    if len(judged) and not outcomes.at_floor(cube, metric).all():
        better, worse = judged[judged["_better"]], judged[judged["_worse"]]
        lead = f"Against a control tuned over {listed(over)}, as self-training is,"
        sentences = [f"{lead} {_verdict(cube, words, judged, better, worse)}"]
        if count := int(judged["trials_diverged"].sum()):
            sentences.append(f"{counted(count, 'scored trial')} diverged, and took the worst value.")
        chosen = set(" ".join(judged["at_edge"]).split())
        if edges := [axis for axis in over if {f"control_{axis}", f"self_trained_{axis}"} & chosen]:
            sentences.append(
                f"A best setting lies at the edge of the grid for {listed(edges)}, "
                "so a wider grid may change this."
            )
    note = f"Gain over M = 0, each tuned over {listed(over)}, with its 95% interval; positive is better."
    label = f"Tuned gain in {words}"
    plot = partial(
        estimate_chart, "tuned_gain", cube, summary, gain, column="gain", label=label, note=note, reference=0
    )
    return Section([" ".join(sentences)] if sentences else [], tables, leading=[plot])


def matched(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    """With both arms at the same settings."""
    metric = cubes.metrics(cube)[0]
    gain = sweeps.paired_gain(cube)
    sound = outcomes.sound(cube)
    words = cubes.words(cube, metric)
    shown = gain if sound is cube else sweeps.paired_gain(sound)
    judged = table_of(_with_failures(sound, _beyond_floor(shown, sweeps.paired_gain, sound)))
    judged = judged[~judged["_unused"]]
    unmatched = int((~judged["same_step"]).sum())
    judged = judged[judged["same_step"] & (judged["pairs"] + judged["lost"] > 1)]
    sentences = []
    if len(judged):
        # Where one arm fails much more often, that decides, and the survivors' gain does not.
        even = judged["_failing"].abs() <= MOST_DIVERGED
        better = judged[(even & judged["_better"]) | (judged["_decided"] & (judged["_failing"] < 0))]
        worse = judged[(even & judged["_worse"]) | (judged["_decided"] & (judged["_failing"] > 0))]
        sentences = [f"Against M = 0 at the same settings, {_verdict(cube, words, judged, better, worse)}"]
        if not tuned_axes(cube):
            sentences.append(
                "The control was not tuned, so a gain may be one that other settings give without "
                "unlabeled data. To tune it, sweep a setting such as eta or max_iterations."
            )
    if unmatched:
        cells = counted(unmatched, "cell")
        sentences.append(f"No comparison is made in {cells}, whose step size is not the control's; set eta.")
    content = Section([" ".join(sentences)] if sentences else [], {"gain": table_of(gain)})
    if gain["gain"].notnull().any() and not outcomes.unused(cube.isel(M=cubes.arms(cube)[1])).all():
        note = "Mean paired gain over M = 0, all else equal, with its 95% interval; positive is better."
        if sound is not cube:
            note += " Blown-up trials count as diverged."
        content.further.append(
            partial(
                estimate_chart,
                "gain",
                cube,
                summary,
                shown,
                column="gain",
                label=f"Gain in {words}",
                note=note,
                reference=0,
            )
        )
    return content


def _beyond_floor(
    gain: xr.Dataset, analyse: Callable[[xr.Dataset], xr.Dataset], cube: xr.Dataset
) -> xr.Dataset:
    """Add whether each gain is clear, and stays so when the errors at the floor count as ties."""
    levelled = outcomes.levelled(cube, gain.attrs["metric"])
    as_measured = Estimate.from_columns(gain, "gain")
    with_ties = as_measured if levelled is cube else Estimate.from_columns(analyse(levelled), "gain")
    return gain.assign(
        _better=as_measured.lies_in(POSITIVE) & with_ties.lies_in(POSITIVE),
        _worse=as_measured.lies_in(NEGATIVE) & with_ties.lies_in(NEGATIVE),
    )


def _with_failures(cube: xr.Dataset, gain: xr.Dataset) -> xr.Dataset:
    """Add how much larger a share of trials diverges than in the control, and whether a sign test agrees."""
    control, treated = cubes.arms(cube)
    theirs = cube["status"].isel(M=control, drop=True)
    ours = cube["status"].isel(M=treated)
    both = (ours != Status.NOT_COMPUTED) & (theirs != Status.NOT_COMPUTED)
    extra = ((ours == Status.DIVERGED).astype(int) - (theirs == Status.DIVERGED)) * both
    failing = extra.sum("trial") / both.sum("trial").clip(min=1)
    differing = abs(extra).sum("trial")
    chance = 2 * bdtr((differing - abs(extra.sum("trial"))) // 2, differing, 0.5)
    decided = (abs(failing) > MOST_DIVERGED) & ((chance < 0.05) | (abs(failing) == 1))
    idle = outcomes.unused(cube.isel(M=treated))
    return gain.assign(_failing=failing, _decided=decided, _unused=idle)


def _verdict(
    cube: xr.Dataset, words: str, cells: pd.DataFrame, better: pd.DataFrame, worse: pd.DataFrame
) -> str:
    if len(cells) == 1:
        verb = "does not clearly change"
        if len(better) or len(worse):
            verb = "improves" if len(better) else "worsens"
        (row,) = cells.to_dict("records")
        gain = Estimate.from_columns(row, "gain")
        at_floor = not (len(better) or len(worse)) and (gain.lies_in(POSITIVE) or gain.lies_in(NEGATIVE))
        return f"unlabeled data {verb} the {words}" + ("." if at_floor else f": {_size(row)}.")
    text = (
        f"unlabeled data improves the {words} in {len(better):,} of {len(cells):,} cells and worsens it in "
        f"{len(worse):,} (95% intervals, each on its own)."
    )
    for name, some, sign in (("helps", better, 1), ("hurts", worse, -1)):
        if len(some):
            row = max(some.to_dict("records"), key=lambda r: (_failures(r), sign * r["gain"]))
            text += f" It {name} most{place(cube, row)}: {_size(row)}."
    return text


def _failures(row: dict[Any, Any]) -> float:
    return abs(row["_failing"]) if row.get("_decided") else 0.0


def _size(row: dict[Any, Any]) -> str:
    if share := _failures(row):
        arm = "with" if row["_failing"] > 0 else "without"
        return f"{percent(share)} of the trials diverge or blow up only {arm} unlabeled data"
    if pd.isna(row["ci_low"]):
        return "too many trials diverge to tell"
    gain, low, high = (rounded(row[name]) for name in _GAIN)
    text = f"a gain of {gain} ({low} to {high})"
    if "control_mean" in row:
        text += f", from {rounded(row['control_mean'])} to {rounded(row['self_trained_mean'])}"
    return text
