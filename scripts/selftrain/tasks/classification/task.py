"""Describes the classification task to the pipeline."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from selftrain.core.batch import Batch
from selftrain.core.experiment import Experiment
from selftrain.core.task import SELF_TRAINING_AXES, Contents, Cost, Recipe, Study, Task, Variable
from selftrain.semi_supervised import sizes
from selftrain.semi_supervised.models import names
from selftrain.tasks.classification import checks, costs, preparation, resolution
from selftrain.tasks.classification.cell_setup import Setup, is_imbalanced
from selftrain.tasks.classification.settings import ClassificationSettings as Cell
from selftrain.tasks.classification.variables import (
    ACCEPTANCE,
    BOUNDS,
    CONFUSION,
    DESCRIBED,
    HISTORY,
    LOGISTIC,
    OF_PSEUDO_LABELS,
    ON_THE_POOL,
    SCORES,
)

_PACKAGE = "selftrain.tasks.classification"


class Classification(Task[Cell]):
    name = "classification"
    settings = Cell
    trials = 10
    tunable = False
    never_axes = frozenset(
        {"unlabeled", "test", "labels_file", "encoder", "history", "withheld", *preparation.READING}
    )
    always_axes = tuple(SELF_TRAINING_AXES)
    rules = ("N",)
    paths = ("dataset", "unlabeled", "test", "labels_file", "encoder")
    added: ClassVar = {
        "labels_drawn": "stratified",
        "label_noise": 0,
        "pool_outside": 0,
        "withheld": [],
        "history": 0,
        "network_defaults": {},
    }
    retired: ClassVar = {
        "previous_export": "`selftrain label` takes its place. Remove it, and move the labels that the "
        "export asked for to the labels file, as the changelog says."
    }
    section = f"{_PACKAGE}.report.section:section"
    studies: ClassVar = {
        "pseudo-label": Study("Why pseudo label based algorithm is effective?", f"{_PACKAGE}.report.claims"),
        "cifar10-small": Study("Does the gain on CIFAR-10 follow 1/√M?", f"{_PACKAGE}.report.image_claims"),
    }

    def prepare(self, experiment: Experiment[Cell], digest: Callable[[Path], str]) -> Experiment[Cell]:
        return resolution.resolved(preparation.prepare(experiment, digest))

    def check(self, cell: Cell, experiment: Experiment[Cell]) -> list[str]:
        setup = Setup(cell, experiment)
        checks.refuse_mistakes(setup)
        of_data = [_as_configured(warning, experiment) for warning in setup.summary.warnings]
        return [*of_data, *setup.inputs.warnings, *checks.warnings_of(setup)]

    def recipes(self, cell: Cell, experiment: Experiment[Cell]) -> dict[str, Recipe]:
        setup = Setup(cell, experiment)
        summary, inputs, model = setup.summary, setup.inputs, setup.model
        data = {"content": summary.content, "held_out": setup.held_out}
        teacher = data | {
            "N": setup.N,
            "labels_drawn": cell.labels_drawn,
            "label_noise": cell.label_noise,
            "withheld": summary.withheld,
            "model": model,
            "model_options": setup.model_options,
            "network_defaults": setup.network_defaults,
        }
        # These follow from the above, or say where to find it. They let a job be sized without the data.
        unkeyed = {
            "paths": inputs.paths[cell.dataset],
            "reading": inputs.reading,
            "uses_torch": setup.uses_torch,
            "shape": summary.shape,
            "classes": len(summary.classes),
            "rows": 0 if setup.is_drawn else summary.rows,
        }
        generate = Recipe(f"{_PACKAGE}.generate:generate", data, {})
        if inputs.encoder:
            unkeyed["encoder"] = inputs.encoder
            generate = Recipe(f"{_PACKAGE}.encode:generate", data, {}, {}, unkeyed)

        model_code = {"model": model} if ":" in model else {}
        if model == names.BLEND:
            model_code["model"] = names.BLENDER
        estimator = inputs.reference(cell.algorithm)
        training_code = model_code | {"algorithm": estimator}
        if cell.algorithm in inputs.signatures:
            training_code["function"] = cell.algorithm
        # Arrays of one batch must agree in names and shapes, which the algorithm and its rounds decide.
        shared = teacher | {
            "algorithm": cell.algorithm,
            "known_shares": setup.known_shares,
            "pool_outside": cell.pool_outside,
            "history": setup.history,
        }
        own = _own_settings(setup)
        limit = "max_iterations" if setup.estimator.can_go_on and not cell.history else ""
        (own if limit else shared)["max_iterations"] = setup.rounds
        return {
            "generate": generate,
            "initialize": Recipe(f"{_PACKAGE}.initialize:initialize", teacher, {}, model_code, unkeyed),
            "train": Recipe(
                f"{_PACKAGE}.train:train",
                shared,
                own,
                training_code,
                unkeyed | {"estimator": estimator},
                limit,
            ),
        }

    def cost(self, stage: str, recipe: Recipe, gpu: bool) -> Cost:
        return costs.cost(stage, {**recipe.shared, **recipe.own, **recipe.unkeyed}, gpu)

    def contents(self, experiment: Experiment[Cell], cells: list[Cell]) -> Contents:
        setups = [Setup(cell, experiment) for cell in cells]
        data = experiment.metadata.data.values()
        classes = [name for summary in data for name in summary.classes]
        kind = str if any(isinstance(name, str) for name in classes) else int
        variables = [*SCORES, "collapsed"]
        described = dict(DESCRIBED)
        if any(setup.summary.unlabeled or setup.known_shares for setup in setups):
            variables += ON_THE_POOL
        labels: dict[str, list[Any]] = {"class": sorted(set(map(kind, classes)))}
        if not all(setup.is_drawn for setup in setups):
            variables += ACCEPTANCE
            labels["confidence"] = list(sizes.CONFIDENCES)
            variables += [name for name in LOGISTIC if name.removeprefix("logistic_") in variables]
        if len(labels["class"]) <= sizes.MOST_CONFUSED:
            variables += CONFUSION
            labels["predicted"] = labels["class"]
        if rounds := [setup.rounds for setup in setups if setup.estimator.records_bounds]:
            variables += BOUNDS
            labels["iteration"] = list(range(1 + max(rounds)))
        if experiment.base.history:
            variables += HISTORY
            if any(setup.summary.unlabeled < setup.M for setup in setups):
                variables += OF_PSEUDO_LABELS
            labels["iteration"] = list(range(1 + max(setup.history for setup in setups)))
            units = {"epoch" if setup.counts_epochs else "round" for setup in setups}
            described["iteration"] = Variable(" or ".join(sorted(units)))
        metrics = ["accuracy", "rate"]
        if is_imbalanced(experiment):
            metrics.insert(0, "balanced_accuracy")
        constants = list(map(_constants, setups))
        if experiment.metadata.has_rules or any(setup.asked != (setup.N, setup.M) for setup in setups):
            for setup, of_cell in zip(setups, constants, strict=True):
                of_cell.update(N_used=setup.N, M_used=setup.M)
        reading = _as_configured("\n".join(note for summary in data for note in summary.notes), experiment)
        pools = {name: summary.pool_record() for name, summary in experiment.metadata.data.items()}
        return Contents(
            variables,
            described,
            metrics,
            labels,
            constants,
            {"reading": reading, "pools": json.dumps(pools), **_encoder_attributes(experiment)},
        )

    def replay(self, batch: Batch) -> Any:
        from selftrain.tasks.classification.train import units

        (unit,) = units(batch)
        return unit


def _encoder_attributes(experiment: Experiment[Cell]) -> dict[str, str]:
    """`encoder_source` is the value of `encoder` that gives this very model again."""
    encoder = experiment.metadata.encoder
    if not encoder:
        return {}
    source = f"{encoder['name']}@{encoder['revision']}" if encoder["revision"] else experiment.base.encoder
    return {"encoder": encoder["digest"], "encoder_source": str(source)}


def _own_settings(setup: Setup) -> dict[str, Any]:
    """What a `train` unit's key has, and the others of its batch need not share."""
    algorithm = setup.algorithm
    own = {name: getattr(algorithm, name) for name in algorithm.setting_names()}
    own |= {"M": setup.M if algorithm.uses_pool else 0, "teacher_error": setup.cell.teacher_error}
    for shared in ("algorithm", "max_iterations"):
        own.pop(shared, None)
    signature = setup.inputs.signatures.get(setup.cell.algorithm)
    if signature and not signature.takes("threshold"):
        own.pop("threshold", None)
    return own


def _as_configured(text: str, experiment: Experiment[Cell]) -> str:
    """With paths as the config gives them, so that a cube does not depend on where its project lies."""
    return re.sub(rf"(?<!\S){re.escape(str(experiment.folder))}/", "", text)


def _constants(setup: Setup) -> dict[str, float]:
    summary, test_size = setup.summary, setup.cell.test_size
    fixed = summary.test > 0 or summary.timed or any(summary.scoring)
    if fixed:
        ratio = setup.N / summary.trainable(test_size)
    else:
        ratio = summary.test_rows(test_size) / max(summary.trainable(test_size) - summary.chosen, 1)
    return {
        "lam_used": setup.algorithm.labeled_weight(setup.N, setup.M),
        "test_ratio": 0 if setup.is_drawn else ratio,
        "fixed_test": fixed,
    }
