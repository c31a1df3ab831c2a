"""Tensor initialization for ReLU, from the second and fourth moments.

With z = x/δ, uⱼ = wⱼ/‖wⱼ‖ and aⱼ = vⱼδ‖wⱼ‖/K, these are M₂ = CΣaⱼuⱼ^⊗2 and M₄ = −CΣaⱼuⱼ^⊗4.
ReLU's third Hermite coefficient is zero, so the third moment, which the paper uses, says nothing.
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
from selftrain.tasks.teacher_student.tensor.moments import MomentRows, fourth_moment, second_moment, squares

C = 1 / math.sqrt(2 * math.pi)


def first_fit(rows: MomentRows, gaussian: Tensor, *, signed: bool) -> Fit:
    """The best network from the labels' own moments, over the starts gaussian (trials, starts, K, K)."""
    K = gaussian.shape[-1]
    r = rows.nonlinear(rows.y)
    V = None
    for _ in range(3):
        Q, e = second_moment(rows, r, V)
        V = top_eigenvectors(Q, K, by_magnitude=signed)
    assert V is not None
    # The residual has the labels' fourth moment, without the noise of their lower-order parts.
    T = -fourth_moment(e, V.mT @ rows.z) / C
    U = fit_directions(T, V.mT @ Q @ V / C, orthogonal_directions(T, gaussian))
    return networks(rows, V[:, None] @ U, signed).best()


def refit(rows: MomentRows, fit: Fit, gaussian: Tensor, *, signed: bool) -> Fit:
    """Estimate only the moments of y − g, and add g's exact ones: the noise shrinks with the misfit."""
    K = gaussian.shape[-1]
    u, a = unit(fit.weights), fit.signs * lengths(fit.weights) / K
    Q, e = second_moment(rows, rows.nonlinear(fit.residual), polar(u))
    Q = Q + C * (a * u) @ u.mT
    V = top_eigenvectors(Q, K, by_magnitude=signed)
    known = V.mT @ u
    T = -fourth_moment(e, V.mT @ rows.z) / C + (a * squares(known)) @ squares(known).mT
    starts = torch.cat([unit(known)[:, None], orthogonal_directions(T, gaussian)], dim=1)
    U = fit_directions(T, V.mT @ Q @ V / C, starts)
    return networks(rows, V[:, None] @ U, signed).best()


def networks(rows: MomentRows, u: Tensor, signed: bool) -> Fit:
    """Signs, orientations and lengths by regression, for directions u (trials, starts, d, K)."""
    K = u.shape[-1]
    y, t = rows.y[:, None], (u.mT.flatten(1, 2) @ rows.z).unflatten(1, (-1, K))
    # a·relu(σt) = (a/2)|t| + (aσ/2)t
    even, odd = regress(torch.cat([t.abs(), t], dim=2), y).split(K, dim=3)
    signs = sign(even) if signed else torch.ones_like(even)
    orientation = sign(odd * signs)
    hidden = (orientation.mT * t).relu()
    a = signs * regress(hidden, y)
    # A neuron of length zero would get no gradient. Labels arrive with a root mean square of 1, or all 0.
    a = a.maximum(0.05 * a.abs().mean(3, keepdim=True)).clamp_min(1e-6)
    return Fit(K * a * orientation * u, signs, y - (signs * a) @ hidden)
