"""Finds installed fonts for the scripts that matplotlib's own font lacks."""

import re
import unicodedata
from contextlib import suppress
from functools import cache

from matplotlib import rcParams
from matplotlib.font_manager import FontProperties, findfont, findSystemFonts, fontManager, get_font

from selftrain.plots.style import FONT

_EAST_ASIAN = re.compile("CJK|HIRAGANA|KATAKANA|HANGUL|FULLWIDTH|IDEOGRAPHIC")


def families() -> tuple[str, ...]:
    """The fonts in use, but for the subset of the first."""
    return (FONT, *rcParams["font.family"][2:])


def can_draw(character: str) -> bool:
    return any(_has(family, character) for family in families())


def provide_for(text: str) -> list[str]:
    """Inside `styled`, add installed fonts that have what `text` needs. Returns a note if some is in none."""
    lacking = {c for c in set(text) if unicodedata.category(c)[0] in "LMNPS" and not can_draw(c)}
    # The system is asked, as matplotlib's own list does not know of fonts that were installed after it.
    for path in sorted(findSystemFonts() if lacking else (), key=_preference):
        with suppress(OSError, RuntimeError):  # such as a font of coloured bitmaps
            font = get_font(path)
            if lacking and font.scalable and any(font.get_char_index(ord(c)) for c in lacking):
                fontManager.addfont(path)
                rcParams["font.family"] = [*rcParams["font.family"], font.family_name]
                lacking = {character for character in lacking if not can_draw(character)}
    if not lacking:
        return []
    shown = "".join(sorted(lacking)[:8])
    advice = "Noto Emoji" if shown[0] >= "\U0001f000" else "Noto Sans (Debian: fonts-noto-core)"
    if _EAST_ASIAN.match(unicodedata.name(shown[0], "")):
        advice = "Noto Sans CJK (Debian: fonts-noto-cjk)"
    return [
        f"A font is missing for {shown}, so figures show such characters as their code points. Install one, "
        f"such as {advice}, then run `selftrain report`."
    ]


def _preference(path: str) -> tuple[bool, bool, str]:
    return (
        bool(re.search("bold|italic|oblique|light|mono|black|thin", path.lower())),
        "serif" in path.lower(),
        path,
    )


@cache
def _has(family: str, character: str) -> bool:
    return get_font(findfont(FontProperties(family=[family]))).get_char_index(ord(character)) != 0
