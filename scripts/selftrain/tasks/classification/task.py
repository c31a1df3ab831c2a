"""Describes the classification task to the pipeline."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.task import SELF_TRAINING_AXES, Contents, Cost, Recipe, Study, Task
from selftrain.semi_supervised import algorithms, sizes
from selftrain.semi_supervised.models import names
from selftrain.semi_supervised.models.class_options import shares_in_order
from selftrain.semi_supervised.models.option_check import check_options
from selftrain.semi_supervised.neural.options import check_shape, resolved
from selftrain.tasks.classification import costs, preparation
from selftrain.tasks.classification.metadata import DataSummary
from selftrain.tasks.classification.settings import ClassificationSettings as Cell
from selftrain.tasks.classification.variables import (
    BOUNDS,
    CONFUSION,
    DESCRIBED,
    LOGISTIC,
    ON_THE_POOL,
    SCORES,
)

if TYPE_CHECKING:
    from selftrain.semi_supervised.base import Algorithm

IMBALANCED = 1.5  # the largest class against the smallest
_PACKAGE = "selftrain.tasks.classification"


def _summary(cell: Cell, experiment: Experiment[Cell]) -> DataSummary:
    return experiment.metadata.data[cell.dataset]


def _model(cell: Cell, summary: DataSummary) -> str:
    if own := algorithms.named(cell.algorithm).own_model:
        return own
    return preparation.default_model(cell.dataset, summary) if cell.model == "auto" else cell.model


def _imbalanced(experiment: Experiment[Cell]) -> bool:
    return any(
        max(summary.counts) >= IMBALANCED * min(summary.counts)
        for summary in experiment.metadata.data.values()
    )


def _counts(cell: Cell) -> tuple[int, int]:
    """N and M, once `all` is settled."""
    return int(cell.N), int(cell.M)


def _within_its_data(cell: Cell, experiment: Experiment[Cell]) -> Cell:
    """With N and M cut to what its data set has, if a larger one of the experiment has that many."""
    summary = _summary(cell, experiment)
    if len(experiment.metadata.data) == 1 or summary is preparation.GAUSSIANS:
        return cell
    largest = max(experiment.values("N"))
    limits = [
        preparation.most_rows(experiment, other, largest) for other in experiment.metadata.data.values()
    ]
    (N, M), (own_N, own_M) = _counts(cell), preparation.most_rows(experiment, summary, largest)
    if any(most >= N for most, _ in limits):
        N = min(N, max(own_N, 1))
    if any(most >= M for _, most in limits):
        M = min(M, own_M)
    return cell.model_copy(update={"N": N, "M": M})


def _known_shares(experiment: Experiment[Cell], summary: DataSummary) -> list[float] | None:
    """The pool's class shares, if the config gives them in one way."""
    given = [rule for rule in experiment.values("class_shares") if isinstance(rule, dict)]
    return shares_in_order(given[0], summary.classes) if len(given) == 1 else None


def _held_out(cell: Cell, summary: DataSummary) -> int:
    if summary is preparation.GAUSSIANS:
        return sizes.GAUSSIAN_TEST if cell.test_size < 1 else int(cell.test_size)
    return 0 if summary.test else summary.test_rows(cell.test_size)


