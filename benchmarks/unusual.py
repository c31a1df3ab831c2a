"""How many of Banking77's texts `unusual` marks, among intents that were trained on and others, as Markdown.

python -m benchmarks.unusual FOLDER

FOLDER is as for benchmarks.few_labels. No label plays a part in the rule.
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from benchmarks.few_labels import texts
from benchmarks.support import machine
from selftrain.semi_supervised import inputs
from selftrain.semi_supervised.features import fit_features
from selftrain.semi_supervised.unusual import UnusualRows

DRAWS = 20


def marked(X: Any, y: np.ndarray, intents: int, draw: int, others: Any) -> list[float]:
    """The shares among unseen intents, among `others`, and among the held-out third of the seen intents."""
    rng = np.random.default_rng(draw)
    is_seen = rng.permutation(y.max() + 1)[y] < intents
    rows = rng.permutation(np.flatnonzero(is_seen))
    test, train = np.split(rows, [len(rows) // 3])
    no_labels = np.full(len(train), -1)
    if isinstance(X, np.ndarray):
        data = inputs.from_array(X[train], no_labels, [])
    else:
        data = inputs.from_frame(X.iloc[train], no_labels, [])
    unusual = UnusualRows.of(fit_features(data, np.arange(len(train)), keep_images=False))
    is_marked = unusual.among(X)
    return [is_marked[~is_seen].mean(), unusual.among(others).mean(), is_marked[test].mean()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    folder = parser.parse_args().folder
    vectors, y = texts(folder, "banking77")
    news = pd.read_csv(folder / "ag_news.csv", names=["category", "text", "description"], nrows=500)
    kinds = {
        "MiniLM": (vectors, texts(folder, "ag_news")[0][:500]),
        "Words": (pd.read_csv(folder / "banking77.csv")[["text"]], news[["text"]]),
    }
    print(machine(), end="\n\n")
    print(f"| Features | Intents seen | Marked: other intents | News | Seen intents |\n{'|---' * 5}|")
    for kind, (X, others) in kinds.items():
        for intents in (10, 20, 38, 60):
            shares = 100 * np.mean([marked(X, y, intents, draw, others) for draw in range(DRAWS)], axis=0)
            print(
                f"| {kind} | {intents} | {shares[0]:.0f}% | {shares[1]:.0f}% | {shares[2]:.1f}% |", flush=True
            )


if __name__ == "__main__":
    main()
