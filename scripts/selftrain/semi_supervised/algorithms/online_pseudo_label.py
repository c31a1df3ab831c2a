"""Pseudo-Label (Lee, 2013)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from selftrain.core.fields import NonNegative
from selftrain.semi_supervised.neural.options import WITH_VIEWS
from selftrain.semi_supervised.online import OnlineAlgorithm, ramp

if TYPE_CHECKING:
    from torch import Tensor

    from selftrain.semi_supervised.neural.unlabeled import UnlabeledBatch


@dataclass(kw_only=True)
class OnlinePseudoLabel(OnlineAlgorithm):
    """The network learns its own guess on the same view, where it is sure of that."""

    network_defaults = WITH_VIEWS | {"augment": "weak"}

    threshold: float = 0.95
    weight: NonNegative = 1.0

    def unlabeled_loss(self, batch: UnlabeledBatch) -> Tensor:
        confidence, labels = batch.strong_logits.detach().softmax(1).max(1)
        return self.weight * ramp(batch) * batch.cross_entropy(labels, confidence >= self.threshold)