class Classification(Task[Cell]):
    name = "classification"
    settings = Cell
    trials = 10
    tunable = False
    never_axes = frozenset({"unlabeled", "test", "previous_export", "encoder", *preparation.READING})
    always_axes = tuple(SELF_TRAINING_AXES)
    paths = ("dataset", "unlabeled", "test", "previous_export", "encoder")
    section = f"{_PACKAGE}.report.section:section"
    studies: ClassVar = {
        "pseudo-label": Study("Why pseudo label based algorithm is effective?", f"{_PACKAGE}.report.claims")
    }

    def prepare(self, experiment: Experiment[Cell], digest: Callable[[Path], str]) -> Experiment[Cell]:
        return preparation.prepare(experiment, digest)

    def check(self, cell: Cell, experiment: Experiment[Cell]) -> list[str]:
        summary = _summary(cell, experiment)
        asked = cell
        cell = _within_its_data(cell, experiment)
        _refuse(cell, summary)
        model = _model(cell, summary)
        uses_torch = experiment.metadata.uses_torch(model)
        if uses_torch and summary.kind == "images" and algorithms.named(cell.algorithm).needs_vectors:
            raise UserError(
                f"algorithm = {cell.algorithm} cannot go with model = {model} on images. Set model: logistic."
            )
        if cell.model_options and not uses_torch and model != names.BLEND:
            check_options(model, cell.model_options, summary.shape, summary.classes, experiment.code_folder)
        warnings = [_as_configured(warning, experiment) for warning in summary.warnings]
        warnings += experiment.metadata.warnings
        for name in ("N", "M"):
            most = getattr(cell, name)
            if most < getattr(asked, name):
                warnings.append(
                    f"{cell.dataset} is smaller than another data set, and its {name} is at most {most:,}."
                )
        if len(experiment.values("algorithm")) == 1 and (idle := _idle_settings(cell)):
            warnings.append(
                f"{idle[0]} has no effect, as algorithm: {cell.algorithm} makes its own choices. "
                "Remove one of the two."
            )
        if absent := [name for name, count in zip(summary.classes, summary.counts, strict=True) if not count]:
            warnings.append(
                f"The classes {absent} occur only among the test rows, so no model can predict them."
            )
        elif not summary.test and min(summary.counts) * summary.test_rows(cell.test_size) < 2 * sum(
            summary.counts
        ):
            warnings.append("The rarest class has under two test rows a trial, so its recall says little.")
        return warnings

    def recipes(self, cell: Cell, experiment: Experiment[Cell]) -> dict[str, Recipe]:
        cell, summary, inputs = (
            _within_its_data(cell, experiment),
            _summary(cell, experiment),
            experiment.metadata,
        )
        model, options = _model_and_options(cell, experiment)
        data = {"content": summary.content, "held_out": _held_out(cell, summary)}
        teacher = data | {"N": cell.N, "model": model, "model_options": options}
        # These follow from the above, or say where to find it. They let a job be sized without the data.
        unkeyed = {
            "paths": inputs.paths[cell.dataset],
            "reading": inputs.reading,
            "uses_torch": inputs.uses_torch(model),
            "shape": summary.shape,
            "classes": len(summary.classes),
            "rows": 0 if summary is preparation.GAUSSIANS else summary.rows,
        }
        generate = Recipe(f"{_PACKAGE}.generate:generate", data, {})
        if inputs.encoder:
            unkeyed["encoder"] = inputs.encoder
            generate = Recipe(f"{_PACKAGE}.encode:generate", data, {}, {}, unkeyed)

        model_code = {"model": model} if ":" in model else {}
        if model == names.BLEND:
            model_code["model"] = names.BLENDER
        training_code = model_code | {"algorithm": algorithms.reference(cell.algorithm)}
        if cell.algorithm in inputs.signatures:
            training_code["function"] = cell.algorithm
        # Arrays of one batch must agree in names and shapes, which the algorithm and its rounds decide.
        shared = teacher | {"algorithm": cell.algorithm, "known_shares": _known_shares(experiment, summary)}
        own = _own_settings(cell, experiment)
        limit = "max_iterations" if algorithms.named(cell.algorithm).can_go_on else ""
        (own if limit else shared)["max_iterations"] = _rounds(cell)
        return {
            "generate": generate,
            "initialize": Recipe(f"{_PACKAGE}.initialize:initialize", teacher, {}, model_code, unkeyed),
            "train": Recipe(f"{_PACKAGE}.train:train", shared, own, training_code, unkeyed, limit),
        }

    def cost(self, stage: str, recipe: Recipe, gpu: bool) -> Cost:
        return costs.cost(stage, {**recipe.shared, **recipe.own, **recipe.unkeyed}, gpu)

    def contents(self, experiment: Experiment[Cell], cells: list[Cell]) -> Contents:
        data = experiment.metadata.data.values()
        classes = [name for summary in data for name in summary.classes]
        kind = str if any(isinstance(name, str) for name in classes) else int
        variables = [*SCORES, "collapsed"]
        if any(summary.unlabeled or _known_shares(experiment, summary) for summary in data):
            variables += ON_THE_POOL
        labels: dict[str, list[Any]] = {"class": sorted(set(map(kind, classes)))}
        if any(summary is not preparation.GAUSSIANS for summary in data):
            variables += [name for name in LOGISTIC if name.removeprefix("logistic_") in variables]
        if len(labels["class"]) <= sizes.MOST_CONFUSED:
            variables += CONFUSION
            labels["predicted"] = labels["class"]
        if rounds := [_rounds(cell) for cell in cells if algorithms.named(cell.algorithm).records_bounds]:
            variables += BOUNDS
            labels["iteration"] = list(range(1 + max(rounds)))
        metrics = ["accuracy", "rate"]
        if _imbalanced(experiment):
            metrics.insert(0, "balanced_accuracy")
        used = [_within_its_data(cell, experiment) for cell in cells]
        constants = [_constants(cell, _summary(cell, experiment)) for cell in used]
        if used != cells:
            for cell, of_cell in zip(used, constants, strict=True):
                of_cell["N_used"], of_cell["M_used"] = _counts(cell)
        reading = _as_configured("\n".join(note for summary in data for note in summary.notes), experiment)
        pools = {name: summary.pool_record() for name, summary in experiment.metadata.data.items()}
        return Contents(
            variables,
            DESCRIBED,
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


def _algorithm(cell: Cell, summary: DataSummary) -> "Algorithm":
    """With its settings as it reads them. A `lam` of None stands for equal weights on all rows."""
    N, M = _counts(cell)
    settings = vars(cell).copy()
    if M == 0 or cell.lam in ("proportional", N / (N + M)):
        settings["lam"] = None
    if isinstance(cell.class_shares, dict):
        settings["class_shares"] = shares_in_order(cell.class_shares, summary.classes)
    return algorithms.named(cell.algorithm).from_settings(preparation.checked_options(cell) | settings)


def _own_settings(cell: Cell, experiment: Experiment[Cell]) -> dict[str, Any]:
    """What a `train` unit's key has, and the others of its batch need not share."""
    algorithm = _algorithm(cell, _summary(cell, experiment))
    own = {name: getattr(algorithm, name) for name in algorithm.setting_names()}
    own |= {"M": cell.M if algorithm.uses_pool else 0, "teacher_error": cell.teacher_error}
    for shared in ("algorithm", "max_iterations"):
        own.pop(shared, None)
    parameters = experiment.metadata.signatures.get(cell.algorithm)
    if parameters is not None:
        from selftrain.semi_supervised.custom_algorithm import options_for

        own["options"] = options_for(parameters, cell.algorithm_options)
        if not parameters.keys() & {"threshold", "**"}:
            del own["threshold"]
    return own


def _model_and_options(cell: Cell, experiment: Experiment[Cell]) -> tuple[str, dict[str, Any]]:
    model = _model(cell, _summary(cell, experiment))
    options = resolved(model, cell.model_options) if model in names.NEURAL else cell.model_options
    metric = experiment.common.get("metric")
    is_balanced = metric == "balanced_accuracy" if metric else _imbalanced(experiment)
    return algorithms.named(cell.algorithm).choose_model(model, options, balanced=is_balanced)


def _idle_settings(cell: Cell) -> list[str]:
    """Those that were changed, although an algorithm with a model of its own does not read them."""
    algorithm = algorithms.named(cell.algorithm)
    if not algorithm.own_model:
        return []
    usual = ("model", "model_options", "lam", "threshold", "max_iterations")
    unread = [name for name in usual if name not in algorithm.setting_names()]
    return [name for name in unread if getattr(cell, name) != Cell.model_fields[name].default]


def _rounds(cell: Cell) -> int:
    return cell.max_iterations if "max_iterations" in algorithms.named(cell.algorithm).setting_names() else 1


def _as_configured(text: str, experiment: Experiment[Cell]) -> str:
    """With paths as the config gives them, so that a cube does not depend on where its project lies."""
    return re.sub(rf"(?<!\S){re.escape(str(experiment.folder))}/", "", text)


def _constants(cell: Cell, summary: DataSummary) -> dict[str, float]:
    trainable = summary.trainable(cell.test_size)
    fixed = summary.test > 0 or summary.timed
    ratio = (int(cell.N) if fixed else summary.test_rows(cell.test_size)) / trainable
    return {
        "lam_used": _algorithm(cell, summary).labeled_weight(*_counts(cell)),
        "test_ratio": 0 if summary is preparation.GAUSSIANS else ratio,
        "fixed_test": fixed,
    }


def _refuse(cell: Cell, summary: DataSummary) -> None:
    from selftrain.semi_supervised.base import Conditions  # it needs NumPy, which other tasks' plans do not

    N, M = _counts(cell)
    model = _model(cell, summary)
    k = sum(count > 0 for count in summary.counts)
    trainable = summary.trainable(cell.test_size)
    labeled = sum(summary.counts)
    drawn = summary is preparation.GAUSSIANS
    if trainable < k:
        raise UserError(
            f"test_size = {cell.test_size:g} leaves {max(trainable, 0)} of the {labeled} labeled rows of "
            f"{cell.dataset} to train on, for {k} classes. Lower it."
        )
    if trainable < N:
        raise UserError(
            f"N = {N} is more than the {trainable} labeled rows of {cell.dataset} "
            "that are not test rows.\nLower N" + (", or lower test_size." if not summary.test else ".")
        )
    least = k + 1 if model == "lda" else k
    if least > N:
        raise UserError(
            f"N = {N} is too few for {k} classes with model = {model}. Raise N to at least {least}."
        )
    pool = summary.unlabeled + trainable - N
    if pool < M:
        raise UserError(
            f"M = {M} is more than the pool of {cell.dataset} at N = {N}, which has {pool} rows: "
            f"{summary.unlabeled} unlabeled and {trainable - N} with hidden labels.\n"
            "Lower M, or set M: all."
        )
    if cell.teacher_error is not None and not drawn:
        raise UserError(
            f"teacher_error = {cell.teacher_error} needs dataset: two_gaussians, where risks are exact."
        )
    _algorithm(cell, summary).check(Conditions(N, M, model, least, can_draw_rows=drawn))
    if model in ("cnn", "wrn-28-10") and summary.kind != "images":
        raise UserError(
            f"model = {model} needs images, and {cell.dataset} holds {summary.kind}. Try model: mlp."
        )
    if model in names.NEURAL:
        check_shape(model, resolved(model, cell.model_options), tuple(summary.shape))
