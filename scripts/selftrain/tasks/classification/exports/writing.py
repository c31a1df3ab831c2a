"""Refits a cell's model on all labels, and saves it for plain scikit-learn or torch."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.core.text import cell_name
from selftrain.core.user_code.loader import is_user_code
from selftrain.io.columns.frames import Cleaner
from selftrain.io.parts import Log, listed
from selftrain.io.schema import Schema
from selftrain.stats import cubes
from selftrain.tasks.classification import algorithms, requests
from selftrain.tasks.classification.dataset import UNLABELED, Dataset
from selftrain.tasks.classification.encoders.network import Embedder
from selftrain.tasks.classification.exports import portable, predicting
from selftrain.tasks.classification.exports.asking import ask
from selftrain.tasks.classification.exports.loading import SCHEMA, Export, write_schema
from selftrain.tasks.classification.exports.readme import HEADING, usage
from selftrain.tasks.classification.initialize import model_seed
from selftrain.tasks.classification.models.choice import Choice
from selftrain.tasks.classification.models.classical import ClassicalLearner, Estimated
from selftrain.tasks.classification.models.committees import Committee, Neighbours
from selftrain.tasks.classification.models.estimators import Calibration, Named
from selftrain.tasks.classification.models.learner import Fitted
from selftrain.tasks.classification.reading import as_learnt_from, read, reading_of
from selftrain.tasks.classification.refitting import Refit
from selftrain.tasks.classification.report.answer.advice import prefers_self_training
from selftrain.tasks.classification.report.answer.datasets import by_dataset
from selftrain.tasks.classification.report.answer.verdict import answer

FILES = (
    *("model.joblib", "model.pt2", "preprocessing.joblib", "classes.json", SCHEMA),
    *("predictions.csv", "predictions.parquet", requests.TABLE, requests.RECORD, "README.md"),
)


def choose(cube: xr.Dataset, chosen: dict[str, Any], *, measured: bool) -> tuple[dict[str, Any], bool, str]:
    """The cell, whether to use its labeled-only model, and why. Its scores are quoted if still `measured`."""
    without = chosen.get("M") == 0
    cube = cube.sel({axis: [value] for axis, value in chosen.items() if not (without and axis == "M")})
    if cube.sizes.get("dataset", 1) > 1:
        datasets = cube["dataset"].to_numpy().tolist()
        raise UserError(
            f"Each data set has its own model. Add --at dataset=NAME, with one of {listed(datasets)}."
        )
    (part,) = by_dataset(cube).values()
    best = answer(part)
    cell = best.cell | {
        axis: cube[axis].to_numpy().tolist()[part.indexes[axis].get_loc(best.cell[axis])]
        for axis in ("M", "N")
    }
    name = f"the cell {cell_name(cell)}"
    scores = best.sentence if measured else "The cube's scores predate a change, and are not this model's."
    if without:
        return cell, True, f"Exporting the labeled-only model of {name}, as asked."
    if not algorithms.named((cubes.settings(cube) | cell)["algorithm"]).uses_pool:
        return cell, False, f"Exporting the certified model of {name}."
    if "M" in chosen or prefers_self_training(part, best):
        return cell, False, f"Exporting the model of {name}. {scores}"
    way_out = f"To self-train all the same, add --at M={cell['M']}."
    return cell, True, f"Exporting the labeled-only model of {name}. {scores} {way_out}"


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
    data, choice, cell = read(reading_of(batch)), Choice.of(batch), batch.shared | batch.cells[0].settings
    refit = Refit(as_learnt_from(data, batch), choice, cell, batch.seed)
    trial, cell = refit.trial, refit.cell
    # The rows to label next need both models. A network is not trained for that alone.
    student = None if labeled_only and (choice.is_neural or not cell["M"]) else refit.self_trained()
    ending = refit.baseline if labeled_only or student is None else student
    model: Any = ending.model
    if np.isnan(model.scores(trial.labeled.x[:1000])).any():
        cause = (
            "Training diverged: lower model_options.learning_rate"
            if choice.is_neural
            else "It gives only NaN"
        )
        raise UserError(f"model = {choice.name} was not exported. {cause}.")

    calibration = refit.calibration(model)
    unlabeled, schema, log = np.flatnonzero(data.y == UNLABELED), _as_learnt(data), Log()
    write_schema(
        folder,
        schema,
        data.classes,
        data.spellings,
        None if schema.table else reading_of(batch).id,
        encoder := batch.shared.get("encoder"),
    )
    transformer, is_whole = refit.features.transformer, True
    steps = [portable.carried(Cleaner, record=asdict(schema.table))] if schema.table else []
    if encoder:
        source = {"name": encoder["name"], "revision": encoder["revision"]}
        steps.append(portable.carried(Embedder, **source, columns=data.texts, bits=schema.bits or 16))
    if steps:
        transformer = make_pipeline(*map(FunctionTransformer, steps), transformer)
    if not choice.is_neural:
        estimator = _named(model, refit, calibration)
        pipeline = Pipeline([("preprocessing", transformer), ("model", estimator)])
        is_whole = portable.dump(pipeline, folder / "model.joblib")
        x = refit.features.data.x
        x = x[unlabeled] if isinstance(x, np.ndarray) else x.iloc[unlabeled]
        labels, probabilities = Export(folder).apply(x)
    else:
        model.export(folder / "model.pt2", calibration)
        pd.Series(data.classes).to_json(folder / "classes.json", orient="values")
        if transformer is not None:
            portable.dump(transformer, folder / "preprocessing.joblib")
        scores = model.scores(refit.features.of(unlabeled))  # on the card, unlike the export
        probabilities = calibration.probabilities(scores)
        labels = probabilities.argmax(axis=1)
    predictions = predicting.table_of(data.ids[unlabeled], data.spellings, labels, probabilities, log)
    predicting.save(predictions, folder / "predictions.csv", log)
    used = f"{cell['M']:,} unlabeled rows" if ending.iterations and cell["M"] else "no unlabeled row"
    lines = [
        f"Refitted {getattr(model, 'name', choice.name)} on all {len(trial.labeled.y):,} labeled rows"
        f"{' outside the test set' * bool(data.is_test.any())}, and {used}.",
        f"predictions.csv labels the {len(unlabeled):,} rows that had no label, in their order."
        if len(unlabeled)
        else "Every row has a label, so there was no pool to self-train on, and predictions.csv has no rows.",
    ]
    if ending.status == Status.TEACHER_TOO_WEAK:
        lines.append(
            f"The teacher was too weak for Algorithm 2, which stopped after {ending.iterations} rounds."
        )
    if (certified := ending.records.get("certified_error", np.nan)) < 1 - 1 / len(data.classes):
        lines.append(
            f"With probability {1 - cell['failure_probability']:g}, this model's error is at most "
            f"{certified:.4f}, if rows are independent draws and it fits "
            "wrong labels no worse on training rows than on fresh ones."
        )
    lines += filter(None, [ask(data, refit, student.model if student else None, folder), *log.cautions])
    lines.append(
        "Keep this folder as private as the data: a model can hold training rows, words and categories."
    )
    how = usage(
        schema,
        neural=choice.is_neural,
        preprocessed=transformer is not None,
        encoder=encoder and encoder["name"],
    )
    if not choice.is_neural and ":" in choice.name and is_user_code(choice.name):
        own = (
            "are inside the file, and need cloudpickle and this Python" if is_whole else "must be importable"
        )
        how.append(f"Loading needs the packages that `{choice.name}` uses. Any classes of your own {own}.")
    (folder / "README.md").write_text("\n\n".join([HEADING, reason, *lines, *how]) + "\n", "utf-8")
    return lines


def _named(model: Fitted, refit: Refit, calibration: Calibration) -> Any:
    """The model's estimator, answering with the classes' names. Of a linear one, only weights were kept."""
    classes = refit.trial.classes
    if isinstance(model, Estimated):
        estimator, labels = _portable(model.estimator), [classes[position] for position in model.present]
    else:
        assert isinstance(refit.learner, ClassicalLearner)
        rows = refit.training_sets[id(model)]
        estimator = refit.learner.estimator(rows, model_seed(refit.seed, 0))
        labels = [classes[position] for position in np.unique(rows.y)]
    return portable.carried(Named, estimator=estimator, names=labels, **calibration._asdict())


def _portable(estimator: Any) -> Any:
    if isinstance(estimator, Committee):
        estimator = replace(estimator, members=[_portable(member) for member in estimator.members])
    if isinstance(estimator, Committee | Neighbours):
        return portable.carried(type(estimator), **vars(estimator))
    return estimator


def _as_learnt(data: Dataset) -> Schema:
    """Without the categories that occur only among the test rows, which the model does not know."""
    table, x = data.schema.table, data.x
    if table is None or isinstance(x, np.ndarray):
        return data.schema
    columns = [
        replace(c, categories=sorted(x[c.name][~data.is_test].dropna().unique()))
        if c.kind == "category"
        else c
        for c in table.columns
    ]
    return replace(data.schema, table=replace(table, columns=columns))
