"""From the setting `encoder` to a checked model, without loading it."""

import json
import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError
from selftrain.core.files import fingerprint
from selftrain.core.messages import first_line
from selftrain.tasks.classification.encoders.hub import files_in, folder_of

SUGGESTED = {"table": "sentence-transformers/all-MiniLM-L6-v2", "images": "facebook/dinov2-small"}
INSTALL = "pip install 'selftrain[encoder]'"


def found(
    name: str, start: Path, digest: Callable[[Path], str], revision: str | None = None
) -> dict[str, Any]:
    """`name` is a folder, seen from `start`, or a name on the Hub. `seconds` is a rough cost of one row."""
    if not find_spec("transformers"):
        raise UserError(f"encoder = {name} needs the package transformers. Run: {INSTALL}")
    local = (start / Path(name).expanduser()).absolute()
    if not local.is_dir() and not re.fullmatch(r"\w[\w.-]*(/\w[\w.-]*)?", name):
        raise UserError(f"encoder = {name}: there is no folder {local}.")
    source = str(local) if local.is_dir() else name
    try:
        folder = folder_of(source, revision)
    except Exception as error:  # the Hub's client passes on whatever its connection meets
        raise UserError(
            f"encoder = {name} is no folder here, and could not be fetched from the Hugging Face Hub "
            f"({first_line(error)}). Check the name, or download it elsewhere and name its folder."
        ) from None
    try:
        config = json.loads((folder / "config.json").read_bytes())
        width = int(config.get("hidden_size") or config.get("dim") or config["hidden_sizes"][-1])
        size = max(path.stat().st_size for path in folder.glob("model*.safetensors"))
    except (OSError, ValueError, LookupError, TypeError, AttributeError):
        raise UserError(
            f"encoder = {name} is not a text or image encoder in the format of transformers, with a "
            "config.json and safetensors weights."
        ) from None
    sees = (folder / "preprocessor_config.json").exists()
    return {
        "name": source,
        "revision": None if local.is_dir() else folder.name,
        "digest": fingerprint(
            {path.relative_to(folder).as_posix(): digest(path) for path in files_in(folder)}
        ),
        "takes": "images" if sees else "table",
        "width": width,
        "seconds": size * (2.5e-9 if sees else 3e-10),
    }
