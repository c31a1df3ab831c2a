"""Fitted networks, and the choice among them."""

from collections.abc import Sequence
from dataclasses import dataclass

import torch
from torch import Tensor

RESTARTS = 4


@dataclass(frozen=True)
class Fit:
    """One network a trial: weights δW (trials, d, K), signs (trials, 1, K), and y − g (trials, 1, N).

    Candidates for one trial lie along an extra axis after the first.
    """

    weights: Tensor
    signs: Tensor
    residual: Tensor

    def best(self) -> "Fit":
        """Of each trial's candidates, the one with the least labeled loss."""
        loss = (self.residual * self.residual).sum((2, 3))
        winner = loss.nan_to_num(torch.inf).argmin(1)
        trial = torch.arange(len(winner), device=winner.device)
        return Fit(self.weights[trial, winner], self.signs[trial, winner], self.residual[trial, winner])


def best_of(fits: Sequence[Fit]) -> Fit:
    """For each trial, the fit with the least labeled loss."""
    return Fit(
        torch.stack([fit.weights for fit in fits], dim=1),
        torch.stack([fit.signs for fit in fits], dim=1),
        torch.stack([fit.residual for fit in fits], dim=1),
    ).best()
