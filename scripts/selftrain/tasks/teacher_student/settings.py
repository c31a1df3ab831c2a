"""The settings of one teacher–student cell."""

from typing import Annotated, Literal

from pydantic import Field

from selftrain.core.fields import Count, NonNegative, Positive, PositiveCount, Real, Settings, Share
from selftrain.tasks.teacher_student.step_size import automatic_step
from selftrain.tasks.teacher_student.tensor import limits
from selftrain.tasks.teacher_student.theory.weights import paper_weight

# Training is in float32, where the squares of larger or smaller scales overflow or vanish.
Scale = Annotated[Real, Field(ge=1e-6, le=1e6)]


class TeacherStudentSettings(Settings):
    M: Count
    N: PositiveCount
    lam: Share | Literal["paper", "proportional"] = "paper"
    delta: Scale = 1.0
    delta_tilde: Scale = 1.0
    d: PositiveCount = 50
    K: PositiveCount = 10
    weight_bound: Scale = 2.5
    noise: Annotated[NonNegative, Field(le=1e6)] = 0.0
    activation: Literal["relu", "sigmoid"] = "relu"
    labels: Literal["real", "binary"] = "real"
    signed: bool = False
    init: Literal["tensor", "near_truth", "random", "supervised"] = "tensor"
    init_radius: Annotated[NonNegative, Field(le=1e6)] = 0.5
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

    def lam_used(self) -> float:
        if self.lam == "paper":
            return paper_weight(self.N, self.K, self.d)
        return self.N / (self.N + self.M) if self.lam == "proportional" else self.lam

    def eta_used(self) -> float:
        if self.eta != "auto":
            return self.eta
        return automatic_step(
            d=self.d,
            K=self.K,
            N=self.N,
            M=self.M,
            lam=self.lam_used(),
            delta=self.delta,
            delta_tilde=self.delta_tilde,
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
        if self.init == "tensor" and (reason := limits.refusal(self.d, self.K, self.N)):
            return f"init = tensor: {reason}"
        return None
