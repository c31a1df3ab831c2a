"""Finds an encoder's files. Planning imports this, and an exported model carries its source."""

import sys
from contextlib import suppress
from fnmatch import fnmatch
from pathlib import Path

# No pickles and no code: loading these runs nothing of the publisher's.
FILES = ("*.json", "*.txt", "*.model", "model*.safetensors")
OTHER_FORMATS = ("onnx/*", "openvino/*")


def folder_of(name: str, revision: str | None = None) -> Path:
    """A folder as it is; or a model of the Hugging Face Hub, which is downloaded unless it is cached."""
    if Path(name).is_absolute():
        return Path(name)
    from huggingface_hub import snapshot_download

    with suppress(OSError):
        cached = Path(
            snapshot_download(
                name,
                revision=revision,
                local_files_only=True,
                allow_patterns=list(FILES),
                ignore_patterns=list(OTHER_FORMATS),
            )
        )
        if any(cached.glob("*.safetensors")):
            return cached
    print(f"Downloading the encoder {name} from the Hugging Face Hub.", file=sys.stderr)
    return Path(
        snapshot_download(
            name, revision=revision, allow_patterns=list(FILES), ignore_patterns=list(OTHER_FORMATS)
        )
    )


def files_in(folder: Path) -> list[Path]:
    """Those that decide the vectors."""
    paths = sorted([*folder.glob("*"), *folder.glob("1_Pooling/*")])
    return [path for path in paths if path.is_file() and any(fnmatch(path.name, kind) for kind in FILES)]
