"""What any sweep shows, and how often and with how many labels the teacher is recovered."""

from functools import partial

import xarray as xr
from scipy.special import betaincinv

from selftrain.report import accounts, cubes, general
from selftrain.report.accounts import Account
from selftrain.report.analysis.figures import interval_plot
from selftrain.report.summary import is_skewed, points, ruled
from selftrain.tasks.teacher_student.report.boundary import SUCCESS, phase_boundary, successes


def account(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    said = general.account(cube, summary) + _successes(cube, summary)
    return said + _boundary(cube, summary) if cube.sizes["N"] > 1 else said


def _successes(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    """Where trials either recover the teacher or miss it widely, no mean or median tells how many do."""
    wins, trials = successes(cube).sum("trial"), summary["trials_computed"]
    if not (is_skewed(points(summary, "error")) and ((wins > 0) & (wins < trials)).any()):
        return Account()
    if not cubes.swept_axes(cube):
        return Account([f"{wins.item():.0f} of {trials.item():,} trials reach error {SUCCESS}."])
    shares = summary[ruled(summary)].assign(
        share=wins / trials.where(trials > 0),
        ci_low=betaincinv(wins, trials - wins + 1, 0.025).where(wins > 0, 0).where(trials > 0),
        ci_high=betaincinv(wins + 1, trials - wins, 0.975).where(wins < trials, 1).where(trials > 0),
    )
    words = "Share of successes", f"The share of trials that reach error {SUCCESS}; exact 95% interval."
    columns = "share", "ci_low", "ci_high"
    return Account(further=[partial(interval_plot, "successes", cube, summary, shares, columns, words, 0.5)])


def _boundary(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    boundary = phase_boundary(cube)
    table = accounts.table_of(boundary)
    tables, crossed = {"phase_boundary": table}, table.dropna(subset="boundary")
    if crossed.empty:
        return Account(tables=tables)
    low, high = crossed["boundary_ci_low"], crossed["boundary_ci_high"]
    ends = f"{cubes.number(low.min())} and {cubes.number(high.max())}"
    finding = f"Half of the trials reach error {SUCCESS} at "
    if low.isna().any():
        finding += (
            f"N ≈ {accounts.span(crossed['boundary'])}, with an interval that may reach beyond the swept N"
        )
    elif (high > 1.5 * low).any():
        finding += f"some N between {ends}"
    else:
        finding += f"N ≈ {accounts.span(crossed['boundary'])} (between {ends})"
    if len(crossed) < len(table):
        finding += f", in the {len(crossed):,} of {len(table):,} settings where the swept N bracket it"
    if not cubes.swept_axes(cube.isel(N=[0])):
        return Account([f"{finding}."], tables)
    words = (
        "Labeled samples needed",
        f"The N at which half of the trials reach error {SUCCESS}; 95% interval.",
    )
    columns = "boundary", "boundary_ci_low", "boundary_ci_high"
    plot = partial(interval_plot, "boundary", cube, summary, boundary, columns, words)
    return Account([f"{finding}."], tables, further=[plot])
