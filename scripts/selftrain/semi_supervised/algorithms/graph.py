"""Label spreading on the labeled rows and the pool."""

from dataclasses import dataclass

import numpy as np

from selftrain.semi_supervised.base import Context, PseudoLabeler, shares_among, stretched
from selftrain.semi_supervised.pseudo_labels import shifts_for

MOST_NODES = 20_000  # of the pool; its other rows take their neighbours' mean, as new rows do


@dataclass(kw_only=True)
class Graph(PseudoLabeler):
    """Spread the labels over a graph of nearest neighbours. The teacher is only the baseline."""

    needs_vectors = True

    def _fit(self, x: np.ndarray, y: np.ndarray, pool: np.ndarray, context: Context) -> None:
        from selftrain.semi_supervised.models.classical import Estimated
        from selftrain.semi_supervised.models.ensembles import Neighbours
        from selftrain.semi_supervised.models.label_spreading import as_shares, sources, spread

        if not len(pool):
            return
        present, codes = np.unique(y, return_inverse=True)
        shares = shares_among(self.shares(y, context), present)
        pool = stretched(pool, self.delta_tilde)[0]

        index, F = spread(np.concatenate([x, pool[:MOST_NODES]]), sources(codes, len(present)))
        model = Neighbours(index, as_shares(F), np.ones(len(present)))
        scores = np.log(model.predict_proba(pool))
        if shares is not None:
            shifts = shifts_for(scores, shares)
            model.factors = np.exp(shifts - shifts.max())
            scores = scores + shifts
        self.model_ = Estimated("graph", model, present, context.n_classes)
        self.pseudo_labels_ = present[scores.argmax(axis=1)]
        self.n_iter_ = 1
