"""Refits a cell's model on all labels, and saves it for plain scikit-learn or torch."""

import re
import weakref
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import xarray as xr
from sklearn.pipeline import Pipeline

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.own_code import is_own
from selftrain.core.status import Status
from selftrain.core.streams import stream_key
from selftrain.report import cubes
from selftrain.report.tables import write_csv
from selftrain.tasks.classification import algorithms
from selftrain.tasks.classification.coercion import coerced
from selftrain.tasks.classification.dataset import UNLABELED, Dataset
from selftrain.tasks.classification.initialize import model_seed
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.classical import ClassicalLearner
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet
from selftrain.tasks.classification.reading import read, reading_of
from selftrain.tasks.classification.report.answer.verdict import answer
from selftrain.tasks.classification.rounds import Ending, Setting
from selftrain.tasks.classification.split import split
from selftrain.tasks.classification.trials import fitted_on, trial_from

FILES = ("model.joblib", "model.pt2", "preprocessing.joblib", "classes.json", "predictions.csv", "README.md")
HEADING = "# Exported model"


def choose(cube: xr.Dataset, chosen: dict[str, Any], *, measured: bool) -> tuple[dict[str, Any], bool, str]:
    """The cell, whether to use its labeled-only model, and why. Its scores are quoted if still `measured`."""
    without = chosen.get("M") == 0
    best = answer(
        cube.sel({axis: [value] for axis, value in chosen.items() if not (without and axis == "M")})
    )
    cell = f"the cell {cubes.cell_name(best.cell)}"
    scores = best.sentence if measured else "The cube's scores predate a change, and are not this model's."
    if without:
        return best.cell, True, f"Exporting the labeled-only model of {cell}, as asked."
    if not algorithms.named((cubes.settings(cube) | best.cell)["algorithm"]).uses_pool:
        return best.cell, False, f"Exporting the certified model of {cell}."
    if "M" in chosen or best.verdict == "gain":
        return best.cell, False, f"Exporting the model of {cell}. {scores}"
    way_out = f"To self-train all the same, add --at M={best.cell['M']}."
    return best.cell, True, f"Exporting the labeled-only model of {cell}. {scores} {way_out}"


def unstamped_files(folder: Path) -> list[str]:
    """The files of an export by release 0.1.0, which wrote no stamp but named them in its README."""
    text = (folder / "README.md").read_text("utf-8", "replace") if (folder / "README.md").is_file() else ""
    if not text.startswith(f"{HEADING}\n\nExporting the "):
        return []
    return ["README.md", "predictions.csv", *re.findall(r'(?:load|open)\("([\w.]+)"\)', text)]


