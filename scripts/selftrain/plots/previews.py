"""Small copies of figures for the page. Whoever draws a figure makes its copy, while it has the pixels."""

import io
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from PIL import Image

from selftrain.core.files import file_digest

LARGE, SMALL = 1500, 900  # pixels across
TALLEST = 8000  # WebP ends at 16,383 pixels.
PANELS = "Panels"  # a text in the PNG: the rows of pixels between its title and its note
FOLDER = ".work/previews"


@dataclass(frozen=True)
class Previews:
    """WebP copies of figures, at most `width` across. Named after the PNG's content, none can be stale.

    A copy has neither the title nor the note, which the page gives as text.
    """

    results: Path
    width: int

    def of(self, png: Path) -> bytes:
        with suppress(OSError):
            content = self._path(png).read_bytes()
            if int.from_bytes(content[4:8], "little") + 8 == len(content):  # a whole RIFF file
                return content
        with Image.open(png) as original:
            return self.add(png, original.convert("RGB"))

    def add(self, png: Path, image: Image.Image) -> bytes:
        """Keep a copy of `png`, whose pixels are `image`."""
        top, bottom = map(int, image.info.get(PANELS, f"0 {image.height}").split())
        image = image.crop((0, top, image.width, bottom))
        image.thumbnail((self.width, TALLEST), Image.Resampling.HAMMING)
        encoded = io.BytesIO()
        # A palette PNG is no smaller, and it bands a heat map's colour bar.
        image.save(encoded, "WEBP", quality=80, method=0)
        with suppress(OSError):  # only speed is lost
            (self.results / FOLDER).mkdir(parents=True, exist_ok=True)
            self._path(png).write_bytes(encoded.getvalue())
        return encoded.getvalue()

    def _path(self, png: Path) -> Path:
        return self.results / FOLDER / f"{file_digest(png)}-{self.width}.webp"


def discard_unused(results: Path) -> None:
    """Delete the copies of figures that have since been replaced."""
    with suppress(OSError):
        figures = [path for place in ("*", "*/*", "*/*/figures") for path in results.glob(f"{place}/*.png")]
        used = set(map(file_digest, figures))
        for path in (results / FOLDER).iterdir():
            if path.name.partition("-")[0] not in used:
                path.unlink()
