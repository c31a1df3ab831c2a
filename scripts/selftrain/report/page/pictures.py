"""A folder of figures, shrunk to be embedded in the page."""

import base64
import json
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from selftrain.plots.previews import Previews

SCREEN_SCALE = 0.6  # CSS pixels to one of the PNG's: a 9 pt label at 200 dpi comes out at 15 px.


@dataclass(frozen=True)
class Picture:
    """`uri` is empty if the PNG cannot be read. `files` are relative to the results folder."""

    name: str
    caption: str
    files: list[str]
    uri: str = ""
    width: int = 0
    height: int = 0


def pictures(results: Path, folder: str, width: int, captions: dict[str, str] | None = None) -> list[Picture]:
    """By default those that captions.json lists, in its order; without that file, every PNG by name."""
    embedded = []
    for name, caption in (_captions(results / folder) if captions is None else captions).items():
        files = [f"{folder}/{name}.{suffix}" for suffix in ("png", "pdf", "csv", "tex")]
        present = [file for file in files if (results / file).is_file()]
        try:
            embedded.append(
                Picture(name, caption, present, *_embedded(results / files[0], Previews(results, width)))
            )
        except (OSError, SyntaxError, Image.DecompressionBombError):  # A bad PNG chunk is a SyntaxError.
            embedded.append(Picture(name, caption, present))
    return embedded


def _captions(folder: Path) -> dict[str, str]:
    try:
        entries = json.loads((folder / "captions.json").read_text(encoding="utf-8"))
        return {entry["name"]: entry["caption"] for entry in entries}
    except (OSError, ValueError, KeyError, TypeError):
        return {path.stem: f"{path.stem} (its caption is missing)" for path in sorted(folder.glob("*.png"))}


def _embedded(path: Path, previews: Previews) -> tuple[str, int, int]:
    """A data URI, and the size at which to show it."""
    with Image.open(path) as image:
        shown = round(image.width * SCREEN_SCALE), round(image.height * SCREEN_SCALE)
    kind, content = previews.of(path)
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}", *shown
