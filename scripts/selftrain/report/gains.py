"""What is said and drawn about the gain over M = 0."""

from collections.abc import Callable
from functools import partial

import pandas as pd
import xarray as xr
from scipy.special import bdtr

from selftrain.core.status import Status
from selftrain.core.text import counted, listed
from selftrain.plots.analyses import arms_chart, estimate_chart
from selftrain.report.gain_words import Comparison
from selftrain.report.sections import Section, table_of
from selftrain.stats import cubes, outcomes, sweeps
from selftrain.stats.bootstrap import MOST_DIVERGED
from selftrain.stats.estimates import NEGATIVE, POSITIVE, Estimate
from selftrain.stats.tuned import tuned_axes, tuned_gain

Explanation = Callable[[xr.Dataset, pd.DataFrame], str]  # of the cells that show no difference


def section(cube: xr.Dataset, summary: xr.Dataset, explain: Explanation) -> Section:
    """The gain over a tuned control leads, or without one the gain at equal settings."""
    tuned = _tuned(cube, summary, explain)
    matched = _matched(cube, summary, explain)
    if not tuned.findings:
        return tuned + matched
    return tuned + Section(tables=matched.tables, details=matched.details)


def _is_unused(cube: xr.Dataset) -> bool:
    return bool(outcomes.unused(cube.isel(M=cubes.arms(cube)[1])).all())


def _tuned(cube: xr.Dataset, summary: xr.Dataset, explain: Explanation) -> Section:
    """With each arm at its own best setting."""
    over = [cubes.setting_of(cube, axis) for axis in tuned_axes(cube)]
    if not over:
        return Section()
    metric = cubes.metrics(cube)[0]
    gain = tuned_gain(cube)
    content = Section(tables={"tuned_gain": table_of(gain)})
    judged = table_of(_beyond_floor(gain, tuned_gain, cube)).dropna(subset="ci_low")
    if judged.empty or _is_unused(cube) or outcomes.at_floor(cube, metric).all():
        return content

    comparison = Comparison(cube, metric, judged)
    content += Section([comparison.verdict(), *comparison.sizes()]) + _null_result(comparison, explain)
    if len(comparison.better):
        content.findings.append("The comparison is fair: self-training and its control were tuned alike.")
    content.details.append(f"Self-training and its control were each tuned over {listed(over)}.")
    content.figures.append(partial(arms_chart, "tuned_gain", cube, summary, gain))
    if count := int(judged["trials_diverged"].sum()):
        content.details.append(f"{counted(count, 'scored trial')} diverged, and took the worst value.")
    chosen = set(" ".join(judged["at_edge"]).split())
    if edges := [axis for axis in over if {f"control_{axis}", f"self_trained_{axis}"} & chosen]:
        content.details.append(
            f"A best setting lies at the edge of the grid for {listed(edges)}, "
            "so a wider grid may change the gain."
        )
    return content


def _matched(cube: xr.Dataset, summary: xr.Dataset, explain: Explanation) -> Section:
    """With both arms at the same settings."""
    metric = cubes.metrics(cube)[0]
    sound = outcomes.sound(cube)
    gain = sweeps.paired_gain(sound)
    content = Section(tables={"gain": table_of(gain)})
    judged = table_of(_with_failures(sound, _beyond_floor(gain, sweeps.paired_gain, sound)))
    judged = judged[~judged["_unused"]]
    unmatched = int((~judged["same_step"]).sum())
    judged = judged[judged["same_step"] & (judged["pairs"] + judged["lost"] > 1)]
    if len(judged):
        # Where one arm fails much more often, that decides, and the survivors' gain does not.
        is_even = judged["_failing"].abs() <= MOST_DIVERGED
        judged = judged.assign(
            _better=(is_even & judged["_better"]) | (judged["_decided"] & (judged["_failing"] < 0)),
            _worse=(is_even & judged["_worse"]) | (judged["_decided"] & (judged["_failing"] > 0)),
        )
        comparison = Comparison(cube, metric, judged)
        if tuned_axes(cube):
            verdict = comparison.verdict("Without tuning, at equal settings, unlabeled data")
            content.details.append(" ".join([verdict, *comparison.sizes()]))
        else:
            content += _untuned(comparison) + _null_result(comparison, explain)
    if unmatched:
        content.details.append(
            f"No comparison at equal settings is made in {counted(unmatched, 'setting')}, whose step size is "
            "not the control's; set eta."
        )
    if gain["gain"].count() > 1 and not _is_unused(cube):
        note = "What unlabeled data gains over the control, with its 95% interval. Above zero, it helps."
        if sound is not cube:
            note += " Blown-up trials count as diverged."
        label = f"Gain in {cubes.words(cube, metric)}"
        content.figures.append(
            partial(
                estimate_chart,
                "gain",
                cube,
                summary,
                gain,
                column="gain",
                label=label,
                note=note,
                reference=0,
            )
        )
    return content


def _null_result(comparison: Comparison, explain: Explanation) -> Section:
    """Where that is all there is to say, what to try is the next step."""
    if comparison.alike.empty:
        return Section()
    sentences = [explain(comparison.cube, comparison.alike)]
    return Section(steps=sentences) if len(comparison.alike) == len(comparison.cells) else Section(sentences)


def _untuned(comparison: Comparison) -> Section:
    has_gain = len(comparison.better) > 0
    subject = "Against a control that was not tuned, unlabeled data" if has_gain else "Unlabeled data"
    findings = [comparison.verdict(subject), *comparison.sizes()]
    if has_gain:
        findings.append(
            "Other settings may give the same gain without unlabeled data. To tune the control, sweep one "
            "such as eta or max_iterations."
        )
    return Section(findings)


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
