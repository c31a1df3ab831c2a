"""Describes the teacher–student task to the pipeline."""

from dataclasses import replace
from itertools import product
from typing import Any, ClassVar

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.rules import value_of
from selftrain.core.task import SELF_TRAINING_AXES, Contents, Cost, Recipe, Study, Task, Variable
from selftrain.tasks.teacher_student import costs
from selftrain.tasks.teacher_student.checkpoints import log_spaced
from selftrain.tasks.teacher_student.settings import CLUSTERED
from selftrain.tasks.teacher_student.settings import TeacherStudentSettings as Cell
from selftrain.tasks.teacher_student.tensor import limits
from selftrain.tasks.teacher_student.theory.weights import effective_weight

_PACKAGE = "selftrain.tasks.teacher_student"
_LOWER: dict[str, Any] = {"better": "lower"}
_NETWORK = ("d", "K", "weight_bound", "signed")
_ROWS = (*_NETWORK, "delta", "noise", "activation", "labels")
_SCHEDULE = ("steps", "tol", "relabel", "batches", "warmup", "history", "save_weights")
_ADDED = {
    name: Cell.model_fields[name].default
    for name in (
        *("inputs", "separation", "alignment", "spectrum_decay"),
        *("pseudo_labels", "threshold", "weight_decay", "warmup", "init_scale"),
    )
} | {"unscaled_shift": 0.0, "student_width": None}
# The values of one setting under which another has an effect.
_NEEDS = {
    "separation": ("inputs", CLUSTERED),
    "alignment": ("inputs", CLUSTERED),
    "spectrum_decay": ("inputs", ("power_law",)),
    "init_scale": ("init", ("random", "supervised")),
}


def _picked(cell: Cell, *names: str) -> dict[str, Any]:
    """A setting that has no effect gets its default, so that cells which differ only in it are one unit."""
    settings = vars(cell)
    idle = [name for name in names if name in _NEEDS and settings[_NEEDS[name][0]] not in _NEEDS[name][1]]
    return {name: _ADDED[name] if name in idle else settings[name] for name in names}


def _rows(cell: Cell) -> dict[str, Any]:
    return _picked(cell, *_ROWS, "inputs", "separation", "alignment", "spectrum_decay")


def _width(cell: Cell) -> dict[str, Any]:
    return {"student_width": None if cell.width == cell.K else cell.width}


def _variance(cell: Cell, experiment: Experiment[Cell]) -> float:
    own = experiment.metadata.get(repr((cell.inputs, *_picked(cell, *_NETWORK).values())))
    return own or cell.largest_variance()


def _constants(cell: Cell, experiment: Experiment[Cell]) -> dict[str, float]:
    lam = cell.lam_used()
    eta = cell.eta_used(_variance(cell, experiment))
    lam_hat = effective_weight(lam, cell.delta, cell.delta_tilde)
    return {"lam_used": lam, "lam_hat": lam_hat, "eta_used": eta, "N_used": cell.N, "M_used": cell.M}


def _without_effect(experiment: Experiment[Cell]) -> list[str]:
    return [
        f"{name} has no effect here, as it needs {other}: {' or '.join(values)}."
        for name, (other, values) in _NEEDS.items()
        if experiment.values(name) != [_ADDED[name]]
        and set(values).isdisjoint(experiment.values(other))
        and not (name == "alignment" and any(experiment.values("shift")))
    ]


