"""A folder of figures, shrunk to be embedded in the page."""

import base64
import io
import json
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

LARGE, SMALL = 1400, 900  # pixels across
TALLEST = 8000  # WebP ends at 16,383 pixels.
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


def pictures(results: Path, folder: str, width: int) -> list[Picture]:
    """The figures that captions.json lists, in its order; without that file, every PNG by name."""
    found = []
    for name, caption in _captions(results / folder).items():
        files = [f"{folder}/{name}.{suffix}" for suffix in ("png", "pdf", "csv")]
        present = [file for file in files if (results / file).is_file()]
        try:
            found.append(Picture(name, caption, present, *_embedded(results / files[0], width)))
        except (OSError, SyntaxError, Image.DecompressionBombError):  # A bad PNG chunk is a SyntaxError.
            found.append(Picture(name, caption, present))
    return found


def _captions(folder: Path) -> dict[str, str]:
    try:
        entries = json.loads((folder / "captions.json").read_text(encoding="utf-8"))
        return {entry["name"]: entry["caption"] for entry in entries}
    except (OSError, ValueError, KeyError, TypeError):
        return {path.stem: f"{path.stem} (its caption is missing)" for path in sorted(folder.glob("*.png"))}


def _embedded(path: Path, width: int) -> tuple[str, int, int]:
    """A data URI at most `width` pixels across, and the size at which to show it."""
    with Image.open(path) as original:
        image = original.convert("RGB")
    shown = round(image.width * SCREEN_SCALE), round(image.height * SCREEN_SCALE)
    image.thumbnail((width, TALLEST), Image.Resampling.HAMMING)
    encoded = io.BytesIO()
    # A palette PNG is no smaller, and it bands a heat map's colour bar.
    image.save(encoded, "WEBP", quality=75, method=2)
    return f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}", *shown
