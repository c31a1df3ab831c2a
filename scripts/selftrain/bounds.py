"""The papers' formulas. docs/theory.md is the reference."""

from selftrain.theory.assessment import assess
from selftrain.theory.conditions import (
    Condition,
    few_labels_choice,
    few_labels_conditions,
    general_choice,
    general_conditions,
    recovery_conditions,
)
from selftrain.theory.curvature import LARGEST_SCALE, hessian_bounds, mu, proof_momentum, proof_step, rho
from selftrain.theory.guarantees import (
    convergence_point,
    few_labels_distance,
    few_labels_error,
    few_labels_rate,
    general_limit,
    general_step,
    recovery_error,
    recovery_rate,
)
from selftrain.theory.regime import Regime, n_star
from selftrain.theory.spectrum import gamma, kappa
from selftrain.theory.weights import effective_weight, paper_weight

__all__ = [
    "LARGEST_SCALE",
    "Condition",
    "Regime",
    "assess",
    "convergence_point",
    "effective_weight",
    "few_labels_choice",
    "few_labels_conditions",
    "few_labels_distance",
    "few_labels_error",
    "few_labels_rate",
    "gamma",
    "general_choice",
    "general_conditions",
    "general_limit",
    "general_step",
    "hessian_bounds",
    "kappa",
    "mu",
    "n_star",
    "paper_weight",
    "proof_momentum",
    "proof_step",
    "recovery_conditions",
    "recovery_error",
    "recovery_rate",
    "rho",
]
