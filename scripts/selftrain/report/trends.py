"""What is said and drawn about the scaling in M and the best λ."""

from functools import partial

import xarray as xr

from selftrain.core.status import Status
from selftrain.core.text import counted
from selftrain.plots.analyses import estimate_chart, scaling_chart
from selftrain.report.sections import Section, span, table_of
from selftrain.stats import cubes, outcomes, sweeps
from selftrain.stats.bootstrap import MOST_DIVERGED
from selftrain.stats.estimates import NEGATIVE, POSITIVE, Estimate
from selftrain.stats.summary import overlap, statistics, summarize

LEAST_R_SQUARED = 0.9  # of a line that is stated or drawn
FEWEST_FOR_EXPONENT = 5  # trials; resampling fewer gives too narrow an interval


def scaling(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    metric = cubes.metrics(cube)[0]
    treated = {"M": cubes.arms(cube)[1]}
    sound = outcomes.sound(cube)
    fit = sweeps.scaling_fit(sound)
    step = cubes.of_cell(cube, "eta_used", 1).broadcast_like(summary["trials"]).isel(treated)
    same_step = ~(step.max("M") - step.min("M") > 1e-9 * step.max("M"))
    content = Section(tables={"scaling": table_of(fit.assign(same_step=same_step))})
    if sound is not cube:
        summary = summarize(sound)

    levelled = outcomes.levelled(cube, metric).isel(treated)
    x = cubes.numbers(levelled, "M").where(lambda M: M > 0) ** -0.5
    # Each trial's own slope, to a factor: a t test on them holds for however few trials.
    values = sweeps.dependable(levelled, metric)
    slopes = ((x - x.mean("M")) * (values - values.isel(M=0, drop=True))).sum("M", skipna=False)
    test = statistics(slopes, float(overlap(cube).max()))
    idle = outcomes.unused(levelled).broadcast_like(step).all("M")
    lost = (levelled["status"] == Status.DIVERGED).any(["M", "trial"]) & fit["slope"].isnull()
    slope = Estimate.from_columns(test)
    fit = fit.assign(_same=same_step, _lost=lost, _idle=idle, _trials=test["count"])
    curves = table_of(fit.assign(_falls=slope.lies_in(POSITIVE), _rises=slope.lies_in(NEGATIVE)))
    curves = curves[~curves["_idle"]]
    fitted = curves[curves["_same"] & (curves["_trials"] > 1)]
    words = cubes.words(cube, metric)
    clear = fitted[fitted["_falls"] | fitted["_rises"]].dropna(subset="r_squared")
    sentences = [f"The mean {words} shows no clear trend in M."] if len(fitted) else []
    if len(clear):
        falls, rises = int(clear["_falls"].sum()), int(clear["_rises"].sum())
        text = f"As M grows, the mean {words} {'falls' if falls else 'rises'}"
        if len(fitted) > 1:
            text += f" in {falls or rises:,} of {len(fitted):,} curves"
            text += f" and rises in {rises:,}" if falls and rises else ""
        lines = clear[clear["r_squared"] >= LEAST_R_SQUARED]
        if len(lines):
            which = "that" if len(lines) == len(clear) else f"{len(lines):,} of them"
            text += f"; a line in 1/√M fits {which} with R² = {span(lines['r_squared'], 2)}"
        else:
            text += ", but not along a line in 1/√M"
        known = (clear["exponent_ci_high"] - clear["exponent_ci_low"] < 1) & (
            clear["_trials"] >= FEWEST_FOR_EXPONENT
        )
        if known.any():
            exponents = span(clear["exponent"][known], 2)
            text += f"; where the data pin it down, the best exponent p of 1/M^p is {exponents}"
        sentences = [f"{text}."]
    reasons = {
        "the step size changes with M; set eta": ~curves["_same"],
        "over a tenth of the trials diverge or blow up at some M": curves["_same"] & curves["_lost"],
    }
    for reason, left_out in reasons.items():
        if count := int(left_out.sum()):
            sentences.append(f"No trend in M is fitted to {counted(count, 'curve')}, as {reason}.")
    if sentences:
        content.findings.append(" ".join(sentences))
    is_clear = slope.lies_in(POSITIVE) | slope.lies_in(NEGATIVE)
    holds = same_step & ~idle & is_clear & (fit["r_squared"] >= LEAST_R_SQUARED)
    if holds.any():
        notes = ["Blown-up trials count as diverged."] if sound is not cube else []
        notes += [] if holds.all() else ["A line is drawn only where there is a clear trend that it fits."]
        standing = summary["trials_diverged"] <= MOST_DIVERGED * summary["trials_computed"]
        summary = summary.assign({f"{metric}_mean": summary[f"{metric}_mean"].where(standing)})
        content.figures.append(
            partial(scaling_chart, "scaling", sound, summary, metric, fit.where(holds), *notes)
        )
    return content


def best_weight(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    if cube.sizes.get("lam", 0) < 2 or not cubes.is_numeric(cube, "lam"):
        return Section()
    best = sweeps.best_lam(cube)
    levelled = outcomes.levelled(cube, cubes.metrics(cube)[0])
    tables = {"best_lam": table_of(best)}
    if levelled is not cube:
        best = sweeps.best_lam(levelled)
    table = table_of(best)
    if table["best_lam"].isna().all():
        return Section(tables=tables)
    clear = table[table["best_lam_ci_low"] == table["best_lam_ci_high"]]
    if clear.empty:
        return Section(tables=tables, details=["No swept λ is clearly the best."])
    finding = f"The best swept λ is {span(clear['best_lam'])}"
    if len(table) > 1:
        finding += f", in the {len(clear):,} of {len(table):,} settings where one is clearly best"
    note = "The swept λ with the best mean, and its 95% interval."
    plot = partial(
        estimate_chart, "best_lam", cube, summary, best, column="best_lam", label="Best λ", note=note
    )
    # A figure is for a best λ that moves with another setting, and that the table shows too.
    has_trend = clear["best_lam"].nunique() > 1 and cube.sizes["lam"] > 2 and levelled is cube
    return Section([f"{finding}."], tables, [plot] if has_trend else [])
