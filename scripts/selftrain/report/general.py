"""The account of any cube."""

import xarray as xr

from selftrain.report import cubes, gains, outcomes, trends
from selftrain.report.accounts import Account
from selftrain.report.findings import findings, progress
from selftrain.report.summary import as_table


def account(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    """What any cube shows, and each analysis that its axes allow."""
    control, treated = cubes.arms(cube)
    said = Account(list(filter(None, [progress(as_table(summary))])))
    if treated and control is not None:
        said += gains.tuned(cube, summary)
    said += Account(findings(cube, summary))
    if treated and (idle := outcomes.unused(cube.isel(M=treated))).any():
        where = "every cell" if idle.all() else f"{int(idle.sum()):,} of the {idle.size:,} cells"
        said += Account([f"The unlabeled rows are unused in {where} with M > 0, as λ = 1 there."])
    if treated and control is not None:
        said += gains.matched(cube, summary)
    if len(treated) >= 3:
        said += trends.scaling(cube, summary)
    return said + trends.best_weight(cube, summary)
