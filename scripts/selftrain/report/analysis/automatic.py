"""Runs each analysis that a cube's axes allow, for its tables, figures and findings."""

from dataclasses import dataclass
from functools import partial

import pandas as pd
import xarray as xr

from selftrain.report import cubes
from selftrain.report.analysis import baselines, figures, fits, sweeps
from selftrain.report.saving import Drawing


@dataclass(frozen=True)
class Analysis:
    name: str  # of its CSV file
    table: pd.DataFrame
    finding: str | None
    plot: Drawing | None


def analyses(cube: xr.Dataset, summary: xr.Dataset) -> list[Analysis]:
    found = []
    positive = int((cube["M"] > 0).sum())
    if baselines.has_baseline(cube, cubes.metrics(cube)[0]):
        # The answer words and draws these two.
        if positive:
            found.append(Analysis("gain", _table(sweeps.paired_gain(cube)), None, None))
        if positive >= 3:
            found.append(Analysis("scaling", _table(sweeps.scaling_fit(cube)), None, None))
    else:
        if positive and 0 in cube["M"]:
            found.append(_gain(cube, summary))
        if positive >= 3:
            found.append(_scaling(cube, summary))
    if cube.sizes["lam"] > 1 and cubes.is_numeric(cube, "lam"):
        found.append(_best_lam(cube, summary))
    if cube.sizes["N"] > 1 and "error" in cube:
        found.append(_boundary(cube, summary))
    return found


def _table(data: xr.Dataset) -> pd.DataFrame:
    return data.to_dataframe(dim_order=next(iter(data.values())).dims).reset_index()


def _span(values: pd.Series, digits: int = 3) -> str:
    low, high = (cubes.number(value, digits) for value in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


def _gain(cube: xr.Dataset, summary: xr.Dataset) -> Analysis:
    gain = sweeps.paired_gain(cube)
    table, words = _table(gain), cubes.words(cube, gain.attrs["metric"])
    compared = table.dropna(subset="ci_low")
    better, worse = int((compared["ci_low"] > 0).sum()), int((compared["ci_high"] < 0).sum())
    sentences = []
    if len(compared):
        sentences.append(
            f"Against M = 0 in paired trials, unlabeled data improves the {words} in {better} of "
            f"{len(compared)} cells and worsens it in {worse} (95% intervals, each on its own)."
        )
    if unmatched := int((~table["same_step"]).sum()):
        sentences.append(
            f"{unmatched} cells are not compared with M = 0, as their step size differs; set eta."
        )
    plot = partial(figures.gain_plot, cube, summary, gain) if table["gain"].notna().any() else None
    return Analysis("gain", table, " ".join(sentences) or None, plot)


def _scaling(cube: xr.Dataset, summary: xr.Dataset) -> Analysis:
    fit = sweeps.scaling_fit(cube)
    table = _table(fit)
    if table["r_squared"].isna().all():
        return Analysis("scaling", table, None, None)
    finding = f"A line in 1/√M fits the mean {cubes.words(cube, fit.attrs['metric'])} with R² = "
    finding += _span(table["r_squared"], 2)
    if len(narrow := table[table["exponent_ci_high"] - table["exponent_ci_low"] < 1]):
        finding += (
            f"; where the data pin it down, the best exponent p of 1/M^p is {_span(narrow['exponent'], 2)}"
        )
    plot = partial(figures.scaling_plot, "scaling", cube, summary, fit.attrs["metric"], fit)
    return Analysis("scaling", table, f"{finding}.", plot)


def _best_lam(cube: xr.Dataset, summary: xr.Dataset) -> Analysis:
    best = sweeps.best_lam(cube)
    table = _table(best)
    if table["best_lam"].isna().all():
        return Analysis("best_lam", table, None, None)
    clear = table[table["best_lam_ci_low"] == table["best_lam_ci_high"]]
    finding = "No swept λ is clearly the best."
    if len(clear):
        where = f", in the {len(clear)} of {len(table)} settings where one is clearly best" * (len(table) > 1)
        finding = f"The best swept λ is {_span(clear['best_lam'])}{where}."
    return Analysis(
        "best_lam", table, finding, partial(figures.located_plot, cube, summary, best, "best_lam", "lam")
    )


def _boundary(cube: xr.Dataset, summary: xr.Dataset) -> Analysis:
    boundary = sweeps.phase_boundary(cube)
    table = _table(boundary)
    if not (crossed := int(table["boundary"].notna().sum())):
        return Analysis("phase_boundary", table, None, None)
    where = f", in the {crossed} of {len(table)} settings where the swept N bracket it" * (
        crossed < len(table)
    )
    finding = f"Half of the trials reach error {fits.SUCCESS} at N ≈ {_span(table['boundary'])}{where}."
    return Analysis(
        "phase_boundary",
        table,
        finding,
        partial(figures.located_plot, cube, summary, boundary, "boundary", "N"),
    )
