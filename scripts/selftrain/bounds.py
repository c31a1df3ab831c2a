"""The papers' formulas. docs/reference/theory.md is the reference."""

from selftrain.semi_supervised.theory.domains import Infeasible
from selftrain.semi_supervised.theory.random_labels import (
    assumption_error,
    best_error,
    fixed_point,
    is_vacuous,
    max_random_labels,
    max_teacher_risk,
    one_step,
    pool_for_best_error,
    pool_for_fixed_point,
    required_pool,
    required_teacher,
    theorem1,
    theorem2,
    theorem3_ratio,
)
from selftrain.tasks.teacher_student.theory.assessment import assess
from selftrain.tasks.teacher_student.theory.conditions import (
    Condition,
    few_labels_choice,
    few_labels_conditions,
    general_choice,
    general_conditions,
    recovery_conditions,
)
from selftrain.tasks.teacher_student.theory.curvature import (
    LARGEST_SCALE,
    hessian_bounds,
    mu,
    proof_momentum,
    proof_step,
    rho,
)
from selftrain.tasks.teacher_student.theory.guarantees import (
    convergence_point,
    few_labels_distance,
    few_labels_error,
    few_labels_rate,
    general_limit,
    general_step,
    recovery_error,
    recovery_rate,
)
from selftrain.tasks.teacher_student.theory.regime import Regime, n_star
from selftrain.tasks.teacher_student.theory.spectrum import gamma, kappa
from selftrain.tasks.teacher_student.theory.weights import effective_weight, paper_weight

__all__ = [
    "LARGEST_SCALE",
    "Condition",
    "Infeasible",
    "Regime",
    "assess",
    "assumption_error",
    "best_error",
    "convergence_point",
    "effective_weight",
    "few_labels_choice",
    "few_labels_conditions",
    "few_labels_distance",
    "few_labels_error",
    "few_labels_rate",
    "fixed_point",
    "gamma",
    "general_choice",
    "general_conditions",
    "general_limit",
    "general_step",
    "hessian_bounds",
    "is_vacuous",
    "kappa",
    "max_random_labels",
    "max_teacher_risk",
    "mu",
    "n_star",
    "one_step",
    "paper_weight",
    "pool_for_best_error",
    "pool_for_fixed_point",
    "proof_momentum",
    "proof_step",
    "recovery_conditions",
    "recovery_error",
    "recovery_rate",
    "required_pool",
    "required_teacher",
    "rho",
    "theorem1",
    "theorem2",
    "theorem3_ratio",
]
