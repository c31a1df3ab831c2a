"""FixMatch (Sohn et al., 2020)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from selftrain.core.fields import NonNegative
from selftrain.semi_supervised.online import OnlineAlgorithm, aligned, running

if TYPE_CHECKING:
    from torch import Tensor

    from selftrain.semi_supervised.neural.unlabeled import UnlabeledBatch


@dataclass(kw_only=True)
class Fixmatch(OnlineAlgorithm):
    """A strong view must get the class of the weak one, where the network is sure of that."""

    threshold: float = 0.95
    weight: NonNegative = 1.0
    align: bool = False  # divides the probabilities by their running mean, which favours equal classes

    _mean = None

    def unlabeled_loss(self, batch: UnlabeledBatch) -> Tensor:
        q = batch.weak_logits.softmax(1)
        if self.align:
            self._mean = running(self._mean, q.mean(0), batch)
            q = aligned(q, self._mean)
        confidence, labels = q.max(1)
        return self.weight * batch.cross_entropy(labels, confidence >= self.threshold)
