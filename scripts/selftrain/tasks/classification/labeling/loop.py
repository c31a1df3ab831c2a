"""The steps of a round, in an order that loses nothing if it is killed between any two."""

import hashlib
import math
from dataclasses import replace

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from selftrain.core.files import write_bytes
from selftrain.core.streams import permutation, stream_key
from selftrain.io.dataset import RANDOM, UNLABELED
from selftrain.io.groups import duplicate_codes
from selftrain.io.labeling.entries import as_csv
from selftrain.io.labeling.joining import RowFinder
from selftrain.io.labeling.rounds import Asked, Rounds, RoundScore
from selftrain.io.loader import read_files
from selftrain.io.parts import Log
from selftrain.semi_supervised.choosing import MOST_CANDIDATES, askable, choose
from selftrain.semi_supervised.sizes import RANDOM_SHARE
from selftrain.tasks.classification.labeling import sheet
from selftrain.tasks.classification.labeling.advice import Outcome
from selftrain.tasks.classification.labeling.intake import EditedFile, take_in
from selftrain.tasks.classification.labeling.scoring import Scored, scored
from selftrain.tasks.classification.labeling.setup import RoundSetup

MANY_SKIPPED = 0.1  # random rows, for each that has a label


class Round:
    """Its construction takes in the labels. `finish` does the rest, which may take a while."""

    def __init__(self, setup: RoundSetup, log: Log) -> None:
        self.setup, self.log, self.paths = setup, log, setup.paths
        self.reading = setup.read_options()
        data, self.parts = read_files(self.reading)
        self.to_label = EditedFile(self.paths.to_label)
        self.rounds = Rounds.read(self.paths.rounds, log)
        self.finder = RowFinder(data, self.parts, self.rounds)
        self.intake = take_in(data, self.finder, self.rounds, self.paths, self.reading, log)
        self.data = self.intake.data
        self.metric = setup.metric(self.data)

        # A round of which no row was filled in is drawn again. Otherwise its skipped rows stay skipped.
        keys = {entry.key for entry in self.intake.entries}
        self.number = max((asked.round for asked in self.rounds.asked if asked.key in keys), default=0)
        self.rounds.asked = [asked for asked in self.rounds.asked if asked.round <= self.number]
        self.rounds.scores = [score for score in self.rounds.scores if score.round < self.number]

    def finish(self, count: int) -> Outcome:
        """Score a model, and ask for `count` rows."""
        data, setup = self.data, self.setup
        duplicates = duplicate_codes(data)
        labeled = np.flatnonzero(data.is_labeled)
        sample = np.concatenate([labeled, self._candidates(duplicates)[: max(MOST_CANDIDATES, count)]])
        is_balanced = self.metric == "balanced_accuracy"
        encoded = setup.encoded(data.take(sample))
        with threadpool_limits(1):  # on matrices this small, threads cost more than they gain
            result = scored(encoded, setup.algorithm(data), setup.seed, balanced=is_balanced)

        # The model will know the rows that repeat a labeled one, and no random row stands for them.
        pool = duplicates[data.y == UNLABELED]
        repeats = np.isin(pool, duplicates[labeled]).sum() / max(len(pool), 1)
        score = replace(result.score, high=repeats + (1 - repeats) * result.score.high)
        earlier = list(self.rounds.scores)
        if not math.isnan(score.value):
            ends = {"score": score.value, "low": score.low, "high": score.high}
            self.rounds.scores.append(
                RoundScore(round=self.number, labels=len(labeled), metric=self.metric, **ends)
            )

        self._warn_of_skipped()
        asked = self.intake.blank
        if not self._is_left_alone():
            positions, is_random = self._drawn(result, np.arange(len(labeled), len(sample)), count)
            self._issue(sample[positions], is_random, result.classes_of(positions))
            asked = len(positions)
        return Outcome(
            counts=np.bincount(data.y[labeled], minlength=len(data.classes)),
            random_counts=np.bincount(data.y[data.was_drawn(RANDOM)], minlength=len(data.classes)),
            unlabeled=len(pool),
            metric=self.metric,
            is_metric_set="metric" in setup.experiment.common,
            score=score,
            gain=result.gain,
            tested=result.tested,
            earlier=earlier,
            asked=asked,
        )

    def _candidates(self, duplicates: np.ndarray) -> np.ndarray:
        """In a random order that is the same in every round, so that few new rows need to be embedded."""
        is_spent = (self.data.y != UNLABELED) | self.data.is_test
        keys = [asked.key for asked in self.rounds.asked] + [entry.key for entry in self.intake.entries]
        is_spent[: len(self.finder.keys)] |= pd.Series(self.finder.keys).isin(keys).to_numpy()
        order = permutation(stream_key(self.setup.seed, 0, "label"), len(is_spent))
        return askable(order, duplicates, is_spent)

    def _warn_of_skipped(self) -> None:
        answered = np.count_nonzero(self.data.was_drawn(RANDOM))
        skipped = self.rounds.drawn_at_random - answered
        if skipped > MANY_SKIPPED * answered > 0:
            self.log.warnings.append(
                f"Of the rows drawn at random, {skipped:,} got no label. If they were skipped for being "
                "hard, the score is too high."
            )

    def _is_left_alone(self) -> bool:
        """Whether somebody has worked on the file to fill in, but not in its column `label`."""
        is_edited = self.to_label.digest not in ("", self.rounds.issued)
        if not is_edited or self.intake.filled or not self.intake.blank:
            return False
        self.log.warnings.append(
            f"{self.paths.to_label} has been saved, but its column `label` is empty, so it is left as it is. "
            "Fill that column in, or delete the file to have it written anew."
        )
        return True

    def _drawn(self, result: Scored, candidates: np.ndarray, count: int) -> tuple[np.ndarray, np.ndarray]:
        """Some of the `candidates`, and which of them are random ones.

        They are shuffled, so that whoever stops halfway has labeled as much of each kind.
        """
        count = min(count, len(candidates))
        due = round(RANDOM_SHARE * (len(self.rounds.asked) + count)) - self.rounds.drawn_at_random
        at_random, others = np.split(candidates, [np.clip(due, 0, count)])
        chosen = choose(result.features, others, count - len(at_random))
        order = permutation(stream_key(self.setup.seed, self.number, "label order"), count)
        return np.concatenate([at_random, chosen])[order], order < len(at_random)

    def _issue(self, rows: np.ndarray, is_random: np.ndarray, classes: np.ndarray) -> None:
        """Record that these rows are asked for, and then ask for them, with `classes` as suggestions."""
        data, rounds = self.data, self.rounds
        ids, keys = self.finder.ids[rows], self.finder.keys[rows]
        suggestions = np.array([*data.spellings, ""], object)[classes].tolist()
        target = data.schema.table.target if data.schema.table else self.reading.target
        first = pd.DataFrame({"id": ids, "label": "", "suggestion": suggestions})
        content = as_csv(first.join(sheet.own_columns(data, self.parts, rows, target)).assign(key=keys))

        entries = {entry.key: entry for entry in self.intake.entries}
        for asked in rounds.asked:
            entry = entries.get(asked.key)
            asked.id, asked.label = (entry.id, entry.label) if entry else (asked.id, "")
        rounds.asked += [
            Asked(round=self.number + 1, id=id, key=key, drawn="random" if at_random else "chosen")
            for id, key, at_random in zip(ids, keys, is_random, strict=True)
        ]
        rounds.columns = self.finder.columns
        rounds.issued = hashlib.sha256(content).hexdigest()

        self.to_label.check_unchanged()
        rounds.write(self.paths.rounds)
        self.to_label.replace(content)
        if data.kind == "images":
            write_bytes(self.paths.page, sheet.page(data, rows, suggestions, self.paths.to_label.name))
