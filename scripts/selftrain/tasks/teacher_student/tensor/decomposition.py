"""The unit vectors uⱼ of a symmetric tensor 𝒯 = Σ aⱼ uⱼ^⊗n, for n = 3 or 4, in K dimensions.

𝒯 is a matrix: (trials, K, K²) at order 3 and (trials, K², K²) at order 4. Directions are the columns of
U (trials, starts, K, K), and are found up to sign.
"""

import torch
from torch import Tensor

from selftrain.tasks.teacher_student.tensor.algebra import identity, polar, sign, unit
from selftrain.tasks.teacher_student.tensor.moments import squares

_DAMPING = 1e-3
_QUADRATIC_WEIGHT = 2


def orthogonal_directions(T: Tensor, gaussian: Tensor, steps: int = 20) -> Tensor:
    """Power iteration U ← polar(𝒯(U)) from a random rotation. Orthogonality keeps the columns apart."""
    U = polar(gaussian)
    for _ in range(steps):
        U = polar(_contract(T, U))
    return U


def fit_directions(T: Tensor, Q: Tensor | None, U: Tensor, steps: int = 60) -> Tensor:
    """Damped alternating least squares from U, which lets the columns leave orthogonality.

    Order 4 also fits Q = Σ aⱼ uⱼuⱼᵀ (trials, K, K), which is the less noisy moment. At order 3, Q is None.
    """
    damping = _DAMPING * identity(U)
    for _ in range(steps):
        G, Y = U.mT @ U, _contract(T, U)
        H = G * G
        if Q is not None:
            H = (H + _QUADRATIC_WEIGHT) * G
            Y = Y + _QUADRATIC_WEIGHT * (Q[:, None] @ U)
        inverse = torch.linalg.inv_ex(H + damping).inverse
        a = (U * (Y @ inverse)).sum(-2, keepdim=True)
        proposal = unit((Y + _DAMPING * a * U) @ inverse)
        U = unit(U + proposal * sign((U * proposal).sum(-2, keepdim=True)))
    return U


def _contract(T: Tensor, U: Tensor) -> Tensor:
    """𝒯(U), whose columns are 𝒯(I, uⱼ, uⱼ) or 𝒯(I, uⱼ, uⱼ, uⱼ)."""
    trials, starts, K, _ = U.shape
    columns = U.transpose(1, 2).reshape(trials, K, starts * K)
    image = T @ squares(columns)
    if T.shape[1] > K:
        image = (image.unflatten(1, (K, K)) * columns[:, None]).sum(2)
    return image.unflatten(2, (starts, K)).transpose(1, 2)
