"""Cubes of a sweep that is still running, or was stopped."""

import json
from pathlib import Path

from selftrain.core.files import Digests
from selftrain.pipeline.publishing.opening import open_cube
from selftrain.pipeline.publishing.products import publish_cube
from selftrain.pipeline.publishing.stamps import CUBE, PARTIAL
from selftrain.pipeline.store.index import scan


def unfinished(results: Path) -> dict[str, Path]:
    """The experiments that the latest run has not aggregated, with their cubes' layouts."""
    runs = sorted(results.glob(".work/*/jobs.json"))
    layouts = sorted(runs[-1].parent.glob("aggregate-*.json")) if runs else []
    return {p.stem.removeprefix("aggregate-"): p for p in layouts if not p.with_suffix(".done").exists()}


def publish_partial_cubes(results: Path) -> list[Path]:
    """Aggregate what is stored so far, and return the cubes' folders. A complete cube is never replaced."""
    index, folders = scan(results / "store", "train", Digests(results)), []
    for name, layout in unfinished(results).items():
        folder = results / name / PARTIAL if _is_complete(results / name / CUBE) else results / name
        publish_cube(folder, json.loads(layout.read_text()), index, partial=True)
        folders.append(folder)
    return folders


def _is_complete(path: Path) -> bool:
    if not path.exists():
        return False
    with open_cube(path) as cube:
        return not cube.attrs["partial"]
