"""Training on the labeled rows with some labels randomized, which is what Theorem 1 gives a bound for."""

import numpy as np

from selftrain.core.status import Status
from selftrain.tasks.classification.algorithms import BOUNDING, Algorithm
from selftrain.tasks.classification.models.learner import Fitted
from selftrain.tasks.classification.rounds import Ending, Setting


def run(setting: Setting, teacher: Fitted) -> tuple[Fitted, Ending]:
    from selftrain.tasks.classification.pool_only import blank_records, on_true_labels, record, theorems

    noisy, epsilon = on_true_labels(setting, setting.trial.labeled)
    records = blank_records(setting, teacher, epsilon, len(setting.trial.labeled.y))
    first, second = theorems(setting, noisy, noisy.clean_error)
    record(records, 1, setting, noisy, theorem1_bound=first, theorem2_bound=second, certificate=first)
    return teacher, Ending(noisy.model, 1, Status.CONVERGED, np.empty(0, int), records)


ALGORITHM = Algorithm(run, BOUNDING, lambda cell: 1, bounds=True)
