"""A folder of images, with a subfolder for each class."""

from pathlib import Path

import numpy as np

from selftrain.io.folders import files_in, sorted_into_roles
from selftrain.io.formats import ReadOptions, picture_formats
from selftrain.io.images.remembered import stacked_once
from selftrain.io.images.stack import Stored
from selftrain.io.parts import FileRows, Log, Role
from selftrain.io.schema import Schema


def read_folder(
    path: Path, role: Role, reading: ReadOptions, like: Schema | None, log: Log
) -> tuple[list[FileRows], Schema]:
    """The images of a folder, or one image."""
    folder = path if path.is_dir() else path.parent
    files = files_in(path, picture_formats(), "image", log) if path.is_dir() else [Path(path.name)]
    roles: dict[Role, dict[Path, str | None]] = {role: dict.fromkeys(files)}
    if role != "new":
        roles = sorted_into_roles(folder, files, role, "image", log)
    images = [Stored(folder / file, str(folder / file)) for labeled in roles.values() for file in labeled]
    x, schema = stacked_once(images, path, like, reading.pixels_folder, log)

    parts = []
    for part_role, labeled in roles.items():
        if labeled:
            ids = np.array([file.as_posix() for file in labeled], object)
            labels = np.array(list(labeled.values()), object)
            paths = np.array([folder / file for file in labeled], object)
            parts.append(FileRows(str(path), part_role, x[: len(ids)], labels, ids, ids.item, files=paths))
            x = x[len(ids) :]
    return parts, schema
