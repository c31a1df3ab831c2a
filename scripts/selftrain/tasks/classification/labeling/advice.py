"""What a round says: the score, whether the pool helped, and whether to go on."""

import math
from dataclasses import dataclass

import numpy as np

from selftrain.core.text import counted
from selftrain.io.labeling.rounds import RoundScore
from selftrain.stats.estimates import Estimate, verdict_of
from selftrain.stats.random_rows import error_ratio, unseen_share

PAYS = 0.005  # the gain in score that is worth a round
FEWEST_RANDOM = 15  # labels, before any advice to stop
VERY_UNEVEN = 10  # the largest class against the smallest
_POOL_VERDICTS = {
    "gain": "The unlabeled rows help",
    "loss": "The unlabeled rows hurt",
    "no gain": "The unlabeled rows bring no gain",
    "too little evidence": "It is too early to tell whether the unlabeled rows help",
}


@dataclass(frozen=True)
class Outcome:
    counts: np.ndarray  # (classes,) labels
    random_counts: np.ndarray  # (classes,) those that were drawn at random
    unlabeled: int
    metric: str
    is_metric_set: bool  # by the config
    score: Estimate
    gain: Estimate  # of self-training
    tested: int  # the random rows that these are from
    earlier: list[RoundScore]
    asked: int  # rows that wait in the file to fill in

    @property
    def findings(self) -> list[str]:
        if not math.isnan(self.score.value):
            return [self._on_score(), *self._on_pool()]
        if self.counts.any():
            return ["There is no score yet: that takes labels drawn at random, and others to train on."]
        return []

    @property
    def advice(self) -> list[str]:
        if not self.counts.any():
            return ["No row has a label yet, so this round asks for typical ones."]
        return [self._on_classes(), *self._on_metric(), self._on_going_on()]

    def _on_score(self) -> str:
        score = self.score
        rows = f"the {counted(self.unlabeled, 'unlabeled row')}" if self.unlabeled else "rows like these"
        text = (
            f"Expect {score.value:.0%} {self.metric.replace('_', ' ')} ({score.low:.0%} to {score.high:.0%}) "
            f"on {rows}, going by the {counted(self.tested, 'label')} drawn at random."
        )
        for last in (each for each in self.earlier[-1:] if each.metric == self.metric):
            text += (
                f" With {last.labels:,} labels it was {last.score:.0%} ({last.low:.0%} to {last.high:.0%})."
            )
        return text

    def _on_pool(self) -> list[str]:
        gain = self.gain
        if math.isnan(gain.value):
            return []
        value, low, high = (
            f"{100 * end:+.0f}".replace("-", "−") for end in (gain.value, gain.low, gain.high)
        )
        return [f"{_POOL_VERDICTS[verdict_of(gain)]}: {value} points ({low} to {high})."]

    @property
    def are_more_classes_likely(self) -> bool:
        """Chao's estimate of the classes without a label is above zero if some class has only one."""
        return bool(np.count_nonzero(self.counts) < 2 or (self.counts == 1).any())

    def _on_classes(self) -> str:
        k = np.count_nonzero(self.counts)
        if k < 2:
            return "Only one class has been seen, so more classes are likely."
        if not self.are_more_classes_likely:
            return f"Each of the {k:,} classes has several labels, so there is no sign of another."
        once = np.count_nonzero(self.counts == 1)
        verb = "has" if once == 1 else "have"
        text = f"More classes are likely, as {once:,} of the {k:,} {verb} only one label."
        share = unseen_share(self.random_counts, self.counts)
        return f"{text} Roughly {share:.0%} of the unlabeled rows may belong to them." if share else text

    def _on_metric(self) -> list[str]:
        is_very_uneven = self.counts.max() >= VERY_UNEVEN * self.counts[self.counts > 0].min()
        if self.metric == "accuracy" and not self.is_metric_set and is_very_uneven:
            return ["Some classes are rare. If they matter as much, set `metric: balanced_accuracy`."]
        return []

    @property
    def next_gain(self) -> float:
        """What the labels that are asked for may add to the score; NaN while that cannot be told."""
        random_rows, labels = self.tested, self.counts.sum()
        if random_rows < FEWEST_RANDOM or math.isnan(self.score.value) or self.are_more_classes_likely:
            return math.nan
        # A few rows must not end the loop by being all right, or by being no better than chance.
        score = (self.score.value * random_rows + 2) / (random_rows + 4)
        chance = 1 / np.count_nonzero(self.counts)
        skill = max((score + self.score.high) / 2 - chance, 0) / (1 - chance)
        return (1 - score) * (1 - error_ratio(labels, labels + self.asked, skill))

    def _on_going_on(self) -> str:
        more = counted(self.asked, "more label")
        if not self.asked:
            return "No row is left to ask for."
        if math.isnan(self.next_gain):
            return "Another round is worth it."
        if self.next_gain >= PAYS:
            return f"Another round is worth it: {more} may add {100 * self.next_gain:.1f} points."
        return f"Another round is unlikely to pay: {more} would add under half a point."