def export(batch: Batch, folder: Path, reason: str, *, labeled_only: bool) -> list[str]:
    """Write the model, its README and its predictions for the unlabeled rows. Returns what was done."""
    if batch.shared["content"] == "two_gaussians":
        raise UserError(
            "dataset = two_gaussians is drawn afresh in each trial, so there is nothing to export."
        )
    data, choice, seed = read(reading_of(batch)), Choice(batch), model_seed(batch.seed, 0)
    rows = split(data.y, data.is_test, stream_key(batch.seed, 0, "split"), held_out=0, N=len(data.y))
    cell = batch.shared | batch.cells[0].settings
    cell |= {"M": 0 if labeled_only else min(cell["M"], len(rows.pool))}
    cell |= {"epsilon": 0.0}  # measuring ε would be one more fit
    trial = trial_from(fitted_on(data, rows, choice.is_neural), rows._replace(test=rows.test[:0]), cell["M"])
    assert trial.features is not None
    learner = choice.learner(trial)
    training_sets: dict[int, TrainingSet] = {}  # of each model that is still held

    def fit(training: TrainingSet, iteration: int) -> Fitted:
        model = learner.fit(training, seed)
        training_sets[id(model)] = training
        weakref.finalize(model, training_sets.pop, id(model))
        return model

    baseline = fit(TrainingSet(*trial.labeled, labeled=len(rows.labeled)), 0)
    ending = Ending(baseline, 0, Status.CONVERGED, np.empty(0, int))
    if not labeled_only:
        setting = Setting(trial, fit, cell, partial(stream_key, batch.seed, 0))
        ending = algorithms.named(cell["algorithm"]).run(setting, baseline)[1]
    unlabeled, classes = np.flatnonzero(data.y == UNLABELED), np.array(data.classes)
    # One labeled row goes along, as not every model takes an empty batch.
    scores = ending.model.scores(trial.features.of(np.append(unlabeled, rows.labeled[0])))
    if np.isnan(scores).any():
        raise UserError("Training diverged, so nothing was exported. Lower model_options.learning_rate.")
    scores = scores[:-1]
    predictions = pd.DataFrame(
        {
            "id": data.ids[unlabeled],
            "label": classes[scores.argmax(axis=1)],
            "confidence": np.exp(scores.max(axis=1)),
        }
    )
    write_csv(predictions, folder / "predictions.csv")

    transformer = trial.features.transformer
    if not isinstance(data.x, np.ndarray):
        transformer = coerced(data.x, transformer)
    if isinstance(learner, ClassicalLearner):
        last = training_sets[id(ending.model)]
        estimator = learner.estimator(last, classes[last.y], seed)
        joblib.dump(Pipeline([("preprocessing", transformer), ("model", estimator)]), folder / "model.joblib")
    else:
        model: Any = ending.model
        model.export(folder / "model.pt2")
        pd.Series(data.classes).to_json(folder / "classes.json", orient="values")
        if transformer is not None:
            joblib.dump(transformer, folder / "preprocessing.joblib")
    used = f"{cell['M']:,} unlabeled rows" if ending.iterations and cell["M"] else "no unlabeled row"
    lines = [
        f"Refitted {choice.name} on all {len(rows.labeled):,} labeled rows"
        f"{' outside the test set' * bool(data.is_test.any())}, and {used}.",
        f"predictions.csv labels the {len(unlabeled):,} rows that had no label, in their order."
        if len(unlabeled)
        else "Every row has a label, so there was no pool to self-train on, and predictions.csv has no rows.",
    ]
    if ending.status == Status.TEACHER_TOO_WEAK:
        lines.append(
            f"The teacher was too weak for Algorithm 2, which stopped after {ending.iterations} rounds."
        )
    if (certified := ending.records.get("certified_error", np.nan)) < 1 - 1 / len(classes):
        lines.append(
            f"With probability {1 - cell['failure_probability']:g}, this model's error is at most "
            f"{certified:.4f}, if rows are independent draws and it fits "
            "wrong labels no worse on training rows than on fresh ones."
        )
    usage = _usage(data, neural=choice.is_neural, preprocessed=transformer is not None)
    if isinstance(learner, ClassicalLearner) and ":" in choice.name and is_own(choice.name):
        usage.append(f"Any class that `{choice.name}` defines itself must be importable to load the model.")
    (folder / "README.md").write_text("\n\n".join([HEADING, reason, *lines, *usage]) + "\n", "utf-8")
    return lines


def _usage(data: Dataset, *, neural: bool, preprocessed: bool) -> list[str]:
    if not isinstance(data.x, np.ndarray):
        kinds = [f"`{name}` ({'number' if c.dtype.kind == 'f' else 'text'})" for name, c in data.x.items()]
        rows = (
            f"a DataFrame with the columns {', '.join(kinds)}, in any order; others are ignored, and values "
            "may be missing. Yes and no count as numbers, and a date must be given as days since 1970. Text "
            "must be spelled as in training, or it counts as an unknown category; `pandas.read_csv` keeps "
            'the word None only with `keep_default_na=False, na_values=[""]`'
        )
    elif preprocessed:
        rows = f"an array (rows, {data.x[0].size})"
        if data.x.ndim > 2:
            rows += f", of images {data.x.shape[1:]} flattened"
    else:
        rows = f"a uint8 array (rows, {', '.join(map(str, data.x.shape[1:]))})"
    if not neural:
        code = ["import joblib", "", 'labels = joblib.load("model.joblib").predict(rows)']
    else:
        code = ["import json", "import torch", ""]
        if preprocessed:
            code.insert(2, "import joblib")
            code.append('rows = joblib.load("preprocessing.joblib").transform(rows).astype("float32")')
        code += [
            'logits = torch.export.load("model.pt2").module()(torch.from_numpy(rows))',
            'classes = json.load(open("classes.json"))',
            "labels = [classes[i] for i in logits.argmax(1)]",
        ]
    needed = {"scikit-learn": preprocessed, "pandas": data.kind == "table", "torch": neural}
    libraries = [name for name, used in needed.items() if used]
    return [
        f"`rows` is {rows}.",
        "\n".join(["```python", *code, "```"]),
        f"Saved with {', '.join(f'{name} {version(name)}' for name in libraries)}. "
        "`confidence` is the model's own probability, which self-training makes too sure of itself.",
    ]
