"""What a label's spelling says: that there is none, that it is another's, or that there are several."""

import re
import unicodedata
from collections import Counter
from collections.abc import Collection
from decimal import Decimal
from typing import Any

from selftrain.core.errors import UserError
from selftrain.io.columns.spellings import ERRORS, MISSING, PERHAPS_MISSING, caseless

NUMBER = re.compile(r"[+-]?(\d{1,30}[.,]?\d{0,30}|\.\d{1,30})([eE][+-]?\d{1,2})?")
# In any other case these are names, as Na is sodium's.
_CASED = {"NA", "NaN", "nan", "NaT", "NULL", "null"}
_ANY_CASE = (MISSING | {"unlabeled", "unlabelled"}) - {word.lower() for word in _CASED}
_JOINS = re.compile(r"\s*[#|;,]\s*")
_CHOICES = '{"choices":'  # how Label Studio writes several labels in one cell
RARE = 0.2  # of the rows of the usual spelling


def is_no_label(text: str) -> bool:
    return text in _CASED or text.casefold() in _ANY_CASE


def no_labels(names: Collection[str]) -> set[str]:
    """Those of a column's labels that stand for none.

    NA does not among other codes, as North America's, if empty cells mark the unlabeled rows.
    """
    blank = set(filter(is_no_label, names))
    is_coded = all(re.fullmatch("[A-Z]{2,4}", name) for name in names if name not in blank)
    return blank - {"NA"} if is_coded and "" in blank else blank


def may_be_no_label(text: str) -> bool:
    """Whether it only resembles a word for a missing value. Among numbers it is one, and else a class."""
    return text.casefold() in MISSING | PERHAPS_MISSING and not is_no_label(text)


def is_error(text: str) -> bool:
    return text.casefold() in ERRORS


def plain(text: str) -> str:
    """One spelling for 1, 1.0 and +1, and one for TRUE and True."""
    number = text.replace("−", "-")
    if NUMBER.fullmatch(number):
        return f"{Decimal(number.replace(',', '.')).normalize() + 0:f}"
    return text.lower() if text.lower() in ("true", "false") else text


def key(text: str) -> str:
    """Equal for labels that differ only in case, or in how a number is written."""
    return f" {text}" if is_no_label(text) else caseless(plain(text))  # so that nan does not take Nan


def unpunctuated(text: str) -> str:
    letters = "".join(c for c in text if unicodedata.category(c)[0] not in "PZ")
    return key(text) if NUMBER.fullmatch(text) or not letters else caseless(letters)


def is_slip(text: str, usual: str, rows: Counter[str]) -> bool:
    """Whether `text`, which has the `key` of the commoner `usual`, is surely no class of its own."""
    if _as_programs_write(text) == _as_programs_write(usual) or may_be_no_label(text):
        return True
    if rows[text] == 1 < rows[usual]:
        return True
    is_ordinary = text in (text.lower(), text.upper(), text.title(), text.capitalize())
    return is_ordinary and rows[text] <= RARE * rows[usual]


def _as_programs_write(text: str) -> str:
    """Without what a program may add: the .0 of a whole number, its sign, and the case of true and false."""
    text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if NUMBER.fullmatch(text):
        return re.sub(r"^\+|[.,]0*$", "", text).replace(",", ".")
    return plain(text)


def joined(names: Collection[str]) -> list[str]:
    """The labels that list several: other labels, or the parts of another label in another order."""
    parts = {name: frozenset(_JOINS.split(name)) for name in names if not NUMBER.fullmatch(name)}
    uses = Counter(parts.values())
    return [
        name
        for name, own in parts.items()
        if len(own) > 1 and (own <= set(names) or uses[own] > 1 or name.startswith(_CHOICES))
    ]


def only_label(labels: list[Any], place: str) -> Any:
    """The one label in a row's list, or None."""
    if any(isinstance(label, list | dict) for label in labels):
        raise UserError(
            f"{place}: {str(labels)[:80]} is no class, and may mark parts of the row. Export a project that "
            "gives each row one class."
        )
    if len(set(labels)) > 1:
        raise UserError(
            f"{place} has several labels, {str(labels)[:200]}, and a row can have only one. Keep one label "
            "in such rows, or none."
        )
    return labels[0] if labels else None


def is_one_edit_from(text: str, other: str) -> bool:
    """Whether a letter is added, dropped, changed or swapped. Short or numbered names may differ so."""
    text, other = text.casefold(), other.casefold()
    if len(other) < 3 or re.findall(r"\d+", text) != re.findall(r"\d+", other):
        return False
    if unpunctuated(text) == unpunctuated(other):
        return True
    start = next(text[:end] for end in range(len(text), -1, -1) if other.startswith(text[:end]))
    text, other = text.removeprefix(start), other.removeprefix(start)
    is_lettered = len(text) == len(other) == 1 and re.search(r"[\W_]$", start)  # type_a, type_b
    is_swapped = text[:2] == other[1::-1] and text[2:] == other[2:]
    return not is_lettered and (is_swapped or text[1:] in (other, other[1:]) or text == other[1:])
