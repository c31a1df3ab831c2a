"""Describes the classification task to the pipeline."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.task import SELF_TRAINING_AXES, Contents, Cost, Recipe, Study, Task, Variable
from selftrain.tasks.classification import algorithms, costs, preparation, sizes
from selftrain.tasks.classification.facts import Facts
from selftrain.tasks.classification.models import names
from selftrain.tasks.classification.models.checking import check_options
from selftrain.tasks.classification.models.class_options import shares_in_order
from selftrain.tasks.classification.models.neural.options import check_shape, resolved
from selftrain.tasks.classification.settings import ClassificationSettings as Cell

IMBALANCED = 1.5  # the largest class against the smallest
_PACKAGE = "selftrain.tasks.classification"


def _score(words: str, baseline: str, *dims: str) -> Variable:
    return Variable(words, dims=dims, attrs={"better": "higher", "baseline": baseline, "valid_max": 1})


_SCORES = {
    "accuracy": _score("accuracy", "baseline_accuracy"),
    "balanced_accuracy": _score("balanced accuracy", "baseline_balanced_accuracy"),
    "recall": _score("recall", "baseline_recall", "class"),
    "baseline_accuracy": Variable("labeled-only accuracy"),
    "baseline_balanced_accuracy": Variable("labeled-only balanced accuracy"),
    "baseline_recall": Variable("labeled-only recall", dims=("class",)),
    "teacher_accuracy": Variable("accuracy of the first teacher"),
    "accuracy_gain_se": Variable("standard error of the gain in accuracy, over test rows"),
    "balanced_accuracy_gain_se": Variable("standard error of the gain in balanced accuracy, over test rows"),
    "disagreement": Variable("share of the pool on which the two models disagree"),
    "iterations": Variable("rounds of relabeling", dtype="int32"),
    "rate": Variable("convergence rate", attrs={"better": "lower"}),
}


_ON_THE_POOL = {
    "pool_accuracy": _score("accuracy on the pool", "baseline_pool_accuracy"),
    "baseline_pool_accuracy": Variable("labeled-only accuracy on the pool"),
    "pool_accuracy_gain_se": Variable("standard error of the gain in accuracy on the pool, over test rows"),
    "share_shift": Variable("χ² divergence of the pool's class shares from the labels'"),
}


def _by_iteration(words: str, **attrs: str) -> Variable:
    return Variable(words, dims=("iteration",), attrs=attrs)


_BOUNDS = {
    "risk": _by_iteration("risk"),
    "validation_risk": _by_iteration("risk on the validation rows"),
    "m": _by_iteration("randomly labeled rows"),
    "clean_error": _by_iteration("training error on the other rows"),
    "random_error": _by_iteration("training error on the randomly labeled rows"),
    "certificate": _by_iteration("certificate", bound="proved"),
    "theorem1_bound": _by_iteration("Theorem 1, true labels", bound="proved"),
    "theorem2_bound": _by_iteration("Theorem 2, true labels", bound="proved"),
    "theorem1_pseudo": _by_iteration("Theorem 1, pseudo-labels", bound="claimed"),
    "theorem2_pseudo": _by_iteration("Theorem 2, pseudo-labels", bound="claimed"),
    "one_step_bound": _by_iteration("one-step bound", bound="claimed"),
    "epsilon_used": Variable("ε of Assumption 2"),
    "best_error": Variable("the bound with true labels E*"),
    "certified_error": Variable("certificate of the last model"),
}
_COLLAPSED = (
    "Warning: the class {0!r} collapsed in some trials: it got under a tenth of its share of the "
    "pseudo-labels. `class_shares: estimated` prevents that."
)
_DESCRIBED = {
    **SELF_TRAINING_AXES,
    **_SCORES,
    **_ON_THE_POOL,
    **_BOUNDS,
    "collapsed": Variable("", dims=("class",), dtype="bool", note=_COLLAPSED),
    "noise_ratio": Variable("noise ratio r", "$r$"),
    "lam_used": SELF_TRAINING_AXES["lam"],
    "N_used": SELF_TRAINING_AXES["N"],
    "M_used": SELF_TRAINING_AXES["M"],
    "test_ratio": Variable("Nadeau and Bengio's n_test/n_train"),
    "fixed_test": Variable("whether all trials have the same test rows"),
}


def _facts(cell: Cell, experiment: Experiment[Cell]) -> Facts:
    return experiment.facts["data"][cell.dataset]


def _model(cell: Cell, facts: Facts) -> str:
    if cell.algorithm == "auto":
        return names.BLEND
    return preparation.default_model(cell.dataset, facts) if cell.model == "auto" else cell.model


def _imbalanced(experiment: Experiment[Cell]) -> bool:
    return any(
        max(facts.counts) >= IMBALANCED * min(facts.counts) for facts in experiment.facts["data"].values()
    )


def _counts(cell: Cell) -> tuple[int, int]:
    """N and M, once `all` is settled."""
    return int(cell.N), int(cell.M)


def _within_its_data(cell: Cell, experiment: Experiment[Cell]) -> Cell:
    """With N and M cut to what its data set has, if a larger one of the experiment has that many."""
    facts = _facts(cell, experiment)
    if len(experiment.facts["data"]) == 1 or facts is preparation.GAUSSIANS:
        return cell
    largest = max(experiment.values("N"))
    limits = [
        preparation.most_rows(experiment, other, largest) for other in experiment.facts["data"].values()
    ]
    (N, M), (own_N, own_M) = _counts(cell), preparation.most_rows(experiment, facts, largest)
    if any(most >= N for most, _ in limits):
        N = min(N, max(own_N, 1))
    if any(most >= M for _, most in limits):
        M = min(M, own_M)
    return cell.model_copy(update={"N": N, "M": M})


def _known_shares(experiment: Experiment[Cell], facts: Facts) -> list[float] | None:
    """The pool's class shares, if the config gives them in one way."""
    given = [rule for rule in experiment.values("class_shares") if isinstance(rule, dict)]
    return shares_in_order(given[0], facts.classes) if len(given) == 1 else None


