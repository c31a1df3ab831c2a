"""Where an experiment's label files are. Planning imports this, so it loads neither NumPy nor pandas."""

from pathlib import Path
from typing import NamedTuple, Self


class LabelPaths(NamedTuple):
    labels: Path
    to_label: Path
    page: Path  # shows the pictures to label
    rounds: Path  # records what was asked, and each round's score

    @classmethod
    def of(cls, labels: Path) -> Self:
        stem = labels.name.removesuffix(".csv").removesuffix(".labels")
        endings = ("to_label.csv", "to_label.html", "rounds.json")
        return cls(labels, *(labels.with_name(f"{stem}.{ending}") for ending in endings))


def default_name(experiment: str) -> str:
    return f"{experiment}.labels.csv"
