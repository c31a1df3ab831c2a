"""The ways in which people write the same text, a missing value, and a column's name."""

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

ERRORS = frozenset("#n/a #value! #div/0! #ref! #name? #num! #null! #spill! #calc! #error! #nv #wert!".split())  # noqa: SIM905
MISSING = ERRORS | {
    "",
    "na",
    "n/a",
    "n.a.",
    "#na",
    "<na>",
    "nan",
    "-nan",
    "nat",
    "null",
    "(null)",
    "\\n",
    "?",
}
# These may be meant: "+" and "-", or "none" and "severe", are classes.
PERHAPS_MISSING = frozenset({"none", "nil", "missing", "unknown", "-", "--", "---", "–", "—", "."})
NO_NUMBER = MISSING | PERHAPS_MISSING
NO_CATEGORY = NO_NUMBER - {"none", "nil", "unknown"}
# What `pandas.read_csv` turns into NaN.
PANDAS_MISSING = frozenset("None NA N/A n/a NaN nan -NaN -nan NULL null #N/A #NA <NA>".split())  # noqa: SIM905
TRUTHS = dict.fromkeys(["true", "yes", "wahr", "vrai"], 1.0) | dict.fromkeys(
    ["false", "no", "falsch", "faux"], 0.0
)
# Scripts without spaces between words: Thai, Lao, Tibetan, Burmese, Khmer, Japanese and Chinese.
UNSPACED = "\u0e00-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff\uff66-\uff9f"
INVISIBLE = "\u200b\u200e\u200f\u2060\ufeff\x1a"
NARROW = {code: code - 0xFEE0 for code in range(0xFF01, 0xFF5F)}  # from full-width letters and digits
_UNSEEN = dict.fromkeys(map(ord, INVISIBLE))


def tidy(text: str) -> str:
    """The text without stray spaces, invisible marks or enclosing quotes, and with composed accents."""
    text = " ".join(unicodedata.normalize("NFC", text).translate(_UNSEEN).split())
    return text[1:-1].strip() if len(text) > 1 and text[0] == text[-1] == '"' else text


def caseless(text: str) -> str:
    """Equal for words that differ only in case or width. Short codes, such as "a" and "A", stay apart."""
    return (text.casefold() if len(text) > 2 else text).translate(NARROW)


def category_key(text: str) -> str:
    """As `caseless`, and without a word's final full stop."""
    return caseless(text[:-1] if text.endswith(".") and text[-2:-1].isalpha() else text)


def as_number(text: str) -> float | None:
    """The value of a code such as 01, 1.0 or 1,5."""
    is_number = re.fullmatch(r"[+-]?([0-9]+([.,][0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?", text)
    return float(text.replace(",", ".")) if is_number else None


def name_key(name: str) -> str:
    """Equal for "Sepal Length (cm)", "sepal_length_cm" and "# sepal.length.cm"."""
    return re.sub(r"[\s_.#()\[\]\"-]", "", unicodedata.normalize("NFKC", tidy(name)).casefold()) or name


def matched(wanted: Sequence[str], names: Sequence[str]) -> dict[str, str]:
    """The name that each wanted one has among `names`: itself, or else the only one with the same key."""
    same = set(wanted) & set(names)
    pairs = {name: name for name in wanted if name in same}
    lacking, spare = ({name: name_key(name) for name in side if name not in same} for side in (wanted, names))
    uses = Counter(lacking.values()), Counter(spare.values())
    by_key = {key: name for name, key in spare.items() if uses[0][key] == uses[1][key] == 1}
    return pairs | {name: by_key[key] for name, key in lacking.items() if key in by_key}


def by_position(wanted: Sequence[str], names: Sequence[str], target: str) -> dict[str, str]:
    """As `matched`, where one side has no header: `names` are all the columns, or all but the target."""
    for order in (wanted, [name for name in wanted if name != target]):
        if len(order) == len(names):
            return dict(zip(order, names, strict=True))
    return {}
