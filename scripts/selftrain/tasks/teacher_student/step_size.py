"""The step size behind `eta: auto`."""

SIGMOID_FACTOR = 16  # the sigmoid's slope is at most 1/4, and the curvature goes with its square


def automatic_step(
    *,
    d: int,
    K: int,
    N: int,
    M: int,
    lam: float,
    delta: float,
    delta_tilde: float,
    subsets: int,
    activation: str,
) -> float:
    """η = K / (λδ²(1 + dT/N) + (1−λ)δ̃²(1 + dT/m)), with T subsets.

    m is M if 0 < M < N, and else N, so that the M = 0 control and every M ≥ N take the same step.
    """
    m = M if 0 < M < N else N
    curvature = lam * delta**2 * (1 + d * subsets / N) + (1 - lam) * delta_tilde**2 * (1 + d * subsets / m)
    return K / curvature * (SIGMOID_FACTOR if activation == "sigmoid" else 1)
