"""What any sweep shows, and how many labels recover the teacher."""

from functools import partial

import xarray as xr

from selftrain.report import accounts
from selftrain.report.accounts import Account
from selftrain.report.analysis.figures import located_plot
from selftrain.tasks.teacher_student.report.boundary import SUCCESS, phase_boundary


def account(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    said = accounts.general(cube, summary)
    if cube.sizes["N"] == 1:
        return said
    boundary = phase_boundary(cube)
    said.tables["phase_boundary"] = table = accounts.table_of(boundary)
    if crossed := int(table["boundary"].notna().sum()):
        finding = f"Half of the trials reach error {SUCCESS} at N ≈ {accounts.span(table['boundary'])}"
        if crossed < len(table):
            finding += f", in the {crossed} of {len(table)} settings where the swept N bracket it"
        words = (
            "Labeled samples needed",
            f"The N at which half of the trials reach error {SUCCESS}; 95% interval.",
        )
        plot = partial(located_plot, cube, summary, boundary, "boundary", "N", words, against="d")
        said += Account([f"{finding}."], further=[plot])
    return said
