"""From the setting `encoder` to a checked model, without loading it."""

import re
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from selftrain.core.errors import UserError, first_line, warn
from selftrain.core.files import fingerprint
from selftrain.semi_supervised.encoders import hub
from selftrain.semi_supervised.encoders.folder import (
    check_folder,
    files_in,
    modules_in,
    settings_in,
    takes_pictures,
)

SUGGESTED = {"table": "sentence-transformers/all-MiniLM-L6-v2", "images": "facebook/dinov2-small"}
INSTALL = "pip install 'sentence-transformers>=6.3' 'transformers>=5.27'"
_ON_THE_HUB = re.compile(r"(?P<name>\w[\w.-]*(/\w[\w.-]*)?)(@(?P<revision>\w[\w./-]*))?")
_WIDTHS = ("out_features", "projection_dim", "hidden_size", "dim", "d_model")
USUAL_WIDTH = 768


def find_encoder(setting: str, start: Path, digest: Callable[[Path], str]) -> dict[str, Any]:
    """`setting` is a folder, seen from `start`, or NAME or NAME@REVISION on the Hub.

    `width` and `seconds`, the cost of one row, are estimates by which jobs are sized.
    """
    if not find_spec("sentence_transformers"):
        raise UserError(f"encoder = {setting} needs the package sentence-transformers. Run: {INSTALL}")
    local = (start / Path(setting).expanduser()).absolute()
    if local.is_dir():
        name = str(local)
        revision = None
        folder = local
    elif on_hub := _ON_THE_HUB.fullmatch(setting):
        name = on_hub["name"]
        folder = _fetched(setting, on_hub["name"], on_hub["revision"])
        revision = folder.name
    else:
        raise UserError(
            f"encoder = {setting}: there is no folder {local}. Name one, or a model of the Hugging Face Hub "
            "as NAME or NAME@REVISION."
        )
    try:
        check_folder(folder)
        files, sees, width = files_in(folder), takes_pictures(folder), _width(folder)
    except UserError as error:
        raise UserError(f"encoder = {setting}: {error}") from None
    except (LookupError, TypeError, AttributeError) as error:
        raise UserError(
            f"encoder = {setting}: its settings are not as transformers and sentence-transformers write them "
            f"({type(error).__name__}: {error}). Save or download the model again."
        ) from None
    size = sum(path.stat().st_size for path in files if path.suffix == ".safetensors")
    return {
        "name": name,
        "revision": revision,
        "digest": digest_of(folder, files, digest),
        "takes": "images" if sees else "table",
        "width": width,
        "seconds": size * (2.5e-9 if sees else 3e-10),
    }


def digest_of(folder: Path, files: list[Path], digest: Callable[[Path], str]) -> str:
    return fingerprint({path.relative_to(folder).as_posix(): digest(path) for path in files})


def _fetched(setting: str, name: str, revision: str | None) -> Path:
    try:
        folder = hub.folder_of(name, revision)
    except Exception as error:  # the Hub's client passes on whatever its connection meets
        raise UserError(
            f"encoder = {setting} is no folder here, and could not be fetched from the Hugging Face Hub "
            f"({first_line(error)}). Check the name, or download it elsewhere and name its folder."
        ) from None
    # Offline, this is what another library has cached. transformers leaves out modules.json and its parts.
    if not (hub.is_listed(name, revision) or (folder / "modules.json").exists() or takes_pictures(folder)):
        way_out = "Run `selftrain plan` once where the Hugging Face Hub can be reached."
        if name.startswith("sentence-transformers/"):
            raise UserError(f"encoder = {setting} is only partly cached: it lacks modules.json. {way_out}")
        warn(f"encoder = {setting} is used as it is cached, which may be without its pooling. {way_out}")
    return folder


def _width(folder: Path) -> int:
    for module in reversed(modules_in(folder)):
        config = settings_in(module.folder / "config.json")
        for width in [*map(config.get, _WIDTHS), *config.get("hidden_sizes", [])[-1:]]:
            if isinstance(width, int):
                return width
    return USUAL_WIDTH
