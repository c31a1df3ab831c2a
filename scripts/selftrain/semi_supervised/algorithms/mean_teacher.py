"""Mean Teacher (Tarvainen and Valpola, 2017)."""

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
class MeanTeacher(OnlineAlgorithm):
    """The network must give one view the probabilities that its moving average gives another."""

    network_defaults = WITH_VIEWS | {"augment": "weak"}

    weight: NonNegative = 50.0

    def unlabeled_loss(self, batch: UnlabeledBatch) -> Tensor:
        difference = batch.strong_logits.softmax(1) - batch.average_logits.softmax(1)
        return self.weight * ramp(batch) * difference.square().mean()
