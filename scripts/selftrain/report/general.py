"""The section of the report that any cube gets."""

from collections.abc import Callable
from dataclasses import replace

import pandas as pd
import xarray as xr

from selftrain.plots.automatic import automatic_charts
from selftrain.report import findings, gains, trends
from selftrain.report.sections import Section
from selftrain.report.terms import TERMS
from selftrain.stats import cubes, outcomes
from selftrain.stats.tuned import tuned_axes

MOST_AXES = 4  # that curves can show together


def why_no_gain(cube: xr.Dataset, cells: pd.DataFrame) -> str:
    """Why unlabeled data may have made no difference in these cells, and what to try."""
    return (
        "Where it made no difference, the labels may already suffice, or the inputs may say nothing about "
        "them. Try fewer labels, more unlabeled data, or more trials."
    )


def section(
    cube: xr.Dataset,
    summary: xr.Dataset,
    explain: Callable[[xr.Dataset, pd.DataFrame], str] = why_no_gain,
    *,
    every_metric: bool = True,
) -> Section:
    """What any cube shows, and each analysis that its axes allow."""
    control, treated = cubes.arms(cube)
    gain = gains.section(cube, summary, explain) if treated and control is not None else Section()
    content = gain + findings.section(cube, summary) + Section(terms=TERMS)
    # Beside the tuned gain, a slice of a large grid at arbitrary settings would say nothing.
    is_grid = bool(gain.figures and tuned_axes(cube)) and len(cubes.swept_axes(cube)) > MOST_AXES
    content.figures.extend(automatic_charts(cube, summary, curves=not is_grid, every_metric=every_metric))
    if treated and (idle := outcomes.unused(cube.isel(M=treated))).any():
        where = "every setting" if idle.all() else f"{int(idle.sum()):,} of the {idle.size:,} settings"
        unused = f"The unlabeled rows are unused in {where} with M > 0, as λ = 1 there."
        if idle.all():
            content.findings.insert(0, unused)
        else:
            content.details.append(unused)
    if len(treated) >= 3:
        content += trends.scaling(cube, summary)
    best_weight = trends.best_weight(cube, summary)
    return content + (replace(best_weight, figures=[]) if is_grid else best_weight)
