"""Self-training of a linear classifier on two Gaussians, with means ±μ."""

import numpy as np
from scipy.stats import norm


def trial(seed: int, N: int, M: int, d: int = 20, separation: float = 1.5) -> dict[str, float]:
    labeled, unlabeled = np.random.default_rng(seed).spawn(2)
    mu = separation * np.eye(d)[0]
    # By symmetry, a row times its label is all that matters, and that is μ plus noise.
    x, pool = mu + labeled.normal(size=(N, d)), mu + unlabeled.normal(size=(M, d))
    w = x.sum(axis=0)
    for _ in range(10):
        w = x.sum(axis=0) + np.sign(pool @ w) @ pool
    cosine = w[0] / np.linalg.norm(w)
    return {"risk": norm.cdf(-separation * cosine), "cosine": cosine}
