"""What a cube says about the bounds, in plain sentences."""

import pandas as pd
import xarray as xr

from selftrain.core.status import Status
from selftrain.core.text import cell_name
from selftrain.semi_supervised import algorithms
from selftrain.stats import cubes
from selftrain.tasks.classification.report.bounds import tables


def findings(cube: xr.Dataset, compared: pd.DataFrame, assumed: pd.DataFrame) -> list[str]:
    sentences = [
        *_certificate(cube),
        _best_ratio(cube, assumed),
        *_violations(cube, compared),
        _too_weak(cube),
    ]
    return [sentence for sentence in sentences if sentence]


def _at(cube: xr.Dataset, row: dict) -> str:
    place = cell_name({axis: row[axis] for axis in cubes.swept_axes(cube)})
    return f" at {place}" if place else ""


def _certificate(cube: xr.Dataset) -> list[str]:
    """One sentence, and then its conditions."""
    certified = cubes.measured(cube, "certified_error")
    columns = {
        "bound": certified.median("trial"),
        "risk": (1 - cube["accuracy"]).where(certified.notnull()).median("trial"),
        "guessing": tables.guessing_error(cube),
    }
    cells = xr.Dataset(columns).to_dataframe(cubes.axes(cube)).reset_index().dropna(subset="bound")
    if cells.empty:
        return []
    row = cells.nsmallest(1, "bound").to_dict("records")[0]
    settings = cubes.settings(cube) | row
    finding = (
        f"Certificate{_at(cube, row)}: with probability {1 - settings['failure_probability']:g}, "
        f"the last model's error is at most {row['bound']:.3f}, "
        f"against a measured {row['risk']:.3f} (medians of the trials)."
    )
    text = ""
    if row["bound"] >= row["guessing"]:
        text += f" That is vacuous, as guessing errs with {row['guessing']:.2f}."
    if len(cells) > 1:
        text += f" It is the lowest of {len(cells)} settings, and the probability holds for each on its own."
    text += (
        " It is Theorem 1, which assumes independent rows, and that the model fits wrong labels at least as "
        "well on its training rows as on fresh ones (Assumption 1)."
    )
    if algorithms.named(settings["algorithm"]).uses_pool:
        text += (
            " On pseudo-labels the theorem bounds only the disagreement with the teacher, "
            "so the teacher's error is added."
        )
    return [finding, text.strip()]


def _best_ratio(cube: xr.Dataset, assumed: pd.DataFrame) -> str | None:
    if assumed.empty:
        return None
    row = assumed.nsmallest(1, "best_error").to_dict("records")[0]
    if cube.sizes.get("noise_ratio", 1) > 1:
        opening = f"is best met{_at(cube, row)},"
    else:
        opening = f"is met{_at(cube, row)}"
    vacuous = ", which is vacuous" if row["best_error"] >= row["guessing_error"] else ""
    given = cubes.settings(cube)["epsilon"] != "measured" and tables.uses_pool(cube)
    source = "as configured" if given else "the largest of the trials"
    return (
        f"Assumption 2 {opening} with ε = {row['epsilon']:.3g} ({source}) "
        f"and gives the bound E* = {row['best_error']:.3g}{vacuous}."
    )


def _violations(cube: xr.Dataset, compared: pd.DataFrame) -> list[str]:
    sentences = []
    for standing, subject in (("proved", "proved bounds"), ("claimed", "bounds that the paper only claims")):
        rows = compared[compared["standing"] == standing] if len(compared) else compared
        if rows.empty:
            continue
        clauses = []
        for name, own in rows[rows["violations"] > 0].groupby("bound", sort=False):
            row = own.nlargest(1, "share_violated").to_dict("records")[0]
            where = f"iteration {row['iteration']}{_at(cube, row)}"
            clauses.append(
                f"{cube[name].long_name} in up to {row['violations']} of {row['trials']} trials ({where})"
            )
        if clauses:
            sentences.append(f"Of the {subject}, the risk exceeds: {'; '.join(clauses)}.")
        else:
            empty = " All of them are vacuous here." if (rows["share_vacuous"] == 1).all() else ""
            sentences.append(f"The risk exceeds none of the {subject}, in any trial.{empty}")
    return sentences


def _too_weak(cube: xr.Dataset) -> str | None:
    weak = int((cube["status"] == Status.TEACHER_TOO_WEAK).sum())
    if not weak:
        return None
    return (
        f"In {weak:,} trials the teacher was too weak for Algorithm 2: its error on the validation rows "
        "was at least r/(1+r), which leaves no room for random labels. "
        "They are scored as they then stood. "
        "Raise noise_ratio, or N for a better first model."
    )
