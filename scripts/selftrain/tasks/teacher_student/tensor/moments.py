"""Estimates of the labels' Hermite moments.

Samples lie along the last axis, where the arithmetic vectorises: z is (trials, d, N), y is (trials, 1, N).
"""

from dataclasses import dataclass

import torch
from torch import Tensor

from selftrain.tasks.teacher_student.tensor.algebra import identity

_RIDGE = 0.15
_GRADIENT_STEPS = 15
_GRADIENT_FALL = 1e-6
_ROWS_AT_ONCE = 1024


@dataclass(frozen=True)
class MomentRows:
    """Inputs z of unit variance, their labels y, and an orthonormal basis (trials, d + 1, N) of [1, z]."""

    z: Tensor
    y: Tensor
    basis: Tensor

    @classmethod
    def of(cls, z: Tensor, y: Tensor) -> "MomentRows":
        affine = torch.cat([torch.ones_like(y), z], dim=1).double()
        gram = affine @ affine.mT
        # The ridge keeps the factor regular when a column of the inputs is constant or repeated.
        ridge = 1e-12 * gram.amax((1, 2), keepdim=True) * identity(gram)
        factor = torch.linalg.cholesky_ex(gram + ridge).L
        whitening = torch.linalg.solve_triangular(factor, identity(gram), upper=False)
        return cls(z, y, (whitening @ affine).to(z.dtype))

    def nonlinear(self, values: Tensor) -> Tensor:
        """Values (trials, 1, N) minus their least-squares fit on [1, z]."""
        return values - (values @ self.basis.mT) @ self.basis


def second_moment(rows: MomentRows, r: Tensor, V: Tensor | None = None) -> tuple[Tensor, Tensor]:
    """The symmetric Q that minimises mean(r − c − b·z − ½zᵀQz)² + (ρ/2)‖Q‖², and the fit's residual.

    Q estimates E[r·He₂(z)] with far less noise than the sample mean. Given orthonormal V (trials, d, K),
    it is restricted to PQ + QP − PQP, where P = VVᵀ. The target r must be free of its fit on [1, z].
    """
    z = rows.z
    d, N = z.shape[1:]
    eye = identity(z.mT)
    if V is None:
        V, unknowns = eye, d * (d + 1) // 2
    else:
        unknowns = d * V.shape[2]
    rho = _RIDGE * unknowns / N
    # With Q = LXVᵀ + VXᵀL, the unknown X is only d × K and ‖X‖ = ‖Q‖, so a step costs NdK and not Nd².
    P = V @ V.mT
    L = P / 2 + (eye - P) / 2**0.5
    left, right = L @ z, V.mT @ z

    def predict(X: Tensor) -> Tensor:
        return rows.nonlinear(((X.mT @ left) * right).sum(1, keepdim=True))

    def correlate(e: Tensor) -> Tensor:
        return left @ (right * e).mT * (2 / N)

    def inner(a: Tensor, b: Tensor) -> Tensor:
        return (a * b).sum((1, 2), keepdim=True)

    # Conjugate gradients. Finished trials take steps of 0, which spares a GPU any wait for the host.
    descent = direction = correlate(r)
    X = torch.zeros_like(descent)
    size = inner(descent, descent)
    goal = _GRADIENT_FALL * size + 1e-30
    for _ in range(_GRADIENT_STEPS):
        active = size > goal
        image = correlate(predict(direction)) + rho * direction
        step = torch.where(active, size / inner(direction, image), 0)
        X = X + step * direction
        descent = descent - step * image
        previous, size = size, inner(descent, descent)
        direction = descent + torch.where(active, size / previous, 0) * direction
    half = L @ X @ V.mT
    return half + half.mT, r - predict(X)


def fourth_moment(e: Tensor, s: Tensor) -> Tensor:
    """mean(e·He₄(s)) as a matrix (trials, K², K²), for s (trials, K, N)."""
    trials, K, N = s.shape
    raw = s.new_zeros(trials, K * K, K * K)
    for weights, part in zip(e.split(_ROWS_AT_ONCE, 2), s.split(_ROWS_AT_ONCE, 2), strict=True):
        pairs = squares(part)
        raw += (weights * pairs) @ pairs.mT
    eye = identity(s.mT)
    A = (e * s) @ s.mT / N - e.mean(2, keepdim=True) / 2 * eye
    two = A[:, :, :, None, None] * eye + eye[:, :, None, None] * A[:, None, None]
    six = two + two.permute(0, 1, 3, 2, 4) + two.permute(0, 1, 3, 4, 2)
    return raw / N - six.reshape(trials, K * K, K * K)


def third_moment(r: Tensor, z: Tensor, V: Tensor) -> Tensor:
    """M₃(I, V, V) as a matrix (trials, d, K²), where M₃ = mean(r·He₃(z)).

    He₃'s linear terms drop out, because r is free of its fit on [1, z].
    """
    total = z.new_zeros(*z.shape[:2], V.shape[2] ** 2)
    for weights, part in zip(r.split(_ROWS_AT_ONCE, 2), z.split(_ROWS_AT_ONCE, 2), strict=True):
        total += (weights * part) @ squares(V.mT @ part).mT
    return total / z.shape[2]


def third_moment_gram(r: Tensor, z: Tensor) -> Tensor:
    """M₃'s unfolding (d × d²) times its transpose, a slice at a time so that no d³ array is held."""
    trials, d, N = z.shape
    gram = z.new_zeros(trials, d, d)
    for coordinate in z.split(1, 1):
        piece = (r * coordinate * z) @ z.mT / N
        gram += piece @ piece.mT
    return gram


def squares(columns: Tensor) -> Tensor:
    """u ⊗ u for each column u: (trials, K, n) to (trials, K², n)."""
    return (columns[:, :, None] * columns[:, None]).flatten(1, 2)
