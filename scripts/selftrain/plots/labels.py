"""Text for figures. A cube's `symbol` attributes are mathtext; everything else is shown literally."""

import re
import textwrap
from contextlib import suppress
from functools import lru_cache

import xarray as xr
from matplotlib.font_manager import FontProperties
from matplotlib.mathtext import get_unicode_index
from matplotlib.textpath import text_to_path

from selftrain.core.text import as_typed
from selftrain.plots.fonts import can_draw, families
from selftrain.stats import cubes

LONGEST_LEVEL = 22
_TRAILING_SYMBOL = re.compile(r" \w[\u0300-\u036f]?$")  # as in "step size η", where mathtext takes its place
_LETTER = re.compile(r"\$(\\?[A-Za-z]+)\$")


def literal(text: str) -> str:
    """Text that matplotlib will not parse. A character that the font lacks is shown as its code point."""
    return "".join(c if c == "\n" or can_draw(c) else f"<{ord(c):04X}>" for c in text).replace("$", r"\$")


def title(cube: xr.Dataset) -> str:
    """The experiment's title, unescaped; or its name, when the font cannot draw the title."""
    text = " ".join(str(cube.attrs.get("title", "")).split())
    return text if text and all(map(can_draw, text)) else str(cube.attrs.get("name", ""))


def symbol(cube: xr.Dataset, name: str) -> str:
    """For titles and legends. A single letter is spelled in Unicode, since mathtext is slow."""
    mark = str(cube[name].attrs.get("symbol", ""))
    if name[:3] not in mark:  # only a symbol that spells the config's name, as λ does, can stand alone
        return literal(cubes.setting_of(cube, name))
    if simple := _LETTER.fullmatch(mark):
        with suppress(ValueError):
            return chr(get_unicode_index(simple[1]))
    return mark


def in_words(cube: xr.Dataset, name: str, inches: float = 2.3) -> str:
    """An axis label that needs no formula to be read, and no mathtext to be drawn."""
    return wrapped(_capitalized(cubes.words(cube, name)), inches)


def quantity(cube: xr.Dataset, name: str, inches: float = 2.3) -> str:
    """An axis label for print: the words, then the symbol."""
    mark = cube[name].attrs.get("symbol")
    if not mark:
        return in_words(cube, name, inches)
    words = _TRAILING_SYMBOL.sub("", _capitalized(cubes.words(cube, name)))
    return wrapped(words, inches - 0.2) + (" " if len(words) + len(mark) < 44 else "\n") + str(mark)


def _capitalized(words: str) -> str:
    return words[0].upper() + words[1:] if words[0].isascii() and words[1:2].isalpha() else words


def level(value: object) -> str:
    """An axis value. A long one loses its middle, since paths and model names differ at their ends."""
    text = " ".join(as_typed(value).split())
    if len(text) > LONGEST_LEVEL:
        text = f"{text[:7]}…{text[8 - LONGEST_LEVEL :]}"
    return literal(text)


def setting(cube: xr.Dataset, axis: str, value: object) -> str:
    if words := cubes.phrase(cube, axis, value):
        return words[0].upper() + words[1:]
    return f"{symbol(cube, axis)} = {level(value)}"


def wrapped(text: str, inches: float, size: float = 9, max_lines: int | None = None) -> str:
    """Literal text, broken into lines that are at most `inches` wide at `size` points."""
    columns = max(len(text), 8)
    while True:
        lines = [
            literal(line) for line in textwrap.wrap(text, columns, max_lines=max_lines, placeholder=" …")
        ]
        widest = max((width(line, size) for line in lines), default=0)
        if widest <= inches or columns <= 8:
            return "\n".join(lines)
        columns = max(8, min(columns - 1, int(columns * inches / widest)))


@lru_cache(maxsize=4096)
def width(line: str, size: float = 9) -> float:
    """Inches taken by a line without mathtext."""
    font = FontProperties(family=list(families()), size=size)
    return text_to_path.get_text_width_height_descent(line, font, ismath=False)[0] / 72
