"""Whole loops of `selftrain label`, with an answer key in the labeler's place, as Markdown.

python -m benchmarks.labeling FOLDER [--only NAME ...] [--each]

FOLDER is as for benchmarks.few_labels. After each round, `SelfTrainer` is fitted on all the labels as an
export is, and its accuracy on the rows that are still unlabeled is the true score.
"""

import json
import tempfile
import warnings
from concurrent.futures import ProcessPoolExecutor
from contextlib import chdir
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits
from typer.testing import CliRunner

from benchmarks.choosing import round_sizes
from benchmarks.few_labels import DESIGN, Case, divided, parsed, print_lines
from selftrain import SelfTrainer
from selftrain.cli.main import app
from selftrain.semi_supervised import calibration

LONG = 300  # labels, which come 20 a round
CASES = {
    "14 design tables": Case(DESIGN, 100, splits=5),
    "AG News": Case(("ag_news",), 40, splits=20, is_text=True),
    "Banking77": Case(("banking77",), 231, splits=8, is_text=True),
    "13 design tables, 15 rounds": Case(
        tuple(name for name in DESIGN if name != "ionosphere"), LONG, splits=2
    ),
}


def command(*words: str) -> str:
    return CliRunner().invoke(app, list(words), catch_exceptions=False).stdout


def fill_in(path: Path, y: np.ndarray) -> np.ndarray:
    """Returns the rows that were asked for. Their IDs are their numbers."""
    table = pd.read_csv(path, dtype=str)
    rows = table["id"].astype(int).to_numpy() - 1
    table.assign(label=y[rows]).to_csv(path, index=False)
    return rows


def guesses(X: Any, train: np.ndarray, hidden: np.ndarray) -> np.ndarray:
    """For every row of X, from the labels that the rows in `train` have in `hidden`."""
    if len(set(hidden)) <= 2:
        return np.full(len(X), hidden.max())
    return SelfTrainer().fit(X[train] if isinstance(X, np.ndarray) else X.iloc[train], hidden).predict(X)


def looped(folder: Path, case: Case, job: tuple[str, int]) -> list[dict[str, Any]]:
    """A record for each round."""
    name, split = job
    calibration.FOLDS = 0  # confidence is not measured, and changes no label
    X, y, train, test = divided(folder, case, name, split)
    hidden = np.full(len(train), -1)
    sizes = [20] * (LONG // 20) if case.labels == LONG else round_sizes(case.labels)
    records = []
    with (
        tempfile.TemporaryDirectory() as work,
        chdir(work),
        threadpool_limits(1),
        warnings.catch_warnings(action="ignore"),
    ):
        if case.is_text:
            np.save("d.npy", X[train])
        else:
            X.iloc[train].add_prefix("x").to_csv("d.csv", index=False)
        command("init", "--data", "d.npy" if case.is_text else "d.csv", "--target", "label")
        command("label", "--rows", str(sizes[0]))
        for number, count in enumerate([*sizes[1:], sizes[-1]], 1):
            asked = fill_in(Path("d.to_label.csv"), y[train])
            hidden[asked] = y[train][asked]
            said = json.loads(command("label", "--json", "--rows", str(count)))
            is_right = guesses(X, train, hidden) == y
            truth = is_right[train[hidden < 0]].mean()
            low, high = said["interval"]
            records.append(
                {"name": name, "split": split, "round": number, "said": said["score"], "truth": truth}
                | {"covered": low <= truth <= high, "width": high - low, "test": is_right[test].mean()}
                | {"stop": "unlikely to pay" in said["advice"]}
            )
        at_random = np.where(np.arange(len(train)) < case.labels, y[train], -1)
        records[-1]["random"] = np.mean(guesses(X, train, at_random)[test] == y[test])
    return records


def line(title: str, labels: int, results: pd.DataFrame) -> str:
    first, last = (results[results["round"] == number] for number in (1, results["round"].max()))
    by_split = 100 * last.groupby("split")[["test", "random"]].mean()
    lead = by_split["test"] - by_split["random"]
    cells = [title, str(labels), f"{by_split['test'].mean():.1f}", f"{lead.mean():+.1f} ± {lead.sem():.1f}"]
    cells += [f"{part['covered'].sum()} of {len(part)}" for part in (first, results)]
    cells += [f"{100 * (last['said'] - last['truth']).mean():+.1f}", f"{100 * last['width'].mean():.0f}"]
    return f"| {' | '.join(cells)} |".replace(" -", " −")


def main() -> None:
    arguments = parsed(__doc__, CASES)
    print(
        "| Data | Labels | Test accuracy | Over random labels | Covered: first rounds | All rounds | "
        f"Last round: said − true | Width |\n{'|---' * 8}|"
    )
    everything = []
    for title in arguments.only:
        case = CASES[title]
        with ProcessPoolExecutor() as pool:
            loops = pool.map(partial(looped, arguments.folder, case), product(case.names, range(case.splits)))
            everything.append(
                pd.DataFrame([record for records in loops for record in records]).assign(case=title)
            )
        print_lines(line, title, case, everything[-1], each=arguments.each)

    results = pd.concat(everything, ignore_index=True)
    results["next"] = -100 * results.groupby(["case", "name", "split"])["test"].diff(-1)
    for stop, gains in results.dropna(subset="next").groupby("stop")["next"]:
        advice = "unlikely to pay" if stop else "worth it"
        print(f"\nAfter {advice!r} ({len(gains)}×), the next added {gains.mean():.1f} ± {gains.sem():.1f}.")


if __name__ == "__main__":
    main()
