"""Runs a pretrained encoder. An exported model carries this file's source."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from selftrain.tasks.classification.encoders.hub import folder_of

BATCH = 32


@lru_cache(maxsize=1)
def _loaded(folder: Path, device: str) -> tuple[Any, Any]:
    import transformers

    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    sees = (folder / "preprocessor_config.json").exists()
    if sees:  # Not the lazy export, which insists on torchvision though Pillow will do.
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

    prepare = (
        AutoImageProcessor.from_pretrained(folder, backend="pil")
        if sees
        else transformers.AutoTokenizer.from_pretrained(folder)
    )
    return prepare, transformers.AutoModel.from_pretrained(folder, use_safetensors=True, dtype="float32").to(
        device
    ).eval()


def _setting(path: Path, name: str) -> Any:
    return json.loads(path.read_bytes()).get(name) if path.exists() else None


def embed(folder: Path, items: Sequence[Any], device: str = "cpu") -> np.ndarray:
    """Unit vectors (items, width), of texts or of Pillow's RGB images."""
    import torch

    (prepare, model), vectors = _loaded(folder, device), []
    for start in range(0, len(items), BATCH):
        some = list(items[start : start + BATCH])
        with torch.inference_mode():
            if isinstance(some[0], str):
                most = _setting(folder / "sentence_bert_config.json", "max_seq_length") or min(
                    512, prepare.model_max_length
                )
                tokens = prepare(
                    some, padding=True, truncation=True, max_length=most, return_tensors="pt"
                ).to(device)
                states, mask = model(**tokens).last_hidden_state, tokens["attention_mask"][..., None]
                first = _setting(folder / "1_Pooling" / "config.json", "pooling_mode_cls_token")
                pooled = states[:, 0] if first else (states * mask).sum(1)
            else:
                states = model(**prepare(some, return_tensors="pt").to(device)).last_hidden_state
                pooled = states[:, 0] if states.ndim == 3 else states.mean((2, 3))
        vectors.append(torch.nn.functional.normalize(pooled, dim=1).cpu().numpy())
    return np.concatenate(vectors)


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

    def __call__(self, rows: Any) -> Any:
        folder = folder_of(self.name, self.revision)
        if self.columns:
            return with_vectors(rows, {name: embed(folder, list(rows[name])) for name in self.columns})
        return np.concatenate(
            [embed(folder, [*map(_picture, rows[at : at + BATCH])]) for at in range(0, len(rows), BATCH)]
        )


def _picture(item: Any) -> Any:
    from PIL import Image, ImageOps

    if isinstance(item, np.ndarray):
        item = Image.fromarray(item[..., 0] if item.shape[-1] == 1 else item)
    return ImageOps.exif_transpose(item if isinstance(item, Image.Image) else Image.open(item)).convert("RGB")
