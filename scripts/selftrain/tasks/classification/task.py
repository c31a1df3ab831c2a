"""Describes the classification task to the pipeline."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, ClassVar

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.task import Cost, Recipe, Task, Variable
from selftrain.tasks.classification import costs, preparation, sizes
from selftrain.tasks.classification.facts import Facts
from selftrain.tasks.classification.models import names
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
    "iterations": Variable("rounds of relabeling", dtype="int32"),
    "rate": Variable("convergence rate", attrs={"better": "lower"}),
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
_LABELING = ("M", "delta_tilde", "class_shares", "threshold")
_BOUNDING = ("noise_ratio", "failure_probability")
_READS = {  # the settings that each algorithm reads
    "weighted": (*_LABELING, "lam"),
    "pseudo_label": (*_LABELING, *_BOUNDING, "epsilon"),
    "randomized": (*_LABELING, *_BOUNDING, "epsilon", "validation_size"),
    "certify": _BOUNDING,
}


def _has_bounds(experiment: Experiment[Cell]) -> bool:
    return experiment.values("algorithm") != ["weighted"]


def _facts(cell: Cell, experiment: Experiment[Cell]) -> Facts:
    return experiment.facts["data"][cell.dataset]


def _model(cell: Cell, facts: Facts) -> str:
    return preparation.default_model(cell.dataset, facts) if cell.model == "auto" else cell.model


def _counts(cell: Cell) -> tuple[int, int]:
    """N and M, once `all` is settled."""
    return int(cell.N), int(cell.M)


def _held_out(cell: Cell, facts: Facts) -> int:
    if facts is preparation.GAUSSIANS:
        return sizes.GAUSSIAN_TEST if cell.test_size < 1 else int(cell.test_size)
    return 0 if facts.test else facts.test_rows(cell.test_size)


def _text_classes(experiment: Experiment[Cell]) -> bool:
    return any(isinstance(facts.classes[0], str) for facts in experiment.facts["data"].values())


class Classification(Task[Cell]):
    settings = Cell
    trials = 10
    never_axes = frozenset({"unlabeled", "test", *preparation.READING})
    described: ClassVar = (
        _SCORES
        | _BOUNDS
        | {
            "noise_ratio": Variable("noise ratio r", "$r$"),
            "lam_used": Variable("weight of the labeled term λ", r"$\lambda$"),
            "test_ratio": Variable("Nadeau and Bengio's n_test/n_train"),
            "fixed_test": Variable("whether all trials have the same test rows"),
        }
    )

    def prepare(
        self, experiment: Experiment[Cell], folder: Path, digest: Callable[[Path], str]
    ) -> Experiment[Cell]:
        return preparation.prepare(experiment, folder, digest)

    def refusal(self, cell: Cell, experiment: Experiment[Cell]) -> str | None:
        facts, (N, M) = _facts(cell, experiment), _counts(cell)
        model, k = _model(cell, facts), sum(count > 0 for count in facts.counts)
        trainable, labeled = facts.trainable(cell.test_size), sum(facts.counts)
        if trainable < k:
            return (
                f"test_size = {cell.test_size:g} leaves {max(trainable, 0)} of the {labeled} labeled rows of "
                f"{cell.dataset} to train on, for {k} classes. Lower it."
            )
        if trainable < N:
            return (
                f"N = {N} is more than the {trainable} labeled rows of {cell.dataset} "
                "that are not test rows.\nLower N" + (", or lower test_size." if not facts.test else ".")
            )
        if (least := k + (model == "lda")) > N:
            return f"N = {N} is too few for {k} classes with model = {model}. Raise N to at least {least}."
        if (pool := facts.unlabeled + trainable - N) < M:
            return (
                f"M = {M} is more than the pool of {cell.dataset} at N = {N}, which has {pool} rows: "
                f"{facts.unlabeled} unlabeled and {trainable - N} with hidden labels.\n"
                "Lower M, or set M: all."
            )
        if cell.teacher_error is not None and facts is not preparation.GAUSSIANS:
            return (
                f"teacher_error = {cell.teacher_error} needs dataset: two_gaussians, where risks are exact."
            )
        if cell.algorithm == "randomized" and facts is not preparation.GAUSSIANS:
            seen = N - sizes.held_out(N, cell.validation_size)
            if seen < least:
                return (
                    f"validation_size = {cell.validation_size:g} leaves {max(seen, 0)} of the N = {N} "
                    f"labeled rows for the first teacher, which needs {least}. Lower it, or raise N."
                )
        if cell.algorithm in ("pseudo_label", "randomized") and 0 < M < least:
            return f"M = {M} is too few to train on alone, for {k} classes. Raise M to at least {least}."
        if model == "lda" and cell.algorithm == "weighted" and _lam(cell) not in (None, 1):
            return (
                f"lam = {cell.lam} needs sample weights, which model = lda does not take.\n"
                "Set lam: proportional, or model: logistic."
            )
        if model in ("cnn", "wrn-28-10") and facts.kind != "images":
            return f"model = {model} needs images, and {cell.dataset} holds {facts.kind}. Try model: mlp."
        if model in names.NEURAL:
            try:
                check_shape(model, resolved(model, cell.model_options), tuple(facts.shape))
            except UserError as error:
                return str(error)
        return None

    def cautions(self, cell: Cell, experiment: Experiment[Cell]) -> list[str]:
        facts = _facts(cell, experiment)
        found = list(facts.cautions)
        if absent := [name for name, count in zip(facts.classes, facts.counts, strict=True) if not count]:
            found.append(
                f"The classes {absent} occur only among the test rows, so no model can predict them."
            )
        elif not facts.test and min(facts.counts) * facts.test_rows(cell.test_size) < 2 * sum(facts.counts):
            found.append("The rarest class has under two test rows a trial, so its recall says little.")
        return found

    def recipes(self, cell: Cell, experiment: Experiment[Cell]) -> tuple[Recipe, Recipe, Recipe]:
        facts, files = _facts(cell, experiment), experiment.facts["roles"][cell.dataset]
        model, (N, M) = _model(cell, facts), _counts(cell)
        code = experiment.facts["code"].get(model)
        data = {
            "content": facts.content,
            "reading": {name: getattr(cell, name) for name in preparation.READING},
            "held_out": _held_out(cell, facts),
        }
        teacher = data | {
            "N": N,
            "model": model,
            "model_options": resolved(model, cell.model_options)
            if model in names.NEURAL
            else cell.model_options,
            "model_code": code.key if code else "",
            # These follow from the above, and let a job be sized without reading the data.
            "uses_torch": code.uses_torch if code else model in names.NEURAL,
            "shape": facts.shape,
            "classes": len(facts.classes),
            "rows": 0 if facts is preparation.GAUSSIANS else facts.rows,
        }
        read = _READS[cell.algorithm]
        # Arrays of one batch must agree in names and shapes, which these two decide.
        method = {
            "algorithm": cell.algorithm,
            "max_iterations": 1 if cell.algorithm == "certify" else cell.max_iterations,
        }
        own = {name: getattr(cell, name) for name in ("teacher_error", *read)} | {"M": M * ("M" in read)}
        if "lam" in read:
            own["lam"] = _lam(cell)
        return (
            Recipe(f"{_PACKAGE}.generate:generate", data, {}, files),
            Recipe(f"{_PACKAGE}.initialize:initialize", teacher, {}, files),
            Recipe(f"{_PACKAGE}.train:train", teacher | method, own, files),
        )

    def cost(self, stage: str, recipe: Recipe, gpu: bool) -> Cost:
        return costs.cost(stage, recipe.shared | recipe.own, gpu)

    def variables(self, experiment: Experiment[Cell]) -> list[str]:
        return [*_SCORES, *(_BOUNDS if _has_bounds(experiment) else ())]

    def attributes(self, experiment: Experiment[Cell]) -> dict[str, Any]:
        data = experiment.facts["data"].values()
        imbalanced = any(max(facts.counts) >= IMBALANCED * min(facts.counts) for facts in data)
        return {
            "metrics": "balanced_accuracy accuracy rate" if imbalanced else "accuracy rate",
            "reading": "\n".join(note for facts in data for note in facts.notes),
        }

    def constants(self, cell: Cell, experiment: Experiment[Cell]) -> dict[str, float]:
        facts, (N, M) = _facts(cell, experiment), _counts(cell)
        trainable = facts.trainable(cell.test_size)
        ratio = N / trainable if facts.test else facts.test_rows(cell.test_size) / trainable
        return {
            "lam_used": {"weighted": _lam(cell) or N / (N + M), "certify": 1}.get(cell.algorithm, M == 0),
            "test_ratio": 0 if facts is preparation.GAUSSIANS else ratio,
            "fixed_test": facts.test > 0,
        }

    def labels(self, experiment: Experiment[Cell]) -> dict[str, list[Any]]:
        kind = str if _text_classes(experiment) else int
        labels: dict[str, list[Any]] = {
            "class": sorted(
                {kind(name) for facts in experiment.facts["data"].values() for name in facts.classes}
            )
        }
        if _has_bounds(experiment):
            once = set(experiment.values("algorithm")) <= {"weighted", "certify"}
            labels["iteration"] = list(range(1 + (1 if once else max(experiment.values("max_iterations")))))
        return labels

    def replay(self, batch: Batch) -> Any:
        from selftrain.tasks.classification.train import units

        (unit,) = units(batch)
        return unit


def _lam(cell: Cell) -> float | None:
    """None stands for equal weights on all rows."""
    N, M = _counts(cell)
    return None if cell.lam == "proportional" or M == 0 or cell.lam == N / (N + M) else cell.lam
