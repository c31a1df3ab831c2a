"""Runs a picture model of transformers."""

from pathlib import Path
from typing import Any

import numpy as np

from selftrain.semi_supervised.encoders.folder import settings_in
from selftrain.semi_supervised.encoders.weights import ONLY_OWN_FILES, with_weights

BATCH_PICTURES = 32


class VisionEncoder:
    def __init__(self, folder: Path) -> None:
        import transformers

        # Not the lazy export, which insists on torchvision though Pillow will do.
        from transformers.models.auto.image_processing_auto import AutoImageProcessor

        kind: Any = transformers.AutoModel
        saved_as = settings_in(folder / "config.json").get("architectures") or [""]
        if saved_as[0].endswith("VisionModelWithProjection"):  # AutoModel would drop the projection
            kind = getattr(transformers, saved_as[0])
        self.model, self.has_pooler = with_weights(kind, folder, dtype="float32")
        if hasattr(self.model.config, "mask_ratio"):  # a masked autoencoder would hide patches at random
            self.model.config.mask_ratio = 0.0
        self.processor = AutoImageProcessor.from_pretrained(folder, backend="pil", **ONLY_OWN_FILES)

    def __call__(self, items: list[Any], device: str) -> np.ndarray:
        import torch

        self.model.to(device)
        vectors = []
        for start in range(0, len(items), BATCH_PICTURES):
            inputs = self.processor(items[start : start + BATCH_PICTURES], return_tensors="pt").to(device)
            with torch.inference_mode():
                vectors.append(self._pooled(inputs).cpu().numpy())
        return np.concatenate(vectors)

    def _pooled(self, inputs: Any) -> Any:
        """The model's own summary of each picture; else its class token; else the mean over its patches."""
        forward = getattr(self.model, "get_image_features", self.model)  # CLIP and its like also read text
        output = forward(**inputs)
        if "image_embeds" in output:
            return output["image_embeds"]
        if "pooler_output" in output and self.has_pooler:
            return output["pooler_output"].flatten(1)
        states = output["last_hidden_state"]
        if states.ndim == 4:
            return states.mean((2, 3))
        if any(name.endswith("cls_token") for name, _ in self.model.named_parameters()):
            return states[:, 0]
        return states.mean(1)
