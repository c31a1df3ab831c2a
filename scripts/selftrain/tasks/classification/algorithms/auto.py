"""A blend of learners and graphs labels the pool once, and several students learn from its surest labels."""

from typing import Any

import numpy as np

from selftrain.core.status import Status
from selftrain.tasks.classification.algorithms import Algorithm
from selftrain.tasks.classification.rounds import Ending, Setting


def auto(setting: Setting, blend: Any) -> Ending:
    from selftrain.tasks.classification.models.classical import Estimated
    from selftrain.tasks.classification.models.teaching import self_trained

    (x, y), pool, present = setting.trial.labeled, setting.stretched_pool()[0], blend.present
    if not len(pool) or len(present) < 2:
        return Ending(blend, 0, Status.CONVERGED, np.empty(0, int))
    shares = setting.shares_among(present)
    model, labels = self_trained(blend, x, np.searchsorted(present, y), pool, shares)
    labels = np.where(labels < 0, -1, present[labels])
    return Ending(Estimated("auto", model, present, setting.k), 1, Status.CONVERGED, labels)


ALGORITHM = Algorithm(
    run=lambda setting, blend: (blend, auto(setting, blend)),
    reads=("M", "delta_tilde", "class_shares"),
    lam=lambda cell: cell["N"] / (cell["N"] + cell["M"]),
    relabels=False,
    needs_vectors=True,
)
