"""Runs a pretrained encoder. An exported model carries this file's source, and that of its imports."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from selftrain.core.errors import UserError, first_line
from selftrain.io.images.pixels import picture
from selftrain.semi_supervised.encoders.folder import check_folder, files_in, takes_pictures
from selftrain.semi_supervised.encoders.hub import folder_of
from selftrain.semi_supervised.encoders.sentences import SentenceEncoder
from selftrain.semi_supervised.encoders.vision import BATCH_PICTURES, VisionEncoder


def embed(folder: Path, items: Sequence[Any], device: str = "cpu") -> np.ndarray:
    """Unit vectors (items, width), of texts or of Pillow's RGB images."""
    encoder = _loaded(folder, tuple(path.stat().st_ctime_ns for path in files_in(folder)))
    vectors = encoder(list(items), device)
    if not np.isfinite(vectors).all():
        raise UserError("it gives vectors that are not finite. Choose another model.")
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


@lru_cache(maxsize=1)
def _loaded(folder: Path, dates: tuple[int, ...]) -> SentenceEncoder | VisionEncoder:
    """`dates` keep a model that has changed from being taken for the one in memory."""
    check_folder(folder)
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        if takes_pictures(folder) and not (folder / "modules.json").exists():
            return VisionEncoder(folder)
        return SentenceEncoder(folder)
    except (UserError, MemoryError, ImportError):
        raise
    except Exception as error:  # A model's files can make its loader raise nearly anything.
        raise UserError(
            f"it cannot be loaded ({type(error).__name__}: {first_line(error)}). Check that its files are "
            "whole and belong together, or choose another model."
        ) from error


def with_vectors(frame: pd.DataFrame, blocks: dict[str, np.ndarray]) -> pd.DataFrame:
    """Each named column of text gives way to its vectors' entries."""
    spread = [
        pd.DataFrame(block, frame.index, entries(name, block.shape[1])) for name, block in blocks.items()
    ]
    return pd.concat([frame.drop(columns=list(blocks)), *spread], axis=1)


def entries(name: str, width: int) -> list[str]:
    return [f"{name}\x1f{place}" for place in range(width)]


@dataclass
class Embedder:
    """An export's step that embeds a table's `columns`, or else pictures: paths, arrays or images."""

    name: str
    revision: str | None
    columns: list[str]
    bits: int  # the range of deep grey pictures

    def __call__(self, rows: Any) -> Any:
        folder = folder_of(self.name, self.revision)
        if self.columns:
            return with_vectors(rows, {name: embed(folder, list(rows[name])) for name in self.columns})
        vectors = []
        for start in range(0, len(rows), BATCH_PICTURES):
            pictures = [picture(item, self.bits) for item in rows[start : start + BATCH_PICTURES]]
            vectors.append(embed(folder, pictures))
        return np.concatenate(vectors)
