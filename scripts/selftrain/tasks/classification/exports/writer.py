"""Refits a cell's model on all labels, and saves it for plain scikit-learn or torch."""

import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
import xarray as xr
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import FunctionTransformer

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.status import Status
from selftrain.core.syntax import load
from selftrain.core.text import cell_name
from selftrain.core.user_code.loader import is_user_code
from selftrain.io.columns.frames import Cleaner
from selftrain.io.dataset import UNLABELED, Dataset
from selftrain.io.loader import load_dataset
from selftrain.io.parts import Log, quoted
from selftrain.io.schema import Schema
from selftrain.semi_supervised import algorithms
from selftrain.semi_supervised.base import Algorithm
from selftrain.semi_supervised.encoders.network import Embedder
from selftrain.semi_supervised.final_fit import FinalFit
from selftrain.semi_supervised.models.classical import ClassicalLearner, Estimated
from selftrain.semi_supervised.models.ensembles import Ensemble, Neighbours
from selftrain.semi_supervised.models.estimators import Calibration, Named
from selftrain.semi_supervised.models.forest import Forest
from selftrain.semi_supervised.models.learner import Fitted, model_seed
from selftrain.semi_supervised.noisy_labels import BoundedAlgorithm
from selftrain.semi_supervised.unusual import UnusualRows
from selftrain.stats import cubes
from selftrain.tasks.classification.data import as_learnt_from, read_options
from selftrain.tasks.classification.exports import portable, predictions
from selftrain.tasks.classification.exports.model import SCHEMA, UNUSUAL, Export, write_schema
from selftrain.tasks.classification.exports.readme import HEADING, usage
from selftrain.tasks.classification.report.answer.advice import prefers_self_training, verdict_words
from selftrain.tasks.classification.report.answer.datasets import by_dataset, coordinate_for
from selftrain.tasks.classification.report.answer.verdict import answer
from selftrain.tasks.classification.trials import model_of

FILES = (
    *("model.joblib", "model.pt2", "preprocessing.joblib", "classes.json", SCHEMA),
    *("predictions.csv", "predictions.parquet", UNUSUAL, "README.md"),
)


def choose(cube: xr.Dataset, chosen: dict[str, Any], *, measured: bool) -> tuple[dict[str, Any], bool, str]:
    """The cell, whether to use its labeled-only model, and why. Its scores are quoted if still `measured`."""
    without = chosen.get("M") == 0
    cube = cube.sel({axis: [value] for axis, value in chosen.items() if not (without and axis == "M")})
    if cube.sizes.get("dataset", 1) > 1:
        datasets = cube["dataset"].to_numpy().tolist()
        raise UserError(
            f"Each data set has its own model. Add --at dataset=NAME, with one of {quoted(datasets)}."
        )
    (part,) = by_dataset(cube).values()
    best = answer(part)
    cell = best.cell | {axis: coordinate_for(cube, axis, best.cell[axis]) for axis in ("M", "N")}
    name = f"the cell {cell_name(cell)}"
    scores = f"{verdict_words(part, best)}. {best.sentence}"
    if not measured:
        scores = "The cube's scores predate a change, and are not this model's."
    if without:
        return cell, True, f"Exporting the labeled-only model of {name}, as asked."
    algorithm = algorithms.named((cubes.settings(cube) | cell)["algorithm"])
    if not algorithm.uses_pool:
        kind = "certified" if algorithm.records_bounds else "labeled-only"
        return cell, not algorithm.records_bounds, f"Exporting the {kind} model of {name}."
    if "M" in chosen or prefers_self_training(part, best):
        return cell, False, f"Exporting the model of {name}. {scores}"
    way_out = f"To self-train all the same, add --at M={cell['M']}."
    return cell, True, f"Exporting the labeled-only model of {name}. {scores} {way_out}"


