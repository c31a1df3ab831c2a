"""What a sweep shows, in a few plain sentences. None states a trend that its own test does not support."""

import math
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.core.text import as_typed, counted, listed, percent, rounded
from selftrain.report.sections import Section, place
from selftrain.stats import cubes, outcomes
from selftrain.stats.axis_effects import AxisEffect, axis_effects, is_positive
from selftrain.stats.estimates import POSITIVE, Estimate
from selftrain.stats.summary import as_table, is_skewed, overlap, statistics


def section(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    findings: list[str | None] = []
    for metric in cubes.metrics(cube)[:1]:
        values = outcomes.settled(cube, cubes.measured(cube, metric))
        cells = statistics(values, overlap(cube)).assign(summary[["trials", "trials_diverged"]].data_vars)
        cells["_floor"] = outcomes.at_floor(cube, metric).sum("trial") > summary["trials_computed"] / 2
        if not cells["_floor"].all() or not cubes.swept_axes(cube):
            findings.append(_strongest_axis(cube, summary, values, is_skewed(cells)))
            findings.append(_extremes(cube, metric, cells))
        findings += [_floor(cube, metric, cells), _worse_than_start(cube, metric)]
    table = as_table(summary)
    warnings = [progress(table), divergence(cube, table), _instability(cube)]
    return Section(
        list(filter(None, findings)),
        warnings=list(filter(None, warnings)),
        details=list(filter(None, [_capped(cube)])),
    )


def progress(table: pd.DataFrame) -> str | None:
    computed, total = table["trials_computed"].sum(), table["trials"].sum()
    if computed == total:
        return None
    return f"These results are partial: {computed:,} of {total:,} trials are computed."


def _strongest_axis(cube: xr.Dataset, summary: xr.Dataset, values: xr.DataArray, skewed: bool) -> str | None:
    ranked = axis_effects(cube, str(values.name))
    ratio = float(overlap(cube).max())
    if not ranked or ranked[0].size == 0:
        return None
    tested = ranked[0].shared.any(axis=0).sum() > 1
    clear = [e for e in ranked if is_positive(e.contrast, len(ranked) * math.comb(len(e.levels), 2), ratio)]
    if tested and not clear:
        words = cubes.words(cube, str(values.name))
        return f"No setting has a clear effect on the {words} in these trials."
    effect = (clear or ranked)[0]
    text = _change(cube, values, effect, skewed)
    swept = cubes.swept_axes(cube)
    if len(swept) == 1:
        text = text[0].upper() + text[1:]
    else:
        close = [
            e.axis
            for e in ranked
            if e is not effect and not is_positive(effect.contrast - e.contrast, 1, ratio)
        ]
        rivals = "vary" if len(ranked) == len(swept) else "can be compared"
        doubt = f", though not clearly more than {listed(close)}" if close and tested else ""
        if effect is ranked[0]:
            lead = f"Of the settings that {rivals}, {effect.axis} matters most{doubt}:"
        else:
            lead = f"Along {effect.axis},"
        text = f"{lead} {text}"
        matched = int(effect.shared.any(axis=1).sum())
        if matched > 1:
            text += ", over all the others"
        elif len(effect.shared) > 1:
            text += ", in the one combination of the others that allows it"
    if confounded := _also_changing(cube, summary, effect):
        verb = "changes" if len(confounded) == 1 else "change"
        text += f" (note that {listed(confounded)} also {verb} with {effect.axis})"
    return f"{text}." if tested else f"{text}; one trial cannot tell this from chance."


def _change(cube: xr.Dataset, values: xr.DataArray, effect: AxisEffect, skewed: bool) -> str:
    """How the two ends of an effect differ, by a statistic that shows it."""
    metric, (best, worst) = str(values.name), effect.ends
    names = [place(cube, {effect.axis: level}) for level in cube[effect.axis].to_numpy()[effect.levels]]
    failed = effect.of(outcomes.sound(cube)["status"] == Status.DIVERGED)
    sign = cubes.direction(cube, metric)
    losses = np.where(failed, np.inf, sign * effect.of(values))
    words = cubes.words(cube, metric)
    middle = np.median(losses, axis=1) if skewed or failed.any() else losses.mean(axis=1)
    if failed[worst].mean() - failed[best].mean() >= 0.25:
        subject = "share of trials that diverge or blow up"
        series = failed.mean(axis=1)
        shown = [percent(share) for share in series]
    elif middle[best] < middle[worst] < np.inf:
        subject = f"{'median' if skewed or failed.any() else 'mean'} {words}"
        series = sign * middle
        shown = [rounded(value, _digits(series[best], series[worst])) for value in series]
    else:
        return f"the {words} tends to be better{names[best]} than{names[worst]}"
    verb = "ranges"
    ordered = pd.Series(series)
    if cubes.is_numeric(cube, effect.axis) and (
        ordered.is_monotonic_increasing or ordered.is_monotonic_decreasing
    ):
        verb = "rises" if ordered.is_monotonic_increasing else "falls"
    first, last = (f"{shown[end]}{names[end]}" for end in sorted(effect.ends))
    return f"the {subject} {verb} from {first} to {last}"


def _also_changing(cube: xr.Dataset, summary: xr.Dataset, effect: AxisEffect) -> list[str]:
    """Settings that a rule derives from an axis, such as an automatic step size, which may be the cause."""
    axis = effect.axis
    changing = []
    for name in cubes.cell_variables(cube):
        if name.endswith("_used") and name != f"{axis}_used" and axis in summary[name].dims:
            one, other = (summary[name].isel({axis: effect.levels[end]}, drop=True) for end in effect.ends)
            if (abs(one - other) > 1e-6 * abs(one)).any():
                changing.append(name)
    return changing


def _extremes(cube: xr.Dataset, metric: str, cells: xr.Dataset) -> str | None:
    table = as_table(cells).dropna(subset="mean")
    if table.empty:
        return None
    centre = "median" if is_skewed(table) else "mean"
    # Records keep each column's type; a row of a numeric table would turn them all into floats.
    low, high = table.loc[[table[centre].idxmin(), table[centre].idxmax()]].to_dict("records")
    words = f"{centre} {cubes.words(cube, metric)}"
    digits = _digits(low[centre], high[centre])

    def describe(cell: dict[Any, Any]) -> str:
        if cell["_floor"] and len(table) > 1:
            return f"{rounded(cell[centre])}, at the floor that tol sets"
        text = rounded(cell[centre], digits) + place(cube, cell)
        if cell["trials_diverged"] and len(table) > 1:
            text += f" (without {counted(cell['trials_diverged'], 'trial')} that diverged)"
        return text

    if len(table) == 1:
        text = f"The {words} is {describe(low)}, over {counted(low['count'], 'trial')}"
        if centre == "median":
            first, third, mean = (rounded(low[name]) for name in ("q25", "q75", "mean"))
            text += f" (quartiles {first} and {third}; mean {mean})"
        elif low["count"] > 1:
            least = max(low["ci_low"], 0) if low["min"] >= 0 else low["ci_low"]
            text += f" (95% interval {rounded(least)} to {rounded(low['ci_high'])})"
        return f"{text}."
    if low[centre] == high[centre]:
        return f"The {words} is {rounded(low[centre])} in every setting that has results."
    better = cube[metric].attrs.get("better")
    good, bad = ("best", "worst") if better else ("lowest", "highest")
    best, worst = (high, low) if better == "higher" else (low, high)
    text = f"The {good} {words} is {describe(best)}; the {bad} is {describe(worst)}"
    if centre == "median" and low["q75"] >= high["q25"]:
        text += "; their quartiles overlap"
    elif centre == "mean" and low["ci_high"] >= high["ci_low"]:
        text += "; their 95% intervals overlap"
    return f"{text}."


def _floor(cube: xr.Dataset, metric: str, cells: xr.Dataset) -> str | None:
    count = int(cells["_floor"].sum())
    if not count:
        return None
    where = "" if cells["_floor"].all() else f"in {count:,} of {cells['_floor'].size:,} settings "
    highest = rounded(float(cells["median"].where(cells["_floor"]).max()), 2)
    text = (
        f"{where}the {cubes.words(cube, metric)} lies at the floor that tol sets (medians up to {highest}): "
        "training stopped while it was still closing in, so differences count as ties until you lower tol."
    )
    return text[0].upper() + text[1:]


def _worse_than_start(cube: xr.Dataset, metric: str) -> str | None:
    if f"initial_{metric}" not in cubes.trial_variables(cube):
        return None
    start, end = (cubes.measured(outcomes.sound(cube), name) for name in (f"initial_{metric}", metric))
    change = statistics(cubes.direction(cube, metric) * (end - start))
    table = as_table(
        change.assign(_start=statistics(start)["mean"], _end=statistics(end)["mean"], trials=change["count"])
    )
    worse = table[Estimate.from_columns(table).lies_in(POSITIVE)]
    if worse.empty:
        return None
    row = max(worse.to_dict("records"), key=lambda cell: cell["mean"])
    if len(table) > 1:
        where = f" in {len(worse):,} of {len(table):,} settings, most of all{place(cube, row)}"
    else:
        where = ""
    ends = [rounded(row[name], _digits(row["_start"], row["_end"])) for name in ("_start", "_end")]
    words = cubes.words(cube, metric)
    return f"Training leaves the {words} worse than at the start{where}: from {ends[0]} to {ends[1]}."


def divergence(cube: xr.Dataset, table: pd.DataFrame) -> str | None:
    diverged, computed = table["trials_diverged"], table["trials_computed"]
    if not diverged.any():
        return None
    if diverged.sum() == computed.sum():
        return "Every computed trial diverged, so there are no means."
    text = f"{share(diverged.sum(), computed.sum())} diverged"
    if cubes.swept_axes(cube):
        text += f", in {np.count_nonzero(diverged):,} of {len(table):,} settings"
        if lost := np.count_nonzero((diverged == computed) & (computed > 0)):
            text += f" (every trial in {lost:,} of them)"
    return f"{text}; the means leave them out."


def _instability(cube: xr.Dataset) -> str:
    blown = outcomes.blown_up(cube)
    sentences = []
    if count := int(blown.sum()):
        largest = rounded(float(cube["error"].where(blown).max()))
        sentences.append(
            f"{counted(count, 'trial')} blew up without diverging, to an error of up to {largest}."
        )
    failed = blown | (cube["status"] == Status.DIVERGED)
    if cube.sizes.get("eta", 0) > 1 and cubes.is_numeric(cube, "eta") and failed.any():
        first = int(failed.any([axis for axis in failed.dims if axis != "eta"]).to_numpy().argmax())
        steps = [as_typed(step) for step in cube["eta"].to_numpy()]
        sentences.append(
            f"The largest stable step size is eta = {steps[first - 1]}: at {steps[first]}, trials fail."
            if first
            else f"No swept step size is stable: some trials fail even at eta = {steps[0]}."
        )
    return " ".join(sentences)


def _capped(cube: xr.Dataset) -> str | None:
    """With `tol` at 0, every trial is meant to."""
    status = cube["status"]
    count = int(((status == Status.HIT_MAX_ITERATIONS) & (cubes.setting(cube, "tol") != 0)).sum())
    if count:
        return f"{share(count, int((status != Status.NOT_COMPUTED).sum()))} stopped at max_iterations."
    return None


def _digits(one: float, other: float) -> int:
    """Enough significant digits to tell two numbers apart."""
    return next((n for n in range(3, 9) if rounded(one, n) != rounded(other, n)), 3)


def share(count: int, total: int) -> str:
    return f"{count:,} of {counted(total, 'trial')} ({percent(count / total)})"
