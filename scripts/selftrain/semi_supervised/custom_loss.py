"""`algorithm: module:Class`: a user's own loss on the pool."""

from copy import deepcopy
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from selftrain.core.user_code import loader
from selftrain.semi_supervised.base import Context
from selftrain.semi_supervised.online import OnlineAlgorithm


@dataclass(kw_only=True)
class CustomLoss(OnlineAlgorithm):
    """Makes an instance of the class that `algorithm` names for each fit, with `options` as its arguments."""

    options: dict[str, Any] = field(default_factory=dict)

    def _new_loss(self, y: np.ndarray, pool: np.ndarray, stretch: float, context: Context) -> Any:
        method = loader.load(self.algorithm)
        loader.seed_libraries(int(context.stream("algorithm")[0] % 2**31))
        return method(**deepcopy(self.options))
