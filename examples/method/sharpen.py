"""A method for networks: the strong view learns the sharpened probabilities of the weak one."""

from typing import Any

from torch import Tensor
from torch.nn import functional


class Sharpen:
    def __init__(self, temperature: float = 0.4, cutoff: float = 0.8) -> None:
        self.temperature = temperature
        self.cutoff = cutoff

    def unlabeled_loss(self, batch: Any) -> Tensor:
        is_sure = batch.weak_logits.softmax(1).amax(1) >= self.cutoff
        targets = (batch.weak_logits / self.temperature).softmax(1)
        losses = functional.cross_entropy(batch.strong_logits, targets, reduction="none")
        return (is_sure * losses).mean()
