"""Describes the teacher–student task to the pipeline."""

from typing import Any, ClassVar

from selftrain.core.batch import Batch
from selftrain.core.errors import UserError
from selftrain.core.experiment import Experiment
from selftrain.core.task import SELF_TRAINING_AXES, Contents, Cost, Recipe, Study, Task, Variable
from selftrain.tasks.teacher_student import costs
from selftrain.tasks.teacher_student.checkpoints import log_spaced
from selftrain.tasks.teacher_student.settings import TeacherStudentSettings as Cell
from selftrain.tasks.teacher_student.tensor import limits
from selftrain.tasks.teacher_student.theory.weights import effective_weight

_PACKAGE = "selftrain.tasks.teacher_student"
_LOWER = {"better": "lower"}
_NETWORK = ("d", "K", "weight_bound", "signed")
_ROWS = (*_NETWORK, "delta", "noise", "activation", "labels")
_TRAINING = (*_ROWS, "steps", "max_iterations", "tol", "relabel", "batches", "history", "save_weights")


def _picked(cell: Cell, *names: str) -> dict[str, Any]:
    settings = vars(cell)
    return {name: settings[name] for name in names}


def _constants(cell: Cell) -> dict[str, float]:
    lam = cell.lam_used()
    lam_hat = effective_weight(lam, cell.delta, cell.delta_tilde)
    return {"lam_used": lam, "lam_hat": lam_hat, "eta_used": cell.eta_used()}


_DESCRIBED = SELF_TRAINING_AXES | {
    "error": Variable("relative error", r"$\|W - W^*\|_F \,/\, \|W^*\|_F$", attrs=_LOWER),
    "initial_error": Variable("initial error", r"$\|W^0 - W^*\|_F \,/\, \|W^*\|_F$", attrs=_LOWER),
    "generalization_error": Variable("generalization error", r"$\mathbb{E}\,(g^* - g)^2$", attrs=_LOWER),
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
    account = f"{_PACKAGE}.report.account:account"
    studies: ClassVar = {
        "paper": Study(_PAPER, f"{_PACKAGE}.report.paper"),
        "paper-quick": Study(f"{_PAPER} (few trials)", f"{_PACKAGE}.report.paper"),
    }

    def check(self, cell: Cell, experiment: Experiment[Cell]) -> list[str]:
        if refusal := cell.refusal():
            raise UserError(refusal)
        return limits.cautions(cell.d, cell.K, cell.N, cell.activation) if cell.init == "tensor" else []

    def recipes(self, cell: Cell, experiment: Experiment[Cell]) -> dict[str, Recipe]:
        # Rules enter as the numbers that they give, so a rule and its value are one unit.
        used = _constants(cell)
        own = _picked(cell, "M", "N", "delta_tilde", "beta")
        own |= {"lam": used["lam_used"], "eta": used["eta_used"], "lam_hat": used["lam_hat"]}
        return {
            "generate": Recipe(f"{_PACKAGE}.generate:generate", _picked(cell, *_NETWORK), {}),
            "initialize": Recipe(*self._start(cell), {}),
            "train": Recipe(f"{_PACKAGE}.train:train", _picked(cell, *_TRAINING), own),
        }

    def _start(self, cell: Cell) -> tuple[str, dict[str, Any]]:
        if cell.init == "random":
            return f"{_PACKAGE}.starts.drawn:random", _picked(cell, *_NETWORK)
        if cell.init == "near_truth":
            return f"{_PACKAGE}.starts.drawn:near_truth", _picked(cell, *_NETWORK, "init_radius")
        if cell.init == "tensor":
            return f"{_PACKAGE}.starts.moments:tensor", _picked(cell, *_ROWS, "N", "init_rounds")
        batches = "disjoint" if cell.N >= 10 else "full"
        plain = cell.model_copy(update={"M": 0, "lam": 1.0, "eta": "auto", "steps": 10, "batches": batches})
        schedule = {"eta": plain.eta_used(), "batches": batches}
        return f"{_PACKAGE}.starts.supervised:supervised", _picked(cell, *_ROWS, "N") | schedule

    def cost(self, stage: str, recipe: Recipe, gpu: bool) -> Cost:
        settings, function = recipe.shared | recipe.own, recipe.function.partition(":")[2]
        if function in ("train", "supervised"):
            return costs.training(settings, gpu)
        return costs.tensor(settings) if function == "tensor" else costs.drawing(settings)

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
        if experiment.base.history:
            variables.append("error_history")
            longest = experiment.values("max_iterations")
            labels["iteration"] = sorted({i for limit in longest for i in log_spaced(limit)})
        if experiment.base.save_weights:
            variables += ["weights", "true_weights", "signs", "true_signs"]
            labels["input"] = list(range(max(experiment.values("d"))))
            labels["neuron"] = list(range(max(experiment.values("K"))))
        metrics = ("error", "generalization_error", "iterations", "rate")
        return Contents(variables, _DESCRIBED, metrics, labels, list(map(_constants, cells)))

    def replay(self, batch: Batch) -> Any:
        from selftrain.tasks.teacher_student.replaying import replay_trial

        return replay_trial(batch)