def files_without_manifest(folder: Path) -> list[str]:
    """The files of an export by release 0.1.0, which wrote no manifest but named them in its README."""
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
    if batch.shared["withheld"] or batch.shared["label_noise"]:
        raise UserError(
            "This cell has changed labels or withheld classes, so its scores are not those of a model for "
            "the data. Export from an experiment without label_noise, pool_outside and withheld."
        )
    options = read_options(batch)
    spec = model_of(batch)
    settings = batch.shared | batch.cells[0].settings
    data = load_dataset(options)
    encoder = batch.shared.get("encoder")
    algorithm = load(settings["estimator"]).from_settings(settings)
    final = FinalFit(as_learnt_from(data, batch), spec, algorithm, settings["M"], batch.seed)

    exported = None if labeled_only else final.self_trained()
    model = exported.model_ if exported else final.baseline
    if np.isnan(model.scores(final.trial.labeled.x[:1000])).any():
        if spec.is_neural:
            cause = "Training diverged: lower model_options.learning_rate"
        else:
            cause = "It gives only NaN"
        raise UserError(f"model = {spec.name} was not exported. {cause}.")

    schema = _as_learnt(data)
    log = Log()
    write_schema(folder, schema, data.classes, data.spellings, None if schema.table else options.id, encoder)
    preprocessing = _preprocessing(final, schema, data.texts, encoder)
    unlabeled = np.flatnonzero(data.y == UNLABELED)
    pool = final.features.data.take(unlabeled).x
    is_whole = True
    if spec.is_neural:
        labels, probabilities = _save_network(model, final, preprocessing, folder, unlabeled)
    else:
        estimator = _named(model, final, final.calibration(model))
        pipeline = Pipeline([("preprocessing", preprocessing), ("model", estimator)])
        is_whole = portable.dump(pipeline, folder / "model.joblib")
        labels, probabilities = Export(folder).apply(pool)
    unusual = UnusualRows.of(final.features)
    joblib.dump(vars(unusual), folder / UNUSUAL, compress=1)
    table = predictions.table_of(data.ids[unlabeled], data.spellings, labels, probabilities, log)
    predictions.save(table.assign(unusual=unusual.among(pool)), folder / "predictions.csv", log)

    lines = _summary(getattr(model, "name", spec.name), final, exported, len(unlabeled))
    lines += log.warnings
    lines.append(
        "Keep this folder as private as the data: a model can hold training rows, words and categories."
    )
    how = usage(
        schema,
        neural=spec.is_neural,
        preprocessed=preprocessing is not None,
        encoder=encoder and encoder["name"],
    )
    if not spec.is_neural and ":" in spec.name and is_user_code(spec.name):
        if is_whole:
            where = "are inside the file, and need cloudpickle and this Python"
        else:
            where = "must be importable"
        how.append(f"Loading needs the packages that `{spec.name}` uses. Any classes of your own {where}.")
    (folder / "README.md").write_text("\n\n".join([HEADING, reason, *lines, *how]) + "\n", "utf-8")
    return lines


def _preprocessing(final: FinalFit, schema: Schema, texts: list[str], encoder: dict[str, Any] | None) -> Any:
    """From raw rows to the model's features; None for images that a network takes as they are."""
    steps = [portable.carried(Cleaner, record=asdict(schema.table))] if schema.table else []
    if encoder:
        source = {"name": encoder["name"], "revision": encoder["revision"]}
        steps.append(portable.carried(Embedder, **source, columns=texts, bits=schema.bits or 16))
    if not steps:
        return final.features.transformer
    return make_pipeline(*map(FunctionTransformer, steps), final.features.transformer)


def _save_network(
    model: Any, final: FinalFit, preprocessing: Any, folder: Path, rows: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Returns its classes and probabilities for these rows."""
    calibration = final.calibration(model)
    model.export(folder / "model.pt2", calibration)
    pd.Series(final.trial.classes).to_json(folder / "classes.json", orient="values")
    if preprocessing is not None:
        portable.dump(preprocessing, folder / "preprocessing.joblib")
    probabilities = calibration.probabilities(model.scores(final.features.of(rows)))  # on the GPU, if any
    return probabilities.argmax(axis=1), probabilities


def _summary(name: str, final: FinalFit, fitted: Algorithm | None, unlabeled: int) -> list[str]:
    """`fitted` is None for the labeled-only model."""
    trial = final.trial
    has_test_set = final.features.data.is_test.any()
    M = len(trial.pool.y) if fitted and fitted.n_iter_ else 0
    labeled = f"all {len(trial.labeled.y):,} labeled rows" + (" outside the test set" if has_test_set else "")
    lines = [f"Refitted {name} on {labeled}, and {f'{M:,} unlabeled rows' if M else 'no unlabeled row'}."]
    if unlabeled:
        lines.append(f"predictions.csv labels the {unlabeled:,} rows that had no label, in their order.")
    else:
        lines.append(
            "Every row has a label, so there was no pool to self-train on, and predictions.csv has no rows."
        )
    if not isinstance(fitted, BoundedAlgorithm):
        return lines

    if fitted.status_ == Status.TEACHER_TOO_WEAK:
        lines.append(
            f"The teacher was too weak for Algorithm 2, which stopped after {fitted.n_iter_} rounds."
        )
    certified = fitted.records_["certified_error"]
    if certified < 1 - 1 / len(trial.classes):
        lines.append(
            f"With probability {1 - fitted.failure_probability:g}, this model's error is at most "
            f"{certified:.4f}, if rows are independent draws and it fits "
            "wrong labels no worse on training rows than on fresh ones."
        )
    return lines


def _named(model: Fitted, final: FinalFit, calibration: Calibration) -> Any:
    """The model's estimator, answering with the classes' names. Of a linear one, only weights were kept."""
    classes = final.trial.classes
    if isinstance(model, Estimated):
        estimator = _portable(model.estimator)
        labels = [classes[position] for position in model.present]
    else:
        assert isinstance(final.learner, ClassicalLearner)
        rows = final.training_sets[id(model)]
        estimator = final.learner.estimator(rows, model_seed(final.seed, 0))
        labels = [classes[position] for position in np.unique(rows.y)]
    return portable.carried(Named, estimator=estimator, names=labels, **calibration._asdict())


def _portable(estimator: Any) -> Any:
    if isinstance(estimator, Ensemble):
        estimator = replace(estimator, members=[_portable(member) for member in estimator.members])
    if isinstance(estimator, Ensemble | Neighbours | Forest):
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
