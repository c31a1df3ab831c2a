"""IDX files, the format of MNIST and Fashion-MNIST."""

from __future__ import annotations

import math
import re
from pathlib import Path

import numpy as np

from selftrain.core.errors import UserError
from selftrain.io import limits
from selftrain.io.compression import is_gzipped, opened, undamaged
from selftrain.io.formats import idx_images, idx_labels
from selftrain.io.parts import FileRows


def read_idx(path: Path) -> list[FileRows]:
    """An images file, or a folder of them. Those named t10k or test are the test set."""
    parts = []
    for file in idx_images(path) or [path]:
        images = _array(file, 3)
        is_test = bool(re.search(r"(^|[-_.])(t10k|test)[-_.]", file.name))
        labels = None
        if beside := idx_labels(file):
            labels = _array(beside, 1)
            if len(labels) != len(images):
                raise UserError(
                    f"{beside} holds {len(labels):,} labels, but {file} holds {len(images):,} images."
                )
        elif path.is_dir() and (is_test or "train" in file.name):
            name = file.name.replace("images", "labels").replace("idx3", "idx1")
            raise UserError(f"{file}: its labels file, {name}, is not beside it.")
        parts.append(FileRows(str(file), "test" if is_test else "dataset", images[..., None], labels))
    return parts


def _array(path: Path, dimensions: int) -> np.ndarray:
    start = 4 + 4 * dimensions
    magic = bytes([0, 0, 8, dimensions])
    with undamaged(path), opened(path) as file:
        head = file.read(start)
        if len(head) < start or head[:4] != magic:
            raise UserError(
                f"{path}: an IDX {'images' if dimensions == 3 else 'labels'} file starts with "
                f"0x{magic.hex()} and its sizes, but this one starts with 0x{head[:4].hex()}. Name an images "
                "file or a folder."
            )
        shape = np.frombuffer(head, ">u4", dimensions, 4).tolist()
        (limits.GZIP if is_gzipped(path) else limits.BYTES).check(math.prod(shape), path)
        data = file.read(math.prod(shape) + 1)
    if len(data) != math.prod(shape) or 0 in shape:
        raise UserError(
            f"{path}: the header promises {' × '.join(map(str, shape))} values, but "
            f"{'more' if len(data) > math.prod(shape) else f'{len(data):,}'} follow. The file is cut short "
            "or damaged."
        )
    return np.frombuffer(data, np.uint8).reshape(shape)
