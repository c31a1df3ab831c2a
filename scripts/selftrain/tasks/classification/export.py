"""Refits a cell's model on all labels, and saves it for plain scikit-learn or torch."""

from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.pipeline import Pipeline

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.core.streams import stream_key
from selftrain.tasks.classification.algorithms import run_algorithm
from selftrain.tasks.classification.coercion import coerced
from selftrain.tasks.classification.dataset import UNLABELED, Dataset
from selftrain.tasks.classification.initialize import model_seed
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.classical import ClassicalLearner
from selftrain.tasks.classification.models.learner import Fitted, TrainingSet
from selftrain.tasks.classification.pool_only import Setting
from selftrain.tasks.classification.split import split
from selftrain.tasks.classification.trials import dataset_of, fitted_on, trial_from

FILES = ("model.joblib", "model.pt2", "preprocessing.joblib", "classes.json", "predictions.csv", "README.md")


def export(batch: Batch, folder: Path, reason: str) -> tuple[pd.DataFrame, list[str]]:
    """Write the model and its README. Returns the predictions for the unlabeled rows, and what was done."""
    if batch.shared["content"] == "two_gaussians":
        raise UserError(
            "dataset = two_gaussians is drawn afresh in each trial, so there is nothing to export."
        )
    data, choice, seed = dataset_of(batch), Choice(batch), model_seed(batch.seed, 0)
    rows = split(data.y, data.is_test, stream_key(batch.seed, 0, "split"), held_out=0, N=len(data.y))
    cell = batch.shared | batch.cells[0].settings
    cell |= {"M": min(cell["M"], len(rows.pool)), "epsilon": 0.0}  # measuring ε would be one more fit
    trial = trial_from(fitted_on(data, rows, choice.is_neural), rows._replace(test=rows.test[:0]), cell["M"])
    assert trial.features is not None
    learner = choice.learner(trial)
    last: list[TrainingSet] = []

    def fit(training: TrainingSet, iteration: int) -> Fitted:
        last[:] = [training]
        return learner.fit(training, seed)

    baseline = fit(TrainingSet(*trial.labeled, labeled=len(rows.labeled)), 0)
    _, ending = run_algorithm(Setting(trial, fit, cell, partial(stream_key, batch.seed, 0)), baseline)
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

    transformer = trial.features.transformer
    if not isinstance(data.x, np.ndarray):
        transformer = coerced(data.x, transformer)
    if isinstance(learner, ClassicalLearner):
        estimator = learner.estimator(last[0], classes[last[0].y], seed)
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
    if isinstance(learner, ClassicalLearner) and batch.shared["model_code"]:
        usage.append(f"Any class that `{choice.name}` defines itself must be importable to load the model.")
    (folder / "README.md").write_text(
        "\n\n".join(["# Exported model", reason, *lines, *usage]) + "\n", "utf-8"
    )
    return predictions, lines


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
        rows = f"an array (rows, {data.x[0].size})" + f", of images {data.x.shape[1:]} flattened" * (
            data.x.ndim > 2
        )
    else:
        rows = f"a uint8 array (rows, {', '.join(map(str, data.x.shape[1:]))})"
    if not neural:
        code = ["import joblib", "", 'labels = joblib.load("model.joblib").predict(rows)']
    else:
        code = ["import json", "import torch", *["import joblib"] * preprocessed, ""]
        code += [
            'rows = joblib.load("preprocessing.joblib").transform(rows).astype("float32")'
        ] * preprocessed
        code += [
            'logits = torch.export.load("model.pt2").module()(torch.from_numpy(rows))',
            'classes = json.load(open("classes.json"))',
            "labels = [classes[i] for i in logits.argmax(1)]",
        ]
    libraries = ["scikit-learn"] * preprocessed + ["pandas"] * (data.kind == "table") + ["torch"] * neural
    return [
        f"`rows` is {rows}.",
        "\n".join(["```python", *code, "```"]),
        f"Saved with {', '.join(f'{name} {version(name)}' for name in libraries)}. "
        "`confidence` is the model's own probability, which self-training makes too sure of itself.",
    ]