_DESCRIBED = SELF_TRAINING_AXES | {
    "error": Variable("relative error", r"$\|W - W^*\|_F \,/\, \|W^*\|_F$", attrs=_LOWER),
    "initial_error": Variable("initial error", r"$\|W^0 - W^*\|_F \,/\, \|W^*\|_F$", attrs=_LOWER),
    "generalization_error": Variable("generalization error", r"$\mathbb{E}\,(g^* - g)^2$", attrs=_LOWER),
    "excess_risk": Variable("excess risk", attrs=_LOWER | {"valid_max": 1}),
    "lam_hat_distance": Variable("distance to W^[λ̂]", r"$\|W - W^{[\hat{\lambda}]}\|_F \,/\, \|W^*\|_F$"),
    "iterations": Variable("iterations", dtype="int32", attrs=_LOWER),
    "rate": Variable("convergence rate", attrs=_LOWER),
    "error_history": Variable(
        "relative error",
        r"$\|W - W^*\|_F \,/\, \|W^*\|_F$",
        ("iteration",),
        attrs={"history_of": "error"},
    ),
    "weights": Variable("final weights", dims=("input", "neuron"), dtype="float32"),
    "true_weights": Variable("the teacher's weights", dims=("input", "neuron"), dtype="float32"),
    "signs": Variable("top-layer signs", dims=("neuron",), dtype="float32"),
    "true_signs": Variable("the teacher's top-layer signs", dims=("neuron",), dtype="float32"),
    "lam_used": Variable("weight of the labeled term λ", r"$\lambda$"),
    "lam_hat": Variable("effective weight λ̂", r"$\hat{\lambda}$"),
    "eta_used": Variable("step size η", r"$\eta$"),
    "N_used": SELF_TRAINING_AXES["N"],
    "M_used": SELF_TRAINING_AXES["M"],
    "iteration": Variable("iteration", r"$\ell$"),
    "d": Variable("input size d", "$d$"),
    "K": Variable("width K", "$K$"),
    "delta": Variable("scale of the labeled inputs δ", r"$\delta$"),
    "eta": Variable("step size η", r"$\eta$"),
    "beta": Variable("momentum β", r"$\beta$"),
    "steps": Variable("steps an iteration T", "$T$"),
    "noise": Variable("label noise σ", r"$\sigma$"),
    "init": Variable("initialization"),
}
_PAPER = "How does unlabeled data improve generalization in self-training?"