def _held_out(cell: Cell, facts: Facts) -> int:
    if facts is preparation.GAUSSIANS:
        return sizes.GAUSSIAN_TEST if cell.test_size < 1 else int(cell.test_size)
    return 0 if facts.test else facts.test_rows(cell.test_size)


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
        facts, asked, cell = _facts(cell, experiment), cell, _within_its_data(cell, experiment)
        _refuse(cell, facts)
        model = _model(cell, facts)
        uses_torch = experiment.facts["uses_torch"].get(model, model in names.NEURAL)
        if uses_torch and facts.kind == "images" and algorithms.named(cell.algorithm).needs_vectors:
            raise UserError(
                f"algorithm = {cell.algorithm} cannot go with model = {model} on images. Set model: logistic."
            )
        if cell.model_options and not uses_torch and model != names.BLEND:
            check_options(model, cell.model_options, facts.shape, facts.classes, experiment.code_folder)
        cautions = [_as_configured(caution, experiment) for caution in facts.cautions]
        cautions += experiment.facts["cautions"]
        for name in ("N", "M"):
            if (most := getattr(cell, name)) < getattr(asked, name):
                cautions.append(
                    f"{cell.dataset} is smaller than another data set, and its {name} is at most {most:,}."
                )
        if experiment.values("algorithm") == ["auto"]:
            idle = ("model", "model_options", "lam", "threshold", "max_iterations")
            if given := [name for name in idle if getattr(cell, name) != Cell.model_fields[name].default]:
                cautions.append(
                    f"{given[0]} has no effect, as algorithm: auto makes its own choices. Remove one of the "
                    "two."
                )
        if absent := [name for name, count in zip(facts.classes, facts.counts, strict=True) if not count]:
            cautions.append(
                f"The classes {absent} occur only among the test rows, so no model can predict them."
            )
        elif not facts.test and min(facts.counts) * facts.test_rows(cell.test_size) < 2 * sum(facts.counts):
            cautions.append("The rarest class has under two test rows a trial, so its recall says little.")
        return cautions

    def recipes(self, cell: Cell, experiment: Experiment[Cell]) -> dict[str, Recipe]:
        cell, facts = _within_its_data(cell, experiment), _facts(cell, experiment)
        algorithm, settings = algorithms.named(cell.algorithm), _settled(cell)
        if isinstance(cell.class_shares, dict):
            settings["class_shares"] = shares_in_order(cell.class_shares, facts.classes)
        model = _model(cell, facts)
        data = {"content": facts.content, "held_out": _held_out(cell, facts)}
        options = resolved(model, cell.model_options) if model in names.NEURAL else cell.model_options
        if model == names.BLEND:
            options = {
                "balanced": metric == "balanced_accuracy"
                if (metric := experiment.common.get("metric"))
                else _imbalanced(experiment)
            }
        teacher = data | {"N": cell.N, "model": model, "model_options": options}
        # These follow from the above, or say where to find it. They let a job be sized without the data.
        unkeyed = {
            "paths": experiment.facts["paths"][cell.dataset],
            "reading": experiment.facts["reading"],
            "uses_torch": experiment.facts["uses_torch"].get(model, model in names.NEURAL),
            "shape": facts.shape,
            "classes": len(facts.classes),
            "rows": 0 if facts is preparation.GAUSSIANS else facts.rows,
            **experiment.facts["encoder"],
        }
        generate = Recipe(f"{_PACKAGE}.generate:generate", data, {})
        if cell.encoder:
            generate = Recipe(f"{_PACKAGE}.encoders.stage:generate", data, {}, {}, unkeyed)
        # Arrays of one batch must agree in names and shapes, which these two decide.
        method: dict[str, Any] = {"algorithm": cell.algorithm, "max_iterations": _rounds(cell)}
        method["known_shares"] = _known_shares(experiment, facts)
        own = {"M": 0} | {name: settings[name] for name in ("teacher_error", *algorithm.reads)}
        fitting = {"model": model} if ":" in model else {}
        if model == names.BLEND:
            fitting["model"] = names.BLENDER
        training = fitting | {"algorithm": algorithms.reference(cell.algorithm)}
        if (parameters := experiment.facts["signatures"].get(cell.algorithm)) is not None:
            from selftrain.tasks.classification.own_algorithm import options_for

            own["options"] = options_for(parameters, cell.algorithm_options)
            if parameters.keys() & {"threshold", "**"}:
                own["threshold"] = cell.threshold
            training["function"] = cell.algorithm
        return {
            "generate": generate,
            "initialize": Recipe(f"{_PACKAGE}.initialize:initialize", teacher, {}, fitting, unkeyed),
            "train": Recipe(f"{_PACKAGE}.train:train", teacher | method, own, training, unkeyed),
        }

    def cost(self, stage: str, recipe: Recipe, gpu: bool) -> Cost:
        return costs.cost(stage, {**recipe.shared, **recipe.own, **recipe.unkeyed}, gpu)

    def contents(self, experiment: Experiment[Cell], cells: list[Cell]) -> Contents:
        data = experiment.facts["data"].values()
        classes = [name for facts in data for name in facts.classes]
        kind = str if any(isinstance(name, str) for name in classes) else int
        variables = [*_SCORES, "collapsed"]
        if any(facts.unlabeled or _known_shares(experiment, facts) for facts in data):
            variables += _ON_THE_POOL
        labels: dict[str, list[Any]] = {"class": sorted(set(map(kind, classes)))}
        if rounds := [_rounds(cell) for cell in cells if algorithms.named(cell.algorithm).bounds]:
            variables += _BOUNDS
            labels["iteration"] = list(range(1 + max(rounds)))
        metrics = ["accuracy", "rate"]
        if _imbalanced(experiment):
            metrics.insert(0, "balanced_accuracy")
        used = [_within_its_data(cell, experiment) for cell in cells]
        constants = [_constants(cell, _facts(cell, experiment)) for cell in used]
        if used != cells:
            for cell, of_cell in zip(used, constants, strict=True):
                of_cell["N_used"], of_cell["M_used"] = _counts(cell)
        reading = _as_configured("\n".join(note for facts in data for note in facts.notes), experiment)
        kept = ("unlabeled", "counts", "test", "independent", "warnings", "pool_gain")
        pools = {
            name: {field: getattr(facts, field) for field in kept}
            for name, facts in experiment.facts["data"].items()
        }
        return Contents(
            variables,
            _DESCRIBED,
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
    if not (encoder := experiment.facts["encoder"].get("encoder")):
        return {}
    source = f"{encoder['name']}@{encoder['revision']}" if encoder["revision"] else experiment.base.encoder
    return {"encoder": encoder["digest"], "encoder_source": str(source)}


def _settled(cell: Cell) -> dict[str, Any]:
    """The settings as an algorithm reads them. A `lam` of None stands for equal weights on all rows."""
    N, M = _counts(cell)
    return vars(cell) | {"lam": None if M == 0 or cell.lam in ("proportional", N / (N + M)) else cell.lam}


def _rounds(cell: Cell) -> int:
    algorithm = algorithms.named(cell.algorithm)
    return cell.max_iterations if algorithm.uses_pool and algorithm.relabels else 1


def _as_configured(text: str, experiment: Experiment[Cell]) -> str:
    """With paths as the config gives them, so that a cube does not depend on where its project lies."""
    return re.sub(rf"(?<!\S){re.escape(str(experiment.folder))}/", "", text)


def _constants(cell: Cell, facts: Facts) -> dict[str, float]:
    trainable = facts.trainable(cell.test_size)
    fixed = facts.test > 0 or facts.timed
    ratio = (int(cell.N) if fixed else facts.test_rows(cell.test_size)) / trainable
    return {
        "lam_used": algorithms.named(cell.algorithm).lam(_settled(cell)),
        "test_ratio": 0 if facts is preparation.GAUSSIANS else ratio,
        "fixed_test": fixed,
    }


def _refuse(cell: Cell, facts: Facts) -> None:
    (N, M), model, k = _counts(cell), _model(cell, facts), sum(count > 0 for count in facts.counts)
    trainable, labeled, drawn = (
        facts.trainable(cell.test_size),
        sum(facts.counts),
        facts is preparation.GAUSSIANS,
    )
    if trainable < k:
        raise UserError(
            f"test_size = {cell.test_size:g} leaves {max(trainable, 0)} of the {labeled} labeled rows of "
            f"{cell.dataset} to train on, for {k} classes. Lower it."
        )
    if trainable < N:
        raise UserError(
            f"N = {N} is more than the {trainable} labeled rows of {cell.dataset} "
            "that are not test rows.\nLower N" + (", or lower test_size." if not facts.test else ".")
        )
    if (least := k + (model == "lda")) > N:
        raise UserError(
            f"N = {N} is too few for {k} classes with model = {model}. Raise N to at least {least}."
        )
    if (pool := facts.unlabeled + trainable - N) < M:
        raise UserError(
            f"M = {M} is more than the pool of {cell.dataset} at N = {N}, which has {pool} rows: "
            f"{facts.unlabeled} unlabeled and {trainable - N} with hidden labels.\n"
            "Lower M, or set M: all."
        )
    if cell.teacher_error is not None and not drawn:
        raise UserError(
            f"teacher_error = {cell.teacher_error} needs dataset: two_gaussians, where risks are exact."
        )
    context = {"model": model, "least_rows": least, "draws_rows": drawn}
    algorithms.named(cell.algorithm).check(_settled(cell) | context)
    if model in ("cnn", "wrn-28-10") and facts.kind != "images":
        raise UserError(
            f"model = {model} needs images, and {cell.dataset} holds {facts.kind}. Try model: mlp."
        )
    if model in names.NEURAL:
        check_shape(model, resolved(model, cell.model_options), tuple(facts.shape))
