"""The ways in which people write the same text, and a missing value."""

import unicodedata

MISSING = frozenset(
    {"", "na", "n/a", "n.a.", "#n/a", "#na", "<na>", "nan", "-nan", "nat", "null", "(null)", "\\n", "?"}
)
# These may be meant: "+" and "-", or "none" and "severe", are classes.
PERHAPS_MISSING = frozenset({"none", "nil", "missing", "unknown", "-", "--", "---", "–", "—", "."})
INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff\x1a"))


def tidy(text: str) -> str:
    """The text without stray spaces, invisible marks or enclosing quotes, and with composed accents."""
    text = " ".join(unicodedata.normalize("NFC", text).translate(INVISIBLE).split())
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def caseless(text: str) -> str:
    """Equal for words that differ only in case. Short codes, such as "a" and "A", stay apart."""
    return text.casefold() if len(text) > 2 else text
