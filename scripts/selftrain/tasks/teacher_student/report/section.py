"""What any sweep shows, and how often and with how many labels the teacher is recovered."""

from functools import partial

import xarray as xr

from selftrain.core.text import rounded
from selftrain.plots.analyses import estimate_chart
from selftrain.report import general, sections
from selftrain.report.sections import Section
from selftrain.stats import cubes
from selftrain.stats.intervals import clopper_pearson
from selftrain.stats.summary import is_skewed, points, ruled
from selftrain.tasks.teacher_student.report import wording
from selftrain.tasks.teacher_student.report.boundary import SUCCESS, phase_boundary, successes

FEWEST_FOR_CURVE = 4  # values of N


def section(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    cube = wording.with_phrases(cube)
    content = general.section(cube, summary, wording.why_no_gain, every_metric=False)
    content += Section(terms=wording.TERMS)
    boundary = _boundary(cube, summary) if cube.sizes["N"] > 1 else Section()
    # The boundary is read off the shares of successes. Along few values of N, it says all that they would.
    is_told = boundary.figures or (boundary.findings and cube.sizes["N"] < FEWEST_FOR_CURVE)
    return content + (boundary if is_told else _successes(cube, summary) + boundary)


def _successes(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    """Where trials either recover the teacher or miss it widely, no mean or median tells how many do."""
    wins = successes(cube).sum("trial")
    trials = summary["trials_computed"]
    if not (is_skewed(points(summary, "error")) and ((wins > 0) & (wins < trials)).any()):
        return Section()
    if not cubes.swept_axes(cube):
        return Section(
            [f"{wins.item():.0f} of {trials.item():,} trials reach a relative error of {SUCCESS}."]
        )
    share = clopper_pearson(wins.to_numpy(), trials.to_numpy())
    dims = trials.dims
    shares = summary[ruled(summary)].assign_coords(trials.coords)
    shares = shares.assign(share=(dims, share.value), ci_low=(dims, share.low), ci_high=(dims, share.high))
    note = f"The share of trials that reach a relative error of {SUCCESS}, with its 95% interval."
    chart = partial(
        estimate_chart,
        "successes",
        cube,
        summary,
        shares,
        column="share",
        label="Share of successes",
        note=note,
        reference=0.5,
    )
    return Section(figures=[chart])


def _boundary(cube: xr.Dataset, summary: xr.Dataset) -> Section:
    boundary = phase_boundary(cube)
    table = sections.table_of(boundary)
    tables = {"phase_boundary": table}
    crossed = table.dropna(subset="boundary")
    if crossed.empty:
        return Section(tables=tables)
    low, high = crossed["boundary_ci_low"], crossed["boundary_ci_high"]
    ends = f"{rounded(low.min())} and {rounded(high.max())}"
    finding = f"Half of the trials reach a relative error of {SUCCESS} at "
    if low.isna().any():
        finding += (
            f"N ≈ {sections.span(crossed['boundary'])}, with an interval that may reach beyond the swept N"
        )
    elif (high > 1.5 * low).any():
        finding += f"some N between {ends}"
    else:
        finding += f"N ≈ {sections.span(crossed['boundary'])} (between {ends})"
    if len(crossed) < len(table):
        finding += f", in the {len(crossed):,} of {len(table):,} settings where the swept N bracket it"
    if len(crossed) < 2 or low.isna().any() or not low.max() > high.min():  # no setting clearly moves it
        return Section([f"{finding}."], tables)
    note = f"The N at which half of the trials reach a relative error of {SUCCESS}, with its 95% interval."
    chart = partial(
        estimate_chart,
        "boundary",
        cube,
        summary,
        boundary,
        column="boundary",
        label="Labeled samples needed",
        note=note,
    )
    return Section([f"{finding}."], tables, figures=[chart])
