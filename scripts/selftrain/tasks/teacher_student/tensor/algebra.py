"""Batched linear algebra that one degenerate trial cannot make fail."""

import torch
from torch import Tensor


def unit(columns: Tensor) -> Tensor:
    """Each column scaled to length 1. A zero column stays zero."""
    return columns / lengths(columns).clamp_min(1e-18)


def lengths(columns: Tensor) -> Tensor:
    """The columns' lengths, (…, 1, K)."""
    return (columns * columns).sum(-2, keepdim=True).sqrt()


def sign(values: Tensor) -> Tensor:
    """±1, never 0."""
    return torch.ones_like(values).copysign(values)


def identity(like: Tensor) -> Tensor:
    return torch.eye(like.shape[-1], dtype=like.dtype, device=like.device)


def polar(matrix: Tensor) -> Tensor:
    """The nearest matrix with orthonormal columns."""
    left, _, right = torch.linalg.svd(_finite(matrix), full_matrices=False)
    return (left @ right).to(matrix.dtype)


def top_eigenvectors(matrix: Tensor, K: int, *, by_magnitude: bool = False) -> Tensor:
    """The K leading eigenvectors of a symmetric matrix, as columns."""
    values, vectors = torch.linalg.eigh(_finite(matrix))
    order = (values.abs() if by_magnitude else values).argsort(dim=-1, descending=True, stable=True)
    return vectors.take_along_dim(order[..., None, :K], dim=-1).to(matrix.dtype)


def regress(features: Tensor, target: Tensor) -> Tensor:
    """Least-squares coefficients (…, 1, p) of target (…, 1, N) on features (…, p, N).

    A ridge just above the rounding error keeps the system regular when two features coincide.
    """
    gram = features @ features.mT
    ridge = 10 * torch.finfo(gram.dtype).eps * gram.diagonal(dim1=-2, dim2=-1).sum(-1) + 1e-18
    regular = gram + ridge[..., None, None] * identity(gram)
    return torch.linalg.solve_ex(regular, (target @ features.mT).mT).result.mT


def _finite(matrix: Tensor) -> Tensor:
    # LAPACK raises for the whole batch on one NaN, and in float32 can stall on repeated eigenvalues.
    return matrix.nan_to_num(0, 0, 0).double()
