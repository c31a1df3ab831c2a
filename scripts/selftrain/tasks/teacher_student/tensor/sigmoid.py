"""Tensor initialization for the sigmoid, whose even moments vanish, from the third.

With z = x/δ and uⱼ = wⱼ/‖wⱼ‖, it is M₃ = Σaⱼuⱼ^⊗3, where aⱼ = E[φ(δ‖wⱼ‖t)He₃(t)]/K over t ~ N(0, 1).
Binary labels have the same moments as their probabilities, so they need nothing of their own.
"""

import math

import torch
from torch import Tensor

from selftrain.tasks.teacher_student.tensor.algebra import (
    lengths,
    polar,
    regress,
    sign,
    top_eigenvectors,
    unit,
)
from selftrain.tasks.teacher_student.tensor.decomposition import fit_directions, orthogonal_directions
from selftrain.tasks.teacher_student.tensor.fits import Fit
from selftrain.tasks.teacher_student.tensor.moments import (
    MomentRows,
    squares,
    third_moment,
    third_moment_gram,
)

_SUBSPACE_STEPS = 5
_NEWTON_STEPS = 12
_SHORTEST, _LONGEST = 0.1, 200.0


def first_fit(rows: MomentRows, gaussian: Tensor) -> Fit:
    """The best network from the labels' own moment, over the starts gaussian (trials, starts, K, K)."""
    K = gaussian.shape[-1]
    r = rows.nonlinear(rows.y)
    V = top_eigenvectors(third_moment_gram(r, rows.z), K)
    for _ in range(_SUBSPACE_STEPS):
        M3 = third_moment(r, rows.z, V)
        V = top_eigenvectors(M3 @ M3.mT, K)
    T = V.mT @ third_moment(r, rows.z, V)
    U = fit_directions(T, None, orthogonal_directions(T, gaussian))
    return networks(rows, V[:, None] @ U).best()


def refit(rows: MomentRows, fit: Fit, gaussian: Tensor) -> Fit:
    """Estimate only the moment of y − g, and add g's exact one: the noise shrinks with the misfit."""
    K = gaussian.shape[-1]
    u, a = unit(fit.weights), third_hermite_coefficient(lengths(fit.weights)) / K
    r = rows.nonlinear(fit.residual)

    def moment(V: Tensor) -> Tensor:
        return third_moment(r, rows.z, V) + (a * u) @ squares(V.mT @ u).mT

    V = polar(u)
    for _ in range(_SUBSPACE_STEPS):
        M3 = moment(V)
        V = top_eigenvectors(M3 @ M3.mT, K)
    T = V.mT @ moment(V)
    starts = torch.cat([unit(V.mT @ u)[:, None], orthogonal_directions(T, gaussian)], dim=1)
    return networks(rows, V[:, None] @ fit_directions(T, None, starts)).best()


def third_hermite_coefficient(length: Tensor) -> Tensor:
    """E[φ(ℓt)He₃(t)] = ℓE[φ′(ℓt)He₂(t)] over t ~ N(0, 1), for each length ℓ, by the trapezoidal rule."""
    # The nodes span only where neither the normal density nor φ′ has died out, so any ℓ is resolved.
    spacing = (30 / length).clamp_max(8) / 64
    t = spacing[..., None] * torch.arange(-64, 65, device=length.device)
    phi = (length[..., None] * t).sigmoid()
    density = (-t * t / 2).exp() / math.sqrt(2 * math.pi)
    return length * spacing * (phi * (1 - phi) * (t * t - 1) * density).sum(-1)


def networks(rows: MomentRows, u: Tensor) -> Fit:
    """Orientations by regression and lengths by Gauss–Newton, for directions u (trials, starts, d, K)."""
    K = u.shape[-1]
    y, t = rows.y[:, None], (u.mT.flatten(1, 2) @ rows.z).unflatten(1, (-1, K))
    orientation = sign(regress(t, y - 0.5))
    t = orientation.mT * t
    length = torch.ones_like(orientation)
    for _ in range(_NEWTON_STEPS):
        inputs = length.mT * t
        phi = inputs.sigmoid()
        step = K * regress(phi * (1 - phi) * inputs, y - phi.mean(2, keepdim=True))
        # Steps are in log-length. A saturated neuron has almost no slope, and a full step would overshoot.
        length = (length * step.clamp(-1, 1).exp()).clamp(_SHORTEST, _LONGEST)
    residual = y - (length.mT * t).sigmoid().mean(2, keepdim=True)
    return Fit(length * orientation * u, torch.ones_like(length), residual)
