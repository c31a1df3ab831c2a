"""Fetches an encoder from the Hugging Face Hub."""

import sys
from contextlib import suppress
from pathlib import Path
from typing import Any

from selftrain.semi_supervised.encoders.folder import FILES

OTHER_COPIES = ("onnx/*", "openvino/*", "checkpoint*/*")  # of the model, which some repositories also hold


def folder_of(name: str, revision: str | None = None) -> Path:
    """A folder as it is; or a model of the Hub, which is downloaded unless all of it is cached."""
    if Path(name).is_absolute():
        return Path(name)
    from huggingface_hub import snapshot_download

    wanted: dict[str, Any] = {
        "revision": revision,
        "allow_patterns": [*FILES, *(f"*/{pattern}" for pattern in FILES)],
        "ignore_patterns": list(OTHER_COPIES),
    }
    if is_listed(name, revision):
        with suppress(OSError):  # some of its files are not cached
            return Path(snapshot_download(name, local_files_only=True, **wanted))
    print(f"Looking for the encoder {name} on the Hugging Face Hub.", file=sys.stderr)
    return Path(snapshot_download(name, **wanted))  # without a connection, this gives what is cached


def is_listed(name: str, revision: str | None) -> bool:
    """Whether the cache has the list of the model's files. Without it, a part looks like the whole."""
    from huggingface_hub import get_cached_repo_tree
    from huggingface_hub.errors import CachedRepoTreeNotFoundError

    try:
        get_cached_repo_tree(name, revision=revision)
    except CachedRepoTreeNotFoundError:
        return False
    return True
