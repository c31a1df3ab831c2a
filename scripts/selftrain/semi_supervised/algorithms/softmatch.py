"""SoftMatch (Chen et al., 2023)."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from selftrain.core.fields import NonNegative
from selftrain.semi_supervised.online import OnlineAlgorithm, aligned, running

if TYPE_CHECKING:
    from torch import Tensor

    from selftrain.semi_supervised.neural.unlabeled import UnlabeledBatch


@dataclass(kw_only=True)
class Softmatch(OnlineAlgorithm):
    """FixMatch without a threshold: a row's weight falls smoothly once its confidence is below the mean."""

    weight: NonNegative = 1.0

    _class_means = _mean = _variance = None

    def unlabeled_loss(self, batch: UnlabeledBatch) -> Tensor:
        q = batch.weak_logits.softmax(1)
        self._class_means = running(self._class_means, q.mean(0), batch)
        confidence = aligned(q, self._class_means).amax(1)
        self._mean = running(self._mean, confidence.mean(), batch)
        self._variance = running(self._variance, confidence.var(), batch)
        shortfall = (confidence - self._mean).clamp(max=0)
        weights = (-2 * shortfall**2 / (self._variance + 1e-12)).exp()
        return self.weight * batch.cross_entropy(q.argmax(1), weights)
