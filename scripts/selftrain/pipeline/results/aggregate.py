"""Makes an experiment's cube under a temporary name, and publishes it by atomic replacement."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from selftrain.core.files import Digests, replacing, staged
from selftrain.core.task import STAGES
from selftrain.core.user_code import tracker
from selftrain.pipeline.plan.source import digest_of, write_files
from selftrain.pipeline.results.cube import write_cube
from selftrain.pipeline.results.manifests import (
    CUBE,
    OWN_CODE,
    PARTIAL,
    PENDING,
    STORED_FLAGS,
    Manifest,
    snapshot_name,
)
from selftrain.pipeline.store.index import scan
from selftrain.pipeline.store.parts import record_of


def publish_cube(results: Path, folder: Path, order: dict[str, Any], *, partial: bool = False) -> None:
    """`order` is what the planner left in the experiment's `PENDING` file."""
    layout = order["layout"]
    digests = Digests(results)
    code_folder = results.parent / layout["code_folder"]
    index = scan(results / "store", "train", digests if partial else None).usable(code_folder, digests)
    index = index.holding(layout["cells"], layout["trials"])
    attrs = {"source": order["source"], "user_files": json.dumps(index.loaded(), sort_keys=True)}
    modules = {name: text.encode("latin-1") for name, text in order["modules"].items()}
    for name in index.loaded():
        if name.endswith(".py") and (path := tracker.path_of(name, code_folder)).is_file():
            modules[snapshot_name(name)] = path.read_bytes()
    if modules:
        attrs["user_source"] = _keep_own_code(results, modules)
    with staged(folder) as staging:
        with replacing(staging / CUBE) as temporary:
            described = layout | {"attrs": layout["attrs"] | attrs}
            absent = write_cube(
                temporary, described, index, _earlier_records(results, layout), partial=partial
            )
        key = "" if partial else order["key"]
        Manifest(folder, "cube").publish(staging, key, results, partial=absent > 0, parts=index.checksum())
    if not partial:
        for product in ("figures", "cube"):
            Manifest(folder / PARTIAL, product).remove()
        (results / STORED_FLAGS).mkdir(parents=True, exist_ok=True)
        for stage in layout["units"]:
            (results / STORED_FLAGS / f"{stage}-{folder.name}.done").touch()
        (folder / PENDING).unlink(missing_ok=True)


def _earlier_records(results: Path, layout: dict[str, Any]) -> Iterator[dict[str, Any]]:
    """How the stages before `train` were computed. They may use libraries that it does not."""
    for stage in STAGES[:-1]:
        index = scan(results / "store", stage).holding(layout["units"].get(stage, ()), layout["trials"])
        for group in index.groups:
            yield record_of(group.parts[0])


def _keep_own_code(results: Path, modules: dict[str, bytes]) -> str:
    """Copy the user's modules for archives, and return the name of their folder."""
    folder = results / OWN_CODE / digest_of(modules)
    if not folder.exists():
        with staged(folder.parent) as staging, suppress(OSError):  # another job may have been quicker
            write_files(staging, modules)
            os.rename(staging, folder)
    return folder.name


def publish_partial_cubes(results: Path) -> list[Path]:
    """Aggregate what is stored so far, and return the cubes' folders. A complete cube is never replaced."""
    folders = []
    for pending in sorted(results.glob(f"*/{PENDING}")):
        folder = pending.parent
        if (folder / CUBE).exists() and not Manifest(folder, "cube").read().get("partial"):
            folder /= PARTIAL
        publish_cube(results, folder, json.loads(pending.read_bytes()), partial=True)
        folders.append(folder)
    return folders
