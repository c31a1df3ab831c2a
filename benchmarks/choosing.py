"""Five rounds of `rows_to_label` beside as many random labels, as Markdown.

python -m benchmarks.choosing FOLDER [--only NAME ...] [--each]

FOLDER is as for benchmarks.few_labels.
"""

import warnings
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import balanced_accuracy_score
from threadpoolctl import threadpool_limits

from benchmarks.few_labels import DESIGN, RANDOM, Case, divided, drawn, parsed, print_lines, standardized
from selftrain import SelfTrainer, rows_to_label

ROUNDS = 5
RARE = ("page-blocks0", "yeast3", "yeast4", "segment0", "vowel0", "shuttle-c0-vs-c4")
CASES = {
    "14 design tables": Case(DESIGN, 100, splits=10),
    "6 tables with a rare class": Case(RARE, 100, splits=6),
    "AG News": Case(("ag_news",), 40, splits=20, is_text=True),
    "AG News, thinned": Case(("ag_news",), 40, is_text=True, is_thinned=True),
    "Banking77": Case(("banking77",), 231, is_text=True),
    "Banking77, thinned": Case(("banking77",), 231, is_text=True, is_thinned=True),
}


def round_sizes(labels: int) -> list[int]:
    return np.diff(np.linspace(0, labels, ROUNDS + 1).round().astype(int)).tolist()


def measured(folder: Path, case: Case, job: tuple[str, int]) -> dict[str, Any]:
    name, split = job
    X, y, train, test = divided(folder, case, name, split)
    x, rows_of = standardized(X, train), X if isinstance(X, np.ndarray) else X.iloc
    scores: dict[str, Any] = {"name": name, "split": split}
    with threadpool_limits(1), warnings.catch_warnings(action="ignore"):
        chosen = np.full(len(train), -1)
        for count in round_sizes(case.labels):
            asked = rows_to_label(rows_of[train], chosen, count, random_state=split)
            chosen[asked] = y[train][asked]
        random = np.where(np.isin(np.arange(len(train)), drawn(y[train], case.labels, RANDOM)), y[train], -1)

        for how, hidden in (("random", random), ("chosen", chosen)):
            labeled = train[hidden >= 0]
            peer = (
                LogisticRegression(C=0.1, max_iter=300)
                if case.is_text
                else ExtraTreesClassifier(random_state=split)
            )
            guesses = peer_guesses = np.full(len(test), y[labeled[0]])
            if len(set(y[labeled])) > 1:
                peer_guesses = peer.fit(x[labeled], y[labeled]).predict(x[test])
                guesses = SelfTrainer().fit(rows_of[train], hidden).predict(rows_of[test])
            scores[f"{how} peer"] = 100 * np.mean(peer_guesses == y[test])
            scores[how] = 100 * np.mean(guesses == y[test])
            scores[f"{how} balanced"] = 100 * balanced_accuracy_score(y[test], guesses)
    return scores


def line(title: str, labels: int, results: pd.DataFrame) -> str:
    by_split = results.drop(columns="name").groupby("split").mean()
    means, lead = by_split.mean(), by_split["chosen"] - by_split["random"]
    cells = [title, str(labels), *(f"{means[name]:.1f}" for name in ("random peer", "random", "chosen peer"))]
    cells += [
        f"{means['chosen']:.1f} ± {by_split['chosen'].sem():.1f}",
        f"{lead.mean():+.1f} ± {lead.sem():.1f}",
    ]
    cells.append(f"{means['random balanced']:.1f} → {means['chosen balanced']:.1f}")
    return f"| {' | '.join(cells)} |".replace(" -", " −")


def main() -> None:
    arguments = parsed(__doc__, CASES)
    print(
        "| Data | Labels | Random: peer | `SelfTrainer` | Chosen: peer | `SelfTrainer` | Lead | "
        f"Balanced accuracy |\n{'|---' * 8}|"
    )
    for title in arguments.only:
        case = CASES[title]
        with ProcessPoolExecutor() as pool:
            jobs = product(case.names, range(case.splits))
            results = pd.DataFrame(pool.map(partial(measured, arguments.folder, case), jobs))
        print_lines(line, title, case, results, each=arguments.each)


if __name__ == "__main__":
    main()
