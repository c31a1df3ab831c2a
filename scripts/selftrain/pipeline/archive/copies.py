"""An archive's cubes, figures, report and store, which are made anew where they show a private path."""

import json
import os
import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import netCDF4
import numpy as np

from selftrain.core.files import Digests, file_digest, read_record, replacing
from selftrain.core.mappings import with_texts
from selftrain.io.cube_file import CubeFile
from selftrain.pipeline.archive.redaction import Redaction
from selftrain.pipeline.archive.user_files import OwnFiles
from selftrain.pipeline.plan.source import PARSED, Source
from selftrain.pipeline.results.keys import report_key
from selftrain.pipeline.results.manifests import CUBE, REPORT, Manifest, exhibits
from selftrain.pipeline.store.index import Group, checksum
from selftrain.pipeline.store.parts import heads_of, read_part, record_of, write_part

# The notes in cubes of format 1 and 2 may quote ids and cells.
_QUOTED_CELLS = re.compile(
    r" Its strangest rows have the ids .*| such as .*(?= are taken as one, which)"
    r"|(?<=skipped) ['\"].*(?= at the end, as a total)|(?<=, as units): .*|(?<=\d in all): .*"
)


def published(
    results: Path, paths: list[Path], own: dict[str, OwnFiles], redaction: Redaction, copy: Path
) -> dict[str, Path]:
    """The files for these `paths`, by their names in `results`. `copy` is a new results folder to work in."""
    for path in paths:
        link = copy / path.relative_to(results)
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(path.absolute())  # publishing replaces a link, and never writes through it
    changed = [name for name, files in own.items() if _redact_cube(copy / name, files.attrs, redaction)]
    source = Source(known=read_record(results / PARSED))
    if changed or _has_other_report(copy, source):
        _redraw(copy, changed, redaction, source)
    files = (path for path in copy.rglob("*") if path.is_file() and not path.is_relative_to(copy / ".work"))
    return {path.relative_to(copy).as_posix(): path for path in files}


def _has_other_report(copy: Path, source: Source) -> bool:
    """Whether the page was made from more than the archive holds, or by other code, which may show more."""
    if not (copy / REPORT).exists():
        return False
    return not Manifest(copy, "report").is_current(report_key(copy, source, Digests(copy)))


def _redraw(copy: Path, changed: list[str], redaction: Redaction, source: Source) -> None:
    from selftrain.pipeline.results import publish  # only now, as it loads matplotlib

    for name in changed:
        if Manifest(copy / name, "figures").path.exists():
            publish.publish_figures(copy, copy / name, source)
    for exhibit, manifest in exhibits(copy).items():
        if not manifest.read()["cubes"].keys().isdisjoint(changed):
            publish.publish_exhibit(copy, exhibit, redaction.value(manifest.read()["spec"]), source)
    if (copy / REPORT).exists():
        publish.publish_report(copy, source)


def _redact_cube(folder: Path, places: dict[str, Any], redaction: Redaction) -> bool:
    """Returns whether the cube had anything to hide. It is written anew, as an edited one keeps old bytes."""
    if not (folder / CUBE).exists():
        return False
    manifest = Manifest(folder, "cube")
    with CubeFile(folder / CUBE) as old:
        attrs = {name: _attribute(name, value, places, redaction) for name, value in old.__dict__.items()}
        texts = {name: np.asarray(v[...], object) for name, v in old.variables.items() if v.dtype is str}
        labels = {name: np.array(redaction.value(array.tolist()), object) for name, array in texts.items()}
        pairs = zip(
            (*old.__dict__.values(), *texts.values()), (*attrs.values(), *labels.values()), strict=True
        )
        if all(np.array_equal(before, after) for before, after in pairs):
            return False
        was_intact = manifest.is_intact()
        with replacing(folder / CUBE) as temporary, CubeFile(temporary, "w") as new:
            _copy(old, new, attrs, labels)
    if was_intact:
        manifest.amend(files={CUBE: file_digest(folder / CUBE)})
    return True


def _attribute(name: str, value: Any, places: dict[str, Any], redaction: Redaction) -> Any:
    if not isinstance(value, str):
        return value
    if value.startswith(("{", "[")):
        with suppress(ValueError):
            old = json.loads(value)
            new = places.get(name, redaction.value(old))
            if name in ("notes", "pools"):
                new = with_texts(new, lambda text: _QUOTED_CELLS.sub("", text))
            if name == "config":
                new["experiments"] = dict.fromkeys(old["experiments"], places["settings"])
            return value if new == old else json.dumps(new)
    return places.get(name, redaction.text(value))


def _copy(old: netCDF4.Dataset, new: netCDF4.Dataset, attrs: dict[str, Any], labels: dict[str, Any]) -> None:
    old.set_auto_maskandscale(False)
    new.setncatts(attrs)
    for name, dimension in old.dimensions.items():
        new.createDimension(name, len(dimension))
    for name, variable in old.variables.items():
        about = variable.__dict__
        fill = about.pop("_FillValue", False)
        copied = new.createVariable(name, variable.dtype, variable.dimensions, fill_value=fill)
        copied.setncatts(about)
        if name in labels:
            copied[...] = labels[name]
        else:
            for index in np.ndindex(variable.shape[:-3]):  # a cube may not fit in memory
                copied[(*index, ...)] = variable[(*index, ...)]
    for name, group in old.groups.items():
        _copy(group, new.createGroup(name), group.__dict__, {})


def stored(group: Group, redaction: Redaction, copy: Path) -> dict[str, Path | bytes]:
    """The files of a group of the store, by their names in `results`."""
    loaded = {redaction.name(name): digest for name, digest in group.loaded.items()}
    heads = heads_of(group.keys, loaded)
    stage = group.folder.parent.name
    folder = f"store/{stage}/{checksum(b''.join(heads.values()))}"
    files: dict[str, Path | bytes] = {f"{folder}/{name}": head for name, head in heads.items()}
    for part in group.parts:
        path = Path(part.path)
        record = record_of(part)
        if redaction.value(record) != record:
            arrays = read_part(part)[0]
            trials = range(part.start, part.stop)
            path = write_part(
                copy / "store" / stage, group.keys, trials, arrays, redaction.value(record), loaded
            )
        files[f"{folder}/{os.path.basename(path)}"] = path
    return files
