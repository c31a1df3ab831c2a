"""Runs a model through sentence-transformers, which applies its prompt, pooling and later modules."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np

from selftrain.core.errors import UserError
from selftrain.semi_supervised.encoders.folder import BACKBONES, modules_in
from selftrain.semi_supervised.encoders.weights import ONLY_OWN_FILES, with_weights

UNSTATED_WINDOW = 512  # tokens, for a model that names no limit
FILLED = 0.8  # the share of the window that a piece aims at, so that few must be cut again
BATCH_TOKENS = 32 * 512


class SentenceEncoder:
    def __init__(self, folder: Path) -> None:
        from sentence_transformers import SentenceTransformer

        self.model = SentenceTransformer(
            str(folder),
            device="cpu",
            model_kwargs={"use_safetensors": True, "dtype": "float32"},
            **ONLY_OWN_FILES,
        )
        self.prompt = self.model.prompts.get(self.model.default_prompt_name or "")
        first = modules_in(folder)[0]
        if first.kind in BACKBONES:
            self._check_backbone(first.folder)

    def _check_backbone(self, folder: Path) -> None:
        module, backbone = self.model[0], self.model.transformers_model
        assert backbone is not None
        # sentence-transformers does not pass on which tensors were missing, so they are loaded once more.
        needs_pooler = module.module_output_name != "token_embeddings"
        with_weights(type(backbone), folder, needs_pooler=needs_pooler, config=backbone.config)
        tokenizer = self.model.tokenizer
        if tokenizer is None:
            return
        if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
            raise UserError("its tokenizer knows no words. Save the model's own tokenizer in its folder.")
        self.model.max_seq_length = _window(tokenizer.model_max_length, backbone)

    def __call__(self, items: list[Any], device: str) -> np.ndarray:
        """A text that is longer than the window gets the mean of its pieces' vectors, by their lengths."""
        self.model.to(device)
        if not isinstance(items[0], str):
            return self.model.encode(items, show_progress_bar=False)
        by_text = [self._pieces(text) for text in items]
        pieces, lengths = zip(*(piece for pieces in by_text for piece in pieces), strict=True)
        weights = np.maximum(np.array(lengths, np.float32), 1)
        vectors = self.model.encode(
            list(pieces),
            batch_size=int(np.clip(BATCH_TOKENS // weights.max(), 1, 32)),
            normalize_embeddings=True,
            show_progress_bar=False,
        )
        starts = np.cumsum([0, *map(len, by_text[:-1])])
        return np.add.reduceat(vectors * weights[:, None], starts)

    def _pieces(self, text: str) -> list[tuple[str, int]]:
        """The text in pieces of about one size that the model reads to their end, each with its tokens."""
        tokens = self._tokens(text, truncation=False)
        read = self._tokens(text)
        if tokens <= read or len(text) < 2:
            return [(text, tokens)]
        parts = _cut(text, math.ceil(tokens / (FILLED * read)))
        return [piece for part in parts for piece in self._pieces(part)]

    def _tokens(self, text: str, **options: Any) -> int:
        """As the model would get them, with its prompt and its special tokens."""
        inputs = self.model.preprocess([text], self.prompt, processing_kwargs={"text": options})
        return inputs["input_ids"].numel()


def _window(stated: int, backbone: Any) -> int:
    """The most tokens that the model can read. RoBERTa and its like keep their first positions aside."""
    positions = getattr(getattr(backbone, "embeddings", None), "position_embeddings", None)
    if padding := getattr(positions, "padding_idx", None):
        return min(stated, backbone.config.max_position_embeddings - padding - 1)
    return stated if stated < 10**9 else UNSTATED_WINDOW


def _cut(text: str, count: int) -> list[str]:
    """Into `count` parts of about one length, between words where the script has spaces."""
    size = max(1, len(text) // count)
    ends = [0]
    for ideal in range(size, size * count, size):
        space = re.compile(r"\s").search(text, ideal, ideal + size // 2)
        ends.append(space.start() if space else ideal)
    parts = [text[start:end].strip() for start, end in zip(ends, [*ends[1:], len(text)], strict=True)]
    return [part for part in parts if part] or [""]