class TeacherStudent(Task[Cell]):
    name = "teacher_student"
    settings = Cell
    trials = 100
    never_axes = frozenset({"history", "save_weights"})
    always_axes = tuple(SELF_TRAINING_AXES)
    rules = ("M", "N")
    added = _ADDED
    section = f"{_PACKAGE}.report.section:section"
    studies: ClassVar = {
        "paper": Study(_PAPER, f"{_PACKAGE}.report.paper"),
        "when": Study("When does unlabeled data help?", f"{_PACKAGE}.report.when"),
        "paper-quick": Study(f"{_PAPER} (few trials)", f"{_PACKAGE}.report.paper"),
    }

    def prepare(self, experiment: Experiment[Cell], digest: Any) -> Experiment[Cell]:
        metadata: dict[str, Any] = {"warnings": _without_effect(experiment)}
        samplers = [name for name in experiment.values("inputs") if ":" in name]
        for name, *network in product(samplers, *map(experiment.values, _NETWORK)):
            from selftrain.tasks.teacher_student.samplers import largest_variance

            try:
                teacher = dict(zip(_NETWORK, network, strict=True))
                metadata[repr((name, *network))] = largest_variance(name, experiment.code_folder, teacher)
            except UserError as error:
                raise UserError(f"inputs = {name}: {error}") from None
        # Rules are put in the order of their numbers, at the least d, K and N.
        axes = dict(experiment.axes)
        sizes = _picked(experiment.base, "d", "K")
        for name in ("N", "M"):
            counts = {rule: value_of(rule, **sizes) or 0 for rule in experiment.values(name)}
            sizes[name] = min(counts.values())
            if name in axes:
                axes[name] = sorted(counts, key=counts.__getitem__)
        return replace(experiment, axes=axes, metadata=metadata)

    def check(self, cell: Cell, experiment: Experiment[Cell]) -> list[str]:
        cell = cell.counted()
        warnings = [*experiment.metadata["warnings"]]
        if refusal := cell.refusal():
            raise UserError(refusal)
        if cell.M and cell.lam_used() == 1 and cell.lam == "paper":
            warnings.append(
                "lam = paper gives λ = 1 once N ≥ 2Kd, so there the unlabeled rows are unused. "
                "Set lam below 1."
            )
        elif cell.M and experiment.values("lam") == [1]:
            warnings.append("At lam = 1 the unlabeled rows are unused. Set lam below 1.")
        if cell.init == "tensor":
            warnings += limits.doubts(cell.d, cell.K, cell.N, cell.activation)
            if cell.inputs != "isotropic":
                warnings.append(
                    "init = tensor assumes isotropic Gaussian inputs, so on others it may be a poor start. "
                    "Compare it with init: random."
                )
        return warnings

    def recipes(self, cell: Cell, experiment: Experiment[Cell]) -> dict[str, Recipe]:
        # Rules enter as the numbers that they give, so a rule and its value are one unit.
        cell = cell.counted()
        used = _constants(cell, experiment)
        own = _picked(cell, "M", "N", "delta_tilde", "beta", "weight_decay", "max_iterations")
        own |= {"lam": used["lam_used"], "eta": used["eta_used"], "lam_hat": used["lam_hat"]}
        # Every row reaches a threshold of ½, and a supervised start has outgrown its scale.
        own["threshold"] = cell.threshold if cell.M and cell.threshold > 0.5 else 0.0
        own["init_scale"] = cell.init_scale if cell.init == "random" else 1.0
        shared = _rows(cell) | _picked(cell, *_SCHEDULE) | _width(cell)
        shared["pseudo_labels"] = cell.pseudo_labels if cell.M else "soft"
        shared["unscaled_shift"] = cell.shift / cell.delta_tilde if cell.M else 0.0
        if shared["unscaled_shift"]:
            shared["alignment"] = cell.alignment
        sampler = {"inputs": cell.inputs} if ":" in cell.inputs else {}
        start, settings = self._start(cell, experiment)
        return {
            "generate": Recipe(f"{_PACKAGE}.generate:generate", _picked(cell, *_NETWORK), {}),
            "initialize": Recipe(
                f"{_PACKAGE}.starts.{start}", settings, {}, sampler if "N" in settings else {}
            ),
            "train": Recipe(f"{_PACKAGE}.train:train", shared, own, sampler, limit="max_iterations"),
        }

    def _start(self, cell: Cell, experiment: Experiment[Cell]) -> tuple[str, dict[str, Any]]:
        if cell.init == "near_truth":
            return "drawn:near_truth", _picked(cell, *_NETWORK, "init_radius")
        if cell.init == "tensor":
            return "moments:tensor", _rows(cell) | _picked(cell, "N", "init_rounds")
        drawn = _picked(cell, *_NETWORK, "init_scale") | _width(cell)
        if cell.init == "random":
            return "drawn:random", drawn
        batches = "disjoint" if cell.N >= 10 else "full"
        plain = cell.model_copy(update={"M": 0, "lam": 1.0, "eta": "auto", "steps": 10, "batches": batches})
        schedule = {"N": cell.N, "eta": plain.eta_used(_variance(cell, experiment)), "batches": batches}
        return "supervised:supervised", _rows(cell) | drawn | schedule

    def cost(self, stage: str, recipe: Recipe, gpu: bool) -> Cost:
        settings = recipe.shared | recipe.own
        function = recipe.function.partition(":")[2]
        if function in ("train", "supervised"):
            cost = costs.training(settings, gpu)
        else:
            cost = costs.tensor(settings) if function == "tensor" else costs.drawing(settings)
        return costs.with_own_sampler(cost, settings) if recipe.uses else cost

    def contents(self, experiment: Experiment[Cell], cells: list[Cell]) -> Contents:
        variables = [
            "error",
            "initial_error",
            "generalization_error",
            "lam_hat_distance",
            "iterations",
            "rate",
        ]
        labels = {}
        cells = [cell.counted() for cell in cells]
        metrics = ["error", "generalization_error", "iterations", "rate"]
        if any(cell.width != cell.K for cell in cells):
            metrics[:2] = "generalization_error", "error"
        if binary := [place for place, cell in enumerate(cells) if cell.labels == "binary"]:
            variables.append("excess_risk")
            metrics.insert(2, "excess_risk")
        if experiment.base.history:
            variables.append("error_history")
            longest = experiment.values("max_iterations")
            labels["iteration"] = sorted({i for limit in longest for i in log_spaced(limit)})
        if experiment.base.save_weights:
            variables += ["weights", "true_weights", "signs", "true_signs"]
            labels["input"] = list(range(max(experiment.values("d"))))
            labels["neuron"] = list(range(max(max(cell.K, cell.width) for cell in cells)))
        fixed = {name: value for name, value in experiment.base if name not in experiment.dimensions}
        if "student_width" in fixed and "K" in fixed:
            fixed["student_width"] = experiment.base.width
        constants = [_constants(cell, experiment) for cell in cells]
        return Contents(
            variables, _DESCRIBED, metrics, labels, constants, fixed=fixed, later={"excess_risk": binary}
        )

    def replay(self, batch: Batch) -> Any:
        from selftrain.tasks.teacher_student.replay import replay_trial

        return replay_trial(batch)
