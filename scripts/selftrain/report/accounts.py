"""What is said, tabulated and drawn about a cube, beside its summary and its standard figures."""

from dataclasses import dataclass, field
from functools import partial

import pandas as pd
import xarray as xr

from selftrain.report import cubes
from selftrain.report.analysis import figures, sweeps
from selftrain.report.findings import findings
from selftrain.report.saving import Drawing


@dataclass(frozen=True)
class Account:
    findings: list[str] = field(default_factory=list)
    tables: dict[str, pd.DataFrame] = field(default_factory=dict)  # by the name of their CSV file
    leading: list[Drawing] = field(default_factory=list)  # before the standard figures
    further: list[Drawing] = field(default_factory=list)  # after them

    def __add__(self, other: "Account") -> "Account":
        return Account(
            self.findings + other.findings,
            self.tables | other.tables,
            self.leading + other.leading,
            self.further + other.further,
        )


def general(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    """What any cube shows, and each analysis that its axes allow."""
    said = Account(findings(cube, summary))
    if "M" in cube.dims and cubes.is_numeric(cube, "M"):
        positive = int((cube["M"] > 0).sum())
        if positive and 0 in cube["M"]:
            said += _gain(cube, summary)
        if positive >= 3:
            said += _scaling(cube, summary)
    return said + best_weight(cube, summary)


def table_of(data: xr.Dataset) -> pd.DataFrame:
    if not data.dims:
        return pd.DataFrame({name: [value.item()] for name, value in data.items()})
    return data.to_dataframe(dim_order=next(iter(data.values())).dims).reset_index()


def span(values: pd.Series, digits: int = 3) -> str:
    low, high = (cubes.number(value, digits) for value in (values.min(), values.max()))
    return low if low == high else f"{low} to {high}"


def _gain(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    gain = sweeps.paired_gain(cube)
    table, words = table_of(gain), cubes.words(cube, gain.attrs["metric"])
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
    plots: list[Drawing] = (
        [partial(figures.gain_plot, cube, summary, gain)] if table["gain"].notna().any() else []
    )
    return Account([" ".join(sentences)] if sentences else [], {"gain": table}, further=plots)


def _scaling(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    fit = sweeps.scaling_fit(cube)
    table = table_of(fit)
    if table["r_squared"].isna().all():
        return Account(tables={"scaling": table})
    finding = f"A line in 1/√M fits the mean {cubes.words(cube, fit.attrs['metric'])} with R² = "
    finding += span(table["r_squared"], 2)
    if len(narrow := table[table["exponent_ci_high"] - table["exponent_ci_low"] < 1]):
        finding += (
            f"; where the data pin it down, the best exponent p of 1/M^p is {span(narrow['exponent'], 2)}"
        )
    plot = partial(figures.scaling_plot, "scaling", cube, summary, fit.attrs["metric"], fit)
    return Account([f"{finding}."], {"scaling": table}, further=[plot])


def best_weight(cube: xr.Dataset, summary: xr.Dataset) -> Account:
    if cube.sizes.get("lam", 0) < 2 or not cubes.is_numeric(cube, "lam"):
        return Account()
    best = sweeps.best_lam(cube)
    table = table_of(best)
    if table["best_lam"].isna().all():
        return Account(tables={"best_lam": table})
    clear = table[table["best_lam_ci_low"] == table["best_lam_ci_high"]]
    finding = (
        f"The best swept λ is {span(clear['best_lam'])}" if len(clear) else "No swept λ is clearly the best"
    )
    if len(clear) and len(table) > 1:
        finding += f", in the {len(clear)} of {len(table)} settings where one is clearly best"
    words = r"Best $\lambda$", "The swept λ with the best mean, and its 95% interval."
    plot = partial(figures.located_plot, cube, summary, best, "best_lam", "lam", words)
    return Account([f"{finding}."], {"best_lam": table}, further=[plot])
