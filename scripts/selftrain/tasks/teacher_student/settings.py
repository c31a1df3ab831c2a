"""The settings of one teacher–student cell."""

import math
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field

from selftrain.core.errors import UserError
from selftrain.core.fields import Count, NonNegative, Positive, PositiveCount, Real, Settings, Share
from selftrain.core.rules import AS_GIVEN, or_rule, value_of
from selftrain.core.user_code.loader import REFERENCE
from selftrain.tasks.teacher_student.step_size import automatic_step
from selftrain.tasks.teacher_student.tensor import limits
from selftrain.tasks.teacher_student.theory.weights import paper_weight

# Training is in float32, where the squares of larger or smaller scales overflow or vanish.
Scale = Annotated[Real, Field(ge=1e-6, le=1e6)]
Size = Annotated[NonNegative, Field(le=1e6)]
INPUTS = ("isotropic", "mixture", "spiked", "power_law")
CLUSTERED = ("mixture", "spiked")


def _inputs(name: str) -> str:
    if name not in INPUTS and not REFERENCE.fullmatch(name):
        raise ValueError(f"should be one of {', '.join(INPUTS)}, or your own module:function")
    return name


class TeacherStudentSettings(Settings):
    M: Annotated[Count, or_rule("d", "K", "N"), AS_GIVEN]
    N: Annotated[PositiveCount, or_rule("d", "K"), AS_GIVEN]
    lam: Share | Literal["paper", "proportional"] = "paper"
    delta: Scale = 1.0
    delta_tilde: Scale = 1.0
    d: PositiveCount = 50
    K: PositiveCount = 10
    weight_bound: Scale = 2.5
    noise: Size = 0.0
    activation: Literal["relu", "sigmoid"] = "relu"
    labels: Literal["real", "binary"] = "real"
    signed: bool = False
    init: Literal["tensor", "near_truth", "random", "supervised"] = "tensor"
    init_radius: Size = 0.5
    init_rounds: Count = 5
    eta: Positive | Literal["auto"] = "auto"
    beta: Annotated[Real, Field(ge=0, lt=1)] = 0.0
    steps: PositiveCount = 10
    max_iterations: PositiveCount = 1000
    tol: NonNegative = 1e-4
    relabel: bool = True
    batches: Literal["disjoint", "full"] = "disjoint"
    history: bool = False
    save_weights: bool = False
    inputs: Annotated[str, AfterValidator(_inputs)] = "isotropic"
    separation: Size = 2.0
    alignment: Annotated[Real, Field(ge=-1, le=1)] = 1.0
    spectrum_decay: Annotated[NonNegative, Field(le=100)] = 1.0
    shift: Annotated[Real, Field(ge=-1e6, le=1e6)] = 0.0
    pseudo_labels: Literal["soft", "hard"] = "soft"
    threshold: Annotated[Real, Field(ge=0, le=1)] = 0.0
    weight_decay: Size = 0.0
    warmup: Count = 0
    student_width: PositiveCount | Literal["K"] = "K"
    init_scale: Scale = 1.0

    def counted(self) -> Self:
        """With numbers in place of any rules for N and M. The methods below need those."""
        if isinstance(self.N, int) and isinstance(self.M, int):
            return self
        sizes = {"d": self.d, "K": self.K}
        for name, least in (("N", 1), ("M", 0)):
            rule = getattr(self, name)
            count = value_of(rule, **sizes)
            if count is None or not least <= count < 2**31:
                place = ", ".join(f"{size} = {value}" for size, value in sizes.items())
                raise UserError(
                    f"{name} = {rule} gives {'no number' if count is None else f'{count:.10g}'} at {place}. "
                    f"It should give {least} to 2147483647."
                )
            sizes[name] = count
        return self.model_copy(update=sizes)

    @property
    def width(self) -> int:
        return self.K if self.student_width == "K" else self.student_width

    def largest_variance(self) -> float:
        """Of built-in inputs, along any direction."""
        if self.inputs == "power_law":
            return self.d / math.fsum(i**-self.spectrum_decay for i in range(1, self.d + 1))
        return 1 + self.separation**2 if self.inputs in CLUSTERED else 1.0

    def lam_used(self) -> float:
        if self.lam == "paper":
            return paper_weight(self.N, self.K, self.d)
        return self.N / (self.N + self.M) if self.lam == "proportional" else self.lam

    def eta_used(self, variance: float) -> float:
        """`variance` is the inputs' largest."""
        if self.eta != "auto":
            return self.eta
        return automatic_step(
            d=self.d,
            K=self.K,
            N=self.N,
            M=self.M,
            lam=self.lam_used(),
            delta=self.delta * math.sqrt(variance),
            delta_tilde=math.hypot(self.delta_tilde * math.sqrt(variance), self.shift),
            subsets=self.steps if self.batches == "disjoint" else 1,
            activation=self.activation,
        )

    def refusal(self) -> str | None:
        """Why these settings cannot run together."""
        for name, rows in (("N", self.N), ("M", self.M)):
            if self.batches == "disjoint" and 0 < rows < self.steps:
                return (
                    f"{name} = {rows} is less than steps = {self.steps}, "
                    "so some mini-batches would be empty.\n"
                    f"Raise {name}, lower steps, or set batches: full."
                )
        if self.signed and self.activation == "sigmoid":
            return (
                "signed = true cannot go with activation = sigmoid, whose signs cannot be identified.\n"
                "Set signed: false or activation: relu."
            )
        if self.labels == "binary" and self.activation != "sigmoid":
            return (
                "labels = binary needs outputs between 0 and 1, which activation = relu does not give.\n"
                "Set activation: sigmoid."
            )
        if self.labels == "binary" and self.noise:
            return f"noise = {self.noise} cannot go with labels = binary, which are random.\nSet noise: 0."
        if self.labels != "binary" and (self.pseudo_labels == "hard" or self.threshold):
            if self.pseudo_labels == "hard":
                given = "pseudo_labels = hard"
            else:
                given = f"threshold = {self.threshold}"
            return (
                f"{given} needs classes, which labels = real does not have.\n"
                "Set labels: binary and activation: sigmoid."
            )
        if self.width != self.K and self.init in ("tensor", "near_truth"):
            return (
                f"student_width = {self.width} differs from K = {self.K}, and init = {self.init} needs equal "
                "widths.\nSet init: random or supervised."
            )
        if self.d == 1 and abs(self.alignment) < 1:
            return f"alignment = {self.alignment} needs a second direction, which d = 1 lacks.\nRaise d."
        if self.init == "tensor" and (reason := limits.refusal(self.d, self.K, self.N)):
            return f"init = tensor: {reason}"
        return None
