"""Embeds a data set's text or pictures. Each is embedded once, and kept under the encoder's content."""

import hashlib
import io
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from rich.console import Console
from rich.progress import track

from selftrain.core.batch import Batch
from selftrain.core.caches import once
from selftrain.core.errors import UserError, first_line
from selftrain.core.files import file_digest, fingerprint, write_bytes
from selftrain.io.dataset import Dataset
from selftrain.io.images import pixels
from selftrain.io.schema import Schema
from selftrain.semi_supervised.encoders import network, sentences, vision
from selftrain.semi_supervised.encoders.hub import folder_of
from selftrain.semi_supervised.encoders.lookup import INSTALL

CHUNK = {"table": 512, "images": 64}  # items stored at a time, and so at most lost to an interrupt


class Embedding:
    """`encoder` is what `lookup.find_encoder` gives, and `embed` runs it on a list of texts or pictures.

    Vectors are kept in `folder`. `progress` hears the estimated seconds of the work done.
    """

    def __init__(
        self,
        encoder: dict[str, Any],
        embed: Callable[[list[Any]], np.ndarray],
        folder: Path | None = None,
        progress: Callable[[float], None] | None = None,
    ) -> None:
        self.encoder, self.embed, self.folder, self.progress = encoder, embed, folder, progress

    def rows(self, x: Any, schema: Schema, files: np.ndarray | None) -> Any:
        """A table with vectors in place of its text, or the vectors of pictures, from any `files`."""
        if schema.table:
            texts = [column.name for column in schema.table.columns if column.kind == "text"]
            return network.with_vectors(x, {name: self._of_texts(x[name]) for name in texts})
        items = [x[row] if files is None or files[row] is None else files[row] for row in range(len(x))]
        keys = [_digest(f"{_picture_digest(item)} {schema.bits}".encode()) for item in items]
        return self._vectors(keys, items, partial(pixels.picture, bits=schema.bits or 16))

    def _of_texts(self, column: Any) -> np.ndarray:
        texts = sorted(column.cat.categories, key=len)  # so that a batch needs little padding
        vectors = self._vectors([_digest(text.encode(errors="replace")) for text in texts], texts, str)
        return vectors[column.cat.reorder_categories(texts).cat.codes.to_numpy()]

    def _vectors(self, keys: list[str], items: list[Any], opened: Callable[[Any], Any]) -> np.ndarray:
        known = self._stored(set(keys))
        by_key = dict(zip(keys, items, strict=True))
        lacking = [key for key in by_key if key not in known]
        size = CHUNK[self.encoder["takes"]]
        console = Console(stderr=True)
        quiet = not lacking or not console.is_terminal or self.progress is not None
        for start in track(
            range(0, len(lacking), size), "Embedding", console=console, transient=True, disable=quiet
        ):
            some = lacking[start : start + size]
            vectors = self._embedded([opened(by_key[key]) for key in some])
            known.update(zip(some, vectors, strict=True))
            if self.folder:
                buffer = io.BytesIO()
                np.savez(buffer, keys=np.array(some, "S"), vectors=vectors)
                write_bytes(self.folder / f"{_digest(buffer.getvalue())}.npz", buffer.getvalue())
            if self.progress:
                self.progress((start + len(some)) * self.encoder["seconds"])
        return np.stack([known[key] for key in keys])

    def _embedded(self, items: list[Any]) -> np.ndarray:
        place = f"encoder = {self.encoder['name']}"
        try:
            return self.embed(items)
        except UserError as error:
            raise UserError(f"{place}: {error}") from error
        except ImportError as error:
            raise UserError(
                f"{place} needs a package ({first_line(error)}). Install it. All encoders need: {INSTALL}"
            ) from error
        except (ValueError, TypeError, AttributeError, LookupError) as error:
            raise UserError(
                f"{place} could not be run: {first_line(error)}\nChoose a model that is made for embeddings."
            ) from error

    def _stored(self, wanted: set[str]) -> dict[str, np.ndarray]:
        """A damaged file is dropped, and its items are embedded again."""
        known: dict[str, np.ndarray] = {}
        for path in sorted(self.folder.glob("[!.]*.npz")) if self.folder else ():
            content = path.read_bytes()
            if _digest(content) != path.stem:
                with suppress(OSError):
                    path.unlink()
                continue
            with np.load(io.BytesIO(content)) as stored:
                pairs = zip(stored["keys"].astype(str).tolist(), stored["vectors"], strict=True)
                known |= {key: vector for key, vector in pairs if key in wanted}
        return known


def _picture_digest(item: Path | bytes | np.ndarray) -> str:
    if isinstance(item, Path):
        return file_digest(item)
    return _digest(item if isinstance(item, bytes) else repr(item.shape).encode() + item.tobytes())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:32]


def encoded(data: Dataset, batch: Batch) -> Dataset:
    encoder = batch.shared["encoder"]
    model_folder = cache(partial(folder_of, encoder["name"], encoder["revision"]))

    def embed(items: list[Any]) -> np.ndarray:
        return network.embed(model_folder(), items, batch.device)

    # The name begins with the encoder's digest, by which `prune` and `--recompute` find the folder.
    code = fingerprint([file_digest(str(module.__file__)) for module in (network, sentences, vision, pixels)])
    embedding = Embedding(
        encoder, embed, batch.kept and batch.kept / f"{encoder['digest']}-{code}", batch.progress
    )
    rows = partial(embedding.rows, data.x, data.schema, data.files)
    x = once(batch.memo, f"{batch.shared['content']}-encoded", rows)
    if data.schema.table is None:
        return replace(data, x=x, schema=Schema("vectors", x.shape[1:]))
    width = 1 + (x.shape[1] - data.x.shape[1]) // len(data.texts)
    return replace(data, x=x, embedded={name: network.entries(name, width) for name in data.texts})
