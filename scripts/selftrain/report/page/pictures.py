"""A folder of figures, shrunk to be embedded in the page."""

import base64
import io
import json
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path

from PIL import Image

from selftrain.plots.previews import Previews

SCREEN_SCALE = 0.6  # CSS pixels to one of the PNG's: a 9 pt label at 200 dpi comes out at 15 px.


@dataclass(frozen=True)
class Picture:
    """`uri` is empty if the PNG cannot be read. `files` are relative to the results folder."""

    name: str
    caption: str
    labels: list[str]  # the texts in it
    files: list[str]
    uri: str = ""
    width: int = 0
    height: int = 0


def pictures(results: Path, folder: str, width: int, captions: dict[str, str] | None = None) -> list[Picture]:
    """By default those that captions.json lists, in its order; without that file, every PNG by name."""
    if captions is None:
        listed = _listed(results / folder)
    else:
        listed = [(name, caption, []) for name, caption in captions.items()]
    embedded = []
    for name, caption, labels in listed:
        files = [f"{folder}/{name}.{suffix}" for suffix in ("png", "pdf", "csv", "tex")]
        picture = Picture(name, caption, labels, [file for file in files if (results / file).is_file()])
        # A bad PNG chunk is a SyntaxError.
        with suppress(OSError, SyntaxError, ValueError, Image.DecompressionBombError):
            picture = _with_image(picture, results / files[0], Previews(results, width))
        embedded.append(picture)
    return embedded


def _listed(folder: Path) -> list[tuple[str, str, list[str]]]:
    """Each figure's name, caption and labels."""
    try:
        entries = json.loads((folder / "captions.json").read_text(encoding="utf-8"))
        return [(entry["name"], entry["caption"], entry.get("labels", [])) for entry in entries]
    except (OSError, ValueError, KeyError, TypeError):
        return [
            (path.stem, f"{path.stem} (its caption is missing)", []) for path in sorted(folder.glob("*.png"))
        ]


def _with_image(picture: Picture, png: Path, previews: Previews) -> Picture:
    content = previews.of(png)
    with Image.open(png) as original, Image.open(io.BytesIO(content)) as copy:
        width = original.width * SCREEN_SCALE
        height = width * copy.height / copy.width
    uri = f"data:image/webp;base64,{base64.b64encode(content).decode()}"
    return replace(picture, uri=uri, width=round(width), height=round(height))
