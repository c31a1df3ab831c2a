"""Finds the columns that a model should not learn from."""

from __future__ import annotations

import re

import numpy as np
import pandas as pd

from selftrain.io.columns.spellings import UNSPACED

SURE_ID = re.compile(
    r"id|uu?id|guid|#|row[ _.]?(id|number|no)|unnamed: 0(\.\d+)*|__(index_level_\d+|null_dask_index)__",
    re.IGNORECASE,
)
LIKELY_ID = re.compile(
    r"(?i:(.*[ _.-])?(id|key|index|idx|row|no|nr|number|code)\.?|id[ _.-].*|unnamed: \d+)|.*[a-z]I[dD]"
)
_OWNERS = "patient|subject|participant|person|user|customer|client|speaker|author|writer|household|session"
GROUP_NAME = re.compile(
    rf"(?i:({_OWNERS}|group)s?([ _.-]?(id|no|nr|num|number|code|name))?|(.*[ _.-])?(uu)?id|id[ _.-].*)"
    r"|.*[a-z]I[dD]"
)
_UNNAMED_INDEX = re.compile(r"Unnamed: 0(\.\d+)*|__(index_level_\d+|null_dask_index)__")
RESET_INDEX = re.compile(r"index|level_\d")  # as `DataFrame.reset_index` names it
_TEXT_NAME = re.compile(
    r"(.*[ _.-])?(text|sentence|utterance|query|phrase|title|headline|comment|review|message|tweet)s?",
    re.IGNORECASE,
)
_WORD = re.compile(rf"[{UNSPACED}]{{1,2}}|[^\s{UNSPACED}]+")
ENOUGH_ROWS = 20  # below this, distinct or telling values may be chance


def is_identifier(name: str, column: np.ndarray | pd.Categorical) -> bool:
    """Named like an ID, with values that hardly repeat; or a running number under any name."""
    values = column[~pd.isna(column)]
    if _UNNAMED_INDEX.fullmatch(name):
        return True
    if isinstance(values, np.ndarray) and (values != np.round(values)).any():
        return False
    if SURE_ID.fullmatch(name):
        return True
    if LIKELY_ID.fullmatch(name):
        return len(pd.unique(values)) >= 0.95 * len(column)
    if not isinstance(values, np.ndarray) or len(values) < max(ENOUGH_ROWS, len(column)):
        return False
    return bool(np.ptp(values) < 1.1 * len(values)) and len(pd.unique(values)) == len(values)


def is_free_text(column: np.ndarray | pd.Categorical) -> bool:
    if isinstance(column, np.ndarray):
        return False
    distinct = len(column.categories)
    filled = int((column.codes >= 0).sum())
    return (distinct > ENOUGH_ROWS and distinct > 0.7 * filled) or distinct == filled >= 10


def is_prose(name: str, column: np.ndarray | pd.Categorical) -> bool:
    """Many different texts of several words, as IDs are not, however often each occurs.

    In scripts without spaces, two characters count as a word. A column that is named as text may be shorter.
    """
    if isinstance(column, np.ndarray) or not (len(column.categories) > ENOUGH_ROWS or is_free_text(column)):
        return False
    fewest_words = 1 if _TEXT_NAME.fullmatch(name) else 2.5
    sample = column.categories[:: -(-len(column.categories) // 500)]
    return bool(np.mean([len(_WORD.findall(text)) for text in sample]) >= fewest_words)


def is_ascending(column: np.ndarray | pd.Categorical) -> bool:
    """Whole numbers that rise in every row: an ID with gaps, or a measurement that the file is sorted by."""
    if not isinstance(column, np.ndarray) or len(column) < ENOUGH_ROWS:
        return False
    return bool((np.diff(column) > 0).all() and (column == np.round(column)).all())
