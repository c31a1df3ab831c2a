"""One round of Noisy Student (Xie et al., 2020), which is Zhang et al.'s §4.2 with strong views."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from selftrain.core.fields import NonNegative
from selftrain.core.status import Status
from selftrain.semi_supervised.base import Context, PseudoLabeler, label_pool
from selftrain.semi_supervised.online import OnlineAlgorithm

if TYPE_CHECKING:
    from torch import Tensor

    from selftrain.semi_supervised.neural.unlabeled import UnlabeledBatch


@dataclass(kw_only=True)
class NoisyStudent(OnlineAlgorithm, PseudoLabeler):
    """The labeled-only model labels the plain pool once, and a new network learns that on strong views."""

    threshold: float = 0.0
    weight: NonNegative = 1.0

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        if np.isnan(self.teacher_.scores(x[:1])).any():
            self.status_ = Status.DIVERGED
        else:
            super()._fit(x, y, pool, context)

    def _new_loss(self, y: np.ndarray, pool: np.ndarray, stretch: float, context: Context) -> NoisyStudent:
        import torch

        scores = self.teacher_.scores(pool, stretch)
        self.pseudo_labels_ = label_pool(self.teacher_, pool, scores, self.shares(y, context), self.threshold)
        loss = replace(self)
        loss._labels = torch.from_numpy(self.pseudo_labels_)
        return loss

    def unlabeled_loss(self, batch: UnlabeledBatch) -> Tensor:
        self._labels: Tensor = self._labels.to(batch.rows.device)
        labels = self._labels[batch.rows]
        return self.weight * batch.cross_entropy(labels.clamp(min=0), labels >= 0)
