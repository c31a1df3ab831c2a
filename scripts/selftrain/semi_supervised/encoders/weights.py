"""Loads a model of transformers, which would fill any tensor that its files lack with random numbers."""

from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.semi_supervised.encoders.folder import COPY_AGAIN

ONLY_OWN_FILES: dict[str, Any] = {"local_files_only": True, "trust_remote_code": False}
FOR_TRAINING = ("mask_token", "num_batches_tracked")


def with_weights(kind: Any, folder: Path, *, needs_pooler: bool = False, **options: Any) -> tuple[Any, bool]:
    """The model, and whether its pooler is whole. A checkpoint that was trained for a task often has none."""
    model, loading = kind.from_pretrained(
        folder, use_safetensors=True, output_loading_info=True, **ONLY_OWN_FILES, **options
    )
    missing = sorted(name for name in loading["missing_keys"] if not name.endswith(FOR_TRAINING))
    needed = [name for name in missing if needs_pooler or not name.startswith("pooler.")]
    if needed:
        raise UserError(
            f"its weights lack {len(needed)} of the model's tensors, such as {needed[0]}. {COPY_AGAIN}"
        )
    return model, not missing
