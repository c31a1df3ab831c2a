"""`selftrain export`."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import xarray as xr

from selftrain.core.devices import on_device
from selftrain.core.errors import UserError, warn
from selftrain.core.files import remove_abandoned, staged
from selftrain.pipeline.config.locations import RESULTS
from selftrain.pipeline.config.parser import respelled
from selftrain.pipeline.config.yaml_file import scalar
from selftrain.pipeline.jobs.replay import sweep_of, unit_batch
from selftrain.pipeline.results.manifests import CUBE, Manifest, cube_folders
from selftrain.pipeline.results.published import open_published
from selftrain.pipeline.store.index import KEPT
from selftrain.stats import cubes
from selftrain.tasks.classification.exports import writer


def export_model(
    name: str, out: Path, at: list[str], *, folder: Path | None, device: str, force: bool
) -> None:
    if not (RESULTS / name / CUBE).is_file():
        published = (
            ", ".join(published_folder.name for published_folder in cube_folders(RESULTS))
            or "none; run first"
        )
        raise UserError(f"{RESULTS / name / CUBE}: no such cube. The published experiments are: {published}.")
    manifest = Manifest(out, "export")
    earlier = list(manifest.read().get("files", ())) or writer.files_without_manifest(out)
    if out.is_file() or (earlier and not force):
        raise UserError(f"{out}: already exists. Name a new folder, or pass --force to replace an export.")
    if not earlier and (taken := [file for file in writer.FILES if (out / file).exists()]):
        raise UserError(
            f"{out}: is no export, and its {', '.join(taken)} would be in the way. Name a new folder."
        )
    with open_published(RESULTS / name) as cube:
        if cube.task != "classification":
            raise UserError(
                f"{name} has task = {cube.task}, and only a classification has a model to export."
            )
        chosen = _chosen(cube, at)
        sweep, doubts = sweep_of(cube, folder)
        cell, labeled_only, reason = writer.choose(cube, chosen, measured=not doubts)
    if cell["M"] not in sweep.experiment.values("M"):  # more rows have been labeled since
        cell["M"] = sweep.experiment.values("M")[-1]
    for doubt in doubts:
        warn(doubt)
    print(reason, flush=True)
    remove_abandoned(out.absolute().parent)  # where an export has its files until `out` exists
    with staged(out if out.is_dir() else out.absolute().parent) as staging:

        def work(place: str, or_cpu: bool) -> list[str]:
            with unit_batch(sweep, 0, cell, place, or_cpu, earlier_stages=False) as batch:
                return writer.export(
                    replace(batch, kept=RESULTS / "store" / KEPT),
                    staging,
                    " ".join([reason, *doubts]),
                    labeled_only=labeled_only,
                )

        lines = on_device(device, work)
        if not manifest.path.exists():
            manifest.adopt(earlier)
        manifest.publish(staging, "", out)
    print(*lines, f"Wrote {out.resolve()}/; its README.md shows how to load the model.", sep="\n")


def _chosen(cube: xr.Dataset, at: list[str]) -> dict[str, Any]:
    chosen = {}
    for text in (part for item in at for part in item.split(",")):
        ((axis, value),) = respelled(dict([text.strip().partition("=")[::2]]), cubes.axes(cube)).items()
        if axis not in cubes.axes(cube):
            raise UserError(f"--at {text}: should be AXIS=VALUE, with one of: {', '.join(cubes.axes(cube))}.")
        levels = cube[axis].to_numpy().tolist()
        chosen[axis] = value if value in levels else scalar(value)
        if chosen[axis] not in levels and (axis, chosen[axis]) != ("M", 0):
            raise UserError(f"--at {text}: the cube has only {axis} = {levels}.")
    return chosen
