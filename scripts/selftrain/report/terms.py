"""The words that any report may use, and where they first appear."""

import re
from collections.abc import Iterable, Mapping

# Spellings of one term are separated by commas.
TERMS = {
    "M": "the number of unlabeled samples",
    "N": "the number of labeled samples",
    "λ, lam": "the weight of the labeled samples in training; the unlabeled ones get 1 − λ",
    "δ̃, delta_tilde": "the scale of the unlabeled inputs",
    "control": "the same training without unlabeled data",
    "tuned": "at its best training settings, which are chosen on other trials than those that score it",
    "trial, trials": "one repetition, with a new random draw of the data",
    "95% interval, 95% intervals": "the range that holds the true value 19 times in 20",
    "s.d.": "the standard deviation over trials",
    "quartiles": "the range of the middle half of the trials",
    "points": "percentage points",
    "diverged, diverge": "training failed, as its numbers grew without bound",
    "R²": "how well a line fits, from 0 to 1",
    "max_iterations": "the most rounds of labeling the unlabeled data and training on it",
}


class Glossary:
    """Explains each term once, where a reader first meets it."""

    def __init__(self, explained: Iterable[tuple[str, str]] = ()) -> None:
        self._explained = set(explained)

    def copy(self) -> "Glossary":
        """For a part of the page that a reader may never open."""
        return Glossary(self._explained)

    def new_in(self, texts: Iterable[str], terms: Mapping[str, str]) -> list[tuple[str, str]]:
        """The `terms` that `texts` are the first to use, in the order of their use, with their meanings."""
        text = " ".join(texts)
        used = []
        for term, meaning in terms.items():
            uses = [match for spelling in term.split(", ") if (match := _first_use(spelling, text))]
            if uses and (term, meaning) not in self._explained:
                first = min(uses, key=lambda match: match.start())
                used.append((first.start(), first[0], meaning))
                self._explained.add((term, meaning))
        return [(spelling, meaning) for _, spelling, meaning in sorted(used)]


def _first_use(spelling: str, text: str) -> re.Match[str] | None:
    """A word may begin a sentence, but a symbol keeps its case."""
    flags = re.IGNORECASE if len(spelling) > 3 else re.NOFLAG
    return re.search(rf"(?<![\w.]){re.escape(spelling)}(?!\w)", text, flags)
