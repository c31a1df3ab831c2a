"""Label spreading on the labeled rows and the pool."""

from __future__ import annotations

import numpy as np

from selftrain.core.status import Status
from selftrain.tasks.classification.algorithms import Algorithm
from selftrain.tasks.classification.models.learner import Fitted
from selftrain.tasks.classification.pseudo_labels import shifts_for
from selftrain.tasks.classification.rounds import Ending, Setting

MOST_NODES = 20_000  # of the pool; its other rows take their neighbours' mean, as new rows do


def graph(setting: Setting, teacher: Fitted) -> Ending:
    from selftrain.tasks.classification.models.classical import Estimated
    from selftrain.tasks.classification.models.committees import Neighbours
    from selftrain.tasks.classification.models.spreading import as_shares, sources, spread

    (x, y), pool = setting.trial.labeled, setting.stretched_pool()[0]
    if not len(pool):
        return Ending(teacher, 0, Status.CONVERGED, np.empty(0, int))
    present, codes = np.unique(y, return_inverse=True)
    index, F = spread(np.concatenate([x, pool[:MOST_NODES]]), sources(codes, len(present)))
    model = Neighbours(index, as_shares(F), np.ones(len(present)))
    scores = np.log(model.predict_proba(pool))
    shares = setting.shares_among(present)
    if shares is not None:
        shifts = shifts_for(scores, shares)
        model.factors, scores = np.exp(shifts - shifts.max()), scores + shifts
    return Ending(
        Estimated("graph", model, present, setting.k), 1, Status.CONVERGED, present[scores.argmax(1)]
    )


ALGORITHM = Algorithm(
    run=lambda setting, teacher: (teacher, graph(setting, teacher)),
    reads=("M", "delta_tilde", "class_shares"),
    lam=lambda cell: cell["N"] / (cell["N"] + cell["M"]),
    relabels=False,
    needs_vectors=True,
)
