"""The section of the report that any cube gets."""

import xarray as xr

from selftrain.report import gains, trends
from selftrain.report.findings import findings, progress
from selftrain.report.sections import Section
from selftrain.stats import cubes, outcomes
from selftrain.stats.summary import as_table


def section(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    """What any cube shows, and each analysis that its axes allow."""
    control, treated = cubes.arms(cube)
    content = Section(list(filter(None, [progress(as_table(summary))])))
    if treated and control is not None:
        content += gains.tuned(cube, summary)
    content += Section(findings(cube, summary))
    if treated and (idle := outcomes.unused(cube.isel(M=treated))).any():
        where = "every cell" if idle.all() else f"{int(idle.sum()):,} of the {idle.size:,} cells"
        content += Section([f"The unlabeled rows are unused in {where} with M > 0, as λ = 1 there."])
    if treated and control is not None:
        content += gains.matched(cube, summary)
    if len(treated) >= 3:
        content += trends.scaling(cube, summary)
    return content + trends.best_weight(cube, summary)
