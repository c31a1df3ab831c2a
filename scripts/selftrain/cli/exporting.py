"""`selftrain export`."""

import os
import shutil
import sys
import warnings
from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from selftrain.core.errors import UserError
from selftrain.core.files import temporary_beside
from selftrain.pipeline.config.locations import RESULTS
from selftrain.pipeline.config.parsing import SPELLINGS
from selftrain.pipeline.config.reading import scalar
from selftrain.pipeline.publishing.opening import open_cube
from selftrain.pipeline.publishing.stamps import CUBE, cube_folders
from selftrain.pipeline.running.replaying import unit_batch
from selftrain.report import cubes
from selftrain.report.tables import write_csv
from selftrain.tasks.classification.export import FILES, export
from selftrain.tasks.classification.report.answer.verdict import answer


def export_model(
    name: str, out: Path, at: list[str], *, folder: Path | None, device: str, force: bool
) -> None:
    if not (RESULTS / name / CUBE).is_file():
        published = ", ".join(found.name for found in cube_folders(RESULTS)) or "none; run first"
        raise UserError(f"{RESULTS / name / CUBE}: no such cube. The published experiments are: {published}.")
    if out.is_file() or (not force and any((out / file).exists() for file in FILES)):
        raise UserError(f"{out}: already exists. Name a new folder, or pass --force to replace an export.")
    with open_cube(RESULTS / name / CUBE) as cube:
        if cube.task != "classification":
            raise UserError(
                f"{name} has task = {cube.task}, and only a classification has a model to export."
            )
        cell, labeled_only, reason = _choice(cube, at)
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always", UserWarning)
            batch, _ = unit_batch(cube, 0, cell, device=device, folder=folder, earlier_stages=False)
    for warning in caught:
        print(f"Warning: {warning.message}", file=sys.stderr)
    if labeled_only:
        (unit,) = batch.cells
        batch = replace(
            batch,
            cells=[replace(unit, settings=unit.settings | {"M": 0, "lam": None})],
            shared=batch.shared | {"algorithm": "weighted"},
        )
    out = out.resolve()
    staging = temporary_beside(out)
    staging.mkdir(parents=True)
    try:
        print(reason, flush=True)
        predictions, lines = export(batch, staging, reason)
        write_csv(predictions, staging / "predictions.csv")
        out.mkdir(exist_ok=True)
        for file in FILES:
            if (staging / file).exists():
                os.replace(staging / file, out / file)
            else:
                (out / file).unlink(missing_ok=True)
    finally:
        shutil.rmtree(staging, ignore_errors=True)
    print(*lines, f"Wrote {out}/; its README.md shows how to load the model.", sep="\n")


def _choice(cube: xr.Dataset, at: list[str]) -> tuple[dict[str, Any], bool, str]:
    """The cell, whether to use its labeled-only model, and why."""
    chosen = {}
    for text in (part for item in at for part in item.split(",")):
        axis, _, value = text.strip().partition("=")
        axis = SPELLINGS.get(axis, axis)
        if axis not in cubes.axes(cube):
            raise UserError(f"--at {text}: should be AXIS=VALUE, with one of: {', '.join(cubes.axes(cube))}.")
        levels = cube[axis].to_numpy().tolist()
        chosen[axis] = value if value in levels else scalar(value)
        if chosen[axis] not in levels and (axis, chosen[axis]) != ("M", 0):
            raise UserError(f"--at {text}: the cube has only {axis} = {levels}.")
    without = chosen.get("M") == 0
    if without:
        del chosen["M"]
    found = answer(cube.sel({axis: [value] for axis, value in chosen.items()}))
    cell = f"the cell {cubes.cell_name(found.cell)}"
    if without:
        return found.cell, True, f"Exporting the labeled-only model of {cell}, as asked."
    if (cubes.settings(cube) | found.cell)["algorithm"] == "certify":
        return found.cell, False, f"Exporting the certified model of {cell}."
    if "M" in chosen or found.verdict == "gain":
        return found.cell, False, f"Exporting the model of {cell}. {found.sentence}"
    way_out = f"To self-train all the same, add --at M={found.cell['M']}."
    return found.cell, True, f"Exporting the labeled-only model of {cell}. {found.sentence} {way_out}"
